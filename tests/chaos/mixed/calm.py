"""Measures the time in which the controller was free to work, since only that can count against its status."""

import asyncio
import time

from autoscaler.sandbox.stand_in_cache import LaggingCache

_TICK_SECONDS = 0.1


class CalmClock:
    """`seconds` stands still during a fault, and while a busy machine keeps the leader from renewing its Lease."""

    def __init__(self, client, lease_path, lease_seconds, faults):
        self.seconds = 0.0
        self._faults = faults
        # A leader renews after a fifth of its Lease.
        self._punctual_seconds = lease_seconds / 5 + 0.7
        self._leases = LaggingCache(client, lease_path.rpartition("/")[0], self._renewed)
        self._renewed_at = float("-inf")
        self._was_punctual = False

    async def run(self):
        await asyncio.gather(self._leases.run(), self._tick())

    def _renewed(self, _):
        self._was_punctual = self._is_recent()
        self._renewed_at = time.monotonic()

    def _is_recent(self):
        return time.monotonic() - self._renewed_at < self._punctual_seconds

    async def _tick(self):
        while True:
            await asyncio.sleep(_TICK_SECONDS)
            if self._faults.is_calm and self._was_punctual and self._is_recent():
                self.seconds += _TICK_SECONDS
