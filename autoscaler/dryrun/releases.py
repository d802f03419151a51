"""Describes a release in a dry run, and warns about settings of one that do not do what they say.

A dry run sees no match end. So it plans a new template as the controller's first pass would, and takes a verdict and
the age of a trial's matches from status.
"""

from collections.abc import Iterator
from typing import Any

import msgspec

from autoscaler.dryrun.inputs.inventory import Inventory
from autoscaler.history.releases.describe import fleet_release, set_release, stored_release
from autoscaler.history.releases.view import ReleaseNow
from autoscaler.platforms.fleet_templates import fleet_revision
from autoscaler.platforms.templates import part
from autoscaler.reporting.conditions import Status
from crds.base import FieldPath
from crds.fields.fleet_release import FleetRelease
from crds.fields.release import Release
from crds.fleetautoscaler import FleetAutoscaler
from crds.gameserverset import GameServerSet
from policies.rollout.evidence import Evidence
from policies.rollout.trial import FIRST_LIMIT
from policies.targets import SetTarget

_TRIAL = ("spec", "strategy", "abortOn", "trial")


def first_evidence(target: SetTarget) -> Evidence | None:
    """Returns what the controller knows when it begins a release, or None if one is under way, or is the first."""
    release = target.release
    is_retried = target.is_aborted and target.retry_request == release.request()
    begins = release.revision != target.revision or is_retried
    return Evidence(release.number) if begins and release.number else None


def planned_release(inventory: Inventory, target: SetTarget, planned: Release) -> dict[str, Any]:
    """Returns a set's release for its row: the view of it, with its batch and its trial's limit."""
    status = _as_status(inventory.targets[target.id].document.body.get("status"))
    stored = target.release
    if (planned.number, planned.phase, planned.on_trial) == (stored.number, stored.phase, stored.on_trial):
        # Only the controller knows what a trial's matches have reached, or why servers fail to start.
        keeps_message = planned.on_trial or planned.awaits_matches or not planned.proven
        shown = planned.model_copy(update={"message": stored.message}) if keeps_message and stored.message else planned
        view = set_release(target.id, shown, status)
    else:
        view = set_release(target.id, planned, status)
        view.steps = []  # They are for a state that the cluster is not in yet.
    limit = (planned.trial_limit or FIRST_LIMIT) if planned.on_trial else None
    if limit and not planned.proven:
        rules = target.spec.strategy.abort_on
        length = rules.trial if rules.chosen_trial_seconds else "one usual match, and at most 30m"
        view.facts.append(
            f"Its trial allows {limit} new servers in use at first, and more as their matches age, over {length}. "
            "Others may wait idle, in case requests want only the new revision."
        )
    elif limit:
        view.facts.append(
            f"The plan keeps to the trial's limit of {limit} new servers in use, as status has it. "
            "The controller may keep more idle, by what it has seen the allocator pick."
        )
    figures = {"batch": planned.batch, "batches": planned.batches, "trialLimit": limit}
    return {**msgspec.to_builtins(view), **figures}


def judged_release(inventory: Inventory, autoscaler: FleetAutoscaler) -> ReleaseNow | None:
    """Returns the release of an autoscaler's Fleet as its status has it, or None if there is none to tell of."""
    status = _as_status(autoscaler.status)
    release = stored_release(FleetRelease, status)
    if release is None or not autoscaler.targets_fleet:
        return None
    fleet = inventory.targets.get(autoscaler.target)
    body = fleet.document.body if fleet else {}
    # A manifest lacks what Agones adds to a template, so only a stored Fleet can be told from the one in status.
    revision = fleet_revision(part(body, "spec", "template")) if part(body, "metadata", "uid") else release.revision
    if revision != release.revision:
        return ReleaseNow("Verifying", revision, "The Fleet has a new template, which its matches have yet to prove.")
    return fleet_release(autoscaler.target, release, status, autoscaler.metadata.name) if release.number else None


def trial_cautions(game_set: GameServerSet) -> Iterator[tuple[FieldPath, str]]:
    """Yields what is doubtful about a trial that somebody has written. A stored set may only have the old default."""
    strategy = game_set.spec.strategy
    rules = strategy.abort_on
    if rules.trial is None or rules.chosen_trial_seconds == 0:
        return
    if rules.chosen_trial_seconds is None:
        if not game_set.metadata.uid:
            yield _TRIAL, f"{rules.trial} counts as absent, so the trial lasts one usual match; to mean it, write 0m10s"
    elif not rules.enabled:
        yield _TRIAL, "does nothing, since abortOn.enabled is false"
    elif strategy.type == "Recreate":
        yield _TRIAL, "does nothing, since Recreate has no trial"


def _as_status(status: object) -> Status:
    """A file's status may hold anything."""
    if not isinstance(status, dict):
        return {}
    conditions = status.get("conditions")
    entries = conditions if isinstance(conditions, list) else []
    readable = [entry for entry in entries if isinstance(entry, dict) and "type" in entry]
    return status | {"conditions": [{key: str(value) for key, value in entry.items()} for entry in readable]}
