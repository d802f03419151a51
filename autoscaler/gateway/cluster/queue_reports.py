"""Writes the FleetDemands of matchmakers that report their own queues, and bounds how many and how often.

An object's name follows from the autoscaler and the matchmaker alone, so it does not matter which replica writes it.
"""

import asyncio
from dataclasses import dataclass, field

from autoscaler.gateway.cluster import objects
from autoscaler.gateway.cluster.records import Sizer
from autoscaler.gateway.cluster.watches import Watches
from autoscaler.kube.client import Client, Json
from autoscaler.kube.clock import monotonic
from autoscaler.kube.resources import DEMANDS, ObjectKey
from crds.fleetdemand import MAX_PER_AUTOSCALER

# The other half of the objects that count is left for the gateway's replicas, and for those kept in Git.
MAX_REPORTERS = MAX_PER_AUTOSCALER // 2
WRITES_PER_SECOND = 50
_MAX_BACKLOG_SECONDS = 2.0
# The watch shows a new object well within this time.
_UNSEEN_SECONDS = 30.0


class TooManyReporters(Exception):
    pass


class TooFast(Exception):
    pass


@dataclass
class _Pending:
    """Holds the newest report for one object. The calls that come during a write share the next one."""

    body: Json | None
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    callers: int = 0


class QueueReports:
    def __init__(self, client: Client, watches: Watches) -> None:
        self._client = client
        self._watches = watches
        self._pending: dict[ObjectKey, _Pending] = {}
        # When each namespace may write next. One namespace's flood then costs the others nothing.
        self._next_write: dict[str, float] = {}
        # The objects that the watch may not show yet, each with its autoscaler and the time at which it was let in.
        self._admitted: dict[ObjectKey, tuple[ObjectKey, float]] = {}

    async def write(self, sizer: Sizer, reporter: str, spec: Json) -> ObjectKey:
        """Returns the object's key, once this report or a newer one is stored."""
        key = objects.object_key(sizer.key, "matchmaker", reporter)
        self._admit(sizer.key, key)
        pending = self._pending.setdefault(key, _Pending(None))
        pending.body = objects.manifest(key, sizer, "matchmaker", spec)
        pending.callers += 1
        try:
            async with asyncio.timeout(objects.WRITE_SECONDS), pending.lock:
                if pending.body:
                    await self._wait_for_turn(key.namespace)
                    body = pending.body
                    await self._store(key, body)
                    if pending.body is body:
                        pending.body = None
        finally:
            pending.callers -= 1
            if not pending.callers:
                del self._pending[key]
        return key

    def _admit(self, autoscaler: ObjectKey, key: ObjectKey) -> None:
        known = {demand.key for demand in self._watches.demands_for(autoscaler) if not demand.is_gateways}
        if key in known:
            return
        now = monotonic()
        self._admitted = {name: entry for name, entry in self._admitted.items() if now < entry[1] + _UNSEEN_SECONDS}
        known.update(name for name, (owner, _) in self._admitted.items() if owner == autoscaler)
        if len(known | {key}) > MAX_REPORTERS:
            raise TooManyReporters
        self._admitted[key] = (autoscaler, now)

    async def _wait_for_turn(self, namespace: str) -> None:
        now = monotonic()
        turn = max(now, self._next_write.get(namespace, now))
        if turn > now + _MAX_BACKLOG_SECONDS:
            raise TooFast
        self._next_write[namespace] = turn + 1 / WRITES_PER_SECOND
        await asyncio.sleep(turn - now)

    async def _store(self, key: ObjectKey, body: Json) -> None:
        if await objects.patch_if_there(self._client, key, body):
            return
        if not await objects.create_if_absent(self._client, key, body):
            await self._client.patch(DEMANDS.path(*key), body)  # Another replica has just created it.
