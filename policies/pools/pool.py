"""The state of one FleetPool, and the size that it grants to each of its autoscalers."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from crds.fleetpool import FleetPool, ShortMember
from policies.demand.starts import NODE_WAIT_SECONDS
from policies.pools.budget import MemberNeed, SharedBudget
from policies.pools.headroom import HeadroomSize, HeadroomSizer, Horizon
from policies.pools.members import Member
from policies.pools.preemption import Preemption
from policies.pools.repack import Layout, Repacker
from policies.pools.urgent_preemption import UrgentPreemption
from policies.wording import counted, listed

# A line that has been empty for less than this may only be between two reports, or two tries of its players.
_CALM_SECONDS = 15.0


class Grant(NamedTuple):
    size: int
    # Why that is not what the autoscaler wanted.
    why: str = ""


class Pool:
    """Its driver calls `reconcile` every few seconds, and then steps the members that are `due`.

    The driver also keeps the members' figures up to date, and calls `member_changed` when it has changed one's.
    """

    def __init__(self, model: FleetPool) -> None:
        self.model = model
        # Change them only with `sync_members`.
        self.members: Mapping[str, Member] = {}
        self.sizer = HeadroomSizer(model)
        self.preemption = Preemption()
        self.urgent_preemption = UrgentPreemption()
        self.repacker = Repacker()
        self.headroom = HeadroomSize(0, "")
        # False while the model may be out of date.
        self.is_current = True
        self._budget = SharedBudget()
        # The members that had extra servers for a repack before the last `reconcile`.
        self._were_repacking: set[str] = set()
        # For the members whose players have waited lately: when they last did.
        self._waited_at: dict[str, float] = {}

    def sync_members(self, members: Mapping[str, Member]) -> None:
        """Makes these the pool's members, in place of any that it had."""
        self.members = members
        self._budget = SharedBudget()
        for name in members:
            self.member_changed(name)

    def member_changed(self, name: str) -> None:
        if self.model.spec.max_servers:
            self._budget.update(name, self.members[name])

    @property
    def steers(self) -> bool:
        """Whether any autoscaler might get another size than it wants."""
        has_ceilings = self.preemption.ceilings or self.urgent_preemption.ceilings
        return bool(self.model.spec.max_servers or has_ceilings or self.repacker.spares)

    @property
    def horizon(self) -> Horizon | None:
        """How far ahead its members look, so that nodes come before their servers. None if it keeps no room."""
        return self.sizer.horizon(self.model)

    def reconcile(self, now: float, layout: Callable[[], Layout]) -> None:
        """Sizes the headroom, and moves preemption and repacking on. `layout` is dear, and seldom called."""
        self._waited_at = {name: at for name, at in self._waited_at.items() if 0 <= now - at < _CALM_SECONDS}
        self._waited_at |= {name: now for name, member in self.members.items() if member.claim and member.claim.waiting}
        self.urgent_preemption.reconcile(self.members, now)
        is_out_of_room = self.urgent_preemption.stranded_seconds(now) >= NODE_WAIT_SECONDS
        self.headroom = self.sizer.size(self.model, self.members.values(), now, is_out_of_room=is_out_of_room)
        self.preemption.reconcile(self.members, now, is_outranked=bool(self.urgent_preemption.ceilings))
        self._were_repacking = set(self.repacker.spares)
        if self.repacker.spares and self._repack_is_in_the_way():
            self.repacker.call_off()
        if not self.model.spec.repack:
            self.repacker = Repacker()
        elif self.repacker.move or not self._is_tight():
            self.repacker.reconcile(self.members, layout, self.headroom.servers, now)

    def stand_down(self) -> None:
        """Ends whatever the pool is doing to its members, after a fault. The budget then only limits growth."""
        self.preemption = Preemption()
        self.urgent_preemption = UrgentPreemption()
        self.repacker = Repacker()
        self.is_current = False

    def _repack_is_in_the_way(self) -> bool:
        """Whether players wait for a fleet that is being repacked, or for the room that its extra servers take."""
        if not self._waited_at:
            return False
        if self._is_tight() or not self._waited_at.keys().isdisjoint(self.repacker.spares):
            return True
        claimed = (max(member.size, member.wanted) for member in self.members.values())
        max_servers = self.model.spec.max_servers
        return bool(max_servers and sum(claimed) > max_servers)

    def _is_tight(self) -> bool:
        """Whether there is no room, on the nodes or in the budget, for the extra servers of a repack."""
        if self.preemption.preemptors or self.urgent_preemption.stranded or self.urgent_preemption.ceilings:
            return True
        max_servers = self.model.spec.max_servers
        return bool(max_servers and sum(member.wanted for member in self.members.values()) >= max_servers)

    def grant(self, name: str, kept: int, wanted: int, current: int, urgent: int = 0) -> Grant:
        """Returns the size for a member that has `current` and asks for `wanted`. It is never below `kept` for that.

        Players wait for `urgent` of the servers beyond `kept`.
        """
        member = self.members.get(name)
        if member and member.ignores_size:
            return Grant(wanted)
        grant = self._grant_on_nodes(name, kept, wanted, urgent)
        max_servers = self.model.spec.max_servers
        if max_servers is None:
            return grant

        need = MemberNeed(kept, max(0, min(grant.size, wanted) - kept), has_spare=current > kept, urgent=urgent)
        allowed = self._budget.allowed(max_servers, name, need, grant.size, current, may_shrink=self.is_current)
        # Servers in use exist even where `replicas` is lower, so they can't wait for the others to give any up.
        allowed = max(allowed, min(kept, wanted))
        if allowed >= grant.size:
            return grant
        if allowed >= wanted:  # Only a repack's extra servers are cut.
            return Grant(allowed)
        limit = f"is at its maxServers of {max_servers}, which leaves it {counted(allowed, 'server')}"
        if allowed >= kept + urgent and self._budget.has_urgent_needs:
            limit += ", since players who wait come before spare servers"
        return Grant(allowed, f"The pool {self.model.metadata.name} {limit}.")

    def _grant_on_nodes(self, name: str, kept: int, wanted: int, urgent: int) -> Grant:
        """Raises a size for a repack, and lowers it for preemption."""
        grant = Grant(wanted)
        move = self.repacker.move
        if move and name in self.repacker.spares:
            raised = kept + self.repacker.spares[name]
            if raised > wanted:
                why = f"raises that to {raised} for a while, to empty {listed(move.nodes)}"
                grant = Grant(raised, f"The pool {self.model.metadata.name} {why}.")
        if name in self.preemption.ceilings:
            ceiling = max(self.preemption.ceilings[name], kept + max(1, urgent))
            if ceiling < grant.size:
                why = f"holds it at {ceiling}, to make room on the nodes for {listed(self.preemption.preemptors)}"
                grant = Grant(ceiling, f"The pool {self.model.metadata.name} {why}.")
        if name in self.urgent_preemption.ceilings:
            ceiling = max(self.urgent_preemption.ceilings[name], kept + urgent)
            if ceiling < grant.size:
                whose = listed(self.urgent_preemption.preemptors)
                why = f"holds it at {ceiling}, to make room on the nodes for the players who wait for {whose}"
                grant = Grant(ceiling, f"The pool {self.model.metadata.name} {why}.")
        return grant

    def fair_sizes(self) -> dict[str, int]:
        """Returns the size that each member gets once the budget is shared out."""
        if self.model.spec.max_servers:
            return self._budget.fair_sizes(self.model.spec.max_servers)
        return {name: member.wanted for name, member in self.members.items()}

    def due(self) -> dict[str, bool]:
        """Returns the members that should step now, each with whether that has to be a tick, so that it can shrink."""
        members = self.members
        repacking = self.repacker.spares.keys()
        to_grow = [name for name, member in members.items() if member.claim and member.size < member.wanted]
        to_grow += sorted(repacking - self._were_repacking)
        to_shrink: list[str] = []
        if self.model.spec.max_servers:
            to_grow, to_shrink = self._due_under_budget(self.model.spec.max_servers, to_grow)
        for name, ceiling in self.preemption.ceilings.items():
            if name in members and members[name].size > max(ceiling, members[name].kept + max(1, members[name].urgent)):
                to_shrink.append(name)
        for name, ceiling in self.urgent_preemption.ceilings.items():
            if name in members and members[name].size > max(ceiling, members[name].kept + members[name].urgent):
                to_shrink.append(name)
        to_shrink += sorted((self._were_repacking - repacking) & members.keys())
        return dict.fromkeys(to_grow, False) | dict.fromkeys(to_shrink, True)

    def _due_under_budget(self, max_servers: int, to_grow: list[str]) -> tuple[list[str], list[str]]:
        """Returns those of `to_grow` that the budget has room for, and the members that must shrink at once."""
        members = self.members
        fair = self.fair_sizes()
        left = max(0, max_servers - sum(member.size for member in members.values()))
        over = [name for name, member in members.items() if member.size > fair[name]]
        to_shrink = self._yield_to_waiting(over, fair, left) if self._waited_at else []
        if left:
            return [name for name in to_grow if members[name].size < fair[name] or self.repacker.move], to_shrink
        # Unless a member is left with no spare server, it is soon enough for the others to shrink at their next tick.
        if not to_shrink and any(member.size <= member.kept < fair[name] for name, member in members.items()):
            to_shrink = [name for name in over if name not in self._waited_at]
        return [], to_shrink

    def _yield_to_waiting(self, over: list[str], fair: Mapping[str, int], left: int) -> list[str]:
        """Returns those of the members that are `over` their share that must shrink at once, for players who wait."""
        members = self.members
        lacking = {}
        for name, member in members.items():
            if member.urgent:
                lacking[name] = min(fair[name], member.kept + member.urgent) - member.size
        if sum(max(0, servers) for servers in lacking.values()) <= left:
            return []
        # A server that changes hands has to start again, so one line takes from another only if it has none coming.
        if any(servers > 0 and members[name].size <= members[name].kept for name, servers in lacking.items()):
            return over
        return [name for name in over if members[name].size > members[name].kept + members[name].urgent]

    def short(self, now: float) -> list[ShortMember]:
        """Returns the members that have fewer servers than they want, the worst first."""
        fair = self.fair_sizes()
        waiting = {*self.preemption.waiting(now), *self.urgent_preemption.stranded}
        short = []
        for name, member in self.members.items():
            if name in waiting:
                lacks = max(member.missing, member.wanted - member.in_use - member.placed)
                short.append(ShortMember(name=name, lacks=lacks, reason="NoRoom"))
            elif member.wanted > fair[name]:
                short.append(ShortMember(name=name, lacks=member.wanted - fair[name], reason="MaxServers"))
        return sorted(short, key=lambda member: (-member.lacks, member.name))


class Membership(NamedTuple):
    """Names an autoscaler's place in a pool."""

    pool: Pool
    name: str
