"""Takes a Fleet's live servers over.

1. While an autoscaler sizes the Fleet, its sets are only kept, so that they would outlive it.
2. Our set's `replicas` is raised to cover the Fleet's servers.
3. The Fleet's sets are emptied into ours. They are being deleted meanwhile, so they replace nothing.
4. The Fleet is scaled to 0, and its sets go, together with their counts of servers that have left.
"""

from autoscaler.controllers.gameserverset.moves.fleet_api import LiveFleet, name_of
from autoscaler.controllers.gameserverset.moves.memory import AdoptionMemory
from autoscaler.controllers.gameserverset.moves.round import Round, RoundResult
from autoscaler.controllers.gameserverset.moves.stored_status import adopted_from
from autoscaler.controllers.gameserverset.revisions import store_earlier_revision
from autoscaler.kube.resources import SETS
from autoscaler.kube.scale import scale_object
from autoscaler.platforms.agones import FLEETS
from autoscaler.platforms.children import is_child_name
from autoscaler.platforms.fleet_sets import is_terminating, marked_by, replicas_of, template_of
from autoscaler.platforms.fleet_templates import same_revision
from autoscaler.reporting.conditions import condition, find_condition
from crds.conditions import Condition
from crds.fleetautoscaler import TargetId
from policies.decision import Decision
from policies.model.conflicts import WriterClaim
from policies.rollout.fleet_sets import Purpose
from policies.rollout.moving import Sizes, fleet_servers, sizes_to_make_room, sizes_while_adopting
from policies.servers import Server
from policies.snapshot import SetSnapshot
from policies.wording import counted

_ROUND_SECONDS = 0.05
_WAIT_SECONDS = 0.35
# Idle servers may be slow to go, as behind drain gates, and the Fleet has no autoscaler meanwhile.
_ROOM_SECONDS = 5.0


class AdoptionRound:
    CONDITION = "Adopted"
    FIRST_REASON = "Adopting"

    def __init__(self, this: Round, memory: AdoptionMemory) -> None:
        self._round = this
        self._memory = memory
        self._client = this.api.client
        self._cluster = this.cluster
        self._fleet = this.fleet
        last = find_condition(this.status, self.CONDITION)
        self._was_true = last.get("status") == "True"
        # The reason with which the adoption of this very Fleet has finished, if it has.
        self._finished_as: str = last["reason"] if adopted_from(this.status) == self._fleet.name else ""

    async def run(self) -> RoundResult:
        record = self._cluster.target(self._fleet)
        cached = record.target if record else None
        is_empty = not self._still_with_fleet() and not (cached and cached.replicas)
        # Each process reads the Fleet once, since status may be from before the Fleet's sets were last put right.
        if is_empty and self._finished_as and self._memory.has_covered:
            return self._finished(self._finished_as)
        if record is None and self._may_be_mistyped():
            names = f"There is no Fleet {self._fleet.name}, but there is a Fleet {self._round.target.id.name}."
            return RoundResult(self._unfinished("WaitingForFleet", f"{names} Correct adoptFrom."), waits=True)

        claim = min(self._cluster.claims_on(self._fleet), default=None)
        if claim and cached and not cached.deleting:
            return await self._wait_for(claim)
        live = await self._round.read_fleet()
        if claim and live.body:  # The cache has yet to show the Fleet.
            return await self._wait_for(claim)
        return await self._take_over(live)

    def under_way(self, state: Condition, again: float) -> RoundResult:
        """Returns the result with servers on both sides, or still all with the Fleet."""

        def sizes(snapshot: SetSnapshot, decision: Decision | None) -> Sizes:
            is_stuck = state.reason == "Refused"
            return sizes_while_adopting(snapshot, decision, self._still_with_fleet(), is_stuck=is_stuck)

        return RoundResult(state, sizes, waits=not self._own_size(), again=again)

    def _may_be_mistyped(self) -> bool:
        """Whether a Fleet of the set's own name was probably meant. A sync that saw success would prune that Fleet."""
        if self._still_with_fleet() or self._own_size() or self._finished_as:
            return False
        namesake = TargetId.fleet(self._fleet.namespace, self._round.target.id.name)
        return self._cluster.target(namesake) is not None

    async def _wait_for(self, claim: WriterClaim) -> RoundResult:
        """Keeps the Fleet's sets, for as long as this autoscaler sizes it."""
        kept = self._memory.kept
        if kept is None or any(server.revision not in kept for server in self._still_with_fleet()):
            live = await self._round.read_fleet()
            await self._store_templates(live)
            synced = await self._round.sync(live, Purpose.WAIT)
            names = {*map(name_of, live.sets), *(server.revision for server in live.servers)}
            self._memory.kept = names if synced.is_done else None
        if claim.ours:
            obstacle = f"our autoscaler {claim.name}; point that at this set"
        else:
            obstacle = f"Agones's autoscaler {claim.name}; delete that"
        message = (
            f"Fleet {self._fleet.name} is still sized by {obstacle}. Delete the Fleet only once this condition is true."
        )
        again = _WAIT_SECONDS if self._memory.kept is None else None
        return RoundResult(self._unfinished("WaitingForAutoscaler", message), waits=not self._own_size(), again=again)

    async def _take_over(self, live: LiveFleet) -> RoundResult:
        self._memory.kept = None
        if live.body and self._is_only_resized(live):
            if live.replicas:
                await scale_object(self._client, FLEETS, live.body, 0)
            return self._finished("Adopted")

        await self._store_templates(live)
        size = await self._cover(live)
        if self._must_make_room(live, size):
            await self._round.sync(live, Purpose.WAIT)
            state = self._unfinished("Adopting", f"Making room for the servers of Fleet {self._fleet.name}.")
            return RoundResult(
                state,
                lambda snapshot, _: sizes_to_make_room(snapshot.members, size, self._still_with_fleet()),
                again=_WAIT_SECONDS,
            )

        synced = await self._round.sync(live, Purpose.TAKE, room=size - self._own_size())
        left = self._still_with_fleet()
        if synced.is_done and not (live.servers or live.replicas or left):
            fleet_sets = await self._round.fleet_sets(live)
            await fleet_sets.correct_counts()
            self._memory.making_room.reset()
            return self._finished("Adopted" if live.body or self._has_adopted() else "NoFleet")
        message = f"Taking over from Fleet {self._fleet.name}, which has {counted(len(left), 'server')} left."
        has_progressed = len(left) < len(live.servers)
        again = _ROUND_SECONDS if has_progressed else _WAIT_SECONDS
        return self.under_way(self._unfinished("Adopting", message), again)

    def _must_make_room(self, live: LiveFleet, size: int) -> bool:
        """Whether both sides serve, as when a hand-back is turned back, and together have too many servers."""
        if live.body is None or any(map(is_terminating, live.sets)):
            return False
        members = self._round.snapshot().members
        if not (live.servers and members.deletable):
            return False
        if members.size <= sizes_to_make_room(members, size, live.servers).create_up_to:
            return False
        return self._memory.making_room.waited(self._round.now) < _ROOM_SECONDS

    def _is_only_resized(self, live: LiveFleet) -> bool:
        """Whether an emptied Fleet has been given a size again, as by a sync, and has nothing yet that is of use."""
        if self._finished_as != "Adopted" or not (live.replicas or live.servers):
            return False
        is_of_use = any(server.serving for server in live.servers)
        return not (is_of_use or any(map(marked_by, live.sets)))

    async def _cover(self, live: LiveFleet) -> int:
        """Raises `replicas` to all that the Fleet had, unless the set's owner has chosen a size. Returns the size.

        Servers that the set has started itself don't count, or each surge would make room for the next.
        """
        target = self._round.target
        names = {server.name for server in live.servers}
        may_have_begun_elsewhere = not (self._memory.has_covered or self._finished_as)
        if may_have_begun_elsewhere:
            names |= {server.name for server in self._adopted_servers()}
        is_chosen = target.replicas and not self._cluster.acting_on(target.id)
        # A Fleet in a rolling update has a surge of its own, which is no part of its size.
        size = min(len(names), live.replicas) if live.replicas else len(names)
        if size > target.replicas and not is_chosen:
            body = await self._client.get(SETS.path(target.id.namespace, target.id.name))
            if replicas_of(body) < size:
                await scale_object(self._client, SETS, body, size)
        self._memory.has_covered = True
        return target.replicas if is_chosen else max(size, target.replicas)

    async def _store_templates(self, live: LiveFleet) -> None:
        """Stores the Fleet's templates as revisions, so that a release can fall back on them."""
        target = self._round.target
        for body in live.sets:
            template = template_of(body)
            if template and not same_revision(template.content, self._round.templates):
                await store_earlier_revision(self._client, target, template)
                self._round.templates[template.revision] = template.content

    def _has_adopted(self) -> bool:
        if self._was_true:
            return self._finished_as == "Adopted"
        return bool(self._adopted_servers())

    def _unfinished(self, reason: str, message: str) -> Condition:
        return condition(self.CONDITION, False, reason, message)

    def _finished(self, reason: str) -> RoundResult:
        if reason == "NoFleet":
            message = f"There is no Fleet {self._fleet.name}, so the set starts its own servers."
        else:
            message = f"Fleet {self._fleet.name} has no servers left, and can be deleted."
        return RoundResult(condition(self.CONDITION, True, reason, message), adopted_from=self._fleet.name)

    def _still_with_fleet(self) -> list[Server]:
        return fleet_servers(self._round.fleet_members().live())

    def _own_size(self) -> int:
        return self._round.snapshot().members.size

    def _adopted_servers(self) -> list[Server]:
        set_name = self._round.target.id.name
        return [server for server in self._round.snapshot().members.live() if not is_child_name(server.name, set_name)]
