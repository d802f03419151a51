"""Makes the view of a release from the status that holds it: a set's own, or that of a Fleet's autoscaler."""

from typing import TYPE_CHECKING, TypeVar

from pydantic import ValidationError

from autoscaler.history.migration import without_gate_fault
from autoscaler.history.releases.evidence import match_facts, match_rows, outcomes_of
from autoscaler.history.releases.steps import fleet_steps, set_steps
from autoscaler.history.releases.view import ReleaseNow
from autoscaler.reporting.conditions import Status, find_condition
from crds.fields.fleet_release import RELEASE_HEALTHY, FleetRelease
from crds.fields.release import Release
from crds.fleetautoscaler import TargetId
from policies.model.troubles import TroubleRule, trouble_in

if TYPE_CHECKING:  # A dry run on files must not load the HTTP client.
    from autoscaler.state.records import AutoscalerRecord

R = TypeVar("R", Release, FleetRelease)


def stored_release(model: type[R], status: Status) -> R | None:
    """Returns `status.release`, or None if there is none that can be read."""
    try:
        return model.model_validate(status["release"])
    except (KeyError, ValidationError):
        return None


def release_of(record: "AutoscalerRecord", set_status: Status) -> ReleaseNow | None:
    """Returns the release of an autoscaler's target. `set_status` is that of the target, if it is our set."""
    if record.target is None:
        return None
    if set_status:
        release = stored_release(Release, set_status)
        return set_release(record.target, release, set_status) if release else None
    if record.model and not record.model.targets_fleet:  # Its status may still be about a Fleet that it had before.
        return None
    of_fleet = stored_release(FleetRelease, record.status)
    if of_fleet is None or not of_fleet.number:  # The template that was first seen is no release.
        return None
    return fleet_release(record.target, of_fleet, record.status, record.key.name)


def set_release(target: TargetId, release: Release, status: Status) -> ReleaseNow:
    outcomes = outcomes_of(status, release.number)
    view = ReleaseNow(
        release.phase,
        release.revision,
        without_gate_fault(release.message),
        since=release.started_at if release.awaits_matches or not release.is_released else None,
        matches=match_rows(outcomes, release.revision, release.fallback_revision),
        facts=match_facts(outcomes),
        # Only GameServers have a Fleet's label.
        steps=set_steps(target, release, has_pods="fleetLabel" not in status),
    )
    if release.watched_until and not release.awaits_matches:
        view.facts.append(f"abortOn applies until {release.watched_until}.")
    # While a release is not complete, the reason of the condition Released is its phase.
    rule = trouble_in("GameServerSet", {"type": "Released", "status": "False", "reason": release.phase})
    return _with_trouble(view, rule, release.aborted_at)


def fleet_release(target: TargetId, release: FleetRelease, status: Status, autoscaler: str) -> ReleaseNow:
    """`status` is that of the `autoscaler`."""
    outcomes = outcomes_of(status, release.number)
    # After a roll-back, the Fleet has the good revision, and what people ask about is the bad one.
    revision = release.failed_revision or release.revision
    view = ReleaseNow(
        release.phase,
        revision,
        release.message,
        since=None if release.phase == "Complete" else release.started_at,
        matches=match_rows(outcomes, revision, release.last_good_revision),
        facts=match_facts(outcomes),
        steps=fleet_steps(target, release, autoscaler),
    )
    healthy = find_condition(status, RELEASE_HEALTHY)
    return _with_trouble(view, trouble_in("FleetAutoscaler", healthy), healthy.get("lastTransitionTime"))


def _with_trouble(view: ReleaseNow, rule: TroubleRule, since: str | None) -> ReleaseNow:
    if rule.severity:
        view.trouble = f"Release{view.phase}"
        view.severity = rule.severity
        view.since = since or view.since
    return view
