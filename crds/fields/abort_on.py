"""Defines when a release is aborted, and the counts in status that it is judged by."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from pydantic import Field, ValidationError

from crds.base import ExternalModel, Model
from crds.conditions import Timestamp
from crds.fields.callouts import Endpoint, PrometheusQuery
from crds.fields.durations import duration_rule
from crds.parsing.durations import parse_duration

# Earlier CRDs had the API server write this `trial` into every set, where nothing tells it from a choice.
_FORMER_DEFAULT_TRIAL = "10s"


class Gate(PrometheusQuery):
    query: str = Field(
        min_length=1,
        max_length=8192,
        description="PromQL that gives exactly one number. $revision stands for the hash of the new revision.",
    )
    above: float = Field(ge=0, allow_inf_nan=False, description="A result above this aborts the release.")

    rules = Endpoint.rules_in_use

    def faults(self) -> Iterator[tuple[str, str]]:
        """Lists nothing. A fault would stop the whole set, where a gate that can't be asked only pauses a release."""
        yield from ()

    def mistakes(self) -> Iterator[tuple[str, str]]:
        """Lists each field that keeps the query from being sent, and why."""
        return super().faults()

    def cautions(self) -> Iterator[tuple[str, str]]:
        return ((field, f"{message}, so every release will pause") for field, message in self.mistakes())


class AbortOn(Model):
    enabled: bool = Field(True, description="If false, only `fleetscale release abort` aborts a release.")
    broken_percent: int = Field(
        25,
        ge=1,
        le=100,
        description="Abort when this share of the new revision's matches break or are cut short, oldest first, and "
        "more than chance would explain beside the old revision's. It takes at least 3.",
    )
    trial: str | None = Field(
        None,
        max_length=40,
        description="How long the new servers in use take to grow from 4 to all, by the age of their matches. If "
        "absent, one usual match, and at most 30m. 0s is no trial. 10s counts as absent, since earlier versions wrote "
        "it into every set: write 0m10s.",
    )
    window: str = Field(
        "30m",
        max_length=40,
        description="How long a revision can still be aborted once every idle server has it and matches have proven "
        "it. 0s ends the watch with the release.",
    )
    prometheus: Gate | None = Field(
        None, description="A query that must pass. Without a full answer, a release pauses."
    )

    rules = (duration_rule("trial", 0), duration_rule("window", 0))

    @cached_property
    def chosen_trial_seconds(self) -> float | None:
        """The length of the trial, or None if it is to be one usual match."""
        return None if self.trial is None or self.trial == _FORMER_DEFAULT_TRIAL else parse_duration(self.trial)

    @cached_property
    def window_seconds(self) -> float:
        return parse_duration(self.window)


class AgeBand(ExternalModel):
    from_seconds: int = Field(0, description="The least age in this band.")
    to_seconds: int | None = Field(None, description="The age at which the next band begins. The last has none.")
    in_use: int = Field(0, description="Matches that run, and are this old now.")
    ended: int = Field(0, description="Matches that ended without breaking at this age.")
    broken: int = Field(0, description="Matches that were reported broken at this age.")
    unknown: int = Field(0, description="Matches that were lost with their node, or deleted, at this age.")


class Tally(ExternalModel):
    revision: str | None = Field(None, description="The revision whose matches these are.")
    in_use: int = Field(0, description="Matches that run now.")
    ended: int = Field(0, description="Matches that ended without breaking, however soon.")
    broken: int = Field(
        0, description="Matches whose game crashed, hung or became Unhealthy, other than with its node."
    )
    unknown: int = Field(0, description="Matches that were lost with their node, were deleted, or ended unwatched.")
    by_age: list[AgeBand] | None = Field(
        None, description="The same by age, without empty bands and the matches that ended unwatched."
    )
    oldest_started_at: Timestamp | None = Field(None, description="When the oldest match that still runs began.")
    longest_seconds: int | None = Field(None, description="The length of the longest match that has ended.")

    @property
    def used(self) -> int:
        return self.in_use + self.ended + self.broken + self.unknown


def _may_be_absent(schema: dict[str, Any]) -> None:
    """Marks a block as optional. Otherwise the CRD gives it a default, which the API server writes into status."""
    schema["anyOf"] = [{"$ref": schema.pop("$ref")}, {"type": "null"}]


class Outcomes(ExternalModel):
    release: int = Field(0, description="The number of the release that they belong to.")
    new: Tally = Field(
        default_factory=Tally,
        json_schema_extra=_may_be_absent,
        description="Of the revision under watch. Absent between releases.",
    )
    old: Tally = Field(
        default_factory=Tally,
        json_schema_extra=_may_be_absent,
        description="Of the revision that it is compared with, before and during the release.",
    )
    usual_seconds: int | None = Field(None, description="The median length of a match, once it is known.")
    saved: str | None = Field(None, description="What a restarted controller needs to go on. Its form may change.")

    @property
    def is_of_a_release(self) -> bool:
        """Whether it has the matches of a release, and not only what is kept between releases."""
        return "new" in self.model_fields_set

    def to_status(self) -> dict[str, Any]:
        return self.model_dump(exclude_none=True, exclude=None if self.is_of_a_release else {"new", "old"})

    @classmethod
    def from_status(cls, status: Mapping[str, Any]) -> "Outcomes":
        """Reads the field `outcomes` of a status. One that is absent or can't be read gives no evidence."""
        try:
            return cls.model_validate(status.get("outcomes") or {})
        except ValidationError:
            return cls()
