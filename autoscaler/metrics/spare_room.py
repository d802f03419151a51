"""Judges the room that a target has for new requests, with the same count as `fleetscale status` and the record."""

from collections.abc import Iterable

from crds.fields.policy import Policy
from crds.fields.retire import LabelSelector
from policies.demand.learning import takes_players
from policies.servers import READY, Key
from policies.shortages.occupancy import Occupancy
from policies.shortages.units import units_of
from policies.snapshot import Snapshot


def spare_room(
    snapshot: Snapshot, policies: Iterable[Policy], now: float, allocatable: LabelSelector | None = None
) -> list[tuple[Key, int]]:
    """Counts each unit that the policies keep spare at this time, for a target that has no running totals."""
    template = snapshot.target.template
    occupancy = Occupancy(units_of(policies, template, now), template, allocatable)
    for server in snapshot.members.live():
        occupancy.count(server, +1)
    return occupancy.room


def spare_servers(snapshot: Snapshot) -> int:
    """Counts the Ready servers, less those that take no new players or that the matchmaker can't reach."""
    members = snapshot.members
    suspects = (members.named(name) for name in {*members.steered, *members.cordoned, *snapshot.excluded})
    ready = (server for server in suspects if server and server.state == READY)
    withheld = sum(server.name in snapshot.excluded or not takes_players(server) for server in ready)
    return members.states[READY] - withheld
