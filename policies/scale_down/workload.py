"""Chooses the victims in another controller's workload. `policies.handoff` says how many of them can go."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from math import inf
from typing import Any

from crds.base import INT64_MAX
from crds.fleetautoscaler import FleetAutoscalerSpec
from policies.census import Members
from policies.decision import Victim
from policies.handoff.in_use import refusal
from policies.handoff.reservations import safe_growth
from policies.handoff.victims import hand_off_floor, still_to_come, victims_at
from policies.model.capacity_view import CapacityView, adjusted_view
from policies.model.leaving import leaving_in_words
from policies.model.totals import totals_for_callouts
from policies.scale_down.protection import occupancy
from policies.scale_down.ranking import Rank, Ranking
from policies.scale_down.strategy import ScaleDownStrategy
from policies.servers import KILL, MAINTAINING, READY, WAIT_TO_BE_DELETED, Key, Server
from policies.snapshot import Snapshot, Workload, read_priorities

_ROLES = ("gone", "draining", "pending_delete", "unallocatable", "protected", "pinned", "idle")
# A cloud's load balancer can take minutes to give an address. Until a server is this old, it is still starting.
_ADDRESS_SECONDS = 600.0


def long_unreachable(snapshot: Snapshot, now: float) -> set[str]:
    """Returns the names of the servers that have no address, and are too old to be waiting for their first."""
    steered = snapshot.members.steered.values()
    return {
        server.name for server in steered if server.standing.unreachable and server.created < now - _ADDRESS_SECONDS
    }


class WorkloadStrategy(ScaleDownStrategy[Workload]):
    def refusal(self, spec: FleetAutoscalerSpec) -> tuple[str, str] | None:
        return refusal(spec, self.snapshot.target)

    def victims(self, desired: int) -> tuple[Server, ...]:
        target = self.snapshot.target
        return victims_at(self.view, desired - still_to_come(target, self.view)) if desired < target.replicas else ()

    def removals(self, desired: int, now: float) -> Sequence[Victim]:
        return [Victim(server, self._reason(server)) for server in self.victims(desired)]

    def candidates(self, now: float) -> Sequence[Victim]:
        return [Victim(server, self._reason(server)) for server in (*self.view.pending_delete, *self.view.order)]

    def hides_use(self) -> bool:
        return bool(self.snapshot.target.idle_probe) or not self.snapshot.target.shows_use

    def status(self) -> dict[str, Any]:
        """Leaves out the servers that are on their way out, as the policies' arithmetic does.

        A callout's answer gets room for them added. If it were told of them too, one that answers with the present
        size would be raised again on every tick.
        """
        leavers = {each.name for role in ("draining", "pending_delete") for each in self._by_role[role]}
        if not leavers:
            return totals_for_callouts(self.snapshot)
        staying = Members(each for each in self.snapshot.members.live() if each.name not in leavers)
        return totals_for_callouts(replace(self.snapshot, members=staying))

    def _safe_size(self, desired: int, most: int | None) -> tuple[int, list[str]]:
        current = self.snapshot.target.replicas
        if desired > current:
            return safe_growth(self.snapshot, desired, most)
        floor, why = hand_off_floor(self.snapshot, self.view, desired) if desired < current else (desired, "")
        return (floor, [f"Held at {floor}: {why}."]) if floor > desired else (desired, [])

    @cached_property
    def _by_role(self) -> dict[str, list[Server]]:
        by_role: dict[str, list[Server]] = {role: [] for role in _ROLES}
        for server in self.snapshot.members.live():
            by_role[self._role(server, self.protected)].append(server)
        return by_role

    @cached_property
    def _ranking(self) -> Ranking:
        target, settings = self.snapshot.target, self.settings
        criteria = list(target.default_order if settings.order is None else settings.order)
        if settings.order is None and settings.priorities and "Priorities" not in criteria:
            criteria.append("Priorities")
        if target.numbered and "DeletionCost" not in criteria:
            criteria.insert(0, "DeletionCost")
        removable = (each for role in ("gone", "draining", "pending_delete", "idle") for each in self._by_role[role])
        return Ranking(criteria, read_priorities(settings.priorities or ()), self.snapshot.nodes, removable)

    def _classify(self) -> CapacityView:
        roles = self._by_role
        view = adjusted_view(
            self.snapshot,
            sorted(roles["idle"], key=self._rank),
            gone=roles["gone"] + roles["draining"] + roles["pending_delete"],
            unallocatable=roles["unallocatable"],
            protected=roles["protected"],
            unranked=self._spared_on_suspicion(roles["protected"]),
        )
        return replace(view, draining=roles["draining"], pending_delete=sorted(roles["pending_delete"], key=self._rank))

    def _reason(self, server: Server) -> str:
        """Returns the facts that gave a server its place, most important first."""
        numbered, cost = self.snapshot.target.numbered, server.child.deletion_cost
        cost_in_words = (
            f"deletion priority {-cost} (highest first)" if numbered else f"deletion cost {cost} (lowest first)"
        )
        facts = [
            f"marked {server.child.ops_state}" if server.child.ops_state else "",
            "it has no address" if server.standing.unreachable else "",
            "" if numbered or server.state == READY else "not Ready",
            "already being handed over" if server.standing.fenced else "",
            leaving_in_words(self.snapshot.leaving_nodes[server.node]) if self._on_leaving_node(server) else "",
            *self._ranking.facts(server, "" if cost in (0, INT64_MAX) else cost_in_words),
        ]
        return "; ".join(filter(None, facts)) or ("highest ordinal first" if numbered else "oldest first")

    def _role(self, server: Server, protected: Collection[Key]) -> str:
        target, ops_state = self.snapshot.target, server.child.ops_state
        if server.child.draining:
            return "draining" if target.counts_draining else "gone"
        if target.has_given_up(server):
            return "gone"
        if ops_state == KILL:
            return "pending_delete"
        in_use = server.pinned or occupancy(server, target, protected) is not None
        is_spent = ops_state == WAIT_TO_BE_DELETED or server.name in self.snapshot.unreachable
        if ops_state == MAINTAINING or (is_spent and in_use):
            return "unallocatable"
        if self.snapshot.is_closed(server) and not (server.broken or server.standing.fenced):
            return "unallocatable"
        if in_use:
            return "pinned" if server.pinned else "protected"
        return "pending_delete" if is_spent else "idle"

    def _on_leaving_node(self, server: Server) -> bool:
        return not self.snapshot.target.numbered and server.node in self.snapshot.leaving_nodes

    def _rank(self, server: Server) -> Rank:
        """Returns a sort key, lowest first. The platform's tiers lead it, since no hand-off can overrule them."""
        standing = server.standing
        if self.snapshot.target.numbered:
            waiting_since = server.created if standing.unreachable else inf
            early = server.child.ops_state != KILL, not standing.fenced, waiting_since
            return *early, self._ranking.rank(server), -standing.ordinal
        first = standing.tier, not standing.fenced, server.state == READY, not self._on_leaving_node(server)
        return *first, self._ranking.rank(server), server.created, server.name
