"""When an autoscaler ticks: at once, once in each sync period, when a schedule opens or closes, and as a hold ends."""

from math import inf

from crds.fleetautoscaler import DEFAULT_SYNC_SECONDS, FleetAutoscaler
from policies.rules.evaluation import next_change


class Ticks:
    """A tick stays `due` until it is taken, so one that falls in an outage is not lost.

    `spread`, from 0 to 1, brings the ticks forward by that share of a period, half in each of the first two. So
    autoscalers that start together don't go on ticking together. Without `on_edges`, only the sync period
    brings ticks.
    """

    def __init__(
        self,
        autoscaler: FleetAutoscaler | None,
        now: float,
        spread: float,
        *,
        on_edges: bool,
        hold_ends_at: float = inf,
    ) -> None:
        self.due = True
        self._hold_ends_at = hold_ends_at
        self._policy = autoscaler.spec.policy if autoscaler else None
        self._period = autoscaler.sync_seconds if autoscaler else DEFAULT_SYNC_SECONDS
        self._on_edges = on_edges
        self._head_start = self._period * spread / 2
        self._next_sync = now + self._period - self._head_start
        self._plan(now)

    def advance(self, now: float) -> bool:
        """Makes a tick due if its time has come, or the clock has been set back.

        Returns whether a schedule or the hold may apply differently from before.
        """
        if self._last <= now < self._next_change:
            return False
        edge = self._next_edge
        if now >= self._next_sync:
            periods = 1 + (now - self._next_sync) // self._period
            self._next_sync += self._period * periods - self._head_start
            self._head_start = 0.0
            self.due = True
        elif now < self._last:
            self._next_sync = now + self._period
            self.due = True
        elif self._on_edges:
            self.due = True
        self._plan(now)
        return self._next_edge != edge

    def take(self) -> bool:
        """Returns whether a tick is due, and counts it as made."""
        was_due = self.due
        self.due = False
        return was_due

    def _plan(self, now: float) -> None:
        self._last = now
        # Until the next edge, the same schedules and the same hold apply.
        schedule_edge = next_change(self._policy, now) if self._policy else None
        self._next_edge: float = schedule_edge or inf
        if now < self._hold_ends_at < self._next_edge:
            self._next_edge = self._hold_ends_at
        self._next_change = min(self._next_sync, self._next_edge)
        self.next_at = self._next_change if self._on_edges else self._next_sync
