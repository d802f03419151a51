"""Defines what a round of a move tells the set's controller, and what it remembers for the next."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from crds.conditions import Condition
from crds.fleetautoscaler import TargetId
from policies.decision import Decision
from policies.rollout.moving import Sizes
from policies.snapshot import SetSnapshot, SetTarget


class Move(NamedTuple):
    """Says how a move stands after one round, and what the set's own plan may do meanwhile."""

    condition: Condition
    # Gives the sizes to plan with, from the autoscaler's decision if there is one. With None, they are the usual ones.
    sizes: Callable[[SetSnapshot, Decision | None], Sizes] | None = None
    # In a hand-back, how many idle servers the set had at the start.
    spare: int | None = None
    # The set has no servers, and makes none, since the Fleet still serves.
    waits: bool = False
    # The seconds until the next round, if no event would bring it.
    again: float | None = None


@dataclass
class MoveMemory:
    """Holds what saves requests between rounds. All that has to survive a restart is on the objects themselves."""

    # The revision of each server that was given away, in case it has to be taken back.
    given: dict[str, str] = field(default_factory=dict)
    # While an adoption waits: the Fleet's sets that are known to be kept.
    kept: set[str] | None = None
    # An adoption has made sure once that `replicas` covers the servers.
    has_covered: bool = False
    # A hand-back has seen that none of the Fleet's sets is marked.
    is_unmarked: bool = False
    # The most `replicas` that the set has had during a hand-back.
    largest_size: int = 0
    # The uid of the Fleet's set that got the servers in use.
    receiver: str = ""
    # For each of the Fleet's sets, how many probes Agones has not answered.
    unanswered: Counter[str] = field(default_factory=Counter)
    # When each thing that a move waits for was first seen.
    since: dict[tuple[str, str], float] = field(default_factory=dict)

    def waited(self, what: str, name: str, now: float) -> float:
        return now - self.since.setdefault((what, name), now)

    def stop_waiting(self, what: str, name: str) -> None:
        self.since.pop((what, name), None)


def fleet_of(target: SetTarget) -> TargetId:
    return TargetId.fleet(target.id.namespace, target.spec.fleet)
