"""Reminds Agones's allocator of Ready servers that stay unused while requests wait.

The allocator takes a server out of its cache before it allocates it. If that write fails, as while the API server is
down, Agones 1.61 does not put the server back until it next changes, and an idle one never does. The allocator then
says that none is free, while every autoscaler counts those servers as spare and starts no others. So we change a label.

We can't see that cache. Servers also stay unused behind a matchmaker that is merely slow, so reminders are few, and
each server's get rarer.
"""

import logging
from collections.abc import Mapping
from typing import Any, NamedTuple

from autoscaler.context import Context
from autoscaler.kube.conditional import failures, raise_worst
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import ObjectKey
from autoscaler.platforms.registry import servers_of
from autoscaler.state.autoscalers import AutoscalerState
from autoscaler.state.events import Controller
from autoscaler.state.server_writer import ServerWriter, place_of
from crds.fleetdemand import FleetDemand
from policies.targets import Target
from policies.wording import counted

log = logging.getLogger(__name__)
# Its value is the time of the last reminder, in seconds since 1970. Nothing reads it.
REMINDED_LABEL = "fleetscale.dev/reminded"
# A line takes a new server within a second or two.
_LOOK_SECONDS = 5.0
# A timer may ring a moment early.
_EARLY_SECONDS = 0.1
_BACKOFF = 4
_MAX_AT_ONCE = 50


class _Unused(NamedTuple):
    """Says when a spare server's next reminder is due, and how long it will have waited for that one."""

    due_at: float
    seconds: float


class OverlookedServers(Controller):
    def __init__(self, context: Context) -> None:
        self._cluster = context.cluster
        self._now = context.clock.now
        self._ownership = context.autoscalers.ownership
        self._writer = ServerWriter(context.client, context.clock.now)
        self._queue = WorkQueue(self._look, workers=2, total_workers=8, first_backoff=_LOOK_SECONDS, max_backoff=60)
        # For each autoscaler, for as long as requests wait: its spare servers, by name.
        self._unused: dict[ObjectKey, dict[str, _Unused]] = {}

    async def run(self) -> None:
        await self._queue.run()

    @property
    def queues(self) -> Mapping[str, WorkQueue[Any]]:
        return {"overlooked-servers": self._queue}

    def demand_changed(self, state: AutoscalerState, name: str, demand: FleetDemand | None) -> None:
        if demand and demand.spec.waiting and state.key not in self._unused:
            self._unused[state.key] = {}
            self._queue.add(state.key, background=True)

    async def _look(self, key: ObjectKey) -> float | None:
        state = self._cluster.states.get(key)
        waiting = self._waiting(state) if state else 0
        if state is None or not waiting:
            self._unused.pop(key, None)
            return None
        if target := self._target_in_our_charge(state):
            await self._remind(key, target, min(waiting, _MAX_AT_ONCE))
        return _LOOK_SECONDS

    def _waiting(self, state: AutoscalerState) -> int:
        specs = (demand.spec for demand in state.demands.values())
        return sum(spec.waiting or 0 for spec in specs if self._now() < (spec.lapses_at or 0))

    def _target_in_our_charge(self, state: AutoscalerState) -> Target | None:
        target_id = state.record.target
        if target_id is None or state.record.paused or self._cluster.states.acting_on(target_id) is not state:
            return None
        if not (self._ownership.acts_on(state.key) and self._cluster.fresh_for(target_id)):
            return None
        record = self._cluster.target(target_id)
        target = record.target if record else None
        return target if target and servers_of(target).may_be_overlooked else None

    async def _remind(self, key: ObjectKey, target: Target, most: int) -> None:
        now = self._now()
        spare = [server for server in self._cluster.snapshot(target).members.deletable.values() if server.is_spare]
        first = _Unused(now + _LOOK_SECONDS, _LOOK_SECONDS)
        unused = {server.name: self._unused[key].get(server.name, first) for server in spare}
        self._unused[key] = unused
        due = [server for server in spare if unused[server.name].due_at <= now + _EARLY_SECONDS]
        due.sort(key=lambda server: unused[server.name].due_at)
        chosen = due[:most]
        if not chosen:
            return
        place = place_of(target)
        value = str(int(now))
        raise_worst(await failures(self._writer.set_label(place, server, REMINDED_LABEL, value) for server in chosen))
        for server in chosen:
            seconds = _BACKOFF * unused[server.name].seconds
            unused[server.name] = _Unused(now + seconds, seconds)
        log.info("%s: reminded the allocator of %s, unused while requests wait", key, counted(len(chosen), "server"))
