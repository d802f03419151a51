"""Calls the allocator for tickets that have an Idempotency-Key, so that a retry gets the server of a lost answer.

A stamped request finds that server by itself. Two kinds of ticket need a *lookup*, which is a call that can find
nothing else: one that waits in line, whose stamp would lapse before its turn, and one that changes a counter.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from autoscaler.gateway.line.tickets import Ticket
from autoscaler.gateway.messages import Message, Reply, Result
from autoscaler.gateway.stamps import STAMP_SECONDS, lookup, stamped

# The size of the allocator's own queue. Over REST, each call in flight takes a connection.
_MAX_LOOKUPS = 100


class Recovery:
    def __init__(self, call: Callable[[Message], Awaitable[Reply]], time_of_day: Callable[[], float]) -> None:
        self._call = call
        self._time_of_day = time_of_day
        self._loop = asyncio.get_running_loop()
        self._turns = asyncio.Semaphore(_MAX_LOOKUPS)
        self._tasks: dict[Ticket, asyncio.Task[None]] = {}
        self._in_flight: dict[Ticket, asyncio.Task[Reply | None]] = {}
        # When an answer may last have been lost: by the process before this one, or in a call that failed.
        self._lost_at = self._loop.time()

    async def allocate(self, ticket: Ticket, message: Message) -> Reply:
        request = ticket.queue.request
        # The allocator hides a server while it writes to it. A call beside the lookup would take a second one.
        if ticket in self._in_flight:
            reply = await self._in_flight[ticket]
        elif not request.is_repeatable and self._loop.time() < self._lost_at + STAMP_SECONDS:
            # This costs a round of the allocator, so it is done only when there is reason to.
            reply = await self._look_up(ticket, message)
        else:
            reply = None
        if reply and reply.result is not Result.NONE_FREE:
            return reply
        with suppress(ValueError):  # The allocator says what is wrong with it.
            message = stamped(message, request, ticket.key, self._time_of_day())
        reply = await self._call(message)
        if reply.result is Result.FAILED:
            self._lost_at = self._loop.time()
        return reply

    def search(self, ticket: Ticket, message: Message, on_found: Callable[[Reply], None]) -> None:
        """Looks, in the background, for a server that a ticket in line has already."""
        if ticket not in self._tasks:
            self._tasks[ticket] = self._loop.create_task(self._search(ticket, message, on_found))

    def close(self) -> None:
        for task in self._tasks.values():
            task.cancel()

    async def _search(self, ticket: Ticket, message: Message, on_found: Callable[[Reply], None]) -> None:
        lapses_at = self._loop.time() + STAMP_SECONDS
        try:
            async with self._turns:
                if ticket.called_at is not None or ticket not in ticket.queue.waiting or self._loop.time() > lapses_at:
                    return
                self._in_flight[ticket] = self._loop.create_task(self._look_up(ticket, message))
                reply = await self._in_flight[ticket]
            if reply and reply.result is Result.ALLOCATED:
                on_found(reply)
        finally:
            del self._tasks[ticket]
            self._in_flight.pop(ticket, None)

    async def _look_up(self, ticket: Ticket, message: Message) -> Reply | None:
        if ticket.queue.request.multi_cluster:
            return None  # Its server may be in any cluster, and a refusal is only the last one's.
        try:
            message = lookup(message, ticket.queue.request, ticket.key, self._time_of_day())
        except ValueError:
            return None
        return await self._call(message)
