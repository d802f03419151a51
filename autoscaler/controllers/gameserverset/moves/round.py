"""Holds what one round of a move has to work with, in either direction."""

import asyncio
from dataclasses import dataclass

from autoscaler.controllers.gameserverset.moves.fleet_sets import FleetSetsRound
from autoscaler.controllers.gameserverset.moves.live_fleet import LiveFleet, read_fleet
from autoscaler.controllers.gameserverset.moves.move import MoveMemory, fleet_of
from autoscaler.controllers.gameserverset.server_owners import OwnerWriter
from autoscaler.kube.client import Client, Json
from autoscaler.kube.clock import monotonic
from autoscaler.kube.resources import Outdated
from autoscaler.reporting.conditions import Status
from autoscaler.state.cluster import ClusterState
from autoscaler.state.live_read import LiveReader
from crds.fleetautoscaler import TargetId
from policies.rollout.fleet_sets import Purpose
from policies.snapshot import SetSnapshot, SetTarget, is_set

_CATCH_UP_SECONDS = 2.0


@dataclass
class Round:
    client: Client
    cluster: ClusterState
    reader: LiveReader
    owners: OwnerWriter
    # With its release as the controller has it, which status may not show yet.
    target: SetTarget
    namespace: Json | None
    status: Status
    memory: MoveMemory
    # The set's templates, by revision.
    templates: dict[str, Json]
    now: float

    @property
    def fleet(self) -> TargetId:
        return fleet_of(self.target)

    def snapshot(self) -> SetSnapshot:
        snapshot = self.cluster.snapshot(self.target)
        assert is_set(snapshot)
        return snapshot

    async def read_fleet(self) -> LiveFleet:
        return await read_fleet(self.client, self.reader, self.fleet)

    async def namespace_reference(self) -> Json:
        """Without the reference, asking again raises the reason why it can't be had."""
        return self.namespace or await self.owners.namespace_reference(self.fleet.namespace)

    async def fleet_sets(self, live: LiveFleet) -> FleetSetsRound:
        namespace = await self.namespace_reference()
        return FleetSetsRound(
            self.client, self.owners, live, self.target.id.name, self.target, namespace, self.memory, self.now
        )

    async def sync(self, live: LiveFleet, purpose: Purpose, room: int | None = None) -> bool:
        """Brings the Fleet's sets into line with the table. Returns whether they are."""
        synced = await (await self.fleet_sets(live)).sync(purpose, room)
        await self.catch_up(synced.version)
        return synced.is_done

    async def catch_up(self, version: int) -> None:
        """Waits until the cache shows our writes to servers: the set's next plan counts on that."""
        deadline = monotonic() + _CATCH_UP_SECONDS
        while not self.cluster.has_reached(self.target, version):
            if monotonic() > deadline:
                raise Outdated
            await asyncio.sleep(0.01)
