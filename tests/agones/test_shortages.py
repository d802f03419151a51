"""Shortages under the real Agones: its allocator's refusals are counted from outside."""

import asyncio
from dataclasses import replace
from functools import partial

import pytest

from autoscaler.history.client import When, at_url
from autoscaler.kube.resources import ObjectKey
from tests.support.cluster import eventually
from tests.support.manifests import autoscaler, buffer, every, fleet, game_set, set_autoscaler
from tests.support.matches import Matches, crashing_after

SCALER = autoscaler(buffer(1))
PAUSE = {"metadata": {"annotations": {"fleetscale.dev/paused": "true"}}}


async def shortages(controller, space):
    async with at_url(controller.history_url) as controllers:
        return (await controllers.history(ObjectKey(space.name, "scaler"), When(3600))).shortages


@pytest.mark.parametrize(
    ("policy", "a_second", "cause"),
    [
        (buffer(10, maxReplicas=20), 1, "AtMaximum"),
        (buffer(15, maxReplicas=30), 3, "AtMaximum"),
        (buffer(10), 1.5, "Paused"),
        (buffer(4), 2, "BufferTooSmall"),
    ],
)
async def test_the_estimate_is_close_to_the_allocators_refusals(
    agones, controller, space, monkeypatch, policy, a_second, cause
):
    if cause == "BufferTooSmall":
        monkeypatch.setattr(agones.kubelet, "pace", replace(agones.kubelet.pace, startup=4))
    await space.create(fleet(), autoscaler(policy, sync=every(5)))
    await eventually(space.states, {"Ready": policy["buffer"]["bufferSize"]})
    matches = Matches(
        space, partial(agones.allocate, space.name, "game"), crashing_after(0, (35, 45)), a_second=a_second
    )
    async with matches.playing():
        await asyncio.sleep(15)
        if cause == "Paused":
            await space.patch(SCALER, PAUSE)
        await asyncio.sleep(45)
        found, refused = await shortages(controller, space), len(matches.refused)
    field = "missesWithoutRetries"
    estimate = sum(each[field] for each in found)
    print(f"\n{cause} at {a_second} a second: {refused} refused, {estimate:.1f} estimated")
    print(*(f"{each['cause']}: {each['explanation']}" for each in found), sep="\n")
    assert refused >= 10
    assert estimate == pytest.approx(refused, rel=0.3)
    assert max(found, key=lambda each: each[field])["cause"] == cause


@pytest.mark.parametrize("ours", [False, True], ids=["a Fleet", "our set"])
async def test_a_quota_that_refuses_agones_its_pods_is_quoted(agones, controller, space, ours):
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": {"pods": "2"}}}
    with agones.plane.start_controller_manager("resourcequota"):
        await space.create(quota)
        await eventually(partial(space.status, quota, "used"), {"pods": "0"}, seconds=60)
        await space.create(*((game_set(), set_autoscaler(buffer(2))) if ours else (fleet(), autoscaler(buffer(2)))))
        await eventually(space.states, {"Ready": 2})
        for _ in range(2):
            await eventually(lambda: is_allocated(agones, space))
        await eventually(partial(space.reason, SCALER, "Starved"), "CreationRefused")
        assert "exceeded quota: q" in (await space.condition(SCALER, "Starved"))["message"]
        await asyncio.sleep(40)  # Agones replaces a refused server after 30 s.
        assert [each["cause"] for each in await shortages(controller, space)] == ["CreationRefused"]
        assert await space.event_count("CreationRefused") == 1
        await space.patch(quota, {"spec": {"hard": {"pods": "9"}}})
        await eventually(partial(space.reason, SCALER, "Starved"), "Supplied", seconds=90)


async def is_allocated(agones, space):
    return bool(await agones.allocate(space.name, "game"))


async def test_the_scheduler_is_quoted_for_a_fleet_whose_pods_fit_nowhere(agones, controller, space):
    nowhere = fleet()
    nowhere["spec"]["template"]["spec"]["template"] = {
        "spec": {"nodeSelector": {"pool": "none"}, "containers": [{"name": "game", "image": "game:1"}]}
    }
    with agones.plane.start_scheduler():
        await space.create(nowhere, autoscaler(buffer(2)))
        await eventually(partial(space.reason, SCALER, "Starved"), "Unschedulable")
        assert "nodes are available" in (await space.condition(SCALER, "Starved"))["message"]
        await asyncio.sleep(2)
        assert [each["cause"] for each in await shortages(controller, space)] == ["Unschedulable"]
