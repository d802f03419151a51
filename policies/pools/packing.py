"""Keeps a pool's placeholders on as few nodes as they need.

The Cluster Autoscaler keeps any node that is more than half requested, even if only by placeholders. So new ones
prefer nodes that are in use, and those that have a node to themselves are deleted, to be made again on the others.
If they don't fit there, they go back: no room is lost, and no new node is called for.
"""

from collections.abc import Mapping
from math import inf
from typing import Generic, NamedTuple, TypeVar

# A node has to have held only placeholders for this long, and a move is judged as long afterwards.
_SETTLE_SECONDS = 15.0
_FIRST_BACKOFF_SECONDS = 60.0
_MAX_BACKOFF_SECONDS = 3600.0
_MAX_PREFERRED_NODES = 32


class NodeLoad(NamedTuple):
    servers: int
    placeholders: int

    @property
    def pods(self) -> int:
        return self.servers + self.placeholders


# A node's name, or in the simulator its number. `loads` has the nodes with a server or a placeholder of the pool.
NodeId = TypeVar("NodeId", str, int)


def preferred_nodes(loads: Mapping[str, NodeLoad]) -> list[str]:
    """Returns the nodes in use that are likeliest to have room for a new placeholder."""
    return sorted(loads, key=lambda node: (loads[node].pods, node))[:_MAX_PREFERRED_NODES]


class PlaceholderPacker(Generic[NodeId]):
    """Chooses the node whose placeholders move next, and waits longer after each move that frees no node."""

    def __init__(self) -> None:
        # The most pods seen on one node. Every node is taken to hold as many.
        self._densest = 0
        self._wanted_since = inf
        self._next_at = -inf
        self._backoff_seconds = _FIRST_BACKOFF_SECONDS
        # Nodes may hold more than `_densest`, so from this time on a move is tried even if it does not seem to fit.
        self._may_guess_at = -inf
        # How many nodes were in use before the move that has yet to be judged.
        self._nodes_before: int | None = None
        # The loads after a move that freed no node. Until they change, neither would another.
        self._failed_with: list[NodeLoad] | None = None

    def node_to_empty(self, loads: Mapping[NodeId, NodeLoad], now: float) -> NodeId | None:
        """Call it every few seconds while every placeholder has a node. The caller has to move those that it names."""
        self._densest = max(self._densest, max((load.pods for load in loads.values()), default=0))
        if now < self._next_at:
            return None
        if self._nodes_before is not None:
            self._judge(loads, now, has_helped=len(loads) < self._nodes_before)
            return None
        node = self._candidate(loads, now)
        if node is None:
            self._wanted_since = inf
            return None
        self._wanted_since = min(self._wanted_since, now)
        if now < self._wanted_since + _SETTLE_SECONDS:
            return None
        self._wanted_since = inf
        self._nodes_before = len(loads)
        self._next_at = now + _SETTLE_SECONDS
        return node

    def _candidate(self, loads: Mapping[NodeId, NodeLoad], now: float) -> NodeId | None:
        without_servers = [node for node, load in loads.items() if not load.servers]
        if not without_servers or len(loads) < 2 or sorted(loads.values()) == self._failed_with:
            return None
        emptiest = min(without_servers, key=lambda node: (loads[node].placeholders, node))
        room = sum(self._densest - load.pods for node, load in loads.items() if node != emptiest)
        return emptiest if room >= loads[emptiest].placeholders or now >= self._may_guess_at else None

    def _judge(self, loads: Mapping[NodeId, NodeLoad], now: float, *, has_helped: bool) -> None:
        self._nodes_before = None
        if has_helped:
            self._failed_with = None
            self._backoff_seconds = _FIRST_BACKOFF_SECONDS
            return
        self._failed_with = sorted(loads.values())
        self._next_at = now + self._backoff_seconds
        self._may_guess_at = now + _MAX_BACKOFF_SECONDS
        self._backoff_seconds = min(2 * self._backoff_seconds, _MAX_BACKOFF_SECONDS)
