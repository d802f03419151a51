"""Tells a pool what size a Schedule or expected requests will bring within a node's boot, so that nodes come first."""

from dataclasses import replace
from math import inf

import msgspec

from policies.pools.headroom import Horizon
from policies.pools.members import Claim
from policies.rules.evaluation import Evaluation, next_change
from policies.scaler.draft import Draft
from policies.scaler.stages.bounds import bounds
from policies.scaler.stages.waiting import waiting
from policies.servers import ALLOCATED
from policies.waiting.tracker import WaitingTracker

# While anything lies within the horizon, the plan is made again this often.
_REPLAN_SECONDS = 10.0
_MAX_EDGES = 16


class LookAhead:
    """Keeps its plan between steps, since finding a schedule's later windows is dear."""

    def __init__(self) -> None:
        self.replan_at = -inf
        self._horizon: Horizon | None = None
        self._size = 0

    def claim(self, draft: Draft, horizon: Horizon | None, tracker: WaitingTracker) -> Claim | None:
        """Returns a finished draft's claim, with the size that is planned."""
        if draft.now >= self.replan_at or horizon != self._horizon:
            self._horizon = horizon
            self._size = 0
            self.replan_at = inf
            if horizon and _may_grow(draft):
                self._plan(draft, horizon, tracker)
        claim = draft.claim
        if claim and draft.expected:
            claim = claim._replace(expected=max(0, min(draft.expected, claim.need - claim.waiting + claim.held)))
        if self._size <= (draft.current if draft.recommended is None else draft.recommended):
            return claim
        if claim is None:
            if draft.autoscaler.paused_directions or (draft.recommendation.failures and draft.recommendation.active):
                return None  # A claim would let the pool take servers from one that it has to leave alone.
            members = draft.recommendation.strategy.snapshot.members
            claim = Claim(max(0, draft.current - max(len(members.pinned), members.states[ALLOCATED])), 0)
        return claim._replace(planned=self._size)

    def _plan(self, draft: Draft, horizon: Horizon, tracker: WaitingTracker) -> None:
        now = draft.now
        end = now + horizon.seconds
        moments: list[float] = []
        edge = next_change(draft.autoscaler.spec.policy, now) if horizon.with_schedules else None
        while edge is not None and edge <= end and len(moments) < _MAX_EDGES:
            moments.append(edge)
            edge = next_change(draft.autoscaler.spec.policy, edge)
        next_ramp = tracker.expected.next_change(tracker.lead_seconds + horizon.seconds, now)
        if tracker.expected.due_by(end + tracker.lead_seconds, now):
            moments.append(end)
        if moments:
            self.replan_at = now + _REPLAN_SECONDS
        else:
            self.replan_at = max(now + 1, min(next_ramp, inf if edge is None else edge - horizon.seconds))
        for moment in moments:
            expected = tracker.expected.due_by(moment + tracker.lead_seconds, now)
            self._size = max(self._size, _size_at(draft, moment if horizon.with_schedules else now, expected))


def _may_grow(draft: Draft) -> bool:
    autoscaler = draft.autoscaler
    rules = autoscaler.spec.behavior.scale_up if autoscaler.spec.behavior else None
    if "scale-up" in autoscaler.paused_directions or (rules and rules.select_policy == "Disabled"):
        return False
    return autoscaler.spec.mode == "Apply" and not autoscaler.is_agones_kind


def _size_at(draft: Draft, moment: float, expected: int) -> int:
    """Returns what the policy would ask of today's servers at that time, with so many more requests to seat."""
    inputs = draft.recommendation.inputs
    if inputs is None:
        return 0
    spec = draft.autoscaler.spec
    inputs = inputs._replace(now=moment)
    answer = Evaluation(inputs, spec.failure_threshold).of(spec.policy.nodes[0]).answer
    number = draft.outlook.waiting + expected
    if not (expected or (answer and (answer.scheduled or not draft.asleep))):
        return 0
    recommendation = replace(draft.recommendation, answer=answer, inputs=inputs)
    outlook = msgspec.structs.replace(draft.outlook, expected=expected, at_most=number)
    later = Draft(draft.autoscaler, recommendation, draft.current, moment, None, None, outlook=outlook)
    later.size = answer.replicas if answer else draft.current
    waiting(later)
    bounds(later)
    return later.size
