"""Defines what a move remembers between rounds. All that has to survive a restart is on the objects themselves."""

from collections import defaultdict
from dataclasses import dataclass, field

from autoscaler.controllers.gameserverset.moves.probe import Probe


class Stopwatch:
    """Measures how long something has been waited for. With names, it measures several things of one sort."""

    def __init__(self) -> None:
        self._started: dict[str, float] = {}

    def waited(self, now: float, name: str = "") -> float:
        """Returns the seconds since the first call, or the first since a reset."""
        return now - self._started.setdefault(name, now)

    def reset(self, name: str = "") -> None:
        self._started.pop(name, None)


@dataclass
class FleetSetsMemory:
    """Holds what the work on a Fleet's GameServerSets remembers, whatever the direction. The names are the sets'."""

    overflowing: Stopwatch = field(default_factory=Stopwatch)
    frozen: Stopwatch = field(default_factory=Stopwatch)
    empty: Stopwatch = field(default_factory=Stopwatch)
    held: Stopwatch = field(default_factory=Stopwatch)
    probes: defaultdict[str, Probe] = field(default_factory=lambda: defaultdict(Probe))


@dataclass
class AdoptionMemory:
    # While it waits for the Fleet's autoscaler to go: the Fleet's sets that are known to be kept.
    kept: set[str] | None = None
    # It has made sure once that `replicas` covers the servers.
    has_covered: bool = False
    making_room: Stopwatch = field(default_factory=Stopwatch)


@dataclass
class HandBackMemory:
    # The last round saw that none of the Fleet's sets is marked.
    is_unmarked: bool = False
    # The most `replicas` that our set has had.
    largest_size: int = 0
    # The uid of the Fleet's set that got the servers in use.
    receiver: str = ""
    # By the Fleet's generation: for Agones to make the set of a new template.
    new_set: Stopwatch = field(default_factory=Stopwatch)
    filling: Stopwatch = field(default_factory=Stopwatch)
    low_on_spares: Stopwatch = field(default_factory=Stopwatch)
