"""A trial that lasts as long as a match, beside a set's other features. Agones and the players are stand-ins."""

import asyncio
import re
from collections import Counter
from contextlib import asynccontextmanager
from dataclasses import replace
from types import SimpleNamespace

import pytest

from crds.labels import PROMOTE
from tests.support.cordons import cordon_of, image_of
from tests.support.manifests import buffer, game_set, node, pool, set_autoscaler
from tests.support.moves import OVERFLOW
from tests.support.virtual_matches import VirtualMatches
from tests.support.virtual_moves import ADOPT, HAND_BACK, add_fleet, add_fleet_set, cluster_for_moves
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
        # Whole matches that were a little short can end the trial, once it has lasted as long as a usual one.
        assert re.search(r", and its oldest have reached [6-9]0% of that, less the time that a crash takes", last)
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
async def test_a_trial_takes_a_full_pool_no_further_than_one_surge_past_its_budget():
    async with virtual_trial(replace(BUSY, matches=60), warm_up=0) as game:
        game.cluster.add(pool(maxServers=12))
        await asyncio.sleep(300)
        game.start_release()
        sizes = []

        def is_over():
            sizes.append(len(game.cluster.servers("Scheduled", "Ready", "Allocated")))
            return game.release["phase"] == "Finishing"

        assert 100 < await game.until(is_over, 900) < 900
        assert max(sizes) <= 12 + 3


@in_virtual_time
async def test_a_standby_takes_a_trial_over_and_judges_it():
    async with on_trial(replace(BUSY, fault="hang")) as game:
        lease = SimpleNamespace(term=0, on_change=[], run=lambda _: asyncio.Event().wait())
        await game.cluster.start(lease)
        writes = game.cluster.api.writes
        await asyncio.sleep(15)
        assert game.cluster.api.writes == writes
        lease.term = 1
        for tell in lease.on_change:
            tell()
        assert await game.until_ended(600) < 600
        assert (game.release["abortReason"], game.started[NEW] <= 8) == ("ServersBroke", True)


@in_virtual_time
async def test_adopted_matches_count_for_the_old_revision_and_those_handed_back_for_nothing():
    async with cluster_for_moves() as cluster:
        adopted = add_fleet(cluster, OLD, matches=12)
        cluster.add(game_set(0, **ADOPT), set_autoscaler(buffer(6)))
        game = VirtualMatches(cluster, lambda image, random: (10**6, False), seed=1)
        await asyncio.sleep(20)
        await game.release(NEW)
        for _ in range(3):
            await asyncio.sleep(3)
            server = next(server for server in cluster.servers("Ready") if image_of(server) == NEW)
            cluster.api.edit("gameservers", server["metadata"]["name"], {"status": {"state": "Allocated"}})
        await game.edit({"spec": HAND_BACK})
        await asyncio.sleep(10)  # There is no Fleet to take them yet, so the set goes on serving.
        assert (game.status["release"]["onTrial"], game.status["outcomes"]["old"]["inUse"]) == (True, len(adopted))

        add_fleet_set(cluster, "game-fghij", NEW)
        await asyncio.sleep(200)
        status = cluster.api.objects["gameserversets"]["game"]["status"]
        counts = status["outcomes"]["new"]
        assert (status["replicas"], status["release"]["phase"]) == (0, "Complete")
        assert (counts["unknown"], counts["ended"], counts["broken"]) == (3, 0, 0)


MORNING = Scenario(matches=40, length=200, startup=4, spare=6)


@asynccontextmanager
async def released_at_night(scenario):
    async with virtual_trial(replace(scenario, matches=6), warm_up=2 * scenario.length) as game:
        game.pace = 0
        await asyncio.sleep(2 * scenario.length)
        game.start_release()
        assert await game.until_ended(60) < 60
        await asyncio.sleep(3 * scenario.length)
        await game.cluster.start()
        assert (game.release["phase"], game.release["awaitsMatches"]) == ("Complete", True)
        yield game


def burst(game, requests):
    for _ in range(requests):
        game._request(0.5)


async def rush(game, seconds):
    for _ in range(seconds // 4):
        burst(game, 1)
        await asyncio.sleep(4)


@in_virtual_time
async def test_no_old_server_comes_back_once_a_quiet_release_is_complete():
    """The clients that were shipped since may not work with one."""
    async with released_at_night(MORNING) as game:
        game.started.clear()
        await rush(game, 40)
        assert (game.release["phase"], game.started) == ("Complete", {NEW: 10})


@in_virtual_time
async def test_a_revision_released_at_night_is_aborted_when_its_first_matches_crash():
    async with released_at_night(replace(MORNING, fault="crash", fault_at=1 / 10)) as game:
        await rush(game, 60)
        assert (game.release["phase"], game.cut_off) == ("Aborted", 0)


@in_virtual_time
async def test_a_server_that_is_taken_just_as_the_trial_removes_it_keeps_its_match():
    async with virtual_trial(replace(MORNING, length=60, spare=10), warm_up=90) as game:
        api = game.cluster.api
        taken = []

        def with_a_request_first(write):
            async def race(path, *arguments, **options):
                server = game._servers.get(path.rpartition("/")[2])
                if server and (server.image, server.state) == (NEW, "Ready") and not taken:
                    game._pick = lambda free: server
                    assert game._allocate(only_new=True)
                    taken.append(server)
                return await write(path, *arguments, **options)

            return race

        api.patch = with_a_request_first(api.patch)
        api.delete = with_a_request_first(api.delete)
        game.start_release()
        await game.until(lambda: taken, 60)
        await asyncio.sleep(10)
        assert ([server.state for server in taken], game.cut_off) == (["Allocated"], 0)


@in_virtual_time
async def test_an_image_that_cannot_be_pulled_is_aborted_on_a_sleeping_set_of_pods():
    scenario = replace(MORNING, strategy={"type": "InPlace"}, spare=0, retry=1)
    async with virtual_trial(scenario, warm_up=0) as game:
        game.pace = 0
        make_ready = game._make_ready
        refused = {"name": "game", "state": {"waiting": {"reason": "ErrImagePull", "message": "not found"}}}
        stuck = {"status": {"phase": "Pending", "containerStatuses": [refused]}}
        game._make_ready = lambda server: game._edit(server, stuck) if server.image == NEW else make_ready(server)
        game.start_release()
        assert await game.until_ended(200) < 200
        assert game.release["abortReason"] == "FailedToStart"
        burst(game, 2)
        await asyncio.sleep(20)
        assert (game.started, game.count(NEW, "Starting")) == ({OLD: 2}, 0)
