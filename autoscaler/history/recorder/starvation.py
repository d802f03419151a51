"""Keeps each target's blocker up to date, with few requests to the API server.

A blocker is what keeps servers that were asked for from coming, such as a quota or a lack of nodes.
"""

import asyncio
from math import inf

from autoscaler.history.recorder.blockers import find_blocker, is_overdue, is_suspect, refusal_in
from autoscaler.history.recorder.target_recorder import Suspicion, TargetRecorder
from autoscaler.kube.client import Client
from autoscaler.kube.resources import ClusterError
from autoscaler.platforms.registry import is_managed_by_us
from autoscaler.state.cluster import ClusterState
from autoscaler.state.debug import debug
from policies.shortages.causes import Finding

# The time between lookups for one target doubles from the first to the second.
_MIN_INTERVAL_SECONDS = 1.0
_MAX_INTERVAL_SECONDS = 16.0
_MAX_AT_ONCE = 4
# A refused server is replaced and refused again, so for a moment nothing may be wrong.
_LINGER_SECONDS = 2.0


class Starvation:
    def __init__(self, client: Client, cluster: ClusterState) -> None:
        self._client = client
        self._cluster = cluster
        self._lookups: set[asyncio.Task[None]] = set()

    def check(self, recorder: TargetRecorder, now: float) -> bool:
        """Sets or clears the target's blocker, or starts a lookup that will. Returns whether to check again."""
        if not recorder.is_live:
            recorder.drop_suspicion()
            return False
        tracker = recorder.tracker
        refusal = self._refusal(recorder)
        if not (refusal or is_suspect(tracker, now)):
            if _may_be_refused_again(recorder, now):
                return True
            recorder.drop_suspicion()
            return bool(tracker.supply.placed)  # They may yet become overdue.
        if recorder.suspicion is None:
            recorder.suspicion = Suspicion(now, _MIN_INTERVAL_SECONDS)
        suspicion = recorder.suspicion
        suspicion.seen_at = now
        suspicion.missing_since = min(suspicion.missing_since, now) if tracker.missing else inf
        if refusal:
            tracker.sizing.blocker = refusal
            return True
        missing_for = now - max(suspicion.missing_since, tracker.supply.created_at)
        is_due = now >= suspicion.next_lookup and len(self._lookups) < _MAX_AT_ONCE
        if is_due and (tracker.sizing.blocker or is_overdue(tracker, missing_for, now)):
            suspicion.next_lookup = inf
            suspicion.lookup = asyncio.create_task(self._look_up(recorder, suspicion, missing_for, now))
            suspicion.lookup.add_done_callback(self._lookups.discard)
            self._lookups.add(suspicion.lookup)
        return True

    def _refusal(self, recorder: TargetRecorder) -> Finding | None:
        """Returns what a target that lacks servers, or may lack some, says in its status of their being refused."""
        status = recorder.tracker.sizing
        may_lack = recorder.tracker.missing or (status.is_moving and not status.is_relieved)
        if not (may_lack and is_managed_by_us(recorder.target)):
            return None
        record = self._cluster.target(recorder.target)
        return refusal_in(record.status) if record else None

    async def _look_up(self, recorder: TargetRecorder, suspicion: Suspicion, missing_for: float, now: float) -> None:
        status = recorder.tracker.sizing
        try:
            record = self._cluster.target(recorder.target)
            if record is None or record.target is None:
                return
            target = self._cluster.snapshot(record.target).target
            found = await find_blocker(self._client, target, recorder.tracker, missing_for, now)
            if _cause_of(found) != _cause_of(status.blocker):
                suspicion.interval = _MIN_INTERVAL_SECONDS
            status.blocker = found
        except ClusterError as error:
            debug(recorder.key, "can't look up why its servers don't come: %s", error)
        finally:
            suspicion.next_lookup = now + suspicion.interval
            suspicion.interval = min(_MAX_INTERVAL_SECONDS, 2 * suspicion.interval)


def _may_be_refused_again(recorder: TargetRecorder, now: float) -> bool:
    if recorder.suspicion is None or _cause_of(recorder.tracker.sizing.blocker) != "CreationRefused":
        return False
    return now < recorder.suspicion.seen_at + _LINGER_SECONDS


def _cause_of(blocker: Finding | None) -> str | None:
    return blocker.cause if blocker else None
