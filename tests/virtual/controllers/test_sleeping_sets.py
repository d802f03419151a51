"""Releases of a set that has no server. Agones, the scheduler and the kubelet are stand-ins."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from autoscaler.kube.resources import ObjectKey
from autoscaler.operations.release_wait import Ending, wait_for_release
from crds.conditions import to_timestamp
from crds.gameserverset import Template
from crds.labels import WAKE
from tests.support.cordons import image_of
from tests.support.manifests import autoscaler, buffer, fleet, game_set, pool, set_autoscaler, template
from tests.support.matches import CRASHING, crashing_after
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_matches import VirtualMatches
from tests.support.virtual_time import in_virtual_time

STUCK = "stuck"
SLEEPER = set_autoscaler(buffer(2), scaleToZero={"idleSeconds": 60})
HOUR = 3600


def revision(image):
    return Template.model_validate(template(image)).revision


def waiting(reason, message="", restarts=0):
    state = {"waiting": {"reason": reason, "message": message}}
    return lambda now: {"containerStatuses": [{"name": "game", "state": state, "restartCount": restarts}]}


def running(now):
    return {"containerStatuses": [{"name": "game", "state": {"running": {"startedAt": to_timestamp(now)}}}]}


def unschedulable(now):
    message = "0/3 nodes are available: 3 Insufficient cpu."
    return {"conditions": [{"type": "PodScheduled", "reason": "Unschedulable", "message": message}]}


NOT_FOUND = waiting("ErrImagePull", 'failed to pull "secret.example/game": not found')
REGISTRY_DOWN = waiting("ImagePullBackOff", "dial tcp: i/o timeout")


class Sleeper(VirtualMatches):
    """A server of the image STUCK gets a pod with the status `pod(now)`, or with no `pod` becomes Unhealthy."""

    def __init__(self, cluster, pod):
        super().__init__(cluster, crashing_after(4), seed=1)
        self.pod = pod
        self._make_ready = cluster._make_ready
        cluster._make_ready = self._start

    @property
    def state(self):
        return self.status["release"]

    def _start(self, name):
        server = self.cluster.api.objects["gameservers"].get(name)
        if server is None or image_of(server) != STUCK:
            return self._make_ready(name)
        if self.pod:
            self.cluster.api.put("pods", {"metadata": {"name": name}, "status": self.pod(self.cluster.clock.now())})
        else:
            self._break(name)
        return True

    def unstick(self):
        for server in self.cluster.servers("Starting"):
            self._make_ready(server["metadata"]["name"])

    async def wake(self):
        if "scaler" in self.cluster.api.objects["fleetautoscalers"]:
            wake = {WAKE: to_timestamp(self.cluster.clock.now())}
            self.cluster.api.edit("fleetautoscalers", "scaler", {"metadata": {"annotations": wake}})
        else:
            await self.edit({"spec": {"replicas": 2}})
        await asyncio.sleep(10)

    async def wait(self):
        return (await wait_for_release(self.cluster.api, ObjectKey("ns", "game"), whole_window=False, tell=str))[1]


@asynccontextmanager
async def asleep(*others, pod=NOT_FOUND, **spec):
    """Yields a set of `game:1` that has no server. Under an autoscaler, it has had a few matches first."""
    async with virtual_cluster(game_set(0, **spec), *others, startup_seconds=3) as cluster:
        sleeper = Sleeper(cluster, pod)
        if others:
            await sleeper.wake()
            await sleeper.play(30, gap=5)
            await asyncio.sleep(150)
        assert (cluster.replicas(), cluster.servers()) == (0, [])
        cluster.resizes.clear()
        yield sleeper


@pytest.mark.parametrize(
    ("others", "strategy"),
    [
        ([SLEEPER], {}),
        ([SLEEPER], {"type": "Recreate"}),
        ([], {}),
        ([], {"rollingUpdate": {"maxSurge": 0}}),
        ([], {"batches": [{"replicas": "50%", "pause": {}}]}),
    ],
)
@in_virtual_time
async def test_an_image_that_cannot_boot_is_aborted_and_the_set_wakes_on_the_last_good_one(others, strategy):
    async with asleep(*others, strategy=strategy) as game:
        await game.release(STUCK)
        await asyncio.sleep(30)
        assert (game.phase, game.images()) == ("Verifying", {STUCK: 1})
        assert "The kubelet said: ErrImagePull (not found)" in game.state["message"]
        assert await game.wait() == Ending.failed
        await asyncio.sleep(1)
        assert (game.phase, game.state["abortReason"], game.images()) == ("Aborted", "FailedToStart", {})
        assert "ErrImagePull" in game.state["message"]
        assert "secret.example" not in str(game.status)
        assert game.cluster.resizes == []
        await game.wake()
        assert game.images("Ready") == {"game:1": 2}


@pytest.mark.parametrize(
    ("pod", "not_yet", "by", "words"),
    [
        (None, 55, 100, "times before it was Ready"),
        (waiting("CrashLoopBackOff", restarts=3), 55, 100, "CrashLoopBackOff"),
        (REGISTRY_DOWN, 590, 700, "ImagePullBackOff (i/o timeout)"),
        (running, 590, 700, "has run for 10 min, and is not Ready"),
    ],
)
@in_virtual_time
async def test_each_way_of_failing_gets_its_time_to_pass(pod, not_yet, by, words):
    async with asleep(pod=pod) as game:
        await game.release(STUCK)
        await asyncio.sleep(not_yet)
        assert game.phase == "Verifying"
        await asyncio.sleep(by - not_yet)
        assert game.phase == "Aborted"
        assert words in game.state["message"]


@pytest.mark.parametrize(
    ("pod", "replicas", "words"),
    [
        (unschedulable, 0, 'The scheduler said: "0/3 nodes are available: 3 Insufficient cpu."'),
        (waiting("ContainerCreating"), 0, "tries revision"),
        (NOT_FOUND, 2, "ErrImagePull (not found)"),
    ],
    ids=["a slow node", "a slow pull", "a set that is awake"],
)
@in_virtual_time
async def test_a_release_that_may_yet_start_only_stalls_and_then_goes_on(pod, replicas, words):
    async with asleep(pod=pod) as game:
        await game.edit({"spec": {"replicas": replicas}})
        await asyncio.sleep(5)
        await game.release(STUCK)
        await asyncio.sleep(HOUR / 2)
        assert (game.phase, game.images("Ready").total()) == ("Stalled", replicas)
        assert words in game.state["message"]
        for _ in range(3):
            game.unstick()
            await asyncio.sleep(5)
        assert (game.phase, game.images("Ready")[STUCK]) == ("Complete", replicas)


@in_virtual_time
async def test_a_game_that_crashes_for_a_moment_and_then_starts_slowly_is_released():
    async with asleep(pod=None) as game:
        await game.release(STUCK)
        await asyncio.sleep(20)
        assert "Its servers end before they are Ready" in game.state["message"]
        game.pod = running
        await asyncio.sleep(300)
        game.unstick()
        await asyncio.sleep(1)
        assert game.phase == "Complete"


@in_virtual_time
async def test_starting_servers_that_the_set_removes_itself_are_no_failed_starts():
    async with asleep() as game:
        patch = game.cluster.api.patch

        async def answer_after_the_watch(path, change):
            body = await patch(path, change)
            await asyncio.sleep(0.05)
            return body

        game.cluster.api.patch = answer_after_the_watch
        for replicas in (1, 0) * 3:
            await game.edit({"spec": {"replicas": replicas}})
            assert (game.images().total(), game.status["conditions"][0]["reason"]) == (replicas, "Ready")


@in_virtual_time
async def test_a_restart_in_the_middle_starts_no_second_server_and_still_aborts():
    async with asleep() as game:
        await game.release(STUCK)
        await asyncio.sleep(100)
        tried = game.cluster.servers()
        await game.cluster.start()
        await asyncio.sleep(1)
        assert (game.cluster.servers(), "ErrImagePull" in game.state["message"]) == (tried, True)
        await asyncio.sleep(150)
        assert game.phase == "Aborted"


@in_virtual_time
async def test_players_who_come_while_a_template_is_tried_get_the_last_good_one():
    async with asleep(SLEEPER, pod=unschedulable) as game:
        await game.release(STUCK)
        await game.wake()
        assert game.images("Ready") == {"game:1": 2}
        await asyncio.sleep(200)
        assert (game.cluster.replicas(), game.images()) == (0, {STUCK: 1})


@in_virtual_time
async def test_a_full_pool_lets_a_template_be_tried_and_takes_nothing_from_another_fleet_for_it():
    neighbour = fleet(0, "other"), autoscaler(buffer(6), "others", fleetName="other")
    async with asleep(SLEEPER, pool(maxServers=6), *neighbour, pod=unschedulable) as game:
        await game.release(STUCK)
        await asyncio.sleep(200)
        assert game.images() == {STUCK: 1}
        game.unstick()
        await asyncio.sleep(60)
        assert (game.phase, game.images(), game.cluster.resizes) == ("Complete", {}, [])


@in_virtual_time
async def test_the_way_back_outlasts_the_window_a_restart_and_many_templates_that_had_no_match():
    async with asleep(SLEEPER, strategy={"abortOn": {"window": "1m"}}) as game:
        for image in [*(f"game:{number}" for number in range(2, 15)), CRASHING]:
            await game.release(image)
            assert game.images() == {image: 1}
            assert await game.wait() == Ending.released
        await asyncio.sleep(600)
        await game.cluster.start()
        assert (game.phase, game.images(), game.cluster.resizes) == ("Complete", {}, [])
        assert f"can go back to {revision('game:1')}" in game.state["message"]
        await game.wake()
        await game.play(30, gap=5)
        assert (game.phase, game.died[CRASHING], game.images("Ready").keys()) == ("Aborted", 3, {"game:1"})


@in_virtual_time
async def test_matches_make_it_the_last_good_revision_and_begin_its_window():
    async with asleep(SLEEPER, strategy={"abortOn": {"window": "2m"}}) as game:
        await game.release("game:2")
        await asyncio.sleep(300)
        assert (game.state["lastGoodRevision"], "watchedUntil" in game.state) == (revision("game:1"), False)
        await game.wake()
        await game.play(80, gap=5)
        assert (game.state["lastGoodRevision"], "watchedUntil" in game.state) == (revision("game:2"), True)
        assert game.state["message"] == f"Every server is on revision {revision('game:2')}."


@in_virtual_time
async def test_an_unproven_revision_serves_until_the_next_one_has_started():
    async with asleep(SLEEPER, pod=unschedulable) as game:
        await game.release("game:2")
        await asyncio.sleep(10)
        await game.release(STUCK)
        await game.wake()
        assert game.images("Ready") == {"game:2": 2}
        await game.release("game:2")
        await asyncio.sleep(10)
        assert (game.phase, game.images()) == ("Complete", {"game:2": 2})
        assert (game.state["lastGoodRevision"], game.state["awaitsMatches"]) == (revision("game:1"), True)


@in_virtual_time
async def test_a_set_that_never_shows_a_match_goes_back_to_the_revision_just_before():
    async with asleep() as game:
        await game.wake()
        for image in ("game:2", "game:3"):
            await game.release(image)
            await asyncio.sleep(30)
        await game.ask("abort")
        await asyncio.sleep(30)
        assert game.images() == {"game:2": 2}


@in_virtual_time
async def test_a_template_that_an_earlier_version_took_untried_is_aborted_when_it_cannot_wake():
    async with asleep(SLEEPER) as game:
        await game.cluster.stop()
        await game.release(STUCK)
        untried = {"number": 2, "revision": revision(STUCK), "previousRevision": revision("game:1")}
        game.cluster.api.put("gameserversets", game.cluster.target() | {"status": {"release": untried}})
        await game.cluster.start()
        assert game.images() == {}
        for _ in range(15):
            await game.wake()
        assert (game.phase, game.images()) == ("Aborted", {"game:1": 2})


@in_virtual_time
async def test_a_revision_that_was_gone_back_to_is_not_taken_for_one_that_never_had_a_match():
    async with asleep(SLEEPER) as game:
        await game.release("game:2")
        await asyncio.sleep(10)
        for image in ("game:1", "game:3", "game:4"):
            await game.release(image)
            await game.wake()
            await asyncio.sleep(10)
        assert (game.phase, game.state["lastGoodRevision"]) == ("Complete", revision("game:1"))
