"""What a trial saves and what it refuses, by the whole controller in virtual time. benchmarks/exposure.py has more."""

import asyncio
from dataclasses import replace

import pytest

from tests.support.cordons import cordon_of
from tests.support.virtual_time import in_virtual_time
from tests.support.virtual_trials import NEW, Scenario, virtual_trial

BUSY = Scenario(matches=80, length=120, startup=4)
SMALL = Scenario(matches=24, length=120, startup=8)
NO_TRIAL = {"abortOn": {"trial": "0s"}}
IN_PLACE = {"strategy": {"type": "InPlace"}, "order": "by name", "is_reused": True}


@pytest.mark.parametrize(("settings", "fault_at", "most"), [({}, 2 / 3, 35), (IN_PLACE, 1 / 3, 14)])
@in_virtual_time
async def test_a_late_crash_costs_few_of_80_matches_and_refuses_nobody(settings, fault_at, most):
    async with virtual_trial(replace(BUSY, fault="crash", fault_at=fault_at, **settings), warm_up=140) as trial:
        trial.start_release()
        await trial.until_ended()
        assert (trial.release["phase"], trial.refused, trial.cut_off) == ("Aborted", [], 0)
        assert trial.started[NEW] <= most


@in_virtual_time
async def test_clients_that_switch_in_mid_trial_are_served_even_across_a_restart():
    async with virtual_trial(SMALL, warm_up=100) as trial:
        trial.start_release()
        await asyncio.sleep(50)
        assert "trialGaveWay" not in trial.release
        trial.only_new = 1
        assert await trial.until(lambda: trial.release.get("trialGaveWay"), 40) < 40
        await trial.cluster.start()
        await trial.until(lambda: trial.release["phase"] == "Complete", 400)
        assert (trial.release["phase"], trial.refused) == ("Complete", [])


@pytest.mark.parametrize(
    ("strategy", "only_new"),
    [
        ({}, 1),
        (NO_TRIAL, 1),
        (NO_TRIAL | {"rollingUpdate": {"maxUnavailable": 0}}, 1),
        ({"type": "InPlace"}, 1),
        (NO_TRIAL | {"type": "InPlace"}, 0),
        (NO_TRIAL | {"batches": [{"replicas": "60%"}]}, 0),
    ],
    ids=["trial", "no trial", "none unavailable", "in place", "in place, passed over", "batch"],
)
@in_virtual_time
async def test_a_release_ends_on_a_set_whose_buffer_is_half_starting(strategy, only_new):
    order = "by name" if "type" in strategy else "Packed"
    scenario = Scenario(matches=20, length=20, startup=25, strategy=strategy, order=order)
    async with virtual_trial(scenario, warm_up=30) as trial:
        trial.start_release()
        await trial.until(lambda: trial.count(NEW, "Ready") or trial.started[NEW], 60)
        trial.only_new = only_new
        assert await trial.until_ended(240) < 240
        assert (trial.release["phase"] != "Aborted", trial.cut_off) == (True, 0)
        assert only_new or not trial.refused
        assert "trialGaveWay" not in trial.release


@in_virtual_time
async def test_an_on_demand_set_makes_new_servers_for_those_who_wait_for_them():
    async with virtual_trial(replace(SMALL, spare=0, retry=1), warm_up=60) as trial:
        trial.start_release()
        await asyncio.sleep(40)
        assert trial.count(NEW, "Allocated") <= 6
        trial.only_new = 1
        await asyncio.sleep(70)
        assert trial.count(NEW, "Allocated") > trial.release["trialLimit"]
        assert max(trial.waits) < 3 * SMALL.startup


@in_virtual_time
async def test_matches_that_all_end_sooner_than_the_old_ones_do_not_stall_it():
    scenario = replace(SMALL, matches=12, new_length=0.7, spread=0.05, strategy={"abortOn": {"trial": "2m"}})
    async with virtual_trial(scenario, warm_up=130) as trial:
        trial.start_release()
        assert 120 < await trial.until_ended() < 270
        assert trial.release["phase"] != "Aborted"


@in_virtual_time
async def test_old_lobbies_are_cordoned_a_few_at_a_time_for_at_most_half_an_hour():
    def cordoned():
        return sum(cordon_of(server) == "OldRevision" for server in trial.cluster.servers())

    lobbies = Scenario(matches=10**7, length=10**7, seats=2, spare=8, startup=2)
    async with virtual_trial(lobbies, warm_up=24, retire={"oldRevisions": True}) as trial:
        trial.pace = 0
        await asyncio.sleep(10)
        trial.start_release()
        await asyncio.sleep(200)
        assert (trial.release["trialLimit"], cordoned()) == (4, 4)
        assert 1500 < await trial.until_ended() < 1610
        await asyncio.sleep(120)
        assert cordoned() > 4


@in_virtual_time
async def test_a_set_with_hardly_a_player_is_released_at_once_and_keeps_its_way_back():
    async with virtual_trial(replace(SMALL, matches=1, spare=10)) as trial:
        trial.start_release()
        assert await trial.until_ended() < 5 * SMALL.startup
        assert trial.release["awaitsMatches"]


@in_virtual_time
async def test_a_set_that_is_short_of_servers_does_not_pass_for_a_quiet_one():
    async with virtual_trial(replace(SMALL, spare=1, startup=50), warm_up=130) as trial:
        trial.start_release()
        await trial.until(lambda: trial.release["proven"], 120)
        await asyncio.sleep(20)
        assert trial.refused
        assert trial.release["onTrial"]
