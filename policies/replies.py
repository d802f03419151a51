"""What callouts said, as data, and the answers that follow from it."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from math import ceil

from crds.callouts import PrometheusPolicy
from crds.policy import Node
from policies.decision import Answer
from policies.rules.buffer import clamp, divide_up, spare_wanted
from policies.servers import Key
from policies.snapshot import Snapshot


@dataclass(frozen=True)
class Failure:
    message: str
    # For how many ticks in a row.
    ticks: int = 1


@dataclass(frozen=True)
class QueryResult:
    """A Prometheus query's result with what is known about its data. A result on whole data may be a bare Fraction."""

    value: Fraction
    # Why the data behind the value is incomplete, as a sentence. It is empty if the data is whole.
    partial: str = ""


# A number is a size, or for Prometheus the query's result. None is "keep the size".
Reply = int | Fraction | QueryResult | Failure | None


@dataclass(frozen=True)
class Load:
    """How busy a target was when a callout was told about it."""

    in_use: int
    used: Mapping[Key, int]

    @classmethod
    def of(cls, snapshot: Snapshot) -> "Load":
        return cls(len(snapshot.members.pinned), dict(snapshot.members.used))

    def rise(self, snapshot: Snapshot) -> int:
        """How many servers' worth of demand has come since."""
        members = snapshot.members
        by_key = (
            divide_up(members.used[key] - self.used.get(key, 0), usage.capacity)
            for key, usage in snapshot.target.template.items()
            if usage.capacity
        )
        return max(0, len(members.pinned) - self.in_use, *by_key)


def callout_answer(node: Node, value: int | Fraction | QueryResult | None, current: int) -> Answer:
    if isinstance(value, QueryResult):
        value = value.value
    if value is None:
        return Answer(current, current, node.policy.type, (f"{node.label} says to keep the size.",))
    block = node.policy.block
    if not isinstance(block, PrometheusPolicy):
        return Answer(ceil(value), ceil(value), node.policy.type, (f"{node.label} answers {value}.",))
    needed = ceil(Fraction(value) / block.target_per_server)
    spare, arithmetic = spare_wanted(block, needed)
    replicas, limits = clamp(needed + spare, block.min_replicas, block.max_replicas)
    reasons = (
        f"The query gives {float(value):.10g}, which at {block.target_per_server} a server takes {needed}.",
        *arithmetic,
        *([f"{needed} + a buffer of {spare} = {needed + spare}."] if spare else []),
        *limits,
    )
    return Answer(replicas, needed + spare, node.policy.type, reasons)
