"""A STAND-IN for a controller's history routes, whose answers a test sets."""

import asyncio
import time
from contextlib import asynccontextmanager

import msgspec
from yarl import URL

from autoscaler.history.answers import ROOT, AutoscalerNow, Detail, History, Overview, Timeline
from autoscaler.history.client import Controllers, Shard
from autoscaler.history.present import trouble_first
from autoscaler.history.reader import Reader
from autoscaler.kube.resources import ApiError, ClusterError
from autoscaler.web.dashboard.server import serving
from crds.conditions import to_timestamp


def row(name, **fields):
    figures = {"current_replicas": 9, "desired_replicas": 9, "in_use": 5, "spare": 4, "starting": 0, "cordoned": 0}
    return AutoscalerNow("ns", name, **figures | {"live": True} | fields)


def shortage(ago, seconds=20, **fields):
    start = time.time() - ago
    times = {"start": to_timestamp(start), "end": to_timestamp(start + seconds), "seconds": seconds, "ongoing": False}
    return times | {"estimatedMisses": 8, "cause": "Surge", "explanation": "Nothing free."} | fields


def without_cluster(controllers):
    return Reader(controllers, ClusterError("there is no kubeconfig"), "default")


class RoutesStandIn:
    def __init__(self):
        self.rows, self.nodes, self.story, self.unit = [row("game")], [], History(), "servers"
        self.is_down = False
        # How far its clock is ahead of this machine's.
        self.ahead = 0
        self.has_optional_series = False
        # While it is cleared, no answer comes.
        self.answering = asyncio.Event()
        self.answering.set()

    async def get(self, path):
        await self.answering.wait()
        if self.is_down:
            raise ClusterError("it is down")
        return msgspec.to_builtins(self._answer(URL(path)))

    def _answer(self, url):
        if url.path == ROOT:
            return Overview(time.time(), trouble_first(self.rows))
        _, name, *part = url.path.removeprefix(f"{ROOT}/").split("/")
        if not (found := [each for each in self.rows if each.name == name]):
            raise ApiError(404, "this controller knows no autoscaler of that name")
        if part != ["timeline"]:
            return self.story if part else Detail(time.time() + self.ahead, found[0], self.nodes)
        end, seconds, points = (float(url.query[each]) for each in ("end", "seconds", "points"))
        # Each interval keeps its value when a live range moves on. None is 0, which a page would take for no room.
        step = seconds / points
        values = [1 + (round((end - seconds) / step) + index) % 999 for index in range(int(points))]
        optional = ("affected", "most_waiting", "longest_wait_seconds") if self.has_optional_series else ()
        return Timeline(end - seconds, step, self.unit, *[values] * 10, **dict.fromkeys(optional, values))


@asynccontextmanager
async def dashboard_of(routes, namespace=None):
    async def find():
        return [Shard("the stand-in", routes.get)]

    async with serving(without_cluster(Controllers(find)), 0, namespace) as url:
        yield url
