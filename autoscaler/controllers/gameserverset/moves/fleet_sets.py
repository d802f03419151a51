"""Carries out the table of `policies.rollout.fleet_sets` on one Fleet's GameServerSets."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from autoscaler.controllers.gameserverset.moves.live_fleet import LiveFleet
from autoscaler.controllers.gameserverset.moves.move import MoveMemory
from autoscaler.controllers.gameserverset.moves.probe import agones_answers
from autoscaler.controllers.gameserverset.server_owners import OwnerWriter
from autoscaler.kube.client import Client, Json
from autoscaler.kube.conditional import get_if_there, outdated_if_changed, patch_version
from autoscaler.kube.resources import Outdated, Resource
from autoscaler.kube.scale import set_replicas
from autoscaler.platforms.agones import AGONES_SERVERS, FLEET_SETS, FLEETS
from autoscaler.platforms.children import owner_reference
from autoscaler.platforms.fleet_sets import (
    PARKED_OVERFLOW,
    STATUS_COUNTS,
    controlled_by,
    count_of,
    is_terminating,
    mark_patch,
    marked_by,
    parked_overflow,
    read_fleet_set,
    replicas_of,
    template_of,
)
from autoscaler.platforms.owners import adoption_patch
from autoscaler.platforms.refusal import Refused
from policies.rollout.fleet_sets import FleetSet, Mark, Purpose, Step, step_for
from policies.rollout.moving import FILL_SECONDS
from policies.servers import UNKNOWN_REVISION, Server
from policies.snapshot import SetTarget

# Between so many servers, our set has a pass to replace those that were allocated meanwhile.
_IN_ONE_ROUND = 200
# Agones acts on a cache. This is how long it gets to see a write, and to finish what it had begun.
_SETTLE_SECONDS = 1.0
# After this, servers that Agones has still not removed are taken after all.
_SCALE_DOWN_SECONDS = 5.0
_DRY_RUNS = 3
_PROBE_SECONDS = 3.0
# These outlast any broken watch. So Agones is not running, and will list its sets anew when it starts.
_MAX_PROBES = 30
# Agones rewrites a set's status for every player, and each time fails a write that was under way.
_TRIES = 10


class Synced(NamedTuple):
    # Every set is as the purpose wants it to stay.
    is_done: bool
    # The newest version of a server that was taken, or 0.
    version: int


@dataclass
class FleetSetsRound:
    """One round over a Fleet's sets, for our set `set_name`. `target` is None if that has gone."""

    client: Client
    owners: OwnerWriter
    live: LiveFleet
    set_name: str
    target: SetTarget | None
    # The reference to the namespace.
    namespace: Json
    memory: MoveMemory
    now: float

    async def sync(self, purpose: Purpose, room: int | None = None) -> Synced:
        """An adoption takes servers that are still starting only while our set has `room`. Agones removes the rest."""
        to_empty, is_done = [], True
        for body in self._our_sets(purpose):
            fleet_set = self._read(body)
            step = step_for(fleet_set, purpose)
            if step is Step.EMPTY:
                to_empty.append(body)
            elif step is Step.HOLD:
                await self._mark(body, fleet_set, Mark.HELD)
                is_done = is_done and purpose is Purpose.GIVE
            elif step is Step.ATTACH:
                await self._write_mark(body, Mark.HELD, attach=True)
                is_done = is_done and purpose is Purpose.GIVE
            elif step is not Step.LEAVE:
                await self._mark(body, fleet_set, Mark.KEPT if step is Step.KEEP else Mark.NONE)
        version = await self._empty(to_empty, purpose, room)
        return Synced(is_done and not to_empty, version)

    def _our_sets(self, purpose: Purpose) -> list[Json]:
        """Leaves out the sets that another of our sets has marked. Only one at a time may move a Fleet's servers."""
        others = {marked_by(body) for body in self.live.sets} - {"", self.set_name}
        if others and purpose is not Purpose.NONE:
            raise Refused(f"The set {min(others)} is moving servers from or to Fleet {self.live.id.name}.")
        return [body for body in self.live.sets if marked_by(body) not in others]

    def _read(self, body: Json) -> FleetSet:
        fleet_set = read_fleet_set(body, self.live.body, self.live.sets, self.live.servers)
        if not fleet_set.is_overflowing:
            self.memory.stop_waiting("overflow", fleet_set.name)
        elif self.memory.waited("overflow", fleet_set.name, self.now) >= FILL_SECONDS:
            return fleet_set._replace(is_overflowing=False)  # The Fleet is meant to be that small.
        return fleet_set

    async def _empty(self, sets: list[Json], purpose: Purpose, room: int | None) -> int:
        names = {body["metadata"]["name"] for body in sets}
        known = {body["metadata"]["name"] for body in self.live.sets}
        # An adoption also takes the servers whose set has gone already.
        servers = [
            server
            for server in self.live.servers
            if server.revision in names or (purpose is Purpose.TAKE and server.revision not in known)
        ]
        if not all(map(is_terminating, sets)):
            # A set that is being deleted can't be brought back, so first see that its servers can be had.
            await self.owners.try_one(AGONES_SERVERS, servers[:_DRY_RUNS], self._adoption_patch)
        settled = [await self._freeze(body) for body in sets]
        if not all(settled):
            return 0
        for name in {server.revision for server in servers}:
            self.memory.stop_waiting("empty", name)
        wanted = self._wanted(servers, room)
        version = await self.owners.patch_all(AGONES_SERVERS, wanted[:_IN_ONE_ROUND], self._adoption_patch)
        if purpose is Purpose.TAKE and self.live.body and self.live.replicas and len(wanted) <= _IN_ONE_ROUND:
            await scale(self.client, FLEETS, self.live.body, 0)
        if not servers:
            for body in sets:
                await self._let_go(body)
        return version

    def _wanted(self, servers: list[Server], room: int | None) -> list[Server]:
        """Leaves out the surplus starting servers of sets that the Fleet is about to scale down, or just has."""
        if room is None:
            return servers
        running = controlled_by(self.live.body, self.live.sets)
        going_to_zero = {
            body["metadata"]["name"]
            for body in running
            if self.memory.waited("frozen", body["metadata"]["name"], self.now) < _SCALE_DOWN_SECONDS
        }
        return [
            server
            for place, server in enumerate(servers)
            if place < room or not server.starting or server.revision not in going_to_zero
        ]

    async def _freeze(self, body: Json) -> bool:
        """Holds and deletes a set. Returns whether its servers can be taken now."""
        name = body["metadata"]["name"]
        if not is_terminating(body):
            await self._mark(body, self._read(body), Mark.HELD)
            options = {"propagationPolicy": "Background", "preconditions": {"uid": body["metadata"]["uid"]}}
            with outdated_if_changed():
                await self.client.delete(self._path(body), options)
        elif body["spec"].get("allocationOverflow"):
            await self._write_mark(body, Mark.HELD)
        has_overflow = body["spec"].get("allocationOverflow") or parked_overflow(body)
        may_be_marking = has_overflow and count_of(body, "allocatedReplicas") > replicas_of(body)
        return self.memory.waited("frozen", name, self.now) >= _SETTLE_SECONDS or not may_be_marking

    async def _let_go(self, body: Json) -> None:
        """Lets an empty set go, once no server that Agones was still creating can turn up in it."""
        if self.memory.waited("empty", body["metadata"]["name"], self.now) < _SETTLE_SECONDS:
            return
        if self._read(body).mark is Mark.HELD and not await self._is_watched(body):
            return
        if marked_by(body) or PARKED_OVERFLOW in body["metadata"].get("annotations", {}):
            await self._write_mark(body, Mark.NONE)
        await self.correct_counts()

    async def _is_watched(self, body: Json) -> bool:
        """Whether Agones would see the set go. It crashes if it finds out later."""
        name = body["metadata"]["name"]
        unanswered = self.memory.unanswered[name]
        if unanswered >= _MAX_PROBES:
            return True
        if not is_terminating(body) or (unanswered and self.memory.waited("probe", name, self.now) < _PROBE_SECONDS):
            return False
        if await agones_answers(self.client, body):
            return True
        self.memory.unanswered[name] += 1
        self.memory.stop_waiting("probe", name)
        return False

    async def correct_counts(self) -> None:
        """Agones is not woken by the deletion of a set, so a Fleet would go on counting its servers."""
        fleet = self.live.body
        rest = [body for body in controlled_by(fleet, self.live.sets) if not is_terminating(body)]
        counts = {field: sum(count_of(body, field) for body in rest) for field in STATUS_COUNTS}
        if fleet and any(count_of(fleet, field) != count for field, count in counts.items()):
            with outdated_if_changed():
                path = FLEETS.path(self.live.id.namespace, self.live.id.name, "status")
                await self.client.patch(path, {"status": counts})

    async def _mark(self, body: Json, fleet_set: FleetSet, mark: Mark) -> None:
        if fleet_set.mark is not mark:
            await self._write_mark(body, mark)

    async def _write_mark(self, body: Json, mark: Mark, *, attach: bool = False) -> None:
        """Raises Outdated if the set has gone, or has changed in more than its status and its size."""
        judged = _standing(body)
        is_active = self._read(body).is_active
        for _ in range(_TRIES):
            patch = mark_patch(body, mark, self.set_name, self.namespace, is_active=is_active, attach=attach)
            try:
                await patch_version(self.client, self._path(body), body["metadata"]["resourceVersion"], patch)
                return
            except Outdated:
                latest = await get_if_there(self.client, self._path(body))
                if latest is None or _standing(latest) != judged:
                    raise
                body = latest
        raise Outdated

    def _adoption_patch(self, server: Server, metadata: Json) -> Json | None:
        owners = [owner_reference(self.target), self.namespace] if self.target else [self.namespace]
        revision = self.memory.given.get(server.name) or self._revisions.get(server.revision, UNKNOWN_REVISION)
        return adoption_patch(metadata, owners, self.set_name, revision)

    @cached_property
    def _revisions(self) -> dict[str, str]:
        """Our revision for each of the Fleet's sets, by its name."""
        revisions = {}
        for body in self.live.sets:
            template = template_of(body, self.target.spec.template) if self.target else None
            if template:
                revisions[body["metadata"]["name"]] = template.revision
        return revisions

    def _path(self, body: Json) -> str:
        return FLEET_SETS.path(self.live.id.namespace, body["metadata"]["name"])


def _standing(body: Json) -> tuple[object, ...]:
    metadata = body["metadata"]
    return metadata["uid"], is_terminating(body), marked_by(body), metadata.get("ownerReferences")


async def scale(client: Client, resource: Resource, body: Json, to: int) -> None:
    metadata = body["metadata"]
    path = resource.path(metadata["namespace"], metadata["name"])
    was = body["spec"].get("replicas")
    await set_replicas(client, path, uid=metadata["uid"], version=metadata["resourceVersion"], was=was, to=to)
