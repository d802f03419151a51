"""Reads what the API server has spent on reads, from its own /metrics, and the CPU time of each process."""

import ssl
import time
from collections import Counter
from dataclasses import dataclass

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from autoscaler.sandbox.control_plane import ControlPlane
from autoscaler.sandbox.process import Process
from tests.support.usage import cpu_seconds

_REQUESTS = "apiserver_request_total"
_OBJECTS = {
    "apiserver_storage_list_fetched_objects_total": "objects fetched from etcd",
    "apiserver_storage_list_returned_objects_total": "objects returned from etcd",
    "apiserver_cache_list_fetched_objects_total": "objects fetched from the watch cache",
    "apiserver_cache_list_returned_objects_total": "objects returned from the watch cache",
}
# Requests have no label for their client. The API server never reads these kinds itself, nor does the benchmark
# while it measures, so every such read is the controller's.
_KINDS = ("fleets", "gameservers", "fleetautoscalers", "gameserversets", "controllerrevisions")
COUNTS = ("LIST requests", "GET requests", *_OBJECTS.values())


@dataclass(frozen=True)
class Cost:
    """Holds running totals. The difference of two is the cost of the time between them."""

    seconds: float
    counts: Counter[str]
    cpu_seconds: dict[str, float]

    def __sub__(self, earlier: "Cost") -> "Cost":
        cpu = {name: seconds - earlier.cpu_seconds[name] for name, seconds in self.cpu_seconds.items()}
        return Cost(self.seconds - earlier.seconds, self.counts - earlier.counts, cpu)


async def cost_so_far(plane: ControlPlane, controller: Process) -> Cost:
    processes = {"API server": plane.api_server, "etcd": plane.etcd, "controller": controller}
    now, cpu = time.monotonic(), {name: cpu_seconds(process) for name, process in processes.items()}
    context = ssl.create_default_context(cafile=plane.authority)
    async with (
        aiohttp.ClientSession(headers={"Authorization": f"Bearer {plane.token}"}, raise_for_status=True) as session,
        session.get(f"{plane.url}/metrics", ssl=context) as response,
    ):
        return Cost(now, _counts(await response.text()), cpu)


def _counts(metrics: str) -> Counter[str]:
    # Parsing every line would stall the probes, which share this event loop.
    lines = [line for line in metrics.splitlines(keepends=True) if line.startswith((_REQUESTS, *_OBJECTS))]
    counts: Counter[str] = Counter()
    for family in text_string_to_metric_families("".join(lines)):
        for sample in family.samples:
            if sample.labels.get("resource") in _KINDS:
                counts[_OBJECTS.get(sample.name) or f"{sample.labels['verb']} requests"] += int(sample.value)
    return counts
