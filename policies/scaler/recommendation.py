"""Evaluates the policy, which is the first step of a decision. The stages then turn the result into a size."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from crds.fields.policy import Node
from crds.fleetautoscaler import FleetAutoscaler
from crds.parsing.problems import shown
from policies.decision import Answer, Fault
from policies.demand import Demand
from policies.model.capacities import agreed_capacities, with_capacities
from policies.model.use import occupied_by
from policies.retire.buffers import to_reopen
from policies.retire.causes import CordonCause
from policies.retire.exclusions import find_exclusions, may_exclude
from policies.retire.memory import RetireMemory
from policies.rules.evaluation import Evaluation, keys_named
from policies.rules.replies import Replies
from policies.rules.rule import PolicyInputs
from policies.scale_down.protection import unknown_names
from policies.scale_down.strategies import strategy_for
from policies.scale_down.strategy import ScaleDownStrategy
from policies.scale_down.workload import long_unreachable
from policies.servers import EVERY_KEY, Key
from policies.snapshot import Snapshot, Target
from policies.waiting.outlook import NO_OUTLOOK, Outlook
from policies.wording import listed


@dataclass(frozen=True, slots=True)
class Recommendation:
    """Holds what the policy asks for, and what the stages need to know about how it got there."""

    strategy: ScaleDownStrategy[Target]
    # Without an answer, the size stays as it is, unless `may_sleep`. Then `note` or `error` says why.
    answer: Answer | None = None
    note: str = ""
    error: str | None = None
    # False if the target can't be resized at all, not even for a hold.
    resizable: bool = True
    # False when no schedule applies. `scaleToZero` may still put the target to sleep then.
    active: bool = True
    may_sleep: bool = False
    # Why the answer is only a floor.
    fault: str | None = None
    in_use: bool = True
    # The answer is a step back to the size from before a schedule or a hold.
    winds_down: bool = False
    # The capacities that the servers agree on, where they are not the template's.
    capacities: Mapping[Key, int] = field(default_factory=dict)
    unanswered: tuple[Node, ...] = ()
    failures: tuple[Fault, ...] = ()
    # Why the rules of `retire` want servers out of service, by name.
    causes: Mapping[str, CordonCause] = field(default_factory=dict)
    # Sentences on how the servers were counted.
    notes: tuple[str, ...] = ()
    # What the policy was asked. None if the target can't be resized.
    inputs: PolicyInputs | None = None


def recommend(
    autoscaler: FleetAutoscaler,
    snapshot: Snapshot,
    now: float,
    replies: Replies,
    demands: Mapping[str, Demand],
    memory: RetireMemory | None = None,
    outlook: Outlook = NO_OUTLOOK,
) -> Recommendation:
    """Asks the policy, with new servers at the capacity that they will have, and unreachable ones as not spare."""
    unreachable = long_unreachable(snapshot, now) if snapshot.members.steered else None
    if unreachable:
        snapshot = replace(snapshot, unreachable=unreachable)
    keys = keys_named(autoscaler.spec.policy) if autoscaler.protects_occupied else ()
    capacities = agreed_capacities(snapshot, keys, now)
    if not capacities:
        return _ask_with_cordons(autoscaler, snapshot, now, replies, demands, memory, outlook)
    snapshot = with_capacities(snapshot, capacities, now)
    recommendation = _ask_with_cordons(autoscaler, snapshot, now, replies, demands, memory, outlook)
    notes = (f"Every server sets the capacity of its {key} to {size}." for key, size in capacities.items())
    return replace(recommendation, capacities=capacities, notes=(*notes, *recommendation.notes))


def _ask_with_cordons(
    autoscaler: FleetAutoscaler,
    snapshot: Snapshot,
    now: float,
    replies: Replies,
    demands: Mapping[str, Demand],
    memory: RetireMemory | None,
    outlook: Outlook,
) -> Recommendation:
    """Asks the policy, with the servers that are about to be cordoned as full, and those to be reopened as open."""
    if not may_exclude(autoscaler, snapshot, now):
        return _ask(autoscaler, snapshot, now, replies, demands)
    memory = memory or RetireMemory()
    strategy = strategy_for(snapshot, protected_keys(autoscaler), autoscaler.spec.scale_down)
    exclusions = find_exclusions(autoscaler, strategy, known_keys(autoscaler), memory, now)
    snapshot = replace(snapshot, excluded=exclusions.names)
    recommendation = _ask(autoscaler, snapshot, now, replies, demands)
    if exclusions.rules and exclusions.rules.surplus and now >= memory.cannot_reopen_until:
        answer = recommendation.answer
        needs = answer.needs if answer and not recommendation.fault else None
        if outlook.parties or outlook.passed_over:
            needs = None  # The sum of the free slots does not say which servers those players could use.
        elif needs and outlook.waiting + outlook.expected:
            needs = tuple(need.with_more(outlook.unit, outlook.waiting + outlook.expected) for need in needs)
        reopening = to_reopen(snapshot, needs)
        if reopening:
            snapshot = replace(snapshot, reopening={server.name for server in reopening})
            recommendation = _ask(autoscaler, snapshot, now, replies, demands)
    return replace(recommendation, causes=exclusions.causes, notes=exclusions.notes(snapshot))


def _ask(
    autoscaler: FleetAutoscaler, snapshot: Snapshot, now: float, replies: Replies, demands: Mapping[str, Demand]
) -> Recommendation:
    spec = autoscaler.spec
    target = snapshot.target
    protected = protected_keys(autoscaler)
    strategy = strategy_for(snapshot, protected, spec.scale_down)
    if target.deleting:
        return Recommendation(strategy, note=f"{target.id} is being deleted.", resizable=False)
    if refused := strategy.refusal(spec):
        return Recommendation(strategy, error=refused[1], resizable=False)

    view = strategy.view
    inputs = PolicyInputs(view, target.replicas, now, replies, demands)
    evaluation = Evaluation(inputs, spec.failure_threshold)
    answer, fault, _ = evaluation.of(spec.policy.nodes[0])
    unanswered = tuple(evaluation.unanswered)
    failures = tuple(evaluation.faults)
    if answer is None and fault:
        return Recommendation(strategy, error=str(fault), unanswered=unanswered, failures=failures, inputs=inputs)
    if answer is None and spec.scale_to_zero is None:
        note = "No schedule applies, so the size stays as it is."
        return Recommendation(strategy, note=note, active=False, inputs=inputs)

    in_use = bool(view.pinned or (answer and answer.scheduled))
    if not in_use:
        keys = [*keys_named(spec.policy), *protected]
        in_use = any(occupied_by(server, target, keys) for server in view.order)
    misnamed = _unknown_keys_error(autoscaler, snapshot)  # It stops shrinking, and lets growth go on.
    return Recommendation(
        strategy,
        answer,
        error=misnamed,
        note="" if answer else "No schedule applies.",
        active=answer is not None,
        may_sleep=spec.scale_to_zero is not None,
        fault=str(fault) if fault else misnamed,
        in_use=in_use,
        unanswered=unanswered,
        failures=(*failures, Fault(misnamed)) if misnamed else failures,
        inputs=inputs,
    )


def known_keys(autoscaler: FleetAutoscaler) -> list[Key]:
    """Returns every counter and list that the autoscaler names, whether or not their use spares a server."""
    return list(dict.fromkeys([*keys_named(autoscaler.spec.policy), *protected_keys(autoscaler)]))


def protected_keys(autoscaler: FleetAutoscaler) -> list[Key]:
    """Returns the counters and lists whose use spares a server: any, unless `occupiedKeys` narrows that.

    A name in `occupiedKeys` stands for both kinds.
    """
    spec = autoscaler.spec
    listed_keys = [Key(kind, name) for name in spec.scale_down.occupied_keys or () for kind in ("Counter", "List")]
    if not autoscaler.protects_occupied:
        return listed_keys
    return list(dict.fromkeys([*keys_named(spec.policy), *(listed_keys or EVERY_KEY)]))


def _unknown_keys_error(autoscaler: FleetAutoscaler, snapshot: Snapshot) -> str | None:
    names = autoscaler.spec.scale_down.occupied_keys
    unknown = unknown_names(names, snapshot) if names else None
    if not unknown:
        return None
    present = listed([str(key) for key in snapshot.target.template]) or "none"
    return (
        f"scaleDown.occupiedKeys names {listed([shown(name) for name in unknown])}, which no server has as a counter "
        f"or list; the template has {present}"
    )
