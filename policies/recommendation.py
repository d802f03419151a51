"""Evaluates the policy, which is the first step of a decision. The stages then turn the result into a size."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from crds.fleetautoscaler import FleetAutoscaler
from crds.policy import Node
from policies.decision import Answer
from policies.demand import Demand
from policies.replies import Replies
from policies.rules.evaluation import Evaluation, keys_named
from policies.scale_down.protection import occupancy
from policies.scale_down.strategies import strategy_for
from policies.scale_down.strategy import ScaleDownStrategy
from policies.servers import Key
from policies.snapshot import Snapshot, Target


@dataclass(frozen=True, slots=True)
class Recommendation:
    """Holds what the policy asks for, and what the stages need to know about how it got there."""

    strategy: ScaleDownStrategy[Target]
    # Without an answer, the size stays as it is, unless `may_sleep`. Then `note` or `error` says why.
    answer: Answer | None = None
    note: str = ""
    error: str | None = None
    # False when no schedule applies. `scaleToZero` may still put the target to sleep then.
    active: bool = True
    may_sleep: bool = False
    # Why the answer is only a floor.
    fault: str | None = None
    in_use: bool = True
    # The counters and lists that the autoscaler knows of.
    keys: Sequence[Key] = ()
    unanswered: tuple[Node, ...] = ()
    faults: tuple[str, ...] = ()


def recommend(
    autoscaler: FleetAutoscaler, snapshot: Snapshot, now: float, replies: Replies, demands: Mapping[str, Demand]
) -> Recommendation:
    spec, target, protected = autoscaler.spec, snapshot.target, protected_keys(autoscaler)
    strategy = strategy_for(snapshot, protected, spec.scale_down)
    if target.deleting:
        return Recommendation(strategy, note=f"{target.id} is being deleted.")
    if refused := strategy.refusal(spec):
        return Recommendation(strategy, error=refused[1])
    view, keys = strategy.view, [*keys_named(spec.policy), *protected]
    evaluation = Evaluation(view, target.replicas, now, replies, spec.failure_threshold, demands)
    result = evaluation.of(spec.policy.nodes[0])
    answer, unanswered, faults = result.answer, tuple(evaluation.unanswered), tuple(evaluation.faults)
    if answer is None and result.fault:
        return Recommendation(strategy, error=result.fault, unanswered=unanswered, faults=faults)
    if answer is None and spec.scale_to_zero is None:
        return Recommendation(strategy, note="No schedule applies, so the size stays as it is.", active=False)
    in_use = bool((answer and answer.scheduled) or view.pinned) or any(occupancy(s, target, keys) for s in view.order)
    return Recommendation(
        strategy,
        answer,
        note="" if answer else "No schedule applies.",
        active=answer is not None,
        may_sleep=spec.scale_to_zero is not None,
        fault=result.fault,
        in_use=in_use,
        keys=keys,
        unanswered=unanswered,
        faults=faults,
    )


def protected_keys(autoscaler: FleetAutoscaler) -> list[Key]:
    """Returns the counters and lists whose use spares a server. A name in `occupiedKeys` stands for both kinds."""
    spec = autoscaler.spec
    listed_keys = [Key(kind, name) for name in spec.scale_down.occupied_keys or () for kind in ("Counter", "List")]
    return list(dict.fromkeys([*(keys_named(spec.policy) if autoscaler.protects_occupied else ()), *listed_keys]))
