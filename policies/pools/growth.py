"""Learns how long a node takes to come, and by how much a pool may grow in that time."""

from collections import deque
from math import exp, inf, sqrt
from typing import NamedTuple

from crds.fleetpool import PoolLearned
from policies.demand.starts import NODE_WAIT_SECONDS
from policies.pools.trend import SmoothTrend

SAMPLE_SECONDS = 10.0
# Until a pod has waited for a node.
_FIRST_BOOT_SECONDS = 300.0
_MAX_BOOT_SECONDS = 1800.0
_WAITS_KEPT = 10
# Waits that end this close together are taken to be for one node.
_SAME_NODE_SECONDS = 30.0
# The trend is taken over this time, and the variability over about this.
_TREND_SECONDS = 1800.0
_VARIABILITY_SECONDS = 12 * 3600.0
# A variability of 1 is that of independent matches of this length. At first it counts as seen for this long.
_MATCH_SECONDS = 1200.0
_FIRST_OBSERVED_SECONDS = 3600.0
# A rise of this many deviations is a surge, which is taken to go on. It says little about ordinary times.
_SURGE = 3.0
# Chance brings one of 3 every few hours, which on demand would each cost two nodes.
_SURGE_ON_DEMAND = 4.0
# Announced players come at most this long after their servers were asked for.
_ARRIVAL_SECONDS = 600.0


class NodeStartups:
    """Estimates a node's boot time from how long pods wait for one.

    A pod that came while a node was booting waits less than the boot takes, so the longer waits count.
    """

    def __init__(self, seconds: float = _FIRST_BOOT_SECONDS, count: int = 0) -> None:
        self.seconds = min(seconds, _MAX_BOOT_SECONDS)
        self._waits = deque([self.seconds] * min(count, _WAITS_KEPT), maxlen=_WAITS_KEPT)
        self._last_at = -inf

    def __len__(self) -> int:
        return len(self._waits)

    @property
    def median_seconds(self) -> float:
        """A pod that one node has passed over waits for two boots. That is common where room often runs low."""
        return sorted(self._waits)[len(self._waits) // 2] if self._waits else self.seconds

    def note(self, waited: float, now: float) -> None:
        """Takes the time that a pod has waited until it got a node."""
        if waited < NODE_WAIT_SECONDS:
            return
        if now < self._last_at + _SAME_NODE_SECONDS:
            waited = max(waited, self._waits.pop())
        else:
            self._last_at = now
        self._waits.append(min(waited, _MAX_BOOT_SECONDS))
        self.seconds = sorted(self._waits)[3 * len(self._waits) // 4]


class Forecast(NamedTuple):
    """Says by how many servers a pool grows during one node's boot: the likely number, give or take `deviation`."""

    growth: float
    deviation: float


class _Announced:
    """Tells apart the growth for which room was kept in advance, so that it is not also taken for a trend.

    Room for a server that is kept for one boot explains one more server in use, if that comes soon afterwards.
    """

    def __init__(self) -> None:
        # All the growth that has been explained so far.
        self.total = 0
        # What may still be explained, the oldest first: until when, and how much.
        self._credits: deque[tuple[float, float]] = deque()
        # The most servers in use lately, which fades by one a sample. A rise back to that is only chance.
        self._high = 0

    def sample(self, in_use: int, planned: int, boot: float, now: float) -> None:
        credits = self._credits
        while credits and credits[0][0] < now:
            credits.popleft()
        rise = min(in_use - self._high, int(sum(servers for _, servers in credits) + 0.5)) if credits else 0
        self._high = max(self._high - 1, in_use) if credits else in_use
        self.total += max(0, rise)
        left = float(rise)
        while credits and left > 0:
            until, servers = credits.popleft()
            if servers > left:
                credits.appendleft((until, servers - left))
            left -= servers
        if planned:
            credits.append((now + boot + _ARRIVAL_SECONDS, planned * SAMPLE_SECONDS / boot))


class Growth:
    """Follows the trend of a pool's servers in use, and learns how much they vary around it."""

    def __init__(self, learned: PoolLearned | None) -> None:
        self.nodes = NodeStartups(learned.node_startup_seconds, learned.node_startups) if learned else NodeStartups()
        self._variability = learned.variability if learned else 1.0
        self._observed = min(learned.observed_seconds, _VARIABILITY_SECONDS) if learned else _FIRST_OBSERVED_SECONDS
        self._announced = _Announced()
        # The servers in use that were not announced, one sample apart, and the growth a second expected at each.
        self._samples: deque[tuple[int, float]] = deque(maxlen=round(_MAX_BOOT_SECONDS / SAMPLE_SECONDS) + 1)
        self._next_at = -inf
        self.forecast = Forecast(0.0, 0.0)
        self._smooth = SmoothTrend(SAMPLE_SECONDS, _MATCH_SECONDS)
        # It takes the place of the forecast's growth, if servers are started on demand.
        self.smooth_growth = 0.0

    @property
    def covers_a_boot(self) -> bool:
        """Whether the samples reach back further than a node takes to boot."""
        return len(self._samples) * SAMPLE_SECONDS > self.nodes.seconds

    def skip(self) -> None:
        """Forgets the samples, since what happened after them is not known."""
        self._samples.clear()
        self._smooth.skip()

    def sample(self, in_use: int, now: float, planned: int = 0, *, on_demand: bool = False) -> None:
        """Brings the forecast up to date, if a sample is due. Room is being kept for `planned` servers besides."""
        if self._next_at - 2 * SAMPLE_SECONDS < now < self._next_at:
            return
        if abs(now - self._next_at) > 3 * SAMPLE_SECONDS:
            self.skip()
            self._next_at = now
        self._next_at += SAMPLE_SECONDS

        samples = self._samples
        boot = self.nodes.median_seconds if on_demand else self.nodes.seconds
        self._announced.sample(in_use, planned, boot, now)
        level = in_use - self._announced.total
        back = min(len(samples), round(_TREND_SECONDS / SAMPLE_SECONDS))
        trend = (level - samples[-back][0]) / max(back * SAMPLE_SECONDS, boot) if back else 0.0
        # During a boot, so many matches begin or end.
        by_chance = 2 * max(1, in_use) * (1 - exp(-boot / _MATCH_SECONDS))
        deviation = sqrt(self._variability * by_chance)
        growth = trend * boot
        self.smooth_growth = self._smooth.sample(level, self._variability * max(1, in_use)) * boot

        # The forecast of one boot ago can now be judged.
        steps = max(1, round(boot / SAMPLE_SECONDS))
        if len(samples) >= steps:
            then, expected = samples[-steps]
            surprise = level - then - expected * boot
            self._learn(min(surprise**2, (_SURGE * deviation) ** 2 + 1) / by_chance)
            if surprise > _SURGE * deviation:
                growth = max(growth, level - then)
            if surprise > _SURGE_ON_DEMAND * deviation:
                self.smooth_growth = max(self.smooth_growth, level - then)
        samples.append((level, trend))
        self.forecast = Forecast(growth, deviation)

    def _learn(self, variability: float) -> None:
        self._observed = min(self._observed + SAMPLE_SECONDS, _VARIABILITY_SECONDS)
        self._variability += (variability - self._variability) * SAMPLE_SECONDS / self._observed

    def learned(self) -> PoolLearned:
        """Returns what to store. It is rounded, so that the status of a pool at rest comes to rest too."""
        return PoolLearned(
            nodeStartupSeconds=max(1, round(self.nodes.seconds)),
            nodeStartups=len(self.nodes),
            variability=round(self._variability, 1),
            observedSeconds=max(1, round(self._observed / 3600)) * 3600,
        )
