"""Works out for how many more servers a pool's nodes should have room."""

from collections.abc import Collection
from math import ceil, inf
from typing import NamedTuple

from crds.fleetpool import AUTO, MAX_HEADROOM, FleetPool
from policies.pools.growth import Growth
from policies.pools.members import Member
from policies.rules.buffer import divide_up
from policies.wording import counted, lasted

# Auto covers so many deviations of the growth, less this share of the fleets' own spare servers, which can run low
# for as long as a node takes. More saves few misses, and costs nodes.
_DEVIATIONS, _LENT_SHARE = 1.4, 0.5
# Auto falls only to the most that it has wanted in about this time. Each fall could cost a node that is needed again.
_STEADY_SECONDS = 300.0


class Wanted(NamedTuple):
    servers: int
    why: str


class HeadroomSizer:
    def __init__(self, pool: FleetPool) -> None:
        stored = pool.stored()
        self.growth = Growth(stored.learned)
        self._servers = min(stored.headroom or 0, MAX_HEADROOM) if stored.learned else 0
        self._lately, self._falls_at = 0, -inf

    def size(self, pool: FleetPool, members: Collection[Member], now: float) -> Wanted:
        spec, wanted = pool.spec, sum(each.wanted for each in members)
        if all(each.is_known for each in members):
            self.growth.sample(sum(each.in_use for each in members), now)
        if not spec.headroom.servers:
            return Wanted(0, "")
        if not members:
            return Wanted(0, "It has no autoscaler.")
        given = spec.headroom.servers
        if isinstance(given, int):
            servers, why = given, f"The headroom is set to {given}."
        elif given == AUTO:
            servers, why = self._auto(members, now) if wanted else (0, "It wants no server, and so no headroom.")
        else:
            servers = divide_up(wanted * int(given[:-1]), 100)
            why = f"{given} of {counted(wanted, 'server')} is {servers}."
        if spec.max_servers is not None and servers > (left := max(0, spec.max_servers - wanted)):
            servers, why = left, f"{why} maxServers leaves room for only {left}."
        return Wanted(min(servers, MAX_HEADROOM), why + f" The limit is {MAX_HEADROOM}." * (servers > MAX_HEADROOM))

    def _auto(self, members: Collection[Member], now: float) -> Wanted:
        (growth, deviation), nodes = self.growth.forecast, self.growth.nodes
        spare = sum(each.wanted - each.in_use for each in members)
        needed = max(1, ceil(growth + _DEVIATIONS * deviation - _LENT_SHARE * spare))
        self._lately, self._servers = max(self._lately, needed), max(self._servers, needed)
        if not self._falls_at - _STEADY_SECONDS <= now < self._falls_at:
            self._servers = self._lately if self.growth.has_seen_a_boots_time else self._servers
            self._lately, self._falls_at = needed, now + _STEADY_SECONDS
        why = (
            f"A node takes {lasted(nodes.seconds)}{'' if len(nodes) else ' (a guess so far)'}. In that time the "
            f"servers in use change by {round(growth):+}, give or take {deviation:.0f}. "
            f"The fleets want {counted(spare, 'spare server')}, so that takes room for {needed}."
        )
        return Wanted(self._servers, why + f" It stays at {self._servers} for now." * (self._servers > needed))
