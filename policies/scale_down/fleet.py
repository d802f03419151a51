"""Predicts the order in which Agones shrinks a Fleet, so that a scale-down can stop short of occupied servers."""

from collections.abc import Sequence

from policies.decision import Victim
from policies.scale_down.protection import occupancy
from policies.scale_down.ranking import Rank, priority_rank, priority_reasons
from policies.scale_down.strategy import ScaleDownStrategy
from policies.servers import UNHEALTHY, Server
from policies.snapshot import Target
from policies.state.capacity_view import CapacityView, plain_view


class FleetStrategy(ScaleDownStrategy[Target]):
    def removals(self, desired: int, now: float) -> Sequence[Victim]:
        return [Victim(each, "broken" if each.broken else self._reason(each)) for each in self.victims(desired)]

    def candidates(self, now: float) -> Sequence[Victim]:
        return [Victim(each, self._reason(each)) for each in self.view.order if not each.broken]

    def order_caveat(self) -> str | None:
        if len(self.snapshot.members.revisions) > 1:
            return "the Fleet is mid-rollout"
        if not self.snapshot.sees_all_namespaces:
            return "servers in other namespaces can't be seen"
        return None

    def depends_on_other_targets(self) -> bool:
        """Whether a Packed Fleet has an occupied server. How full the nodes are then decides if Agones reaches it."""
        snapshot = self.snapshot
        occupied = (occupancy(each, snapshot.target, self.protected) for each in snapshot.members.deletable.values())
        return snapshot.target.packed and snapshot.sees_all_namespaces and any(occupied)

    def _classify(self) -> CapacityView:
        idle = self.snapshot.members.deletable.values()
        return plain_view(self.snapshot, sorted(idle, key=lambda server: (self._rank(server), server.name)))

    def _safe_size(self, desired: int, most: int | None) -> tuple[int, list[str]]:
        if self.protected and desired < max(self.snapshot.target.replicas, self.view.size):
            floor, why = self._protective_floor()
            if floor > desired:
                return floor, [f"protectOccupied holds it at {floor}: {why}."]
        return desired, []

    def _protective_floor(self) -> tuple[int, str]:
        """Returns the lowest replica count at which Agones spares every occupied server, and why."""
        target, order = self.snapshot.target, self.view.order
        for first in order:
            if held := occupancy(first, target, self.protected):
                break
        else:
            return 0, ""
        if caveat := self.order_caveat():
            why = f"{first.name} is occupied ({held}), and Agones's order is only approximate because {caveat}"
            return target.replicas, why
        # Only these are sure to go before it: a tie may fall either way, and an Error server may linger.
        rank = self._rank(first)
        ahead = sum(server.state == UNHEALTHY or self._rank(server) < rank for server in order)
        return self.view.size - ahead, f"Agones could remove {first.name} next, which is occupied ({held})"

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
        place = "on no node yet"
        if server.node:
            place = f"its node has {self.snapshot.nodes.fullness[server.node]} Ready or Allocated (emptiest first)"
        return "; ".join([place, *(["not yet Ready"] if server.starting else []), *priorities])
