"""Prints the view of a release, for `release status` and for the other commands that show one."""

from typing import TYPE_CHECKING, Any

import msgspec

from autoscaler.cli.output.terminal import aligned, labelled, say, table
from autoscaler.cli.output.times import clock
from autoscaler.history.releases.view import ReleaseNow
from autoscaler.operations.release_state import ReleaseState, stale_warning

if TYPE_CHECKING:  # A dry run on files must not load the HTTP client.
    from autoscaler.history.releases.past import Releases

_MATCH_HEADER = ("REVISION", "AGE", "RUNNING", "ENDED", "BROKE", "UNKNOWN")


def release_json(state: ReleaseState) -> dict[str, Any]:
    view = msgspec.to_builtins(state.view)
    target = state.target
    outcomes = state.outcomes and state.outcomes.model_dump(exclude_none=True, exclude={"saved"})
    return {
        **state.fields,
        "outcomes": outcomes,
        "revisions": [{"number": revision.number, "revision": revision.hash} for revision in state.revisions],
        "kind": target.kind,
        "namespace": target.namespace,
        "name": target.name,
        **{key: view[key] for key in ("trouble", "matches", "facts", "steps")},
        "problems": state.problems,
    }


def show_release(state: ReleaseState, now: float) -> None:
    say(f"{state.target}: {state.view.phase}", bold=True)
    labelled("Release", [state.view.message])
    labelled("Servers", [state.servers])
    labelled("Problem", state.problems, colour="red")
    _show_evidence(state.view)
    age = now - (state.observed_at or now)
    labelled("Note", [stale_warning(age), *state.notes] if age >= state.stale_seconds else state.notes, colour="yellow")
    if state.revisions:
        say()
        table(["REVISION", "HASH", "ROLE"], state.revisions)


def failures_in_words(releases: "Releases") -> str:
    """Returns the sentence that follows the headline of `why`, or "" if no release had failed."""
    if releases.present and releases.present.trouble:
        return f"Its release has failed, and is {releases.present.phase}."
    return "A release had failed in that time." if releases.failed else ""


def show_releases(releases: "Releases") -> None:
    """Prints the releases of a stretch of time, for `why`."""
    labelled("Failed", [f"{clock(mark.time)}  {mark.text}" for mark in releases.failed], colour="red")
    present = releases.present
    if present and present.since:
        since = clock(present.since)
        when = f"since {since}" if present.trouble else f"now (it began at {since})"
        line = f"{present.phase} {when}: {present.message}"
        labelled("Release", [line], colour="red" if present.trouble else None)
        _show_evidence(present)


def show_unless_over(release: ReleaseNow | None) -> None:
    """Prints a release among the lines of another command, unless it is complete and proven."""
    if release and (release.phase != "Complete" or release.since):
        labelled("Release", [f"{release.phase}: {release.message}"], colour="red" if release.trouble else None)
        _show_evidence(release)


def _show_evidence(release: ReleaseNow) -> None:
    """Prints what follows a release's sentence: its matches, and the next steps."""
    labelled("Matches", _match_lines(release), wraps=False)
    labelled("Watch", release.facts)
    labelled("Next", _step_lines(release), wraps=False)


def evidence_lines(release: ReleaseNow) -> list[str]:
    """Returns the same without labels."""
    return [*_match_lines(release), *release.facts, *_step_lines(release)]


def _match_lines(release: ReleaseNow) -> list[str]:
    rows: list[tuple[object, ...]] = []
    for matches in release.matches:
        rows.append((f"{matches.revision} ({matches.role})", matches.total.age, *matches.total.figures))
        rows += [("", band.age, *band.figures) for band in matches.by_age]
    return aligned([_MATCH_HEADER, *rows]) if rows else []


def _step_lines(release: ReleaseNow) -> list[str]:
    """Gives each command a line of its own, so that it can be copied whole."""
    return [line for step in release.steps for line in (f"{step.purpose}:", f"  {step.command}")]
