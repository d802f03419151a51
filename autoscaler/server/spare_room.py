"""Judges the room that a target has for new requests, in the unit that its policy keeps spare."""

from collections.abc import Iterable, Iterator

from crds.policy import Policy
from policies.demand.learning import takes_players
from policies.servers import ABSENT, ALLOCATED, READY, Key, Server
from policies.shortages.units import ANYTHING, SERVERS, units_of
from policies.snapshot import Snapshot


def spare_room(snapshot: Snapshot, policies: Iterable[Policy], now: float) -> Iterator[tuple[Key, int]]:
    """Yields each unit that the policies keep spare at this time, and how much of it a request could get."""
    template = snapshot.target.template
    for unit in units_of(policies, template, now):
        keys = {SERVERS: (), ANYTHING: template}.get(unit, [unit])
        yield unit, spare_servers(snapshot) * (not unit.name) + sum(_free_slots(snapshot, key) for key in keys)


def _withheld(snapshot: Snapshot, state: str) -> list[Server]:
    """Returns the servers in a state that take no new players, or that the matchmaker can't reach."""
    members, unreachable = snapshot.members, snapshot.excluded
    suspects = (members.named(name) for name in {*members.steered, *members.cordoned, *unreachable})
    return [s for s in suspects if s and s.state == state and (s.name in unreachable or not takes_players(s))]


def spare_servers(snapshot: Snapshot) -> int:
    return snapshot.members.states[READY] - len(_withheld(snapshot, READY))


def _free_slots(snapshot: Snapshot, key: Key) -> int:
    """Counts the slots that can be had now, which leaves out those of starting, Reserved and withheld servers."""
    members = snapshot.members
    ready = (each for each in members.deletable.values() if each.state == READY and takes_players(each))
    in_use = members.allocated_capacity[key] - members.allocated_used[key]
    in_use -= sum(each.usage.get(key, ABSENT).free for each in _withheld(snapshot, ALLOCATED))
    idle = sum(max(0, each.usage.get(key, ABSENT).free) for each in ready if each.name not in snapshot.excluded)
    return max(0, in_use) + idle
