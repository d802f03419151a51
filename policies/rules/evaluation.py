"""Walks a policy from the top: Chain, Max and Schedule combine their entries, and each leaf goes to its rule."""

from collections.abc import Mapping
from dataclasses import replace
from math import inf
from typing import NamedTuple

from crds.conditions import LAST_TIME, to_timestamp
from crds.fields.adaptive import AdaptivePolicy
from crds.fields.policy import CALLOUT_TYPES, COMBINING_TYPES, Node, Policy, SchedulePolicy
from policies.decision import Answer, Fault, Need, PolicyError
from policies.model.capacity_view import CapacityView
from policies.rules.registry import RULES
from policies.rules.replies import Failure, QueryResult
from policies.rules.rule import PolicyInputs, PolicyRule
from policies.rules.schedule import applies, next_edge
from policies.servers import Key, Usage


class NodeResult(NamedTuple):
    """Holds what one node of a policy gives.

    With neither an answer nor a fault, no schedule applies. With both, the answer is only a floor.
    """

    answer: Answer | None = None
    fault: Fault | None = None
    # The fault may soon pass, so a Chain must not shrink on its account yet.
    may_pass: bool = False


class Evaluation:
    """Evaluates a policy once, and collects the faults and the unanswered callouts that it meets."""

    def __init__(self, inputs: PolicyInputs, failure_threshold: int) -> None:
        self._inputs = inputs
        self._failure_threshold = failure_threshold
        self.unanswered: list[Node] = []
        self.faults: list[Fault] = []

    def of(self, node: Node) -> NodeResult:
        kind = node.policy.type
        if kind == "Chain":
            return self._chain(node)
        if kind == "Max":
            return self._max(node)
        if kind == "Schedule":
            return self._schedule(node)
        result = self._callout(node) if kind in CALLOUT_TYPES else self._leaf(node)
        if result.fault:
            self.faults.append(result.fault)
        return result

    def _leaf(self, node: Node) -> NodeResult:
        try:
            answer = RULES[node.policy.type].answer(node, self._inputs)
        except PolicyError as error:
            return NodeResult(fault=Fault(node.label, str(error)) if node.name else error.fault)
        return NodeResult(with_room(answer, self._inputs.view))

    def _callout(self, node: Node) -> NodeResult:
        if node.path not in self._inputs.replies:
            self.unanswered.append(node)
            return NodeResult(fault=Fault(f"{node.label} has not been asked"), may_pass=True)
        reply = self._inputs.replies[node.path]
        if isinstance(reply, Failure):
            fault = Fault(f"{node.label} failed", reply.message)
            return NodeResult(fault=fault, may_pass=reply.ticks <= self._failure_threshold)
        if reply is None:  # The size that it keeps has room for every server already.
            return NodeResult(RULES[node.policy.type].answer(node, self._inputs))
        result = self._leaf(node)
        if isinstance(reply, QueryResult) and reply.partial:
            fault = Fault(f"{node.label} has partial data", reply.partial.removesuffix("."))
            return NodeResult(result.answer, fault, may_pass=True)
        return result

    def _schedule(self, node: Node) -> NodeResult:
        if not applies(node.policy.block, self._inputs.now):
            return NodeResult()
        result = self.of(node.children()[0])
        if result.answer is None:
            return result
        edge = next_edge(node.policy.block, self._inputs.now)
        until = f" until {to_timestamp(edge)}" if edge < LAST_TIME else ""
        reasons = (f"{node.label} applies{until}.", *result.answer.reasons)
        answer = replace(result.answer, applied_policy="Schedule", reasons=reasons, scheduled=True)
        return result._replace(answer=answer)

    def _max(self, node: Node) -> NodeResult:
        """Uses the largest answer. If an entry fails, that is only a floor."""
        answered: list[tuple[Node, Answer]] = []
        fault = None
        may_pass = False
        for child in node.children():
            result = self.of(child)
            if result.answer:
                answered.append((child, result.answer))
            if result.fault:
                fault = fault or result.fault
                may_pass = may_pass or result.may_pass
        return NodeResult(_largest(node, answered) if answered else None, fault, may_pass)

    def _chain(self, node: Node) -> NodeResult:
        """Uses the first entry that answers. After a fault, a smaller fallback waits until the fault has lasted."""
        best = None
        fault = None
        may_pass = False
        for child in node.children():
            result = self.of(child)
            if result.answer and (best is None or result.answer.replicas > best.replicas):
                best = _as_parents(node, child, result.answer, f"The chain uses {child.label}.")
            if result.fault:
                fault = fault or result.fault
                may_pass = may_pass or result.may_pass
            elif result.answer:
                return NodeResult(best, fault if may_pass else None)
        return NodeResult(best, fault)


def with_room(answer: Answer, view: CapacityView) -> Answer:
    """Raises a growing answer by the draining and pending-delete servers, which use a replica but take nobody new.

    Pending-delete servers are added only while they do not outnumber the answer. Otherwise a target whose new servers
    were all marked for deletion would grow without end.
    """
    places = len(view.draining)
    if len(view.pending_delete) <= answer.replicas:
        places += len(view.pending_delete)
    if not places or answer.replicas <= view.size:
        return answer
    reason = f"Those left out still take up {places} of the replicas, which makes {answer.replicas + places}."
    return replace(
        answer,
        replicas=answer.replicas + places,
        unclamped=answer.unclamped + places,
        reasons=(*answer.reasons, reason),
    )


def _largest(node: Node, answered: list[tuple[Node, Answer]]) -> Answer:
    winner, best = max(answered, key=lambda pair: pair[1].replicas)
    figures = ", ".join(f"{child.label} {answer.replicas}" for child, answer in answered)
    answers = [answer for _, answer in answered]
    return replace(
        _as_parents(node, winner, best, f"The largest wins: {figures}."),
        unclamped=max(answer.unclamped for answer in answers),
        scheduled=any(answer.scheduled for answer in answers),
        needs=_all_needs(answers),
        most=max((answer.most for answer in answers if answer.most is not None), default=None),
    )


def _all_needs(answers: list[Answer]) -> tuple[Need, ...]:
    """Returns the buffers of a Max. Its largest maximum is the one that binds, and a callout's answer is a minimum."""
    needs = [need for answer in answers for need in answer.needs]
    least = max((answer.replicas for answer in answers if not answer.needs), default=0)
    maxima = [need.most for need in needs if need.most is not None]
    most = max([least, *maxima]) if len(maxima) == len(needs) else None
    return tuple(need._replace(least=max(need.least, least), most=most) for need in needs)


def _as_parents(parent: Node, child: Node, answer: Answer, reason: str) -> Answer:
    """Returns a child's answer as its parent's, with the entry named in `applied_policy`."""
    entry_id = child.name.removeprefix(f"{parent.name}/") if parent.name else child.name
    applied = f"{parent.policy.type}:{entry_id}:{child.policy.type}"
    return replace(answer, applied_policy=applied, reasons=(reason, *answer.reasons))


def leaves_of(policy: Policy) -> list[tuple[Node, PolicyRule]]:
    """Returns every leaf of a policy with its rule, whether or not it applies now."""
    return [(node, RULES[node.policy.type]) for node in policy.nodes if node.policy.type not in COMBINING_TYPES]


def keys_named(policy: Policy, template: Mapping[Key, Usage] | None = None) -> list[Key]:
    """Returns the counters and lists that any part of the policy reads, whether or not that part applies now.

    Adaptive's come last. It does not say whether its key is a counter or a list, so without a template it names both.
    """
    named: list[Key] = []
    guessed: list[Key] = []
    for node, rule in leaves_of(policy):
        keys = guessed if node.policy.type == "Adaptive" else named
        keys += rule.keys(node, template)
    return list(dict.fromkeys(named + guessed))


def adaptive_in(policy: Policy) -> list[AdaptivePolicy]:
    return [node.policy.block for node in policy.nodes if node.policy.type == "Adaptive"]


def callouts_in(policy: Policy) -> list[Node]:
    return [node for node in policy.nodes if node.policy.type in CALLOUT_TYPES]


def schedules_in(policy: Policy) -> list[tuple[Node, SchedulePolicy]]:
    return [(node, node.policy.block) for node in policy.nodes if node.policy.type == "Schedule"]


def next_change(policy: Policy, now: float) -> float | None:
    """Returns when a window of any schedule next opens or closes, or None if none ever does."""
    edge = min((next_edge(schedule, now) for _, schedule in schedules_in(policy)), default=inf)
    return edge if edge < LAST_TIME else None
