"""Answers "would it have done better?". A difference counts only if it is larger than the replay's own error."""

from dataclasses import dataclass
from math import sqrt
from typing import Literal

import msgspec
from msgspec.structs import astuple

from autoscaler.simulation.figures import quantity
from autoscaler.simulation.results import Run, WaitSeconds

# The share of server-hours by which a replay is taken to be off, if there is nothing to check it against.
USUAL_ERROR = 0.05
# A replay that hits the server-hours of one policy may still be off by this share under another.
_MIN_ERROR = 0.01
# The share by which the misses of a shortage are estimated wrongly.
_MISSES_ERROR = 0.3
# Two waits differ if by more than both of these. A real client also waits for its own next try, which no replay has.
_WAIT_ERROR_SECONDS = 4.0
_WAIT_ERROR = 0.25
Outcome = Literal["Better", "Worse", "TradeOff", "NoClearDifference"]


class Verdict(msgspec.Struct):
    name: str
    outcome: Outcome
    sentence: str


@dataclass(frozen=True)
class Yardstick:
    """Holds what really ran and, in `check`, the replay of the policy that ran, if that is known."""

    actual: Run
    check: Run | None
    # Those of the real misses that no policy would have prevented.
    inevitable: int = 0
    # The requests that probably waited unreported, and whether anyone may have found no server unseen.
    drained: int = 0
    has_blind_time: bool = False
    # The real misses leave out any of those that nothing proves.
    is_lower_bound: bool = False
    # The real waits, had the line been served in order. Clients that retry overtake each other, which no replay does.
    waits_in_order: WaitSeconds | None = None

    @property
    def error(self) -> float | None:
        """The share of the real server-hours by which the check is above them."""
        return _share(self.check.server_hours, self.actual) if self.check else None

    @property
    def has_passed(self) -> bool | None:
        """Whether the check is close to what really ran."""
        if self.check is None or self.error is None:
            return None
        if self.check.wait_seconds and self._real_waits and any(_wait_sides(self.check.wait_seconds, self._real_waits)):
            return False
        return abs(self.error) <= USUAL_ERROR

    @property
    def _real_waits(self) -> list[WaitSeconds]:
        return [waits for waits in (self.actual.wait_seconds, self.waits_in_order) if waits]

    @property
    def real_misses(self) -> str:
        """Says how many requests were really turned away."""
        real = self.actual.missed
        if self.has_blind_time and self.is_lower_bound:
            return f"at least {real:,}" if real else "an unknown number"
        return f"about {real:,}" if real else "none"

    def judge(self, run: Run) -> Verdict:
        misses = self._misses_side(run)
        hours = self._hours_side(run)
        drops_more = run.dropped > (self.check.dropped if self.check else 0)
        waits = self._waits_sides(run)
        is_worse = misses > 0 or hours > 0 or drops_more or 1 in waits
        # More servers may have spared players a wait, or a refusal, that nothing has recorded.
        is_better = misses < 0 or hours < 0 or -1 in waits or (self.has_blind_time and hours > 0 and misses <= 0)
        outcome: Outcome
        if is_worse and is_better:
            outcome, lead = "TradeOff", f"It is a trade-off for {run.name}"
        elif is_worse:
            outcome, lead = "Worse", f"No, {run.name} would have done worse"
        elif is_better:
            outcome, lead = "Better", f"Yes, {run.name} would have done better"
        else:
            outcome, lead = "NoClearDifference", f"There is no clear difference for {run.name}"
        sentence = f"{lead}: {self._of_misses(run, misses)}, and {self._of_hours(run, hours)}."
        return Verdict(run.name, outcome, sentence + self._of_waits(run, waits))

    def _waits_sides(self, run: Run) -> list[int]:
        if run.wait_seconds is None or self.actual.wait_seconds is None:
            return []
        known = self._real_waits
        if self.check and self.check.wait_seconds:
            known.append(self.check.wait_seconds)
        return _wait_sides(run.wait_seconds, known)

    def _of_waits(self, run: Run, sides: list[int]) -> str:
        real = self.actual.wait_seconds
        text = ""
        if run.wait_seconds and real and (run.wait_seconds.max or real.max):
            caveat = "" if any(sides) else " (too close to call)"
            text = f" Its waits would have been {waits_against(run.wait_seconds, real)}{caveat}."
        if self.drained:
            text += f" What it would have done for the {self.drained:,} that probably waited can't be told."
        elif self.has_blind_time:
            text += " What it would have done for any who came while nothing was free can't be told."
        return text

    def _misses_side(self, run: Run) -> int:
        known = [self.actual.missed, self.actual.missed - self.inevitable]
        if self.check:
            known.append(self.check.missed)
        low = min(known)
        high = max(known)
        return _side(run.missed, low - _doubt(low), high + _doubt(high))

    def _hours_side(self, run: Run) -> int:
        error = self.error or 0
        margin = _MIN_ERROR if self.check else USUAL_ERROR
        return _side(_share(run.server_hours, self.actual), min(0, error) - margin, max(0, error) + margin)

    def _of_misses(self, run: Run, side: int) -> str:
        real = self.actual.missed
        if not (real or run.missed or self.has_blind_time):
            return "neither turned a request away"
        missed = quantity(run.missed, "request") if run.missed else "no request"
        # One that queues is also missed if it is served too late.
        text = f"it would have {'missed' if run.wait_seconds else 'turned away'} {missed} against {self.real_misses}"
        if not side and (real or run.missed):
            is_close = self.inevitable == 0 or run.missed >= real
            text += " (too close to call)" if is_close else " (not thanks to the policy)"
        if run.dropped:
            text += f", dropped {run.dropped:,} players"
        return text

    def _of_hours(self, run: Run, side: int) -> str:
        if not self.actual.server_hours:
            return f"it would have used {run.server_hours:,.1f} server-hours against none"
        share = _share(run.server_hours, self.actual)
        direction = "more" if share > 0 else "fewer"
        amount = f"{abs(share):.1%} {direction}" if abs(share) >= 0.0005 else "the same"
        caveat = "" if side else " (within the replay's own error)"
        return f"it would have used {amount} server-hours{caveat}"


def waits_against(waits: WaitSeconds, real: WaitSeconds) -> str:
    return (
        f"{waits.p50:.0f} s against {real.p50:.0f} s at the median, {waits.p95:.0f} s against {real.p95:.0f} s at the "
        f"95th percentile, and {waits.max:.0f} s against {real.max:.0f} s at the longest"
    )


def _wait_sides(waits: WaitSeconds, known: list[WaitSeconds]) -> list[int]:
    """Says for each quantile whether it is clearly above or below all the known ones."""
    sides = []
    for wait, *others in zip(astuple(waits), *map(astuple, known), strict=True):
        low = min(others)
        high = max(others)
        sides.append(_side(wait, low - _wait_doubt(low), high + _wait_doubt(high)))
    return sides


def _wait_doubt(seconds: float) -> float:
    return max(_WAIT_ERROR_SECONDS, _WAIT_ERROR * seconds)


def _share(hours: float, actual: Run) -> float:
    return hours / actual.server_hours - 1 if actual.server_hours else float(hours > 0)


def _doubt(misses: int) -> float:
    """Returns how far off a number of misses may be: by the estimate's error or, for a few, by chance."""
    return max(_MISSES_ERROR * misses, 2 * sqrt(misses))


def _side(value: float, low: float, high: float) -> int:
    """Returns 1 above a range, -1 below it, and 0 within it."""
    return (value > high) - (value < low)
