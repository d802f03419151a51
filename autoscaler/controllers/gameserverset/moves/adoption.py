"""Takes a Fleet's live servers over.

1. While an autoscaler sizes the Fleet, its sets are only kept, so that they would outlive it.
2. Our set's `replicas` is raised to cover the Fleet's servers.
3. The Fleet's sets are emptied into ours. They are being deleted meanwhile, so they replace nothing.
4. The Fleet is scaled to 0, and its sets go, together with their counts of servers that have left.
"""

from autoscaler.controllers.gameserverset.moves.fleet_sets import scale
from autoscaler.controllers.gameserverset.moves.live_fleet import LiveFleet
from autoscaler.controllers.gameserverset.moves.move import Move
from autoscaler.controllers.gameserverset.moves.round import Round
from autoscaler.controllers.gameserverset.revisions import store_earlier_revision
from autoscaler.kube.resources import SETS
from autoscaler.platforms.agones import FLEETS
from autoscaler.platforms.children import is_child_name
from autoscaler.platforms.fleet_sets import is_terminating, marked_by, replicas_of, template_of
from autoscaler.reporting.conditions import condition, find_condition
from crds.conditions import Condition
from crds.fleetautoscaler import TargetId
from policies.decision import Decision
from policies.model.conflicts import Claim
from policies.rollout.fleet_sets import Purpose
from policies.rollout.moving import Sizes, fleet_servers, sizes_to_make_room, sizes_while_adopting
from policies.servers import Server
from policies.snapshot import SetSnapshot
from policies.wording import counted

_ROUND_SECONDS = 0.05
_WAIT_SECONDS = 0.35
# Idle servers may be slow to go, as behind drain gates, and the Fleet has no autoscaler meanwhile.
_ROOM_SECONDS = 5.0


def _adopted(holds: bool, reason: str, message: str) -> Condition:
    return condition("Adopted", holds, reason, message)


class Adoption:
    """Carries out one round."""

    def __init__(self, this: Round) -> None:
        self._round = this
        self._cluster = this.cluster
        self._fleet = this.fleet
        self._before = find_condition(this.status, "Adopted")

    async def run(self) -> Move:
        record = self._cluster.target(self._fleet)
        found = record.target if record else None
        is_empty = not (self._left() or (found and found.replicas))
        # Each process looks once, since status may be from before the Fleet's sets were last put right.
        if is_empty and self._is_finished() and self._round.memory.has_covered:
            return Move(self._finished(self._before["reason"]))
        namesake = TargetId.fleet(self._fleet.namespace, self._round.target.id.name)
        if not (record or self._left() or self._own_size() or self._is_finished()) and self._cluster.target(namesake):
            # It is probably a typing mistake, and a sync that saw success would go on to prune the real Fleet.
            message = f"There is no Fleet {self._fleet.name}, but there is a Fleet {namesake.name}. Correct adoptFrom."
            return Move(_adopted(False, "WaitingForFleet", message), waits=True)
        claim = min(self._cluster.claims_on(self._fleet), default=None)
        if claim and found and not found.deleting:
            return await self._wait_for(claim)
        live = await self._round.read_fleet()
        if claim and live.body:  # The cache has yet to show the Fleet.
            return await self._wait_for(claim)
        return await self._take_over(live)

    def under_way(self, stands: Condition, again: float) -> Move:
        """Returns the move with servers on both sides, or still all with the Fleet."""

        def sizes(snapshot: SetSnapshot, decision: Decision | None) -> Sizes:
            return sizes_while_adopting(snapshot, decision, self._left(), is_stuck=stands.reason == "Refused")

        return Move(stands, sizes, waits=not self._own_size(), again=again)

    async def _wait_for(self, claim: Claim) -> Move:
        memory = self._round.memory
        if memory.kept is None or any(server.revision not in memory.kept for server in self._left()):
            live = await self._round.read_fleet()
            await self._store_templates(live)
            if await self._round.sync(live, Purpose.WAIT):
                memory.kept = {body["metadata"]["name"] for body in live.sets}
                memory.kept |= {server.revision for server in live.servers}
            else:
                memory.kept = None
        whose, remedy = ("our", "point that at this set") if claim.ours else ("Agones's", "delete that")
        message = (
            f"Fleet {self._fleet.name} is still sized by {whose} autoscaler {claim.name}; {remedy}. "
            "Delete the Fleet only once this condition is true."
        )
        again = _WAIT_SECONDS if memory.kept is None else None
        return Move(_adopted(False, "WaitingForAutoscaler", message), waits=not self._own_size(), again=again)

    async def _take_over(self, live: LiveFleet) -> Move:
        self._round.memory.kept = None
        if self._is_only_resized(live):
            assert live.body is not None
            if live.replicas:
                await scale(self._round.client, FLEETS, live.body, 0)
            return Move(self._finished("Adopted"))
        await self._store_templates(live)
        size = await self._cover(live)
        if self._must_make_room(live, size):
            await self._round.sync(live, Purpose.WAIT)
            stands = _adopted(False, "Adopting", f"Making room for the servers of Fleet {self._fleet.name}.")
            return Move(stands, lambda *_: sizes_to_make_room(size, self._left()), again=_WAIT_SECONDS)
        is_done = await self._round.sync(live, Purpose.TAKE, room=size - self._own_size())
        if is_done and not (live.servers or live.replicas or self._left()):
            await (await self._round.fleet_sets(live)).correct_counts()
            self._round.memory.stop_waiting("room", "")
            return Move(self._finished("Adopted" if live.body or self._has_adopted() else "NoFleet"))
        left = self._left()
        message = f"Taking over from Fleet {self._fleet.name}, which has {counted(len(left), 'server')} left."
        has_progressed = len(left) < len(live.servers)
        return self.under_way(_adopted(False, "Adopting", message), _ROUND_SECONDS if has_progressed else _WAIT_SECONDS)

    def _must_make_room(self, live: LiveFleet, size: int) -> bool:
        """Whether both sides serve, as when a hand-back is turned back, and together have too many servers."""
        if live.body is None or any(map(is_terminating, live.sets)):
            return False
        members = self._round.snapshot().members
        if (
            not (live.servers and members.deletable)
            or members.size <= sizes_to_make_room(size, live.servers).remove_down_to
        ):
            return False
        return self._round.memory.waited("room", "", self._round.now) < _ROOM_SECONDS

    def _is_only_resized(self, live: LiveFleet) -> bool:
        """Whether an emptied Fleet has been given a size again, as by a sync, and has nothing yet that is of use."""
        if live.body is None or not self._is_finished() or self._before["reason"] != "Adopted":
            return False
        is_of_use = any(server.serving for server in live.servers)
        return bool(live.replicas or live.servers) and not (is_of_use or any(map(marked_by, live.sets)))

    async def _cover(self, live: LiveFleet) -> int:
        """Raises `replicas` to all that the Fleet had, unless the set's owner has chosen a size. Returns the size.

        Servers that the set has started itself don't count, or each surge would make room for the next.
        """
        target = self._round.target
        names = {server.name for server in live.servers}
        was_begun_elsewhere = not (self._round.memory.has_covered or self._is_finished())
        if was_begun_elsewhere:
            names |= {server.name for server in self._adopted_servers()}
        is_chosen = target.replicas and not self._cluster.acting_on(target.id)
        # A Fleet in a rolling update has a surge of its own, which is no part of its size.
        size = min(len(names), live.replicas) if live.replicas else len(names)
        if size > target.replicas and not is_chosen:
            body = await self._round.client.get(SETS.path(target.id.namespace, target.id.name))
            if replicas_of(body) < size:
                await scale(self._round.client, SETS, body, size)
        self._round.memory.has_covered = True
        return target.replicas if is_chosen else max(size, target.replicas)

    async def _store_templates(self, live: LiveFleet) -> None:
        """Stores the Fleet's templates as revisions, so that a release can fall back on them."""
        this = self._round
        for body in live.sets:
            template = template_of(body, this.target.spec.template)
            if template and template.revision not in this.templates:
                await store_earlier_revision(this.client, this.target, template)
                this.templates[template.revision] = template.content

    def _has_adopted(self) -> bool:
        if self._before.get("status") == "True":
            return self._is_finished() and self._before["reason"] == "Adopted"
        return bool(self._adopted_servers())

    def _is_finished(self) -> bool:
        if self._before.get("status") != "True":
            return False
        return bool(self._before["message"] == self._finished(self._before["reason"]).message)

    def _finished(self, reason: str) -> Condition:
        name = self._fleet.name
        if reason == "NoFleet":
            return _adopted(True, reason, f"There is no Fleet {name}, so the set starts its own servers.")
        return _adopted(True, "Adopted", f"Fleet {name} has no servers left, and can be deleted.")

    def _left(self) -> list[Server]:
        return fleet_servers(self._cluster.server_index.members(self._fleet).live())

    def _own_size(self) -> int:
        return self._round.snapshot().members.size

    def _adopted_servers(self) -> list[Server]:
        set_name = self._round.target.id.name
        return [server for server in self._round.snapshot().members.live() if not is_child_name(server.name, set_name)]
