"""A busy set in virtual time, with STAND-INS for the scheduler, the kubelet, Agones's allocator and the players.

Its ledger of matches and refusals asks the controller nothing.
"""

import asyncio
import random
from collections import Counter, deque
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from itertools import count
from math import ceil, inf, sqrt

from crds.conditions import to_timestamp
from tests.support.manifests import buffer, counter, game_set, set_autoscaler, template
from tests.support.manifests import node as node_manifest
from tests.support.virtual_cluster import virtual_cluster
from tests.support.waiting import report
from tests.support.workloads import DRAINING, STATE, pod_set, pod_status, pod_template

OLD, NEW = "game:1", "game:2"
SERVERS_ON_A_NODE = 16
# How long Agones takes to mark a server Unhealthy. A kubelet reports a pod's restart sooner.
REPORT_SECONDS = {"crash": 5.5, "hang": 20.0, "exit 0": 5.5}
POD_REPORT_SECONDS = 1.5
_CLAIM = {"f:metadata": {"f:labels": {f"f:{STATE}": {}}}}


@dataclass(frozen=True)
class Scenario:
    # The matches under way, or with `seats` the players. Their lengths are log-normal, with `spread` as sigma.
    matches: int = 80
    length: float = 600
    spread: float = 0.2
    startup: float = 20
    spare: int | None = None
    strategy: dict = field(default_factory=dict)
    # Packed and Distributed are Agones's. A matchmaker that claims pods goes "by name" or "oldest first".
    order: str = "Packed"
    # A match's server becomes Ready again, and is not replaced.
    is_reused: bool = False
    # Whether a label in the template tells the revisions apart.
    is_labelled: bool = True
    # Requests are gathered, and made together every so many seconds.
    period: float = 0
    # Requests with no server wait in a line, which is reported in a FleetDemand and tried every so many seconds.
    retry: float | None = None
    # Lobbies of this size, under a Counter policy.
    seats: int | None = None
    # How a match on the new image fails, at which share of the usual length, and how long the others last.
    fault: str | None = None
    fault_at: float = 1 / 3
    new_length: float = 1.0
    seed: int = 1

    @property
    def has_pods(self):
        return self.strategy.get("type") == "InPlace"

    @property
    def buffer(self):
        """By default, enough for all but a rare start-up's worth of requests."""
        if self.spare is not None:
            return self.spare
        expected = self.matches / self.length * (self.startup + self.period)
        return ceil(expected + 5 * sqrt(expected) + 2)

    def template(self, image):
        made = pod_template(image) if self.has_pods else template(image, self.seats)
        labels = {"version": image.removeprefix("game:")} if self.is_labelled else {}
        return made | {"metadata": made.get("metadata", {}) | {"labels": labels}}


@dataclass
class _Server:
    name: str
    node: str
    number: int
    image: str
    state: str = "Starting"
    players: int = 0
    runs: int = 0


class VirtualTrial:
    def __init__(self, cluster, scenario):
        self.cluster = cluster
        self.scenario = scenario
        # The share of requests that take only a new server, and the rate of requests against the usual.
        self.only_new = 0.0
        self.pace = 1.0
        # The ledger: matches by image, when each request was refused, how long each waited, and matches that we ended.
        self.started = Counter()
        self.failed = 0
        self.refused = []
        self.waits = []
        self.cut_off = 0
        self.created = 0
        self._api = cluster.api
        self._plural = "pods" if scenario.has_pods else "gameservers"
        self._loop = asyncio.get_running_loop()
        self._arrivals = random.Random(scenario.seed)
        self._random = random.Random(-scenario.seed)
        self._servers = {}
        self._pods_on = Counter()
        self._cordoned = set()
        self._numbers = count()
        self._line = deque()
        self._others_on_write = self._api._on_write
        self._remove = self._api.remove
        self._api._on_write = self._on_write
        self._api.remove = self._on_remove

    @property
    def release(self):
        return self.cluster.target()["status"]["release"]

    def count(self, image, state):
        return sum(server.image == image and server.state == state for server in self._servers.values())

    def start_release(self):
        self.refused.clear()
        self.waits.clear()
        self.created = 0
        self._api.edit("gameserversets", "game", {"spec": {"template": self.scenario.template(NEW)}})

    def idle_on(self, name):
        return sum(server.node == name and server.state in ("Starting", "Ready") for server in self._servers.values())

    def cordon_idlest_node(self):
        """Returns its name."""
        name = max(self._pods_on, key=self.idle_on)
        self._cordoned.add(name)
        self._api.put("nodes", node_manifest(name))
        self._api.edit("nodes", name, {"spec": {"unschedulable": True}})
        return name

    async def until(self, is_done, seconds):
        """Returns how long it took, or inf if that was too long."""
        began = self._loop.time()
        while self._loop.time() - began < seconds:
            await asyncio.sleep(1)
            if is_done():
                return self._loop.time() - began
        return inf

    async def until_ended(self, seconds=3600):
        return await self.until(lambda: self.release["phase"] in ("Aborted", "Finishing", "Complete"), seconds)

    # The players and their matchmaker.

    async def arrive(self):
        scenario = self.scenario
        while True:
            await asyncio.sleep(self._arrivals.expovariate(scenario.matches / scenario.length))
            if self._arrivals.random() < self.pace:
                delay = -self._loop.time() % scenario.period if scenario.period else 0
                self._loop.call_later(delay, self._request, self._arrivals.random())

    def _request(self, draw):
        only_new = draw < self.only_new
        if self.scenario.retry:
            self._line.append((self._loop.time(), only_new))
        elif not self._allocate(only_new):
            self.refused.append(self._loop.time())

    async def serve_line(self):
        reported, reported_at = None, -inf
        while True:
            await asyncio.sleep(self.scenario.retry + 1e-4)
            now = self._loop.time()
            for _ in range(len(self._line)):
                since, only_new = self._line.popleft()
                if self._allocate(only_new):
                    self.waits.append(now - since)
                else:
                    self._line.append((since, only_new))
            if len(self._line) != reported or now > reported_at + 5:
                await asyncio.sleep(0.01)
                reported, reported_at = len(self._line), now
                report(self.cluster, waiting=reported)

    def _allocate(self, only_new):
        seats = self.scenario.seats or 1
        with_room = (server for server in self._servers.values() if server.players < seats)
        free = [server for server in with_room if self._is_offered(server) and (server.image == NEW or not only_new)]
        if not free:
            return False
        server = self._pick(free)
        server.state = "Allocated"
        server.players += 1
        self.started[server.image] += 1
        self._write_use(server, is_allocation=True)

        scenario = self.scenario
        seconds = scenario.length * self._random.lognormvariate(0, scenario.spread)
        fails_after = inf
        if server.image == NEW:
            seconds *= scenario.new_length
            fails_after = scenario.fault_at * scenario.length if scenario.fault else inf
        if fails_after < seconds:
            self._loop.call_later(fails_after, self._fail, server)
        else:
            self._loop.call_later(seconds, self._leave, server)
        return True

    def _is_offered(self, server):
        labels = self._api.objects[self._plural][server.name]["metadata"]["labels"]
        is_open = DRAINING not in labels if self.scenario.has_pods else "agones.dev/fleet" in labels
        return is_open and server.state in ("Ready", "Allocated")

    def _pick(self, free):
        if lobbies := [server for server in free if server.players]:
            return max(lobbies, key=lambda server: server.players)
        order = self.scenario.order
        if order == "Distributed":
            return self._random.choice(free)
        if order == "by name":
            return min(free, key=lambda server: server.name)
        if order == "oldest first":
            return min(free, key=lambda server: server.number)
        held = Counter((server.node, server.state) for server in self._servers.values())
        return min(free, key=lambda one: (-held[one.node, "Allocated"], -held[one.node, "Ready"], one.name))

    def _write_use(self, server, *, is_allocation=False):
        stamp = to_timestamp(self.cluster.clock.now())
        if self.scenario.has_pods:
            managers = [{"manager": "matchmaker", "time": stamp, "fieldsV1": _CLAIM}] if server.players else []
            patch = {"labels": {STATE: "Allocated" if server.players else None}, "managedFields": managers}
            self._edit(server, {"metadata": patch})
            return
        status = {"state": server.state}
        if self.scenario.seats:
            status["counters"] = {"players": {"count": server.players}}
        annotations = {"agones.dev/last-allocated": stamp} if is_allocation else {}
        self._edit(server, {"metadata": {"annotations": annotations}, "status": status})

    def _leave(self, server):
        if server.name not in self._servers or server.state != "Allocated":
            return
        server.players -= 1
        if server.players:
            self._write_use(server)
        elif self.scenario.is_reused:
            server.state = "Ready"
            self._write_use(server)
        else:
            self._shut_down(server)

    def _shut_down(self, server):
        server.state = "Gone"
        self._edit(server, {"status": {"phase": "Succeeded"} if self.scenario.has_pods else {"state": "Shutdown"}})
        self._loop.call_later(0.5, self._on_remove, self._plural, server.name)

    def _fail(self, server):
        if server.name not in self._servers or server.state != "Allocated":
            return
        self.failed += 1
        server.state = "Failed"
        fault = self.scenario.fault
        if self.scenario.has_pods:
            delay = REPORT_SECONDS[fault] if fault == "hang" else POD_REPORT_SECONDS
            self._loop.call_later(delay, self._restart, server, 0 if fault == "exit 0" else 1)
        elif fault == "exit 0":
            self._loop.call_later(REPORT_SECONDS[fault], self._shut_down, server)
        else:
            self._loop.call_later(REPORT_SECONDS[fault], self._edit, server, {"status": {"state": "Unhealthy"}})

    # The scheduler and the kubelet.

    def _on_write(self, old, new):
        if new.get("kind") not in ("GameServer", "Pod"):
            self._others_on_write(old, new)
            return
        name = new["metadata"]["name"]
        (container,) = new["spec"].get("template", new)["spec"]["containers"]
        if old is None:
            self.created += 1
            self._schedule(new, container["image"])
        elif name not in self._servers:
            return
        elif new.get("status", {}).get("state") == "Shutdown":
            self._loop.call_soon(self._on_remove, self._plural, name)
        elif container["image"] != self._servers[name].image:
            self._start(self._servers[name], container["image"])

    def _schedule(self, body, image):
        """Puts a server on the fullest node that has room."""
        roomy = (node for node, pods in self._pods_on.most_common() if pods < SERVERS_ON_A_NODE)
        node = next((node for node in roomy if node not in self._cordoned), f"node-{len(self._pods_on)}")
        self._pods_on[node] += 1
        name = body["metadata"]["name"]
        self._servers[name] = _Server(name, node, next(self._numbers), image)
        body["metadata"]["creationTimestamp"] = to_timestamp(self.cluster.clock.now())
        if self.scenario.has_pods:
            body["spec"]["nodeName"] = node
        else:
            counters = {"counters": body["spec"]["counters"]} if self.scenario.seats else {}
            body["status"] = {"state": "Scheduled", "nodeName": node} | counters
        self._start(self._servers[name], image)

    def _start(self, server, image):
        self.cut_off += server.state == "Allocated"
        server.image = image
        server.state = "Starting"
        self._loop.call_later(self.scenario.startup * self._random.uniform(0.8, 1.2), self._make_ready, server)

    def _make_ready(self, server):
        server.state = "Ready"
        self._edit(server, {"status": self._run_again(server, 0) if self.scenario.has_pods else {"state": "Ready"}})

    def _restart(self, server, exit_code):
        self._edit(server, {"status": self._run_again(server, exit_code)})

    def _run_again(self, server, exit_code):
        game = {"name": "game", "ready": True, "containerID": f"run-{server.runs}", "restartCount": server.runs}
        if server.runs:
            ago = POD_REPORT_SECONDS if server.players else self.scenario.startup / 2
            ended = {"exitCode": exit_code, "finishedAt": to_timestamp(self.cluster.clock.now() - ago)}
            game["lastState"] = {"terminated": ended}
        server.runs += 1
        return pod_status() | {"containerStatuses": [game | {"state": {"running": {}}}]}

    def _edit(self, server, patch):
        if server.name in self._servers:
            self._api.edit(self._plural, server.name, patch)

    def _on_remove(self, plural, name):
        if plural == self._plural:
            server = self._servers.pop(name, None)
            if server is None:
                return
            self.cut_off += server.state == "Allocated"
            self._pods_on[server.node] -= 1
        self._remove(plural, name)


@asynccontextmanager
async def virtual_trial(scenario, *, warm_up=None, **autoscaler_spec):
    """Yields a set of the old image that has been busy for `warm_up` seconds, or for a match and a half."""
    random.seed(scenario.seed)  # The controller draws the servers' names, and the allocator sorts by them.
    the_set = (pod_set if scenario.has_pods else game_set)(0, strategy=scenario.strategy)
    the_set["spec"]["template"] = scenario.template(OLD)
    policy = buffer(scenario.buffer, maxReplicas=10_000)
    if scenario.seats:
        policy = counter(scenario.buffer, maxCapacity=100_000)
    async with virtual_cluster() as cluster:
        trial = VirtualTrial(cluster, scenario)
        cluster.add(the_set, set_autoscaler(policy, **autoscaler_spec))
        await asyncio.sleep(2 * scenario.startup)
        tasks = [asyncio.create_task(trial.arrive())]
        if scenario.retry:
            tasks.append(asyncio.create_task(trial.serve_line()))
        try:
            await asyncio.sleep(1.5 * scenario.length if warm_up is None else warm_up)
            yield trial
        finally:
            for task in tasks:
                task.cancel()
