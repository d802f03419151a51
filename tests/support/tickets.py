"""A STAND-IN, in virtual time, for a matchmaker that retries each ticket, and that may report its line."""

import asyncio
from collections import Counter
from math import ceil, inf
from random import Random

from tests.support.manifests import demand


class Tickets:
    """`reports` is None, "waiting" for the line's length alone, or "totals" for all that a gateway says."""

    def __init__(self, cluster, reports=None, *, name="line", retry=2.0, patience=inf, stay=3600.0):
        self.cluster = cluster
        self.reports = reports
        self.name = name
        self.retry = retry
        self.patience = patience
        self.stay = stay
        # The true waits.
        self.served = []
        self.gave_up = []
        self._line = {}
        self._since = cluster.clock.now()
        self._counted_from = (0, 0)
        self._changed = asyncio.Event()
        self._reporting = asyncio.create_task(self._report_forever()) if reports else None

    async def come(self, number, over=0.0, seed=None):
        """Lets tickets come evenly, or with a seed at random. Returns once each is served or has given up."""
        random = Random(seed)
        times = [over * (index / number if seed is None else random.random()) for index in range(number)]
        await asyncio.gather(*map(self._ticket, times))

    def begin_again(self):
        self._since = self.cluster.clock.now()
        self._counted_from = (len(self.served), len(self.gave_up))

    def stop(self):
        if self._reporting:
            self._reporting.cancel()

    def report(self):
        now = self.cluster.clock.now()
        spec = {"waiting": len(self._line)}
        if self.reports == "totals":
            spec["longestWaitSeconds"] = now - min(self._line.values(), default=now)
            spec["totals"] = {
                "since": demand(at=self._since)["spec"]["renewTime"],
                "served": _counts(self.served[self._counted_from[0] :]),
                "gaveUp": _counts(self.gave_up[self._counted_from[1] :]),
            }
        self.cluster.add(demand(self.name, at=now, **spec))

    async def _report_forever(self):
        """It reports 0.1 s after the line has changed, and otherwise every 5 s."""
        while True:
            self.report()
            self._changed.clear()
            timer = asyncio.get_running_loop().call_later(4.9, self._changed.set)
            await self._changed.wait()
            timer.cancel()
            await asyncio.sleep(0.1)

    async def _ticket(self, after):
        await asyncio.sleep(after)
        now = self.cluster.clock.now
        came = now()
        ticket = object()
        while not (server := self.cluster.join()) and now() - came < self.patience:
            if ticket not in self._line:
                self._line[ticket] = came
                self._changed.set()
            await asyncio.sleep(self.retry)
        (self.served if server else self.gave_up).append(round(now() - came, 3))
        if self._line.pop(ticket, None):
            self._changed.set()
        if server:
            asyncio.get_running_loop().call_later(self.stay, self.cluster.leave, server)


def _counts(waits):
    return [{"seconds": seconds, "requests": requests} for seconds, requests in Counter(map(ceil, waits)).items()]
