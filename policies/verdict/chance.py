"""Works out how likely it is that so many matches went wrong by chance."""

from math import exp, lgamma
from typing import NamedTuple

# The share of good releases that `breaks` and `cut_short` may each call bad.
FALSE_ALARMS = 0.001


class Odds(NamedTuple):
    """Holds what is known of how often matches go wrong, as so many that did and did not: a beta distribution."""

    wrong: float
    right: float

    @property
    def share(self) -> float:
        return self.wrong / (self.wrong + self.right)


def chance_of(wrong: int, among: int, odds: Odds) -> float:
    """Returns the chance that at least `wrong` of `among` matches go wrong.

    This is the tail of the beta-binomial distribution, as in Fisher's exact test, so a short record proves little.
    """
    log_ways = lgamma(among + 1) - lgamma(wrong + 1) - lgamma(among - wrong + 1)
    log_each = _log_beta(odds.wrong + wrong, odds.right + among - wrong) - _log_beta(odds.wrong, odds.right)
    term = exp(log_ways + log_each)
    total = term
    for count in range(wrong, among):
        term *= (among - count) * (odds.wrong + count) / ((count + 1) * (odds.right + among - count - 1))
        total += term
    return total


def _log_beta(a: float, b: float) -> float:
    return lgamma(a) + lgamma(b) - lgamma(a + b)
