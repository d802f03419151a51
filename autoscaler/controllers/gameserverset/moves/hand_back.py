"""Gives a set's servers to a Fleet. The stage is the reason of the condition, and any stage can be done again.

1. The Fleet's active set is held, so that nothing can delete it from under the servers that it gets. A deletion
   that had begun already is not stopped by that, so it gets none for a second.
2. It gets the servers in use, and the size to start its own spare ones. Our set keeps its spare servers meanwhile.
   Those of another template go to a set of their own, as in one of the Fleet's own updates.
3. Once the Fleet's are Ready, our set starts no more, and hands over those that were allocated in between.
4. It removes its idle servers last, since each hand-over can cost the Fleet a Ready one.
5. The Fleet's set is unmarked, once Agones counts what it was given.
"""

from autoscaler.controllers.gameserverset.moves.fleet_api import LiveFleet
from autoscaler.controllers.gameserverset.moves.giving import give
from autoscaler.controllers.gameserverset.moves.memory import HandBackMemory
from autoscaler.controllers.gameserverset.moves.round import Round, RoundResult
from autoscaler.kube.client import Json
from autoscaler.kube.scale import scale_object
from autoscaler.platforms.agones import FLEETS
from autoscaler.platforms.fleet_sets import active_set, has_template_of
from autoscaler.reporting.conditions import condition, find_condition
from crds.conditions import Condition
from policies.decision import Decision
from policies.rollout.fleet_sets import Purpose
from policies.rollout.moving import (
    FILL_SECONDS,
    Sizes,
    fleet_can_take,
    fleet_is_filled,
    open_servers,
    sizes_while_filling,
    sizes_while_leaving,
    to_hand_back,
)
from policies.servers import READY
from policies.snapshot import SetSnapshot
from policies.wording import counted, listed

# The stages, in order.
_WAITING = "WaitingForFleet"
_FILLING = "FillingFleet"
_LEAVING = "HandingBack"
_DONE = "HandedBack"

_ROUND_SECONDS = 1.0
_SETTLING_ROUND_SECONDS = 0.25
# How long Agones gets to make the set for a new template, before the closest one is taken to be that.
_NEW_SET_SECONDS = 5.0


class HandBackRound:
    CONDITION = "HandedBack"
    FIRST_REASON = _WAITING

    def __init__(self, this: Round, memory: HandBackMemory) -> None:
        self._round = this
        self._memory = memory
        self._fleet = this.fleet
        self._last = find_condition(this.status, self.CONDITION)
        self._stage = self._last.get("reason")
        self._spare = len(this.snapshot().members.deletable)
        if self._last.get("status") == "False":  # Otherwise the number in status is left from another move.
            self._spare = this.status.get("spareWhileMoving", self._spare)

    async def run(self) -> RoundResult:
        this = self._round
        self._memory.largest_size = max(self._memory.largest_size, this.target.replicas)
        is_cached = this.cluster.target(self._fleet) is not None
        if is_cached and self._stage == _DONE and not this.snapshot().members.size:
            return self._done()
        if not is_cached and self._stage == _WAITING and self._memory.is_unmarked:
            return self._waiting(again=None)

        live = await this.read_fleet()
        receiver = self._receiver(live)
        fleet_serves = self._stage in (_LEAVING, _DONE)
        has_more = bool(open_servers(this.snapshot())) or not fleet_serves
        purpose = Purpose.GIVE if receiver and has_more else Purpose.NONE
        self._memory.is_unmarked = False
        synced = await this.sync(live, purpose)
        self._memory.is_unmarked = synced.is_done and purpose is Purpose.NONE

        if live.body is None or (receiver is None and self._stage not in (_FILLING, _LEAVING)):
            return self._waiting(again=_ROUND_SECONDS if is_cached or not synced.is_done else None)
        if receiver is None:
            unchanged = self._unfinished(self._last["reason"], self._last.get("message", ""))
            return self.under_way(unchanged, _ROUND_SECONDS)
        may_give = purpose is Purpose.GIVE and synced.are_holds_settled
        if not fleet_serves and not may_give:
            return self._filling(_SETTLING_ROUND_SECONDS) if self._stage == _FILLING else self._settling()
        if not fleet_serves and not await self._fill(live, receiver):
            return self._filling(_ROUND_SECONDS)
        return await self._leave(live, receiver if may_give else None)

    def under_way(self, state: Condition, again: float) -> RoundResult:
        """Returns the result in which the set still keeps its spare servers."""
        if state.reason == _WAITING:
            return RoundResult(state, again=again)
        if state.reason == _LEAVING:
            return self._leaving(state, keeps_idle=True)
        return self._keeping_spares(state, again)

    def _receiver(self, live: LiveFleet) -> Json | None:
        """Returns the Fleet's set that is to get the servers, or None while there is none."""
        closest = active_set(live.body, live.sets)
        if live.body is None or closest is None:
            return None
        if has_template_of(live.body, closest):
            return closest
        generation = str(live.body["metadata"]["generation"])
        is_receiver = closest["metadata"]["uid"] == self._memory.receiver
        is_overdue = self._memory.new_set.waited(self._round.now, generation) >= _NEW_SET_SECONDS
        return closest if is_overdue or is_receiver else None

    async def _fill(self, live: LiveFleet, receiver: Json) -> bool:
        """Gives the Fleet the servers in use, and a size. Returns whether it has its own spare servers."""
        this = self._round
        is_first_time = receiver["metadata"]["uid"] != self._memory.receiver or self._stage != _FILLING
        if is_first_time:
            await give(this, live, to_hand_back(this.snapshot()), receiver)
            self._memory.receiver = receiver["metadata"]["uid"]
            self._memory.filling.reset()
            live = await this.read_fleet()
        # After the first time, the size is its autoscaler's to set.
        if is_first_time or not this.cluster.claims_on(self._fleet):
            size = self._within_limits(len(this.fleet_members().pinned) + self._spare)
            await self._grow_fleet(live, size)
        # Just after the hand-over, Agones has yet to remove the Ready servers that it no longer has room for.
        waited = self._memory.filling.waited(this.now)
        return waited >= _ROUND_SECONDS and fleet_is_filled(this.fleet_members(), live.replicas, self._spare, waited)

    async def _leave(self, live: LiveFleet, receiver: Json | None) -> RoundResult:
        """Hands over what was allocated meanwhile, if there is a `receiver` whose hold has settled."""
        this = self._round
        late = to_hand_back(this.snapshot())
        batch = late[: fleet_can_take(this.fleet_members(), live.replicas)]
        wanted = len(this.fleet_members().pinned) + len(batch) + self._spare
        size = self._within_limits(wanted)
        if max(size, live.replicas) < wanted and self._is_low_on_spares():
            batch = []  # Each would cost it a Ready server, until its autoscaler makes up for them.
        if batch and receiver:
            await self._grow_fleet(live, size)
            await give(this, live, batch, receiver)

        names = sorted(server.name for server in this.snapshot().members.live())
        if self._memory.is_unmarked and not names:
            return self._done()
        rest = f"The set still has {listed(names)}." if names else "Agones has yet to count what it was given."
        state = self._unfinished(_LEAVING, f"Fleet {self._fleet.name} serves. {rest}")
        keeps_idle = bool(late) or not fleet_can_take(this.fleet_members(), live.replicas)
        return self._leaving(state, keeps_idle=keeps_idle)

    async def _grow_fleet(self, live: LiveFleet, size: int) -> None:
        if live.body and live.replicas < size:
            await scale_object(self._round.api.client, FLEETS, live.body, size)

    def _within_limits(self, size: int) -> int:
        """The Fleet's autoscaler has a maximum that we can't read. The set's own size is taken to be within it."""
        if self._round.cluster.claims_on(self._fleet):
            return min(size, self._memory.largest_size)
        return size

    def _is_low_on_spares(self) -> bool:
        """Whether the Fleet has at most half of the spare servers. That counts only for a while."""
        waited = self._memory.low_on_spares.waited(self._round.now)
        ready = self._round.fleet_members().states[READY]
        return 2 * ready <= self._spare and waited < FILL_SECONDS

    def _unfinished(self, stage: str, message: str) -> Condition:
        return condition(self.CONDITION, False, stage, message)

    def _waiting(self, again: float | None) -> RoundResult:
        message = f"There is no Fleet {self._fleet.name} with a GameServerSet yet, so the set goes on serving."
        return RoundResult(self._unfinished(_WAITING, message), again=again)

    def _settling(self) -> RoundResult:
        """An earlier process may have given matches away before it could say so. The set must not replace those."""
        message = f"The set goes on serving until it is sure that the GameServerSet of Fleet {self._fleet.name} stays."
        return self._keeping_spares(self._unfinished(_WAITING, message), _SETTLING_ROUND_SECONDS)

    def _filling(self, again: float) -> RoundResult:
        message = f"The set keeps {counted(self._spare, 'spare server')} until Fleet {self._fleet.name} has its own."
        return self.under_way(self._unfinished(_FILLING, message), again)

    def _keeping_spares(self, state: Condition, again: float) -> RoundResult:
        def sizes(snapshot: SetSnapshot, decision: Decision | None) -> Sizes:
            return sizes_while_filling(snapshot, decision, self._spare, self._round.fleet_members())

        return RoundResult(state, sizes, self._spare, again=again)

    def _leaving(self, state: Condition, *, keeps_idle: bool) -> RoundResult:
        def sizes(snapshot: SetSnapshot, _: Decision | None) -> Sizes:
            return sizes_while_leaving(snapshot, keeps_idle=keeps_idle)

        return RoundResult(state, sizes, self._spare, again=_ROUND_SECONDS)

    def _done(self) -> RoundResult:
        message = f"Fleet {self._fleet.name} has every server, and the set can be deleted."
        state = condition(self.CONDITION, True, _DONE, message)
        return RoundResult(state, lambda snapshot, _: sizes_while_leaving(snapshot, keeps_idle=False))
