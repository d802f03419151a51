"""Defines a shortage, as status and the record give it."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from pydantic import Field, ValidationError

from crds.base import ExternalModel
from crds.conditions import Timestamp, from_timestamp
from crds.fields.waits import WaitFigures

Cause = Literal[
    "AtMaximum",
    "Unschedulable",
    "CreationRefused",
    "SlowStart",
    "ServersFailing",
    "Cordoned",
    "Paused",
    "ColdStart",
    "Surge",
    "BufferTooSmall",
]
MAX_IN_STATUS = 5
# Two controllers see the same shortage begin within this time of each other.
_SAME_SECONDS = 2
# Where a shortage's figures come from. With the first two, demand was reported.
COUNTED = "Counted"
DERIVED = "Derived"
ESTIMATED = "Estimated"
PROJECTED = "Projected"
LOWER_BOUND = "LowerBound"


def _optional(description: str) -> Any:
    """Returns a field that is left out where it does not apply, as it is in what earlier versions stored."""
    return Field(None, description=description, exclude_if=lambda value: value is None)


class Shortage(ExternalModel):
    start: Timestamp = Field(description="When the last free server or slot went.")
    end: Timestamp = Field(description="When there was room again, or the last time that it was seen to go on.")
    seconds: float = Field(description="How much of that time nothing was free.")
    estimated_misses: float = Field(description="The requests that it turned away for good, at least. See `basis`.")
    # A later version may know more causes, so this is not limited to ours.
    cause: str = Field(description="Such as AtMaximum, Unschedulable or Surge.")
    explanation: str = Field(description="What happened, and what would have prevented it.")
    ongoing: bool = Field(False, description="True if nothing is free still.")
    basis: str | None = _optional(
        "Counted, or Derived from the line's length: the misses are those who gave up. Estimated: a lower bound, with "
        "99% confidence. Projected or LowerBound: not known, so 0. With Projected, the rate was steady."
    )
    waits: WaitFigures | None = _optional("Its requests, from one start-up before it, where demand was reported.")
    most_waiting: int | None = _optional("The longest that the line was, where demand was reported.")
    affected: int | None = _optional(
        "The requests that found no room, whether they then waited or left. Without reports, it goes by the rate."
    )
    drained: int | None = _optional("Without reports: how many took a server as soon as it came, so probably waited.")
    misses_without_retries: float | None = _optional(
        "Without reports: the misses if no client retries, and requests kept coming at the latest rate."
    )

    def until(self, end: str) -> "Shortage":
        """Returns the part before another controller's account of it begins, with its share of the figures."""
        share = min(1.0, _seconds(self.start, end) / max(1.0, _seconds(self.start, self.end)))
        part: dict[str, Any] = {"end": end, "ongoing": False}
        if share < 1:
            part["explanation"] = f"{self.explanation} Its later part is listed as the next shortage."
            for name in ("seconds", "estimated_misses", "misses_without_retries", "affected", "drained"):
                if (whole := getattr(self, name)) is not None:
                    part[name] = round(whole * share) if name in ("affected", "drained") else round(whole * share, 1)
        return self.model_copy(update=part)


def stored_shortages(status: object) -> list[Shortage]:
    """Returns the shortages in an autoscaler's status, or none if they can't be read."""
    if not isinstance(status, dict):
        return []
    try:
        return [Shortage.model_validate(shortage) for shortage in status["shortages"]]
    except (ValidationError, KeyError, TypeError):
        return []


def with_earlier(seen: Sequence[Shortage], stored: Iterable[Shortage]) -> list[Shortage]:
    """Merges the shortages that this controller has `seen` with those that an earlier one `stored`, oldest first.

    Where both describe the same shortage, the stored one is kept if it has all of it and more. If it only began
    earlier, that beginning is kept.
    """
    replaced: list[Shortage] = []
    kept = []
    for earlier in stored:
        overlapping = [shortage for shortage in seen if _overlap(shortage, earlier)]
        if all(_is_part_of(shortage, earlier) for shortage in overlapping):
            replaced += overlapping
            kept.append(earlier.model_copy(update={"ongoing": False}) if earlier.ongoing else earlier)
        elif _seconds(earlier.start, overlapping[0].start) > _SAME_SECONDS:
            kept.append(earlier.until(overlapping[0].start))
    kept += (shortage for shortage in seen if shortage not in replaced)
    return sorted(kept, key=lambda shortage: shortage.start)


def _seconds(start: str, end: str) -> float:
    return (from_timestamp(end) or 0) - (from_timestamp(start) or 0)


def _overlap(one: Shortage, other: Shortage) -> bool:
    return one.start == other.start or (one.start < other.end and other.start < one.end)


def _is_part_of(part: Shortage, whole: Shortage) -> bool:
    """Whether `part` began after `whole`, and ended no later."""
    return whole.start < part.start and part.end <= whole.end and not part.ongoing
