"""Holds what adoption and handing back share: the reads of a Fleet, and the writes that change a server's owners."""

import asyncio
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from autoscaler.controllers.writes import failures
from autoscaler.kube.client import Client, Json
from autoscaler.kube.clock import monotonic
from autoscaler.kube.conditional import get_if_there, patch_version
from autoscaler.kube.resources import ApiError, Outdated, Resource
from autoscaler.kube.scale import set_replicas
from autoscaler.kube.slots import Slots
from autoscaler.platforms.agones import FLEET_SETS, FLEETS, GAMESERVERS
from autoscaler.platforms.owners import second_owner_patch
from autoscaler.state.cluster import ClusterState
from crds.conditions import Condition
from crds.fleetautoscaler import TargetId
from crds.labels import FLEET_LABEL
from policies.servers import Server
from policies.snapshot import SetTarget

# A busy lobby's counters change all the time, and each change fails a write that was under way.
_TRIES = 5
_CATCH_UP_SECONDS = 2.0


class Move(NamedTuple):
    """Says how a move stands after one round, and what the set's own plan may do meanwhile."""

    condition: Condition
    # The idle servers to keep, in place of what `replicas` says.
    spare: int | None = None
    # The set has no servers, and makes none, since the Fleet still serves.
    waits: bool = False
    # The seconds until the next round, if no event would bring it.
    again: float | None = None


@dataclass
class MoveMemory:
    """Holds what saves requests between rounds. All that has to survive a restart is on the objects themselves."""

    fleet: str = ""
    # The names of the servers that are known to have a second owner, by that owner's uid.
    protected: dict[str, set[str]] = field(default_factory=dict)
    # Our revision for each of the Fleet's sets, by its name.
    revisions: dict[str, str] = field(default_factory=dict)
    # Once the idle servers have been taken, the names of all that the Fleet had then. Any other is a refill.
    inherited: set[str] | None = None
    filling_since: float | None = None


class LiveFleet(NamedTuple):
    """Holds a Fleet and its GameServerSets as the API server has them, without those that are being deleted."""

    body: Json | None
    sets: list[Json]
    # The template of each set by its name, those that are being deleted too.
    templates: Mapping[str, object] = {}

    @property
    def replicas(self) -> int:
        return replicas_of(self.body) if self.body else 0


def replicas_of(body: Json) -> int:
    return int(body["spec"].get("replicas") or 0)


def fleet_of(target: SetTarget) -> TargetId:
    return TargetId.fleet(target.id.namespace, target.spec.fleet)


class Mover:
    def __init__(self, client: Client, cluster: ClusterState) -> None:
        self.client = client
        self.cluster = cluster
        self._slots = Slots(per_namespace=16, total=64)

    async def read_fleet(self, fleet: TargetId) -> LiveFleet:
        body, sets = await asyncio.gather(
            get_if_there(self.client, FLEETS.path(fleet.namespace, fleet.name)),
            self._read_sets(fleet),
        )
        templates = {each["metadata"]["name"]: each["spec"].get("template") for each in sets}
        return LiveFleet(body if body and _stays(body) else None, list(filter(_stays, sets)), templates)

    async def _read_sets(self, fleet: TargetId) -> list[Json]:
        try:
            return await self.client.items(FLEET_SETS.path(fleet.namespace), selector=f"{FLEET_LABEL}={fleet.name}")
        except ApiError as error:
            if error.status != 404:  # The sandbox's stand-in for Agones has no such kind.
                raise
            return []

    async def scale(self, resource: Resource, body: Json, to: int) -> None:
        metadata = body["metadata"]
        path, was = resource.path(metadata["namespace"], metadata["name"]), body["spec"].get("replicas")
        await set_replicas(self.client, path, uid=metadata["uid"], version=metadata["resourceVersion"], was=was, to=to)

    async def protect(self, target: SetTarget, servers: Iterable[Server], owner: Json, memory: MoveMemory) -> None:
        """Makes `owner` a second owner of each server, so that it outlives its first."""
        names = [each.name for each in servers]
        done = memory.protected.get(owner["uid"], set()) & set(names)
        memory.protected = {owner["uid"]: done}

        async def protect(name: str) -> None:
            await self._patch(target, name, lambda metadata: second_owner_patch(metadata, owner))
            done.add(name)

        for error in await failures(protect(name) for name in names if name not in done):
            raise error

    async def hand_over(
        self, target: SetTarget, servers: Iterable[Server], patch_for: Callable[[Server, Json], Json | None]
    ) -> None:
        """Patches each server, and waits until the cache shows it: the set's next plan counts on that."""
        versions = [0]

        async def hand_over(server: Server) -> None:
            versions.append(await self._patch(target, server.name, lambda metadata: patch_for(server, metadata)))

        errors, deadline = await failures(map(hand_over, servers)), monotonic() + _CATCH_UP_SECONDS
        while not (errors or self.cluster.has_reached(target, max(versions))):
            if monotonic() > deadline:
                raise Outdated
            await asyncio.sleep(0.01)
        for error in errors:
            raise error

    async def _patch(self, target: SetTarget, name: str, patch_for: Callable[[Json], Json | None]) -> int:
        """Returns the server's new version, or 0 if it has gone or needs no patch."""
        path = GAMESERVERS.path(target.id.namespace, name)
        async with self._slots.take(target.id.namespace):
            for _ in range(_TRIES):
                body = await get_if_there(self.client, path)
                patch = patch_for(body["metadata"]) if body and _stays(body) else None
                if body is None or patch is None:
                    return 0
                try:
                    body = await patch_version(self.client, path, body["metadata"]["resourceVersion"], patch)
                except Outdated:
                    continue
                return int(body["metadata"]["resourceVersion"])
        raise Outdated


def _stays(body: Json) -> bool:
    return not body["metadata"].get("deletionTimestamp")
