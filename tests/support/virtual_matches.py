"""Matches on a set in a virtual cluster, with STAND-INS for Agones's Packed allocator and for the scheduler."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager
from itertools import count
from random import Random

from autoscaler.sandbox.agones_stand_in import FLEET_LABEL, state_of
from tests.support.cordons import image_of
from tests.support.manifests import buffer, game_set, node, set_autoscaler, template
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import settle

SERVERS_ON_A_NODE = 4
DEATHS = {
    # It exits with 0, and Agones shuts the server down.
    "exits": lambda cluster, name: cluster.shut_down(name),
    # Beside another container, the server stays Allocated.
    "crashes unseen": lambda cluster, name: cluster.exit_game(name, 1),
    "exits unseen": lambda cluster, name: cluster.exit_game(name, 0),
    "crashes and restarts": lambda cluster, name: cluster.exit_game(name, 1, restarts=True),
    "goes unready": lambda cluster, name: cluster.set_readiness(name, False),
    "is deleted": lambda cluster, name: cluster.delete(name),
}


class VirtualMatches:
    """`fate(image, random)` gives a match's length, and whether it dies.

    A match that dies makes its server Unhealthy, unless the fate names one of `DEATHS` in place of True.
    """

    def __init__(self, cluster, fate, seed):
        self.cluster, self.fate, self.random = cluster, fate, Random(seed)
        self.started, self.died, self.refused = Counter(), Counter(), 0
        self._lost_nodes, self._loop = set(), asyncio.get_running_loop()
        cluster.place = self._place

    @property
    def status(self):
        return self.cluster.target().get("status", {})

    @property
    def phase(self):
        return self.status["release"]["phase"]

    def images(self, *states):
        return Counter(map(image_of, self.cluster.servers(*states)))

    async def edit(self, patch):
        self.cluster.api.edit("gameserversets", "game", patch)
        await asyncio.sleep(0.5)

    async def release(self, image, **spec):
        await self.edit({"spec": {"template": template(image)} | spec})

    async def ask(self, annotation, verb=None):
        """Writes what a command of `fleetscale release` writes."""
        release = self.status["release"]
        value = "/".join(map(str, filter(None, [release["number"], release["revision"], verb])))
        await self.edit({"metadata": {"annotations": {f"fleetscale.dev/{annotation}": value}}})

    async def play(self, seconds, *, gap=1.0, batch=1, until=lambda: False):
        """Starts `batch` matches every `gap` seconds."""
        for _ in range(round(seconds / gap)):
            if until():
                return
            for _ in range(batch):
                self.allocate()
            await asyncio.sleep(gap)

    def allocate(self, image=None):
        busy, ready = self._by_node("Allocated"), self._by_node("Ready")
        free = [each for each in self.cluster.servers("Ready") if FLEET_LABEL in each["metadata"]["labels"]]
        free = [each for each in free if image in (None, image_of(each))]
        if not free:
            self.refused += 1
            return None
        server = max(free, key=lambda each: (busy[_node(each)], ready[_node(each)]))
        name, (seconds, dies) = server["metadata"]["name"], self.fate(image_of(server), self.random)
        self.started[image_of(server)] += 1
        self.cluster.api.edit("gameservers", name, {"status": {"state": "Allocated"}})
        self._loop.call_later(seconds, self._end, name, dies)
        return name

    def lose_node(self, sign):
        """Breaks every server on the busiest node. The `sign` of that is a `taint`, its `deletion`, or `none`."""
        ((name, _),) = self._by_node("Allocated").most_common(1)
        self._lost_nodes.add(name)
        self.cluster.api.put(
            "nodes", node(name, taints=[{"key": "node.kubernetes.io/unreachable"}] * (sign == "taint"))
        )
        if sign == "deletion":
            self.cluster.api.remove("nodes", name)
        victims = [
            each["metadata"]["name"] for each in self.cluster.servers("Allocated", "Ready") if _node(each) == name
        ]
        for index, victim in enumerate(victims):
            self._loop.call_later(0.1 + index * (0.02 if sign == "none" else 1), self._break, victim)

    def _break(self, name):
        if name in self.cluster.api.objects["gameservers"]:
            self.cluster.api.edit("gameservers", name, {"status": {"state": "Unhealthy"}})

    def _end(self, name, dies):
        server = self.cluster.api.objects["gameservers"].get(name)
        if server and state_of(server) == "Allocated":
            self.died[image_of(server)] += bool(dies)
            if isinstance(dies, str):
                DEATHS[dies](self.cluster, name)
            elif dies:
                self._break(name)
            else:
                self.cluster.shut_down(name)

    def _by_node(self, *states):
        return Counter(map(_node, self.cluster.servers(*states)))

    def _place(self):
        load = self._by_node("Ready", "Allocated")
        roomy = [name for name, held in load.most_common() if held < SERVERS_ON_A_NODE]
        unused = (name for number in count() if (name := f"node-{number}") not in load)
        return next(name for names in (roomy, unused) for name in names if name not in self._lost_nodes)


def _node(server):
    return server["status"].get("nodeName")


@asynccontextmanager
async def virtual_matches(fate, *, spare=10, startup_seconds=3.0, seed=1, answer=None, **spec):
    """Yields a set of `game:1` under a buffer of `spare` servers, all of them Ready."""
    manifests = game_set(0, **spec), set_autoscaler(buffer(spare))
    async with virtual_cluster(*manifests, startup_seconds=startup_seconds, answer=answer) as cluster:
        matches = VirtualMatches(cluster, fate, seed)
        await asyncio.sleep(startup_seconds + 1)
        await settle()
        yield matches
