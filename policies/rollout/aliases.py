"""Decides when two hashes of one template become one. An alias maps the hash that goes to the one that stays."""

from collections.abc import Mapping

from crds.fields.release import Release


def usable_aliases(aliases: Mapping[str, str], release: Release) -> dict[str, str]:
    """Leaves out an alias whose two hashes are on opposite sides of the release.

    After an abort, each server that was made from the good one would otherwise be closed as one of the bad.
    """
    fallbacks = (release.last_good_revision, release.from_revision)
    judged = (release.revision, *(release.quarantined or ()))
    return {alias: revision for alias, revision in aliases.items() if not (alias in fallbacks and revision in judged)}


def with_aliases(release: Release, aliases: Mapping[str, str]) -> Release:
    """Returns the release with the revisions that it can go back to under the hashes that stay."""
    earlier = {
        "last_good_revision": release.last_good_revision,
        "from_revision": release.from_revision,
        "previous_revision": release.previous_revision,
    }
    renamed = {field: aliases[revision] for field, revision in earlier.items() if revision in aliases}
    changes = {field: revision for field, revision in renamed.items() if revision != release.revision}
    return release.model_copy(update=changes) if changes else release
