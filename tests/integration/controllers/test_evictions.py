"""Pods in use can't be evicted. The API server, the disruption controller and kubectl are real; the kubelet is not."""

import asyncio
from functools import partial

import pytest

from autoscaler.kube.client import connect
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import PODS, ApiError, Resource
from tests.support.cluster import eventually
from tests.support.installed import EVERY_PLATFORM, installed_controller
from tests.support.manifests import buffer, counter
from tests.support.platforms import PLATFORMS, running_game
from tests.support.proxy import refusal
from tests.support.workloads import PLAYERS, STATE, pod_status, scaling

BUDGETS = Resource("policy/v1", "poddisruptionbudgets")
IN_USE = "fleetscale.dev/in-use"


@pytest.fixture(scope="module", autouse=True)
def disruption_controller(plane):
    with plane.start_controller_manager("disruption"):
        yield


def players(count):
    return {"metadata": {"annotations": {PLAYERS: f"{count}/10"}}}


def labels(**changes):
    return {"metadata": {"labels": changes}}


@pytest.fixture(scope="module")
async def evictable(plane):
    """Gives the pods that the API server would evict, by a dry run. A refusal is a 429, so it must not be retried."""

    async def evictable(game):
        allowed = set()
        for name in await game.names():
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
            eviction["deleteOptions"] = {"dryRun": ["All"]}
            try:
                await client.create(PODS.path(game.space.name, name, "eviction"), eviction)
                allowed.add(name)
            except ApiError as error:
                if error.status not in (404, 429):
                    raise
        return allowed

    async with connect(Credentials(plane.kubeconfig), retry=False) as client:
        yield evictable


async def budgets(space):
    """How many there are that the disruption controller has worked out."""
    found = await space.client.items(BUDGETS.path(space.name))
    return sum(budget["status"].get("observedGeneration") == budget["metadata"]["generation"] for budget in found)


async def labelled(game):
    return {name for name, pod in (await game.servers()).items() if IN_USE in pod["metadata"]["labels"]}


async def test_a_drain_takes_idle_pods_and_waits_for_a_match_that_began_with_the_controller_down(space, start, kubectl):
    async with running_game("our set of pods", space, 3) as game:
        async with start():
            await eventually(game.size, (3, 3))
            await eventually(partial(budgets, space), 2)
        playing = min(pods := await game.servers())
        await game.claim(playing)
        drain = asyncio.create_task(kubectl("drain", pods[playing]["spec"]["nodeName"], "--timeout=30s"))
        await eventually(game.names, {playing})
        assert not drain.done()
        await game.edit(playing, game.platform.release)
        result = await drain
        assert (result.returncode, await game.names()) == (0, set()), result.stderr
        assert "disruption budget" in result.stderr
        await kubectl("uncordon", pods[playing]["spec"]["nodeName"])


async def test_each_kind_of_use_protects_a_pod_however_few_replicas_its_set_has(space, start, evictable):
    async with running_game("our set of pods", space, 8) as game, start():
        await eventually(game.size, (8, 8))
        claimed, reserved, odd_case, lobby, both, unreadable, exempt, idle = sorted(await game.names())
        await game.claim(claimed, both, exempt)
        await game.edit(reserved, labels(**{STATE: "reserved"}))
        await game.edit(odd_case, labels(**{STATE: "aLLocated"}))
        await game.edit(lobby, players(3))
        await game.edit(both, players(3))
        await game.edit(unreadable, players("many"))
        await game.edit(exempt, labels(**{"fleetscale.dev/safe-to-evict": "true"}))
        await space.client.patch(PODS.path(space.name, claimed, "status"), {"status": pod_status(ready=False)})
        await eventually(partial(evictable, game), {exempt, idle})

        await game.edit(unreadable, players(1))  # Until then, the set does not shrink.
        await space.patch(game.target, {"spec": {"replicas": 1}})
        await eventually(game.size, (1, 7))
        await asyncio.sleep(0.3)  # For the disruption controller to count again.
        assert await evictable(game) == {exempt}

        await game.edit(both, game.platform.release)
        assert await evictable(game) == {exempt}


@pytest.mark.parametrize("platform", ["our set of pods", "Deployment", "CloneSet"])
async def test_protection_follows_use_and_outlasts_a_deletion_which_leaves_nothing(
    platform, other_platforms, plane, space, evictable, tmp_path
):
    switch = PLATFORMS[platform].switch
    values = {"watchNamespace": space.name, "platforms": dict.fromkeys(EVERY_PLATFORM, False) | {switch: True}}
    controller = partial(installed_controller, plane, tmp_path / "log", headroom={"placeholders": False}, **values)
    async with running_game(platform, space, 4) as game:
        await space.create(scaler := scaling(game.target, counter(1, minCapacity=40, maxCapacity=40)))
        async with controller():
            await eventually(game.size, (4, 4))
            claimed, lobby, emptied, idle = sorted(await game.names())
            await game.claim(claimed)
            await game.edit(lobby, players(3))
            await game.edit(emptied, players(1))
            await eventually(partial(evictable, game), {idle})
            await game.edit(emptied, players(0))
            await eventually(partial(evictable, game), {idle, emptied})

        await space.delete(scaler)
        if platform == "our set of pods":
            await space.delete(game.target)
        async with controller():
            await asyncio.sleep(0.5)
            assert {claimed, lobby} <= await game.names() - await evictable(game)
            await game.edit(claimed, game.platform.release)
            await game.edit(lobby, players(0))
            await eventually(lambda: space.client.items(BUDGETS.path(space.name)), [])
            assert await labelled(game) == set()


@pytest.mark.parametrize("platform", ["Deployment", "CloneSet"])
async def test_no_claim_finds_a_workloads_pod_while_it_has_an_ops_state(platform, other_platforms, space, start):
    def ops_state(value):
        return {"metadata": {"annotations": {"fleetscale.dev/ops-state": value}}}

    async def open_to_claims():
        pods = await space.client.items(PODS.path(space.name), selector="!fleetscale.dev/draining")
        return {pod["metadata"]["name"] for pod in pods} & set(names)

    async with running_game(platform, space, 3) as game, start():
        await space.create(scaler := scaling(game.target, counter(1, minCapacity=30, maxCapacity=30)))
        await eventually(game.size, (3, 3))
        spent, maintained, plain = names = sorted(await game.names())
        await game.edit(spent, players(3))
        await game.edit(spent, ops_state("WaitToBeDeleted"))
        await game.edit(maintained, ops_state("Maintaining"))
        await eventually(open_to_claims, {plain})
        await game.edit(maintained, ops_state(None))
        await eventually(open_to_claims, {maintained, plain})
        await space.delete(scaler)
        await eventually(open_to_claims, {spent, maintained, plain})


async def test_a_changed_budget_is_mended_and_one_that_is_refused_is_reported(space, start, proxy, evictable):
    async def is_told():
        return any("can be evicted" in message for message in await space.events("EvictionNotBlocked"))

    lax = {"apiVersion": "policy/v1", "kind": "PodDisruptionBudget", "metadata": {"name": "fleetscale-claimed"}}
    await space.create(lax | {"spec": {"maxUnavailable": 5, "selector": {"matchLabels": {"no": "pod"}}}})
    proxy.interfere = lambda request: refusal(500) if "poddisruptionbudgets" in request.path else None
    async with running_game("our set of pods", space, 1) as game, start():
        await eventually(game.size, (1, 1))
        await game.claim(*await game.names())
        await eventually(is_told)
        proxy.interfere = lambda request: None
        await eventually(partial(budgets, space), 2)
        assert await evictable(game) == set()


async def test_an_autoscaler_that_only_advises_makes_no_budget(other_platforms, space, start, proxy):
    async with running_game("Deployment", space, 1) as game, start():
        await eventually(game.size, (1, 1))
        await game.edit(*await game.names(), players(3))
        await space.create(scaler := scaling(game.target, buffer(2), mode="Advise"))
        await eventually(partial(space.reason, scaler), "Advising")
        assert [path for _, path in proxy.writes if "/pod" in path] == []
