"""Works out the margin of room for fleets that keep no spare server, beyond the likely growth during a node's boot.

Requests come at random, so the share of them that find no room is at most the share of the time in which there is none.
The margin starts from the deviations that this share takes, less the room that nodes have beyond what is asked of them.
How much that is depends on the node autoscaler. So the margin widens when the pool is out of room for more of the time
than its target allows, and narrows again as that is made up for.
"""

from math import inf
from statistics import NormalDist

from policies.pools.growth import SAMPLE_SECONDS

# A node stays after a peak until its last match has ended, which is worth about a deviation. Nodes also come whole,
# which is worth a few servers however large the pool is.
_LINGERING_DEVIATIONS = 1.0
_ROUNDING_DEVIATIONS = 0.5
_MAX_ROUNDING_SERVERS = 6
# So long without room, beyond what is allowed, adds one deviation.
_SECONDS_PER_DEVIATION = 600.0
_MAX_OWED_SECONDS = 3 * _SECONDS_PER_DEVIATION
# A longer stretch is a surge or a cluster at its limit, for which a wider margin is no cure.
_MAX_SECONDS_AT_ONCE = 60.0


class OnDemandMargin:
    def __init__(self, owed_seconds: float = 0.0) -> None:
        # The time without room, beyond what was allowed.
        self.owed_seconds = min(owed_seconds, _MAX_OWED_SECONDS)
        self._stretch_seconds = 0.0
        self._noted_at = inf

    def note(self, allowed_misses: float, now: float, *, is_out_of_room: bool) -> None:
        seconds = max(0.0, min(now - self._noted_at, SAMPLE_SECONDS))
        self._noted_at = now
        self._stretch_seconds = self._stretch_seconds + seconds if is_out_of_room else 0.0
        if not is_out_of_room:
            self.owed_seconds = max(0.0, self.owed_seconds - allowed_misses * seconds)
        elif self._stretch_seconds <= _MAX_SECONDS_AT_ONCE:
            self.owed_seconds = min(self.owed_seconds + seconds, _MAX_OWED_SECONDS)

    def servers(self, allowed_misses: float, deviation: float) -> float:
        deviations = -NormalDist().inv_cdf(allowed_misses) + self.owed_seconds / _SECONDS_PER_DEVIATION
        rounding = min(_ROUNDING_DEVIATIONS * deviation, _MAX_ROUNDING_SERVERS)
        return (deviations - _LINGERING_DEVIATIONS) * deviation - rounding
