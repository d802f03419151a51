"""Works out for how many more servers a pool's nodes should have room.

`Auto` keeps room for the likely growth during one node's boot, which `growth` forecasts, and for at least one server.
It rises at once, and falls slowly. A pool whose fleets all sleep keeps none. If a fleet keeps no spare server, the room
is all that its players have, so there is as much as its own target of success takes: see `on_demand`.

Growth that is known in advance comes on top, one boot ahead: expected requests, and under `Auto` also Schedules. That
part falls at once, as the fleets ask for those servers.
"""

from collections.abc import Collection
from math import ceil, inf
from typing import NamedTuple

from crds.fleetpool import AUTO, MAX_HEADROOM, FleetPool, PoolLearned
from policies.pools.growth import SAMPLE_SECONDS, Growth
from policies.pools.members import Member
from policies.pools.on_demand import OnDemandMargin
from policies.rules.arithmetic import divide_up
from policies.wording import counted, lasted

# Auto covers so many deviations of the growth, less this share of the fleets' own spare servers, which can run low
# for as long as a node takes. More saves few misses, and costs nodes.
_DEVIATIONS = 1.4
_LENT_SHARE = 0.5
# Auto falls only to the most that it has wanted in about this time. Each fall could cost a node that is needed again.
_STEADY_SECONDS = 300.0
# On demand, room runs out only at new highs, where an earlier peak is no help. So this only smooths the figure.
_STEADY_ON_DEMAND_SECONDS = 30.0


class HeadroomSize(NamedTuple):
    servers: int
    why: str
    # The part of it that is for Schedules and expected requests.
    planned: int = 0


class Horizon(NamedTuple):
    """Says how far ahead the members should look for `Claim.planned`, and whether at their Schedules too."""

    seconds: float
    with_schedules: bool


class HeadroomSizer:
    def __init__(self, pool: FleetPool) -> None:
        stored = pool.stored()
        self.growth = Growth(stored.learned)
        self._on_demand = OnDemandMargin(stored.learned.no_room_seconds or 0 if stored.learned else 0)
        self._planned = max(0, min(stored.headroom_planned or 0, MAX_HEADROOM))
        self._planned_at = inf
        # Of Auto: its present size, the most that it has needed lately, and when it may next fall to that.
        self._servers = min((stored.headroom or 0) - self._planned, MAX_HEADROOM) if stored.learned else 0
        self._most_lately = 0
        self._falls_at = -inf

    def horizon(self, pool: FleetPool) -> Horizon | None:
        """Returns None if the pool keeps no room. A node autoscaler takes a little while to see that it is asked."""
        setting = pool.spec.headroom.servers
        return Horizon(self.growth.nodes.seconds + SAMPLE_SECONDS, setting == AUTO) if setting else None

    def learned(self) -> PoolLearned:
        """Returns what to store. It is rounded, so that the status of a pool at rest comes to rest too."""
        owed = round(self._on_demand.owed_seconds, -1)
        return self.growth.learned().model_copy(update={"no_room_seconds": owed or None})

    def size(
        self, pool: FleetPool, members: Collection[Member], now: float, *, is_out_of_room: bool = False
    ) -> HeadroomSize:
        """It `is_out_of_room` while players wait for servers that have long had no node."""
        # The strictest target among the members that keep no spare server.
        targets = [member.claim.allowed_misses for member in members if member.claim and member.claim.allowed_misses]
        allowed_misses = min(targets, default=0.0)
        self._follow(members, now, on_demand=bool(allowed_misses))
        if allowed_misses:
            self._on_demand.note(allowed_misses, now, is_out_of_room=is_out_of_room)
        setting = pool.spec.headroom.servers
        if not setting:
            return HeadroomSize(0, "")
        if not members:
            return HeadroomSize(0, "It has no autoscaler.")

        wanted = sum(member.wanted for member in members)
        servers, why, _ = self._by_setting(setting, wanted, members, allowed_misses, now)
        usual = servers
        if self._planned:
            servers += self._planned
            cause = "Schedules and expected requests" if setting == AUTO else "Expected requests"
            boot = lasted(self.growth.nodes.seconds)
            why += f" {cause} take {self._planned} more within a node's boot of {boot}, which makes {servers}."
        if pool.spec.max_servers is not None:
            left = max(0, pool.spec.max_servers - wanted)
            if servers > left:
                servers = left
                why += f" maxServers leaves room for only {left}."
        if servers > MAX_HEADROOM:
            servers = MAX_HEADROOM
            why += f" The limit is {MAX_HEADROOM}."
        return HeadroomSize(servers, why, max(0, servers - usual))

    def _follow(self, members: Collection[Member], now: float, *, on_demand: bool) -> None:
        """While a member can't be seen, the room that was planned stays for as long as it was planned for."""
        planned = sum(member.planned for member in members if member.claim and member.claim.planned)
        are_known = all(member.is_known for member in members)
        if are_known:
            self.growth.sample(sum(member.in_use for member in members), now, planned, on_demand=on_demand)
        self._planned_at = min(self._planned_at, now)
        if are_known or planned >= self._planned or now > self._planned_at + self.growth.nodes.seconds:
            self._planned = planned
            self._planned_at = now

    def _by_setting(
        self, setting: int | str, wanted: int, members: Collection[Member], allowed_misses: float, now: float
    ) -> HeadroomSize:
        if isinstance(setting, int):
            return HeadroomSize(setting, f"The headroom is set to {setting}.")
        if setting != AUTO:
            if allowed_misses and not wanted:
                return HeadroomSize(1, "It wants no server, but starts them on demand, so it keeps room for 1.")
            servers = divide_up(wanted * int(setting.removesuffix("%")), 100)
            return HeadroomSize(servers, f"{setting} of {counted(wanted, 'server')} is {servers}.")
        if not (wanted or allowed_misses):
            return HeadroomSize(0, "It wants no server now.")
        return self._auto(sum(member.spare for member in members), allowed_misses, now)

    def _auto(self, spare: int, allowed_misses: float, now: float) -> HeadroomSize:
        growth, deviation = self.growth.forecast
        margin = _DEVIATIONS * deviation - _LENT_SHARE * spare
        basis = f"The fleets want {counted(spare, 'spare server')}, so that"
        if allowed_misses:
            growth = self.growth.smooth_growth
            # The others refill their buffers from the same room, so their spare servers are no help.
            margin = max(margin, self._on_demand.servers(allowed_misses, deviation))
            basis = f"Servers are started on demand, and a node for {100 - 100 * allowed_misses:g}% of them"
        needed = max(1, ceil(growth + margin))
        self._most_lately = max(self._most_lately, needed)
        self._servers = max(self._servers, needed)
        steady_seconds = _STEADY_ON_DEMAND_SECONDS if allowed_misses else _STEADY_SECONDS
        if not self._falls_at - steady_seconds <= now < self._falls_at:
            if self.growth.covers_a_boot:
                self._servers = self._most_lately
            self._most_lately = needed
            self._falls_at = now + steady_seconds

        nodes = self.growth.nodes
        boot = nodes.median_seconds if allowed_misses else nodes.seconds
        caveat = "" if len(nodes) else " (a guess so far)"
        why = (
            f"A node takes {lasted(boot)}{caveat}. In that time the "
            f"servers in use change by {round(growth):+}, give or take {deviation:.0f}. "
            f"{basis} takes room for {needed}."
        )
        if allowed_misses and self._on_demand.owed_seconds:
            why += " That allows for the times when it has run out of room lately."
        if self._servers > needed:
            why += f" It stays at {self._servers} for now."
        return HeadroomSize(self._servers, why)
