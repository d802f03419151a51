"""STAND-INS for the kubelet and for the controllers of Kruise, OpenKruiseGame and Carrier.

Each follows the rules that its original documents for choosing victims, and none knows about fleetscale's marks.
"""

import asyncio
import secrets
from contextlib import suppress
from itertools import count

from autoscaler.kube.cache import WatchCache, with_header
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import NODES, PODS, ApiError
from crds.workloads import ordinals
from tests.support.cluster import resource_of
from tests.support.workloads import CARRIER_COST, carrier_server, kruise_server, pod, pod_status


def name_of(body):
    return body["metadata"]["name"]


class StandIn:
    """Makes a pass over one namespace whenever anything that it watches changes."""

    def __init__(self, space, *resources):
        self.space, self.client, self.resources = space, space.client, resources
        self.paused = False
        self._queue = WorkQueue(self._pass_unless_paused, workers=1)

    async def run(self):
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._queue.run())
            for resource in self.resources:
                cache = WatchCache(
                    self.client,
                    resource,
                    lambda raw: with_header(raw, bytes(raw)),
                    on_change=lambda *_: self._queue.add(0),
                    namespace=self.space.name,
                )
                tasks.create_task(cache.run())

    async def _pass_unless_paused(self, _):
        if self.paused:
            return 0.05
        try:
            await self.one_pass(*[await self.client.items(each.path(self.space.name)) for each in self.resources])
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            return 0.02
        return None


class Kubelet(StandIn):
    """And the scheduler. A container gets a new id when its image changes; the image `never-ready` never starts."""

    def __init__(self, space):
        super().__init__(space, PODS)
        self._placed = count()

    async def one_pass(self, pods):
        await asyncio.gather(*map(self._tend, pods))

    async def _tend(self, body):
        path, containers = PODS.path(self.space.name, name_of(body)), body["spec"]["containers"]
        ids = [f"fake://{each['image']}" for each in containers]
        if "deletionTimestamp" in body["metadata"]:
            await self.client.delete(path, {"gracePeriodSeconds": 0})
        elif not body["spec"].get("nodeName"):
            node = {"kind": "Node", "name": f"{self.space.name}-{next(self._placed) // 3}"}
            with suppress(ApiError):
                await self.client.create(NODES.path(), {"metadata": {"name": node["name"]}})
            await self.client.create(f"{path}/binding", {"metadata": {"name": name_of(body)}, "target": node})
        elif ids != [each["containerID"] for each in body["status"].get("containerStatuses", ())]:
            ready = "fake://never-ready" not in ids
            statuses = [
                {
                    "name": each["name"],
                    "image": each["image"],
                    "imageID": "",
                    "containerID": id_,
                    "ready": ready,
                    "restartCount": 0,
                }
                for each, id_ in zip(containers, ids, strict=True)
            ]
            await self.client.patch(f"{path}/status", {"status": pod_status(ready) | {"containerStatuses": statuses}})


class _Controller(StandIn):
    def __init__(self, space, target, server):
        super().__init__(space, resource_of(target), resource_of(server))
        self.target = target

    async def one_pass(self, targets, servers):
        for target in targets:
            live = [each for each in servers if "deletionTimestamp" not in each["metadata"]]
            status = await self.resize(target, live) | {"observedGeneration": target["metadata"]["generation"]}
            if not status.items() <= target.get("status", {}).items():
                await self.space.patch(target, {"status": status}, "status")

    async def add(self, server):
        status = server.pop("status")
        await self.space.create(server)
        if server["kind"] != "Pod":
            await self.space.patch(server, {"status": status}, "status")

    async def remove(self, server):
        with suppress(ApiError):
            await self.client.delete(self.resources[1].path(self.space.name, name_of(server)))


class CloneSetController(_Controller):
    """Named pods go first, and the names are pruned. Beyond them it takes the oldest, in use or not."""

    def __init__(self, space, target):
        super().__init__(space, target, pod("any"))

    async def resize(self, target, pods):
        named = target["spec"].get("scaleStrategy", {}).get("podsToDelete", [])
        rest = sorted(
            (each for each in pods if name_of(each) not in named),
            key=lambda each: each["metadata"]["creationTimestamp"],
        )
        surplus = len(rest) - target["spec"]["replicas"]
        for each in [each for each in pods if name_of(each) in named] + rest[: max(0, surplus)]:
            await self.remove(each)
        for _ in range(-surplus):
            await self.add(pod(f"game-{secrets.token_hex(3)}", node="", of="CloneSet"))
        if named and len(rest) == len(pods):
            version = {"resourceVersion": target["metadata"]["resourceVersion"]}
            await self.space.patch(target, {"metadata": version, "spec": {"scaleStrategy": {"podsToDelete": None}}})
        counts = ("replicas", "readyReplicas", "availableReplicas", "updatedReplicas", "updatedReadyReplicas")
        return dict.fromkeys(counts, len(pods))


class KruiseGameController(_Controller):
    """Reserved ordinals go whatever their state. Its ranking is left at the highest ordinal, as if labels lagged."""

    def __init__(self, space, target):
        super().__init__(space, target, kruise_server(0))

    async def resize(self, target, servers):
        spec, by_ordinal = target["spec"], {int(name_of(each).rpartition("-")[2]): each for each in servers}
        reserved = {number for each in spec.get("reserveGameServerIds", ()) for number in ordinals(each)}
        keep = sorted(by_ordinal.keys() - reserved)[: spec["replicas"]]
        for ordinal in by_ordinal.keys() - keep:
            await self.remove(by_ordinal[ordinal])
        free = (number for number in count() if number not in reserved and number not in keep)
        for _ in range(spec["replicas"] - len(keep)):
            ordinal = next(free)
            await self.add(kruise_server(ordinal, node=f"{self.space.name}-{ordinal // 3}"))
        counts = dict.fromkeys(
            ("currentReplicas", "readyReplicas", "availableReplicas", "updatedReplicas"), len(servers)
        )
        return counts | {"replicas": spec["replicas"]}


class CarrierController(_Controller):
    """The surplus is drained, lowest cost first. The game opens its gate as soon as it is told, even in a match."""

    def __init__(self, space, target):
        super().__init__(space, target, carrier_server("any"))

    async def resize(self, target, servers):
        def rank(server):
            cost = int(server["metadata"]["annotations"].get(CARRIER_COST, 2**63 - 1))
            return "constraints" not in server["spec"], cost, server["metadata"]["creationTimestamp"]

        surplus = len(servers) - target["spec"]["replicas"]
        for each in sorted(servers, key=rank)[: max(0, surplus)]:
            await self.space.patch(each, {"spec": {"constraints": [{"type": "NotInService", "effective": True}]}})
        for each in servers:
            if "constraints" in each["spec"]:
                await self.remove(each)
        for index in range(-surplus):
            node = f"{self.space.name}-{index // 3}"
            await self.add(carrier_server(f"game-{secrets.token_hex(3)}", node=node, of=target["kind"]))
        return {"replicas": len(servers)}


class CarrierGame(StandIn):
    """For the real Carrier: a game that opens its gate as soon as it is out of service, even in a match."""

    def __init__(self, space):
        super().__init__(space, resource_of(carrier_server("any")))

    async def one_pass(self, servers):
        for each in servers:
            if each["spec"].get("constraints") and not each.get("status", {}).get("conditions"):
                await self.space.patch(
                    each, {"status": {"conditions": [{"type": "empty", "status": "True"}]}}, "status"
                )
