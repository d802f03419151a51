"""Drives one of Agones's autoscalers without the ticks that can change nothing.

Sixty fleets that sync every 2 s make millions of ticks a day, and nearly all find a fleet just as the last one left it.
"""

from math import inf, nextafter

from autoscaler.simulation.scaler import Timer, VirtualScaler
from crds.fleetautoscaler import FleetAutoscaler
from policies.scaler import events


def can_rest(autoscaler: FleetAutoscaler) -> bool:
    """Whether it acts only on its ticks, and its answer follows from the servers in use alone."""
    spec = autoscaler.spec
    has_history = bool(spec.behavior or spec.scale_to_zero or spec.retire)
    return autoscaler.is_agones_kind and spec.policy.type in ("Buffer", "Counter", "List") and not has_history


class RestingScaler(VirtualScaler):
    """After a tick it sets no timer until the fleet changes. It then waits for the tick that is next in its rhythm."""

    wake_at = -inf

    @property
    def timer(self) -> Timer:
        return self

    def step(self, now: float, is_follow_up: bool = False) -> bool:
        if self.wake_at == inf:
            status = self.scaler.status
            if now > status.next_tick_at:  # A tick at this very moment is still to come.
                self.scaler.observe(events.TimePassed(nextafter(now, -inf)))
            self.wake_at = status.next_tick_at
        if now >= self.wake_at:
            self.wake_at = inf
            return super().step(now)
        if self._refills and self._fleet.size < self.replicas:
            self._fill(self.replicas, now)
        return False
