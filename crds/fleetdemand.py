"""Defines the FleetDemand: the requests that wait for one autoscaler's servers, and those that are known to come.

A reporter, such as the gateway or a matchmaker, rewrites its own object as its line changes. The objects that name one
autoscaler add up. An object counts only for the autoscaler of that name in its own namespace.
"""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from crds.base import NAME_PATTERN, ExternalModel, Metadata, Model, Rule
from crds.conditions import LAST_TIME, Conditions, Timestamp, from_timestamp
from crds.fields.durations import duration_rule
from crds.parsing.durations import parse_duration

MAX_REQUESTS = 1_000_000
MAX_EXPECTED = 100
MAX_PARTY_SIZES = 32
DEFAULT_TTL_SECONDS = 15
MAX_TTL_SECONDS = 600
MAX_WAIT_SECONDS = 86_400
# The longest that `served` or `gaveUp` may be.
MAX_WAIT_COUNTS = 240
MAX_TOTAL_REQUESTS = 10**15
# How many objects count for one autoscaler.
MAX_PER_AUTOSCALER = 64
# How far a reporter's clock may be ahead of ours.
MAX_CLOCK_SKEW_SECONDS = 30

_RFC_3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", re.ASCII)


def to_micro_timestamp(seconds: float) -> str:
    """Returns a time as `renewTime` should have it."""
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _checked_time(text: str) -> str:
    """Python reads more forms of a time than the API server does, but not its lower-case `t` and `z`."""
    text = text.upper()
    seconds = from_timestamp(text) if _RFC_3339.fullmatch(text) else None
    if seconds is None or not 0 <= seconds <= LAST_TIME:
        raise ValueError("must be a time since 1970 with an offset, such as 2027-01-01T17:00:00Z")
    return text


Time = Annotated[Timestamp, AfterValidator(_checked_time)]


class Expected(Model):
    at: Time = Field(description="When the first of them comes.")
    requests: int = Field(ge=0, le=MAX_REQUESTS, description="How many come, in the unit of `waiting`.")
    over: str | None = Field(
        None, max_length=32, description="They come evenly over this long, such as 10m. Default: all at once."
    )

    rules = (duration_rule("over", least=0),)

    @property
    def starts_at(self) -> float:
        """`at`, in seconds since 1970."""
        return from_timestamp(self.at) or 0.0

    @property
    def over_seconds(self) -> float:
        return parse_duration(self.over) if self.over else 0.0


class Party(Model):
    players: int = Field(ge=2, le=MAX_REQUESTS, description="The room that each needs on one server.")
    requests: int = Field(ge=0, le=MAX_REQUESTS, description="How many such parties wait.")


class WaitCount(Model):
    seconds: int = Field(ge=0, le=MAX_WAIT_SECONDS, description="The wait, rounded up. 0 is no wait.")
    requests: int = Field(ge=0, le=MAX_TOTAL_REQUESTS, description="How many requests waited that long.")


class Totals(Model):
    since: Time = Field(description="When counting began. Another value means that it began again.")
    served: list[WaitCount] = Field(
        default_factory=list, max_length=MAX_WAIT_COUNTS, description="Requests that got a server."
    )
    gave_up: list[WaitCount] = Field(
        default_factory=list, max_length=MAX_WAIT_COUNTS, description="Requests that got none."
    )


class FleetDemandSpec(Model):
    autoscaler: str = Field(
        max_length=253,
        pattern=NAME_PATTERN,
        description=f"The FleetAutoscaler, in this namespace. Up to {MAX_PER_AUTOSCALER} FleetDemands add up for one.",
    )
    waiting: int | None = Field(
        None,
        ge=0,
        le=MAX_REQUESTS,
        description="Requests with no server yet; players, under a counter or list. 0 says that nobody waits.",
    )
    parties: list[Party] = Field(
        default_factory=list,
        max_length=MAX_PARTY_SIZES,
        description="Under a counter or list: those among `waiting` who need room together.",
    )
    may_miss_requests: bool = Field(
        False, description="Requests may be going round this reporter. While all say so, maxWait keeps a spare."
    )
    renew_time: Time | None = Field(
        None,
        description="When `waiting` was counted, best to the microsecond. If it is over "
        f"{MAX_CLOCK_SKEW_SECONDS} s in the future, `waiting` is ignored.",
    )
    ttl_seconds: int = Field(
        DEFAULT_TTL_SECONDS, ge=1, le=MAX_TTL_SECONDS, description="`waiting` lapses this long after renewTime."
    )
    longest_wait_seconds: float | None = Field(
        None, ge=0, le=MAX_WAIT_SECONDS, description="How long the first in line had waited at renewTime."
    )
    expected: list[Expected] = Field(
        default_factory=list,
        max_length=MAX_EXPECTED,
        description="Requests that are known in advance. Past ones do no harm.",
    )
    totals: Totals | None = Field(None, description="Running counts, from a reporter that sees each request end.")

    rules = (
        Rule(
            "renewTime",
            "waiting needs a renewTime, so that it lapses if its reporter stops",
            "!has(self.waiting) || has(self.renewTime)",
            lambda spec: spec.waiting is None or spec.renew_time is not None,
        ),
    )

    @property
    def renewed_at(self) -> float | None:
        """`renewTime`, in seconds since 1970."""
        return from_timestamp(self.renew_time) if self.renew_time else None

    @property
    def lapses_at(self) -> float | None:
        """When `waiting` stops counting, or None if there is no `waiting`."""
        renewed_at = self.renewed_at
        if self.waiting is None or renewed_at is None:
            return None
        return renewed_at + self.ttl_seconds

    def is_dated_ahead(self, now: float) -> bool:
        """Whether `renewTime` is further in the future than two clocks may differ."""
        renewed_at = self.renewed_at
        return renewed_at is not None and renewed_at > now + MAX_CLOCK_SKEW_SECONDS

    def cautions(self) -> Iterator[tuple[str, str]]:
        if self.waiting is None and not self.expected and self.totals is None:
            yield "waiting", "is absent, and so is expected, so this reports nothing"


class FleetDemandStatus(ExternalModel):
    """Has no observedGeneration and no time, since either would take a write for each renewal."""

    conditions: Conditions | None = Field(None, description="Accepted.")


class FleetDemand(Model):
    """Tells an autoscaler how many requests wait for a server, and how many are about to come."""

    api_version: Literal["fleetscale.dev/v1"]
    kind: Literal["FleetDemand"]
    metadata: Metadata
    spec: FleetDemandSpec = Field(description="Who waits, and who is expected.")
    status: Any = None
