"""Runs the gateway's driver and line in virtual time, before a stand-in that answers in batches like the allocator."""

import asyncio
import json
from collections import Counter
from contextlib import asynccontextmanager, suppress

from autoscaler.gateway.demand import Route
from autoscaler.gateway.driver import Driver
from autoscaler.gateway.line.line import Limits
from autoscaler.gateway.messages import Message, Reply, Result
from autoscaler.gateway.metrics import Metrics
from autoscaler.kube.resources import ObjectKey

DUEL = ObjectKey("games", "duel")
REFUSAL = Reply(Result.NONE_FREE, 8, "none free", b"the allocator's refusal", status=429)


def now():
    return asyncio.get_running_loop().time()


def body_for(ticket=None, fleet="duel", **fields):
    """Returns a request's JSON. Those with no `ticket` are all alike."""
    request = {"namespace": "games", "gameServerSelectors": [{"matchLabels": {"fleet": fleet}}], **fields}
    if ticket is not None:
        request["metadata"] = {"annotations": {"ticket": str(ticket)}}
    return json.dumps(request).encode()


class AllocatorStandIn:
    """Serves the calls that have come once in each `batch` seconds, in order. An allocation takes `write` more."""

    def __init__(self, batch, write=0.02):
        self.free = Counter()
        self.calls = []  # The time of each.
        self.allocated = []  # The time, ticket and reply of each allocation.
        self.labels = {}  # Those of each server that is Allocated, by its reply.
        self.counted = Counter()  # How often a counter of each was changed.
        self.trouble = lambda: None  # May return a reply to give instead.
        self.skips_cancelled = True  # As Agones 1.61's does.
        self.batch = batch
        self.write = write
        self._pending = []

    async def run(self):
        while True:
            await asyncio.sleep(self.batch)
            pending, self._pending = self._pending, []
            self._written = set()  # It hides a server while it writes to it.
            for request, answer in pending:
                if not answer.cancelled():
                    answer.set_result(self._serve(request))

    async def call(self, message, timeout=None):
        self.calls.append(now())
        answer = asyncio.get_running_loop().create_future()
        self._pending.append((json.loads(message.body), answer))
        reply = await (answer if self.skips_cancelled else asyncio.shield(answer))
        if reply.result is Result.ALLOCATED:
            await asyncio.sleep(self.write)
        return reply

    def error(self, result, code, text):
        return Reply(result, code, text)

    def tickets_served(self):
        return [ticket for _, ticket, _ in self.allocated]

    def _serve(self, request):
        if reply := self.trouble():
            return reply
        reply = self._allocated_match(request["gameServerSelectors"][0]) or self._take_free(request)
        if reply is not REFUSAL:
            self._written.add(reply)
            self.labels.setdefault(reply, {}).update(request.get("metadata", {}).get("labels", {}))
            self.counted[reply] += "counters" in request
        return reply

    def _allocated_match(self, selector):
        if selector.get("gameServerState") != 1:
            return None
        matches = (reply for reply, labels in self.labels.items() if selector["matchLabels"].items() <= labels.items())
        return next((reply for reply in matches if reply not in self._written), None)

    def _take_free(self, request):
        fleet = request["gameServerSelectors"][-1]["matchLabels"].get("fleet")
        if not self.free[fleet]:
            return REFUSAL
        self.free[fleet] -= 1
        body = json.dumps({"gameServerName": f"{fleet}-{len(self.allocated)}"}).encode()
        reply = Reply(Result.ALLOCATED, body=body, status=200)
        self.allocated.append((now(), request.get("metadata", {}).get("annotations", {}).get("ticket"), reply))
        return reply


class ClusterStandIn:
    """Takes the label `fleet` for the autoscaler's name."""

    def __init__(self):
        self.routes = {}
        self.changes = []

    def route(self, request):
        fleet = dict(request.selectors[-1].labels)["fleet"]
        return self.routes.get(fleet) or Route(autoscaler=ObjectKey(request.namespace, fleet))

    def waiting_changed(self, autoscalers):
        self.changes += autoscalers


class VirtualGateway:
    def __init__(self, batch, max_wait, limits):
        self.allocator = AllocatorStandIn(batch)
        self.cluster = ClusterStandIn()
        self._settings = limits, max_wait
        self.restart()

    def restart(self):
        """Puts a new driver, which knows nothing, before the same allocator. Hang up on the old one first."""
        limits, max_wait = self._settings
        self.metrics = Metrics()
        self.driver = Driver({"rest": self.allocator}, limits, max_wait, self.metrics, now)
        self.driver.cluster = self.cluster

    @property
    def figures(self):
        return self.driver.figures(DUEL)

    def count(self, name, **labels):
        return self.metrics.registry.get_sample_value(f"fleetscale_gateway_{name}_total", labels)

    def ask(self, body, *, deadline=None, client=b"matchmaker", headers=()):
        """Starts a call, and returns its task. Cancelling that hangs up."""
        message = Message("rest", "POST", "/gameserverallocation", headers, body)
        return asyncio.create_task(self.driver.allocate(message, client, deadline))

    async def retry(self, body, *, pause, hang_up_after=None, after=0, **options):
        """Asks until it has a server, as a matchmaker does."""
        await asyncio.sleep(after)
        while True:
            with suppress(TimeoutError):
                reply = await asyncio.wait_for(self.ask(body, **options), hang_up_after)
                if reply.result is Result.ALLOCATED:
                    return reply
            await asyncio.sleep(pause)


@asynccontextmanager
async def virtual_gateway(*, batch=0.5, max_wait=60, expects_faults=False, **limits):
    gateway = VirtualGateway(batch, max_wait, Limits(**limits))
    background = [asyncio.create_task(work) for work in (gateway.allocator.run(), gateway.driver.keep_routes_fresh())]
    try:
        yield gateway
    finally:
        tasks = asyncio.all_tasks().union(background) - {asyncio.current_task()}
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    # The driver survives a fault of the line, which would otherwise pass for a line that works.
    assert expects_faults or gateway.count("faults", part="line") == gateway.count("faults", part="cluster") == 0
