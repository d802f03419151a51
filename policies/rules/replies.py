"""Records what callouts were asked and what they replied, so that a decision needs no I/O."""

from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from crds.base import FieldPath
from policies.rules.arithmetic import divide_up
from policies.scale_down.strategies import strategy_for
from policies.servers import Key
from policies.snapshot import Snapshot


@dataclass(frozen=True)
class Failure:
    """Stands in for the reply of a callout that failed."""

    message: str
    # How many ticks in a row it has failed.
    ticks: int = 1


@dataclass(frozen=True)
class QueryResult:
    """Holds a Prometheus query's result, and whether its data is partial. A complete one may be a bare Fraction."""

    value: Fraction
    # Why the data behind the value is incomplete, as a sentence. It is empty if the data is whole.
    partial: str = ""


# A number is a size, or for Prometheus the query's result. None is "keep the size".
Reply = int | Fraction | QueryResult | Failure | None
Replies = Mapping[FieldPath, Reply]


@dataclass(frozen=True)
class Question:
    """Records the state of a target at the time that its callouts were asked."""

    # The totals that they were told.
    status: Mapping[str, Any]
    in_use: int
    used: Mapping[Key, int]
    # Whether that came from a live read, and not from the cache.
    live: bool = False

    @classmethod
    def about(cls, snapshot: Snapshot, *, live: bool = False) -> "Question":
        status = strategy_for(snapshot).status()
        del status["shutdownReplicas"]  # A callout is not told of those.
        return cls(status, len(snapshot.members.pinned), dict(snapshot.members.used), live)

    def rise(self, snapshot: Snapshot) -> int:
        """Returns by how many servers' worth the demand has risen since the question was asked."""
        members = snapshot.members
        by_key = (
            divide_up(members.used[key] - self.used.get(key, 0), usage.capacity)
            for key, usage in snapshot.target.template.items()
            if usage.capacity
        )
        return max(0, len(members.pinned) - self.in_use, *by_key)
