"""Shows how a set's release stands."""

from typing import Any

from autoscaler.cli.output.terminal import labelled, say, table
from autoscaler.operations.release import ReleaseState
from policies.model.troubles import CRITICAL, trouble_in
from policies.rollout.judge import is_watched


def _counts(state: ReleaseState) -> dict[str, int]:
    stored = state.body.get("status", {})
    return {key: stored.get(key, 0) for key in ("replicas", "updatedReplicas", "updatedReadyReplicas")}


def release_json(state: ReleaseState) -> dict[str, Any]:
    revisions = [{"number": revision.number, "revision": revision.hash} for revision in state.revisions]
    outcomes = state.body.get("status", {}).get("outcomes")
    return state.shown.model_dump() | _counts(state) | {"revisions": revisions, "outcomes": outcomes}


def _abort_on_lines(state: ReleaseState) -> list[str]:
    """Says how the new revision does while `abortOn` applies to it."""
    release = state.shown
    outcomes = state.body.get("status", {}).get("outcomes")
    if not (state.seen and outcomes and is_watched(state.target.spec.strategy.abort_on, release)):
        return []
    new = _share_broken(outcomes["new"])
    old = _share_broken(outcomes["old"])
    until = [f"abortOn applies until {release.watched_until}."] if release.watched_until else []
    return [f"{new} servers in use have broken, against {old} on {release.fallback_revision}.", *until]


def _share_broken(outcomes: dict[str, int]) -> str:
    return f"{outcomes['broken']} of {sum(outcomes.values())}"


def show_release(state: ReleaseState) -> None:
    release = state.shown
    conditions = state.body.get("status", {}).get("conditions", ())
    say(f"{state.target.id}: {release.phase}", bold=True)
    labelled("Release", [release.message])
    servers = "{updatedReplicas} of {replicas} updated, {updatedReadyReplicas} of them Ready or in use"
    labelled("Servers", [servers.format(**_counts(state))])
    labelled("Watch", _abort_on_lines(state))
    problems = [
        condition["message"] for condition in conditions if trouble_in("GameServerSet", condition).severity == CRITICAL
    ]
    labelled("Problem", problems, colour="red")
    roles = {
        release.previous_revision: "previous",
        release.last_good_revision: "last good, serving" if state.target.is_aborted else "last good",
        **dict.fromkeys(state.target.quarantined, "aborted"),
        state.target.revision: "current, aborted" if state.target.is_aborted else "current",
    }
    say()
    rows = ([revision.number, revision.hash, roles.get(revision.hash, "")] for revision in state.revisions)
    table(["REVISION", "HASH", "ROLE"], rows)
