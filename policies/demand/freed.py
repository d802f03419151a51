"""Measures the rate at which players who leave make room that others can use."""

from math import exp

from policies.demand.rate import SPANS, Rate


class FreedSlots:
    """Counts the slots that are freed, less the free ones that are lost when their server ends."""

    def __init__(self, per_minute: float, observed_seconds: float) -> None:
        self._now = 0.0
        self._freed = Rate(per_minute, observed_seconds)
        # Losses come a server at a time, and would each look like a change of rate. So they have a plain average.
        self._lost_a_second = 0.0

    def copy(self) -> "FreedSlots":
        twin = FreedSlots.__new__(FreedSlots)
        twin.__dict__.update(self.__dict__, _freed=self._freed.copy())
        return twin

    @property
    def mean(self) -> float:
        return max(0.0, self._freed.mean - self._lost_a_second)

    @property
    def evidence(self) -> float:
        return self._freed.evidence

    def pass_time(self, elapsed: float) -> None:
        self._now += elapsed
        self._freed.advance(self._now)
        self._lost_a_second *= exp(-elapsed / SPANS[-1])

    def count(self, number: int) -> None:
        """Counts slots that were freed, or lost if `number` is negative."""
        if number < 0:
            self._lost_a_second -= number / SPANS[-1]
            return
        self._freed.count(number)
        if number > 1:
            self._freed.note_batch(number, 0)

    def estimate(self, batch_size: float) -> float:
        """Returns the slots a second. It follows only a change that is certain, as a rise would shrink the buffer."""
        self._freed.estimate(batch_size)
        return self.mean
