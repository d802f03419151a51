"""Checks a scale-down that was decided from the caches against a live read. Apply and Advise both come here."""

import asyncio
from dataclasses import replace

from autoscaler.controllers.fleetautoscaler.recommender import Recommender
from autoscaler.kube.clock import Clock, monotonic
from autoscaler.kube.resources import Outdated
from autoscaler.platforms.registry import servers_of
from autoscaler.reporting.debug import debug
from autoscaler.state.cluster import ClusterState
from autoscaler.state.live_read import LiveReader, LiveState, ServerList
from autoscaler.state.records import AutoscalerRecord, TargetRecord
from policies.decision import Decision
from policies.scale_down.strategies import strategy_for

# A working watch delivers a change well within this.
_CATCH_UP_SECONDS = 1.0


class Confirmer:
    def __init__(self, cluster: ClusterState, reader: LiveReader, recommender: Recommender, clock: Clock) -> None:
        self._cluster = cluster
        self._reader = reader
        self._recommender = recommender
        self._clock = clock

    async def list_servers(self, judged: TargetRecord) -> ServerList | None:
        """Lists the target's servers in a request shared with others, if it can. Pass the result to `confirm`."""
        assert judged.target is not None
        return await self._reader.shared_servers(judged.target)

    async def confirm(
        self, record: AutoscalerRecord, judged: TargetRecord, cached: Decision, servers: ServerList | None
    ) -> tuple[LiveState, Decision | None]:
        """Returns a live read, and the largest of the decisions from before, during and after it. Raises Outdated.

        There is no decision if the callouts have to be asked again first, about the servers that were read.
        """
        cluster, recommender, scaler = self._cluster, self._recommender, self._recommender.scaler(record)
        if servers and servers.is_old:  # It has waited for its turn, as have others, which can share a new list.
            raise Outdated
        live = await self._read(record, judged, servers)
        if cluster.autoscalers.records.get(record.key) != record:
            raise Outdated
        missed_events = scaler.shrinks_by_history and not await self.catches_up(live)
        if not cluster.fresh_for(judged.id) or cluster.autoscalers.records.get(record.key) != record:
            raise Outdated
        if missed_events:
            recommender.events_missed(judged.id)
        margin = scaler.reply_margin(live.snapshot, self._clock.now())
        if margin is None:
            return live, None
        latest = recommender.preview(record, cluster.snapshot(live.record.target or live.snapshot.target))
        cached = max(cached, latest, key=lambda each: each.desired)
        direct = recommender.preview(record, live.snapshot, at_least=cached.desired + margin)
        debug(record.key, "a live read has %d servers, and gives %d", live.snapshot.members.size, direct.desired)
        if cached.desired >= max(cached.current, direct.desired):
            return live, cached
        if missed_events and direct.desired < direct.current:
            return live, direct.held("the watch of its servers is behind, so their recent history is not known")
        return live, direct

    async def _read(self, record: AutoscalerRecord, judged: TargetRecord, servers: ServerList | None) -> LiveState:
        if not await self._reader.autoscaler_is_unchanged(record):
            raise Outdated
        live = await self._read_target(judged, servers)
        if strategy_for(live.snapshot, record.protected).depends_on_other_targets():
            nodes = await self._reader.nodes(servers_of(live.snapshot.target))
            if live.source.is_old:
                live = await self._read_target(judged, None)
            return replace(live, snapshot=replace(live.snapshot, nodes=nodes))
        return live

    async def _read_target(self, judged: TargetRecord, servers: ServerList | None) -> LiveState:
        live = await self._reader.target(judged.id, servers)
        if live is None or (live.record.uid, live.record.generation) != (judged.uid, judged.generation):
            raise Outdated
        return live

    async def catches_up(self, live: LiveState) -> bool:
        """Waits briefly for the cache to reach the live read. Returns whether it did."""
        deadline = monotonic() + _CATCH_UP_SECONDS
        while not self._cluster.has_reached(live.snapshot.target, live.source.newest):
            if monotonic() > deadline:
                return False
            await asyncio.sleep(0.02)
        return True
