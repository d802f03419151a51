"""What tests of moves and deletions do and look at, whether Agones is real or a stand-in."""

import secrets
from collections import Counter
from contextlib import asynccontextmanager
from itertools import count

import pytest

from autoscaler.kube.resources import REVISIONS, ApiError, Resource
from autoscaler.platforms.agones import FLEET_SETS, GAMESERVERS
from autoscaler.sandbox.agones_stand_in import state_of
from tests.support.cluster import eventually, following
from tests.support.installed import installed_controller
from tests.support.manifests import fleet, game_set, server, template
from tests.support.proxy import proxy_to

ADOPT = {"adoptFrom": {"fleet": "game"}}
HAND_BACK = {"adoptFrom": None, "handBackTo": {"fleet": "game"}}
OVERFLOW = {"labels": {"overflow": "true"}, "annotations": {"please": "wind-down"}}
OURS = "fleetscale GameServerSet*, v1 Namespace"
THEIRS = "agones GameServerSet*"
_POLICIES = Resource("admissionregistration.k8s.io/v1", "validatingadmissionpolicies")
_BINDINGS = Resource("admissionregistration.k8s.io/v1", "validatingadmissionpolicybindings")


@pytest.fixture
async def proxy(plane, tmp_path):
    async with proxy_to(plane, tmp_path / "kubeconfig") as proxy:
        yield proxy


@pytest.fixture
def start(plane, tmp_path):
    """Runs the controller as the chart installs it by default. Each call is a restart."""
    numbers = count(1)

    @asynccontextmanager
    async def start(**settings):
        async with installed_controller(plane, tmp_path / f"log-{next(numbers)}", **settings) as controller:
            yield controller
        assert "Traceback" not in controller.log.read_text()

    return start


def fleet_with(image, replicas=None, **spec):
    return fleet(replicas, template=template(image), **spec)


def _shown(body):
    def shown(owner):
        group = owner["apiVersion"].partition(".")[0]
        return f"{group} {owner['kind']}*" if owner.get("controller") else f"{group} {owner['kind']}"

    return ", ".join(map(shown, body["metadata"].get("ownerReferences", ())))


async def owners(space):
    """Returns each list of owners that a server has. The one in control has a star."""
    return set(map(_shown, (await space.servers()).values()))


async def start_matches(space, number):
    """Allocates so many servers, each as soon as one is Ready, and returns their names."""
    matches = set()

    async def allocate_more():
        for name, body in sorted((await space.servers()).items()):
            if state_of(body) == "Ready" and len(matches) < number:
                patch = {"metadata": {"resourceVersion": body["metadata"]["resourceVersion"]}}
                try:
                    await space.client.patch(
                        GAMESERVERS.path(space.name, name), patch | {"status": {"state": "Allocated"}}
                    )
                except ApiError:
                    continue
                matches.add(name)
        return len(matches)

    await eventually(allocate_more, number)
    return matches


async def moved(space, kind, reason, manifest=None, seconds=60):
    """Waits for a move's condition to have this reason, and returns its message."""
    manifest = manifest or game_set()
    await eventually(lambda: space.reason(manifest, kind), reason, seconds=seconds)
    return (await space.condition(manifest, kind))["message"]


async def marks_on_fleet_sets(space):
    """Returns whatever a move has put on Agones's sets, and has yet to take off."""
    found = []
    for body in await space.client.items(FLEET_SETS.path(space.name)):
        metadata = body["metadata"]
        keys = [*metadata.get("labels", ()), *metadata.get("annotations", ()), *metadata.get("finalizers", ())]
        found += [key for key in keys if key.startswith("fleetscale.dev/")]
        found += [owner["kind"] for owner in metadata.get("ownerReferences", ()) if owner["kind"] != "Fleet"]
    return found


async def overflow_marked(space):
    return {name for name, body in (await space.servers()).items() if "overflow" in body["metadata"]["labels"]}


async def fleet_counts(space):
    status = await space.status(fleet())
    return status.get("replicas", 0), status.get("allocatedReplicas", 0)


async def left_behind(space):
    """The names of the servers and revisions that there still are."""
    revisions = await space.client.items(REVISIONS.path(space.name))
    return {body["metadata"]["name"] for body in revisions} | await space.names()


async def collector_has_caught_up(space):
    """Waits until the garbage collector has removed a server that is given an owner which does not exist."""
    owner = {"apiVersion": "v1", "kind": "ConfigMap", "name": "none", "uid": "00000000-0000-0000-0000-000000000000"}
    name = f"witness-{secrets.token_hex(4)}"
    await space.create(server(name, owner=None, ownerReferences=[owner]))

    async def is_there():
        return name in await space.names()

    await eventually(is_there, False, seconds=90)


async def prune(space, manifest, cascade="Background"):
    """Deletes an owner, and gives the garbage collector the time to do its worst."""
    await space.client.delete(space.path(manifest), {"propagationPolicy": cascade})

    async def is_there():
        listed = await space.client.items(space.path(manifest).rpartition("/")[0])
        return any(body["metadata"]["name"] == manifest["metadata"]["name"] for body in listed)

    await eventually(is_there, False, seconds=90)
    for _ in range(2):  # A Fleet's servers are two steps away from it.
        await collector_has_caught_up(space)


@asynccontextmanager
async def peak_size(space):
    """Yields a Counter whose "most" is the largest number of live servers that there were at once in the block."""
    live, peak = set(await space.names()), Counter()

    def note(body):
        is_live = state_of(body) != "Shutdown" and "deletionTimestamp" not in body["metadata"]
        (live.add if is_live else live.discard)(body["metadata"]["name"])
        peak["most"] = max(peak["most"], len(live))

    async with following(space, GAMESERVERS, note):
        yield peak


@asynccontextmanager
async def owners_frozen(space, name, *, only_this=False):
    """Has an admission policy refuse any change to the owners of the namespace's servers, such as this one."""
    rule = {"apiGroups": ["agones.dev"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["gameservers"]}
    allowed = f"object.metadata.namespace != '{space.name}'"
    allowed += " || object.metadata.ownerReferences == oldObject.metadata.ownerReferences"
    if only_this:
        allowed += f" || object.metadata.name != '{name}'"
    policy = {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": allowed, "message": "owners are frozen"}],
    }
    binding = {"policyName": space.name, "validationActions": ["Deny"]}
    for resource, spec in ((_POLICIES, policy), (_BINDINGS, binding)):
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
        await space.client.delete(_BINDINGS.path(None, space.name))
