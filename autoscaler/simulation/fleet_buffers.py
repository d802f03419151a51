"""Lists buffers for uneven fleets, so that one search finds a buffer for each of them.

The fleets share nodes, so none can be tuned alone. Each gets its load, which is the requests of one start-up at its
peak, and a margin of so many deviations of that. The margin is the same for all, and is what the search varies.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, sqrt

# As for a single buffer, finer steps in the total would only fit the noise.
_STEP = 1.02
_MIN_MARGIN_STEP = 0.02


@dataclass(frozen=True)
class FleetBuffers:
    # From the largest fleet to the smallest.
    sizes: tuple[int, ...]

    @property
    def total(self) -> int:
        return sum(self.sizes)

    def __str__(self) -> str:
        return f"from {self.sizes[0]} down to {self.sizes[-1]} and {self.total} in all"


def buffers_with_margin(loads: Sequence[float], margin: float) -> FleetBuffers:
    return FleetBuffers(tuple(max(1, ceil(load + margin * sqrt(load))) for load in loads))


def buffer_ladder(loads: Sequence[float], largest: int) -> list[FleetBuffers]:
    """Returns ever larger buffers, from 1 for each fleet until the first fleet's would pass `largest`."""
    margin = -sqrt(loads[0])
    ladder = [buffers_with_margin(loads, margin)]
    while True:
        margin += max(_MIN_MARGIN_STEP, abs(margin) * (_STEP - 1) / 2)
        buffers = buffers_with_margin(loads, margin)
        if buffers.sizes[0] > largest:
            return ladder
        if buffers.total >= _STEP * ladder[-1].total:
            ladder.append(buffers)
