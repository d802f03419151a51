"""`release status --wait` on sets and Fleets, also while the controller or the API server is down, in virtual time."""

import asyncio

import pytest

from autoscaler.kube.resources import ApiError, ClusterError, ObjectKey
from autoscaler.operations import release as release_requests
from autoscaler.operations.refusal import Refused
from autoscaler.operations.release_wait import Ending, wait_for_release
from crds.conditions import from_timestamp
from tests.support.manifests import autoscaler, buffer
from tests.support.matches import CRASHING as BAD
from tests.support.matches import crashing_after
from tests.support.virtual_fleets import NEVER_READY, virtual_fleet
from tests.support.virtual_matches import virtual_matches
from tests.support.virtual_time import in_virtual_time


def key_of(matches):
    return ObjectKey(matches.cluster.target()["metadata"]["namespace"], "game")


async def wait(matches, client=None, *, whole_window=False, tell=str):
    options = {"seconds": 300, "whole_window": whole_window, "tell": tell, "clock": matches.cluster.clock.now}
    return (await wait_for_release(client or matches.cluster.api, key_of(matches), **options))[1]


@pytest.mark.parametrize(
    ("commands", "ending", "image"),
    [(["retry", "abort"], Ending.failed, "game:1"), (["retry", "abort", "retry"], Ending.released, "game:2")],
)
@in_virtual_time
async def test_while_the_controller_is_down_the_last_of_retry_and_abort_counts(commands, ending, image):
    async with virtual_matches(crashing_after(4)) as m:
        await m.release("game:2")
        await release_requests.abort(m.cluster.api, key_of(m))
        assert await wait(m) == Ending.failed
        await m.cluster.stop()
        for command in commands:
            await getattr(release_requests, command)(m.cluster.api, key_of(m))
        assert await wait(m) == Ending.timed_out
        await m.cluster.start()
        assert await wait(m) == ending
        await asyncio.sleep(30)
        assert m.images() == {image: 10}


class Outage:
    """A client that answers once, and then fails so many times."""

    def __init__(self, api, error, times):
        self.items, self._get, self._errors = api.items, api.get, iter([None, *[error] * times])

    async def get(self, path):
        if error := next(self._errors, None):
            raise error
        return await self._get(path)


@pytest.mark.parametrize("error", [ClusterError("no connection"), ApiError(503, "busy"), ApiError(429, "slow down")])
@in_virtual_time
async def test_a_wait_for_the_whole_window_bears_a_short_outage_but_not_a_long_one(error):
    async with virtual_matches(crashing_after(4), strategy={"abortOn": {"window": "3m"}}) as m:
        await m.release("game:2")
        with pytest.raises(ClusterError, match=r"no connection|HTTP"):
            await wait(m, Outage(m.cluster.api, error, 90), whole_window=True)
        assert "watchedUntil" in m.status["release"]
        assert await wait(m, Outage(m.cluster.api, error, 30), whole_window=True) == Ending.released
        assert "watchedUntil" not in m.status["release"]


def fate(death):
    """Matches last about a minute. Those of the image BAD end in this way after 6 s."""
    return lambda image, random: (6, death) if image == BAD else (random.uniform(50, 70), False)


class Waiter:
    """Runs the wait beside the matches, without a timeout."""

    def __init__(self, matches, name="game"):
        self.told = []
        cluster, key = matches.cluster, ObjectKey("ns", name)
        waiting = wait_for_release(cluster.api, key, whole_window=False, tell=self.told.append, clock=cluster.clock.now)
        self._matches, self._task = matches, asyncio.create_task(waiting)
        self._began = asyncio.get_running_loop().time()

    async def ending(self, *, plays=False):
        if plays:
            await self._matches.play(600, gap=6, until=self._task.done)
        self.state, ending = await self._task
        self.seconds = asyncio.get_running_loop().time() - self._began
        return ending


def fleet_of(death=True, **spec):
    return virtual_fleet(fate(death), policy=buffer(2), **spec)


def set_of(death=True, **spec):
    return virtual_matches(fate(death), spare=2, **spec)


def recreated_set_of(death):
    """It has no trial, so it is Finishing as soon as its idle servers are new."""
    return set_of(death, strategy={"type": "Recreate"})


@pytest.mark.parametrize("target", [fleet_of, recreated_set_of])
@pytest.mark.parametrize(
    ("image", "death", "ending"),
    [("game:2", True, Ending.released), (BAD, True, Ending.failed), (BAD, False, Ending.failed)],
)
@in_virtual_time
async def test_where_people_play_the_wait_lasts_until_matches_have_decided(target, image, death, ending):
    async with target(death) as matches:
        await matches.play(180, gap=6)
        await matches.release(image)
        waiter = Waiter(matches)
        assert await waiter.ending(plays=True) == ending
        new = waiter.state.view.matches[0].total
        assert new.ended + new.broken >= 3


@in_virtual_time
async def test_the_status_of_a_fleets_last_release_is_not_taken_for_the_new_ones():
    async with fleet_of() as matches:
        assert await Waiter(matches).ending() == Ending.released
        await matches.cluster.stop()
        await matches.release("game:2")
        waiter = Waiter(matches, "scaler")
        assert (await waiter.ending(), round(waiter.seconds)) == (Ending.no_controller, 300)
        assert "No controller has seen the change in 15 s" in waiter.told[1]


@pytest.mark.parametrize("begins", ["before", "after"])
@in_virtual_time
async def test_a_roll_back_fails_the_wait_until_an_operator_ends_its_report(begins):
    async with fleet_of(release={"rollBack": True}) as matches:
        await matches.release(BAD)
        if begins == "after":
            await matches.play(120, gap=3, until=lambda: matches.phase == "RolledBack")
        assert await Waiter(matches).ending(plays=True) == Ending.failed
        await matches.play(60, gap=3, until=lambda: matches.phase == "RolledBack")
        await release_requests.promote(matches.cluster.api, key_of(matches))
        assert await Waiter(matches).ending() == Ending.released


@pytest.mark.parametrize(
    "change",
    [{"kubectl.kubernetes.io/last-applied-configuration": "reverted"}, {"fleetscale.dev/rolled-back": None}],
)
@in_virtual_time
async def test_the_pipeline_that_reverts_a_rolled_back_template_passes(change):
    async with fleet_of(release={"rollBack": True}) as matches:
        api = matches.cluster.api
        await matches.release(BAD)
        await matches.play(120, gap=3, until=lambda: matches.phase == "RolledBack")
        api.edit("fleets", "game", {"metadata": {"labels": {"team": "a"}, "annotations": {"note": "b"}}})
        await matches.cluster.start()
        await asyncio.sleep(2)
        assert await Waiter(matches).ending() == Ending.failed
        api.edit("fleets", "game", {"metadata": {"annotations": change}})
        assert await wait(matches) == Ending.released
        assert matches.health() == ("True", "Complete")
        await matches.release(BAD)
        assert await Waiter(matches).ending(plays=True) == Ending.failed


@in_virtual_time
async def test_a_controller_with_many_autoscalers_is_not_taken_for_dead():
    async with fleet_of() as matches:
        others = (autoscaler(buffer(1), f"other-{number}", fleetName=f"absent-{number}") for number in range(80))
        matches.cluster.add(*others)
        await asyncio.sleep(100)
        await matches.cluster.stop()
        await asyncio.sleep(from_timestamp(matches.status["observedTime"]) + 200 - matches.cluster.clock.now())
        await matches.release("game:2")
        options = {"seconds": 5, "whole_window": False, "clock": matches.cluster.clock.now}
        await wait_for_release(matches.cluster.api, key_of(matches), tell=(told := []).append, **options)
        assert not [line for line in told if "renewed" in line]
        await asyncio.sleep(60)
        await wait_for_release(matches.cluster.api, key_of(matches), tell=told.append, **options)
        assert [line for line in told if "renewed" in line]


@in_virtual_time
async def test_a_crd_that_drops_the_release_is_named():
    async with fleet_of() as matches:
        await matches.cluster.stop()
        del matches.status["release"]
        await wait(matches, tell=(told := []).append)
        assert "Apply this version's CRDs" in told[0]


@pytest.mark.parametrize("target", [fleet_of, set_of])
@pytest.mark.parametrize(("lost", "ending"), [(0, Ending.released), (1, Ending.timed_out)])
@in_virtual_time
async def test_with_no_players_the_wait_ends_and_passes_unless_a_match_has_broken(target, lost, ending):
    async with target() as matches:
        await matches.release(BAD)
        await asyncio.sleep(15)
        await matches.play(lost)
        await asyncio.sleep(5 * lost)
        waiter = Waiter(matches)
        assert await waiter.ending() == ending
        assert waiter.seconds < 60
        assert "few play" in waiter.told[-1]


@in_virtual_time
async def test_a_status_that_nobody_renews_does_not_show_that_nobody_plays():
    async with fleet_of() as matches:
        await matches.release(BAD)
        await asyncio.sleep(15)
        await matches.cluster.stop()
        await asyncio.sleep(200)
        assert await wait(matches, tell=(told := []).append) == Ending.timed_out
        assert "No controller has renewed the status" in told[1]


@in_virtual_time
async def test_nor_does_an_outage():
    async with set_of() as matches:
        await matches.play(1)
        await asyncio.sleep(80)
        await matches.release(BAD)
        await asyncio.sleep(10)
        waiting = asyncio.create_task(wait(matches, Outage(matches.cluster.api, ApiError(503, "busy"), 50)))
        await matches.play(30, gap=3)
        assert await waiting == Ending.failed


@in_virtual_time
async def test_a_sleeping_set_does_not_pass_an_image_that_cannot_boot():
    async with set_of(strategy={"progressDeadlineSeconds": 20}) as matches:
        matches.cluster.api.edit("fleetautoscalers", "scaler", {"spec": {"scaleToZero": {"idleSeconds": 5}}})
        await asyncio.sleep(90)
        assert matches.cluster.replicas() == 0
        matches.cluster.startups = lambda: 1000
        await matches.release(NEVER_READY)
        assert await Waiter(matches).ending() == Ending.failed


@pytest.mark.parametrize("is_first", [True, False])
@in_virtual_time
async def test_a_fleets_image_that_cannot_boot_fails_the_wait(is_first):
    image = NEVER_READY if is_first else "game:1"
    async with fleet_of(image=image, release={"progressDeadlineSeconds": 20}) as matches:
        await matches.release(NEVER_READY)
        assert await Waiter(matches).ending() == Ending.failed


@in_virtual_time
async def test_an_empty_fleet_does_not_pass_a_template_that_it_cannot_try():
    async with fleet_of(scaleToZero={"idleSeconds": 5}) as matches:
        await asyncio.sleep(90)
        assert matches.cluster.replicas() == 0
        await matches.release(NEVER_READY)
        waiter = Waiter(matches)
        assert await waiter.ending() == Ending.timed_out
        assert waiter.seconds < 60
        assert waiter.state.view.steps[0].command == "fleetscale hold scaler --min 1 --for 15m -n ns"


@in_virtual_time
async def test_promote_ends_a_sets_trial_and_the_wait_for_its_matches():
    async with virtual_matches(lambda *_: (900, False), spare=2) as matches:
        api, key = matches.cluster.api, key_of(matches)
        with pytest.raises(Refused, match="not on trial"):
            await release_requests.promote(api, key)
        await matches.play(40, gap=4)
        await matches.release("game:2")
        with pytest.raises(Refused, match="has not begun"):
            await release_requests.promote(api, key)
        await matches.play(20, gap=4)
        waiter = Waiter(matches)
        assert "Ending the trial" in await release_requests.promote(api, key)
        assert (await waiter.ending(), waiter.seconds < 30) == (Ending.released, True)
