"""Every adapter's platform behind one interface, as a game's operator and matchmaker would use it."""

import asyncio
from collections.abc import Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from autoscaler.kube.resources import PODS, ApiError, Resource
from autoscaler.sandbox.agones_stand_in import GAMESERVERS, AgonesStandIn
from autoscaler.sandbox.definitions import crds_in, create_crds, minimal_crd
from autoscaler.sandbox.stand_in import QUICK
from tests.support.cluster import resource_of
from tests.support.manifests import fleet, game_set, slots
from tests.support.real_controllers import CARRIER, KRUISE, KRUISE_CRDS, KRUISE_GAME, check_settings, real_controllers
from tests.support.shared import SHARED
from tests.support.stand_ins import (
    CarrierController,
    CarrierGame,
    CloneSetController,
    KruiseGameController,
    KruiseGameServers,
    Kubelet,
    SquadController,
    StatefulSetController,
    name_of,
)
from tests.support.stand_ins.carrier_stand_in import CARRIER_SERVERS, CARRIER_SETS, is_out_of_service
from tests.support.stand_ins.kruise_game_stand_in import KRUISE_SERVERS
from tests.support.stand_ins.kruise_stand_in import STATEFUL_SETS
from tests.support.stand_ins.workload_stand_in import is_ready
from tests.support.workloads import (
    CARRIER_COST,
    DRAINING,
    PLAYERS,
    POD_COST,
    STATE,
    clone_set,
    deployment,
    kruise_set,
    pod_set,
    squad,
)

_SCALABLE = {"status": {}, "scale": {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}}


def platform_crds(folder, group, *scalable):
    """The real ones where they are at hand, and otherwise minimal ones that stand in for them."""
    if folder and (SHARED / "crds" / folder).is_dir():
        return crds_in(SHARED / "crds" / folder)
    servers = [minimal_crd(group, "GameServer", {"status": {}}, "v1alpha1")] if folder else []
    return [*servers, *(minimal_crd(group, kind, _SCALABLE, "v1alpha1") for kind in scalable)]


def _kruise_crds():
    if KRUISE:
        return crds_in(Path(KRUISE_CRDS))
    stateful_set = minimal_crd("apps.kruise.io", "StatefulSet", _SCALABLE, "v1beta1")
    return [stateful_set, *platform_crds(None, "apps.kruise.io", "CloneSet")]


def kruise_game_crds():
    """OpenKruiseGame's CRDs, and those of Kruise, on which it runs."""
    return platform_crds("kruise-game", "game.kruise.io", "GameServerSet") + _kruise_crds()


def _carrier_crds():
    return platform_crds("carrier", "carrier.ocgi.dev", "Squad", "GameServerSet")


def other_crds():
    return kruise_game_crds() + _carrier_crds()


@dataclass(frozen=True)
class Platform:
    target: Callable[[int], dict]
    servers: Resource
    stand_ins: Callable
    # The value under the chart's `platforms` that grants its permissions.
    switch: str
    # Patches that start a match on a server, put players on it, and end the match.
    claim: dict
    occupy: dict
    hands_off: bool = True
    release: dict | None = None
    # A patch with which a user has ranked a server for removal. A hand-off must put it back.
    own_ranking: dict | None = None
    # The real controllers that it uses where they are at hand, by their names in `real_controllers`.
    controllers: tuple[str, ...] = ()
    # What its controllers create besides servers, with owners last.
    helpers: tuple[Resource, ...] = ()


def _starting(*classes):
    return lambda space, _: [each(space) for each in classes]


def _agones(target):
    return Platform(
        lambda replicas: target(replicas, capacity=10),
        GAMESERVERS,
        lambda space, _: [AgonesStandIn(space.client, space.name, servers_per_node=3)],
        switch="agones",
        claim={"status": {"state": "Allocated"}},
        occupy={"status": slots(3, 10)},
        hands_off=False,
        release={"status": {"state": "Ready"}},
        controllers=("agones",),
    )


_OCCUPY = {"metadata": {"annotations": {PLAYERS: "3/10"}}}


def _by_label(key, value):
    claim, release = ({"metadata": {"labels": {key: each}}} for each in (value, None))
    return {"claim": claim, "release": release, "occupy": _OCCUPY}


def _pods(target, *stand_ins, **settings):
    ranking = {"metadata": {"annotations": {POD_COST: "-7"}}}
    claims = _by_label(STATE, "Allocated")
    return Platform(target, PODS, _starting(Kubelet, *stand_ins), own_ranking=ranking, **claims, **settings)


def _kruise_game():
    own = [] if KRUISE_GAME else [KruiseGameController, KruiseGameServers]
    return Platform(
        kruise_set,
        KRUISE_SERVERS,
        _starting(Kubelet, *own, *([] if KRUISE else [StatefulSetController])),
        switch="kruiseGame",
        own_ranking={"spec": {"deletionPriority": 7, "opsState": "Lobby"}},
        claim={"spec": {"opsState": "Allocated"}},
        occupy=_OCCUPY,
        release={"spec": {"opsState": "None"}},
        controllers=("kruise", "kruise-game"),
        helpers=(PODS, STATEFUL_SETS),
    )


def _carrier(kind, *stand_ins):
    beneath = [Kubelet] if CARRIER else [CarrierController, *stand_ins]
    return Platform(
        partial(squad, kind=kind),
        CARRIER_SERVERS,
        _starting(*beneath, CarrierGame),
        **_by_label("match", "m1"),
        switch="carrier",
        own_ranking={"metadata": {"annotations": {CARRIER_COST: "-7"}}},
        controllers=("carrier",),
        helpers=(CARRIER_SETS,),
    )


PLATFORMS = {
    "Agones Fleet": _agones(fleet),
    "our set of GameServers": _agones(game_set),
    "our set of pods": _pods(pod_set, switch="pods", hands_off=False),
    "Deployment": _pods(
        deployment, switch="deployments", controllers=("kubernetes",), helpers=(Resource("apps/v1", "replicasets"),)
    ),
    "CloneSet": _pods(
        clone_set, *([] if KRUISE else [CloneSetController]), switch="cloneSets", controllers=("kruise",)
    ),
    "OpenKruiseGame": _kruise_game(),
    "Carrier Squad": _carrier("Squad", SquadController),
    "Carrier set": _carrier("GameServerSet"),
}


@asynccontextmanager
async def platforms_installed(plane, client, names=PLATFORMS):
    """Creates the CRDs of these platforms, other than Agones's, and runs their real controllers where there are any."""
    check_settings(SHARED / "crds/kruise-game")
    wanted = {each for name in names for each in PLATFORMS[name].controllers}
    kruise = kruise_game_crds if "kruise-game" in wanted else _kruise_crds if "kruise" in wanted else list
    await create_crds(client, kruise() + (_carrier_crds() if "carrier" in wanted else []))
    async with real_controllers(plane, wanted) as processes:
        yield processes


def _is_up(server):
    status = server.get("status", {})
    up = {status.get(field) for field in ("state", "currentState", "phase")} & {"Ready", "Running", "Allocated"}
    return bool(up) and "deletionTimestamp" not in server["metadata"]


def is_free(server):
    """Whether a matchmaker that follows the manual may claim it, on any platform."""
    labels, status = server["metadata"].get("labels", {}), server.get("status", {})
    if labels.keys() & {STATE, DRAINING, "match"} or "deletionTimestamp" in server["metadata"]:
        return False
    if "phase" in status:
        return is_ready(server)
    if "currentState" in status:
        return (status["currentState"], server["spec"].get("opsState")) == ("Ready", "None")
    return status.get("state") in ("Ready", "Running") and not is_out_of_service(server)


def on_version(server, patch):
    """The patch, made to fail if the server has changed since it was read."""
    return patch | {"metadata": patch.get("metadata", {}) | {"resourceVersion": server["metadata"]["resourceVersion"]}}


class Game:
    def __init__(self, platform, space, target, stand_ins):
        self.platform, self.space, self.target, self.stand_ins = platform, space, target, stand_ins

    def stand_in(self, kind):
        """Its stand-in of this class, to slow or pause. There is none where the real controller runs."""
        return next((each for each in self.stand_ins if isinstance(each, kind)), None)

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

    async def try_to_claim(self, server):
        """Claims it on the version that was read, and returns whether that won."""
        try:
            await self.edit(name_of(server), on_version(server, self.platform.claim))
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            return False
        return True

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
async def _running(stand_ins):
    """A stand-in that crashes fails the block, rather than leaving it to time out with no cause."""
    tasks = [asyncio.create_task(each.run()) for each in stand_ins]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        for result in await asyncio.gather(*tasks, return_exceptions=True):
            if isinstance(result, Exception):
                raise result


@asynccontextmanager
async def running_game(name, space, replicas, *, pace=QUICK, stand_ins=None, **spec):
    """Creates a target with `spec` added to its own. `stand_ins` replaces the platform's usual ones."""
    platform = PLATFORMS[name]
    target = platform.target(replicas)
    target["spec"] |= spec
    space.resources |= dict.fromkeys((platform.servers, *platform.helpers))
    stand_ins = platform.stand_ins(space, target) if stand_ins is None else stand_ins
    for each in stand_ins:
        each.pace = pace
    async with _running(stand_ins):
        await space.create(target)
        yield Game(platform, space, target, stand_ins)
