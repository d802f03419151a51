"""Defines the three policies that keep something spare: Buffer (servers), Counter and List (capacity)."""

import re
from collections.abc import Iterator
from typing import Annotated, ClassVar

from pydantic import Field

from crds.base import INT32_MAX, INT64_MAX, Model, Rule, int_or_percent, ordered

# Go's integer parser, and so Agones, takes a plus sign and leading zeros.
_PERCENT = "^[+]?0{0,8}[1-9][0-9]?%$"
_IS_INT = "type(self.bufferSize) == int"
BufferSize = Annotated[int | str, *int_or_percent(_PERCENT)]


def percent_rule() -> Rule:
    """Returns a rule that explains common mistakes in a percentage. The schema's pattern is the exact check."""
    return Rule(
        "bufferSize",
        'bufferSize must be a whole percentage from 1% to 99%, or a number that is not quoted (5, not "5")',
        f"{_IS_INT} || self.bufferSize.endsWith('%') && !(self.bufferSize in ['0%', '100%'])",
        lambda policy: not policy.is_percent or re.fullmatch(_PERCENT, policy.buffer_size) is not None,
    )


def _buffer_rules(low: str, high: str) -> tuple[Rule, ...]:
    """Returns the rules of a policy with a buffer, whose minimum and maximum are the fields `low` and `high`."""
    return (
        Rule(
            "bufferSize",
            "bufferSize can't be negative",
            f"!({_IS_INT}) || self.bufferSize >= 0",
            lambda policy: policy.is_percent or policy.buffer_size >= 0,
        ),
        percent_rule(),
        ordered(low, high),
        ordered("minBuffer", "maxBuffer"),
        Rule(
            high,
            f"{high} must be at least bufferSize",
            f"!({_IS_INT}) || self.{high} >= self.bufferSize",
            lambda policy: policy.is_percent or policy.written(high) >= policy.buffer_size,
        ),
        Rule(
            low,
            f"{low} must be 0 or at least bufferSize",
            f"!({_IS_INT}) || self.{low} == 0 || self.{low} >= self.bufferSize",
            lambda policy: policy.is_percent or policy.written(low) == 0 or policy.written(low) >= policy.buffer_size,
        ),
        Rule(
            low,
            f"a percentage of nothing is nothing, so set {low} or minBuffer to at least 1",
            f"{_IS_INT} || !self.bufferSize.endsWith('%') || self.{low} >= 1 "
            "|| (has(self.minBuffer) && self.minBuffer >= 1)",
            lambda policy: (
                not str(policy.buffer_size).endswith("%") or policy.written(low) >= 1 or bool(policy.min_buffer)
            ),
        ),
    )


class Block(Model):
    """The settings of one policy type."""

    # Agones accepts a leftover block that breaks these, so they bind only the block that `type` selects.
    rules_in_use: ClassVar[tuple[Rule, ...]] = ()


class Buffered(Block):
    buffer_size: BufferSize = Field(
        description="How much to keep spare: a number, or a percentage (1% to 99%) of spare plus allocated. "
        "With 0, servers start only for those whom a FleetDemand reports."
    )
    min_buffer: int | None = Field(None, ge=0, le=INT32_MAX, description="The least that a percent buffer keeps spare.")
    max_buffer: int | None = Field(None, ge=1, le=INT32_MAX, description="The most that a percent buffer keeps spare.")

    @property
    def is_percent(self) -> bool:
        return isinstance(self.buffer_size, str)

    def cautions(self) -> Iterator[tuple[str, str]]:
        for bound in ("minBuffer", "maxBuffer"):
            if not self.is_percent and self.written(bound) is not None:
                yield bound, "has no effect: it bounds a percent buffer, and bufferSize is a number"


class BufferPolicy(Buffered):
    min_replicas: int = Field(0, ge=0, le=INT32_MAX, description="The fewest servers.")
    max_replicas: int = Field(ge=1, le=INT32_MAX, description="The most servers.")

    rules_in_use = _buffer_rules("minReplicas", "maxReplicas")


class CapacityPolicy(Buffered):
    key: str = Field(min_length=1, max_length=317, description="Its name in the server template.")
    min_capacity: int = Field(0, ge=0, le=INT64_MAX, description="The least total capacity of the fleet.")
    max_capacity: int = Field(
        ge=1, le=INT64_MAX, description="The most total capacity. Outranks the buffer and minCapacity."
    )

    rules_in_use = _buffer_rules("minCapacity", "maxCapacity")
