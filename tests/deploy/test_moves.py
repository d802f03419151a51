"""Adoption and handing back with only the chart's permissions, under the real garbage collector.

The API server checks who may change an object's owners, as OpenShift's does. Agones is a stand-in.
"""

import asyncio
from contextlib import asynccontextmanager

import pytest

from autoscaler.kube.client import connect
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import SETS, ApiError, Resource
from autoscaler.platforms.agones import FLEET_SETS, FLEETS, GAMESERVERS
from autoscaler.sandbox.agones_stand_in import AgonesStandIn
from autoscaler.sandbox.background import in_background
from autoscaler.sandbox.control_plane import control_plane
from autoscaler.sandbox.controller import running_controller
from autoscaler.sandbox.definitions import create_crds, install_crds, minimal_crd
from tests.support.accounts import token_of
from tests.support.cluster import eventually
from tests.support.manifests import AGONES_KIND, autoscaler, buffer, fleet, game_set, server
from tests.support.shared import AGONES_CRDS
from tools.chart import render

ADOPT, HAND_BACK = {"adoptFrom": {"fleet": "game"}}, {"adoptFrom": None, "handBackTo": {"fleet": "game"}}
THEIR_AUTOSCALER = autoscaler(buffer(2), api_version=AGONES_KIND)
# The stand-in takes the name of a server's GameServerSet for that of its Fleet.
THEIR_SET = fleet() | {"kind": "GameServerSet"}
ROLES = Resource("rbac.authorization.k8s.io/v1", "clusterroles")
POLICIES = Resource("admissionregistration.k8s.io/v1", "validatingadmissionpolicies")
BINDINGS = Resource("admissionregistration.k8s.io/v1", "validatingadmissionpolicybindings")


@pytest.fixture(scope="module")
async def plane():
    async with control_plane(admission_plugins=["OwnerReferencesPermissionEnforcement"]) as plane:
        yield plane


@pytest.fixture(scope="module")
async def client(plane):
    async with connect(Credentials(plane.kubeconfig)) as client:
        await install_crds(client, AGONES_CRDS)
        if not AGONES_CRDS:
            scale = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
            await create_crds(client, [minimal_crd("agones.dev", "GameServerSet", {"status": {}, "scale": scale})])
        yield client


@pytest.fixture(scope="module", autouse=True)
async def controllers(plane, client, tmp_path_factory):
    """Runs the garbage collector, and our controller as the chart's ServiceAccount."""
    folder = tmp_path_factory.mktemp("installed")
    (folder / "chart.yaml").write_text(await render("default", {"replicas": 0}))
    kubectl = plane.programs / "kubectl", "--kubeconfig", plane.kubeconfig, "--cache-dir", plane.folder
    applying = await asyncio.create_subprocess_exec(*kubectl, "apply", "-f", folder / "chart.yaml")
    assert await applying.wait() == 0
    kubeconfig = plane.write_kubeconfig(folder / "config", {"token": await token_of(client, "default", "fleetscale")})
    with plane.start_controller_manager("garbagecollector"):
        async with running_controller(kubeconfig, folder / "log") as controller:
            yield
    assert "Traceback" not in controller.log.read_text()


class OwningAgones(AgonesStandIn):
    """Makes the Fleet's GameServerSet the owner of each new server, as Agones does."""

    async def create(self, resource, body):
        if owners := await self.client.items(FLEET_SETS.path(self.namespace)):
            await super().create(resource, owned_by(owners[0], body))


@pytest.fixture(autouse=True)
async def agones(space):
    async with in_background((agones := OwningAgones(space.client, space.name)).run()):
        yield agones


def owned_by(owner, body):
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True, "blockOwnerDeletion": True}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    return body | {"metadata": body["metadata"] | {"ownerReferences": [reference]}}


async def create_fleet(space, replicas):
    await space.create(fleet(replicas))
    labelled = {"metadata": {"name": "game", "labels": {"agones.dev/fleet": "game"}}}
    await space.create(owned_by(await space.get(fleet()), fleet(replicas) | {"kind": "GameServerSet"} | labelled))
    await space.patch(fleet(), {"metadata": {"labels": {"has-a-set": "true"}}})  # This wakes the stand-in.


async def start_a_match(space):
    """Allocates one of three servers, and returns its name and those of all."""
    await eventually(space.states, {"Ready": 3})
    names = await space.names()
    await space.set_status(min(names), state="Allocated")
    return min(names), names


async def owners(space):
    """Returns each list of owners that a server has. The one in control has a star."""

    def shown(owner):
        return f"{owner['apiVersion'].partition('.')[0]} {owner['kind']}{'*' * owner.get('controller', False)}"

    return {", ".join(map(shown, each["metadata"]["ownerReferences"])) for each in (await space.servers()).values()}


async def prune(space, manifest, cascade="Background"):
    """Deletes an owner, and waits until the garbage collector has removed a server that has no other."""
    witness = server("witness", "Reserved", owner=None)
    await space.create(owned_by(await space.get(THEIR_SET if manifest["kind"] == "Fleet" else manifest), witness))
    await space.client.delete(space.path(manifest), {"propagationPolicy": cascade})

    async def is_collected():
        left = await space.client.items(space.path(manifest).rpartition("/")[0])
        return not left and "witness" not in await space.names()

    await eventually(is_collected, seconds=90)


async def moved(space, kind, reason):
    await eventually(lambda: space.reason(game_set(), kind), reason)
    return (await space.condition(game_set(), kind))["message"]


@pytest.mark.parametrize("cascade", ["Background", "Foreground"])
async def test_a_match_outlives_its_fleet_and_then_the_set_that_adopted_it(space, cascade):
    await create_fleet(space, 3)
    match, names = await start_a_match(space)
    await space.create(game_set(**ADOPT))
    await moved(space, "Adopted", "Adopted")
    assert [await space.replicas(resource=each) for each in (FLEETS, FLEET_SETS, SETS)] == [0, 0, 3]
    await prune(space, fleet(), cascade)
    await eventually(space.names, names)
    assert await owners(space) == {"fleetscale GameServerSet*"}

    await space.patch(game_set(), {"spec": HAND_BACK})
    await moved(space, "HandedBack", "WaitingForFleet")
    assert await space.names() == names
    await create_fleet(space, 0)
    await moved(space, "HandedBack", "HandedBack")
    await prune(space, game_set(), cascade)
    await eventually(space.states, {"Allocated": 1, "Ready": 2})
    assert (await space.names("Allocated"), await owners(space)) == ({match}, {"agones GameServerSet*"})


async def test_a_fleet_that_is_pruned_while_its_autoscaler_holds_the_move_up_loses_no_server(space):
    await create_fleet(space, 3)
    match, names = await start_a_match(space)
    await space.create(THEIR_AUTOSCALER, game_set(**ADOPT))
    assert "Agones's autoscaler scaler" in await moved(space, "Adopted", "WaitingForAutoscaler")
    assert (await owners(space), await space.replicas()) == ({"agones GameServerSet*, fleetscale GameServerSet"}, 3)
    await prune(space, fleet())
    await moved(space, "Adopted", "Adopted")
    assert (await space.names(), await space.names("Allocated")) == (names, {match})
    assert await owners(space) == {"fleetscale GameServerSet*"}


async def test_deleting_a_set_that_waits_calls_the_move_off_and_ends_no_match(space):
    await create_fleet(space, 3)
    _, names = await start_a_match(space)
    await space.create(THEIR_AUTOSCALER, game_set(**ADOPT))
    await moved(space, "Adopted", "WaitingForAutoscaler")
    await prune(space, game_set())
    await eventually(lambda: owners(space), {"agones GameServerSet*"})
    assert (await space.names(), await space.replicas()) == (names, 3)


@asynccontextmanager
async def without_permission(client, group, resource, verb):
    (role,) = (each for each in await client.items(ROLES.path()) if grants(each, group, resource, verb))
    path, rules = ROLES.path(None, role["metadata"]["name"]), role["rules"]
    single = [rule | {"resources": [each]} for rule in rules for each in rule["resources"]]
    await client.patch(path, {"rules": [each for each in single if not allows(each, group, resource, verb)]})
    try:
        yield
    finally:
        await client.patch(path, {"rules": rules})


def grants(role, *request):
    return "fleetscale" in role["metadata"]["name"] and any(allows(rule, *request) for rule in role["rules"])


def allows(rule, group, resource, verb):
    return group in rule["apiGroups"] and resource in rule["resources"] and verb in rule["verbs"]


@pytest.mark.parametrize(
    ("group", "resource", "verb", "words"),
    [
        ("agones.dev", "gameservers", "delete", "cannot set an ownerRef on a resource you can't delete"),
        ("agones.dev", "gameserversets/scale", "patch", 'cannot patch resource "gameserversets/scale"'),
    ],
)
async def test_a_missing_permission_is_named_and_adoption_goes_on_once_it_is_given(space, group, resource, verb, words):
    async with without_permission(space.client, group, resource, verb):
        await create_fleet(space, 3)
        match, names = await start_a_match(space)
        await space.create(game_set(**ADOPT))
        assert words in await moved(space, "Adopted", "Refused")
        await eventually(space.names, names)
        await eventually(lambda: space.event_count("Refused"), 1)
    await moved(space, "Adopted", "Adopted")
    await eventually(space.names, names)
    assert (await space.names("Allocated"), await owners(space)) == ({match}, {"fleetscale GameServerSet*"})


async def test_servers_that_the_fleet_starts_before_it_is_scaled_down_do_not_swell_the_set(space, agones):
    async with without_permission(space.client, "agones.dev", "fleets/scale", "patch"):
        await create_fleet(space, 3)
        _, names = await start_a_match(space)
        await space.create(game_set(**ADOPT))
        assert 'cannot patch resource "fleets/scale"' in await moved(space, "Adopted", "Refused")
        await eventually(space.states, {"Allocated": 1, "Ready": 4})
        agones.paused = True
        await space.set_status(late_match := min(await space.names() - names), state="Allocated")
    await eventually(lambda: space.status(game_set(), "allocatedReplicas"), 2)
    agones.paused = False
    await moved(space, "Adopted", "Adopted")
    assert (await space.names(), await space.replicas(resource=SETS)) == (names | {late_match}, 4)


@asynccontextmanager
async def owners_frozen(space, name):
    """Has an admission policy refuse any change to the owners of the namespace's servers, such as this one."""
    rule = {"apiGroups": ["agones.dev"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["gameservers"]}
    same = "object.metadata.ownerReferences == oldObject.metadata.ownerReferences"
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": same, "message": "owners are frozen"}],
    }
    binding = {"policyName": space.name, "validationActions": ["Deny"]}
    for resource, spec in ((POLICIES, policy), (BINDINGS, binding)):
        await space.client.create(resource.path(), {"metadata": {"name": space.name}, "spec": spec})

    async def is_in_force():
        try:
            path = GAMESERVERS.path(space.name, name) + "?dryRun=All"
            await space.client.patch(path, [{"op": "add", "path": "/metadata/ownerReferences/0/name", "value": "x"}])
        except ApiError as error:
            return "owners are frozen" in str(error)
        return False

    try:
        await eventually(is_in_force)
        yield
    finally:
        await space.client.delete(BINDINGS.path(None, space.name))


async def test_a_set_goes_on_serving_while_an_admission_policy_refuses_the_hand_back(space):
    await space.create(game_set(3))
    match, names = await start_a_match(space)
    async with owners_frozen(space, match):
        await space.patch(game_set(), {"spec": HAND_BACK})
        await create_fleet(space, 0)
        assert "owners are frozen" in await moved(space, "HandedBack", "Refused")
        assert (await space.names(), await owners(space)) == (names, {"fleetscale GameServerSet*"})
        await space.set_status(max(names), state="Unhealthy")
        await eventually(space.states, {"Allocated": 1, "Ready": 2})
    await moved(space, "HandedBack", "HandedBack")
    await eventually(space.states, {"Allocated": 1, "Ready": 2})
    assert (await space.names("Allocated"), await owners(space)) == ({match}, {"agones GameServerSet*"})
