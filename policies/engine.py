"""From an autoscaler and a snapshot to a decision. The controller and `what-if` both come through here."""

from crds.fleetautoscaler import FleetAutoscaler
from policies.buffer import clamp
from policies.decision import Decision, Limit, PolicyError
from policies.evaluation import evaluate, keys_named
from policies.lineup import Lineup, line_up
from policies.ordering import agones_victims
from policies.protection import occupancy, protective_floor
from policies.servers import UNREADABLE, Key, Server
from policies.sets.lineup import line_up_set
from policies.snapshot import Snapshot, is_set
from policies.wording import counted, listed


def decide(autoscaler: FleetAutoscaler, snapshot: Snapshot) -> Decision:
    """The size that a tick would give the target, why, and which servers that removes."""
    spec, current = autoscaler.spec, snapshot.target.replicas
    if snapshot.target.deleting:
        return Decision(current, current, current, reasons=(f"{snapshot.target.id} is being deleted.",))
    keys = keys_named(spec.policy)
    protected = protected_keys(autoscaler)
    lineup = line_up_set(snapshot, protected) if is_set(snapshot) else line_up(snapshot)
    try:
        answer = evaluate(spec.policy, lineup)
    except PolicyError as error:
        return Decision(current, current, current, error=str(error))
    bounded, bounds = clamp(answer.replicas, spec.min_replicas, spec.max_replicas, prefix="spec.")
    desired, holds = _hold_back(bounded, snapshot, lineup, protected)
    victims = agones_victims(lineup.order, lineup.size - desired)
    return Decision(
        current=current,
        desired=desired,
        unclamped=answer.unclamped,
        limit=_limit(bounded, answer.unclamped),
        applied_policy=answer.applied_policy,
        reasons=(*lineup.notes, *answer.reasons, *bounds, *holds),
        warnings=_players_dropped(victims, snapshot, keys),
        victims=victims,
    )


def protected_keys(autoscaler: FleetAutoscaler) -> list[Key]:
    return keys_named(autoscaler.spec.policy) if autoscaler.protects_occupied else []


def _limit(replicas: int, unclamped: int) -> Limit | None:
    if replicas == unclamped:
        return None
    return "Minimum" if replicas > unclamped else "Maximum"


def _hold_back(desired: int, snapshot: Snapshot, lineup: Lineup, protected: list[Key]) -> tuple[int, list[str]]:
    """Stop a scale-down short of where it could do harm."""
    current, reasons = snapshot.target.replicas, []
    if desired < current and (unreadable := snapshot.members.states[UNREADABLE]):
        desired = current
        reasons.append(f"Held at {current}: {counted(unreadable, 'server')} could not be read.")
    if protected and not is_set(snapshot) and desired < max(current, lineup.size):
        floor, why = protective_floor(snapshot, lineup.order, protected)
        if floor > desired:
            desired = floor
            reasons.append(f"protectOccupied holds it at {floor}: {why}.")
    return desired, reasons


def _players_dropped(victims: tuple[Server, ...], snapshot: Snapshot, keys: list[Key]) -> tuple[str, ...]:
    occupied = [f"{s.name} ({held})" for s in victims if (held := occupancy(s, snapshot.target, keys))]
    if not occupied:
        return ()
    return (
        f"This drops the players on {counted(len(occupied), 'occupied server')}: {listed(occupied)}. "
        "A fleetscale.dev/v1 autoscaler spares them, unless protectOccupied is false.",
    )
