"""When a Schedule policy applies."""

import re
from collections.abc import Callable, Iterator

from pydantic import Field

from crds.base import Model
from crds.buffers import Block
from crds.conditions import from_timestamp
from crds.parsing.cron import Every, parse_cron, parse_zone
from crds.parsing.durations import parse_duration


def parse_time(text: str) -> float:
    """Raises ValueError."""
    seconds = (
        from_timestamp(text) if re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:\d\d)", text) else None
    )
    if seconds is None:
        raise ValueError("is not a time with an offset, such as 2027-01-01T17:00:00Z")
    return seconds


def _parse_lead(text: str) -> None:
    if parse_duration(text) < 0:
        raise ValueError("must not be negative")


# Agones stores an absent field of these as "", so that means absent here too.
class Between(Model):
    start: str = Field("", max_length=64, description="Not before this time, such as 2027-01-01T17:00:00Z.")
    end: str = Field("", max_length=64, description="Not after this time.")


class ActivePeriod(Model):
    timezone: str = Field(
        "", max_length=64, description="The zone of startCron, such as Europe/Berlin. By default UTC."
    )
    start_cron: str = Field("", max_length=512, description="When each window opens.")
    duration: str = Field("", max_length=64, description="How long each stays open, such as 1h30m.")


class Timetable(Block):
    between: Between = Field(default_factory=Between, description="The span of time in which it can apply.")
    active_period: ActivePeriod = Field(default_factory=ActivePeriod, description="Windows within that span.")
    lead_time: str | None = Field(
        None, max_length=64, description="Applies this much early, such as 2m, so that servers are Ready on time."
    )

    def faults(self) -> Iterator[tuple[str, str]]:
        between, period, sound = self.between, self.active_period, True
        checks: tuple[tuple[str, str | None, Callable[[str], object]], ...] = (
            ("between.start", between.start, parse_time),
            ("between.end", between.end, parse_time),
            ("activePeriod.timezone", period.timezone, parse_zone),
            ("activePeriod.startCron", period.start_cron, parse_cron),
            ("activePeriod.duration", period.duration, parse_duration),
            ("leadTime", self.lead_time, _parse_lead),
        )
        for field, text, parse in checks:
            try:
                if text:
                    parse(text)
            except ValueError as error:
                sound = False
                yield field, f'"{text}" {error}'
        if sound and between.start and between.end and parse_time(between.end) < parse_time(between.start):
            yield "between", "start must be before end"

    def cautions(self) -> Iterator[tuple[str, str]]:
        period = self.active_period
        if any(self.faults()) or not period.start_cron:
            return
        cron = parse_cron(period.start_cron)
        if isinstance(cron, Every):
            yield "activePeriod.startCron", "@every has no start: it applies always if duration is longer, else never"
        elif not cron.ever_fires:
            yield "activePeriod.startCron", "never comes, so this schedule never applies"
        elif not period.duration:
            yield "activePeriod.startCron", "has no effect without a duration"
        elif parse_duration(period.duration) <= 0:
            yield "activePeriod.duration", "is not positive, so this schedule never applies"

    @property
    def always(self) -> bool:
        return not (self.between.start or self.between.end or self.active_period.start_cron)
