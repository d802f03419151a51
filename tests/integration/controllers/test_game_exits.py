"""A pod's match ends when its game exits, even if the pod runs on. The API server is real, and the kubelet is not."""

import asyncio
from functools import partial

import pytest

from autoscaler.kube.resources import PODS
from tests.support.cluster import eventually, steadily
from tests.support.manifests import counter
from tests.support.platforms import running_game
from tests.support.stand_ins import Kubelet
from tests.support.workloads import EMPTY, PLAYERS, STATE, pod_template, scaling

PLATFORMS = ["our set of pods", "Deployment"]
CONTAINERS = [{"name": "logs", "image": "logs:1"}, {"name": "game", "image": "game:1"}]


def template(containers=CONTAINERS, **spec):
    return {"metadata": EMPTY | {"labels": {"app": "game"}}, "spec": {"containers": containers} | spec}


def write_as(manager, game, name, **metadata):
    return game.space.client.patch(PODS.path(game.space.name, name), {"metadata": metadata}, manager=manager)


def claim(game, name):
    return write_as("matchmaker", game, name, labels={STATE: "Allocated"})


def report_players(game, name, count):
    return write_as("game", game, name, annotations={PLAYERS: f"{count}/10"})


async def left_of(game, names):
    return await game.names() & set(names)


async def keep_at(game, size):
    await game.space.create(scaling(game.target, counter(1, minCapacity=10 * size, maxCapacity=10 * size)))


@pytest.mark.parametrize("platform", PLATFORMS)
async def test_an_exit_in_a_match_ends_it_and_no_other_restart_does(platform, other_platforms, space, start):
    async with running_game(platform, space, 6, template=template()) as game, start():
        await keep_at(game, 6)
        await eventually(game.size, (6, 6))
        kubelet = game.stand_in(Kubelet)
        ended, crashed, lobby, sidecar, earlier, idle = names = sorted(await game.names())
        await kubelet.exit(earlier)
        for name in (ended, crashed, sidecar, earlier):
            await claim(game, name)
        await report_players(game, lobby, 3)
        await kubelet.exit(sidecar, "logs", code=1)
        await kubelet.exit(idle)
        await kubelet.exit(ended)
        await kubelet.exit(crashed, code=139)
        await kubelet.exit(lobby)
        await eventually(partial(left_of, game, names), {sidecar, earlier, idle})
        await eventually(game.size, (6, 6))
        assert await left_of(game, names) == {sidecar, earlier, idle}


@pytest.mark.parametrize("platform", PLATFORMS)
async def test_the_order_of_claim_and_exit_is_known_after_the_controller_was_down(
    platform, other_platforms, space, start
):
    async with running_game(platform, space, 6, template=template()) as game:
        await keep_at(game, 6)
        async with start():
            await eventually(game.size, (6, 6))
        kubelet = game.stand_in(Kubelet)
        ended, lobby, claimed_again, fast_clock, rejoined, sidecar = names = sorted(await game.names())
        await kubelet.exit(fast_clock, clock_ahead=60)
        for name in (ended, claimed_again, fast_clock, rejoined, sidecar):
            await claim(game, name)
        await report_players(game, lobby, 3)
        await asyncio.sleep(1.1)  # Times are in whole seconds.
        await write_as("matchmaker", game, claimed_again, labels={STATE: None})
        for name in (ended, lobby, claimed_again, rejoined):
            await kubelet.exit(name)
        await claim(game, claimed_again)
        await kubelet.exit(sidecar, "logs")
        await asyncio.sleep(1.1)
        await kubelet.exit(fast_clock, "logs", clock_ahead=60)
        await report_players(game, rejoined, 2)
        async with start():
            playing = {claimed_again, fast_clock, rejoined, sidecar}
            await eventually(partial(left_of, game, names), playing)
            await steadily(partial(left_of, game, names), playing, seconds=0.5)
            await report_players(game, rejoined, 0)
            await eventually(partial(left_of, game, names), playing - {rejoined})


async def test_a_game_that_is_not_restarted_ends_its_match_though_a_sidecar_runs_on(space, start):
    async with running_game("our set of pods", space, 1, template=template(restartPolicy="Never")) as game, start():
        await eventually(game.size, (1, 1))
        (name,) = await game.names()
        await claim(game, name)
        await game.stand_in(Kubelet).exit(name)
        await eventually(partial(left_of, game, [name]), set())


async def test_an_update_in_place_is_no_exit_but_crashes_after_it_abort_the_release(space, start):
    async def broken():
        return (await space.status(game.target, "outcomes"))["new"]["broken"]

    async def restarts():
        pods = (await game.servers()).values()
        return [pod["status"]["containerStatuses"][0]["restartCount"] for pod in pods]

    async with running_game("our set of pods", space, 3, strategy={"type": "InPlace"}) as game, start():
        await eventually(lambda: space.status(game.target, "readyReplicas"), 3)
        names = await game.names()
        await space.patch(game.target, {"spec": {"template": pod_template("game:2")}})
        await eventually(restarts, [1, 1, 1])
        await eventually(lambda: space.status(game.target, "readyReplicas"), 3)
        for name in names:
            await claim(game, name)
        await steadily(game.names, names, seconds=1.1)
        for count, name in enumerate(names, 1):
            await game.stand_in(Kubelet).exit(name, code=1)
            await eventually(broken, count)  # Breaks in one instant would be put down to their node.
        await eventually(lambda: space.reason(game.target, "Released"), "Aborted")
