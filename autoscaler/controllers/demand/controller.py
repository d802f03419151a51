"""Writes each FleetDemand's condition when its verdict changes.

The shard of its autoscaler writes it. With no such autoscaler it belongs to no shard, so every leader tries. They agree
on the verdict, and a write is conditional on the object's version, so only the first one's takes effect.
"""

import asyncio
import logging
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from autoscaler.context import Context
from autoscaler.controllers.demand.verdicts import ACCEPTED, verdict_on
from autoscaler.kube.clock import monotonic
from autoscaler.kube.conditional import get_if_there
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import AUTOSCALERS, DEMANDS, ApiError, ObjectKey
from autoscaler.reporting.conditions import find_condition, with_transition_times
from autoscaler.reporting.series import Sample
from autoscaler.state.demand_records import DemandRecord
from autoscaler.state.events import Controller
from crds.conditions import Condition, to_timestamp
from policies.model.troubles import trouble_in

log = logging.getLogger(__name__)
# Every object is judged this often, which finds what no event tells: a lapse, or a status that was overwritten. It is
# also the shortest time between two writes to one object.
_AUDIT_SECONDS = 5.0
# A timer may ring a moment early, and must not then be set for no time at all.
_MIN_WAIT_SECONDS = 0.001
# The audit lets other tasks run after this many objects.
_BATCH = 200


class DemandController(Controller):
    def __init__(self, context: Context) -> None:
        self._client = context.client
        self._cluster = context.cluster
        self._clock = context.clock
        self._ownership = context.autoscalers.ownership
        self._records = context.cluster.demands.records
        self._queue = WorkQueue(self._reconcile, workers=2, total_workers=8, first_backoff=1, max_backoff=60)
        # By FleetDemand that was written to lately: the loop's time before which it is left alone.
        self._not_before: dict[ObjectKey, float] = {}
        self._has_records = asyncio.Event()

    async def run(self) -> None:
        await asyncio.gather(self._queue.run(), self._audit_forever())

    @property
    def queues(self) -> Mapping[str, WorkQueue[Any]]:
        return {"demand-status": self._queue}

    def samples(self) -> Iterator[Sample]:
        problems: Counter[tuple[str, ...]] = Counter()
        for record in self._records.values():
            verdict = self._verdict(record)
            if verdict and trouble_in("FleetDemand", vars(verdict)).has_metric:
                # A name that no autoscaler has is left out, or a reporter could make any number of series.
                name = record.autoscaler.name if self._cluster.states.get(record.autoscaler) else ""
                problems[record.key.namespace, name, verdict.reason] += 1
        for labels, count in problems.items():
            yield "fleetscale_demand_problem", labels, count

    def demand_written(self, record: DemandRecord) -> None:
        self._has_records.set()
        self._enqueue_if_changed(record)

    async def _audit_forever(self) -> None:
        while True:
            if not self._records:
                self._has_records.clear()
            await self._has_records.wait()
            await asyncio.sleep(_AUDIT_SECONDS)
            self._cluster.demand_index.admit_left_out(self._clock.now())
            self._not_before = {key: time for key, time in self._not_before.items() if time > monotonic()}
            for number, record in enumerate(list(self._records.values()), start=1):
                self._enqueue_if_changed(record)
                if number % _BATCH == 0:
                    await asyncio.sleep(0)

    def _enqueue_if_changed(self, record: DemandRecord) -> None:
        if self._new_verdict(record):
            self._queue.add(record.key, background=True)

    def _verdict(self, record: DemandRecord) -> Condition | None:
        """Returns None if the object is not this process's to judge, or if a cache can't be trusted."""
        cluster = self._cluster
        has_autoscaler = cluster.states.get(record.autoscaler) is not None
        is_ours = self._ownership.acts_on(record.autoscaler) if has_autoscaler else bool(self._ownership.term)
        if not (is_ours and cluster.demands.fresh and cluster.fresh_for(None)):
            return None
        return verdict_on(record, cluster.demand_index, self._clock.now(), has_autoscaler=has_autoscaler)

    def _new_verdict(self, record: DemandRecord) -> Condition | None:
        """Returns the verdict if the stored one differs from it."""
        verdict = self._verdict(record)
        stored = find_condition(record.status, ACCEPTED)
        if verdict and (verdict.reason, verdict.message) == (stored.get("reason"), stored.get("message", "")):
            return None
        return verdict

    async def _reconcile(self, key: ObjectKey) -> float | None:
        record = self._records.get(key)
        verdict = self._new_verdict(record) if record else None
        if record is None or verdict is None:
            return None
        wait = self._not_before.get(key, 0.0) - monotonic()
        if wait > 0:
            return max(wait, _MIN_WAIT_SECONDS)
        if await self._is_autoscaler_unseen(record) or await self._write(record, verdict):
            self._not_before[key] = monotonic() + _AUDIT_SECONDS
        return None

    async def _is_autoscaler_unseen(self, record: DemandRecord) -> bool:
        """Whether it exists although our cache lacks it. We would then undo what its own shard has written."""
        if record.model is None or self._cluster.states.get(record.autoscaler):
            return False
        return await get_if_there(self._client, AUTOSCALERS.path(*record.autoscaler)) is not None

    async def _write(self, record: DemandRecord, verdict: Condition) -> bool:
        """Returns False if the object has changed or gone since it was judged."""
        entry = verdict.model_dump(exclude_none=True)
        status = with_transition_times({"conditions": [entry]}, record.status, to_timestamp(self._clock.now()))
        patch = {"metadata": {"resourceVersion": record.version}, "status": status}
        try:
            await self._client.patch(DEMANDS.path(*record.key, "status"), patch)
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            return False
        if trouble_in("FleetDemand", entry).has_metric:
            log.warning("FleetDemand %s: %s", record.key, verdict.message)
        return True
