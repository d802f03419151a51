"""Runs the line on the event loop, between the clients and the allocator.

Nothing here may stop a request from being forwarded. If the cluster side raises, the request is held but not counted.
If the line raises, it is replaced by an empty one, and each request that has no call in flight is forwarded once.
"""

import asyncio
import logging
import math
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Protocol

from autoscaler.gateway.demand import NEVER, UNCOUNTED, Cluster, Figures, Route
from autoscaler.gateway.line.effects import Answer, Call, Effect, Ended, Follow, NotHeld, Unclaimed, Withdraw
from autoscaler.gateway.line.line import Limits, Line
from autoscaler.gateway.line.tickets import Attempt, Ticket
from autoscaler.gateway.messages import USUAL_REFUSAL, Message, Reply, Result
from autoscaler.gateway.metrics import Metrics
from autoscaler.gateway.rare_warning import RareWarning
from autoscaler.gateway.reading import NAME_HEADER, read, server_name
from autoscaler.gateway.recovery import Recovery
from autoscaler.gateway.replays import Replays
from autoscaler.gateway.request import Request
from autoscaler.kube.resources import ObjectKey
from crds.parsing.durations import parse_duration
from crds.parsing.text import excerpt
from policies.shortages.waits import bucket_of

log = logging.getLogger(__name__)
# With this header or metadata, a request asks to be held for less than --max-wait.
MAX_WAIT_HEADER = "fleetscale-max-wait"
# A refusal is sent this share of a client's time before its deadline, up to so many seconds.
_ANSWER_SHARE = 0.1
_ANSWER_SECONDS = 0.25
_REROUTE_SECONDS = 1
# A retry on an open connection is read sooner than the close of the old one, usually by a few milliseconds.
_HANG_UP_SECONDS = 0.03
_INTERNAL = 13
_UNSHARED_HEADERS = ("set-cookie", "date")
_ENDINGS = {Result.ALLOCATED: "allocated", Result.NONE_FREE: "refused", Result.CONTENTION: "refused"}

Send = Callable[[Reply], Awaitable[None]]


class Upstream(Protocol):
    async def call(self, message: Message, timeout: float | None = None) -> Reply:
        """Sends a message once. A failure is returned, not raised."""

    def error(self, result: Result, code: int, text: str) -> Reply:
        """Writes an error as the allocator would in this protocol."""


class Driver:
    """Answers clients' calls, and gives the cluster side its `Demand`."""

    def __init__(
        self,
        upstreams: Mapping[str, Upstream],
        limits: Limits,
        max_wait: float,
        metrics: Metrics,
        time_of_day: Callable[[], float] = time.time,
    ) -> None:
        self.cluster: Cluster | None = None
        self.has_room: Callable[[], bool] = lambda: True
        self.line = Line(limits)
        self.is_closed = False
        self._upstreams = upstreams
        self._limits = limits
        self._max_wait = max_wait
        self._metrics = metrics
        self._loop = asyncio.get_running_loop()
        self._alarm: asyncio.TimerHandle | None = None
        # An answer of None means that the line failed, and that the request is still to be forwarded.
        self._answers: dict[Attempt, asyncio.Future[Reply | None]] = {}
        self._calls: dict[asyncio.Task[None], Ticket] = {}
        self._refusals: dict[str, Reply] = {}
        self._replays = Replays()
        self._recovery = Recovery(partial(self._call_upstream, timeout=None), time_of_day)
        self._served: defaultdict[ObjectKey, Counter[int]] = defaultdict(Counter)
        self._gave_up: defaultdict[ObjectKey, Counter[int]] = defaultdict(Counter)
        self._warnings = {
            "line": RareWarning("The gateway has a fault, so requests may be forwarded without being held"),
            "cluster": RareWarning("The cluster side failed, so requests may not be counted"),
        }

    async def allocate(self, message: Message, client: bytes, timeout: float | None, send: Send | None = None) -> Reply:
        """Answers an allocation request, whose deadline is `timeout` away. Cancel this if the client hangs up.

        If the protocol can tell that an answer was not delivered, it passes a `send` that raises in that case.
        """
        ending = "hung_up"
        attempt = self._attempt(message, client, timeout)
        try:
            reply = await self._reply_to(attempt, message, timeout)
            try:
                if send:
                    await send(reply)
            except BaseException:
                if attempt:
                    self._take_back(attempt, reply)
                raise
            ending = _ENDINGS.get(reply.result, "failed")
        finally:
            self._metrics.requests[message.protocol, ending].inc()
        return reply

    async def keep_routes_fresh(self) -> None:
        while True:
            await asyncio.sleep(_REROUTE_SECONDS)
            self._tell(lambda line, now: line.reroute(self._route, now))

    def held(self, protocol: str) -> int:
        tickets = (attempt.ticket for attempt in self._answers if attempt.message.protocol == protocol)
        return sum(1 for ticket in tickets if ticket and ticket.has_waited)

    def close(self) -> None:
        self.is_closed = True
        self._tell(Line.close)

    async def finish(self, timeout: float) -> None:
        """Waits for the calls in flight, and names the servers that nobody came back for."""
        if self._calls:
            await asyncio.wait(self._calls, timeout=timeout)
        for call in self._calls:
            call.cancel()
        self._recovery.close()
        if self._alarm:
            self._alarm.cancel()
        for reply in self.line.unclaimed():
            self._do(Unclaimed(reply))

    def autoscalers(self) -> Iterable[ObjectKey]:
        return self.line.autoscalers() | self._served.keys() | self._gave_up.keys()

    def figures(self, autoscaler: ObjectKey) -> Figures:
        return replace(
            self.line.figures(autoscaler, self._loop.time()),
            served=dict(self._served.get(autoscaler, {})),
            gave_up=dict(self._gave_up.get(autoscaler, {})),
        )

    def forget(self, autoscaler: ObjectKey) -> None:
        self._served.pop(autoscaler, None)
        self._gave_up.pop(autoscaler, None)

    def servers_came(self, autoscaler: ObjectKey) -> None:
        self.line.servers_came(autoscaler)

    def _attempt(self, message: Message, client: bytes, timeout: float | None) -> Attempt | None:
        try:
            reading = read(message, client)
        except Exception as error:
            self._note_fault("line", error)
            return None
        if reading is None:
            return None
        now = self._loop.time()
        hold_until = now + min(self._max_wait, _asked_wait(message))
        answer_by = math.inf if timeout is None else now + timeout - min(timeout * _ANSWER_SHARE, _ANSWER_SECONDS)
        is_named = bool(message.header(NAME_HEADER))
        return Attempt(reading.key, reading.request, message, hold_until, answer_by, self.has_room(), is_named)

    async def _reply_to(self, attempt: Attempt | None, message: Message, timeout: float | None) -> Reply:
        if attempt is None:
            reply = await self._call_upstream(message, timeout)
            if reply.result.is_refusal:
                self._metrics.not_held[NotHeld.UNREADABLE,].inc()
            return reply
        if attempt.is_named and (served := self._replays.get(attempt.key, self._loop.time())):
            return served
        return await self._wait_in_line(attempt) or await self._call_upstream(message, timeout)

    async def _wait_in_line(self, attempt: Attempt) -> Reply | None:
        if self.line.may_overtake_a_hang_up(attempt):
            await asyncio.sleep(_HANG_UP_SECONDS)
        answer: asyncio.Future[Reply | None] = self._loop.create_future()
        self._answers[attempt] = answer
        arrived_at = self._loop.time()
        self._tell(lambda line, now: line.arrive(attempt, self._route(attempt.request), now))
        line = self.line
        ticket = attempt.ticket
        is_held = ticket and ticket.called_at is None and not answer.done()
        # A ticket that is new here may be the retry of a call that another replica lost.
        if ticket and attempt.is_named and is_held and (ticket.since >= arrived_at or ticket.has_failed):
            self._recovery.search(ticket, attempt.message, partial(self._found, ticket, line))
        try:
            return await answer
        except asyncio.CancelledError:
            if self._answers.pop(attempt, None) is None:
                self._take_back(attempt, None if answer.cancelled() else answer.result())
            elif line is self.line:
                self._tell(lambda line, now: line.hang_up(attempt, now))
            raise

    def _found(self, ticket: Ticket, line: Line, reply: Reply) -> None:
        if line is self.line:
            self._tell(lambda line, now: line.found(ticket, reply, now))

    def _route(self, request: Request) -> Route:
        # A multi-cluster refusal is the last cluster's alone: an earlier one may have allocated, and then timed out.
        if request.multi_cluster or not request.namespace or all(selector.allocated for selector in request.selectors):
            return NEVER
        try:
            return self.cluster.route(request) if self.cluster else UNCOUNTED
        except Exception as error:
            self._note_fault("cluster", error)
            return UNCOUNTED

    def _tell(self, event: Callable[[Line, float], None] | None = None) -> None:
        """Gives the line an event, and does what follows from it."""
        now = self._loop.time()
        try:
            if event:
                event(self.line, now)
            for effect in self.line.step(now):
                self._do(effect)
            self._set_alarm(self.line.wake_at)
        except Exception as error:
            self._note_fault("line", error)
            self._replace_line(now)
        if self.line.changed:
            changed = list(self.line.changed)
            self.line.changed.clear()
            try:
                if self.cluster:
                    self.cluster.waiting_changed(changed)
            except Exception as error:
                self._note_fault("cluster", error)

    def _set_alarm(self, moment: float) -> None:
        if self._alarm and self._alarm.when() <= moment:
            return
        if self._alarm:
            self._alarm.cancel()
        # The loop may ring a little early, and the line would then ask for the same moment again.
        self._alarm = self._loop.call_at(moment + 1e-5, self._ring) if moment < math.inf else None

    def _ring(self) -> None:
        self._alarm = None
        self._tell()

    def _do(self, effect: Effect) -> None:
        match effect:
            case Call(ticket, message):
                call = self._loop.create_task(self._call_for(ticket, message, self.line))
                self._calls[call] = ticket
                call.add_done_callback(self._calls.pop)
            case Withdraw(ticket):
                for call, called_for in self._calls.items():
                    if called_for is ticket:
                        call.cancel()
            case Answer(attempt, reply, not_held):
                if not_held:
                    self._metrics.not_held[not_held,].inc()
                self._answer(attempt, reply or self._refusal(attempt.message.protocol))
            case Follow(earlier, later):
                self._answers[later].add_done_callback(partial(self._pass_answer_to, earlier))
            case Ended(autoscaler, wait, is_served):
                (self._metrics.served if is_served else self._metrics.gave_up).observe(wait)
                if autoscaler:
                    (self._served if is_served else self._gave_up)[autoscaler][bucket_of(wait)] += 1
            case Unclaimed(reply):
                self._metrics.unclaimed.inc()
                name = excerpt(server_name(reply))
                log.warning("GameServer %s was allocated for a client that hung up, and did not ask again", name)

    def _pass_answer_to(self, earlier: Attempt, answer: asyncio.Future[Reply | None]) -> None:
        reply = None if answer.cancelled() else answer.result()
        self._answer(earlier, reply or self._refusal(earlier.message.protocol))

    def _answer(self, attempt: Attempt, reply: Reply | None) -> None:
        if attempt.is_named and attempt.ticket and reply and reply.result is Result.ALLOCATED:
            self._replays.add(attempt.key, reply, self._loop.time())
        answer = self._answers.pop(attempt, None)
        if answer and not answer.done():
            answer.set_result(reply)
        else:
            self._loop.call_soon(self._take_back, attempt, reply)

    def _take_back(self, attempt: Attempt, reply: Reply | None) -> None:
        if attempt.ticket and reply and reply.result is Result.ALLOCATED:
            self._replays.discard(attempt.key)  # The line now keeps it, and has to see the retry.
            self._tell(lambda line, now: line.undelivered(attempt, reply, now))

    async def _call_for(self, ticket: Ticket, message: Message, line: Line) -> None:
        # The call has no deadline and outlives its client, unless the line withdraws it. Cancelling it would not stop
        # an allocation that has begun, and only its answer can say which server to keep for the retry.
        if message.header(NAME_HEADER):
            reply = await self._recovery.allocate(ticket, message)
        else:
            reply = await self._call_upstream(message, None)
        attempt = ticket.attempt
        if line is self.line:
            self._tell(lambda line, now: line.answered(ticket, reply, now))
        if line is not self.line and attempt and attempt in self._answers:
            self._answer(attempt, reply)

    async def _call_upstream(self, message: Message, timeout: float | None) -> Reply:
        upstream = self._upstreams[message.protocol]
        try:
            reply = await upstream.call(message, timeout)
        except Exception as error:
            self._note_fault("line", error)
            reply = upstream.error(Result.FAILED, _INTERNAL, f"the gateway's call to the allocator failed: {error!r}")
        self._metrics.calls[message.protocol, reply.result].inc()
        if reply.result is Result.NONE_FREE or (reply.result.is_refusal and message.protocol not in self._refusals):
            self._refusals[message.protocol] = reply
        return reply

    def _refusal(self, protocol: str) -> Reply:
        """Returns the allocator's latest refusal, for a request that waited behind others and had none of its own."""
        if latest := self._refusals.get(protocol):
            shared = tuple(header for header in latest.headers if header[0].lower() not in _UNSHARED_HEADERS)
            return replace(latest, headers=shared)
        # A queue is short only after a refusal in one protocol or the other, or after a failure.
        other = next(iter(self._refusals.values()), USUAL_REFUSAL)
        return self._upstreams[protocol].error(other.result, other.code, other.text)

    def _replace_line(self, now: float) -> None:
        self.line = Line(self._limits)
        if self.is_closed:
            self.line.close(now)
        in_flight = {ticket.attempt for call, ticket in self._calls.items() if not call.done()}
        for attempt in self._answers.keys() - in_flight:
            self._answer(attempt, None)

    def _note_fault(self, part: str, error: Exception) -> None:
        self._metrics.faults[part,].inc()
        self._warnings[part].log(error, with_trace=True)


def _asked_wait(message: Message) -> float:
    text = message.header(MAX_WAIT_HEADER)
    try:
        return parse_duration(text) if text else math.inf
    except ValueError:
        return 0  # The client meant to set a limit, and not to hold it is what the allocator does.
