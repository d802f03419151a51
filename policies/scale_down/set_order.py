"""Orders a GameServerSet's servers for removal. The order does not depend on how many will go."""

from collections import deque
from collections.abc import Iterable, Sequence
from itertools import groupby

from policies.model.leaving import leaving_in_words
from policies.rollout.batches import spare_share
from policies.scale_down.ranking import Rank, Ranking
from policies.servers import READY, Server
from policies.snapshot import SetSnapshot

_CLASSES = ("already draining", "not scheduled yet", "not yet Ready", "on a leaving node", "")
_LEAVING = 3


def on_leaving_node(server: Server, snapshot: SetSnapshot) -> bool:
    return bool(snapshot.leaving_taints(server))


class Orderer:
    """Sorts `candidates` for removal. `finished` are the servers that go in any case, and so keep no node alive."""

    def __init__(self, snapshot: SetSnapshot, candidates: Sequence[Server], finished: Sequence[Server] = ()) -> None:
        self._snapshot = snapshot
        self._candidates = candidates
        self._finished = finished
        target = snapshot.target
        criteria = (each for each in target.spec.scale_down.order if each != "Packing" or target.packed)
        self._ranking = Ranking(criteria, target.priorities, snapshot.nodes, (*candidates, *finished))

    def order(self) -> list[Server]:
        ranked = sorted(self._candidates, key=lambda server: (self._class(server), self.rank(server)))
        if not any(map(self._snapshot.target.outdated, self._snapshot.members.deletable.values())):
            return ranked
        return self._by_share(groupby(ranked, self._class))

    def rank(self, server: Server) -> Rank:
        """Returns a sort key: the configured criteria, then age and name."""
        return *self._ranking.rank(server), server.created, server.name

    def reason(self, server: Server) -> str:
        """Returns the facts that gave a server its place, most important first."""
        place = self._class(server)
        facts = [leaving_in_words(self._snapshot.leaving_taints(server)) if place == _LEAVING else _CLASSES[place]]
        if self._snapshot.target.outdated(server):
            facts.append(f"on the old revision {server.revision}")
        cost = server.child.deletion_cost
        facts += self._ranking.facts(server, f"deletion cost {cost} (lowest first)" if cost else "")
        return "; ".join(filter(None, facts)) or "oldest first"

    def _class(self, server: Server) -> int:
        """Returns a server's index in `_CLASSES`. A lower class goes first, whatever the rank."""
        if server.child.draining:
            return 0
        if server.state != READY:
            return 2 if server.node else 1
        return _LEAVING if on_leaving_node(server, self._snapshot) else 4

    def _by_share(self, classes: Iterable[tuple[int, Iterable[Server]]]) -> list[Server]:
        """Orders each class so that every pick comes from the revision with too many idle servers."""
        target, members = self._snapshot.target, self._snapshot.members
        total, idle = members.size - len(self._finished), len(self._candidates)
        updated = sum(not target.outdated(each) for each in self._candidates)
        order = []
        for _, servers in classes:
            old: deque[Server] = deque()
            new: deque[Server] = deque()
            for server in servers:
                (old if target.outdated(server) else new).append(server)
            while old or new:
                total, idle = total - 1, idle - 1
                take_new = not old or (
                    bool(new) and updated > spare_share(target.spec.strategy, target.release, total, idle)
                )
                updated -= take_new
                order.append((new if take_new else old).popleft())
        return order
