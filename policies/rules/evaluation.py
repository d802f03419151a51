"""Walks a policy from the top, and sends each leaf to the arithmetic for its type."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from math import inf

from crds.base import FieldPath
from crds.conditions import LAST_TIME, to_timestamp
from crds.fields.adaptive import AdaptivePolicy
from crds.fields.buffers import CapacityPolicy
from crds.fields.policy import CALLOUT_TYPES, Node, Policy, SchedulePolicy
from policies.decision import Answer, Need, PolicyError
from policies.demand import Demand
from policies.model.capacity_view import CapacityView
from policies.rules.adaptive import adaptive_answer, key_in
from policies.rules.buffer import buffer_answer
from policies.rules.callout import callout_answer
from policies.rules.capacity import capacity_answer
from policies.rules.replies import Failure, QueryResult, Reply
from policies.rules.schedule import applies, next_edge
from policies.servers import Key, Usage


@dataclass(frozen=True)
class Result:
    """Holds what one node of a policy gives.

    With neither an answer nor a fault, no schedule applies. With both, the answer is only a floor.
    """

    answer: Answer | None = None
    fault: str | None = None
    # The fault may soon pass, so a Chain must not shrink on its account yet.
    holds: bool = False


@dataclass
class Evaluation:
    """Evaluates a policy on one view of the servers, and collects the faults and unanswered callouts that it meets."""

    view: CapacityView
    current: int
    now: float
    replies: Mapping[FieldPath, Reply]
    failure_threshold: int
    demands: Mapping[str, Demand]
    # What the walk met.
    unanswered: list[Node] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)

    def of(self, node: Node) -> Result:
        kind = node.policy.type
        if kind == "Chain":
            return self._chain(node)
        if kind == "Max":
            return self._max(node)
        if kind == "Schedule":
            return self._schedule(node)
        result = self._callout(node) if kind in CALLOUT_TYPES else self._arithmetic(node)
        if result.fault:
            self.faults.append(result.fault)
        return result

    def _arithmetic(self, node: Node) -> Result:
        block = node.policy.block
        try:
            if isinstance(block, CapacityPolicy):
                answer = capacity_answer(block, Key(node.policy.type, block.key), self.view)
            elif isinstance(block, AdaptivePolicy):
                answer = adaptive_answer(block, self.view, self.demands)
            else:
                answer = buffer_answer(block, self.view)
            return Result(_with_room(answer, self.view))
        except PolicyError as error:
            return Result(fault=f"{node.label}: {error}" if node.name else str(error))

    def _callout(self, node: Node) -> Result:
        if node.path not in self.replies:
            self.unanswered.append(node)
            return Result(fault=f"{node.label} has not been asked", holds=True)
        reply = self.replies[node.path]
        if isinstance(reply, Failure):
            return Result(fault=f"{node.label} failed: {reply.message}", holds=reply.ticks <= self.failure_threshold)
        answer = callout_answer(node, reply, self.current, self.view.cordoned)
        if reply is not None:
            answer = _with_room(answer, self.view)
        if isinstance(reply, QueryResult) and reply.partial:
            return Result(answer, f"{node.label} has partial data: {reply.partial.removesuffix('.')}", holds=True)
        return Result(answer)

    def _schedule(self, node: Node) -> Result:
        if not applies(node.policy.block, self.now):
            return Result()
        result = self.of(node.children()[0])
        if result.answer is None:
            return result
        edge = next_edge(node.policy.block, self.now)
        reason = f"{node.label} applies" + (f" until {to_timestamp(edge)}." if edge < LAST_TIME else ".")
        reasons = (reason, *result.answer.reasons)
        answer = replace(result.answer, applied_policy="Schedule", reasons=reasons, scheduled=True)
        return replace(result, answer=answer)

    def _max(self, node: Node) -> Result:
        results = [(child, self.of(child)) for child in node.children()]
        answers = [(child, result.answer) for child, result in results if result.answer]
        failed = [result for _, result in results if result.fault]
        answer = None
        if answers:
            child, best = max(answers, key=lambda pair: pair[1].replicas)
            figures = ", ".join(f"{each.label} {its.replicas}" for each, its in answers)
            answer = replace(
                _through(node, child, best, f"The largest wins: {figures}."),
                unclamped=max(its.unclamped for _, its in answers),
                scheduled=any(its.scheduled for _, its in answers),
                needs=_all_needs([its for _, its in answers]),
            )
        return Result(answer, failed[0].fault if failed else None, any(each.holds for each in failed))

    def _chain(self, node: Node) -> Result:
        """Uses the first entry that answers. After a fault, a smaller fallback waits until the fault has lasted."""
        best, fault, holds = None, None, False
        for child in node.children():
            result = self.of(child)
            if result.answer and (best is None or result.answer.replicas > best.replicas):
                best = _through(node, child, result.answer, f"The chain uses {child.label}.")
            if result.fault:
                fault, holds = fault or result.fault, holds or result.holds
            elif result.answer:
                return Result(best, fault if holds else None)
        return Result(best, fault)


def _with_room(answer: Answer, view: CapacityView) -> Answer:
    """Raises a growing answer by the draining and pending-delete servers, which use a replica but take nobody new.

    Pending-delete servers are added only while they do not outnumber the answer. Otherwise a target whose new servers
    were all marked for deletion would grow without end.
    """
    places = len(view.draining) + (len(view.pending_delete) if len(view.pending_delete) <= answer.replicas else 0)
    if not places or answer.replicas <= view.size:
        return answer
    reason = f"Those left out still take up {places} of the replicas, which makes {answer.replicas + places}."
    return replace(
        answer,
        replicas=answer.replicas + places,
        unclamped=answer.unclamped + places,
        reasons=(*answer.reasons, reason),
    )


def _all_needs(answers: list[Answer]) -> tuple[Need, ...]:
    """Returns the buffers of a Max. Its largest maximum is the one that binds, and a callout's answer is a minimum."""
    needs = [need for answer in answers for need in answer.needs]
    least = max((each.replicas for each in answers if not each.needs), default=0)
    maxima = [need.most for need in needs if need.most is not None]
    most = max([least, *maxima]) if len(maxima) == len(needs) else None
    return tuple(need._replace(least=max(need.least, least), most=most) for need in needs)


def _through(parent: Node, child: Node, answer: Answer, reason: str) -> Answer:
    """Returns a child's answer as its parent's, with the entry named in `applied_policy`."""
    entry_id = child.name.removeprefix(f"{parent.name}/") if parent.name else child.name
    applied = f"{parent.policy.type}:{entry_id}:{child.policy.type}"
    return replace(answer, applied_policy=applied, reasons=(reason, *answer.reasons))


def keys_named(policy: Policy, template: Mapping[Key, Usage] | None = None) -> list[Key]:
    """Returns the counters and lists that any part of the policy reads, whether or not that part applies now.

    An Adaptive policy does not say which of the two its key is. Without a template to tell, it names both.
    """
    named = [Key(each.type, each.block.key) for _, _, each in policy.nodes if isinstance(each.block, CapacityPolicy)]
    for block in adaptive_in(policy):
        if key := key_in(block, template or {}):
            named += [key, Key("List", key.name)] if template is None else [key]
    return list(dict.fromkeys(named))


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
