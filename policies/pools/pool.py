"""The state of one FleetPool, and the size that it grants to each of its autoscalers."""

from collections.abc import Callable
from typing import NamedTuple

from crds.fleetpool import FleetPool, ShortMember
from policies.pools.budget import Budget, Demand
from policies.pools.headroom import HeadroomSizer, Wanted
from policies.pools.members import Member
from policies.pools.preemption import Preemption
from policies.pools.repack import Layout, Repacker
from policies.wording import counted, listed


class Grant(NamedTuple):
    size: int
    # Why that is not what the autoscaler wanted.
    why: str = ""


class Pool:
    """Its driver calls `look` every few seconds, and then steps the members that are `due`.

    The driver also keeps the members' figures up to date, and calls `member_changed` when it has changed one's.
    """

    def __init__(self, model: FleetPool) -> None:
        self.model = model
        self._members: dict[str, Member] = {}
        self._budget = Budget()
        self.sizer, self.giving_way, self.repacker = HeadroomSizer(model), Preemption(), Repacker()
        self.headroom = Wanted(0, "")
        # False while the model may be out of date.
        self.is_current = True
        self._were_repacking: set[str] = set()

    @property
    def members(self) -> dict[str, Member]:
        return self._members

    @members.setter
    def members(self, members: dict[str, Member]) -> None:
        self._members = members
        self._budget = Budget()
        for name in members:
            self.member_changed(name)

    def member_changed(self, name: str) -> None:
        if self.model.spec.max_servers:
            self._budget.update(name, self._members[name])

    @property
    def steers(self) -> bool:
        """Whether any autoscaler might get another size than it wants."""
        return bool(self.model.spec.max_servers or self.giving_way.ceilings or self.repacker.spares)

    def look(self, now: float, layout: Callable[[], Layout]) -> None:
        self.headroom = self.sizer.size(self.model, self.members.values(), now)
        self.giving_way.look(self.members, now)
        self._were_repacking = set(self.repacker.spares)
        if not self.model.spec.repack:
            self.repacker = Repacker()
        elif self.repacker.move or not self._is_tight():
            self.repacker.look(self.members, layout, self.headroom.servers, now)

    def stand_down(self) -> None:
        """Ends whatever the pool is doing to its members, after a fault. The budget then only limits growth."""
        self.giving_way, self.repacker, self.is_current = Preemption(), Repacker(), False

    def _is_tight(self) -> bool:
        most = self.model.spec.max_servers
        return bool(self.giving_way.takers or (most and sum(each.wanted for each in self.members.values()) >= most))

    def grant(self, name: str, kept: int, wanted: int, current: int) -> Grant:
        """Returns the size for a member that has `current` and asks for `wanted`. It is never below `kept` for that."""
        pool, grant = f"pool {self.model.metadata.name}", Grant(wanted)
        if name in self._members and self._members[name].ignores_size:
            return grant
        if (move := self.repacker.move) and wanted < (more := kept + self.repacker.spares.get(name, -kept)):
            grant = Grant(more, f"The {pool} raises that to {more} for a while, to empty {listed(move.nodes)}.")
        if (ceiling := max(self.giving_way.ceilings.get(name, grant.size), kept + 1)) < grant.size:
            takers = listed(self.giving_way.takers)
            grant = Grant(ceiling, f"The {pool} holds it at {ceiling}, to make room on the nodes for {takers}.")
        most = self.model.spec.max_servers
        if most is None:
            return grant
        demand = Demand(kept, max(0, min(grant.size, wanted) - kept), has_spare=current > kept)
        allowed = self._budget.allowed(most, name, demand, grant.size, current, may_shrink=self.is_current)
        if allowed < grant.size:
            why = f"The {pool} is at its maxServers of {most}, which leaves it {counted(allowed, 'server')}."
            return Grant(allowed, why if allowed < wanted else "")
        return grant

    def fair_sizes(self) -> dict[str, int]:
        """Returns the size that each member gets once the budget is shared out."""
        if most := self.model.spec.max_servers:
            return self._budget.fair_sizes(most)
        return {name: member.wanted for name, member in self.members.items()}

    def due(self) -> dict[str, bool]:
        """Returns the members that should step now, each with whether that has to be a tick, so that it can shrink."""
        members, most, repacker = self.members, self.model.spec.max_servers, self.repacker
        due = {name: False for name, each in members.items() if each.claim and each.holding < each.wanted}
        due |= dict.fromkeys(sorted(repacker.spares.keys() - self._were_repacking), False)
        if most:
            fair = self.fair_sizes()
            is_full = sum(each.holding for each in members.values()) >= most
            due = {name: False for name in due if not is_full and (members[name].holding < fair[name] or repacker.move)}
            # Otherwise it is soon enough at their next tick.
            if is_full and any(each.holding <= each.kept < fair[name] for name, each in members.items()):
                due |= {name: True for name, each in members.items() if each.holding > fair[name]}
        due |= {name: True for name, size in self.giving_way.ceilings.items() if self._holds_more(name, size)}
        return due | dict.fromkeys(sorted((self._were_repacking - repacker.spares.keys()) & members.keys()), True)

    def _holds_more(self, name: str, size: int) -> bool:
        member = self.members.get(name)
        return member is not None and member.holding > max(size, member.kept + 1)

    def short(self, now: float) -> list[ShortMember]:
        """Returns the members that have fewer servers than they want, the worst first."""
        fair, waiting, short = self.fair_sizes(), set(self.giving_way.waiting(now)), []
        for name, member in self.members.items():
            over_budget = member.wanted - fair[name]
            if name in waiting:
                lacks = max(member.missing, member.wanted - member.in_use - member.placed)
                short.append(ShortMember(name=name, lacks=lacks, reason="NoRoom"))
            elif over_budget > 0:
                short.append(ShortMember(name=name, lacks=over_budget, reason="MaxServers"))
        return sorted(short, key=lambda each: (-each.lacks, each.name))


class Membership(NamedTuple):
    """Names an autoscaler's place in a pool."""

    pool: Pool
    name: str
