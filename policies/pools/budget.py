"""Shares a pool's `maxServers` among its members, at a cost for each question that does not grow with the pool.

The totals are always exact, and they alone keep the pool within its budget. Sharing out takes a pass over all the
members, so in a large pool whose figures keep changing, a few questions in a row are answered from the same shares.
"""

from collections.abc import Mapping
from typing import NamedTuple

from policies.pools.members import Member
from policies.pools.shares import share_out

# Each question pays for so many members of a pass. A pool of up to this size never reuses outdated shares.
_MEMBERS_PER_QUESTION = 32


class Demand(NamedTuple):
    """Holds the figures of one member that the shares depend on."""

    # The servers that the pool leaves alone, and the spare ones that it wants besides.
    kept: int
    need: int
    has_spare: bool


class _Totals(NamedTuple):
    holding: int = 0
    # What is held or wanted, whichever is more.
    claimed: int = 0
    unknown: int = 0


class Budget:
    def __init__(self) -> None:
        self._demands: dict[str, Demand] = {}
        self._parts: dict[str, _Totals] = {}
        self._holding = 0
        self._claimed = 0
        self._unknown = 0
        # The last shares, the budget and the demands that they were made from, and whose demand has changed since.
        self._shares: dict[str, int] = {}
        self._shared_budget = 0
        self._shared_demands: dict[str, Demand] = {}
        self._changed: set[str] = set()
        self._credit = 0

    def __len__(self) -> int:
        return len(self._demands)

    def update(self, name: str, member: Member) -> None:
        kept, need, holding = member.kept, member.need, member.holding
        old = self._parts.get(name, _Totals())
        new = self._parts[name] = _Totals(holding, max(kept + need, holding), not member.is_known)
        self._holding += new.holding - old.holding
        self._claimed += new.claimed - old.claimed
        self._unknown += new.unknown - old.unknown
        if old.unknown and not self._unknown:
            self._shared_budget = 0  # From here on members may be shrunk, so no guess about one may linger.
        demand = self._demands[name] = Demand(kept, need, holding > kept)
        if demand == self._shared_demands.get(name):
            self._changed.discard(name)
        else:
            self._changed.add(name)

    def allowed(self, most: int, name: str, demand: Demand, size: int, current: int, *, may_shrink: bool) -> int:
        """Returns how much of `size` a member may have. It has `current` servers."""
        own = self._parts.get(name, _Totals())
        if size + self._claimed - own.claimed <= most:
            return size
        self._refresh_shares(most, name, demand)
        fair = demand.kept + min(demand.need, self._shares[name])
        is_share_outdated = demand.need > self._shared_demands[name].need
        if is_share_outdated or self._unknown > own.unknown or not may_shrink:
            fair = max(fair, current)
        # It grows only into what the others have already given up.
        return min(size, fair, max(current, most - self._holding + own.holding))

    def fair_sizes(self, most: int) -> dict[str, int]:
        """Returns the size that each member gets. It takes a pass over them all."""
        self._credit = 2 * len(self)
        if self._changed or most != self._shared_budget:
            self._share(most, self._demands)
            self._changed.clear()
        return {name: demand.kept + self._shares[name] for name, demand in self._demands.items()}

    def _refresh_shares(self, most: int, name: str, demand: Demand) -> None:
        self._credit = min(self._credit + _MEMBERS_PER_QUESTION, 2 * len(self))
        is_usable = most == self._shared_budget and name in self._shares
        is_exact = is_usable and self._changed <= {name} and demand == self._shared_demands[name]
        if is_exact or (is_usable and self._credit < len(self)):
            return
        self._credit = self._credit - len(self) if is_usable else 2 * len(self)
        self._share(most, self._demands | {name: demand})
        self._changed = set() if demand == self._demands.get(name) else {name}

    def _share(self, most: int, demands: Mapping[str, Demand]) -> None:
        spare = most - sum(demand.kept for demand in demands.values())
        needs = {name: demand.need for name, demand in demands.items()}
        self._shares = share_out(spare, needs, {name for name, demand in demands.items() if demand.has_spare})
        self._shared_budget = most
        self._shared_demands = dict(demands)
