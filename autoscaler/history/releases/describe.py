"""Makes the view of a release from the status that holds it."""

from autoscaler.history.releases.view import ReleaseNow
from autoscaler.reporting.conditions import Status
from autoscaler.state.records import AutoscalerRecord
from policies.model.troubles import trouble_in


def release_of(record: AutoscalerRecord, set_status: Status) -> ReleaseNow | None:
    """Returns the release of an autoscaler's target. `set_status` is that of the target, if it is our set."""
    release = set_status.get("release")
    if not release:
        return None
    phase = release.get("phase", "")
    severity = trouble_in("GameServerSet", {"type": "Released", "status": "False", "reason": phase}).severity
    return ReleaseNow(
        phase, release.get("revision", ""), trouble=f"Release{phase}" if severity else "", severity=severity
    )
