"""Defines what one FleetDemand tells a Scaler."""

from math import inf
from typing import NamedTuple

import msgspec

from crds.fleetdemand import DEFAULT_TTL_SECONDS, FleetDemandSpec


class Ramp(NamedTuple):
    """Holds requests that are known in advance. They come evenly, over so many seconds from `at`."""

    at: float
    requests: int
    over: float = 0.0


class Party(NamedTuple):
    """Counts the waiting requests that each need room for so many players on one server."""

    players: int
    requests: int


class Report(msgspec.Struct, frozen=True, gc=False):
    """Its numbers are in the autoscaler's unit, and its times are by the reporter's clock."""

    # None if it does not say who waits. 0 says that nobody does.
    waiting: int | None = None
    # When they were counted.
    renewed_at: float = -inf
    ttl_seconds: float = DEFAULT_TTL_SECONDS
    expected: tuple[Ramp, ...] = ()
    # Those among `waiting` who have to be seated together.
    parties: tuple[Party, ...] = ()
    # How many requests the reporter has seen served since a time of its choosing, if it keeps count.
    served: int | None = None
    served_since: str = ""
    # The reporter can't vouch that requests still come its way.
    may_miss_requests: bool = False


def report_of(spec: FleetDemandSpec) -> Report:
    renewed_at = spec.renewed_at
    totals = spec.totals
    return Report(
        waiting=spec.waiting,
        renewed_at=-inf if renewed_at is None else renewed_at,
        ttl_seconds=spec.ttl_seconds,
        expected=tuple(Ramp(entry.starts_at, entry.requests, entry.over_seconds) for entry in spec.expected),
        parties=tuple(Party(party.players, party.requests) for party in spec.parties),
        served=sum(count.requests for count in totals.served) if totals else None,
        served_since=totals.since if totals else "",
        may_miss_requests=spec.may_miss_requests,
    )
