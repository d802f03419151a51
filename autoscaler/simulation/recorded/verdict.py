"""Answers "would it have done better?". A difference counts only if it is larger than the replay's own error."""

from dataclasses import dataclass
from math import sqrt
from typing import Literal

import msgspec

from autoscaler.simulation.results import Run

# The share of server-hours by which a replay is taken to be off, if there is nothing to check it against.
USUAL_ERROR = 0.05
# A replay that hits the server-hours of one policy may still be off by this share under another.
_MIN_ERROR = 0.01
# The share by which the misses of a shortage are estimated wrongly.
_MISSES_ERROR = 0.3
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

    @property
    def error(self) -> float | None:
        """The share of the real server-hours by which the check is above them."""
        return _share(self.check.server_hours, self.actual) if self.check else None

    def judge(self, run: Run) -> Verdict:
        misses, hours = self._misses_side(run), self._hours_side(run)
        drops_more = run.dropped > (self.check.dropped if self.check else 0)
        sides = {misses, hours, int(drops_more)} - {0}
        outcome: Outcome = (
            "NoClearDifference" if not sides else "TradeOff" if len(sides) > 1 else "Worse" if 1 in sides else "Better"
        )
        lead = {
            "Better": f"Yes, {run.name} would have done better",
            "Worse": f"No, {run.name} would have done worse",
            "TradeOff": f"It is a trade-off for {run.name}",
            "NoClearDifference": f"There is no clear difference for {run.name}",
        }[outcome]
        return Verdict(run.name, outcome, f"{lead}: {self._of_misses(run, misses)}, and {self._of_hours(run, hours)}.")

    def _misses_side(self, run: Run) -> int:
        known = [self.actual.missed, self.actual.missed - self.inevitable, *([self.check.missed] if self.check else [])]
        low, high = min(known), max(known)
        return _side(run.missed, low - _doubt(low), high + _doubt(high))

    def _hours_side(self, run: Run) -> int:
        error, margin = self.error or 0, _MIN_ERROR if self.check else USUAL_ERROR
        return _side(_share(run.server_hours, self.actual), min(0, error) - margin, max(0, error) + margin)

    def _of_misses(self, run: Run, side: int) -> str:
        real = self.actual.missed
        if not (real or run.missed):
            return "neither turned a request away"
        missed = f"{run.missed:,} request{'s' * (run.missed != 1)}" if run.missed else "no request"
        against = f"about {real:,}" if real else "none"
        doubt = " (too close to call)" if self.inevitable == 0 or run.missed >= real else " (not thanks to the policy)"
        dropped = f", dropped {run.dropped:,} players" * bool(run.dropped)
        return f"it would have turned away {missed} against {against}{doubt * (not side)}{dropped}"

    def _of_hours(self, run: Run, side: int) -> str:
        share = _share(run.server_hours, self.actual)
        if not self.actual.server_hours:
            return f"it would have used {run.server_hours:,.1f} server-hours against none"
        amount = f"{abs(share):.1%} {'more' if share > 0 else 'fewer'}" if abs(share) >= 0.0005 else "the same"
        return f"it would have used {amount} server-hours" + " (within the replay's own error)" * (not side)


def _share(hours: float, actual: Run) -> float:
    return hours / actual.server_hours - 1 if actual.server_hours else float(hours > 0)


def _doubt(misses: int) -> float:
    """Returns how far off a number of misses may be: by the estimate's error or, for a few, by chance."""
    return max(_MISSES_ERROR * misses, 2 * sqrt(misses))


def _side(value: float, low: float, high: float) -> int:
    return (value > high) - (value < low)
