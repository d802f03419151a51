"""Defines a shortage, as status and the record give it."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

from pydantic import Field, ValidationError

from crds.base import ExternalModel
from crds.conditions import Timestamp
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
    drained: int | None = _optional("Without reports: how many took a server as soon as it came, so probably waited.")
    misses_without_retries: float | None = _optional(
        "Without reports: the misses if no client retries, and requests kept coming at the latest rate."
    )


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

    Where both describe the same shortage, the stored one is kept only if it has more of it.
    """
    merged = list(seen)
    for earlier in stored:
        overlapping = [shortage for shortage in seen if _overlap(shortage, earlier)]
        if all(_is_part_of(shortage, earlier) for shortage in overlapping):
            merged = [shortage for shortage in merged if shortage not in overlapping]
            merged.append(earlier.model_copy(update={"ongoing": False}))
    return sorted(merged, key=lambda shortage: shortage.start)


def _overlap(one: Shortage, other: Shortage) -> bool:
    return one.start == other.start or (one.start < other.end and other.start < one.end)


def _is_part_of(part: Shortage, whole: Shortage) -> bool:
    """Whether `part` began after `whole`, and ended no later."""
    return whole.start < part.start and part.end <= whole.end and not part.ongoing
