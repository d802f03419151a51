"""Lists the commands that take a release on from where it stands. Each has its namespace, so it can be pasted."""

import shlex

from autoscaler.history.releases.view import Step
from crds.fields.fleet_release import FleetRelease
from crds.fields.release import Release
from crds.fleetautoscaler import TargetId
from crds.labels import AGONES_SET_LABEL, OUR_SET_LABEL, REVISION_LABEL

_GAME_SERVERS = "gameservers.agones.dev"
_WHY_NOT_READY = "To see why its servers are not Ready"


def set_steps(target: TargetId, release: Release, *, has_pods: bool) -> list[Step]:
    def step(purpose: str, verb: str) -> Step:
        return _step(purpose, target, "fleetscale", "release", verb, target.name)

    if release.phase == "Aborted":
        return [
            step("Revert the template in Git. If Git does not hold it", "undo"),
            step("To try this revision again", "retry"),
        ]
    steps = []
    if release.paused_by == "Request":
        steps.append(step("To go on", "resume"))
    elif release.gate_fault:
        steps.append(step("To see why the gate has no answer", "status"))
    elif release.phase == "Paused" and not release.paused_by:
        steps.append(step("To end the pause early" if release.paused_until else "To approve the batch", "approve"))
    elif release.phase in ("Verifying", "Stalled"):
        selector = f"{OUR_SET_LABEL}={target.name},{REVISION_LABEL}={release.revision}"
        kind = "pods" if has_pods else _GAME_SERVERS
        steps.append(_step(_WHY_NOT_READY, target, "kubectl", "describe", kind, "-l", selector))
    if release.on_trial and release.proven:
        steps.append(step("To end the trial early", "promote"))
    is_open = not release.is_released or release.awaits_matches or release.watched_until
    if is_open and release.fallback_revision:
        steps.append(step(f"To go back to {release.fallback_revision}", "abort"))
    return steps


def fleet_steps(target: TargetId, release: FleetRelease, autoscaler: str) -> list[Step]:
    def promote(purpose: str) -> Step:
        # A set may have the same name.
        return _step(purpose, target, "fleetscale", "release", "promote", target.name, "--fleet")

    steps = []
    if release.phase == "Verifying" and not release.starting_since:
        hold = ("fleetscale", "hold", autoscaler, "--min", "1", "--for", "15m")
        steps.append(_step("If the Fleet is empty, to start a server that tries it", target, *hold))
    elif release.phase in ("Verifying", "Stalled"):
        names = ",".join(name for name, revision in release.sets.items() if revision == release.revision)
        selector = f"{AGONES_SET_LABEL} in ({names})" if "," in names else f"{AGONES_SET_LABEL}={names}"
        found = (_GAME_SERVERS, "-l", selector) if names else ("fleets.agones.dev", target.name)
        steps.append(_step(_WHY_NOT_READY, target, "kubectl", "describe", *found))
    if release.has_failed:
        edit = ("kubectl", "edit", "fleets.agones.dev", target.name)
        steps.append(_step("Revert the template in Git. If Git does not hold it", target, *edit))
    if release.phase == "Unhealthy":
        steps.append(promote("If the template is good after all"))
    elif release.phase == "RolledBack":
        steps.append(promote("Revert the template in Git too. If this report outlasts the apply, to end it"))
    elif release.phase == "Progressing":
        steps.append(promote("To accept it without waiting for matches"))
    return steps


def _step(purpose: str, target: TargetId, *words: str) -> Step:
    return Step(purpose, shlex.join([*words, "-n", target.namespace]))
