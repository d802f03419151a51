"""Predicts the order in which Agones shrinks a Fleet, so that a scale-down can stop short of occupied servers."""

from collections.abc import Sequence
from functools import cached_property

from policies.decision import Victim
from policies.model.capacity_view import CapacityView, adjusted_view, plain_view
from policies.scale_down.protection import occupancy
from policies.scale_down.ranking import Rank, priority_rank, priority_reasons
from policies.scale_down.strategy import ScaleDownStrategy
from policies.servers import KEPT_REASONS, UNHEALTHY, Server
from policies.snapshot import Target


class FleetStrategy(ScaleDownStrategy[Target]):
    writes_cordons = True

    def victims(self, desired: int) -> tuple[Server, ...]:
        surplus = self.view.size - desired
        return tuple(sorted(self._order, key=lambda server: not server.broken)[:surplus]) if surplus > 0 else ()

    def outdated_in_use(self, now: float) -> Sequence[Server]:
        target, members = self.snapshot.target, self.snapshot.members
        if not target.active_set or members.revisions[target.active_set] == members.size:
            return ()
        return [each for each in (members.pinned | members.cordoned).values() if target.outdated(each)]

    def empties_nodes(self) -> bool:
        return self.snapshot.target.packed and len(self.snapshot.members.revisions) <= 1

    def is_proven(self) -> bool:
        target = self.snapshot.target
        return any(each.serving and not target.outdated(each) for each in self.snapshot.members.live())

    def removals(self, desired: int, now: float) -> Sequence[Victim]:
        return [Victim(each, "broken" if each.broken else self._reason(each)) for each in self.victims(desired)]

    def candidates(self, now: float) -> Sequence[Victim]:
        return [Victim(each, self._reason(each)) for each in self._order if not each.broken]

    def order_caveat(self) -> str | None:
        if len(self.snapshot.members.revisions) > 1:
            return "the Fleet is mid-rollout"
        if not self.snapshot.sees_all_namespaces:
            return "servers in other namespaces can't be seen"
        return None

    def depends_on_other_targets(self) -> bool:
        """Whether a Packed Fleet has an occupied server. How full the nodes are then decides if Agones reaches it."""
        snapshot = self.snapshot
        occupied = map(self._why_kept, snapshot.members.deletable.values())
        return snapshot.target.packed and snapshot.sees_all_namespaces and any(occupied)

    @cached_property
    def _order(self) -> list[Server]:
        """Every idle server in Agones's order, which takes no notice of cordons."""
        return sorted(self.snapshot.members.deletable.values(), key=lambda server: (self._rank(server), server.name))

    def _classify(self) -> CapacityView:
        snapshot = self.snapshot
        if not (closed := [each for each in snapshot.closed() if not each.broken]):
            return plain_view(snapshot, self._order)
        order = [each for each in self._order if each.broken or not snapshot.is_closed(each)]
        return adjusted_view(snapshot, order, gone=(), unallocatable=closed, protected=())

    def _why_kept(self, server: Server) -> str | None:
        """Says why a scale-down must not take an idle server, if it must not."""
        if server.cordon.reason in KEPT_REASONS and not server.broken:
            return f"cordoned ({server.cordon.reason})"
        held = occupancy(server, self.snapshot.target, self.protected)
        return held and f"occupied ({held})"

    def _safe_size(self, desired: int, most: int | None) -> tuple[int, list[str]]:
        may_keep = self.protected or self.snapshot.members.cordoned
        if may_keep and desired < max(self.snapshot.target.replicas, self.view.size):
            floor, why = self._protective_floor()
            if floor > desired:
                return floor, [
                    f"{'protectOccupied' if 'is occupied' in why else 'A cordon'} holds it at {floor}: {why}."
                ]
        return desired, []

    def _protective_floor(self) -> tuple[int, str]:
        """Returns the lowest replica count at which Agones spares every server that has to stay, and why."""
        target, order = self.snapshot.target, self._order
        for first in order:
            if kept := self._why_kept(first):
                break
        else:
            return 0, ""
        if caveat := self.order_caveat():
            why = f"{first.name} is {kept}, and Agones's order is only approximate because {caveat}"
            return target.replicas, why
        # Only these are sure to go before it: a tie may fall either way, and an Error server may linger.
        rank = self._rank(first)
        ahead = sum(server.state == UNHEALTHY or self._rank(server) < rank for server in order)
        return self.view.size - ahead, f"Agones could remove {first.name} next, which is {kept}"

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
