"""The gateway's cluster side in virtual time, on STAND-INS for the API server and for the line."""

import asyncio
from collections import Counter, defaultdict, deque
from contextlib import asynccontextmanager, suppress

from prometheus_client import CollectorRegistry

from autoscaler.gateway.cluster.side import ClusterSide
from autoscaler.gateway.demand import Figures
from autoscaler.gateway.request import Request, Selector
from autoscaler.kube.resources import ApiError, ClusterError
from crds.fleetdemand import FleetDemandSpec
from tests.support.api_stand_in import ApiStandIn, merged
from tests.support.virtual_time import VirtualClock, settle

_PLURALS = {"Fleet": "fleets", "GameServerSet": "gameserversets", "FleetAutoscaler": "fleetautoscalers"}


def of_fleet(name="game", **options):
    return Selector((("agones.dev/fleet", name),), **options)


def asking(*selectors, namespace="ns", **actions):
    return Request(namespace, selectors or (of_fleet(),), **actions)


class SharedApiStandIn(ApiStandIn):
    """Serves several watchers, and checks each FleetDemand. Any `outage` is raised for paths with `down`."""

    def __init__(self):
        super().__init__(self._check)
        self.outage = None
        self.down = ""
        # The seconds since the start, the name and the spec of each write.
        self.log = []
        self._events = defaultdict(list)

    def fail(self, error, plural=""):
        self.outage = error
        self.down = plural
        for news in self._news.values():
            news.set()

    def _check(self, old, new):
        FleetDemandSpec.model_validate(new["spec"])
        self.log.append((asyncio.get_running_loop().time(), new["metadata"]["name"], new["spec"]))

    def _raise_if_down(self, path):
        if self.outage and self.down in path:
            raise self.outage

    def _announce(self, plural, change, body):
        super()._announce(plural, change, body)
        self._events[plural].append((self._version, self.undelivered[plural].pop()))

    async def _write(self, path, change):
        self._raise_if_down(path)
        return await super()._write(path, change)

    async def _list(self, path, each, selector):
        self._raise_if_down(path)
        return await super()._list(path, each, selector)

    async def create(self, path, body):
        self._raise_if_down(path)
        if body["metadata"]["name"] in self.objects["fleetdemands"]:
            raise ApiError(409, "already exists")
        return await super().create(path, merged({}, body))

    async def watch(self, path, version, *, on_open, on_event, selector=""):
        self._raise_if_down(path)
        plural = path.rpartition("/")[2]
        events = self._events[plural]
        await on_open()
        place = sum(at <= int(version) for at, _ in events)
        while True:
            for _, event in events[place:]:
                on_event(event)
            place = len(events)
            await self._next_news(plural)
            self._raise_if_down(path)


class Replica:
    """Is one gateway. It stands in for the line, of which it has `Demand`'s methods."""

    def __init__(self, cluster, name, **options):
        self.hints = []
        self.registry = CollectorRegistry()
        self._cluster = cluster
        self._held = defaultdict(deque)
        self._served = defaultdict(Counter)
        settings = {"kubeconfig": None, "context": None, "namespaces": ()} | options
        self.side = ClusterSide(self, name=name, registry=self.registry, clock=cluster.clock, **settings)
        self.task = asyncio.create_task(self.side.run_with(cluster.api))

    def hold(self, number=1, request=None):
        request = request or asking()
        key = self.side.route(request).autoscaler
        self._held[key].extend([(request, self._cluster.clock.now())] * number)
        self.side.waiting_changed([key])

    def serve(self, number=1, request=None):
        """Serves those that are held, and else new requests at once."""
        key = self.side.route(request or asking()).autoscaler
        held = self._held[key]
        if held:
            self.side.waiting_changed([key])
        for _ in range(number):
            self._served[key][round(self._cluster.clock.now() - held.popleft()[1]) if held else 0] += 1

    async def stop(self):
        self.task.cancel()
        with suppress(asyncio.CancelledError):
            await self.task

    async def kill(self):
        api = self._cluster.api
        api.outage, api.down = ClusterError("killed"), "/fleetdemands/"
        await self.stop()
        api.outage = None

    def figures(self, key):
        held = self._held[key]
        longest = self._cluster.clock.now() - held[0][1] if held else 0
        return Figures(len(held), longest, dict(self._served[key]), requests=Counter(request for request, _ in held))

    def forget(self, key):
        self._served.pop(key, None)

    def servers_came(self, key):
        self.hints.append(key.name)


class GatewayCluster:
    def __init__(self):
        self.api = SharedApiStandIn()
        self.clock = VirtualClock()
        self.replicas = []

    def add(self, *manifests):
        for manifest in manifests:
            self.api.put(_PLURALS[manifest["kind"]], manifest)

    async def start(self, name="a", **options):
        self.replicas.append(Replica(self, name, **options))
        await settle()
        return self.replicas[-1]

    def specs(self, autoscaler="scaler"):
        specs = (body["spec"] for body in self.api.objects["fleetdemands"].values())
        return [spec for spec in specs if spec["autoscaler"] == autoscaler]

    def fresh(self, autoscaler="scaler"):
        """Returns the `waiting` of each report that has not lapsed."""
        models = map(FleetDemandSpec.model_validate, self.specs(autoscaler))
        return [spec.waiting for spec in models if (spec.lapses_at or 0) > self.clock.now()]


@asynccontextmanager
async def gateway_cluster(*manifests):
    cluster = GatewayCluster()
    cluster.add(*manifests)
    try:
        yield cluster
    finally:
        for replica in cluster.replicas:
            await replica.stop()
