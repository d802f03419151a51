"""Raises the size to cover those who wait and those who are expected, besides those in use and the buffer.

The policy is asked again as if they had all been seated. So a percentage, a Chain and a maximum keep their meaning,
and the size stays the same while the line drains. A callout can't be asked that, and may know of the line already. So
the servers that seat everybody are a floor under its answer, and are not added to it.
"""

from dataclasses import replace
from typing import NamedTuple

from crds.fleetautoscaler import FleetAutoscalerSpec
from policies.decision import Answer
from policies.rules.evaluation import Evaluation, with_room
from policies.rules.rule import PolicyInputs
from policies.scaler.draft import Draft
from policies.scaler.hold import largest_policy_maximum
from policies.scaler.stages.stage import Glance, Stage
from policies.servers import RESERVED
from policies.snapshot import Snapshot
from policies.waiting.outlook import Outlook
from policies.waiting.seating import as_if_seated, in_use, size_to_seat
from policies.wording import counted

# Where no maximum applies, reports alone bring no more servers than this beyond those in use.
MAX_UNBOUNDED = 1000


class _Size(NamedTuple):
    servers: int
    # What it would be with no maximum, and the part of that which seats everybody.
    unclamped: int
    seated: int
    # It is MAX_UNBOUNDED that cuts it.
    is_unbounded: bool


class _Sizer(NamedTuple):
    """Holds what the size depends on, besides the number who come."""

    spec: FleetAutoscalerSpec
    inputs: PolicyInputs
    snapshot: Snapshot
    answer: Answer | None
    outlook: Outlook

    def size_for(self, number: int) -> _Size:
        view = self.inputs.view
        busy = in_use(view)
        seated = size_to_seat(number, self.outlook, view, self.snapshot)
        floor = with_room(Answer(seated + self._callout_spare(seated), 0, "", ()), view).replicas

        most = self.answer.most if self.answer else largest_policy_maximum(self.spec, view.template)
        is_unbounded = most is None and self.spec.max_replicas is None and floor > busy + MAX_UNBOUNDED
        if is_unbounded:
            most = busy + MAX_UNBOUNDED
        servers = floor if most is None else min(floor, most)

        seated_view = as_if_seated(view, self.outlook.unit, number, max(0, seated - busy))
        inputs = self.inputs._replace(view=seated_view, seated=seated)
        again = Evaluation(inputs, self.spec.failure_threshold).of(self.spec.policy.nodes[0]).answer
        if again is None:
            return _Size(servers, floor, seated, is_unbounded)
        return _Size(max(servers, again.replicas), max(floor, again.unclamped), seated, is_unbounded)

    def _callout_spare(self, seated: int) -> int:
        """A callout whose answer seats everybody may know of them. The less it does, the surer that it does not."""
        if self.answer is None or self.answer.needs:
            return 0
        return max(0, min(self.outlook.callout_spare, seated - self.answer.replicas))


def waiting(draft: Draft) -> None:
    outlook = draft.outlook
    if not outlook.at_most:
        return
    recommendation = draft.recommendation
    if recommendation.inputs is None:  # The target can't be resized.
        return
    view = recommendation.inputs.view
    snapshot = recommendation.strategy.snapshot
    sizer = _Sizer(draft.autoscaler.spec, recommendation.inputs, snapshot, recommendation.answer, outlook)
    size = unclamped = draft.size
    if recommendation.answer:
        unclamped = recommendation.answer.unclamped

    number = outlook.waiting + outlook.expected
    if number:
        sure = sizer.size_for(number)
        size = max(size, sure.servers)
        unclamped = max(unclamped, sure.unclamped)
        seated = size_to_seat(outlook.waiting, outlook, view, snapshot) if outlook.expected else sure.seated
        draft.waiting = max(0, seated - view.pinned) if outlook.waiting else 0
        draft.expected = max(0, sure.seated - max(seated, view.pinned))
        draft.reasons += _explain(outlook, sure, draft.size)
    # What a target has is kept for those who only may wait. Where we can choose, no server is created for them.
    present = min(draft.current, recommendation.strategy.size_to_create(draft.current, view.size))
    if outlook.at_most > number and size < present:
        kept = min(present, sizer.size_for(outlook.at_most).servers)
        if kept > size:
            size = kept
            unclamped = max(unclamped, kept)
            draft.reasons.append(f"Held at {kept}, as up to {outlook.at_most - outlook.expected} may still be waiting.")
    _raise_answer(draft, size, unclamped, is_wanted=bool(number or draft.current))


def _raise_answer(draft: Draft, size: int, unclamped: int, *, is_wanted: bool) -> None:
    """Makes the size the policy's own answer, so that the later stages and the cordons treat it as they would that."""
    recommendation = draft.recommendation
    answer = recommendation.answer
    fault = recommendation.fault
    draft.is_wanted |= is_wanted
    if answer:
        needs = tuple(need.with_more(draft.outlook.unit, draft.outlook.at_most) for need in answer.needs)
        draft.needs = needs
        if size == answer.replicas and unclamped == answer.unclamped:
            return
        answer = replace(answer, replicas=size, unclamped=unclamped)
    else:
        maximum = draft.autoscaler.spec.max_replicas
        if unclamped <= draft.current or (maximum is not None and maximum < draft.current):
            return
        # It is only a floor, so nothing that follows shrinks the target on its account.
        fault = recommendation.error or "no schedule applies"
        answer = Answer(size, unclamped, "", () if recommendation.active else ("No schedule applies.",))
    draft.recommendation = replace(recommendation, answer=answer, fault=fault)
    draft.size = draft.bounded = size


def _explain(outlook: Outlook, size: _Size, before: int) -> list[str]:
    noun = "player" if outlook.unit else "request"
    who = []
    if outlook.waiting:
        who.append(f"{counted(outlook.waiting, noun)} waiting")
    if outlook.expected:
        who.append(f"{counted(outlook.expected, noun)} expected")
    needs = f"With {' and '.join(who)}, it takes {counted(size.seated, 'server')} to seat everybody"
    reasons = []
    if outlook.passed_over:
        reasons.append(f"Those who wait have left {counted(outlook.passed_over, 'free slot')} unused.")
    if outlook.overdue:
        reasons.append(f"Not counted on: {counted(len(outlook.overdue), 'server')} whose start is far overdue.")
    if size.unclamped <= before:
        reasons.append(f"{needs}, which {before} covers.")
    elif size.unclamped > size.seated:
        reasons.append(f"{needs}, and {size.unclamped} with the buffer.")
    else:
        reasons.append(f"{needs}.")
    allowed = max(size.servers, before)
    if size.is_unbounded and allowed < size.unclamped:
        reasons.append(f"Without spec.maxReplicas, reports add at most {MAX_UNBOUNDED}, which makes {allowed}.")
    elif allowed < size.unclamped:
        reasons.append(f"The policy's maximum cuts {size.unclamped} to {allowed}.")
    return reasons


def _ceiling(size: int, glance: Glance) -> int | None:
    outlook = glance.outlook
    if not outlook.at_most:
        return size
    spec = glance.autoscaler.spec
    # The totals show neither which servers have the free slots, nor how many servers the players would fill.
    if outlook.unit and (outlook.parties or len(spec.policy.nodes) > 1 or RESERVED in glance.snapshot.members.states):
        return None
    sizer = _Sizer(spec, glance.inputs, glance.snapshot, glance.answer, outlook)
    number = outlook.waiting + outlook.expected
    if number:
        size = max(size, sizer.size_for(number).servers)
    if outlook.at_most > number and size < glance.inputs.current:
        size = max(size, min(glance.inputs.current, sizer.size_for(outlook.at_most).servers))
    return size


# The Scaler reuses a step only for the same outlook.
STAGE = Stage(waiting, may_answer=True, ceiling=_ceiling, is_occasional=True, reusable=True)
