"""From an autoscaler and a snapshot to a decision. The controller and `what-if` both come through here."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import NamedTuple

from crds.base import FieldPath
from crds.fleetautoscaler import FleetAutoscaler, FleetAutoscalerSpec
from crds.scale_down import ScaleDown
from policies.behavior import apply_behavior
from policies.decision import Answer, Decision, Limit
from policies.demand import Demand
from policies.handoff.in_use import refusal
from policies.handoff.reservations import safe_growth
from policies.handoff.victims import hand_off_floor, still_to_come, victims_at
from policies.history import History
from policies.replies import Reply
from policies.rules.buffer import clamp
from policies.rules.evaluation import Evaluation, adaptive_in, keys_named
from policies.scale_down.agones import agones_victims
from policies.scale_down.gameserverset import line_up_set
from policies.scale_down.protection import occupancy, players_dropped, protective_floor
from policies.scale_down.workload import WorkloadOrderer
from policies.servers import UNREADABLE, Key
from policies.snapshot import Snapshot, is_set, is_workload
from policies.state.capacity_view import CapacityView, capacity_view
from policies.wording import counted


def decide(
    autoscaler: FleetAutoscaler,
    snapshot: Snapshot,
    now: float,
    replies: Mapping[FieldPath, Reply] | None = None,
    history: History | None = None,
    demands: Mapping[str, Demand] | None = None,
    *,
    at_least: int = 0,
) -> Decision:
    """The size that a tick would give the target, why, and which servers that removes.

    `demands` is what Adaptive policies have learned, where there is no `history` to hold it. A scale-down stops at
    `at_least`, which is for a caller that has seen the target busier than this snapshot shows.
    """
    spec, current = autoscaler.spec, snapshot.target.replicas
    if snapshot.target.deleting:
        return Decision(current, current, current, reasons=(f"{snapshot.target.id} is being deleted.",))
    if refused := refusal(spec, snapshot.target):
        return Decision(current, current, current, error=refused[1])
    protected = protected_keys(autoscaler)
    keys = [*keys_named(spec.policy), *protected]
    view = line_up_any(snapshot, protected, spec.scale_down)
    evaluation = Evaluation(
        view, current, now, replies or {}, spec.failure_threshold, demands or (history.demands if history else {})
    )
    result = evaluation.of(spec.policy.nodes[0])
    unchanged = Decision(
        current, current, current, unanswered=tuple(evaluation.unanswered), faults=tuple(evaluation.faults)
    )
    answer = result.answer
    if answer is None and result.fault:
        return replace(unchanged, error=result.fault)
    if answer is None and spec.scale_to_zero is None:
        return replace(unchanged, active=False, reasons=("No schedule applies, so the size stays as it is.",))
    answer = answer or Answer(current, current, "", ("No schedule applies.",))

    bounded, bounds = clamp(answer.replicas, spec.min_replicas, spec.max_replicas, prefix="spec.")
    in_use = answer.scheduled or bool(view.pinned) or any(occupancy(s, snapshot.target, keys) for s in view.order)
    paced = pace(spec, bounded, current, history, now, in_use=in_use, fault=result.fault)
    if is_workload(snapshot) and paced.size > current:
        safe, holds = safe_growth(snapshot, paced.size, spec.max_replicas)
    else:
        safe, holds = _hold_back(paced.size, snapshot, view, protected)
    if safe < (floor := min(at_least, current)):
        safe, holds = _hold_back(floor, snapshot, view, protected)
        holds.insert(0, f"Held at {floor}: its servers changed while this was decided.")
    desired, pause = _paused(autoscaler, safe, current)
    if is_workload(snapshot):
        victims = victims_at(view, desired - still_to_come(snapshot.target, view)) if desired < current else ()
    else:
        victims = agones_victims(view.order, view.size - desired)
    return replace(
        unchanged,
        desired=desired,
        unclamped=answer.unclamped,
        limit=None if paced.asleep else _limit(bounded, answer.unclamped),
        applied_policy=answer.applied_policy,
        reasons=(*view.notes, *answer.reasons, *bounds, *paced.reasons, *holds, *pause),
        warnings=players_dropped(victims, snapshot.target, keys),
        victims=victims,
        active=result.answer is not None,
        recommended=paced.recommended,
        in_use=in_use,
        asleep=paced.asleep,
    )


def line_up_any(snapshot: Snapshot, protected: Collection[Key], settings: ScaleDown) -> CapacityView:
    if is_workload(snapshot):
        return WorkloadOrderer(snapshot, protected, settings).capacity_view()
    return line_up_set(snapshot, protected) if is_set(snapshot) else capacity_view(snapshot)


class Paced(NamedTuple):
    size: int
    recommended: int
    asleep: bool
    reasons: tuple[str, ...]


def pace(
    spec: FleetAutoscalerSpec,
    answer: int,
    current: int,
    history: History | None,
    now: float,
    *,
    in_use: bool,
    fault: str | None = None,
) -> Paced:
    """The part of a decision that depends on the past."""
    asleep, reasons = _asleep(spec, in_use, history, now)
    recommended = 0 if asleep else answer
    if fault and recommended < current:
        recommended = current
        reasons.append(f"Held at {current}, because {fault}.")
    size, limits = apply_behavior(spec.behavior, recommended, current, history, now)
    size, bounds = clamp(size, spec.min_replicas, spec.max_replicas, prefix="spec.")
    return Paced(size, recommended, asleep, (*reasons, *limits, *bounds))


def _asleep(spec: FleetAutoscalerSpec, in_use: bool, history: History | None, now: float) -> tuple[bool, list[str]]:
    if spec.scale_to_zero is None or in_use:
        return False, []
    seconds = spec.scale_to_zero.idle_seconds
    if history and history.idle_since is not None and now - history.idle_since >= seconds:
        return True, [f"Nothing has been in use for {seconds} s, so scaleToZero makes that 0."]
    return False, [f"Nothing is in use; after {seconds} s of that, scaleToZero makes it 0."]


def _paused(autoscaler: FleetAutoscaler, desired: int, current: int) -> tuple[int, list[str]]:
    direction = "scale-up" if desired > current else "scale-down"
    if desired != current and direction in autoscaler.paused_directions:
        return current, [f"It would go to {desired}, but {direction} is paused."]
    return desired, []


def protected_keys(autoscaler: FleetAutoscaler) -> list[Key]:
    """The counters and lists whose use spares a server. A name in `occupiedKeys` stands for both kinds."""
    spec = autoscaler.spec
    listed_keys = [Key(kind, name) for name in spec.scale_down.occupied_keys or () for kind in ("Counter", "List")]
    return list(dict.fromkeys([*(keys_named(spec.policy) if autoscaler.protects_occupied else ()), *listed_keys]))


def shrinks_by_history(spec: FleetAutoscalerSpec) -> bool:
    """Whether a scale-down rests on what was seen over time, which no direct read can confirm."""
    rules = spec.behavior.scale_down if spec.behavior else None
    return bool((rules and rules.stabilization_window_seconds) or spec.scale_to_zero or adaptive_in(spec.policy))


def _limit(replicas: int, unclamped: int) -> Limit | None:
    if replicas == unclamped:
        return None
    return "Minimum" if replicas > unclamped else "Maximum"


def _hold_back(desired: int, snapshot: Snapshot, view: CapacityView, protected: list[Key]) -> tuple[int, list[str]]:
    """Stop a scale-down short of where it could do harm."""
    current, reasons = snapshot.target.replicas, []
    if desired < current and (unreadable := snapshot.members.states[UNREADABLE]):
        desired = current
        reasons.append(f"Held at {current}: {counted(unreadable, 'server')} could not be read.")
    if is_workload(snapshot):
        floor, why = hand_off_floor(snapshot, view, desired) if desired < current else (desired, "")
        if floor > desired:
            desired = floor
            reasons.append(f"Held at {floor}: {why}.")
    elif protected and not is_set(snapshot) and desired < max(current, view.size):
        floor, why = protective_floor(snapshot, view.order, protected)
        if floor > desired:
            desired = floor
            reasons.append(f"protectOccupied holds it at {floor}: {why}.")
    return desired, reasons
