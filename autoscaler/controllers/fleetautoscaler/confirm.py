"""Makes a scale-down's decision again, on the validator's direct read. Apply and Advise both come here."""

import asyncio
from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

from autoscaler.context import Context
from autoscaler.state.autoscalers import AutoscalerState
from autoscaler.state.debug import debug
from autoscaler.state.live_read import LiveState, ServerList
from autoscaler.state.records import AutoscalerRecord, TargetRecord
from autoscaler.state.validator import InvalidReason, NoLongerValid, Premise, Validator
from policies.decision import Decision


class SharedLists(NamedTuple):
    """Holds the direct reads that the autoscalers of a namespace share."""

    # None for a target whose servers have to be listed alone.
    servers: ServerList | None
    demand_versions: Mapping[str, int]


class Confirmer:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._cluster = context.cluster
        self._validator = Validator(context.cluster, context.reader)

    async def read_lists(self, judged: TargetRecord) -> SharedLists:
        """Lists FleetDemands and servers, in requests that are shared with others. Pass the result to `confirm`."""
        servers, demand_versions = await asyncio.gather(
            self._validator.list_servers(judged), self._context.reader.demand_versions(judged.id.namespace)
        )
        return SharedLists(servers, demand_versions)

    async def confirm(
        self, record: AutoscalerRecord, judged: TargetRecord, cached: Decision, lists: SharedLists
    ) -> tuple[LiveState, Decision | None]:
        """Returns a direct read, and the largest of the decisions before, during and after it. Raises NoLongerValid.

        There is no decision if the callouts have to be asked again first, about the servers that were read.
        """
        state = self._cluster.states.get(record.key)
        if state is None:
            raise NoLongerValid(InvalidReason.AUTOSCALER_CHANGED)
        servers = lists.servers
        if servers and servers.is_old:  # It has waited for its turn, as have others, which can share a new list.
            raise NoLongerValid(InvalidReason.READ_TOO_OLD)
        premise = self._premise(state, record, judged, lists.demand_versions.get(record.key.name, 0))
        validated = await self._validator.validate(premise, servers)
        live = validated.live
        if validated.has_missed_events:
            self._cluster.states.events_missed(judged.id)

        latest = state.preview(self._cluster.snapshot(live.record.target or live.snapshot.target))
        if latest.desired > cached.desired:
            cached = latest
        direct = state.scaler.recheck(live.snapshot, self._context.clock.now(), at_least=cached.desired)
        if direct is None:
            return live, None
        debug(record.key, "a live read has %d servers, and gives %d", live.snapshot.members.size, direct.desired)
        if cached.desired >= max(cached.current, direct.desired):
            return live, cached
        if validated.has_missed_events and direct.desired < direct.current:
            return live, direct.held("the watch of its servers is behind, so their recent history is not known")
        if validated.has_missed_demand and direct.desired < direct.current:
            return live, direct.held("the watch of FleetDemands is behind, so who waits is not known")
        return live, direct

    def _premise(
        self, state: AutoscalerState, record: AutoscalerRecord, judged: TargetRecord, demand_version: int
    ) -> Premise:
        is_advice = record.claim is None
        acts_on = partial(self._context.autoscalers.ownership.acts_on, record.key)
        return Premise(
            target=judged,
            autoscaler=record,
            in_charge=self._cluster.acting_on(judged.id) if is_advice else record,
            # Any process may advise, also a standby.
            is_ours=lambda: is_advice or acts_on(),
            uses_history=state.scaler.status.shrinks_by_history,
            resizes=True,
            demand_version=demand_version,
        )
