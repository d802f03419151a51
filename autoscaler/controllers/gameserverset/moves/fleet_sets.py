"""Carries out the table of `policies.rollout.fleet_sets` on one Fleet's GameServerSets."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from autoscaler.controllers.gameserverset.moves.fleet_api import FleetApi, LiveFleet, name_of
from autoscaler.controllers.gameserverset.moves.memory import FleetSetsMemory
from autoscaler.kube.client import Json
from autoscaler.kube.conditional import get_if_there, outdated_if_changed, patch_version
from autoscaler.kube.resources import Outdated
from autoscaler.kube.scale import scale_object
from autoscaler.platforms.agones import FLEET_SETS, FLEETS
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
from autoscaler.platforms.fleet_templates import same_revision
from autoscaler.platforms.owners import adoption_patch
from policies.rollout.fleet_sets import FleetSet, FleetSetStep, Mark, Purpose, step_for
from policies.rollout.moving import FILL_SECONDS
from policies.servers import UNKNOWN_REVISION, Server
from policies.targets import SetTarget

# Between so many servers, our set has a pass to replace those that were allocated meanwhile.
_MAX_TAKEN_IN_A_ROUND = 200
# Agones acts on a cache. This is how long it gets to see a write, and to finish what it had begun.
_SETTLE_SECONDS = 1.0
# After this, servers that Agones has still not removed are taken after all.
_SCALE_DOWN_SECONDS = 5.0
_DRY_RUNS = 3
# Agones rewrites a set's status for every player, and each time fails a write that was under way.
_MAX_TRIES = 10


class FleetTaken(Exception):
    """Another of our sets is moving this Fleet's servers."""


class MovingSet(NamedTuple):
    """Describes our set in a move."""

    name: str
    # None if it has gone. Servers that have to be taken then get its label, and no controller.
    target: SetTarget | None
    # The reference to its namespace.
    namespace: Json
    # Its templates, by revision.
    templates: dict[str, Json]

    @property
    def owners(self) -> list[Json]:
        """The owners that a server gets when it is taken."""
        return [owner_reference(self.target), self.namespace] if self.target else [self.namespace]


class Synced(NamedTuple):
    # Every set is as the purpose wants it to stay.
    is_done: bool
    # The newest version of a server that was taken, or 0.
    version: int
    # No deletion that began before its hold can still remove a held set.
    are_holds_settled: bool


@dataclass
class FleetSetsRound:
    """One round over a Fleet's sets."""

    api: FleetApi
    live: LiveFleet
    ours: MovingSet
    memory: FleetSetsMemory
    now: float

    async def sync(self, purpose: Purpose, room: int | None = None) -> Synced:
        """An adoption takes servers that are still starting only while our set has `room`. Agones removes the rest."""
        to_empty = []
        is_any_held = False
        are_holds_settled = True
        for body in self._sets_open_to_us(purpose):
            fleet_set = self._read(body)
            step = step_for(fleet_set, purpose)
            if step in (FleetSetStep.HOLD, FleetSetStep.ATTACH):
                is_any_held = True
                are_holds_settled &= self._has_hold_settled(fleet_set)
            match step:
                case FleetSetStep.EMPTY:
                    to_empty.append(body)
                case FleetSetStep.ATTACH:
                    await self._write_mark(body, Mark.HELD, attach=True)
                case FleetSetStep.HOLD:
                    await self._mark(body, fleet_set, Mark.HELD)
                case FleetSetStep.KEEP:
                    await self._mark(body, fleet_set, Mark.KEPT)
                case FleetSetStep.UNMARK:
                    await self._mark(body, fleet_set, Mark.NONE)
        version = await self._empty(to_empty, purpose, room)
        # Only a hand-back wants a set to stay held.
        has_to_release = is_any_held and purpose is not Purpose.GIVE
        return Synced(not (to_empty or has_to_release), version, are_holds_settled)

    async def correct_counts(self) -> None:
        """Corrects the Fleet's status. Agones is not woken when a set is deleted, and would go on counting it."""
        fleet = self.live.body
        rest = [body for body in controlled_by(fleet, self.live.sets) if not is_terminating(body)]
        counts = {field: sum(count_of(body, field) for body in rest) for field in STATUS_COUNTS}
        if fleet and any(count_of(fleet, field) != count for field, count in counts.items()):
            path = FLEETS.path(self.live.id.namespace, self.live.id.name, "status")
            with outdated_if_changed():
                await self.api.client.patch(path, {"status": counts})

    def _sets_open_to_us(self, purpose: Purpose) -> list[Json]:
        """Leaves out the sets that another of our sets has marked. Only one at a time may move a Fleet's servers."""
        others = {marked_by(body) for body in self.live.sets} - {"", self.ours.name}
        if others and purpose is not Purpose.NONE:
            raise FleetTaken(f"The set {min(others)} is moving servers from or to Fleet {self.live.id.name}.")
        return [body for body in self.live.sets if marked_by(body) not in others]

    def _read(self, body: Json) -> FleetSet:
        fleet_set = read_fleet_set(body, self.live.body, self.live.sets, self.live.servers)
        if not fleet_set.is_overflowing:
            self.memory.overflowing.reset(fleet_set.name)
        elif self.memory.overflowing.waited(self.now, fleet_set.name) >= FILL_SECONDS:
            return fleet_set._replace(is_overflowing=False)  # The Fleet is meant to be that small.
        return fleet_set

    def _has_hold_settled(self, fleet_set: FleetSet) -> bool:
        """Whether a set has been seen to be held for a while, and has been read again since, with its Fleet.

        The API server looks for finalizers only as a deletion begins. So one that is under way removes the set
        although the hold succeeds, and the garbage collector would then remove each server that it was given.
        """
        if fleet_set.mark is not Mark.HELD:
            self.memory.held.reset(fleet_set.name)
            return False
        return self.memory.held.waited(self.now, fleet_set.name) >= _SETTLE_SECONDS

    # Emptying.

    async def _empty(self, sets: list[Json], purpose: Purpose, room: int | None) -> int:
        """Takes the next step of emptying these sets. Returns the newest version of a server that was taken, or 0."""
        servers = self._servers_to_take(sets, purpose)
        if not all(map(is_terminating, sets)):
            # A set that is being deleted can't be brought back, so first see that its servers can be had.
            await self.api.writer.try_owners(self.live.place, servers[:_DRY_RUNS], self._adoption_patch)
        are_settled = [await self._freeze(body) for body in sets]
        if not all(are_settled):
            return 0

        for server in servers:
            self.memory.empty.reset(server.revision)
        wanted = self._without_surplus(servers, room)
        batch = wanted[:_MAX_TAKEN_IN_A_ROUND]
        version = await self.api.writer.set_owners(self.live.place, batch, self._adoption_patch)
        if purpose is Purpose.TAKE and self.live.body and self.live.replicas and len(batch) == len(wanted):
            await scale_object(self.api.client, FLEETS, self.live.body, 0)
        if not servers:
            for body in sets:
                await self._let_go(body)
        return version

    def _servers_to_take(self, sets: list[Json], purpose: Purpose) -> list[Server]:
        """Returns the servers of these sets. An adoption also takes those whose set has gone already."""
        names = set(map(name_of, sets))
        if purpose is Purpose.TAKE:
            existing = set(map(name_of, self.live.sets))
            names |= {server.revision for server in self.live.servers} - existing
        return [server for server in self.live.servers if server.revision in names]

    def _without_surplus(self, servers: list[Server], room: int | None) -> list[Server]:
        """Leaves out the surplus starting servers of sets that the Fleet is about to scale down, or just has."""
        if room is None:
            return servers
        names = map(name_of, controlled_by(self.live.body, self.live.sets))
        going_to_zero = {name for name in names if self.memory.frozen.waited(self.now, name) < _SCALE_DOWN_SECONDS}
        wanted = []
        for position, server in enumerate(servers):
            is_left_to_agones = position >= room and server.starting and server.revision in going_to_zero
            if not is_left_to_agones:
                wanted.append(server)
        return wanted

    async def _freeze(self, body: Json) -> bool:
        """Holds and deletes a set, so that it starts no more servers. Returns whether its servers can be taken now."""
        if not is_terminating(body):
            await self._mark(body, self._read(body), Mark.HELD)
            options = {"propagationPolicy": "Background", "preconditions": {"uid": body["metadata"]["uid"]}}
            with outdated_if_changed():
                await self.api.client.delete(self._path(body), options)
        elif body["spec"].get("allocationOverflow"):
            await self._write_mark(body, Mark.HELD)
        has_overflow = body["spec"].get("allocationOverflow") or parked_overflow(body)
        may_be_marking = has_overflow and count_of(body, "allocatedReplicas") > replicas_of(body)
        waited = self.memory.frozen.waited(self.now, name_of(body))
        return waited >= _SETTLE_SECONDS or not may_be_marking

    async def _let_go(self, body: Json) -> None:
        """Lets an empty set go, once no server that Agones was still creating can turn up in it."""
        if self.memory.empty.waited(self.now, name_of(body)) < _SETTLE_SECONDS:
            return
        if self._read(body).mark is Mark.HELD and not await self._is_watched(body):
            return
        if marked_by(body) or PARKED_OVERFLOW in body["metadata"].get("annotations", {}):
            await self._write_mark(body, Mark.NONE)
        await self.correct_counts()

    async def _is_watched(self, body: Json) -> bool:
        """Whether Agones would see the set go. It crashes if it finds out later."""
        probe = self.memory.probes[name_of(body)]
        return probe.is_agones_down or (is_terminating(body) and await probe.is_answered(self.api.client, body))

    def _adoption_patch(self, server: Server, metadata: Json) -> Json | None:
        revision = self._revisions.get(server.revision, UNKNOWN_REVISION)
        return adoption_patch(metadata, self.ours.owners, self.ours.name, revision)

    @cached_property
    def _revisions(self) -> dict[str, str]:
        """Our revision for each of the Fleet's sets, by its name."""
        if self.ours.target is None:
            return {}
        revisions = {}
        for body in self.live.sets:
            template = template_of(body)
            if template:
                revisions[name_of(body)] = same_revision(template.content, self.ours.templates) or template.revision
        return revisions

    # Marking.

    async def _mark(self, body: Json, fleet_set: FleetSet, mark: Mark) -> None:
        if fleet_set.mark is not mark:
            await self._write_mark(body, mark)

    async def _write_mark(self, body: Json, mark: Mark, *, attach: bool = False) -> None:
        """Raises Outdated if the set has gone, or has changed in more than its status and its size."""
        judged = _identity(body)
        is_active = self._read(body).is_active
        for _ in range(_MAX_TRIES):
            patch = mark_patch(body, mark, self.ours.name, self.ours.namespace, is_active=is_active, attach=attach)
            try:
                await patch_version(self.api.client, self._path(body), body["metadata"]["resourceVersion"], patch)
                return
            except Outdated:
                latest = await get_if_there(self.api.client, self._path(body))
                if latest is None or _identity(latest) != judged:
                    raise
                body = latest
        raise Outdated

    def _path(self, body: Json) -> str:
        return FLEET_SETS.path(self.live.id.namespace, name_of(body))


def _identity(body: Json) -> tuple[object, ...]:
    """Returns what must stay the same about a set between the choice of its mark and the write."""
    metadata = body["metadata"]
    return metadata["uid"], is_terminating(body), marked_by(body), metadata.get("ownerReferences")
