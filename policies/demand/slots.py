"""Works out how many free slots a fleet needs, when players who leave make room for those who come.

Free room then moves as a random walk, which falls by the joins and rises by the slots freed. A server is ordered when
it falls below the buffer, so the buffer has to cover the walk's deepest fall during one start-up. With 170 joins and
165 slots freed in that time, the fall is 5 on average, give or take 18: far less than the 170 that whole servers would
need.
"""

from functools import lru_cache
from math import ceil, erfc, exp, log, pi, sqrt


def slots_needed(joins: float, fall: float, variance: float, slots: int, aim: float) -> int:
    """Returns the free slots at which the share `aim` of players is refused.

    During one start-up, `joins` players come, and free room drops by `fall` with this `variance`. A new server brings
    `slots`. The figures are rounded to steps, so that answers can be kept.
    """
    deviation = sqrt(variance)
    fall_step = round(20 * fall / deviation)
    server_step = round(20 * log(slots / deviation))
    refusals_step = round(10 * log(aim * joins / deviation))
    deviations = _deviations_needed(fall_step, server_step, refusals_step)
    return max(1, ceil(fall + deviation * deviations))


@lru_cache(maxsize=2**16)
def _deviations_needed(fall_step: int, server_step: int, refusals_step: int) -> float:
    """Returns how far the buffer must exceed the mean fall. All lengths are in standard deviations of the fall."""
    fall = fall_step / 20
    server = exp(server_step / 20)
    allowed = exp(refusals_step / 10)
    low, high = 0.0, 10.0
    for _ in range(12):
        middle = (low + high) / 2
        # Servers come whole, so free room is anywhere from the buffer to one server above it.
        refusals = (_refusals_above(middle, fall) - _refusals_above(middle + server, fall)) / server
        if refusals > allowed:
            low = middle
        else:
            high = middle
    return high


def _refusals_above(margin: float, fall: float) -> float:
    """Returns the rate of refusals one start-up from now, summed over every margin from this one up.

    For a Brownian motion that is held at zero, the rate at one margin is the normal density plus `fall` times the tail.
    """
    density = exp(-(margin**2) / 2) / sqrt(2 * pi)
    tail = erfc(margin / sqrt(2)) / 2
    return tail + fall * (density - margin * tail)
