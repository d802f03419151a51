"""Predicts the order in which Agones shrinks a Fleet, so that a scale-down can stop short of occupied servers."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from policies.decision import Victim
from policies.model.capacity_view import CapacityView, adjusted_view, plain_view
from policies.model.roles import Role, by_role
from policies.model.use import occupied_by
from policies.scale_down.ranking import Rank, priority_rank, priority_reasons
from policies.scale_down.strategy import ScaleDownStrategy
from policies.servers import UNHEALTHY, Server
from policies.targets import Target


class _Kept(NamedTuple):
    """Names a server that has to stay although Agones may remove it, what keeps it, and its state in words."""

    server: Server
    keeper: str
    state: str


class FleetStrategy(ScaleDownStrategy[Target]):
    """Agones takes no notice of cordons or of players on a Ready server, so only the size can keep it from them."""

    writes_cordons = True

    def victims(self, desired: int) -> tuple[Server, ...]:
        return self._surplus_of(self._order, desired)

    def outdated_in_use(self, now: float) -> Sequence[Server]:
        target = self.snapshot.target
        members = self.snapshot.members
        if not target.serving_revision or members.revisions[target.serving_revision] == members.size:
            return ()
        return [server for server in (members.pinned | members.cordoned).values() if target.outdated(server)]

    def empties_nodes(self) -> bool:
        return self.snapshot.target.packed and len(self.snapshot.members.revisions) <= 1

    def is_proven(self) -> bool:
        target = self.snapshot.target
        return any(server.serving and not target.outdated(server) for server in self.snapshot.members.live())

    def removals(self, desired: int, now: float) -> Sequence[Victim]:
        return [Victim(server, "broken" if server.broken else self._reason(server)) for server in self.victims(desired)]

    def candidates(self, now: float) -> Sequence[Victim]:
        return [Victim(server, self._reason(server)) for server in self._order if not server.broken]

    def order_caveat(self) -> str | None:
        if len(self.snapshot.members.revisions) > 1:
            return "the Fleet is mid-rollout"
        if not self.snapshot.sees_all_namespaces:
            return "servers in other namespaces can't be seen"
        return None

    def depends_on_other_targets(self) -> bool:
        """Whether a Packed Fleet has a server to keep. How full the nodes are then decides if Agones reaches it."""
        snapshot = self.snapshot
        if not (snapshot.target.packed and snapshot.sees_all_namespaces):
            return False
        return any(map(self._kept, snapshot.members.deletable.values()))

    @cached_property
    def _order(self) -> list[Server]:
        """Every server that Agones may remove, in its order."""
        return sorted(self.snapshot.members.deletable.values(), key=lambda server: (self._rank(server), server.name))

    def _classify(self) -> CapacityView:
        closed = self.snapshot.closed()
        if closed:
            closed = by_role(closed, self.snapshot, self.protected)[Role.CLOSED]
        if not closed:
            return plain_view(self.snapshot, self._order)
        names = {server.name for server in closed}
        order = [server for server in self._order if server.name not in names]
        return adjusted_view(self.snapshot, order, closed=closed)

    def _kept(self, server: Server) -> _Kept | None:
        """Says why a scale-down must not take a server that is not pinned, if it must not."""
        if server.is_kept and not server.broken:
            return _Kept(server, "A cordon", f"cordoned ({server.cordon.reason})")
        occupant = occupied_by(server, self.snapshot.target, self.protected)
        return _Kept(server, "protectOccupied", f"occupied ({occupant})") if occupant else None

    def _safe_size(self, desired: int, most: int | None) -> tuple[int, list[str]]:
        may_keep = self.protected or self.snapshot.members.cordoned
        if not may_keep or desired >= max(self.snapshot.target.replicas, self.view.size):
            return desired, []
        first_kept = next(filter(None, map(self._kept, self._order)), None)
        if first_kept is None:
            return desired, []
        floor, why = self._floor_for(first_kept)
        if floor <= desired:
            return desired, []
        return floor, [f"{first_kept.keeper} holds it at {floor}: {why}."]

    def _floor_for(self, kept: _Kept) -> tuple[int, str]:
        """Returns the lowest replica count at which Agones spares this server, and why."""
        name = kept.server.name
        caveat = self.order_caveat()
        if caveat:
            why = f"{name} is {kept.state}, and Agones's order is only approximate because {caveat}"
            return self.snapshot.target.replicas, why
        # Only these are sure to go before it: a tie may fall either way, and an Error server may linger.
        rank = self._rank(kept.server)
        ahead = sum(server.state == UNHEALTHY or self._rank(server) < rank for server in self._order)
        return self.view.size - ahead, f"Agones could remove {name} next, which is {kept.state}"

    def _rank(self, server: Server) -> Rank:
        """Returns Agones's sort key, lowest first. Only Distributed has ties, and Agones breaks them arbitrarily."""
        target = self.snapshot.target
        priorities = priority_rank(server, target.priorities) if target.priorities else ()
        if not target.packed:
            return priorities, server.created
        return self.snapshot.nodes.fullness[server.node], server.node, not server.starting, priorities, server.name

    def _reason(self, server: Server) -> str:
        """Returns the facts that gave a server its place, most important first."""
        priorities = priority_reasons(server, self.snapshot.target.priorities)
        if not self.snapshot.target.packed:
            return "; ".join([*priorities, "oldest first"])
        if server.node:
            facts = [f"its node has {self.snapshot.nodes.fullness[server.node]} Ready or Allocated (emptiest first)"]
        else:
            facts = ["on no node yet"]
        if server.starting:
            facts.append("not yet Ready")
        return "; ".join(facts + priorities)
