"""A workload's servers as the arithmetic sees them, and the order in which we would hand them over."""

from collections.abc import Collection
from dataclasses import replace

from crds.base import INT64_MAX
from crds.scale_down import ScaleDown
from policies.scale_down.agones import Rank
from policies.scale_down.protection import occupancy
from policies.scale_down.ranking import Ranking
from policies.servers import KILL, MAINTAINING, READY, WAIT_TO_BE_DELETED, Key, Server
from policies.snapshot import WorkloadSnapshot, read_priorities
from policies.state.capacity_view import CapacityView, adjusted_view
from policies.state.index import TargetServers


def without_leavers(snapshot: WorkloadSnapshot) -> WorkloadSnapshot:
    """Leaves out the servers that are on their way out, as the policies' arithmetic does.

    A callout's answer gets room for them added. If it were told of them too, one that answers with the present size
    would be raised again on every tick.
    """
    view = WorkloadOrderer(snapshot, (), ScaleDown()).capacity_view()
    leavers = {each.name for each in (*view.draining, *view.pending_delete)}
    if not leavers:
        return snapshot
    return replace(
        snapshot, members=TargetServers(each for each in snapshot.members.live() if each.name not in leavers)
    )


class WorkloadOrderer:
    def __init__(self, snapshot: WorkloadSnapshot, protected: Collection[Key], settings: ScaleDown) -> None:
        self._snapshot = snapshot
        target = snapshot.target
        self._by_role: dict[str, list[Server]] = {
            role: [] for role in ("gone", "draining", "pending_delete", "unallocatable", "protected", "pinned", "idle")
        }
        for server in snapshot.members.live():
            self._by_role[self._role(server, protected)].append(server)
        criteria = list(target.default_order if settings.order is None else settings.order)
        if settings.order is None and settings.priorities and "Priorities" not in criteria:
            criteria.append("Priorities")
        if target.numbered and "DeletionCost" not in criteria:
            criteria.insert(0, "DeletionCost")
        removable = (each for role in ("gone", "draining", "pending_delete", "idle") for each in self._by_role[role])
        self._ranking = Ranking(criteria, read_priorities(settings.priorities or ()), snapshot.nodes, removable)

    def capacity_view(self) -> CapacityView:
        roles = self._by_role
        view = adjusted_view(
            self._snapshot,
            sorted(roles["idle"], key=self._rank),
            gone=roles["gone"] + roles["draining"] + roles["pending_delete"],
            unallocatable=roles["unallocatable"],
            protected=roles["protected"],
        )
        return replace(view, draining=roles["draining"], pending_delete=sorted(roles["pending_delete"], key=self._rank))

    def reason(self, server: Server) -> str:
        """The facts that gave a server its place, most important first."""
        numbered, cost = self._snapshot.target.numbered, server.child.deletion_cost
        cost_in_words = (
            f"deletion priority {-cost} (highest first)" if numbered else f"deletion cost {cost} (lowest first)"
        )
        facts = [
            f"marked {server.child.ops_state}" if server.child.ops_state else "",
            "" if numbered or server.state == READY else "not Ready",
            "already being handed over" if server.standing.fenced else "",
            "its node is cordoned or being removed" if self._on_leaving_node(server) else "",
            *self._ranking.facts(server, "" if cost in (0, INT64_MAX) else cost_in_words),
        ]
        return "; ".join(filter(None, facts)) or ("highest ordinal first" if numbered else "oldest first")

    def _role(self, server: Server, protected: Collection[Key]) -> str:
        target, ops_state = self._snapshot.target, server.child.ops_state
        if server.child.draining:
            return "draining" if target.counts_draining else "gone"
        if target.has_given_up(server):
            return "gone"
        if ops_state == KILL:
            return "pending_delete"
        in_use = server.pinned or occupancy(server, target, protected) is not None
        if ops_state == MAINTAINING or (ops_state == WAIT_TO_BE_DELETED and in_use):
            return "unallocatable"
        if in_use:
            return "pinned" if server.pinned else "protected"
        return "pending_delete" if ops_state == WAIT_TO_BE_DELETED else "idle"

    def _on_leaving_node(self, server: Server) -> bool:
        return not self._snapshot.target.numbered and server.node in self._snapshot.nodes.leaving

    def _rank(self, server: Server) -> Rank:
        """The platform's tiers come first, since no hand-off can overrule them."""
        standing = server.standing
        if self._snapshot.target.numbered:
            return server.child.ops_state != KILL, not standing.fenced, self._ranking.rank(server), -standing.ordinal
        first = standing.tier, not standing.fenced, server.state == READY, not self._on_leaving_node(server)
        return *first, self._ranking.rank(server), server.created, server.name
