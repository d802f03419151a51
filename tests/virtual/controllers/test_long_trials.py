"""A trial that lasts as long as a match, beside a set's other features. Agones and the players are stand-ins."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager
from dataclasses import replace

import pytest

from crds.labels import PROMOTE
from tests.support.cordons import cordon_of, image_of
from tests.support.manifests import node, pool
from tests.support.moves import OVERFLOW
from tests.support.virtual_time import in_virtual_time
from tests.support.virtual_trials import NEW, OLD, Scenario, virtual_trial

BUSY = Scenario(matches=14, length=200, startup=3, spare=6)


@asynccontextmanager
async def on_trial(scenario=BUSY, *, before=None, **autoscaler_spec):
    async with virtual_trial(scenario, warm_up=2 * scenario.length, **autoscaler_spec) as game:
        if before:
            before(game.cluster)
        game.start_release()
        await asyncio.sleep(10)
        assert game.release["onTrial"]
        yield game


def promote(game, number):
    request = f"{number}/{game.release['revision']}"
    game.cluster.api.edit("gameserversets", "game", {"metadata": {"annotations": {PROMOTE: request}}})


@in_virtual_time
async def test_the_message_gives_the_limit_and_the_age_and_is_seldom_written():
    async with on_trial() as game:
        messages = Counter()

        def is_over():
            messages[game.release["message"]] += 1
            return "onTrial" not in game.release

        seconds = await game.until(is_over, 900)
        first, *_, last, _ = messages
        assert "is on trial, with at most 4 servers in use for now. It waits for matches that last 3 min." in first
        assert ", and its oldest have reached 90% of that." in last
        assert len(messages) < seconds / 8


@in_virtual_time
async def test_promote_ends_the_trial_of_that_release_alone_and_the_watch_goes_on():
    async with on_trial(replace(BUSY, fault="exit 0")) as game:
        promote(game, 1)
        await asyncio.sleep(1)
        assert game.release["onTrial"]
        promote(game, 2)
        assert await game.until_ended(30) < 30
        assert (game.release["phase"], game.release["awaitsMatches"]) == ("Finishing", True)
        assert not [field for field in game.release if "trial" in field.lower()]

        assert await game.until(lambda: game.release["phase"] == "Aborted", 400) < 400
        await asyncio.sleep(1)
        assert (game.release["abortReason"], "awaitsReplacements" in game.release) == ("MatchesCutShort", False)
        left = [server for server in game.cluster.servers("Ready", "Allocated") if image_of(server) == NEW]
        assert {cordon_of(server) for server in left} == {"Aborted"}


@in_virtual_time
async def test_a_restart_keeps_the_trials_limit_its_length_and_its_evidence():
    async with on_trial(replace(BUSY, fault="crash")) as game:
        for _ in range(40):
            before = game.release
            await game.cluster.start()
            await asyncio.sleep(1)
            if game.release["phase"] == "Aborted":
                break
            assert "matches that last 3 min" in game.release["message"]
            assert game.release["trialSince"] == before["trialSince"]
            assert game.release["trialLimit"] >= before["trialLimit"]
            await asyncio.sleep(15)
        assert (game.release["phase"], game.started[NEW] <= 6) == ("Aborted", True)


@in_virtual_time
async def test_old_matches_get_their_overflow_marks_only_after_the_trial():
    def add_marks(cluster):
        cluster.api.edit("gameserversets", "game", {"spec": {"allocationOverflow": OVERFLOW}})

    async with on_trial(before=add_marks) as game:

        def marked():
            return [server for server in game.cluster.servers() if "overflow" in server["metadata"]["labels"]]

        assert 100 < await game.until(marked, 900) < 900
        assert ("onTrial" in game.release, {image_of(server) for server in marked()}) == (False, {OLD})


@pytest.mark.parametrize(("pause", "words"), [({"seconds": 60}, "waits until 20"), ({}, "waits for approval")])
@in_virtual_time
async def test_a_batch_pauses_within_the_trial_and_ends_it_no_sooner(pause, words):
    async with on_trial(replace(BUSY, strategy={"batches": [{"replicas": 2, "pause": pause}]})) as game:
        assert (game.release["phase"], "pausedUntil" in game.release) == ("Paused", bool(pause))
        assert words in game.release["message"]
        approval = {"fleetscale.dev/approved": f"2/{game.release['revision']}/1"} if not pause else {}
        game.cluster.api.edit("gameserversets", "game", {"metadata": {"annotations": approval}})
        await asyncio.sleep(65)
        assert ("is on trial" in game.release["message"], "pausedUntil" in game.release) == (True, False)
        assert (await game.until_ended(900) < 900, game.release["phase"], game.refused) == (True, "Finishing", [])


@in_virtual_time
async def test_idle_servers_leave_a_cordoned_node_during_the_trial():
    async with on_trial() as game:
        (name,) = {server["status"]["nodeName"] for server in game.cluster.servers("Ready")[:1]}
        game._pods_on[name] += 1000
        game.cluster.api.put("nodes", node(name, unschedulable=True))
        await asyncio.sleep(40)
        assert name not in {server["status"]["nodeName"] for server in game.cluster.servers("Ready")}
        assert (game.release["onTrial"], game.refused) == (True, [])


@in_virtual_time
async def test_a_pool_at_its_budget():
    async with on_trial(before=lambda cluster: cluster.add(pool(maxServers=16))) as game:
        sizes = Counter()
        game.pace = 5

        def is_over():
            sizes[len(game.cluster.servers()), game.cluster.replicas()] += 1
            return "onTrial" not in game.release

        print(await game.until(is_over, 900), sizes, )
        assert 0
