"""Finds how long a client pauses before it asks again, where its tickets all look alike.

If 30 such tickets each wait 1 s and then pause for 2 s, only about 10 are connected at a time. Taking each new call for
the retry of whoever left last would count 10. But every call then comes 2 s after some departure, and once that is
known, a ticket that has been away for less can't be the one that calls.

Too long a pause would count tickets that don't exist. So the shortest one that fits is taken, and none unless it fits
far better than chance does.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import islice
from statistics import fmean

# A busy client's calls fit any pause loosely, and a slow client's fit none tightly.
_TOLERANCES = (0.004, 0.02)
_MIN_ARRIVALS = 8
_MIN_SHARE = 0.85
_MIN_LEAD_OVER_CHANCE = 0.4
# In a crowd every pause fits, and weighing them all against chance would hold up the requests.
_MAX_FITS = 64
# Chance is measured at pauses that are off by this many tolerances.
_OFFSETS = (3, 4, 5, 6, 7)


def usual_pause(departures: Sequence[float], arrivals: Sequence[float], longest: float) -> float | None:
    """Returns how long after a departure nearly all of these arrivals came, if anything fits. The times are sorted."""
    if len(arrivals) < _MIN_ARRIVALS:
        return None
    # A pause that fits nearly all arrivals fits one of the last two.
    gaps = {round(came_at - left_at, 3) for came_at in arrivals[-2:] for left_at in departures}
    fits = (
        (pause, tolerance, share)
        for pause in sorted(gap for gap in gaps if 0 <= gap <= longest)
        for tolerance in _TOLERANCES
        if (share := _share(departures, arrivals, pause, tolerance, _MIN_SHARE))
    )
    for pause, tolerance, share in islice(fits, _MAX_FITS):
        if share - _share_by_chance(departures, arrivals, pause, tolerance) >= _MIN_LEAD_OVER_CHANCE:
            return pause
    return None


def _share_by_chance(departures: Sequence[float], arrivals: Sequence[float], pause: float, tolerance: float) -> float:
    return max(
        fmean(_share(departures, arrivals, pause + side * offset * tolerance, tolerance) for offset in _OFFSETS)
        for side in (-1, 1)
    )


def _share(
    departures: Sequence[float], arrivals: Sequence[float], pause: float, tolerance: float, needed: float = 0
) -> float:
    """Returns the share of arrivals that came `pause` after a departure of their own, or 0 if it is under `needed`."""
    misses = 0
    index = 0
    for came_at in arrivals:
        index = bisect_left(departures, came_at - pause - tolerance, lo=index)
        if index < len(departures) and departures[index] <= came_at - pause + tolerance:
            index += 1
        else:
            misses += 1
            if misses > (1 - needed) * len(arrivals):
                return 0
    return 1 - misses / len(arrivals)
