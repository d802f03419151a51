"""Shares a pool's `maxServers` among its members, at a cost for each question that does not grow with the pool.

Servers in use come first, then those that players wait for, and spare ones last.

The totals are always exact, and they alone keep the pool within its budget. Sharing out takes a pass over all the
members, so in a large pool whose figures keep changing, a few questions in a row are answered from the same shares.
"""

from collections.abc import Mapping
from typing import NamedTuple

from policies.pools.members import Member
from policies.pools.shares import share_out

# Each question pays for so many members of a pass. A pool of up to this size never reuses outdated shares.
_MEMBERS_PER_QUESTION = 32


class MemberNeed(NamedTuple):
    """Holds the figures of one member that the shares depend on."""

    # The servers that the pool leaves alone, and the idle ones that it wants besides.
    kept: int
    spare: int
    has_spare: bool
    # The part of `spare` that players wait for.
    urgent: int = 0


class _Part(NamedTuple):
    """Holds what one member adds to the totals."""

    size: int = 0
    # What it has or wants, whichever is more.
    claimed: int = 0
    # 1 if its figures may be out of date.
    unknown: int = 0


_NO_PART = _Part()


class SharedBudget:
    def __init__(self) -> None:
        self._needs: dict[str, MemberNeed] = {}
        self._parts: dict[str, _Part] = {}
        # The totals of the parts.
        self._size = 0
        self._claimed = 0
        self._unknown = 0
        # The last shares, the budget and the needs that they were made from, and whose need has changed since.
        self._shares: dict[str, int] = {}
        self._shared_budget = 0
        self._shared_needs: dict[str, MemberNeed] = {}
        self._changed: set[str] = set()
        # For how many members of a pass the questions so far have paid.
        self._credit = 0
        # Whether players waited when the last shares were made.
        self.has_urgent_needs = False

    def update(self, name: str, member: Member) -> None:
        need = MemberNeed(member.kept, member.need, has_spare=member.size > member.kept, urgent=member.urgent)
        old = self._parts.get(name, _NO_PART)
        new = self._parts[name] = _Part(member.size, max(need.kept + need.spare, member.size), not member.is_known)
        self._size += new.size - old.size
        self._claimed += new.claimed - old.claimed
        self._unknown += new.unknown - old.unknown
        if old.unknown and not self._unknown:
            self._shared_budget = 0  # From here on members may be shrunk, so no guess about one may linger.
        self._needs[name] = need
        if need == self._shared_needs.get(name):
            self._changed.discard(name)
        else:
            self._changed.add(name)

    def allowed(self, budget: int, name: str, need: MemberNeed, size: int, current: int, *, may_shrink: bool) -> int:
        """Returns how much of `size` a member may have. It has `current` servers."""
        own = self._parts.get(name, _NO_PART)
        if size + self._claimed - own.claimed <= budget:
            return size
        self._refresh_shares(budget, name, need)
        fair = need.kept + min(need.spare, self._shares[name])
        is_share_outdated = need.spare > self._shared_needs[name].spare
        if is_share_outdated or self._unknown > own.unknown or not may_shrink:
            fair = max(fair, current)
        # It grows only into what the others have already given up.
        left_by_others = budget - (self._size - own.size)
        return min(size, fair, max(current, left_by_others))

    def fair_sizes(self, budget: int) -> dict[str, int]:
        """Returns the size that each member gets. It takes a pass over them all."""
        self._credit = 2 * len(self._needs)
        if self._changed or budget != self._shared_budget:
            self._share(budget, self._needs)
            self._changed.clear()
        return {name: need.kept + self._shares[name] for name, need in self._needs.items()}

    def _refresh_shares(self, budget: int, name: str, need: MemberNeed) -> None:
        """Shares out anew, unless the last shares are exact, or will do until another pass has been paid for."""
        cost = len(self._needs)
        self._credit = min(self._credit + _MEMBERS_PER_QUESTION, 2 * cost)
        if budget == self._shared_budget and name in self._shares:
            is_exact = self._changed <= {name} and need == self._shared_needs[name]
            if is_exact or self._credit < cost:
                return
            self._credit -= cost
        else:
            self._credit = 2 * cost
        self._share(budget, self._needs | {name: need})
        self._changed = set() if need == self._needs.get(name) else {name}

    def _share(self, budget: int, needs: Mapping[str, MemberNeed]) -> None:
        left = budget - sum(need.kept for need in needs.values())
        urgent = _urgent_shares(left, needs)
        wanted = {name: need.spare - need.urgent for name, need in needs.items()}
        favoured = {name for name, need in needs.items() if need.has_spare and not need.urgent}
        self._shares = share_out(left - sum(urgent.values()), wanted, favoured)
        for name, servers in urgent.items():
            self._shares[name] += servers
        self.has_urgent_needs = bool(urgent)
        self._shared_budget = budget
        self._shared_needs = dict(needs)


def _urgent_shares(total: int, needs: Mapping[str, MemberNeed]) -> dict[str, int]:
    """Shares servers out among the members whose players wait.

    If there is not one for each, the smallest fleets come first. Otherwise a fleet whose line never ends would keep
    every server that it frees.
    """
    urgent = {name: need.urgent for name, need in needs.items() if need.urgent}
    by_size = sorted(urgent, key=lambda name: (needs[name].kept, not needs[name].has_spare, name))
    return share_out(total, urgent, favoured=set(by_size[: max(0, total)]))
