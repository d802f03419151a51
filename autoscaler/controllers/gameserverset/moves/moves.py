"""Runs the round of adoption or of handing back that a set's spec calls for, and knows which sets name which Fleet."""

from autoscaler.controllers.gameserverset.moves.adoption import Adoption
from autoscaler.controllers.gameserverset.moves.hand_back import hand_back
from autoscaler.controllers.gameserverset.moves.mover import Move, MoveMemory, Mover, fleet_of
from autoscaler.kube.client import Client, Json
from autoscaler.kube.resources import ApiError, ClusterError, ObjectKey, Outdated
from autoscaler.reporting.conditions import Status, condition, find_condition
from autoscaler.state.cluster import ClusterState
from autoscaler.state.live_read import LiveReader
from autoscaler.state.records import TargetRecord
from crds.fleetautoscaler import TargetId
from policies.snapshot import SetTarget

_RETRY_SECONDS, _REFUSED_SECONDS = 0.1, 2.0


class Moves:
    def __init__(self, client: Client, cluster: ClusterState, reader: LiveReader) -> None:
        self._mover = Mover(client, cluster)
        self._reader = reader
        self._sets: dict[TargetId, set[ObjectKey]] = {}

    def sets_naming(self, fleet: TargetId) -> set[ObjectKey]:
        return self._sets.get(fleet, set())

    def set_changed(self, key: ObjectKey, old: TargetRecord | None, new: TargetRecord | None) -> None:
        if fleet := _named_fleet(old):
            self._sets[fleet].discard(key)
            if not self._sets[fleet]:
                del self._sets[fleet]
        if fleet := _named_fleet(new):
            self._sets.setdefault(fleet, set()).add(key)

    async def round(
        self, target: SetTarget, status: Status, memory: MoveMemory, templates: dict[str, Json], now: float
    ) -> Move:
        """A round that fails is tried again. The set goes on serving meanwhile, as the last round left it."""
        kind = "Adopted" if target.spec.adopt_from else "HandedBack"
        if find_condition(status, kind).get("status") != "False":  # What is there is left from another move.
            status = {key: value for key, value in status.items() if key != "spareWhileMoving"}
        try:
            if target.spec.adopt_from:
                return await Adoption(self._mover, self._reader, target, status, memory, templates).round()
            return await hand_back(self._mover, target, status, memory, now)
        except (ClusterError, Outdated) as error:
            members, last = self._mover.cluster.snapshot(target).members, find_condition(status, kind)
            is_refused = isinstance(error, ApiError) and error.status in (400, 403, 422)
            if is_refused:
                stands = condition(kind, False, "Refused", str(error))
            elif last.get("status") == "False" and last["reason"] != "WaitingForAutoscaler":
                stands = condition(kind, False, last["reason"], last.get("message", ""))
            else:
                reason = "Adopting" if target.spec.adopt_from else "WaitingForFleet"
                stands = condition(kind, False, reason, "A request failed, and is being tried again.")
            spare = status.get("spareWhileMoving")
            if target.spec.adopt_from:
                spare = max(spare or 0, len(members.deletable))
            again = _RETRY_SECONDS if isinstance(error, Outdated) else _REFUSED_SECONDS
            return Move(stands, spare, waits=bool(target.spec.adopt_from) and not members.size, again=again)


def _named_fleet(record: TargetRecord | None) -> TargetId | None:
    target = record.target if record else None
    return fleet_of(target) if isinstance(target, SetTarget) and target.spec.fleet else None
