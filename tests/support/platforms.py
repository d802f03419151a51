"""Every adapter's platform behind one interface, as a game's operator and matchmaker would use it."""

import os
from collections.abc import Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial

from autoscaler.kube.resources import PODS, Resource
from autoscaler.platforms.agones import GAMESERVERS
from autoscaler.sandbox.agones_stand_in import AgonesStandIn
from autoscaler.sandbox.background import in_background
from autoscaler.sandbox.definitions import crds_in, minimal_crd
from tests.support.cluster import resource_of
from tests.support.manifests import fleet, game_set, slots
from tests.support.shared import SHARED
from tests.support.stand_ins import (
    CarrierController,
    CarrierGame,
    CloneSetController,
    KruiseGameController,
    Kubelet,
    name_of,
)
from tests.support.workloads import PLAYERS, STATE, clone_set, deployment, kruise_set, pod_set, squad

# A build of Carrier's controller that takes --kubeconfig. It takes the place of the stand-in.
CARRIER = os.environ.get("CARRIER")
_SCALABLE = {"status": {}, "scale": {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}}


def platform_crds(folder, group, *scalable):
    """The real ones where they are at hand, and otherwise minimal ones that stand in for them."""
    if folder and (SHARED / "crds" / folder).is_dir():
        return crds_in(SHARED / "crds" / folder)
    servers = [minimal_crd(group, "GameServer", {"status": {}}, "v1alpha1")] if folder else []
    return [*servers, *(minimal_crd(group, kind, _SCALABLE, "v1alpha1") for kind in scalable)]


def kruise_game_crds():
    return platform_crds("kruise-game", "game.kruise.io", "GameServerSet")


def other_crds():
    carrier = platform_crds("carrier", "carrier.ocgi.dev", "Squad", "GameServerSet")
    return kruise_game_crds() + carrier + platform_crds(None, "apps.kruise.io", "CloneSet")


@dataclass(frozen=True)
class Platform:
    target: Callable[[int], dict]
    servers: Resource
    stand_ins: Callable
    claim: dict
    occupy: dict
    hands_off: bool = True


def _agones(target):
    def stand_ins(space, _):
        return [AgonesStandIn(space.client, space.name, servers_per_node=3)]

    claim, occupy = {"status": {"state": "Allocated"}}, {"status": slots(3, 10)}
    return Platform(lambda replicas: target(replicas, capacity=10), GAMESERVERS, stand_ins, claim, occupy, False)


_OCCUPY = {"metadata": {"annotations": {PLAYERS: "3/10"}}}


def _pods(target, *controllers, hands_off=True):
    def stand_ins(space, manifest):
        return [Kubelet(space), *(each(space, manifest) for each in controllers)]

    return Platform(target, PODS, stand_ins, {"metadata": {"labels": {STATE: "Allocated"}}}, _OCCUPY, hands_off)


def _custom(target, controller, claim):
    servers = Resource(target(0)["apiVersion"], "gameservers")
    return Platform(target, servers, lambda space, manifest: [controller(space, manifest)], claim, _OCCUPY)


def _carrier(kind):
    platform = _custom(partial(squad, kind=kind), CarrierController, {"metadata": {"labels": {"match": "m1"}}})
    return replace(platform, stand_ins=lambda space, _: [Kubelet(space), CarrierGame(space)]) if CARRIER else platform


PLATFORMS = {
    "Agones Fleet": _agones(fleet),
    "our set of GameServers": _agones(game_set),
    "our set of pods": _pods(pod_set, hands_off=False),
    "Deployment": _pods(deployment),  # Its controller is the real one.
    "CloneSet": _pods(clone_set, CloneSetController),
    "OpenKruiseGame": _custom(kruise_set, KruiseGameController, {"spec": {"opsState": "Allocated"}}),
    "Carrier Squad": _carrier("Squad"),
    "Carrier set": _carrier("GameServerSet"),
}


def _is_up(server):
    status = server.get("status", {})
    up = {status.get(field) for field in ("state", "currentState", "phase")} & {"Ready", "Running", "Allocated"}
    return bool(up) and "deletionTimestamp" not in server["metadata"]


class Game:
    def __init__(self, platform, space, target, stand_ins):
        self.platform, self.space, self.target, self.stand_ins = platform, space, target, stand_ins

    async def servers(self):
        """Those that are up, by name."""
        found = await self.space.client.items(self.platform.servers.path(self.space.name))
        return {name_of(each): each for each in found if _is_up(each)}

    async def names(self):
        return set(await self.servers())

    async def size(self):
        """Its replicas, and its servers."""
        return await self.space.replicas(resource=resource_of(self.target)), len(await self.servers())

    async def edit(self, name, patch):
        await self.space.client.patch(self.platform.servers.path(self.space.name, name), patch)

    async def claim(self, *names):
        for name in names:
            await self.edit(name, self.platform.claim)

    async def as_written(self):
        """All that a hand-off could leave changed, on the target and on each server."""
        target = await self.space.get(self.target)
        spec = {key: value for key, value in target["spec"].items() if key != "replicas" and value != {}}
        annotations = {k: v for k, v in target["metadata"].get("annotations", {}).items() if "fleetscale" in k}
        return {"": (spec, annotations)} | {
            name: (each["metadata"]["labels"], each["metadata"].get("annotations"), each["spec"])
            for name, each in (await self.servers()).items()
        }


@asynccontextmanager
async def running_game(name, space, replicas, **spec):
    platform = PLATFORMS[name]
    target = platform.target(replicas)
    target["spec"] |= spec
    space.resources[platform.servers] = None
    if target["kind"] == "Deployment":
        space.resources[Resource("apps/v1", "replicasets")] = None
    if target["kind"] == "Squad":
        space.resources[Resource(target["apiVersion"], "gameserversets")] = None
    stand_ins = platform.stand_ins(space, target)
    async with AsyncExitStack() as stack:
        for each in stand_ins:
            await stack.enter_async_context(in_background(each.run()))
        await space.create(target)
        yield Game(platform, space, target, stand_ins)
