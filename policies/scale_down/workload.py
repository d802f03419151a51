"""Chooses the victims in another controller's workload. `policies.handoff` says how many of them can go."""

from collections.abc import Sequence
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
from policies.model.roles import Role, by_role
from policies.model.totals import totals_for_callouts
from policies.scale_down.ranking import Rank, Ranking
from policies.scale_down.strategy import ScaleDownStrategy
from policies.servers import KILL, READY, Server
from policies.snapshot import Snapshot
from policies.targets import Workload, read_priorities

_REMOVABLE_ROLES = (Role.REMOVING, Role.KILLED, Role.SPENT, Role.BROKEN, Role.IDLE)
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
        if desired >= target.replicas:
            return ()
        return victims_at(self.view, desired - still_to_come(target, self.view))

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
        leavers = {server.name for server in (*self._draining(), *self._pending_delete())}
        if not leavers:
            return totals_for_callouts(self.snapshot)
        staying = Members(server for server in self.snapshot.members.live() if server.name not in leavers)
        return totals_for_callouts(replace(self.snapshot, members=staying))

    def _safe_size(self, desired: int, most: int | None) -> tuple[int, list[str]]:
        current = self.snapshot.target.replicas
        if desired > current:
            return safe_growth(self.snapshot, desired, most)
        if desired < current:
            floor, why = hand_off_floor(self.snapshot, self.view, desired)
            if floor > desired:
                return floor, [f"Held at {floor}: {why}."]
        return desired, []

    @cached_property
    def _roles(self) -> dict[Role, list[Server]]:
        return by_role(self.snapshot.members.live(), self.snapshot, self.protected)

    def _draining(self) -> list[Server]:
        """Returns the servers that the platform is removing, and that take up one of its replicas until they go."""
        if not self.snapshot.target.counts_draining:
            return []
        return [server for server in self._roles[Role.REMOVING] if server.child.draining]

    def _pending_delete(self) -> list[Server]:
        return self._roles[Role.KILLED] + self._roles[Role.SPENT]

    @cached_property
    def _ranking(self) -> Ranking:
        target = self.snapshot.target
        settings = self.settings
        criteria = list(target.default_order if settings.order is None else settings.order)
        if settings.order is None and settings.priorities and "Priorities" not in criteria:
            criteria.append("Priorities")
        if target.numbered and "DeletionCost" not in criteria:
            criteria.insert(0, "DeletionCost")
        removable = (server for role in _REMOVABLE_ROLES for server in self._roles[role])
        return Ranking(criteria, read_priorities(settings.priorities or ()), self.snapshot.nodes, removable)

    def _classify(self) -> CapacityView:
        roles = self._roles
        pending_delete = sorted(self._pending_delete(), key=self._rank)
        view = adjusted_view(
            self.snapshot,
            # The platform restarts or replaces a broken server by itself, so that one keeps its place.
            sorted(roles[Role.BROKEN] + roles[Role.IDLE], key=self._rank),
            gone=roles[Role.REMOVING] + pending_delete,
            closed=roles[Role.CLOSED],
            occupied=roles[Role.OCCUPIED],
            unranked=self._spared_on_suspicion(roles[Role.OCCUPIED]),
        )
        return replace(view, draining=self._draining(), pending_delete=pending_delete)

    def _reason(self, server: Server) -> str:
        """Returns the facts that gave a server its place, most important first."""
        numbered = self.snapshot.target.numbered
        facts = []
        if server.child.ops_state:
            facts.append(f"marked {server.child.ops_state}")
        if server.standing.unreachable:
            facts.append("it has no address")
        if not numbered and server.state != READY:
            facts.append("not Ready")
        if server.standing.fenced:
            facts.append("already being handed over")
        if self._on_leaving_node(server):
            facts.append(leaving_in_words(self.snapshot.leaving_nodes[server.node]))
        facts += self._ranking.facts(server, self._cost_in_words(server.child.deletion_cost))
        return "; ".join(filter(None, facts)) or ("highest ordinal first" if numbered else "oldest first")

    def _cost_in_words(self, cost: int) -> str:
        if cost in (0, INT64_MAX):
            return ""
        if self.snapshot.target.numbered:
            return f"deletion priority {-cost} (highest first)"
        return f"deletion cost {cost} (lowest first)"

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
