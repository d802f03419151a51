"""Defines the Adaptive policy, and what it keeps in status."""

from fractions import Fraction
from functools import cached_property

from pydantic import ConfigDict, Field

from crds.base import INT32_MAX, ExternalModel, ordered
from crds.fields.buffers import Block
from crds.fields.durations import DURATION
from crds.parsing.durations import parse_duration

SUCCESS_PATTERN = r"^[5-9][0-9](\.[0-9]{1,4})?%$"


def allowed_misses(target_success: str) -> float:
    """Returns the share of requests that may find no server."""
    return float(1 - Fraction(target_success.removesuffix("%")) / 100)


class AdaptivePolicy(Block):
    target_success: str = Field(
        "99.9%", pattern=SUCCESS_PATTERN, description="The share of requests to serve, from 50% to 99.9999%."
    )
    min_replicas: int = Field(0, ge=0, le=INT32_MAX, description="The fewest servers.")
    max_replicas: int = Field(ge=1, le=INT32_MAX, description="The most servers.")
    key: str | None = Field(
        None, min_length=1, max_length=317, description="A counter or list, to keep its slots spare, not servers."
    )
    max_wait: str | None = Field(
        None,
        min_length=2,
        max_length=32,
        pattern=DURATION,
        description="A request that gets a server within this, such as 45s, counts as served. It applies only while a "
        "FleetDemand says who waits. If it is well over a start-up, no server is kept spare.",
    )

    rules_in_use = (ordered("minReplicas", "maxReplicas"),)

    @cached_property
    def allowed_misses(self) -> float:
        return allowed_misses(self.target_success)

    @cached_property
    def max_wait_seconds(self) -> float | None:
        return parse_duration(self.max_wait) if self.max_wait else None


class Learned(ExternalModel):
    model_config = ConfigDict(allow_inf_nan=False)

    key: str = Field("", description="The counter or list. Empty for whole servers.")
    requests_per_minute: float = Field(ge=0, le=1e9, description="The rate of requests.")
    observed_seconds: float = Field(ge=1, le=1e9, description="How much time that figure rests on.")
    startup_seconds: float = Field(ge=0, le=1e9, description="How long a server takes to start, on its node.")
    startups: int = Field(0, ge=0, description="How many starts that figure rests on, up to 20.")
    node_wait_seconds: float = Field(0, ge=0, le=1e9, description="How long the mean server waits for a node.")
    requests: float = Field(0, ge=0, le=1e12, description="Recent requests served.")
    missed: float = Field(0, ge=0, le=1e12, description="Recent requests that probably found nothing free.")
    freed_per_minute: float = Field(0, ge=0, le=1e9, description="The rate at which players free slots for others.")
    batch_size: float = Field(1, ge=1, le=1e9, description="How many requests come together.")
    batch_variance: float = Field(1, ge=1, le=1e9, description="How much more they vary than single requests would.")
