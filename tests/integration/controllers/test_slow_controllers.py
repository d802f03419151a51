"""Scale-downs under the real ReplicaSet controller, while it is slow or its cache is behind."""

import asyncio
from dataclasses import replace

import pytest

from autoscaler.kube.resources import PODS
from autoscaler.sandbox.process import Process
from tests.support.cluster import eventually, steadily
from tests.support.manifests import buffer, every
from tests.support.planes import plane_and_client
from tests.support.platforms import is_free, running_game
from tests.support.proxy import proxy_to, refusal
from tests.support.stand_ins import Kubelet
from tests.support.workloads import DRAINING, scaling

# No other controller manager may run there.
plane, client = plane_and_client()
SIZE = 12


@pytest.fixture(scope="module")
async def their_proxy(plane, tmp_path_factory):
    """Stands between the controller manager and the API server."""
    folder = tmp_path_factory.mktemp("controller-manager")
    async with proxy_to(plane, folder / "kubeconfig") as proxy:
        flags = ["--controllers=deployment,replicaset", "--leader-elect=false", "--secure-port=0"]
        flags += [f"--kubeconfig={proxy.kubeconfig}", "--kube-api-content-type=application/json"]
        with Process([plane.programs / "kube-controller-manager", *flags], folder / "log"):
            yield proxy


@pytest.fixture
async def game(space, their_proxy):
    async with running_game("Deployment", space, SIZE) as game:
        await eventually(game.size, (SIZE, SIZE))
        their_proxy.requests.clear()
        game.scaler = scaling(game.target, buffer(2, maxReplicas=SIZE), sync=every(1))
        yield game
    at_full_speed(their_proxy)


def at_full_speed(proxy):
    proxy.delay = lambda request: 0
    proxy.interfere = proxy.hold = lambda request: None


def slow_down(proxy, **seconds_by_method):
    """Holds up its requests about pods."""
    proxy.delay = lambda request: seconds_by_method.get(request.method, 0) if "/pods" in request.path else 0


def is_creation(request):
    return request.method == "POST" and request.path.endswith("/pods")


def has_sent(proxy, method):
    return lambda: any(each == method and "/pods" in path for each, path in proxy.writes)


async def replicas(game):
    return (await game.size())[0]


async def fenced(game):
    return {name for name, each in (await game.servers()).items() if DRAINING in each["metadata"]["labels"]}


async def number_fenced(game):
    return len(await fenced(game))


async def claim_all_for(game, seconds):
    """Claims each pod that is free, as the manual says, and returns those that were won."""
    won = set()
    for _ in range(int(seconds / 0.1)):
        for name, each in (await game.servers()).items():
            won |= {name} if is_free(each) and await game.try_to_claim(each) else set()
        await asyncio.sleep(0.1)
    return won


async def check_that_none_is_lost(game, won):
    assert won
    await eventually(lambda: fenced(game), set())
    assert won <= await game.names()


async def test_victims_stay_fenced_when_growth_overtakes_their_deletion(game, space, their_proxy, start):
    slow_down(their_proxy, DELETE=3)
    await space.create(game.scaler)
    async with start():
        await eventually(has_sent(their_proxy, "DELETE"), longest_pause=0.05)
        await space.patch(game.scaler, {"spec": {"policy": buffer(SIZE, maxReplicas=SIZE)}})
        await check_that_none_is_lost(game, await claim_all_for(game, 3.5))


async def test_victims_that_growth_has_spared_are_freed(game, space, their_proxy, start):
    before = await game.names()
    their_proxy.interfere = lambda request: refusal(409) if request.method == "PUT" else None
    await space.create(game.scaler)
    async with start():
        await eventually(lambda: replicas(game), 2)
        await space.patch(game.scaler, {"spec": {"policy": buffer(SIZE, maxReplicas=SIZE)}})
        await eventually(lambda: replicas(game), SIZE)
        await steadily(lambda: number_fenced(game), SIZE - 2)
        at_full_speed(their_proxy)
        await eventually(lambda: fenced(game), set())
    assert await game.names() == before


async def test_replicas_are_not_lowered_over_pods_that_are_still_being_created(game, space, their_proxy, start):
    """They would come all the same, and the controller would then pick that many victims of its own."""
    won = await claim_all_for(game, 0.1)
    may_create = asyncio.Event()
    their_proxy.hold = lambda request: may_create.wait() if is_creation(request) else None
    async with start():
        await space.patch(game.target, {"spec": {"replicas": SIZE + 3}})
        await eventually(has_sent(their_proxy, "POST"), longest_pause=0.05)
        await space.create(game.scaler)
        await eventually(lambda: space.reason(game.scaler), "Ready")
        assert await replicas(game) == SIZE + 3
        may_create.set()
        await eventually(game.size, (SIZE, SIZE))
        await check_that_none_is_lost(game, won)


async def test_a_pod_that_is_created_during_the_commit_is_fenced_too(game, space, proxy, their_proxy, start):
    """It is not Ready when the controller picks, so it is picked, and it is Ready long before it is deleted."""
    kubelet = game.stand_in(Kubelet)
    kubelet.pace = replace(kubelet.pace, startup=2)
    slow_down(their_proxy, DELETE=4)
    may_commit = asyncio.Event()
    proxy.hold = lambda request: may_commit.wait() if request.path.endswith("/scale") else None
    await space.create(game.scaler)
    async with start():
        await eventually(lambda: any(path.endswith("/scale") for _, path in proxy.writes), longest_pause=0.05)
        await space.client.delete(PODS.path(space.name, min(await game.names() - await fenced(game))))
        await eventually(has_sent(their_proxy, "POST"), longest_pause=0.05)
        may_commit.set()
        await eventually(has_sent(their_proxy, "DELETE"), longest_pause=0.05)
        await check_that_none_is_lost(game, await claim_all_for(game, 4.5))


async def test_nothing_is_handed_over_until_the_controllers_cache_shows_the_costs(game, space, their_proxy, start):
    their_proxy.silenced.add("pods")
    won = set(sorted(await game.names())[::2])
    await game.claim(*won)
    await space.create(game.scaler)
    async with start():
        await eventually(lambda: number_fenced(game), SIZE - len(won) - 2)
        await steadily(game.size, (SIZE, SIZE), seconds=2.5)
        their_proxy.silenced.clear()
        their_proxy.cut_watches()
        await eventually(game.size, (len(won) + 2,) * 2)
        await check_that_none_is_lost(game, won)
