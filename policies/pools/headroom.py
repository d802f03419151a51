"""Works out for how many more servers a pool's nodes should have room.

`Auto` keeps room for the likely growth during one node's boot, which `growth` forecasts, and for at least one server.
It rises at once, and falls slowly. A pool whose fleets all sleep keeps none.
"""

from collections.abc import Collection
from math import ceil, inf
from typing import NamedTuple

from crds.fleetpool import AUTO, MAX_HEADROOM, FleetPool
from policies.pools.growth import Growth
from policies.pools.members import Member
from policies.rules.arithmetic import divide_up
from policies.wording import counted, lasted

# Auto covers so many deviations of the growth, less this share of the fleets' own spare servers, which can run low
# for as long as a node takes. More saves few misses, and costs nodes.
_DEVIATIONS = 1.4
_LENT_SHARE = 0.5
# Auto falls only to the most that it has wanted in about this time. Each fall could cost a node that is needed again.
_STEADY_SECONDS = 300.0


class HeadroomSize(NamedTuple):
    servers: int
    why: str


class HeadroomSizer:
    def __init__(self, pool: FleetPool) -> None:
        stored = pool.stored()
        self.growth = Growth(stored.learned)
        # Of Auto: its present size, the most that it has needed lately, and when it may next fall to that.
        self._servers = min(stored.headroom or 0, MAX_HEADROOM) if stored.learned else 0
        self._most_lately = 0
        self._falls_at = -inf

    def size(self, pool: FleetPool, members: Collection[Member], now: float) -> HeadroomSize:
        if all(member.is_known for member in members):
            self.growth.sample(sum(member.in_use for member in members), now)
        setting = pool.spec.headroom.servers
        if not setting:
            return HeadroomSize(0, "")
        if not members:
            return HeadroomSize(0, "It has no autoscaler.")

        wanted = sum(member.wanted for member in members)
        servers, why = self._by_setting(setting, wanted, members, now)
        if pool.spec.max_servers is not None:
            left = max(0, pool.spec.max_servers - wanted)
            if servers > left:
                servers = left
                why += f" maxServers leaves room for only {left}."
        if servers > MAX_HEADROOM:
            servers = MAX_HEADROOM
            why += f" The limit is {MAX_HEADROOM}."
        return HeadroomSize(servers, why)

    def _by_setting(self, setting: int | str, wanted: int, members: Collection[Member], now: float) -> HeadroomSize:
        if isinstance(setting, int):
            return HeadroomSize(setting, f"The headroom is set to {setting}.")
        if setting != AUTO:
            servers = divide_up(wanted * int(setting.removesuffix("%")), 100)
            return HeadroomSize(servers, f"{setting} of {counted(wanted, 'server')} is {servers}.")
        if not wanted:
            return HeadroomSize(0, "It wants no server, and so no headroom.")
        return self._auto(wanted - sum(member.in_use for member in members), now)

    def _auto(self, spare: int, now: float) -> HeadroomSize:
        growth, deviation = self.growth.forecast
        needed = max(1, ceil(growth + _DEVIATIONS * deviation - _LENT_SHARE * spare))
        self._most_lately = max(self._most_lately, needed)
        self._servers = max(self._servers, needed)
        if not self._falls_at - _STEADY_SECONDS <= now < self._falls_at:
            if self.growth.covers_a_boot:
                self._servers = self._most_lately
            self._most_lately = needed
            self._falls_at = now + _STEADY_SECONDS

        nodes = self.growth.nodes
        caveat = "" if len(nodes) else " (a guess so far)"
        why = (
            f"A node takes {lasted(nodes.seconds)}{caveat}. In that time the "
            f"servers in use change by {round(growth):+}, give or take {deviation:.0f}. "
            f"The fleets want {counted(spare, 'spare server')}, so that takes room for {needed}."
        )
        if self._servers > needed:
            why += f" It stays at {self._servers} for now."
        return HeadroomSize(self._servers, why)
