"""Orders a GameServerSet's servers for removal. The order does not depend on how many will go."""

from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import groupby

from policies.model.leaving import leaving_in_words
from policies.model.roles import Role, by_role
from policies.rollout.batches import spare_share
from policies.scale_down.ranking import Rank, Ranking
from policies.servers import READY, Key, Server
from policies.snapshot import SetSnapshot

# A server in a lower tier goes first, whatever its rank.
_DRAINING, _UNSCHEDULED, _NOT_READY, _ON_LEAVING_NODE, _ORDINARY = range(5)
_TIER_IN_WORDS = {_DRAINING: "already draining", _UNSCHEDULED: "not scheduled yet", _NOT_READY: "not yet Ready"}
_FINISHED_ROLES = (Role.KILLED, Role.BROKEN, Role.SPENT, Role.STOPGAP)


def roles_in_set(snapshot: SetSnapshot, keys: Collection[Key]) -> dict[Role, list[Server]]:
    """Groups a set's servers by role. Plain pinned ones are left out, so that they cost nothing."""
    members = snapshot.members
    closed = {server.name: server for server in snapshot.closed()}
    return by_role((members.deletable | members.steered | closed).values(), snapshot, keys)


def finished_servers(roles: Mapping[Role, Sequence[Server]]) -> list[Server]:
    """Returns the servers that go whatever the size, and do not count towards it."""
    return [server for role in _FINISHED_ROLES for server in roles[role]]


class Orderer:
    """Sorts `candidates` for removal. `finished` are the servers that go in any case, and so keep no node alive."""

    def __init__(self, snapshot: SetSnapshot, candidates: Sequence[Server], finished: Sequence[Server] = ()) -> None:
        self._snapshot = snapshot
        self._candidates = candidates
        self._finished = finished
        target = snapshot.target
        criteria = [name for name in target.spec.scale_down.order if name != "Packing" or target.packed]
        self._ranking = Ranking(criteria, target.priorities, snapshot.nodes, (*candidates, *finished))

    def order(self) -> list[Server]:
        ranked = sorted(self._candidates, key=lambda server: (self._tier(server), self.rank(server)))
        if not any(map(self._snapshot.target.outdated, self._snapshot.members.deletable.values())):
            return ranked
        return self._by_share(servers for _, servers in groupby(ranked, self._tier))

    def rank(self, server: Server) -> Rank:
        """Returns a sort key: the configured criteria, then age and name."""
        return *self._ranking.rank(server), server.created, server.name

    def reason(self, server: Server) -> str:
        """Returns the facts that gave a server its place, most important first."""
        facts = []
        tier = self._tier(server)
        if tier == _ON_LEAVING_NODE:
            facts.append(leaving_in_words(self._snapshot.leaving_taints(server)))
        elif tier != _ORDINARY:
            facts.append(_TIER_IN_WORDS[tier])
        if self._snapshot.target.outdated(server):
            facts.append(f"on the old revision {server.revision}")
        cost = server.child.deletion_cost
        facts += self._ranking.facts(server, f"deletion cost {cost} (lowest first)" if cost else "")
        return "; ".join(filter(None, facts)) or "oldest first"

    def _tier(self, server: Server) -> int:
        if server.child.draining:
            return _DRAINING
        if server.state != READY:
            return _NOT_READY if server.node else _UNSCHEDULED
        return _ON_LEAVING_NODE if self._snapshot.leaving_taints(server) else _ORDINARY

    def _by_share(self, tiers: Iterable[Iterable[Server]]) -> list[Server]:
        """Orders each tier so that every pick comes from the revision with too many idle servers."""
        target = self._snapshot.target
        size = self._snapshot.members.size - len(self._finished)
        idle = len(self._candidates)
        new_idle = sum(not target.outdated(server) for server in self._candidates)
        order = []
        for tier in tiers:
            old: deque[Server] = deque()
            new: deque[Server] = deque()
            for server in tier:
                if target.outdated(server):
                    old.append(server)
                else:
                    new.append(server)
            while old or new:
                size -= 1
                idle -= 1
                if not old or (new and new_idle > spare_share(target.spec.strategy, target.release, size, idle)):
                    new_idle -= 1
                    order.append(new.popleft())
                else:
                    order.append(old.popleft())
        return order
