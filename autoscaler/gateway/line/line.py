"""Takes each ticket from its first attempt to its end."""

import heapq
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

from autoscaler.gateway.demand import Figures, Route
from autoscaler.gateway.line.effects import Answer, Call, Effect, Ended, Follow, NotHeld, Unclaimed, Withdraw
from autoscaler.gateway.line.pacer import Pacer
from autoscaler.gateway.line.patience import Patience
from autoscaler.gateway.line.retries import Predecessors, Twins
from autoscaler.gateway.line.tickets import Attempt, Queue, Ticket
from autoscaler.gateway.messages import Reply, Result
from autoscaler.gateway.request import Request
from autoscaler.kube.resources import ObjectKey

# How long a server is kept for a client that hung up. A game may shut down if nobody joins it, so this is not long.
KEEP_SERVER_SECONDS = 15.0
# The line outlasts a restart of the allocator. After this long, clients are told that it can't be reached.
_OUTAGE_SECONDS = 10.0
# A client that won't wait is still refused no sooner than the allocator would, on average. Sooner, a loop of retries
# would spin, and a burst of tickets that look alike would seem to be one ticket's retries.
_USUAL_CALL_SECONDS = 0.25
# An older call has had its turn in the allocator's batch. Only its answer can say which server it got.
_QUEUED_SECONDS = 0.5
_SHORTEST_WAIT = 0.001
# So many of each kind of request still count when the gateway is full, so that one fleet's line hides no other's.
_COUNTED_WHEN_FULL = 100
# Learning when clients hang up costs a few servers, so for this many queues it is kept from one shortage to the next.
_PATIENCE_KEPT = 16


@dataclass(frozen=True)
class Limits:
    max_held: int = 10_000  # Twice as many again may be remembered while their clients are away.
    max_bytes: int = 32 << 20
    retry_window: float = 5.0  # A client that is away for longer has given up.


class Line:
    """After each event, and at `wake_at`, the driver calls `step` and does what it returns."""

    def __init__(self, limits: Limits) -> None:
        self.held = 0
        self.held_bytes = 0
        self.changed: set[ObjectKey] = set()  # The autoscalers whose `waiting` changed. The driver empties it.
        self._limits = limits
        self._waiting = 0
        self._is_closed = False
        self._queues: dict[Request, Queue] = {}
        self._twins: dict[bytes, Twins] = {}
        self._predecessors: dict[Queue, Predecessors] = {}
        self._patience: dict[Request, Patience] = {}
        self._pacer = Pacer()
        self._places = itertools.count()
        self._timers: list[tuple[float, int, Ticket]] = []
        self._effects: list[Effect] = []

    @property
    def wake_at(self) -> float:
        return min(self._timers[0][0] if self._timers else math.inf, self._pacer.wake_at)

    def step(self, now: float) -> list[Effect]:
        while self._timers and self._timers[0][0] <= now:
            due_at, _, ticket = heapq.heappop(self._timers)
            if ticket.due_at == due_at:
                ticket.due_at = math.inf
                self._time_out(ticket, now)
        for ticket in self._pacer.due(now):
            self._call(ticket, now)
        effects = self._effects
        self._effects = []
        return effects

    def may_overtake_a_hang_up(self, attempt: Attempt) -> bool:
        """Whether this may be the retry of a ticket in line. If it came first, it would get a call of its own."""
        twins = self._twins.get(attempt.key)
        # A client with a deadline is refused in time, and so has no need to hang up.
        if twins is None or attempt.is_named or attempt.answer_by < math.inf:
            return False
        return any(ticket.attempt and ticket.has_waited for ticket in twins.tickets)

    def arrive(self, attempt: Attempt, route: Route, now: float) -> None:
        twins = self._twins.get(attempt.key)
        if twins and attempt.is_named:
            self._supersede(twins, attempt, now)
        ticket = twins.claim(now, self._limits.retry_window) if twins else None
        if ticket is None:
            ticket = self._new_ticket(attempt, route, now)
        elif ticket.has_hung_up:
            ticket.queue.patience.came_back(now - ticket.left_at)
        if not ticket.is_named and (predecessors := self._predecessors.get(ticket.queue)):
            predecessors.arrive(ticket, now, self._limits.retry_window)
        self._attach(ticket, attempt)
        if ticket.server:
            self._serve(ticket, ticket.server, now)
        elif ticket.called_at is not None:
            return  # The call that its last attempt left behind answers this one.
        elif twins and (served := twins.with_server()):
            self._offer_to_twin(served, ticket, now)
        elif self._is_closed or not route.hold or self._pacer.may_call_at_once(ticket, attempt, now):
            self._call(ticket, now)
        else:
            attempt.hold_until = max(attempt.hold_until, now + _USUAL_CALL_SECONDS)
            self._hold(ticket, None, now)

    def hang_up(self, attempt: Attempt, now: float) -> None:
        ticket = attempt.ticket
        if ticket is None or ticket.attempt is not attempt:
            return
        twins = self._twins[ticket.key]
        retry = twins.early_retry_of(ticket, now)
        self._leave(ticket, now)
        ticket.has_hung_up = True
        ticket.queue.patience.hung_up(now)
        if retry and retry.attempt:
            ticket.queue.patience.came_back(0)
            later = retry.attempt
            self._remove(retry, now)
            twins.come_back(ticket)
            self._attach(ticket, later)
            if ticket.called_at is None:
                self._hold(ticket, None, now)
            return
        self._await_successor(ticket, now)
        given_up_at = now + ticket.queue.patience.retry_seconds
        if self._may_withdraw(ticket, given_up_at):
            self._set_timer(ticket, given_up_at)

    def answered(self, ticket: Ticket, reply: Reply, now: float) -> None:
        queue = ticket.queue
        called_at = ticket.called_at
        assert called_at is not None
        ticket.called_at = None
        queue.called.remove(ticket)
        if reply.result is Result.ALLOCATED:
            self._pacer.served(queue, called_at, now)
            self._allocated(ticket, reply, now)
        elif reply.result.is_refusal:
            self._pacer.refused(queue, called_at, now)
            self._hold(ticket, reply, now)
        elif reply.result is Result.UNREACHABLE and ticket.has_waited and now < queue.refused_at + _OUTAGE_SECONDS:
            self._pacer.pause(queue, called_at)
            self._hold(ticket, None, now)
        else:
            if reply.result is Result.UNREACHABLE:
                self._pacer.let_flow(queue)
            else:
                self._failed(ticket, called_at)
            self._turn_away(ticket, reply, None, now)

    def found(self, ticket: Ticket, reply: Reply, now: float) -> None:
        """Gives a waiting ticket a server that was allocated for it earlier, in a call whose answer was lost."""
        if ticket in ticket.queue.waiting and ticket.called_at is None:
            self._allocated(ticket, reply, now)

    def undelivered(self, attempt: Attempt, reply: Reply, now: float) -> None:
        """Takes back a server whose client hung up after the line had answered, but before the answer was sent."""
        ticket = attempt.ticket
        assert ticket
        self._twins.setdefault(ticket.key, Twins()).tickets[ticket] = None
        ticket.server = reply
        self._leave(ticket, now)
        self._offer_to_twin(ticket, self._twins[ticket.key].first_held(), now)

    def servers_came(self, autoscaler: ObjectKey) -> None:
        self._pacer.servers_came(autoscaler)

    def reroute(self, route_of: Callable[[Request], Route], now: float) -> None:
        """Asks again whom the waiting requests are for, and refuses those that no new server could satisfy now."""
        for queue in list(self._queues.values()):
            route = route_of(queue.request)
            if route == queue.route:
                continue
            self._note_change(queue)
            queue.route = route
            self._note_change(queue)
            if not route.hold:
                for ticket in list(queue.waiting):
                    self._stop_waiting(ticket, now)
                    if ticket.called_at is None:
                        self._turn_away(ticket, None, NotHeld.NO_NEW_SERVER, now)

    def close(self, now: float) -> None:
        """Refuses all that are held, and holds no more. Calls in flight are still answered."""
        self._is_closed = True
        for queue in list(self._queues.values()):
            for ticket in list(queue.waiting):
                if ticket.attempt and ticket.called_at is None:
                    self._turn_away(ticket, None, NotHeld.STOPPING, now)

    def unclaimed(self) -> list[Reply]:
        """Returns the servers that are kept for clients that hung up."""
        return [ticket.server for twins in self._twins.values() for ticket in twins.away if ticket.server]

    def autoscalers(self) -> set[ObjectKey]:
        return {queue.route.autoscaler for queue in self._queues.values() if queue.waiting and queue.route.autoscaler}

    def figures(self, autoscaler: ObjectKey, now: float) -> Figures:
        """Returns who waits for an autoscaler, with no totals."""
        since = {
            queue: [ticket.since for ticket in queue.waiting if not ticket.is_replaced]
            for queue in self._queues.values()
            if queue.waiting and queue.route.autoscaler == autoscaler
        }
        oldest = {queue: min(times) for queue, times in since.items() if times}
        return Figures(
            waiting=sum(len(times) * queue.route.units for queue, times in since.items()),
            longest_wait=now - min(oldest.values(), default=now),
            requests={queue.request: len(since[queue]) for queue in sorted(oldest, key=oldest.__getitem__)},
        )

    def _supersede(self, twins: Twins, later: Attempt, now: float) -> None:
        """Lets go of a named ticket's earlier attempt. Its client hedges, or has hung up without our seeing it."""
        for ticket in twins.tickets:
            if ticket.attempt:
                ticket.attempt.ticket = None
                self._effects.append(Follow(ticket.attempt, later))
                self._leave(ticket, now)

    def _failed(self, ticket: Ticket, called_at: float) -> None:
        if ticket.queue.held:
            self._pacer.pause(ticket.queue, called_at)  # Don't spend the whole line on an allocator that fails.
        if ticket.has_failed:
            # The request itself may be invalid. At the head of the line, its retries would use up every probe.
            ticket.place = next(self._places)
        ticket.has_failed = True

    def _new_ticket(self, attempt: Attempt, route: Route, now: float) -> Ticket:
        queue = self._queues.get(attempt.request)
        if queue is None:
            patience = self._patience.pop(attempt.request, None) or Patience()
            queue = self._queues[attempt.request] = Queue(attempt.request, route, patience)
        attempt.request = queue.request  # A long line then keeps one copy.
        queue.tickets += 1
        ticket = Ticket(attempt.key, queue, next(self._places), now, attempt.is_named)
        self._twins.setdefault(attempt.key, Twins()).tickets[ticket] = None
        return ticket

    def _attach(self, ticket: Ticket, attempt: Attempt) -> None:
        ticket.attempt = attempt
        ticket.stands_in = False
        ticket.successor = None
        ticket.has_hung_up = False
        ticket.due_at = math.inf
        attempt.ticket = ticket

    def _detach(self, ticket: Ticket) -> None:
        ticket.attempt = None
        ticket.due_at = math.inf
        ticket.queue.release(ticket)
        if ticket.held_bytes is not None:
            self.held -= 1
            self.held_bytes -= ticket.held_bytes
            ticket.held_bytes = None

    def _call(self, ticket: Ticket, now: float) -> None:
        assert ticket.attempt
        ticket.queue.release(ticket)
        ticket.queue.called.add(ticket)
        ticket.called_at = now
        self._effects.append(Call(ticket, ticket.attempt.message))

    def _may_withdraw(self, ticket: Ticket, at: float) -> bool:
        """Whether nobody is expected to want the server that a ticket's call may bring.

        A call that is cancelled while its server is being written strands that server. So a call is kept if its client
        may come back, or if a twin could take the server.
        """
        if ticket.called_at is None or at > ticket.called_at + _QUEUED_SECONDS:
            return False
        request = ticket.queue.request
        if ticket.is_named and (request.multi_cluster or not request.is_repeatable):
            return False  # A late retry would not find that server by its stamp.
        is_gone = ticket.has_hung_up and ticket.queue.patience.has_lost_clients
        return is_gone and ticket in ticket.queue.waiting and len(self._twins[ticket.key].tickets) == 1

    def _withdraw(self, ticket: Ticket, now: float) -> None:
        ticket.called_at = None
        ticket.queue.called.remove(ticket)
        self._effects.append(Withdraw(ticket))
        self._pacer.withdrawn(ticket.queue)
        self._turn_away(ticket, None, None, now)

    def _hold(self, ticket: Ticket, refusal: Reply | None, now: float) -> None:
        """Puts in line a ticket that has no server and no call in flight, or turns it away if it can't be held."""
        attempt = ticket.attempt
        route = ticket.queue.route
        if not route.hold:
            reason = NotHeld.MULTI_CLUSTER if ticket.queue.request.multi_cluster else NotHeld.NO_NEW_SERVER
            self._turn_away(ticket, refusal, reason, now)
            return
        is_new = ticket.held_bytes is None
        if is_new and not self._has_room(ticket):
            if len(ticket.queue.waiting) < _COUNTED_WHEN_FULL and self._waiting < 3 * self._limits.max_held:
                self._start_waiting(ticket)
            self._turn_away(ticket, refusal, NotHeld.FULL, now)
            return
        self._start_waiting(ticket)
        if attempt is None or self._is_closed:
            self._turn_away(ticket, refusal, NotHeld.STOPPING, now)
        elif attempt.ends_at <= now:
            self._turn_away(ticket, refusal, NotHeld.NO_TIME if is_new else None, now)
        else:
            if is_new:
                ticket.held_bytes = attempt.message.size
                self.held += 1
                self.held_bytes += ticket.held_bytes
            self._set_timer(ticket, attempt.ends_at)
            self._pacer.hold(ticket)

    def _has_room(self, ticket: Ticket) -> bool:
        limits = self._limits
        if not ticket.has_waited and self._waiting >= 2 * limits.max_held:
            return False
        attempt = ticket.attempt
        if attempt is None:
            return True
        fits = self.held_bytes + attempt.message.size <= limits.max_bytes
        return attempt.has_room and fits and self.held < limits.max_held

    def _turn_away(self, ticket: Ticket, reply: Reply | None, reason: NotHeld | None, now: float) -> None:
        """Ends an attempt without a server. A ticket that waits keeps its place for a retry."""
        if ticket.attempt:
            self._effects.append(Answer(ticket.attempt, reply, reason))
        if ticket not in ticket.queue.waiting:
            self._remove(ticket, now)
        elif attempt := ticket.attempt:
            self._leave(ticket, now)
            # Those who asked not to be held, or found no room, come and go too fast to count by who is here.
            if attempt.answer_by < attempt.hold_until and reason is not NotHeld.FULL:
                self._await_successor(ticket, now)
        else:
            self._set_timer(ticket, ticket.left_at + self._limits.retry_window)

    def _leave(self, ticket: Ticket, now: float) -> None:
        self._detach(ticket)
        ticket.left_at = now
        self._twins[ticket.key].leave(ticket, now)
        self._set_timer(ticket, self._keep_server_until(now) if ticket.server else now + self._limits.retry_window)

    def _await_successor(self, ticket: Ticket, now: float) -> None:
        if not ticket.is_named:
            self._predecessors.setdefault(ticket.queue, Predecessors()).leave(ticket, now)

    def _keep_server_until(self, now: float) -> float:
        return now + max(self._limits.retry_window, KEEP_SERVER_SECONDS)

    def _allocated(self, ticket: Ticket, reply: Reply, now: float) -> None:
        if ticket.attempt:
            self._serve(ticket, reply, now)
            return
        self._leave_queue(ticket, now)
        ticket.server = reply
        self._set_timer(ticket, self._keep_server_until(now))
        self._offer_to_twin(ticket, self._twins[ticket.key].first_held(), now)

    def _offer_to_twin(self, ticket: Ticket, twin: Ticket | None, now: float) -> None:
        """Gives an absent client's server to a twin that is here, whose place then waits for the absent one's retry."""
        if twin and twin.attempt and ticket.server:
            attempt = twin.attempt
            self._leave(twin, now)
            twin.stands_in = True
            self._attach(ticket, attempt)
            self._serve(ticket, ticket.server, now)

    def _serve(self, ticket: Ticket, reply: Reply, now: float) -> None:
        assert ticket.attempt
        self._effects.append(Answer(ticket.attempt, reply))
        self._tally(ticket, now, is_served=True)
        if ticket.queue.waiting:
            self._note_change(ticket.queue)  # It may have replaced one of them.
        self._remove(ticket, now)

    def _time_out(self, ticket: Ticket, now: float) -> None:
        if self._may_withdraw(ticket, now):
            self._withdraw(ticket, now)
            return
        if ticket.called_at is not None:
            return  # The call may bring a server. Its answer decides, and sets a timer again.
        if ticket.attempt:
            self._turn_away(ticket, None, None, now)
            return
        if ticket.has_hung_up:
            ticket.queue.patience.stayed_away()
        if ticket.server:
            self._effects.append(Unclaimed(ticket.server))
        # Those that a closed line sent away have gone on to another replica.
        if ticket.has_waited and not self._is_closed:
            self._tally(ticket, ticket.left_at, is_served=False)
        self._remove(ticket, now)

    def _tally(self, ticket: Ticket, ended_at: float, *, is_served: bool) -> None:
        route = ticket.queue.route
        if route.hold and not ticket.is_tallied:
            ticket.is_tallied = True
            wait = max(ended_at - ticket.since, _SHORTEST_WAIT) if ticket.has_waited else 0
            self._effects.append(Ended(route.autoscaler, wait, is_served))

    def _remove(self, ticket: Ticket, now: float) -> None:
        self._detach(ticket)
        if ticket.server is None:  # One that was kept with a server has left its queue already.
            self._leave_queue(ticket, now)
        twins = self._twins[ticket.key]
        twins.come_back(ticket)
        del twins.tickets[ticket]
        if not twins.tickets:
            del self._twins[ticket.key]

    def _leave_queue(self, ticket: Ticket, now: float) -> None:
        queue = ticket.queue
        self._stop_waiting(ticket, now)
        if predecessors := self._predecessors.get(queue):
            predecessors.come_back(ticket)
        queue.tickets -= 1
        if not queue.tickets:
            del self._queues[queue.request]
            self._predecessors.pop(queue, None)
            if queue.patience.has_lost_clients:
                self._patience[queue.request] = queue.patience
            if len(self._patience) > _PATIENCE_KEPT:
                del self._patience[next(iter(self._patience))]

    def _start_waiting(self, ticket: Ticket) -> None:
        if ticket not in ticket.queue.waiting:
            ticket.has_waited = True
            ticket.queue.waiting.add(ticket)
            self._waiting += 1
            self._note_change(ticket.queue)

    def _stop_waiting(self, ticket: Ticket, now: float) -> None:
        if ticket in ticket.queue.waiting:
            ticket.queue.waiting.remove(ticket)
            ticket.queue.patience.stopped_waiting(ticket, now)
            self._waiting -= 1
            self._note_change(ticket.queue)

    def _note_change(self, queue: Queue) -> None:
        if queue.route.autoscaler:
            self.changed.add(queue.route.autoscaler)

    def _set_timer(self, ticket: Ticket, due_at: float) -> None:
        if ticket.due_at != due_at:
            ticket.due_at = due_at
            heapq.heappush(self._timers, (due_at, next(self._places), ticket))
