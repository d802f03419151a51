"""Carries out an autoscaler's scale-down, one short step at a time, so that growth never has to wait for it."""

import time
from collections.abc import Callable
from typing import NamedTuple

from autoscaler.controllers.fleetautoscaler.confirm import confirm
from autoscaler.controllers.fleetautoscaler.recommender import Recommender
from autoscaler.controllers.fleetautoscaler.replicas import Replicas
from autoscaler.controllers.handoff.controller import HandOffs
from autoscaler.kube.backoff import backoff
from autoscaler.kube.client import Client
from autoscaler.kube.resources import ClusterError, ObjectKey, Outdated
from autoscaler.state.cluster import ClusterState
from autoscaler.state.records import AutoscalerRecord, TargetRecord
from policies.decision import Decision
from policies.snapshot import is_workload

# Replies wake the autoscaler themselves, so this is only a fallback.
_REPLY_WAIT_SECONDS = 1.0


class _Retry(NamedTuple):
    failures: int
    not_before: float


class ScaleDowns:
    """It keeps its own delays after failures. The work queue's would hold back that autoscaler's growth too."""

    def __init__(
        self, client: Client, cluster: ClusterState, recommender: Recommender, replicas: Replicas, hand_offs: HandOffs
    ) -> None:
        self._client = client
        self._cluster = cluster
        self._recommender = recommender
        self._replicas = replicas
        self._hand_offs = hand_offs
        self._retries: dict[ObjectKey, _Retry] = {}

    def has_failed(self, key: ObjectKey) -> bool:
        return key in self._retries

    def forget(self, key: ObjectKey) -> None:
        self._retries.pop(key, None)

    def wait(self, key: ObjectKey, target: TargetRecord) -> float:
        """Seconds until the next step is due."""
        retry = self._retries.get(key)
        return max(
            self._hand_offs.settling(target.id),
            retry.not_before - time.monotonic() if retry else 0.0,
            _REPLY_WAIT_SECONDS if self._recommender.is_asking(key) else 0.0,
        )

    async def step(
        self, record: AutoscalerRecord, target: TargetRecord, cached: Decision, answered: Callable[[], object]
    ) -> Decision | None:
        """Returns what was carried out, or None if another step has to follow. Raises ClusterError or Outdated.

        `answered` is called when callouts that had to be made again have replied.
        """
        try:
            async with self._hand_offs.lock(target.id):
                return await self._step(record, target, cached, answered)
        except (ClusterError, Outdated) as error:
            failures = self._retries[record.key].failures + 1 if record.key in self._retries else 1
            delay = backoff(failures, error, first=0.02, most=10.0)
            self._retries[record.key] = _Retry(failures, time.monotonic() + delay)
            if isinstance(error, ClusterError):
                self._recommender.expire_replies(record.key)
            raise

    async def _step(
        self, record: AutoscalerRecord, target: TargetRecord, cached: Decision, answered: Callable[[], object]
    ) -> Decision | None:
        live, decision = await confirm(self._client, self._cluster, self._recommender, record, target, cached)
        if self._cluster.acting_on(target.id) != record or self._cluster.unavailable(target.id):
            raise Outdated
        if decision is None:
            self._recommender.ask(record, live.record, answered, live.snapshot)
        elif decision.desired > decision.current:
            await self._hand_offs.grow(target, decision.desired)
        elif decision.desired < decision.current and is_workload(live.snapshot):
            return await self._hand_offs.advance(live, decision)
        elif decision.desired < decision.current:
            await self._replicas.write(target, decision.desired)
        return decision
