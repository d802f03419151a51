"""Each cause on a real API server, with the real scheduler and quota, and `why` before and after a restart."""

import asyncio
import signal
import time
from contextlib import AsyncExitStack
from functools import partial

import pytest

from autoscaler.kube.background import in_background
from autoscaler.kube.resources import NODES, PODS
from autoscaler.sandbox.agones_stand_in import AgonesStandIn
from crds.labels import STATE_LABEL
from tests.support.cluster import eventually, new_space
from tests.support.installed import EVERY_PLATFORM, installed_controller
from tests.support.manifests import SET_REF, autoscaler, buffer, every, fleet, set_autoscaler
from tests.support.nodes import KubeletOnly
from tests.support.planes import plane_and_client
from tests.support.workloads import deployment, pod_set, scaling

plane, client = plane_and_client()
SCALER = autoscaler(buffer(1))


async def warm(space, stack, policy, startup=1.5, **spec):
    agones = AgonesStandIn(space.client, space.name, startup_seconds=startup)
    await stack.enter_async_context(in_background(agones.run()))
    await space.create(fleet(0), autoscaler(policy, sync=every(2), **spec))
    await eventually(space.states, {"Ready": policy["buffer"]["bufferSize"]})
    return agones


async def on_each_ready(space, change):
    await asyncio.gather(*map(change, await space.names("Ready")))


async def take_all(space):
    await on_each_ready(space, partial(space.set_status, state="Allocated"))


async def at_maximum(space, stack):
    await warm(space, stack, buffer(2, maxReplicas=2))
    await take_all(space)


async def paused(space, stack):
    await warm(space, stack, buffer(2))
    await space.patch(SCALER, {"metadata": {"annotations": {"fleetscale.dev/paused": "true"}}})
    await eventually(partial(space.reason, SCALER), "Paused")
    await take_all(space)


async def slow_start(space, stack):
    (await warm(space, stack, buffer(2)))._startup_seconds = 600
    await take_all(space)


async def servers_failing(space, stack):
    await warm(space, stack, buffer(3))
    await on_each_ready(space, partial(space.set_status, state="Unhealthy"))


async def cordoned(space, stack):
    await warm(space, stack, buffer(3))
    mark = {"metadata": {"labels": {"fleetscale.dev/cordoned": "Manual"}}}
    await on_each_ready(
        space,
        lambda name: space.patch(
            {"apiVersion": "agones.dev/v1", "kind": "GameServer", "metadata": {"name": name}}, mark
        ),
    )


async def surge(space, stack):
    await warm(space, stack, buffer(6))
    await asyncio.sleep(8)
    await take_all(space)


async def buffer_too_small(space, stack):
    await warm(space, stack, buffer(1))
    for _ in range(3):
        await eventually(lambda: has_ready(space))
        await take_all(space)


async def has_ready(space):
    return bool(await space.names("Ready"))


async def ready_pods(space, name):
    pods = await space.client.items(
        PODS.path(space.name), selector=f"fleetscale.dev/gameserverset={name},!{STATE_LABEL}"
    )
    return [each["metadata"]["name"] for each in pods if each["status"]["phase"] == "Running"]


async def unschedulable(space, stack):
    """Two sets share a node with room for six pods. One uses all that it has, while the other keeps four idle."""
    room = {"pods": "6", "cpu": "8", "memory": "8Gi"}
    await space.client.create(
        NODES.path(), {"metadata": {"name": "only"}, "status": {"allocatable": room, "capacity": room}}
    )
    await stack.enter_async_context(in_background(KubeletOnly(space).run()))
    idle = autoscaler(buffer(4), "idle", scaleTargetRef=SET_REF | {"name": "idle"})
    await space.create(pod_set(), set_autoscaler(buffer(2)), pod_set(name="idle"), idle)

    async def counts():
        return [len(await ready_pods(space, each)) for each in ("game", "idle")]

    await eventually(counts, [2, 4], seconds=60)
    for name in await ready_pods(space, "game"):
        await space.client.patch(PODS.path(space.name, name), {"metadata": {"labels": {STATE_LABEL: "Allocated"}}})
    await eventually(partial(space.reason, SCALER, "Starved"), "Unschedulable")
    assert "Too many pods" in (await space.condition(SCALER, "Starved"))["message"]
    assert (await space.condition(idle, "Starved"))["status"] == "False"


async def over_quota(space, target, scaler):
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": {"pods": "0"}}}
    await space.create(quota)
    await eventually(partial(space.status, quota, "used"), {"pods": "0"}, seconds=60)
    await space.create(target, scaler)
    await eventually(partial(space.reason, SCALER, "Starved"), "CreationRefused")
    assert "exceeded quota: q, requested: pods=1" in (await space.condition(SCALER, "Starved"))["message"]


async def set_over_quota(space, _):
    await over_quota(space, pod_set(), set_autoscaler(buffer(2)))


async def deployment_over_quota(space, _):
    await over_quota(space, deployment(0), scaling(deployment(0), buffer(2)))


CAUSES = {
    at_maximum: "AtMaximum",
    unschedulable: "Unschedulable",
    set_over_quota: "CreationRefused",
    deployment_over_quota: "CreationRefused",
    slow_start: "SlowStart",
    servers_failing: "ServersFailing",
    cordoned: "Cordoned",
    paused: "Paused",
    surge: "Surge",
    buffer_too_small: "BufferTooSmall",
}


@pytest.fixture
def why(plane, cli):
    async def why(space, url, *flags):
        arguments = "-n", space.name, "--kubeconfig", plane.kubeconfig, "--controller", url, *flags
        async with one_at_a_time:  # The runner replaces the process's output.
            return await asyncio.to_thread(cli, "why", "scaler", *arguments)

    one_at_a_time = asyncio.Lock()
    return why


async def test_why_names_each_cause_and_does_so_after_a_restart(plane, client, why, tmp_path):
    async with AsyncExitStack() as stack:
        spaces = {provoke: await stack.enter_async_context(new_space(client)) for provoke in CAUSES}
        stack.enter_context(plane.start_scheduler())
        stack.enter_context(plane.start_controller_manager("resourcequota", "deployment", "replicaset"))
        start = partial(installed_controller, plane, platforms=EVERY_PLATFORM)

        async def first_causes(url):
            found = {each: (await why(space, url, "-o", "json")).json["shortages"] for each, space in spaces.items()}
            return {each: shortages[0]["cause"] if shortages else None for each, shortages in found.items()}

        async def in_status():
            found = {each: await space.status(SCALER, "shortages") for each, space in spaces.items()}
            return {each: shortages[0]["cause"] if shortages else None for each, shortages in found.items()}

        async with start(tmp_path / "first", "--history", tmp_path / "history") as first:
            await asyncio.gather(*(provoke(space, stack) for provoke, space in spaces.items()))
            await eventually(in_status, CAUSES)
            assert await first_causes(first.history_url) == CAUSES
            for provoke, space in spaces.items():
                await eventually(partial(has_event, space, CAUSES[provoke]))
            first.stop(signal.SIGKILL)

        text = (await why(spaces[at_maximum], first.history_url)).stdout
        assert "It was at its maximum of 2" in text
        assert "Can't reach the controller" in text
        assert "The decisions, and all but the last 5 shortages, are missing." in text

        async with start(tmp_path / "second", "--history", tmp_path / "history") as second:
            assert await first_causes(second.history_url) == CAUSES
            story = (await why(spaces[buffer_too_small], second.history_url, "-o", "json")).json
            assert {"currentReplicas": 1, "desiredReplicas": 2, "applied": True}.items() <= story["decisions"][
                1
            ].items()
        async with start(tmp_path / "third") as forgetful:
            assert await first_causes(forgetful.url) == CAUSES
    assert not [each for each in ("first", "second", "third") if "Traceback" in (tmp_path / each).read_text()]


async def has_event(space, cause):
    return any(each.startswith(cause) for each in await space.events("RanOut"))


async def test_a_short_shortage_is_recorded_at_its_true_length(plane, space, why, tmp_path):
    async with installed_controller(plane, tmp_path / "log") as controller, AsyncExitStack() as stack:
        await warm(space, stack, buffer(1, maxReplicas=1), startup=0)
        (name,) = await space.names()
        await space.set_status(name, state="Allocated")
        began = time.monotonic()
        await asyncio.sleep(3)
        await space.set_status(name, state="Ready")
        true_length = time.monotonic() - began

        async def ended():
            found = (await why(space, controller.history_url, "-o", "json")).json["shortages"]
            return [each["seconds"] for each in found if not each["ongoing"]]

        await eventually(ended, [pytest.approx(true_length, abs=1)])
