"""Decides when to call the allocator, and for whom.

The allocator answers in batches, 500 ms apart, and says nothing of how many servers are free. So a queue that is short
of servers keeps a *probe* in each batch: calls for its first two tickets, or a few more while servers trickle in. If
any is refused, there were no more. If all are served there may be many, and the queue *flows*: it calls for a hundred
tickets and more, until one is refused. A line of any length thus costs four calls a second, and 80 servers that come
at once are handed out in two batches.

Calls go out a millisecond apart, oldest ticket first, since the allocator serves a batch in the order of arrival.
"""

import math
from bisect import bisect_right
from collections import Counter, deque
from collections.abc import Iterator, Sequence

from autoscaler.gateway.line.patience import Span
from autoscaler.gateway.line.tickets import Attempt, Queue, Ticket
from autoscaler.kube.resources import ObjectKey

_SPACING = 0.001
_TICK = 0.05
_PROBE_INTERVAL = 0.25
_PROBE_CALLS = 2
_MAX_RECENTLY_SERVED = 8
_DECAY = 0.7
# A call that takes longer than this no longer delays the next probe.
_SLOW_CALL = 2.0
# A client with less time than this for a call may not see the next probe.
_NEXT_PROBE = 0.6
# Calls in flight for a queue that flows. The allocator's HTTP/2 server takes 250 streams on a connection.
_FIRST_FLOW = 100
_MAX_FLOW = 200
# With servers free, a request waits only behind this many calls. That is more than the allocator writes in a second.
_MAX_AT_ONCE = 500
# All queues share a budget of probes, or requests that each have selectors of their own would each cost a probe.
_PROBES_PER_SECOND = 64
_PROBE_BURST = 32
_PROBES_PER_SERVER = 4


def _first_place(queue: Queue) -> int:
    return queue.held[0].place


class Pacer:
    def __init__(self) -> None:
        self._active: dict[Queue, None] = {}  # The queues that may have held tickets.
        self._sending: dict[Queue, None] = {}  # Those of them that may be allowed a call now.
        self._hints: Counter[ObjectKey] = Counter()
        self._durations: deque[float] = deque(maxlen=16)
        self._call_seconds = _TICK  # How long the next call may take.
        self._budget: float = _PROBE_BURST
        self._ticked_at = -math.inf
        self._send_at = -math.inf

    @property
    def wake_at(self) -> float:
        tick_at = self._ticked_at + _TICK if self._active else math.inf
        return min(tick_at, self._send_at) if self._sending else tick_at

    def may_call_at_once(self, ticket: Ticket, attempt: Attempt, now: float) -> bool:
        """Returns whether an attempt that has just come may go to the allocator without passing anyone."""
        queue = ticket.queue
        if not queue.is_short:
            return not queue.held and len(queue.called) < _MAX_AT_ONCE
        if not queue.held and not queue.called:
            return True
        is_hurried = self._last_call_at(attempt) < now + _NEXT_PROBE
        return is_hurried and len(queue.called) <= _PROBE_CALLS and queue.is_first(ticket)

    def hold(self, ticket: Ticket) -> None:
        queue = ticket.queue
        queue.hold(ticket)
        self._active[queue] = None
        if not queue.is_short:
            self._sending[queue] = None

    def servers_came(self, autoscaler: ObjectKey) -> None:
        if self._active:
            self._hints[autoscaler] += 1

    def served(self, queue: Queue, called_at: float, now: float) -> None:
        self._note_duration(now - called_at)
        queue.served += 1
        if queue.is_short:
            self._budget = min(self._budget + _PROBES_PER_SERVER, _MAX_FLOW)
            is_last = all(now - (other.called_at or now) > _SLOW_CALL for other in queue.called)
            if is_last and called_at >= queue.refused_at:
                queue.is_short = False
        if queue.held and not queue.is_short:
            self._sending[queue] = None

    def refused(self, queue: Queue, called_at: float, now: float) -> None:
        self._note_duration(now - called_at)
        queue.refused_at = now
        self.pause(queue, called_at)

    def pause(self, queue: Queue, called_at: float) -> None:
        """Makes no more calls for a queue until its next probe."""
        queue.is_short = True
        queue.credit = 0
        queue.probed_at = max(queue.probed_at, called_at)

    def withdrawn(self, queue: Queue) -> None:
        """Lets another ticket have the call's turn in the allocator's next batch."""
        queue.credit += 1
        self._sending[queue] = None

    def let_flow(self, queue: Queue) -> None:
        queue.is_short = False
        self._sending[queue] = None

    def due(self, now: float) -> Iterator[Ticket]:
        """Yields the tickets to call for now. The caller must move each from `held` to `called`."""
        if self._active and now >= self._ticked_at + _TICK:
            self._start_probes(now)
        # After a late wake-up, catch up on a few calls, not on all the time in which there was nothing to send.
        if self._send_at < now - _TICK:
            self._send_at = now
        while self._sending and self._send_at <= now:
            heads = [ticket for queue in self._sending if (ticket := self._next_to_send(queue, now))]
            self._sending = {ticket.queue: None for ticket in heads}
            if heads:
                first = min(heads, key=lambda ticket: ticket.place)
                first.queue.credit = max(0, first.queue.credit - 1)
                self._send_at += _SPACING
                yield first

    def _note_duration(self, seconds: float) -> None:
        # Without the limit, one stalled call would rule out the calls from which we learn that the stall is over.
        self._durations.append(min(seconds, _SLOW_CALL))
        self._call_seconds = 1.25 * max(self._durations) + _TICK

    def _last_call_at(self, attempt: Attempt) -> float:
        """Returns the last moment at which a call would still end before the client's deadline."""
        return min(attempt.hold_until, attempt.answer_by - self._call_seconds)

    def _first_callable(self, queue: Queue, now: float) -> Ticket | None:
        """Returns the oldest ticket, but puts last those who are likely to hang up during a call.

        It drops from `held` those for whom a call would come too late. They wait for their refusal.
        """
        risks = queue.patience.risks(queue.waiting, self._call_seconds, now)
        while ticket := _first_outside(risks.raised, queue, now) or _first_outside(risks.hopeless, queue, now):
            if ticket.attempt and now <= self._last_call_at(ticket.attempt):
                return ticket
            queue.release(ticket)
        return None

    def _next_to_send(self, queue: Queue, now: float) -> Ticket | None:
        ticket = self._first_callable(queue, now)
        if ticket is None:
            queue.credit = 0
        if queue.is_short:
            return ticket if queue.credit > 0 else None
        return ticket if len(queue.called) < min(_FIRST_FLOW + queue.served, _MAX_FLOW) else None

    def _start_probes(self, now: float) -> None:
        earned = _PROBES_PER_SECOND * min(now - self._ticked_at, 1)
        self._budget = max(self._budget, min(self._budget + earned, _PROBE_BURST))
        self._ticked_at = now
        self._active = {queue: None for queue in self._active if queue.held}
        by_age = sorted(self._active, key=_first_place)
        self._sending.update((queue, None) for queue in by_age if not queue.is_short)

        due = [queue for queue in by_age if _is_due(queue, now)]
        allowed = int(self._budget)
        if len(due) > allowed:
            # Half of the budget keeps the order, and half goes round, so that no queue is left untried.
            oldest = allowed // 2
            rest = sorted(due[oldest:], key=lambda queue: queue.probed_at)
            due = due[:oldest] + rest[: allowed - oldest]
        for queue in due:
            self._budget -= 1
            queue.recently_served = max(min(queue.served, _MAX_RECENTLY_SERVED), queue.recently_served * _DECAY)
            queue.served = 0
            queue.probed_at = now
            queue.credit = _PROBE_CALLS + int(2 * queue.recently_served)
            self._sending[queue] = None
        if self._hints:
            self._follow_hints(by_age)

    def _follow_hints(self, by_age: list[Queue]) -> None:
        """Adds a call for each server that the cluster has announced, in time for the allocator's next batch."""
        for queue in by_age:
            if queue.route.autoscaler and queue.route.autoscaler in self._hints:
                queue.credit = min(queue.credit + self._hints.pop(queue.route.autoscaler), _MAX_FLOW)
                self._sending[queue] = None
        self._hints.clear()


def _first_outside(spans: Sequence[Span], queue: Queue, now: float) -> Ticket | None:
    """Returns the first held ticket whose age is in none of these spans."""
    index = 0
    for youngest, oldest in reversed(spans):
        if index == len(queue.held) or now - queue.held[index].since > oldest:
            break
        index = bisect_right(queue.held, now - youngest, lo=index, key=lambda ticket: ticket.since)
    return queue.held[index] if index < len(queue.held) else None


def _is_due(queue: Queue, now: float) -> bool:
    interval = _SLOW_CALL if queue.called else _PROBE_INTERVAL
    return queue.is_short and now >= queue.probed_at + interval
