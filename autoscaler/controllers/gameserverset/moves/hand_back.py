"""Gives a set's servers to a Fleet. The stage is the reason of the condition, and any stage can be done again.

1. The Fleet's active set is held, so that nothing can delete it from under the servers that it gets.
2. It gets the servers in use, and the size to start its own spare ones. Our set keeps its spare servers meanwhile.
   Those of another template go to a set of their own, as in one of the Fleet's own updates.
3. Once the Fleet's are Ready, our set starts no more, and hands over those that were allocated in between.
4. It removes its idle servers last, since each hand-over can cost the Fleet a Ready one.
5. The Fleet's set is unmarked, once Agones counts what it was given.
"""

from autoscaler.controllers.gameserverset.moves.fleet_sets import scale
from autoscaler.controllers.gameserverset.moves.giving import give
from autoscaler.controllers.gameserverset.moves.live_fleet import LiveFleet
from autoscaler.controllers.gameserverset.moves.move import Move
from autoscaler.controllers.gameserverset.moves.round import Round
from autoscaler.kube.client import Json
from autoscaler.platforms.agones import FLEETS
from autoscaler.platforms.fleet_sets import active_set, has_template_of
from autoscaler.reporting.conditions import condition, find_condition
from crds.conditions import Condition
from policies.census import Members
from policies.rollout.fleet_sets import Purpose
from policies.rollout.moving import (
    FILL_SECONDS,
    fleet_can_take,
    fleet_is_filled,
    open_servers,
    sizes_while_filling,
    sizes_while_leaving,
    to_hand_back,
)
from policies.servers import READY
from policies.wording import counted, listed

_ROUND_SECONDS = 1.0
# How long Agones gets to make the set for a new template, before the closest one is taken to be that.
_NEW_SET_SECONDS = 5.0


def _handed_back(holds: bool, reason: str, message: str) -> Condition:
    return condition("HandedBack", holds, reason, message)


class HandBack:
    """Carries out one round."""

    def __init__(self, this: Round) -> None:
        self._round = this
        self._memory = this.memory
        self._fleet = this.fleet
        self._stage = find_condition(this.status, "HandedBack").get("reason")
        self._spare: int = this.status.get("spareWhileMoving", len(this.snapshot().members.deletable))

    async def run(self) -> Move:
        this = self._round
        self._memory.largest_size = max(self._memory.largest_size, this.target.replicas)
        record = this.cluster.target(self._fleet)
        if record and self._stage == "HandedBack" and not this.snapshot().members.size:
            return self._done()
        if not record and self._stage == "WaitingForFleet" and self._memory.is_unmarked:
            return self._waiting(again=None)
        live = await this.read_fleet()
        receiver = self._receiver(live)
        has_more = bool(open_servers(this.snapshot())) or self._stage not in ("HandingBack", "HandedBack")
        purpose = Purpose.GIVE if receiver and has_more else Purpose.NONE
        self._memory.is_unmarked = False
        is_synced = await this.sync(live, purpose)
        self._memory.is_unmarked = is_synced and purpose is Purpose.NONE
        if live.body is None or (receiver is None and self._stage not in ("FillingFleet", "HandingBack")):
            return self._waiting(again=_ROUND_SECONDS if record or not is_synced else None)
        if receiver is None:
            return self.under_way(self._unchanged(), _ROUND_SECONDS)
        if self._stage not in ("HandingBack", "HandedBack") and not await self._fill(live, receiver):
            spare = counted(self._spare, "spare server")
            message = f"The set keeps {spare} until Fleet {self._fleet.name} has its own."
            return self.under_way(_handed_back(False, "FillingFleet", message), _ROUND_SECONDS)
        return await self._leave(live, receiver if purpose is Purpose.GIVE else None)

    def under_way(self, stands: Condition, again: float) -> Move:
        """Returns the move in which the set still keeps its spare servers."""
        if stands.reason == "WaitingForFleet":
            return Move(stands, again=again)
        if stands.reason == "HandingBack":
            return self._leaving(stands, keeps_idle=True)
        return Move(
            stands,
            lambda snapshot, decision: sizes_while_filling(snapshot, decision, self._spare, self._theirs()),
            self._spare,
            again=again,
        )

    def _receiver(self, live: LiveFleet) -> Json | None:
        """Returns the Fleet's set that is to get the servers, or None while there is none."""
        closest = active_set(live.body, live.sets)
        if live.body is None or closest is None:
            return None
        if has_template_of(live.body, closest):
            return closest
        generation = str(live.body["metadata"]["generation"])
        is_receiver = closest["metadata"]["uid"] == self._memory.receiver
        is_overdue = self._memory.waited("new set", generation, self._round.now) >= _NEW_SET_SECONDS
        return closest if is_overdue or is_receiver else None

    async def _fill(self, live: LiveFleet, receiver: Json) -> bool:
        """Gives the Fleet the servers in use, and a size. Returns whether it has its own spare servers."""
        this = self._round
        is_new = receiver["metadata"]["uid"] != self._memory.receiver or self._stage != "FillingFleet"
        if is_new:
            await give(this, live, to_hand_back(this.snapshot()), receiver)
            self._memory.receiver = receiver["metadata"]["uid"]
            self._memory.stop_waiting("filling", "")
            live = await this.read_fleet()
        size = self._within_limits(len(self._theirs().pinned) + self._spare)
        # After the first time, the size is its autoscaler's to set.
        if live.body and live.replicas < size and (is_new or not this.cluster.claims_on(self._fleet)):
            await scale(this.client, FLEETS, live.body, size)
        # Just after the hand-over, Agones has yet to remove the Ready servers that it no longer has room for.
        waited = self._memory.waited("filling", "", this.now)
        return waited >= _ROUND_SECONDS and fleet_is_filled(self._theirs(), live.replicas, self._spare, waited)

    async def _leave(self, live: LiveFleet, receiver: Json | None) -> Move:
        """Hands over what was allocated meanwhile, if there is a `receiver` that is held."""
        this = self._round
        late = to_hand_back(this.snapshot())
        batch = late[: fleet_can_take(self._theirs(), live.replicas)]
        wanted = len(self._theirs().pinned) + len(batch) + self._spare
        size = self._within_limits(wanted)
        if max(size, live.replicas) < wanted and self._is_low_on_spares():
            batch = []  # Each would cost it a Ready server, until its autoscaler makes up for them.
        if batch and receiver:
            if live.body and live.replicas < size:
                await scale(this.client, FLEETS, live.body, size)
            await give(this, live, batch, receiver)
        names = sorted(server.name for server in this.snapshot().members.live())
        if self._memory.is_unmarked and not names:
            return self._done()
        rest = f"The set still has {listed(names)}." if names else "Agones has yet to count what it was given."
        stands = _handed_back(False, "HandingBack", f"Fleet {self._fleet.name} serves. {rest}")
        return self._leaving(stands, keeps_idle=bool(late) or not fleet_can_take(self._theirs(), live.replicas))

    def _within_limits(self, size: int) -> int:
        """The Fleet's autoscaler has a maximum that we can't read. The set's own size is taken to be within it."""
        if self._round.cluster.claims_on(self._fleet):
            return min(size, self._memory.largest_size)
        return size

    def _is_low_on_spares(self) -> bool:
        waited = self._memory.waited("spares", "", self._round.now)
        return 2 * self._theirs().states[READY] <= self._spare and waited < FILL_SECONDS

    def _theirs(self) -> Members:
        return self._round.cluster.server_index.members(self._fleet)

    def _unchanged(self) -> Condition:
        last = find_condition(self._round.status, "HandedBack")
        return _handed_back(False, last["reason"], last.get("message", ""))

    def _waiting(self, again: float | None) -> Move:
        message = f"There is no Fleet {self._fleet.name} with a GameServerSet yet, so the set goes on serving."
        return Move(_handed_back(False, "WaitingForFleet", message), again=again)

    def _leaving(self, stands: Condition, *, keeps_idle: bool) -> Move:
        return Move(
            stands,
            lambda snapshot, _: sizes_while_leaving(snapshot, keeps_idle=keeps_idle),
            self._spare,
            again=_ROUND_SECONDS,
        )

    def _done(self) -> Move:
        self._memory.given.clear()
        message = f"Fleet {self._fleet.name} has every server, and the set can be deleted."
        stands = _handed_back(True, "HandedBack", message)
        return Move(stands, lambda snapshot, _: sizes_while_leaving(snapshot, keeps_idle=False))
