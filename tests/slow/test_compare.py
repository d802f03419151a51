"""`compare` on what the real controller recorded, in virtual time. `-s` shows the replay's errors."""

import asyncio
from contextlib import asynccontextmanager
from functools import partial
from random import Random

import pytest

from autoscaler import InputError, load_objects
from autoscaler.history import answers
from autoscaler.kube.background import in_background
from autoscaler.simulation.recorded import fetching
from autoscaler.simulation.recorded.compare import compare
from autoscaler.simulation.recorded.fetching import fetch_past, fetch_present
from autoscaler.simulation.tune import tune
from tests.support.manifests import (
    AGONES_KIND,
    adaptive,
    autoscaler,
    buffer,
    counter,
    every,
    fleet,
    game_set,
    list_policy,
    server,
    set_autoscaler,
    webhook,
)
from tests.support.record import KEY, controllers_of, play, story_of
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import START, in_virtual_time

WINDOW = {"scaleDown": {"stabilizationWindowSeconds": 120}}


@asynccontextmanager
async def recorded(*manifests, history=None, **settings):
    """Yields a cluster whose servers take 5 to 25 s to start, once the first ones have."""
    async with virtual_cluster(*manifests, **settings) as cluster:
        cluster.startups = partial(Random(1).uniform, 5, 25)
        if history:
            cluster.history = history
            await cluster.start()
        await asyncio.sleep(30)
        yield cluster


def past_of(cluster, seconds=7 * 86_400, no_retries=False):
    return fetch_past(controllers_of(cluster), KEY, seconds, no_retries=no_retries)


async def compared(cluster, *others, seconds=7 * 86_400, no_retries=False):
    past, present = await past_of(cluster, seconds, no_retries), await fetch_present(cluster.api, KEY)
    return compare(past, present, load_objects(others) if others else None, past.recording.scenario())


def said(comparison, words):
    return any(words in each for each in [*comparison.report.notes, *comparison.answer])


async def an_evening(cluster, *, gap=4.0, **settings):
    """Plays demand that doubles and falls again. Returns how many requests were refused."""
    settings = {"stay": 90, "at_random": True} | settings
    return sum([await play(cluster, 240, gap=gap / rate, seed=rate, **settings) for rate in (1, 2, 0.7)])


async def outside_server_hours(cluster, work):
    """Counts the servers twice a second while the work goes on."""
    task, total = asyncio.create_task(work), 0
    while not task.done():
        total += len(cluster.servers()) / 2
        await asyncio.sleep(0.5)
    return total / 3600


@pytest.mark.parametrize(
    ("manifests", "demand"),
    [
        pytest.param([fleet(0), autoscaler(buffer(15))], {}, id="a Fleet"),
        pytest.param([game_set(0), set_autoscaler(buffer("40%", minReplicas=10))], {}, id="our set"),
        pytest.param([fleet(0), autoscaler(buffer(12), behavior=WINDOW)], {"batch": 6, "gap": 24}, id="batches"),
        pytest.param([fleet(0), autoscaler(buffer(3))], {}, id="a small buffer"),
        pytest.param([fleet(0), autoscaler(buffer(10, maxReplicas=32))], {}, id="at the maximum"),
        pytest.param([game_set(0), set_autoscaler(adaptive(minReplicas=5))], {}, id="Adaptive"),
        pytest.param([fleet(0, capacity=8), autoscaler(counter(30))], {"gap": 1.5}, id="a counter"),
        pytest.param([game_set(0, capacity=8), set_autoscaler(list_policy(6))], {"gap": 1.5}, id="a short list"),
    ],
)
@in_virtual_time
async def test_the_policy_that_ran_replays_to_within_5_percent(manifests, demand):
    async with recorded(*manifests) as cluster:
        refused = await an_evening(cluster, **demand)
        found = await compared(cluster, no_retries=True)
    actual, replayed = found.report.runs
    print(f"\noff by {found.error:+.2%}; {refused} refused, {actual.missed} estimated, {replayed.missed} replayed")
    assert (actual.name, replayed.name, replayed.requests) == ("actual", "scaler", actual.requests)
    assert replayed.server_hours == pytest.approx(actual.server_hours, rel=0.05)
    assert replayed.created == pytest.approx(actual.created, rel=0.15)
    assert replayed.missed == pytest.approx(refused, rel=0.4, abs=4)
    assert (found.verdicts, said(found, "is the one that ran")) == ([], True)


@pytest.mark.parametrize(("target", "scaler"), [(fleet, autoscaler), (game_set, set_autoscaler)], ids=["Fleet", "set"])
@in_virtual_time
async def test_the_time_to_create_a_server_is_replayed_where_there_is_any(target, scaler):
    async with recorded(target(0), scaler(buffer(3), sync=every(5))) as cluster:
        cluster.startups = partial(Random(1).uniform, 1, 5)
        cluster._fill = partial(asyncio.get_running_loop().call_later, 0.5, cluster._fill)
        await play(cluster, 300, gap=0.67, stay=20, at_random=True)
        found = await compared(cluster, no_retries=True)
    assert abs(found.error) < 0.03


@in_virtual_time
async def test_agoness_autoscaler_is_replayed_in_step_with_its_real_ticks():
    async def tick():
        """Stands in for Agones's autoscaler."""
        await asyncio.sleep(11.5)
        while True:
            cluster.api.edit("fleets", "game", {"spec": {"replicas": len(cluster.servers("Allocated")) + 10}})
            await asyncio.sleep(15)

    async with recorded(fleet(10), autoscaler(buffer(10), mode="Advise")) as cluster, in_background(tick()):
        cluster.startups = partial(Random(1).uniform, 1, 5)
        await play(cluster, 120, gap=0.67, stay=20, at_random=True)
        agones = autoscaler(buffer(10), "agones", api_version=AGONES_KIND, sync=every(15))
        actual, _, replayed = (await compared(cluster, agones, no_retries=True)).report.runs
    assert replayed.server_hours == pytest.approx(actual.server_hours, rel=0.02)


@pytest.mark.parametrize("capacity", [None, 8], ids=["matches", "players"])
@in_virtual_time
async def test_a_range_that_cuts_through_matches_has_them_all_and_the_real_server_hours(capacity):
    async with recorded(fleet(0, capacity=capacity), autoscaler(counter(40) if capacity else buffer(25))) as cluster:
        await play(cluster, 200.37, gap=0.9, stay=100)
        hours = await outside_server_hours(cluster, play(cluster, 59.9, gap=0.7, stay=100))
        found, past = await compared(cluster, seconds=60), await past_of(cluster, 60)
    (actual, replayed), (workload,) = found.report.runs, past.recording.played
    assert (actual.requests, len(workload.running) > 80) == (85, True)
    assert actual.server_hours == pytest.approx(hours, rel=0.01)
    assert replayed.server_hours == pytest.approx(hours, rel=0.05)
    assert replayed.floor_server_hours == pytest.approx(actual.floor_server_hours, rel=0.01)


@in_virtual_time
async def test_requests_keep_their_times_and_lengths_and_none_in_the_first_second_counts_twice():
    async with recorded(fleet(0), autoscaler(buffer(9))) as cluster:
        first = cluster.join()
        await cluster.clock.until(40.7)
        batch = [cluster.join() for _ in range(3)]
        for at, name in ((50, batch[1]), (52, first)):
            await cluster.clock.until(at)
            cluster.leave(name)
        await cluster.clock.until(60.5)
        (workload,) = (await past_of(cluster, 20)).recording.played
    assert [each - START for each in workload.running] == pytest.approx([52], abs=0.01)
    assert [each - START for each in workload.arrivals] == pytest.approx([40.7] * 3, abs=0.01)
    assert [each if each < 19.8 else None for each in workload.stays] == [None, pytest.approx(9.3, abs=0.01), None]


@in_virtual_time
async def test_a_slow_stretch_of_start_ups_is_slow_in_the_replay_too():
    async with recorded(fleet(0), autoscaler(buffer(8))) as cluster:
        for seconds, startup in ((200, 3), (60, 50), (200, 3)):
            cluster.startups = partial(float, startup)
            await play(cluster, seconds, gap=2.03, stay=600)
        actual, replayed = (await compared(cluster, no_retries=True)).report.runs
    assert actual.missed > 10
    assert replayed.missed == pytest.approx(actual.missed, rel=0.3)


@in_virtual_time
async def test_unseen_requests_are_those_that_why_gives_and_another_policy_serves_them():
    async with recorded(fleet(0), autoscaler(buffer(10, maxReplicas=32))) as cluster:
        await an_evening(cluster)
        roomy = autoscaler(buffer(16), "roomy", fleetName="another", namespace="elsewhere")
        found, again = [await compared(cluster, roomy, no_retries=True) for _ in range(2)]
        estimate = round(sum(each["missesWithoutRetries"] for each in (await story_of(cluster)).shortages))
    actual, _, other = found.report.runs
    assert (actual.missed, other.missed, estimate > 20) == (estimate, 0, True)
    assert said(found, f"{estimate} requests more are estimated")
    assert [(each.name, each.outcome) for each in found.verdicts] == [("roomy", "TradeOff")]
    assert (found, other.warnings) == (again, [])


@in_virtual_time
async def test_the_answer_is_yes_no_or_too_close_to_call():
    async with recorded(fleet(0), autoscaler(buffer(30))) as cluster:
        await an_evening(cluster)
        policies = {"lean": buffer(18), "fat": buffer(50), "scaler": buffer(30), "actual": buffer(2)}
        found = await compared(cluster, *(autoscaler(policy, name) for name, policy in policies.items()))
    assert [(each.name, each.outcome) for each in found.verdicts] == [
        ("lean", "Better"),
        ("fat", "Worse"),
        ("scaler #5", "NoClearDifference"),
        ("actual #6", "TradeOff"),
    ]
    assert found.answer[1].startswith("Yes, lean would have done better: neither turned a request away")
    assert "within the replay's own error" in found.answer[3]
    assert "little to go by" in found.answer[0]


@pytest.mark.parametrize("policy", [buffer(12), adaptive(minReplicas=5)], ids=["Buffer", "Adaptive"])
@in_virtual_time
async def test_time_without_a_controller_is_in_no_run(tmp_path, policy):
    async with recorded(fleet(0), autoscaler(policy), history=tmp_path / "record") as cluster:
        for seed in range(3):
            await play(cluster, 300, gap=3, stay=90, at_random=True, seed=seed)
            await cluster.stop()
            await play(cluster, 100, gap=20, stay=90)
            await cluster.start()
        await play(cluster, 100, gap=3, stay=90)
        found = await compared(cluster)
    actual, replayed = found.report.runs
    print(f"\noff by {found.error:+.2%}")
    assert said(found, "5 min in 3 gaps")
    assert len(found.report.unobserved) == pytest.approx(720 * 300 / 1330, rel=0.1)
    assert replayed.server_hours == pytest.approx(actual.server_hours, rel=0.05)
    assert replayed.floor_server_hours == pytest.approx(actual.floor_server_hours, rel=0.05)


@in_virtual_time
async def test_gaps_in_a_long_shortage_hand_the_replay_no_full_buffer():
    async with recorded(fleet(0), autoscaler(buffer(6))) as cluster:
        cluster.startups = partial(float, 20)
        playing = asyncio.create_task(play(cluster, 400, gap=1.01, stay=3600))
        while not playing.done():
            await asyncio.sleep(30)
            cluster.api.break_watch("gameservers")
            await asyncio.sleep(3)
            cluster.api.mend_watch("gameservers")
        found, periods = await compared(cluster, no_retries=True), (await past_of(cluster)).recording.periods
    actual, replayed = found.report.runs
    assert len(periods) > 8
    assert replayed.requests - replayed.missed == pytest.approx(actual.requests - actual.missed, rel=0.2)


@in_virtual_time
async def test_pages_join_up_without_a_seam(monkeypatch):
    async with recorded(fleet(0), autoscaler(buffer(3))) as cluster:
        await play(cluster, 1900, gap=8, stay=200, at_random=True)
        whole = await compared(cluster)
        monkeypatch.setattr(answers, "PAGE_EVENTS", 1)
        paged, (period,) = await compared(cluster), (await past_of(cluster)).recording.periods
    assert (len(period.spans), paged.report.runs) == (4, whole.report.runs)


@in_virtual_time
async def test_adopted_matches_are_no_requests():
    async with recorded(fleet(0), autoscaler(buffer(5))) as cluster:
        for index in range(20):
            cluster.api.put("gameservers", server(f"adopted-{index}", "Allocated", namespace="ns"))
            await asyncio.sleep(0.1)
        await play(cluster, 100, gap=9)
        actual, replayed = (await compared(cluster)).report.runs
    assert (actual.requests, replayed.missed) == (11, 0)
    assert replayed.server_hours == pytest.approx(actual.server_hours, rel=0.05)


@in_virtual_time
async def test_misses_that_no_policy_would_have_prevented_are_not_to_its_credit():
    async with recorded(fleet(0), autoscaler(buffer(12))) as cluster:
        await play(cluster, 100, gap=3)
        cluster.api.edit("fleetautoscalers", "scaler", {"metadata": {"annotations": {"fleetscale.dev/paused": "true"}}})
        assert await play(cluster, 100, gap=3) > 15
        found = await compared(cluster, no_retries=True)
    assert (found.check, found.report.runs[1].missed) == (None, 0)
    assert said(found, "no policy would have prevented: Paused")
    assert said(found, "a pause or a hold changed")
    assert "not thanks to the policy" in found.answer[-1]


@in_virtual_time
async def test_an_adviser_is_set_against_whoever_sized_the_fleet():
    theirs = autoscaler(buffer(30), "theirs")
    async with recorded(fleet(0), theirs, autoscaler(buffer(18), mode="Advise")) as cluster:
        await an_evening(cluster)
        found = await compared(cluster)
        cluster.api.remove("fleetautoscalers", "theirs")
        alone = await compared(cluster)
    assert ([each.name for each in found.report.runs], found.check.name) == (["actual", "scaler"], "theirs")
    assert (abs(found.error) < 0.05, found.verdicts[0].outcome) == (True, "Better")
    assert (alone.check, said(alone, "can't be measured")) == (None, True)
    assert alone.report.runs[1].series == found.report.runs[1].series


@in_virtual_time
async def test_a_policy_that_cannot_be_replayed_says_why_and_the_others_still_are():
    async def answer(node, request):
        return None

    async with recorded(fleet(9), autoscaler(webhook()), answer=answer) as cluster:
        await play(cluster, 60, gap=10)
        alone = await compared(cluster)
        agones = autoscaler(buffer(5), "agones", api_version=AGONES_KIND)
        with_one, with_two = await compared(cluster, agones), await compared(cluster, autoscaler(counter(5), "lobby"))
    assert (alone.ok, "asks something outside" in alone.report.runs[1].error) == (False, True)
    assert (alone.report.runs[0].requests, said(alone, "no policy could be replayed")) == (5, True)
    assert (with_one.ok, [each.name for each in with_one.verdicts]) == (True, ["agones"])
    assert (with_two.ok, "counts whole servers" in with_two.report.runs[2].error) == (False, True)


@in_virtual_time
async def test_time_in_another_unit_or_with_another_target_is_not_used():
    async with recorded(fleet(0, capacity=4), fleet(0, "next", capacity=4), autoscaler(buffer(5))) as cluster:
        await play(cluster, 60, gap=10)
        cluster.api.edit("fleetautoscalers", "scaler", {"spec": {"policy": counter(9) | {"buffer": None}}})
        await play(cluster, 35, gap=10)
        found = await compared(cluster)
        assert (found.report.runs[0].requests, said(found, "For 90 s it counted another unit")) == (3, True)
        cluster.api.edit("fleetautoscalers", "scaler", {"spec": {"fleetName": "next"}})
        await asyncio.sleep(30)
        found = await compared(cluster)
        assert (found.report.runs[0].requests, said(found, "it had another target")) == (0, True)


@in_virtual_time
async def test_too_little_and_too_much_are_refused(monkeypatch):
    async with virtual_cluster(autoscaler(buffer(5), sync=every(1))) as cluster:
        await asyncio.sleep(10)
        with pytest.raises(InputError, match="nothing is recorded of ns/scaler in the last 7 days"):
            await past_of(cluster)
        cluster.add(fleet(5))
        await asyncio.sleep(3)
        with pytest.raises(InputError, match="too short"):
            await past_of(cluster)
        await play(cluster, 65, gap=10)
        assert said(await compared(cluster), "It goes back only 68 s, not 7 days")
        monkeypatch.setattr(fetching, "MAX_REQUESTS", 5)
        with pytest.raises(InputError, match="about 6 requests, and the limit is 5"):
            await past_of(cluster)


@in_virtual_time
async def test_a_matchmaker_that_spreads_players_is_recognised():
    async with recorded(fleet(0, capacity=8), autoscaler(counter(24))) as cluster:

        def join():
            servers = cluster.servers("Ready", "Allocated")
            players, _, body = min((e["status"]["counters"]["players"]["count"], n, e) for n, e in enumerate(servers))
            if players < 8:
                cluster._seat(body, players + 1)
                return body["metadata"]["name"]
            return None

        cluster.join = join
        await an_evening(cluster, gap=2)
        found = await compared(cluster, seconds=600)
    print(f"\noff by {found.error:+.2%}")
    assert (found.report.matchmaker, abs(found.error) < 0.05) == ("spread", True)


@in_virtual_time
async def test_tune_finds_a_buffer_for_the_real_batches():
    async with recorded(fleet(0), autoscaler(buffer(40))) as cluster:
        await play(cluster, 600, gap=40, batch=12, stay=60)
        recording, present = (await past_of(cluster)).recording, await fetch_present(cluster.api, KEY)
    tuning = tune(present.alone(), recording, recording.scenario())
    (buffered,) = (each for each in tuning.candidates if each.policy.get("buffer", {}).get("minReplicas") == 0)
    assert (buffered.summary, buffered.tuned.requests + tuning.check.requests) == ("a buffer of 12", 14 * 12)
