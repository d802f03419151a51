"""Whatever lacks a permission names the chart's value that grants it, and recovers once that is set."""

import json
from functools import partial
from typing import NamedTuple

from autoscaler.kube.client import connect
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import PODS, SECRETS, Resource
from crds.labels import CREDENTIALS_LABEL, POOL_LABEL
from tests.support.cluster import eventually
from tests.support.installed import EVERY_PLATFORM, install_chart, installed_controller
from tests.support.manifests import autoscaler, buffer, every, fleet, game_set, pool, prometheus, server
from tests.support.workloads import clone_set, deployment, kruise_set, pod_set, scaling, squad

REVIEWS = Resource("authorization.k8s.io/v1", "selfsubjectaccessreviews")


class Need(NamedTuple):
    manifest: dict
    condition: str
    words: str
    # The condition's reason once the value is set. None means that the condition goes.
    then: str | None


def platform(target, switch):
    scaler = scaling(target, buffer(1), name=f"{switch.lower()}-{target['kind'].lower()}")
    return Need(scaler, "AbleToScale", f"Set the chart's platforms.{switch}: true.", "TargetNotFound")


def on_a_fleet(name, policy, **spec):
    scaler = autoscaler(policy, name, fleetName=name, sync=every(1), **spec)
    scaler["metadata"]["labels"] = {"pool": name}
    return scaler


def pool_of(name, **headroom):
    return pool(name, selector={"matchLabels": {"pool": name}}, headroom=headroom)


async def test_each_withheld_permission_is_named_and_setting_it_is_enough(
    plane, other_platforms, space, responder, tmp_path
):
    values = {
        "watchNamespace": space.name,
        "platforms": dict.fromkeys(EVERY_PLATFORM, False),
        "fleetsOnly": True,
        "readNodes": False,
    }
    leaving = on_a_fleet("leaving", buffer(1), retire={"leavingNodes": True})
    asking = on_a_fleet("asking", prometheus("up", responder.url, secretName="login"))
    rolling = on_a_fleet("rolling", buffer(1), release={"rollBack": True})
    rooms = pod_set(1, name="rooms")
    responder.reply = b'{"status": "success", "data": {"resultType": "scalar", "result": [0, "4"]}}'
    # Each step has what needs a permission, and then the values that are set.
    steps = [
        (
            [
                platform(fleet(), "agones"),
                platform(kruise_set(1), "kruiseGame"),
                platform(squad(1), "carrier"),
                platform(squad(1, "GameServerSet"), "carrier"),
            ],
            {"platforms": values["platforms"] | {"agones": True, "kruiseGame": True, "carrier": True}},
        ),
        (
            [
                Need(leaving, "MissingPermission", "Set the chart's readNodes: true.", None),
                Need(rolling, "MissingPermission", "Set the chart's rollBackFleets: true.", None),
                Need(asking, "AbleToScale", "add it to the chart's callouts.secrets", "Ready"),
                Need(pool_of("leaving"), "HeadroomReady", "chart's headroom.placeholders: true", "WaitingForNodes"),
                Need(
                    pool_of("asking", method="CapacityBuffer"),
                    "HeadroomReady",
                    "chart's headroom.capacityBuffers: true",
                    "NotInstalled",
                ),
                Need(game_set(1, "arena"), "AbleToCreate", "fleetsOnly: false", "Ready"),
                Need(rooms, "AbleToCreate", "Set the chart's platforms.pods: true.", "Ready"),
            ],
            {
                "readNodes": True,
                "callouts": {"secrets": ["login"]},
                "headroom": {"placeholders": True, "capacityBuffers": True},
                "fleetsOnly": False,
                "rollBackFleets": True,
            },
        ),
        (
            [
                # The permissions for placeholders let this set make pods, but not protect them.
                Need(rooms, "MissingPermission", "Set the chart's platforms.pods: true.", None),
                platform(deployment(1), "deployments"),
                platform(clone_set(1), "cloneSets"),
            ],
            {"platforms": EVERY_PLATFORM},
        ),
    ]

    async def says(need):
        message = (await space.condition(need.manifest, need.condition)).get("message", "")
        return need.words if need.words in message else message

    secret = {"metadata": {"name": "login", "labels": {CREDENTIALS_LABEL: "true"}}, "stringData": {"token": "t"}}
    await space.client.create(SECRETS.path(space.name), secret)
    await space.create(fleet(1, "leaving"), fleet(1, "asking"), fleet(1, "rolling"), server("ready", owner="rolling"))
    home = f"{space.name}-home"
    installation = await install_chart(plane, namespace=home, **values)
    # A real upgrade would restart the controller with this flag. Here one process has to recover by itself.
    the_class = f"--placeholder-class={home}.fleetscale-placeholder"
    async with installation.running(tmp_path / "log", the_class, may_be_refused=True):
        created = []
        for needs, granted in steps:
            new = [need.manifest for need in needs if need.manifest not in created]
            await space.create(*new)
            created += new
            for need in needs:
                await eventually(partial(says, need), need.words)
            values |= granted
            await install_chart(plane, namespace=home, **values)
            for need in needs:
                await eventually(partial(space.reason, need.manifest, need.condition), need.then)
    assert await space.client.items(PODS.path(space.name), selector=POOL_LABEL)
    await space.client.delete(PODS.path(space.name))
    assert "Traceback" not in (tmp_path / "log").read_text()


async def test_by_default_no_pod_can_be_made_and_a_pool_keeps_its_budget_quietly(plane, space, tmp_path):
    eu = pool(maxServers=3)
    await space.create(fleet(0), autoscaler(buffer(5)), eu)
    async with installed_controller(plane, tmp_path / "log", may_be_refused=True) as controller:
        await eventually(space.replicas, 3)
        await eventually(partial(space.reason, eu, "HeadroomReady"), "Forbidden")
        await eventually(partial(space.event_count, "Forbidden"), 1)
        async with connect(Credentials(controller.kubeconfig)) as account:
            for verb, group, resource in [
                ("create", "", "pods"),
                ("delete", "", "pods"),
                ("create", "", "podtemplates"),
                ("patch", "agones.dev", "fleets"),
            ]:
                asked = {"verb": verb, "group": group, "resource": resource, "namespace": space.name}
                review = await account.create(REVIEWS.path(), {"spec": {"resourceAttributes": asked}})
                assert not review["status"]["allowed"], asked
    lines = [json.loads(line) for line in controller.refusals()]
    assert [line["reason"] for line in lines if line["level"] != "info"] == ["Forbidden"]


async def test_an_object_that_no_controller_watches_says_where_to_look(space):
    unseen = {"AbleToScale": autoscaler(buffer(1)), "AbleToCreate": game_set(1), "Active": pool()}
    for kind, manifest in unseen.items():
        await space.create(manifest)
        found = await space.condition(manifest, kind)
        assert (found["status"], found["reason"]) == ("Unknown", "NotSeen")
        assert "the chart's watchNamespace" in found["message"]
