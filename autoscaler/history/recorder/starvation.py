"""Keeps each target's blocker up to date, with few requests to the API server."""

import asyncio
from dataclasses import dataclass
from math import inf

from autoscaler.history.recorder.blockers import find_blocker, is_overdue, is_suspect, refusal_in
from autoscaler.history.recorder.target_recorder import TargetRecorder
from autoscaler.kube.client import Client
from autoscaler.kube.resources import ClusterError
from autoscaler.platforms.registry import OUR_SET, platform_of
from autoscaler.reporting.debug import debug
from autoscaler.state.cluster import ClusterState
from policies.shortages.causes import Finding

# The time between lookups for one target doubles from the first to the second.
_FIRST_GAP_SECONDS, _MAX_GAP_SECONDS = 1.0, 16.0
_MAX_AT_ONCE = 4
# A refused server is replaced and refused again, so for a moment nothing may be wrong.
_LINGER_SECONDS = 2.0


@dataclass
class _Suspicion:
    seen_at: float
    missing_since: float = inf
    next_lookup: float = -inf
    gap: float = _FIRST_GAP_SECONDS
    lookup: asyncio.Task[None] | None = None


class Starvation:
    def __init__(self, client: Client, cluster: ClusterState) -> None:
        self._client, self._cluster = client, cluster
        self._suspicions: dict[TargetRecorder, _Suspicion] = {}
        self._lookups: set[asyncio.Task[None]] = set()

    def look(self, watch: TargetRecorder, now: float) -> bool:
        """Sets or clears the target's blocker, or starts a lookup that will. Returns whether to look again."""
        tracker, suspicion = watch.tracker, self._suspicions.get(watch)
        refusal = self._refusal(watch)
        if not (watch.is_live and (refusal or is_suspect(tracker, now))):
            blocker = tracker.steering.blocker
            lingers = blocker and blocker.cause == "CreationRefused" and watch.is_live
            if suspicion and lingers and now < suspicion.seen_at + _LINGER_SECONDS:
                return True
            self.forget(watch)
            return watch.is_live and bool(tracker.supply.placed)  # They may yet become overdue.
        suspicion = suspicion or self._suspicions.setdefault(watch, _Suspicion(now))
        suspicion.seen_at = now
        suspicion.missing_since = min(suspicion.missing_since, now) if tracker.missing else inf
        missing_for = now - max(suspicion.missing_since, tracker.supply.created_at)
        if refusal:
            tracker.steering.blocker = refusal
            return True
        is_due = now >= suspicion.next_lookup and len(self._lookups) < _MAX_AT_ONCE
        if is_due and (tracker.steering.blocker or is_overdue(tracker, missing_for, now)):
            suspicion.next_lookup = inf
            suspicion.lookup = asyncio.create_task(self._look_up(watch, suspicion, missing_for, now))
            suspicion.lookup.add_done_callback(self._lookups.discard)
            self._lookups.add(suspicion.lookup)
        return True

    def _refusal(self, watch: TargetRecorder) -> Finding | None:
        """Returns what a set that lacks servers, or may lack some, says of their being refused."""
        steering = watch.tracker.steering
        may_lack = watch.tracker.missing or (steering.is_moving and not steering.is_relieved)
        record = self._cluster.target(watch.target) if may_lack and platform_of(watch.target) is OUR_SET else None
        return refusal_in(record.status) if record else None

    def forget(self, watch: TargetRecorder) -> None:
        watch.tracker.steering.blocker = None
        if (suspicion := self._suspicions.pop(watch, None)) and suspicion.lookup:
            suspicion.lookup.cancel()

    def close(self) -> None:
        for watch in list(self._suspicions):
            self.forget(watch)

    async def _look_up(self, watch: TargetRecorder, suspicion: _Suspicion, missing_for: float, now: float) -> None:
        steering = watch.tracker.steering
        try:
            record = self._cluster.target(watch.target)
            if record is None or record.target is None:
                return
            target = self._cluster.snapshot(record.target).target
            found = await find_blocker(self._client, target, watch.tracker, missing_for, now)
            if (found and found.cause) != (steering.blocker and steering.blocker.cause):
                suspicion.gap = _FIRST_GAP_SECONDS
            steering.blocker = found
        except ClusterError as error:
            debug(watch.key, "can't look up why its servers don't come: %s", error)
        finally:
            suspicion.next_lookup = now + suspicion.gap
            suspicion.gap = min(_MAX_GAP_SECONDS, 2 * suspicion.gap)
