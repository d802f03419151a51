"""Measures how often something happens, and notices when that changes."""

from math import exp, log

# Averages over several spans of seconds. The longest is the estimate, and the others are there to notice a change.
SPANS = (10.0, 60.0, 240.0, 900.0)
_NUMBERED_SPANS = tuple(enumerate(SPANS))
# How far a shorter span must disagree, as a log-likelihood ratio. At about 3.5 standard deviations, a rise is
# followed for as long as it lasts. At over five, what came before is forgotten.
_LIKELY = 6.0
_CERTAIN = 15.0


class Rate:
    """Counts events over each span, with older ones weighing less. Its clock starts at 0."""

    def __init__(self, per_minute: float, observed_seconds: float) -> None:
        self._now = 0.0
        self._seconds = [min(span, observed_seconds) for span in SPANS]
        self._seen = [seconds * per_minute / 60 for seconds in self._seconds]
        # How many ordered pairs of those events came in one batch. It is empty until there has been a batch.
        self._pairs: list[float] = []

    @property
    def observed_seconds(self) -> float:
        return self._seconds[-1]

    @property
    def mean(self) -> float:
        """Events a second, over the longest span."""
        return self._seen[-1] / self._seconds[-1]

    @property
    def evidence(self) -> float:
        """How many events the estimate rests on. An extra half keeps a quiet spell from reading as a rate of 0."""
        return self._seen[-1] + 0.5

    def copy(self) -> "Rate":
        twin = Rate.__new__(Rate)
        twin._seconds = list(self._seconds)
        twin._seen = list(self._seen)
        twin._pairs = list(self._pairs)
        twin._now = self._now
        return twin

    def advance(self, now: float) -> None:
        """Lets what has been counted fade, up to this time."""
        elapsed = now - self._now
        self._now = now
        seen = self._seen
        seconds = self._seconds
        pairs = self._pairs
        for index, span in _NUMBERED_SPANS:
            kept = exp(-elapsed / span)
            seen[index] *= kept
            seconds[index] = span + (seconds[index] - span) * kept
            if pairs:
                pairs[index] *= kept

    def count(self, number: int) -> None:
        first, second, third, fourth = self._seen
        self._seen = [first + number, second + number, third + number, fourth + number]

    def note_batch(self, size: int, age: float) -> None:
        """Records that `size` of the events counted `age` seconds ago came together, so that they weigh as one."""
        before = self._pairs or [0.0] * len(SPANS)
        self._pairs = [pairs + size * (size - 1) * exp(-age / span) for pairs, span in zip(before, SPANS, strict=True)]

    def estimate(self, batch_size: float = 1.0) -> float:
        """Returns the events a second, and forgets what came before a change that is certain.

        Events that come `batch_size` at a time are that much weaker evidence of a change.
        """
        seen = self._seen
        seconds = self._seconds
        pairs = self._pairs
        rate = steady = (seen[-1] + 0.5) / seconds[-1]
        for index in (2, 1, 0):
            count = seen[index] + 1e-9
            expected = steady * seconds[index]
            if (count - expected) * (count - expected) < expected * _LIKELY / 2:
                continue  # That bounds the surprise, and spares the logarithm.
            # An exponential average is as steady as a plain count over twice its span.
            surprise = 2 * (count * log(count / expected) - count + expected)
            surprise /= max(batch_size, 1 + pairs[index] / count) if pairs else batch_size
            if surprise > _CERTAIN:
                for values in filter(None, (seen, seconds, pairs)):
                    values[index:] = [values[index]] * (len(SPANS) - index)
                rate = steady = (count + 0.5) / seconds[index]
            elif surprise > _LIKELY and index:  # The shortest span is too jumpy to follow on less than certainty.
                rate = max(rate, count / seconds[index])
        return rate
