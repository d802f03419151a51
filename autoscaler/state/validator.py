"""Rechecks a decision against a direct read, before anything is taken out of service.

A watch can die in silence, and then its cache is stale for about a minute without knowing. Growing on such a cache
costs a little money. Shrinking on it could turn players away. So a scale-down, advice to shrink, a set's plan that
takes working servers, and a rule's cordons and removals each state their `Premise`, and have the `Validator` read the
target and its servers from the API server. They then decide again, on what was read.
`InvalidReason` lists every condition. A lower size also needs the watch of FleetDemands to have shown all that a direct
read has. Their reports are not taken from that read, since what a report means depends on when it came.

What decides from a direct read in the first place has nothing to recheck: a move, the cleanup of a hand-off, what a
deleted set leaves, and an operator's commands. Nor has the removal of a pod whose game has exited, which rests on that
pod alone. For those, the condition on each write in `server_writer` is the whole guard.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum
from functools import partial

from autoscaler.kube.resources import Outdated
from autoscaler.platforms.registry import servers_of
from autoscaler.state.cluster import ClusterState
from autoscaler.state.expectations import cache_reaches
from autoscaler.state.live_read import LiveReader, LiveState, ServerList
from autoscaler.state.records import AutoscalerRecord, TargetRecord
from policies.scale_down.strategies import strategy_for
from policies.servers import Server

# A working watch delivers a change well within this.
_CATCH_UP_SECONDS = 1.0


class InvalidReason(Enum):
    """Lists the reasons for which a decision is no longer valid."""

    # From the direct read.
    AUTOSCALER_CHANGED = "its autoscaler has changed"
    TARGET_GONE = "its target has gone, or can't be read"
    TARGET_REPLACED = "its target has been deleted and made again"
    TARGET_CHANGED = "its target's spec has changed"
    # From what this process knows once the read is over.
    CACHE_NOT_FRESH = "a watch that it needs is not working"
    PLATFORM_UNAVAILABLE = "its platform can't be used"
    OTHER_IN_CHARGE = "which autoscaler is in charge of its target has changed"
    NOT_OURS = "this process no longer acts on it"
    READ_TOO_OLD = "it has waited too long since the servers were read"
    # From a read of one server, just before the write to it.
    SERVER_GONE = "the server has gone"
    SERVER_MARKS_CHANGED = "the server's owner, cordon or marks have changed"
    SERVER_USE_CHANGED = "the server's use has changed"


class NoLongerValid(Outdated):
    """The decision has to be made again, for this `reason`. Nothing has been written."""

    def __init__(self, reason: InvalidReason) -> None:
        super().__init__(reason.value)
        self.reason = reason


def whole_spec(record: TargetRecord) -> object:
    return record.generation


@dataclass(frozen=True, kw_only=True)
class Premise:
    """Holds what a decision took for granted when it was made from the caches."""

    target: TargetRecord
    # Gives the part of the target that must stay the same. A change to any other part is simply decided with.
    relies_on: Callable[[TargetRecord], object] = whole_spec
    # The autoscaler whose spec called for the decision, if one did.
    autoscaler: AutoscalerRecord | None = None
    # The autoscaler that was in charge of the target. That is another one, or none, if the decision is only advice.
    in_charge: AutoscalerRecord | None
    # Says whether this process still leads, and still has the object in its shard.
    is_ours: Callable[[], bool]
    # It rests on what the watch has shown over time, such as a window's sizes or how long a server has been empty.
    uses_history: bool = False
    # It lowers `replicas`, so where the platform picks the victims, it rests on a prediction of their order.
    resizes: bool = False
    # The latest resourceVersion among the autoscaler's FleetDemands in a direct read, or 0 if it has none.
    demand_version: int = 0


@dataclass(frozen=True)
class Validated:
    live: LiveState
    # The premise uses history, and the cache has not reached the read, so that history is incomplete.
    has_missed_events: bool
    # The cache has not reached the premise's `demand_version`, so more may be waiting than we know of.
    has_missed_demand: bool = False


class Validator:
    def __init__(self, cluster: ClusterState, reader: LiveReader) -> None:
        self._cluster = cluster
        self._reader = reader

    async def list_servers(self, target: TargetRecord) -> ServerList | None:
        """Lists a target's servers in a request that is shared with others, if it can. Pass that to `validate`."""
        assert target.target is not None
        return await self._reader.shared_servers(target.target)

    async def validate(self, premise: Premise, servers: ServerList | None) -> Validated:
        """Returns a direct read on which to decide again. Raises NoLongerValid."""
        has_missed_demand = not await self._has_seen_demand(premise.demand_version)
        if premise.autoscaler and not await self._reader.autoscaler_is_unchanged(premise.autoscaler):
            raise NoLongerValid(InvalidReason.AUTOSCALER_CHANGED)
        live = await self._read_target(premise, servers)
        if premise.resizes:
            live = await self._with_nodes(premise, live)
        self.check(premise)
        if not premise.uses_history:
            return Validated(live, has_missed_events=False, has_missed_demand=has_missed_demand)
        has_reached = partial(self._cluster.has_reached, live.snapshot.target)
        has_caught_up = await cache_reaches(has_reached, live.source.newest, timeout=_CATCH_UP_SECONDS)
        self.check(premise)
        return Validated(live, has_missed_events=not has_caught_up, has_missed_demand=has_missed_demand)

    def check(self, premise: Premise) -> None:
        """Checks the conditions that need no request. Call it again before a write that has waited for its turn."""
        cluster = self._cluster
        target = premise.target.id
        if premise.autoscaler and cluster.autoscalers.records.get(premise.autoscaler.key) != premise.autoscaler:
            raise NoLongerValid(InvalidReason.AUTOSCALER_CHANGED)
        if not cluster.fresh_for(target):
            raise NoLongerValid(InvalidReason.CACHE_NOT_FRESH)
        if cluster.unavailable(target):
            raise NoLongerValid(InvalidReason.PLATFORM_UNAVAILABLE)
        if _identity(cluster.acting_on(target)) != _identity(premise.in_charge):
            raise NoLongerValid(InvalidReason.OTHER_IN_CHARGE)
        if not premise.is_ours():
            raise NoLongerValid(InvalidReason.NOT_OURS)

    async def _has_seen_demand(self, version: int) -> bool:
        return not version or await cache_reaches(self._cluster.demands.has_reached, version, timeout=_CATCH_UP_SECONDS)

    async def _read_target(self, premise: Premise, servers: ServerList | None) -> LiveState:
        live = await self._reader.target(premise.target.id, servers)
        return same_target(premise.target, live, premise.relies_on)

    async def _with_nodes(self, premise: Premise, live: LiveState) -> LiveState:
        """Reads what every node holds, if the order of the victims depends on other targets' servers."""
        assert premise.autoscaler is not None
        if not strategy_for(live.snapshot, premise.autoscaler.protected).depends_on_other_targets():
            return live
        nodes = await self._reader.nodes(servers_of(live.snapshot.target))
        if live.source.is_old:
            live = await self._read_target(premise, None)
        return replace(live, snapshot=replace(live.snapshot, nodes=nodes))


def _identity(autoscaler: AutoscalerRecord | None) -> object:
    """An edit leaves the same autoscaler in charge. A matchmaker may make one for each request, to wake the target."""
    return autoscaler and (autoscaler.key, autoscaler.uid)


def same_target(judged: TargetRecord, live: LiveState | None, relies_on: Callable[[TargetRecord], object]) -> LiveState:
    """Returns the direct read if it shows the target that was judged. Raises NoLongerValid if not."""
    if live is None:
        raise NoLongerValid(InvalidReason.TARGET_GONE)
    if live.record.uid != judged.uid:
        raise NoLongerValid(InvalidReason.TARGET_REPLACED)
    if relies_on(live.record) != relies_on(judged):
        raise NoLongerValid(InvalidReason.TARGET_CHANGED)
    return live


def check_server(judged: Server, found: Server | None, *, relies_on_use: bool) -> None:
    """Raises NoLongerValid unless a server that has just been read is as it was judged."""
    if found is None:
        raise NoLongerValid(InvalidReason.SERVER_GONE)
    if _marks(found) != _marks(judged):
        raise NoLongerValid(InvalidReason.SERVER_MARKS_CHANGED)
    if relies_on_use and _use(found) != _use(judged):
        raise NoLongerValid(InvalidReason.SERVER_USE_CHANGED)


def _marks(server: Server) -> tuple[object, ...]:
    return server.owner, server.created, server.cordon, server.ops_state, server.child.draining, server.dying


def _use(server: Server) -> tuple[object, ...]:
    return server.state, server.usage, server.last_allocated
