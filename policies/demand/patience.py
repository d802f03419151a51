"""Works out how much of a start-up a buffer still has to cover, when requests are reported and may wait.

A request that finds nothing free has a server ordered for it at once. So only the part of a start-up beyond `maxWait`
needs spare servers, and where next to no start takes that long, none do.
"""

from functools import lru_cache
from math import erfc, exp, pi, sqrt
from typing import NamedTuple

# For the report to reach us, the write to be made, and the request to be tried again once its server is Ready.
_REACTION_SECONDS = 2.0
_MIN_SPREAD = 0.1


class Promise(NamedTuple):
    """Says that whoever waits is reported, and how soon a server can be had for them."""

    startup: float
    # The standard deviation of that.
    spread: float
    # Of `maxWait`, the share to plan for. It is below 1 while too many requests have waited longer.
    share_of_wait: float
    # The policy has a `maxWait`, so a request that has to wait is no miss.
    allows_waiting: bool
    # The reporters may be missing requests, though none has been seen to. Only a spare server can show that.
    is_in_doubt: bool = False


class Overrun(NamedTuple):
    # The share of starts that end too late for their request, and by how long the mean start does.
    share: float
    seconds: float


@lru_cache(maxsize=1024)
def overrun(promise: Promise, max_wait_seconds: float) -> Overrun:
    """Takes start-up times to be spread normally."""
    allowed = max(0.0, max_wait_seconds * promise.share_of_wait - _REACTION_SECONDS)
    spread = max(_MIN_SPREAD, promise.spread)
    margin = (allowed - promise.startup) / spread
    share = erfc(margin / sqrt(2)) / 2
    density = exp(-(margin**2) / 2) / sqrt(2 * pi)
    return Overrun(share, max(0.0, spread * (density - margin * share)))
