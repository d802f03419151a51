"""Defines what one round of a move has to work with, in either direction, and what it tells the set's controller."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from autoscaler.controllers.gameserverset.lookup import cached_snapshot
from autoscaler.controllers.gameserverset.moves.fleet_api import FleetApi, LiveFleet, namespace_reference
from autoscaler.controllers.gameserverset.moves.fleet_sets import FleetSetsRound, MovingSet, Synced
from autoscaler.controllers.gameserverset.moves.memory import FleetSetsMemory
from autoscaler.kube.client import Json
from autoscaler.kube.resources import Outdated
from autoscaler.reporting.conditions import Status
from autoscaler.state.cluster import ClusterState
from autoscaler.state.expectations import cache_reaches
from crds.conditions import Condition
from crds.fleetautoscaler import TargetId
from policies.census import Members
from policies.decision import Decision
from policies.rollout.fleet_sets import Purpose
from policies.rollout.moving import Sizes
from policies.snapshot import SetSnapshot
from policies.targets import SetTarget

_CATCH_UP_SECONDS = 2.0


class RoundResult(NamedTuple):
    """Says how a move stands after one round, and what the set's own plan may do meanwhile."""

    condition: Condition
    # Gives the sizes to plan with, from the autoscaler's decision if there is one. With None, they are the usual ones.
    sizes: Callable[[SetSnapshot, Decision | None], Sizes] | None = None
    # In a hand-back, how many idle servers the set had at the start.
    spare: int | None = None
    # The Fleet whose adoption has finished.
    adopted_from: str | None = None
    # The set has no servers, and makes none, since the Fleet still serves.
    waits: bool = False
    # The seconds until the next round, if no event would bring it.
    again: float | None = None


@dataclass(frozen=True, kw_only=True)
class Round:
    api: FleetApi
    cluster: ClusterState
    # With its release as the controller has it, which status may not show yet.
    target: SetTarget
    # The set's templates, by revision. Where several say the same, the last is the one to use.
    templates: dict[str, Json]
    # The reference to the namespace, unless that could not be read.
    namespace: Json | None
    status: Status
    memory: FleetSetsMemory
    now: float

    @property
    def fleet(self) -> TargetId:
        return TargetId.fleet(self.target.id.namespace, self.target.spec.fleet)

    def snapshot(self) -> SetSnapshot:
        return cached_snapshot(self.cluster, self.target)

    def fleet_members(self) -> Members:
        """Returns the Fleet's servers as the cache has them."""
        return self.cluster.server_index.members(self.fleet)

    async def read_fleet(self) -> LiveFleet:
        return await self.api.read(self.fleet)

    async def namespace_reference(self) -> Json:
        """Without the reference, asking again raises the reason why it can't be had."""
        return self.namespace or await namespace_reference(self.api.client, self.fleet.namespace)

    async def fleet_sets(self, live: LiveFleet) -> FleetSetsRound:
        ours = MovingSet(self.target.id.name, self.target, await self.namespace_reference(), self.templates)
        return FleetSetsRound(self.api, live, ours, self.memory, self.now)

    async def sync(self, live: LiveFleet, purpose: Purpose, room: int | None = None) -> Synced:
        """Brings the Fleet's sets into line with the table."""
        fleet_sets = await self.fleet_sets(live)
        synced = await fleet_sets.sync(purpose, room)
        await self.wait_for_cache(synced.version)
        return synced

    async def wait_for_cache(self, version: int) -> None:
        """Waits until the cache shows our writes to servers: the set's next plan counts on that."""
        has_reached = partial(self.cluster.has_reached, self.target)
        if not await cache_reaches(has_reached, version, timeout=_CATCH_UP_SECONDS):
            raise Outdated
