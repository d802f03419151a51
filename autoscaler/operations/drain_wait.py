"""Repeats a drain's rounds until the node is free, and outlasts a restart of the API server meanwhile."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import NamedTuple

from autoscaler.kube.conditional import is_final
from autoscaler.kube.resources import ClusterError
from autoscaler.operations.cordon import FoundServer, Operator
from autoscaler.operations.drain import Drainer
from autoscaler.operations.refusal import Refused


class DrainProgress(NamedTuple):
    """Says how a drain stands after a round that has not freed the node."""

    seconds: float
    # The servers that keep the node in use, each with the reason.
    remaining: list[tuple[FoundServer, str]]
    # Why the round failed, if it did. The next one tries again.
    error: ClusterError | None


class NodeDrain:
    def __init__(self, operator: Operator, drainer: Drainer, node: str, namespace: str | None) -> None:
        self._operator = operator
        self._drainer = drainer
        self._node = node
        self._namespace = namespace
        self._remaining: list[tuple[FoundServer, str]] = []
        # The servers of the last full list, and how many lists have shown new ones on the node.
        self._known: set[str] | None = None
        self._arrivals = 0

    async def rounds(self, poll_seconds: float) -> AsyncIterator[DrainProgress]:
        """Yields after each round, and ends when the node is free. Raises Refused and ApiError."""
        started = time.monotonic()
        while True:
            failure = None
            try:
                if await self._is_free():
                    return
            except ClusterError as error:
                if is_final(error):
                    raise
                failure = error
            yield DrainProgress(time.monotonic() - started, self._remaining, failure)
            await asyncio.sleep(poll_seconds)

    async def _is_free(self) -> bool:
        self._drainer.begin_round()
        reread = [await self._operator.again(found) for found, _ in self._remaining]
        if await self._step([found for found in reread if found]):
            return False
        # A server may have landed on the node meanwhile, so it is listed again before it counts as free.
        everyone = await self._operator.everyone(self._namespace)
        on_node = [found for found in everyone if found.server.node == self._node]
        self._refuse_if_refilled(on_node, everyone)
        return not await self._step(on_node)

    async def _step(self, servers: list[FoundServer]) -> bool:
        """Does what is due for each server. Returns whether any of them still keeps the node in use."""
        remaining = []
        for found in servers:
            why = await self._drainer.step(found)
            if why:
                remaining.append((found, why))
        self._remaining = remaining or self._remaining
        return bool(remaining)

    def _refuse_if_refilled(self, on_node: list[FoundServer], everyone: list[FoundServer]) -> None:
        """Ends a drain whose replacements land on the node again. Once may be a race with the scheduler."""
        arrived = [] if self._known is None else [str(found) for found in on_node if str(found) not in self._known]
        self._known = set(map(str, everyone))
        if arrived:
            self._arrivals += 1
        if self._arrivals > 1:
            raise Refused(
                f"new servers keep landing on {self._node}, such as {arrived[0]}, so replacing them does not help. "
                "Check what their pods tolerate. `uncordon --node` undoes the drain"
            )
