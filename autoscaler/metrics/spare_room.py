"""Judges the room that a target has for new requests, with the same count as `fleetscale status` and the record."""

from collections.abc import Iterable

from crds.fields.policy import Policy
from crds.fields.retire import LabelSelector
from policies.model import room
from policies.servers import Key
from policies.shortages.units import units_of
from policies.snapshot import Snapshot


def spare_room(
    snapshot: Snapshot, policies: Iterable[Policy], now: float, allocatable: LabelSelector | None = None
) -> Iterable[tuple[Key, int]]:
    return room.spare_room(snapshot.members, units_of(policies, snapshot.target.template, now), allocatable).items()
