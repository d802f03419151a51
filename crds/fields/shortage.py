"""Defines a shortage, as status and the record give it."""

from collections.abc import Iterable, Sequence
from typing import Literal

from pydantic import Field, ValidationError

from crds.base import ExternalModel
from crds.conditions import Timestamp

Cause = Literal[
    "AtMaximum",
    "Unschedulable",
    "CreationRefused",
    "SlowStart",
    "ServersFailing",
    "Cordoned",
    "Paused",
    "Surge",
    "BufferTooSmall",
]
MAX_IN_STATUS = 5


class Shortage(ExternalModel):
    start: Timestamp = Field(description="When the last free server or slot went.")
    end: Timestamp = Field(description="When there was room again, or the last time that it was seen to go on.")
    seconds: float = Field(description="How much of that time nothing was free.")
    estimated_misses: float = Field(description="The requests that it turned away, going by the rate before it.")
    # A later version may know more causes, so this is not limited to ours.
    cause: str = Field(description="Such as AtMaximum, Unschedulable or Surge.")
    explanation: str = Field(description="What happened, and what would have prevented it.")
    ongoing: bool = Field(False, description="True if nothing is free still.")


def stored_shortages(status: object) -> list[Shortage]:
    """Returns the shortages in an autoscaler's status, or none if they can't be read."""
    try:
        return [Shortage.model_validate(each) for each in status["shortages"]] if isinstance(status, dict) else []
    except (ValidationError, KeyError, TypeError):
        return []


def with_earlier(seen: Sequence[Shortage], stored: Iterable[Shortage]) -> list[Shortage]:
    """Returns the shortages that a controller has `seen`, in order, with those of `stored` that another one saw.

    Where both tell of one shortage, the stored account stands only if it began sooner and is not outdated.
    """
    kept = list(seen)
    for other in stored:
        twins = [
            each for each in seen if each.start == other.start or (each.start < other.end and other.start < each.end)
        ]
        if all(other.start < each.start and each.end <= other.end and not each.ongoing for each in twins):
            kept = [each for each in kept if each not in twins] + [other.model_copy(update={"ongoing": False})]
    return sorted(kept, key=lambda each: each.start)
