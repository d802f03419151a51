"""Defines what the gateway's line and its cluster side ask of each other. No call here may wait or do I/O."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from autoscaler.gateway.request import Request
from autoscaler.kube.resources import ObjectKey


@dataclass(frozen=True, slots=True)
class Route:
    """Says whether a refused request is worth holding, and for whom it counts."""

    hold: bool = True
    autoscaler: ObjectKey | None = None
    units: int = 1  # What the request adds to `waiting`: 1, or its players under a counter or list.


# No new server could satisfy the request, so the client gets the refusal at once.
NEVER = Route(hold=False)
# A server may come, but no autoscaler of ours is known to bring it. That includes a cluster that was never read.
UNCOUNTED = Route()


@dataclass(frozen=True, slots=True)
class Figures:
    """One autoscaler's demand, as this process has seen it."""

    waiting: int = 0  # In the autoscaler's unit.
    longest_wait: float = 0  # In seconds.
    # Requests since the process started, by their wait in seconds, rounded up. 0 means that it was never held.
    served: Mapping[int, int] = field(default_factory=dict)
    gave_up: Mapping[int, int] = field(default_factory=dict)
    # The requests that make up `waiting`: how many there are of each kind, with the kind that has waited longest first.
    requests: Mapping[Request, int] = field(default_factory=dict)


class Demand(Protocol):
    """The line, as the cluster side sees it."""

    def autoscalers(self) -> Iterable[ObjectKey]:
        """Returns the autoscalers for which any request has been counted."""

    def figures(self, autoscaler: ObjectKey) -> Figures:
        """Returns the figures as of now. They are all zero for an autoscaler that has had no request."""

    def forget(self, autoscaler: ObjectKey) -> None:
        """Drops the totals of an autoscaler that was deleted."""

    def servers_came(self, autoscaler: ObjectKey) -> None:
        """Hints that a server has become free. The line finds that out by itself too, a little later."""


class Cluster(Protocol):
    """The cluster side, as the line sees it. If a call raises, the line goes on without it."""

    def route(self, request: Request) -> Route:
        """Answers from memory, however stale. It is asked for every request, and each second for those that wait."""

    def waiting_changed(self, autoscalers: Sequence[ObjectKey]) -> None:
        """Notes that `waiting` has changed for these. A change in the totals alone is not announced."""
