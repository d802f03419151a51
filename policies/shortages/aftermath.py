"""Judges a shortage of which no demand was reported, by what happens once there is room again.

Clients that retry take the new servers at once. Those who left don't, and requests then simply come at their rate. So
a rate is believed only if it is seen again after any line has had time to drain, or if it has long been steady and
nothing speaks against it. And it is projected over the shortage only if the first seconds with room had no more than
their share. A short line looks like chance, so that never shows that a request was turned away. Only `losses` does.
"""

from math import sqrt
from operator import add
from typing import NamedTuple

from crds.fields.shortage import LOWER_BOUND, PROJECTED
from policies.shortages.requests import RequestLog, RequestRate

# A line is taken to have drained once there has been room for this long.
DRAIN_SECONDS = 5.0
# How long the requests after a shortage are watched.
WATCH_SECONDS = 45.0
# Demand that outruns a buffer for longer than this is no surge, but the usual demand.
SURGE_SECONDS = 300.0
_MIN_FOR_LASTING = 10
_MIN_FOR_A_RATE = 3
# A rate may rise by this factor during a shortage, or have been measured so much too low.
_DRIFT = 1.5
# If this share of the requests that it would have refused come as soon as there is room, they may have waited.
_LINE_SHARE = 0.5


class Aftermath(NamedTuple):
    """Counts the requests in times with room: those within DRAIN_SECONDS of its coming, and the later ones."""

    prompt: int = 0
    prompt_seconds: float = 0.0
    later: int = 0
    later_seconds: float = 0.0
    # How often room came.
    times: int = 0

    def plus(self, other: "Aftermath") -> "Aftermath":
        return Aftermath._make(map(add, self, other))

    def allows(self, a_second: float) -> bool:
        """Whether the later requests are enough for this rate to have gone on."""
        expected = a_second * self.later_seconds
        return self.later >= expected - 2 * sqrt(expected)

    def surplus(self, rate: RequestRate) -> float:
        """Returns how many more came at once than this rate accounts for."""
        # Room ends with a request. If they come like clockwork, that one is half a period nearer than at random.
        early = self.times / 2 if rate.period else 0.0
        return self.prompt - rate.a_second * self.prompt_seconds - early

    def proves_line(self, rate: RequestRate) -> bool:
        expected = self.prompt - self.surplus(rate)
        return self.prompt > expected + 2 + max(3 * sqrt(expected), (_DRIFT - 1) * expected)


NOTHING_SEEN = Aftermath()


def aftermath_of(requests: RequestLog, room_since: float, served: int, now: float) -> Aftermath:
    """Describes one time with room, in which so many requests were served."""
    seconds = max(0.0, now - room_since)
    prompt_seconds = min(seconds, DRAIN_SECONDS)
    later = requests.count_since(room_since + DRAIN_SECONDS)
    return Aftermath(served - later, prompt_seconds, later, seconds - prompt_seconds, 1)


class Harm(NamedTuple):
    """Holds what a shortage is known to have done."""

    basis: str
    # The requests that it turned away for good, at least.
    misses: float = 0.0
    # Those that came meanwhile if their rate held, whether they left or not, and those that seem to have waited.
    projected: float = 0.0
    drained: int = 0
    # So many more came at once than before, or after, that chance can't explain it.
    is_line_proven: bool = False


def judge(seconds: float, guess: float, before: RequestRate | None, seen: Aftermath, *, clients_retry: bool) -> Harm:
    """Tests the `guess` at the misses of so many seconds with nothing free. `before` is the rate when they began."""
    before = before or RequestRate()
    guessed = guess / seconds if seconds else 0.0
    has_lasted = seconds + seen.prompt_seconds > SURGE_SECONDS and seen.prompt >= _MIN_FOR_LASTING
    if seen.later >= _MIN_FOR_A_RATE:
        later = seen.later / max(1.0, seen.later_seconds)
        missed = guessed if seen.allows(guessed) else later
        rate = max(missed, later)
    elif (before.is_steady or has_lasted) and seen.allows(before.a_second):
        # A line that drains raises the rate from which the later stretches are guessed.
        missed = min(guessed, _DRIFT * before.a_second)
        rate = max(missed, before.a_second)
    else:
        is_proven = before.a_second > 0 and seen.proves_line(before._replace(a_second=_DRIFT * before.a_second))
        return Harm(LOWER_BOUND, drained=seen.prompt, is_line_proven=is_proven)
    usual = before._replace(a_second=rate)
    is_proven = seen.proves_line(usual)
    if is_proven or clients_retry:
        return Harm(LOWER_BOUND, drained=max(0, round(seen.surplus(usual))), is_line_proven=is_proven)
    if _may_be_a_line(seen, usual, missed * seconds):
        return Harm(LOWER_BOUND)
    return Harm(PROJECTED, projected=missed * seconds)


def _may_be_a_line(seen: Aftermath, rate: RequestRate, misses: float) -> bool:
    """Whether so many came at once that those who were missed may be among them. It may also be chance."""
    return seen.surplus(rate) >= max(1.0, _LINE_SHARE * misses)
