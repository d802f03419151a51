"""A stand-in for a matchmaker that holds its tickets in a line, and reports that in a FleetDemand, in virtual time."""

import asyncio
from collections import deque
from contextlib import asynccontextmanager

from tests.support.manifests import demand


def report(cluster, name="line", *, clock_error=0.0, **spec):
    """Writes a FleetDemand that was counted just now. Its time is off the whole second, as a real one's is."""
    at = cluster.clock.now() + clock_error - 1e-5 if "waiting" in spec else None
    cluster.add(demand(name, at=at, **spec))


class Line:
    """Tries its tickets in order every `retry` seconds. A count is written `delay` seconds after it is taken."""

    def __init__(self, cluster, name="line", *, retry=0.1, delay=0.05, every=0.25, clock_error=0.0, reports=True):
        self._cluster, self._name, self._retry = cluster, name, retry
        self._delay, self._every, self._clock_error = delay, every, clock_error
        self.reports = reports
        self.tickets = deque()
        self.waits = []
        # How long a match lasts. None is for ever.
        self.match_seconds = None

    def add(self, number=1):
        self.tickets.extend([self._cluster.clock.now()] * number)
        self._serve()

    async def surge(self, number, seconds):
        for _ in range(number):
            self.add()
            await asyncio.sleep(seconds / number)

    def percentile(self, share):
        return sorted(self.waits)[int(share * len(self.waits)) - 1]

    @asynccontextmanager
    async def running(self):
        tasks = [asyncio.create_task(self._keep_trying()), asyncio.create_task(self._keep_reporting())]
        try:
            yield self
        finally:
            for task in tasks:
                task.cancel()

    def _serve(self):
        while self.tickets and (name := self._cluster.join()):
            self.waits.append(self._cluster.clock.now() - self.tickets.popleft())
            if self.match_seconds:
                asyncio.get_running_loop().call_later(self.match_seconds, self._cluster.leave, name)

    async def _keep_trying(self):
        while True:
            await asyncio.sleep(self._retry)
            self._serve()

    async def _keep_reporting(self):
        written, written_at = None, 0.0
        while True:
            await asyncio.sleep(self._every + 1e-4)
            now, waiting = self._cluster.clock.now(), len(self.tickets)
            if self.reports and (waiting != written or now > written_at + 5):
                written, written_at = waiting, now
                body = demand(self._name, at=now + self._clock_error, waiting=waiting)
                asyncio.get_running_loop().call_later(self._delay, self._cluster.add, body)
