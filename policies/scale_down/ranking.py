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
    return tuple(
        (1, 0) if (usage := server.usage.get(key)) is None else (0, -usage.free if descending else usage.free)
        for key, descending in priorities
    )


def priority_reasons(server: Server, priorities: Iterable[KeyPriority]) -> list[str]:
    return [
        f"has no {key}"
        if key not in server.usage
        else f"{server.usage[key].free} free in {key} ({'most' if descending else 'least'} first)"
        for key, descending in priorities
    ]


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
        return tuple(self._criterion(server, each) for each in self._criteria)

    def facts(self, server: Server, cost_in_words: str) -> list[str]:
        """Returns what gave a server its rank, most important first."""
        facts = []
        for criterion in self._criteria:
            if criterion == "DeletionCost":
                facts.append(cost_in_words)
            elif criterion == "Packing" and server.node:
                live = counted(self._nodes.live[server.node], "server")
                facts.append(f"its node has {live}{' and can be freed' if self._freeable(server.node) else ''}")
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
