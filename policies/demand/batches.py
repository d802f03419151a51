"""Tells requests that come in batches from those that come one by one.

A batch is told from a surge by the silence around it. It fits in a quarter of the silence before it, and is followed by
one at least as long as itself. Neither test depends on the rate, which a batch would distort.

A batch is a party that one change seats, or a round of a matchmaker. It weighs as one request in judging whether the
rate has changed. Parties widen the buffer's margin, and regular rounds add one round to it.
"""

from policies.demand.rate import Rate

_SHARE_OF_SILENCE = 0.25
_MAX_BATCH_SECONDS = 10.0
# Independent requests bunch too: they measure about 1.3, and seldom make a batch of six.
_MIN_MEAN_SIZE = 2.0
_MIN_NOTABLE = 6
# The averages cover half an hour, but no fewer and no more batches than this.
_REMEMBERED_SECONDS = 1800.0
_MIN_REMEMBERED = 100
_MAX_REMEMBERED = 1000
# How many batches the stored figures count for.
_FIRST_BATCHES = 30


class Batches:
    """Measures how requests are batched. Both figures are exactly 1 while they seem to come independently.

    Parties of 5 at random moments have a `size` and a `variance` of about 5. A matchmaker that collects 50 single
    players for each round has a `size` of 50, but a `variance` of 1, since its rounds are all much alike.
    """

    def __init__(self, size: float, variance: float) -> None:
        # The size of the batch that the average request is in.
        self.size = size
        # The variance of the number of requests over many batches, divided by its mean.
        self.variance = variance
        # Fading sums over the batches: of their requests, their squared sizes, and their squared errors.
        self._requests = _FIRST_BATCHES * size
        self._sizes = self._requests * size
        self._errors = self._requests * variance
        # The batch under way: when its first and latest requests came, and when it and the one before it close.
        self._first = self._latest = self._closes = self._closed = 0.0
        # Its requests: all of them, those of the latest instant, and the most in one instant.
        self._count = self._instant = self._max_at_once = 0

    def add(self, now: float, number: int, rate: Rate, *, exhausted: bool) -> float:
        """Takes in requests, and returns how many of the recent ones should weigh as one in judging a surge."""
        silence = now - self._latest
        if now > self._closes or not self._count:
            if self._count:
                self._close(now, rate)
            length = silence * _SHARE_OF_SILENCE
            if length > _MAX_BATCH_SECONDS:
                length = _MAX_BATCH_SECONDS
            self._closed = self._closes
            self._closes = now + length
            self._first = self._latest = now
            self._count = self._instant = self._max_at_once = number
            if number == 1 and not exhausted:
                return self.size
        else:
            self._latest = now
            self._count += number
            self._instant = number if silence else self._instant + number
            self._max_at_once = max(self._max_at_once, self._instant)
        if exhausted:  # Its end can't be seen, so it may as well be a surge.
            self._closes = now
        notable = self._count >= _MIN_NOTABLE and not exhausted
        return max(self.size, self._count if notable else self._max_at_once)

    def _close(self, now: float, rate: Rate) -> None:
        """Adds the batch under way to the averages. It counts as one only if a long enough silence has followed."""
        count = self._count
        seconds = self._closes - self._closed
        size = 1
        if count > 1:
            size = count if now - self._latest >= self._latest - self._first else self._max_at_once
            if size >= _MIN_NOTABLE or self._max_at_once > 1:
                rate.note_batch(size, now - self._latest)
        weight = seconds / _REMEMBERED_SECONDS
        if weight < 1 / _MAX_REMEMBERED:
            weight = 1 / _MAX_REMEMBERED
        elif weight > 1 / _MIN_REMEMBERED:
            weight = 1 / _MIN_REMEMBERED
        kept = 1 - weight
        error = count - rate.mean * seconds
        self._requests = requests = self._requests * kept + count
        self._sizes = sizes = self._sizes * kept + count + size * (size - 1)
        self._errors = self._errors * kept + error * error
        if sizes < _MIN_MEAN_SIZE * requests:
            self.size = self.variance = 1.0
        else:
            self.size = sizes / requests
            self.variance = max(1.0, min(self._errors, sizes) / requests)
