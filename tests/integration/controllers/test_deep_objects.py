"""Objects that nest as deeply as a real API server allows harm nothing but themselves."""

import asyncio
import json

import pytest

from autoscaler import load_cluster, validate, what_if
from autoscaler.controllers.gameserverset.revisions import list_revisions
from autoscaler.kube.resources import REVISIONS
from tests.support.cluster import eventually, resource_of
from tests.support.installed import installed_controller
from tests.support.manifests import autoscaler, buffer, fleet, game_set, server

TOO_DEEP = "spec.template: nesting is deeper than the limit of 100 levels"
# The API server takes 10,000 levels, of which a set has four above a value in `template.spec`.
DEEPEST = 9996


@pytest.fixture
def create_deep(space, kubectl, write):
    """Creates a manifest with "DEEP" replaced by nested lists, and "FIELDS" by nested managed fields."""

    async def create_deep(manifest, levels):
        resource, name = resource_of(manifest), manifest["metadata"]["name"]
        space.resources[resource] = None
        # Python could not encode these.
        text = json.dumps(manifest).replace('"DEEP"', "[" * levels + "]" * levels)
        text = text.replace('"FIELDS"', '{"f:a":' * levels + "{}" + "}" * levels)
        done = await kubectl("create", "--raw", resource.path(space.name), "-f", write(text, f"{name}.json"))
        assert done.stdout.count("[") + done.stdout.count("{") > levels, done.stderr or "the deep part was pruned"

    return create_deep


def deep_set(name):
    manifest = game_set(1, name)
    manifest["spec"]["template"]["spec"]["extra"] = "DEEP"
    return manifest


def deep_fleet_and_server():
    """Agones's schemas prune unknown fields, but any object's managedFields can be deep."""
    entry = {"manager": "other", "operation": "Update", "apiVersion": "agones.dev/v1", "fieldsType": "FieldsV1"}
    manifests = fleet(1), server("deep", "Allocated")
    for each in manifests:
        each["metadata"]["managedFields"] = [entry | {"fieldsV1": "FIELDS"}]
    return manifests


async def test_the_api_server_takes_nothing_deeper_than_these_tests_try(create_deep):
    with pytest.raises(AssertionError, match="exceeded max depth"):
        await create_deep(deep_set("deeper"), DEEPEST + 1)


async def test_a_deep_set_is_invalid_whether_it_is_listed_or_watched(plane, space, create_deep, tmp_path):
    listed, watched, sound = deep_set("listed"), deep_set("watched"), game_set(2, "sound")
    await create_deep(listed, DEEPEST)
    async with installed_controller(plane, tmp_path / "log", watchNamespace=space.name) as controller:
        await create_deep(watched, 1100)
        await space.create(sound)
        await eventually(lambda: space.status(sound, "replicas"), 2)
        for each in (listed, watched):
            await eventually(lambda each=each: space.reason(each, "AbleToCreate"), "InvalidSpec")
            assert (await space.condition(each, "AbleToCreate"))["message"] == TOO_DEEP
        await space.patch(watched, {"spec": {"template": {"spec": {"extra": None}}}})
        await eventually(lambda: space.status(watched, "replicas"), 1)
    assert "Traceback" not in controller.log.read_text()


async def test_a_deep_fleet_with_a_deep_server_grows_and_shrinks(plane, space, create_deep, tmp_path):
    scaler = autoscaler(buffer(3), sync={"fixedInterval": {"seconds": 1}})
    for each in deep_fleet_and_server():
        await create_deep(each, 2000)
    await space.create(scaler)
    async with installed_controller(plane, tmp_path / "log", watchNamespace=space.name) as controller:
        await eventually(space.replicas, 4)
        await space.patch(scaler, {"spec": {"policy": buffer(1)}})
        await eventually(space.replicas, 2)
    assert "Traceback" not in controller.log.read_text()


async def test_a_deep_revision_is_never_offered_as_a_template(plane, space, create_deep, tmp_path):
    labels = {"fleetscale.dev/gameserverset": "game", "fleetscale.dev/revision": "deep"}
    header = {"apiVersion": REVISIONS.api_version, "kind": "ControllerRevision"}
    revision = {"metadata": {"name": "deep", "labels": labels}, "revision": 1, "data": {"spec": {"extra": "DEEP"}}}
    await create_deep(header | revision, 9900)
    await space.create(game := game_set(1))
    async with installed_controller(plane, tmp_path / "log", watchNamespace=space.name):
        await eventually(lambda: space.status(game, "replicas"), 1)
    assert [each.number for each in await list_revisions(space.client, space.name, "game")] == [2]


async def test_a_live_dry_run_names_the_deep_set_and_answers_for_the_rest(plane, space, create_deep):
    for each in (deep_set("deep"), *deep_fleet_and_server()):
        await create_deep(each, 2000)
    await space.create(autoscaler(buffer(3)))
    inventory = await asyncio.to_thread(load_cluster, kubeconfig=plane.kubeconfig, namespace=space.name)
    errors = {row.name: list(map(str, row.errors)) for row in validate(inventory).results}
    assert errors == {"scaler": [], "deep": [TOO_DEEP]}
    assert what_if(inventory).decisions[0].desired_replicas == 4
