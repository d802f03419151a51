"""Compares each callout's answer with its earlier ones, since a bare number does not say what it is for.

Only the earlier answers tell a callout's usual buffer from servers that it wants for players who wait.
"""

from collections import deque
from dataclasses import dataclass, field

from crds.base import FieldPath
from crds.fleetautoscaler import FleetAutoscaler
from policies.rules.callout import size_asked
from policies.rules.evaluation import callouts_in
from policies.rules.replies import Failure, Question, Replies

# The usual buffer is the smallest of this long, since a callout may hear of a queue before any report does.
_USUAL_SECONDS = 300.0


@dataclass(slots=True)
class _Answers:
    # Its last answer, if nothing was in use then, and whether the target had no servers.
    idle: int | None = None
    was_empty: bool = False
    # Its first answer when the target last became empty, if nothing has been in use since.
    when_emptied: int = 0
    # What it answered before it asked for more, until those servers are Ready.
    raised_from: int | None = None
    # Recent times and spare servers, each with fewer spare than all that follow it.
    lows: deque[tuple[float, int]] = field(default_factory=deque)


class CalloutMemory:
    def __init__(self) -> None:
        # Whether a callout has raised its answer for an idle target, whose servers for that have yet to be tried.
        self.asks_for_more = False
        self.usual_spare = 0
        self._answers: dict[FieldPath, _Answers] = {}

    def note(
        self, autoscaler: FleetAutoscaler, question: Question, replies: Replies, now: float, *, anybody_waits: bool
    ) -> None:
        self.asks_for_more = False
        spares = []
        for node in callouts_in(autoscaler.spec.policy):
            if node.path not in replies:
                continue
            answers = self._answers.get(node.path)
            if answers is None:
                answers = self._answers[node.path] = _from_status(autoscaler)
            reply = replies[node.path]
            if not isinstance(reply, Failure):
                size = size_asked(node, reply, question.status["replicas"])
                _follow_idle(answers, size, question)
                if node.policy.type != "Prometheus":  # That has its buffer in its settings.
                    _follow_spare(answers, max(0, size - question.in_use), now, anybody_waits=anybody_waits)
                    spares += [answers.lows[0][1]] if answers.lows else []
            self.asks_for_more |= answers.raised_from is not None
        self.usual_spare = max(spares, default=0)


def _from_status(autoscaler: FleetAutoscaler) -> _Answers:
    """The status of a sleeping target has the policy's last answer, so a restart neither wakes it nor misses a rise."""
    stored = autoscaler.status.get("unclampedReplicas") if autoscaler.was_asleep else None
    return _Answers(stored, was_empty=True) if isinstance(stored, int) else _Answers()


def _follow_idle(answers: _Answers, size: int, question: Question) -> None:
    is_empty = not question.status["replicas"]
    before = answers.idle
    if question.in_use:
        before = answers.raised_from = None
        answers.when_emptied = 0
    elif is_empty and not answers.was_empty:
        # Some callouts ask more of an empty target than of an idle one. That wakes it once, and not for ever.
        before = None if before is None else max(before, answers.when_emptied)
        answers.when_emptied = size
    answers.idle = None if question.in_use else size
    answers.was_empty = is_empty

    if answers.raised_from is not None and (size <= answers.raised_from or question.status["readyReplicas"]):
        answers.raised_from = None
    if before is not None and size > before and answers.raised_from is None:
        answers.raised_from = before


def _follow_spare(answers: _Answers, spare: int, now: float, *, anybody_waits: bool) -> None:
    """While anybody waits the answer may include them, so it can only lower the usual buffer."""
    lows = answers.lows
    if anybody_waits and not (lows and spare < lows[0][1]):
        return
    while lows and lows[-1][1] >= spare:
        lows.pop()
    lows.append((now, spare))
    while lows[0][0] < now - _USUAL_SECONDS:
        lows.popleft()
