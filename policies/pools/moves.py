"""Says how a target counts in its pool while something other than its autoscaler decides its size."""

from typing import NamedTuple

from crds.fleetautoscaler import TargetId
from policies.census import Members
from policies.targets import Target

_WAITING = ("WaitingForFleet", "WaitingForAutoscaler")


class MoveState(NamedTuple):
    """Describes the Fleet that a set adopts or hands back to, and how far the move has come."""

    fleet_exists: bool = False
    # An autoscaler sizes the Fleet.
    fleet_is_autoscaled: bool = False
    # The Fleet counts in the set's pool.
    fleet_is_member: bool = False
    # The reason of the set's condition Adopted or HandedBack, if it has that.
    stage: str = ""


def fleet_in_move(target: Target) -> TargetId | None:
    return target.adopting_from or target.handing_back_to


def stage_of(target: Target, status: object) -> str:
    """Returns the reason of the condition that reports a set's move."""
    kind = "Adopted" if target.adopting_from else "HandedBack"
    conditions = status.get("conditions") if isinstance(status, dict) else None
    for condition in conditions if isinstance(conditions, list) else ():
        if isinstance(condition, dict) and condition.get("type") == kind:
            return str(condition.get("reason", ""))
    return ""


def unsteered_size(target: Target, servers: Members, move: MoveState | None) -> int | None:
    """Returns how many servers count for a target that won't follow its `replicas`, or None for one that will.

    While both sides of a move are in the pool, the Fleet stands for the spare servers of both.
    """
    if target.deleting:
        return servers.size
    if move is None:
        return None
    is_waiting = move.stage in _WAITING
    if target.handing_back_to:
        if is_waiting or not (move.stage or move.fleet_exists):
            return None
    elif is_waiting or move.fleet_is_autoscaled:
        return None if servers.size else 0
    elif not move.fleet_is_member:
        return None
    return len(servers.pinned) if move.fleet_is_member else servers.size
