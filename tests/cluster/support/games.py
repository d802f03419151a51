"""The example game as a fleet of each kind, with the matchmaker that fits it."""

from collections import Counter
from copy import copy
from typing import NamedTuple

from autoscaler.kube.resources import PODS, ApiError
from autoscaler.platforms.agones import GAMESERVERS
from tests.cluster.harness.images import build
from tests.cluster.harness.layout import REGISTRY
from tests.cluster.harness.shell import apply
from tests.support.shared import ROOT

PORT = 7654
STATE = "fleetscale.dev/state"


async def game_image(version=1, fault=""):
    repository = f"game/{version}{fault}"
    arguments = [f"--build-arg=VERSION={version}", f"--build-arg=FAULT={fault}"]
    return f"{REGISTRY}/{repository}:" + await build(
        repository, ROOT / "examples/game", "Dockerfile", ["."], *arguments
    )


class Server(NamedTuple):
    name: str
    uid: str
    # Allocated, Ready or Starting.
    state: str
    node: str
    image: str
    address: tuple[str, int] | None


class Game:
    """Has one target and our autoscaler, both called `name`. `container` and `pod` add to the pod's template."""

    api_version = "fleetscale.dev/v1"
    kind = "GameServerSet"

    def __init__(self, space, name):
        self.space = space
        self.name = name
        self.container = {}
        self.pod = {}

    def __repr__(self):
        return self.name

    def namesake(self, name):
        """Returns another game of the same kind."""
        other = copy(self)
        other.name = name
        return other

    @property
    def target(self):
        return {"apiVersion": self.api_version, "kind": self.kind, "metadata": {"name": self.name}}

    @property
    def autoscaler(self):
        return {"apiVersion": "fleetscale.dev/v1", "kind": "FleetAutoscaler", "metadata": {"name": self.name}}

    async def release(self, image, **spec):
        await apply(self.target | {"spec": self._spec(image) | spec}, namespace=self.space.name)

    async def autoscale(self, buffer, maximum=12, **spec):
        spec |= {
            "scaleTargetRef": {"apiVersion": self.api_version, "kind": self.kind, "name": self.name},
            "policy": {"type": "Buffer", "buffer": {"bufferSize": buffer, "maxReplicas": maximum}},
            "sync": {"fixedInterval": {"seconds": 2}},
        }
        await apply(self.autoscaler | {"spec": spec}, namespace=self.space.name)

    async def states(self):
        return dict(Counter(server.state for server in await self.servers()))

    async def idle(self, field):
        """Returns the values that the servers with no match have in this field."""
        return {getattr(server, field) for server in await self.servers() if server.state != "Allocated"}

    def _pod_spec(self, image):
        container = {"name": "game", "image": image, "resources": {"requests": {"cpu": "10m"}}} | self.container
        return {"containers": [container]} | self.pod


class PodGame(Game):
    """Is our set of plain pods, claimed as docs/reference/platforms.md says."""

    resource = PODS

    def read(self, body):
        return _read_pod(body)

    def _spec(self, image):
        pod = self._pod_spec(image)
        probe = {"httpGet": {"port": PORT}, "timeoutSeconds": 5}
        pod["containers"][0]["readinessProbe"] = probe | {"periodSeconds": 1}
        pod["containers"][0]["livenessProbe"] = probe | {"periodSeconds": 5, "terminationGracePeriodSeconds": 1}
        return {"serverKind": "Pod", "template": {"metadata": {"labels": {"app": self.name}}, "spec": pod}}

    async def servers(self):
        return list(map(_read_pod, await self._pods(f"app={self.name}")))

    async def allocate(self):
        for pod in await self._pods(f"app={self.name},!{STATE},!fleetscale.dev/draining"):
            server = _read_pod(pod)
            claim = {"resourceVersion": pod["metadata"]["resourceVersion"], "labels": {STATE: "Allocated"}}
            try:
                if server.state == "Ready":
                    await self.space.client.patch(PODS.path(self.space.name, server.name), {"metadata": claim})
                    return server
            except ApiError as error:
                if error.status not in (404, 409):
                    raise
        return None

    async def _pods(self, selector):
        pods = await self.space.client.items(PODS.path(self.space.name), selector=selector)
        return [pod for pod in pods if "deletionTimestamp" not in pod["metadata"]]


def _read_pod(pod):
    metadata, status = pod["metadata"], pod["status"]
    is_ready = any((found["type"], found["status"]) == ("Ready", "True") for found in status.get("conditions", ()))
    state = metadata["labels"].get(STATE) or ("Ready" if is_ready else "Starting")
    image = pod["spec"]["containers"][0]["image"]
    address = (status["podIP"], PORT) if "podIP" in status else None
    return Server(metadata["name"], metadata["uid"], state, pod["spec"].get("nodeName", ""), image, address)


class AgonesGame(Game):
    """Is our set of Agones's GameServers. Players come in by the node's address."""

    resource = GAMESERVERS

    def __init__(self, space, name, agones):
        super().__init__(space, name)
        self._agones = agones

    def _spec(self, image):
        ports = [{"name": "default", "containerPort": PORT}]
        spec = {"ports": ports, "template": {"spec": self._pod_spec(image)}}
        return {"template": {"metadata": {"labels": {"app": self.name}}, "spec": spec}}

    async def servers(self):
        found = await self.space.client.items(GAMESERVERS.path(self.space.name), selector=f"app={self.name}")
        live = (body for body in found if "deletionTimestamp" not in body["metadata"])
        return [_read_gameserver(body) for body in live if body.get("status", {}).get("state") != "Shutdown"]

    async def allocate(self):
        name = await self._agones.allocate(self.space.name, self.name)
        return name and await self.server(name)

    async def server(self, name):
        return self.read(await self.space.client.get(GAMESERVERS.path(self.space.name, name)))

    def read(self, body):
        return _read_gameserver(body)


class FleetGame(AgonesGame):
    """Is an Agones Fleet."""

    api_version = "agones.dev/v1"
    kind = "Fleet"


def _read_gameserver(body):
    metadata, status = body["metadata"], body.get("status", {})
    state = status.get("state") if status.get("state") in ("Allocated", "Ready") else "Starting"
    image = body["spec"]["template"]["spec"]["containers"][0]["image"]
    address = (status["address"], status["ports"][0]["port"]) if status.get("ports") else None
    return Server(metadata["name"], metadata["uid"], state, status.get("nodeName", ""), image, address)
