"""Keeps the waits of the last 10 to 15 minutes, for status."""

from typing import NamedTuple

from policies.shortages.waits import Waits

# The slices begin at multiples of this, so that every replica has the same ones.
_SLICE_SECONDS = 300
_SLICES = 3


class Slice(NamedTuple):
    start: int
    waits: Waits
    derived: bool


class Recent:
    def __init__(self, began: float) -> None:
        self.began = began
        self.slices: list[Slice] = []

    def add(self, now: float, waits: Waits, *, derived: bool) -> None:
        start = int(now // _SLICE_SECONDS * _SLICE_SECONDS)
        self.slices = self.kept_at(now)
        if self.slices and self.slices[-1].start == start:
            last = self.slices.pop()
            waits += last.waits
            derived = derived or last.derived
        self.slices.append(Slice(start, waits, derived))

    def since(self, now: float) -> float:
        return max(self.began, _first_start(now))

    def kept_at(self, now: float) -> list[Slice]:
        return [part for part in self.slices if _first_start(now) <= part.start <= now]

    def sum_at(self, now: float) -> tuple[Waits, bool]:
        """Returns the waits, and whether any of them is derived."""
        kept = self.kept_at(now)
        return sum((part.waits for part in kept), Waits()), any(part.derived for part in kept)


def _first_start(now: float) -> float:
    return (now // _SLICE_SECONDS - _SLICES + 1) * _SLICE_SECONDS
