"""Two hashes of one template become one, unless the release has set one against the other."""

import pytest

from crds.fields.release import Release
from policies.rollout.aliases import usable_aliases, with_aliases

ALIASES = {"copy": "own"}


@pytest.mark.parametrize(
    ("release", "is_usable"),
    [
        ({"revision": "other", "lastGoodRevision": "copy", "fromRevision": "copy"}, True),
        ({"revision": "own", "lastGoodRevision": "other", "quarantined": ["own"]}, True),
        ({"revision": "own", "lastGoodRevision": "copy"}, False),
        ({"revision": "other", "lastGoodRevision": "copy", "quarantined": ["own"]}, False),
    ],
)
def test_no_good_server_gets_the_hash_of_a_revision_that_is_being_judged(release, is_usable):
    assert usable_aliases(ALIASES, Release.model_validate(release)) == (ALIASES if is_usable else {})


def test_a_release_does_not_come_to_fall_back_on_itself():
    release = Release.model_validate({"revision": "own", "lastGoodRevision": "own", "previousRevision": "copy"})
    assert with_aliases(release, ALIASES).fallback_revision == "copy"
