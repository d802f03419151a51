"""Defines when a Schedule policy applies."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import tzinfo
from functools import cached_property
from math import inf
from typing import NamedTuple

from pydantic import Field

from crds.base import Model
from crds.conditions import from_timestamp
from crds.fields.buffers import Block
from crds.parsing.cron import Cron, Every, parse_cron, parse_zone
from crds.parsing.durations import parse_duration

_TIME_PATTERN = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:\d\d)"


def parse_time(text: str) -> float:
    """Parses a time with an offset into seconds since 1970. Raises ValueError."""
    seconds = from_timestamp(text) if re.fullmatch(_TIME_PATTERN, text) else None
    if seconds is None:
        raise ValueError("is not a time with an offset, such as 2027-01-01T17:00:00Z")
    return seconds


def _parse_lead(text: str) -> float:
    seconds = parse_duration(text)
    if seconds < 0:
        raise ValueError("must not be negative")
    return seconds


class Window(NamedTuple):
    """A span of time in which a schedule applies, in seconds since 1970."""

    start: float
    end: float  # This is the first moment that is outside.


@dataclass(slots=True)
class ParsedTimetable:
    """A timetable's fields as numbers and objects. An absent bound or duration is infinite."""

    start: float
    end: float
    zone: tzinfo
    cron: Cron | Every | None
    duration: float
    lead: float
    # The last search is remembered as (since, until, window). Each timetable has its own, so none can evict another's.
    last_search: tuple[float, float, Window | None] = field(default=(inf, inf, None), compare=False)


# Agones stores an absent field of these as "", so that means absent here too.
class Between(Model):
    start: str = Field("", max_length=64, description="Not before this time, such as 2027-01-01T17:00:00Z.")
    end: str = Field("", max_length=64, description="Not after this time.")


class ActivePeriod(Model):
    timezone: str = Field(
        "", max_length=64, description="The zone of startCron, such as Europe/Berlin. By default UTC."
    )
    start_cron: str = Field(
        "",
        max_length=512,
        description="When each window opens: five cron fields, or @daily and the like. Sunday is 0 or sun, never 7.",
    )
    duration: str = Field(
        "",
        max_length=64,
        description="How long each stays open, in elapsed time, such as 1h30m. A day is 24h. Without it, only "
        "between matters.",
    )


class Timetable(Block):
    between: Between = Field(default_factory=Between, description="The span of time in which it can apply.")
    active_period: ActivePeriod = Field(default_factory=ActivePeriod, description="Windows within that span.")
    lead_time: str | None = Field(
        None, max_length=64, description="Applies this much early, such as 2m, so that servers are Ready on time."
    )

    @cached_property
    def parsed(self) -> ParsedTimetable:
        """Parses the fields, once. Raises ValueError if one is wrong; `faults` says which."""
        between = self.between
        period = self.active_period
        return ParsedTimetable(
            start=parse_time(between.start) if between.start else -inf,
            end=parse_time(between.end) if between.end else inf,
            zone=parse_zone(period.timezone),
            cron=parse_cron(period.start_cron) if period.start_cron else None,
            duration=parse_duration(period.duration) if period.duration else inf,
            lead=_parse_lead(self.lead_time) if self.lead_time else 0,
        )

    def faults(self) -> Iterator[tuple[str, str]]:
        try:
            if self.parsed.end < self.parsed.start:
                yield "between", "start must be before end"
        except ValueError:
            yield from self._unparsable_fields()

    def _unparsable_fields(self) -> Iterator[tuple[str, str]]:
        between = self.between
        period = self.active_period
        checks: tuple[tuple[str, str | None, Callable[[str], object]], ...] = (
            ("between.start", between.start, parse_time),
            ("between.end", between.end, parse_time),
            ("activePeriod.timezone", period.timezone, parse_zone),
            ("activePeriod.startCron", period.start_cron, parse_cron),
            ("activePeriod.duration", period.duration, parse_duration),
            ("leadTime", self.lead_time, _parse_lead),
        )
        for name, text, parse in checks:
            try:
                if text:
                    parse(text)
            except ValueError as error:
                yield name, f'"{text}" {error}'

    def cautions(self) -> Iterator[tuple[str, str]]:
        if any(self.faults()):
            return
        cron = self.parsed.cron
        if cron is None:
            return
        if isinstance(cron, Every):
            yield "activePeriod.startCron", "@every has no start: it applies always if duration is longer, else never"
        elif not cron.ever_fires:
            yield "activePeriod.startCron", "never comes, so this schedule never applies"
        elif not self.active_period.duration:
            yield "activePeriod.startCron", "has no effect without a duration"
        elif self.parsed.duration <= 0:
            yield "activePeriod.duration", "is not positive, so this schedule never applies"

    @property
    def always(self) -> bool:
        """Whether nothing limits the times at which it applies."""
        return not (self.between.start or self.between.end or self.active_period.start_cron)
