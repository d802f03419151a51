"""`compare` on what the real Agones did. `-s` shows the replay's errors."""

import asyncio
from dataclasses import replace
from functools import partial
from random import Random

import pytest

from autoscaler.kube.background import in_background
from tests.support.cluster import eventually
from tests.support.manifests import AGONES_KIND, autoscaler, buffer, counter, every, fleet, game_set
from tests.support.matches import Matches, crashing_after
from tests.support.players import ALLOCATED_FIRST, READY_FIRST, Players
from tests.support.workloads import scaling

on_both = pytest.mark.parametrize("kind", [fleet, game_set], ids=["Fleet", "set"])


@pytest.fixture(autouse=True)
async def uneven_start_ups(agones):
    """Makes the stand-in for the kubelet take 1 to 5 s."""
    usual, random = agones.kubelet.pace, Random(1)

    async def vary():
        while True:
            agones.kubelet.pace = replace(usual, startup=random.uniform(1, 5))
            await asyncio.sleep(0.05)

    async with in_background(vary()):
        yield
    agones.kubelet.pace = usual


@pytest.fixture
def compare(cli, plane, controller, space):
    async def compare(*flags):
        where = "-n", space.name, "--controller", controller.history_url, "--kubeconfig", plane.kubeconfig
        result = await asyncio.to_thread(cli, "compare", "scaler", "--no-retries", *where, *flags)
        assert result.exit_code == 0, result.output
        return result.json or result.stdout

    return compare


def show(found, refused):
    actual, replayed = found["runs"][0], found["check"]
    print(
        f"\n{actual['requests']} requests in {found['observedSeconds']:.0f} s, off by {found['replayError']:+.2%}; "
        f"{refused} refused, {actual['missed']} estimated, {replayed['missed']} replayed; {found['matchmaker']}"
    )


def matches_on(agones, space, a_second):
    async def allocate():
        await asyncio.sleep(random.uniform(0, 2))  # So that they don't come like clockwork.
        return await agones.allocate(space.name, "game")

    random = Random(1)
    return Matches(space, allocate, crashing_after(0, (10, 30)), a_second=a_second)


@on_both
@pytest.mark.parametrize(("spare", "seconds"), [(12, 60), (3, 180)], ids=["enough", "too few"])
async def test_matches_replay_to_within_5_percent(agones, space, compare, kind, spare, seconds):
    """With too few, chance decides which requests are served. That deviates by 3% in a minute, and 1.6% in three."""
    await space.create(target := kind(), scaling(target, buffer(spare), sync=every(5)))
    await eventually(space.states, {"Ready": spare})
    async with matches_on(agones, space, 1.5).playing() as matches:
        await asyncio.sleep(seconds)
        found = await compare("-o", "json")
    show(found, len(matches.refused))
    actual, replayed = found["runs"]
    assert replayed["serverHours"] == pytest.approx(actual["serverHours"], rel=0.05)


@on_both
@pytest.mark.parametrize("states", [READY_FIRST, ALLOCATED_FIRST], ids=["Ready first", "Allocated first"])
async def test_lobbies_replay_to_within_5_percent(agones, space, compare, kind, states):
    await space.create(target := kind(capacity=8), scaling(target, counter(24), sync=every(5)))
    await eventually(space.states, {"Ready": 3})
    async with Players(agones, space, states, joins_a_second=3, stay=(10, 30)).playing() as players:
        await asyncio.sleep(60)
        found = await compare("-o", "json")
    show(found, len(players.refused))
    actual, replayed = found["runs"]
    assert replayed["serverHours"] == pytest.approx(actual["serverHours"], rel=0.05)


async def test_the_first_week_beside_agoness_own_autoscaler(agones, plane, space, cli, kubectl, write, compare):
    await space.create(fleet(), autoscaler(buffer(10), api_version=AGONES_KIND, sync=every(15)))
    await eventually(space.states, {"Ready": 10})
    advisers = await asyncio.to_thread(cli, "migrate", "--advise", "-n", space.name, "--kubeconfig", plane.kubeconfig)
    assert (await kubectl("apply", "-f", write(advisers.stdout))).returncode == 0
    await eventually(partial(space.reason, ours := autoscaler(buffer(10))), "Advising")
    async with matches_on(agones, space, 1.5).playing() as matches:
        await asyncio.sleep(120)
        found, text = await compare("-o", "json"), await compare()
    show(found, len(matches.refused))
    print(text)
    await space.delete(ours)
    actual, advised = found["runs"]
    assert (found["check"]["apiVersion"], advised["apiVersion"]) == (AGONES_KIND, "fleetscale.dev/v1")
    assert found["check"]["serverHours"] == pytest.approx(actual["serverHours"], rel=0.05)
    # These requests are neither even nor random, which the estimate overshoots. test_shortages.py has steady ones.
    assert 0.7 * len(matches.refused) < actual["missed"] < 2 * len(matches.refused)
    assert advised["missed"] < actual["missed"] / 3
