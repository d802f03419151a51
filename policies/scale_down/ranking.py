"""Ranks candidates by deletion cost, packing and priorities."""

from collections import Counter
from collections.abc import Iterable, Sequence

from policies.census import Nodes
from policies.servers import Server
from policies.targets import KeyPriority
from policies.wording import counted

Rank = tuple[object, ...]


def priority_rank(server: Server, priorities: Iterable[KeyPriority]) -> Rank:
    """Ranks by the free capacity of each key. A server without the key goes last, in either direction."""
    rank = []
    for key, descending in priorities:
        usage = server.usage.get(key)
        if usage is None:
            rank.append((1, 0))
        else:
            rank.append((0, -usage.free if descending else usage.free))
    return tuple(rank)


def priority_reasons(server: Server, priorities: Iterable[KeyPriority]) -> list[str]:
    reasons = []
    for key, descending in priorities:
        if key in server.usage:
            reasons.append(f"{server.usage[key].free} free in {key} ({'most' if descending else 'least'} first)")
        else:
            reasons.append(f"has no {key}")
    return reasons


class Ranking:
    """Applies the configured criteria. `removable` are the servers that may go, and so keep no node alive."""

    def __init__(
        self, criteria: Iterable[str], priorities: Sequence[KeyPriority], nodes: Nodes, removable: Iterable[Server]
    ) -> None:
        self._criteria = list(criteria)
        self._priorities = priorities
        self._nodes = nodes
        self._ours_on = Counter(server.node for server in removable)

    def rank(self, server: Server) -> Rank:
        return tuple(self._criterion(server, criterion) for criterion in self._criteria)

    def facts(self, server: Server, cost_in_words: str) -> list[str]:
        """Returns what gave a server its rank, most important first."""
        facts = []
        for criterion in self._criteria:
            if criterion == "DeletionCost":
                facts.append(cost_in_words)
            elif criterion == "Packing" and server.node:
                live = counted(self._nodes.live[server.node], "server")
                freeable = " and can be freed" if self._freeable(server.node) else ""
                facts.append(f"its node has {live}{freeable}")
            elif criterion == "Priorities":
                facts += priority_reasons(server, self._priorities)
        return facts

    def _freeable(self, node: str) -> bool:
        return self._ours_on[node] >= self._nodes.live[node]

    def _criterion(self, server: Server, criterion: str) -> object:
        if criterion == "DeletionCost":
            return server.child.deletion_cost
        if criterion == "Packing":
            return not self._freeable(server.node), self._nodes.live[server.node], server.node
        return priority_rank(server, self._priorities)
