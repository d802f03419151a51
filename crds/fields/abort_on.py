"""Defines when a release is aborted, and the counts in status that it is judged by."""

from collections.abc import Iterator
from functools import cached_property

from pydantic import Field

from crds.base import ExternalModel, Model
from crds.fields.callouts import Endpoint, PrometheusQuery
from crds.fields.durations import duration_rule
from crds.parsing.durations import parse_duration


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
        description="Abort when this share of the new revision's servers that were in use have broken, and at least 3.",
    )
    trial: str = Field(
        "10s",
        max_length=40,
        description="At first only 4 new servers take players, and at most half of the spare ones, until one match "
        "has lasted this long or three have ended well. That applies while 3 servers have gone into use within this "
        "time. 0s is no trial.",
    )
    window: str = Field(
        "30m",
        max_length=40,
        description="How long a revision can still be aborted, from when every idle server has it.",
    )
    prometheus: Gate | None = Field(
        None, description="A query that must pass. Without a full answer, a release pauses."
    )

    rules = (duration_rule("trial", 0), duration_rule("window", 0))

    @cached_property
    def trial_seconds(self) -> float:
        return parse_duration(self.trial)

    @cached_property
    def window_seconds(self) -> float:
        return parse_duration(self.window)


class Tally(ExternalModel):
    in_use: int = Field(0, description="Servers that are in use now.")
    ended: int = Field(0, description="Servers whose use ended as it should.")
    broken: int = Field(0, description="Servers that broke while in use, other than with their node.")

    @property
    def used(self) -> int:
        return self.in_use + self.ended + self.broken


class Outcomes(ExternalModel):
    release: int = Field(0, description="The number of the release that they belong to.")
    new: Tally = Field(default_factory=Tally, description="Of the revision under watch.")
    old: Tally = Field(default_factory=Tally, description="Of the revision that an abort would go back to.")
