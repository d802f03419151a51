"""Picks the releases that `why` tells of: those that had failed in a stretch of time, and the present one."""

from contextlib import suppress

import msgspec

from autoscaler.history.answers import RELEASE_FAILED, History, MarkThen
from autoscaler.history.client import Unknown, Unreachable, When
from autoscaler.history.reader import Reader
from autoscaler.history.releases.view import ReleaseNow
from autoscaler.kube.resources import ObjectKey
from crds.conditions import from_timestamp

# A mark is made when the status that has the failure comes back, which is a moment later.
_SAME_FAILURE_SECONDS = 2
# The history of a moment reaches this far past it.
_AFTER_SECONDS = 60


class Releases(msgspec.Struct, frozen=True):
    # Oldest first. The first may be from before the stretch, if it lasted into it.
    failed: list[MarkThen]
    # The release as it is now, if it is not over and has been so since within the stretch or earlier.
    present: ReleaseNow | None


NO_RELEASES = Releases([], None)


async def present_release(reader: Reader, key: ObjectKey) -> ReleaseNow | None:
    """Asks the controller, or else status. The autoscaler may be gone, since its record outlasts it."""
    with suppress(Unknown, Unreachable):
        try:
            detail = await reader.detail(key)
        except Unreachable:
            detail, _ = await reader.stored_fleet(key, When(0))
        return detail.autoscaler.release
    return None


def releases_in(history: History, present: ReleaseNow | None, moment: float | None) -> Releases:
    """The history is of the minutes around `moment`, or without one it reaches to the present."""
    failed = [mark for mark in history.marks if mark.reason == RELEASE_FAILED]
    if history.failed_before is not msgspec.UNSET:
        failed.insert(0, history.failed_before)
    since = from_timestamp(present.since) if present else None
    if present is None or since is None or (moment is not None and since > moment + _AFTER_SECONDS):
        return Releases(failed, None)
    if present.trouble:  # Its own mark says no more than it does.
        failed = [mark for mark in failed if (from_timestamp(mark.time) or 0) < since - _SAME_FAILURE_SECONDS]
    return Releases(failed, present)
