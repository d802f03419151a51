"""Ranks candidates by deletion cost, packing and priorities, wherever we choose the victims."""

from collections import Counter
from collections.abc import Iterable, Sequence

from policies.scale_down.agones import Rank, priority_rank, priority_reasons
from policies.servers import Server
from policies.snapshot import Priority
from policies.state.index import Nodes
from policies.wording import counted


class Ranking:
    """`removable` are the target's servers that may go or are going, and so keep no node alive."""

    def __init__(
        self, criteria: Iterable[str], priorities: Sequence[Priority], nodes: Nodes, removable: Iterable[Server]
    ) -> None:
        self._criteria = list(criteria)
        self._priorities = priorities
        self._nodes = nodes
        self._ours_on = Counter(server.node for server in removable)

    def rank(self, server: Server) -> Rank:
        return tuple(self._criterion(server, each) for each in self._criteria)

    def facts(self, server: Server, cost_in_words: str) -> list[str]:
        """What gave a server its rank, most important first."""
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
