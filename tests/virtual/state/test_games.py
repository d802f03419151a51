"""What the cluster's state makes of pods, Events and time, on STAND-INS for the API server and the kubelet."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from autoscaler.kube.background import in_background
from autoscaler.state.cluster import ClusterState
from autoscaler.state.events import EventHandler
from autoscaler.state.games import SHUTDOWN_SECONDS
from autoscaler.state.informers import LINGER_SECONDS
from autoscaler.state.server_writer import ServerWriter, place_of
from crds.fleetautoscaler import TargetId
from policies.model.changes import Change
from policies.model.hangs import HANG_SECONDS
from policies.model.match_ends import Ending, MatchStart, ending_of
from tests.support.manifests import game_set
from tests.support.virtual_cluster import VirtualCluster
from tests.support.virtual_time import in_virtual_time, settle

SET = TargetId.our_set("ns", "game")


class Scene(EventHandler):
    """A set with matches on all its servers. `ends` has the first ending that an event showed for each."""

    def __init__(self, servers):
        self.cluster = VirtualCluster(1.0, None)
        self.cluster.add(game_set(servers))
        self.api = self.cluster.api
        self.names = [self.cluster.join() for _ in range(servers)]
        self.start = MatchStart(self.cluster.clock.now())
        self.state = ClusterState(self.api, None, clock=self.cluster.clock)
        self.state.set_controllers([self])
        self.games = self.state.games
        self.ends = {}
        self.changes = []

    @property
    def target(self):
        return self.state.target(SET).target

    def server_observed(self, old, new, late):
        if ending := ending_of(new, self.target, self.start):
            self.ends.setdefault(old.name, ending)

    def server_changed(self, target, old, new, change):
        self.changes.append(change)

    def indexed(self, name):
        return self.state.server_index.members(SET).named(name)

    async def judge(self, is_judged=True):
        self.games.watch(self.target, is_judged=is_judged)
        await asyncio.sleep(1)

    async def report_kill(self, name, container="game", why="failed liveness probe, will be restarted"):
        about = {"name": name, "fieldPath": f"spec.containers{{{container}}}"}
        event = {"metadata": {"name": f"{name}.1"}, "involvedObject": about, "message": f"Container {container} {why}"}
        self.api.put("events", event)
        await settle()


@asynccontextmanager
async def scene_of(servers=3, *, is_judged=True):
    scene = Scene(servers)
    async with in_background(scene.state.run()):
        await asyncio.sleep(5)
        await scene.judge(is_judged)
        yield scene


@pytest.mark.parametrize(
    ("code", "how", "expected"),
    [
        (1, {}, Ending.BROKE),
        (0, {}, Ending.FINISHED),
        (1, {"restarts": True}, Ending.BROKE),
        (1, {"restarts": True, "container": "logs"}, None),
    ],
)
@in_virtual_time
async def test_an_exit_that_only_the_pod_shows_ends_the_match_of_a_gameserver(code, how, expected):
    async with scene_of() as scene:
        name = scene.names[0]
        scene.changes.clear()
        scene.cluster.exit_game(name, code, **how)
        await asyncio.sleep(SHUTDOWN_SECONDS + 0.1)
        assert scene.ends.get(name) == expected
        assert set(scene.changes) == ({Change.OTHER} if expected else set())
        assert not scene.indexed(name).broken, "it is only evidence"


@in_virtual_time
async def test_a_game_that_crashes_after_asking_to_be_shut_down_has_finished():
    async with scene_of() as scene:
        scene.cluster.exit_game(scene.names[0], 139)
        await asyncio.sleep(0.5)
        scene.cluster.shut_down(scene.names[0])
        await asyncio.sleep(SHUTDOWN_SECONDS)
        assert (scene.ends, scene.games.notes) == ({scene.names[0]: Ending.FINISHED}, {})


@in_virtual_time
async def test_pods_are_watched_only_during_a_release_and_an_exit_is_remembered_after_it():
    async with scene_of(is_judged=False) as scene:
        early, late, _ = scene.names
        scene.cluster.exit_game(early, 1)
        await settle()
        assert (scene.api.lists["pods"], scene.ends) == (0, {})

        scene.games.watch(scene.target, is_judged=True)
        assert scene.games.is_behind(SET)
        assert scene.state.fresh_for(SET), "scaling does not wait for pods"
        await asyncio.sleep(1)
        scene.cluster.exit_game(late, 1)
        await asyncio.sleep(SHUTDOWN_SECONDS + 0.1)
        assert not scene.games.is_behind(SET)
        assert scene.ends == {early: Ending.UNSEEN, late: Ending.BROKE}

        await scene.judge(False)
        await asyncio.sleep(LINGER_SECONDS)
        assert not scene.api.side_watches["pods"]
        scene.api.edit("gameservers", late, {"metadata": {"labels": {"any": "change"}}})
        await settle()
        assert scene.indexed(late).game.exit.crashed

        for name in (early, late):
            scene.cluster.delete(name)
        await settle()
        assert scene.games.notes == {}


@in_virtual_time
async def test_a_refused_watch_is_named_and_holds_nothing_up():
    async with scene_of(is_judged=False) as scene:
        scene.api.forbidden.add("pods")
        await scene.judge()
        assert 'cannot list resource "pods"' in scene.games.refusal(SET)
        assert not scene.games.is_behind(SET)
        scene.api.forbidden.clear()
        await asyncio.sleep(10)
        assert scene.games.refusal(SET) is None


@in_virtual_time
async def test_a_server_that_somebody_ends_is_told_from_a_game_that_shuts_down():
    async with scene_of(4) as scene:
        own, deleted, evicted, ours = scene.names
        scene.cluster.shut_down(own)
        scene.cluster.delete(deleted)
        scene.cluster.set_readiness(evicted, True)
        scene.api.edit("pods", evicted, {"metadata": {"deletionTimestamp": "2026-01-05T00:00:06Z"}})
        await settle()
        scene.api.edit("gameservers", evicted, {"status": {"state": "Unhealthy"}})
        await ServerWriter(scene.api, scene.cluster.clock.now).remove(place_of(scene.target), scene.indexed(ours))
        await settle()
        assert scene.ends == {own: Ending.FINISHED} | dict.fromkeys([deleted, evicted, ours], Ending.REMOVED)


@pytest.mark.parametrize(
    ("kill", "expected"),
    [({}, Ending.BROKE), ({"container": "logs"}, Ending.FINISHED), ({"why": "definition changed"}, Ending.FINISHED)],
)
@in_virtual_time
async def test_a_game_that_exits_with_0_when_its_liveness_probe_has_it_killed_has_broken(kill, expected):
    async with scene_of() as scene:
        await scene.report_kill(scene.names[0], **kill)
        scene.cluster.exit_game(scene.names[0], 0, restarts=True)
        await settle()
        assert scene.ends == {scene.names[0]: expected}


@in_virtual_time
async def test_games_that_stay_unready_have_hung_even_if_they_are_most_and_one_that_recovers_has_not():
    async with scene_of(5) as scene:
        *hung, stalled, _ = scene.names
        for name in (*hung, stalled):
            scene.cluster.set_readiness(name, False)
        await asyncio.sleep(HANG_SECONDS - 1)
        scene.cluster.set_readiness(stalled, True)
        assert scene.ends == {}
        await asyncio.sleep(2)
        assert scene.ends == dict.fromkeys(hung, Ending.BROKE)


@in_virtual_time
async def test_a_game_that_is_unready_in_every_match_is_not_taken_for_hung_once_one_has_finished():
    async with scene_of(4) as scene:
        first, second, *later = scene.names
        for name in (first, second):
            scene.cluster.set_readiness(name, False)
        await asyncio.sleep(HANG_SECONDS + 1)
        scene.cluster.shut_down(first)
        for name in later:
            scene.cluster.set_readiness(name, False)
            await asyncio.sleep(HANG_SECONDS + 1)
        assert scene.ends.keys() == {first, second}


@in_virtual_time
async def test_nor_is_it_if_the_matches_that_were_found_running_are_unready():
    async with scene_of(3, is_judged=False) as scene:
        *found, new = scene.names
        for name in found:
            scene.cluster.set_readiness(name, False)
        await scene.judge()
        scene.cluster.set_readiness(new, False)
        await asyncio.sleep(HANG_SECONDS + 1)
        assert scene.ends == {}
