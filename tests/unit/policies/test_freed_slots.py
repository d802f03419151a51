"""Adaptive with a key counts on the slots that players free, where others can use them."""

import random

import pytest
from msgspec.structs import replace

from crds.fields.adaptive import AdaptivePolicy, Learned
from policies.demand import Demand
from policies.demand.learning import freed_between
from policies.demand.slots import slots_needed
from policies.rules.adaptive import spare_needed
from policies.servers import Child, Key, Server, Usage
from tests.support.decisions import decision
from tests.support.manifests import adaptive, autoscaler, fleet

PLAYERS = Key("Counter", "players")
POLICY = AdaptivePolicy(maxReplicas=1000, key="players")
LEARNED = {
    "key": "players",
    "requestsPerMinute": 180,
    "observedSeconds": 900,
    "startupSeconds": 60,
    "startups": 20,
    "requests": 50_000,
    "missed": 42.5,
}


def lobby(players, state="Allocated", capacity=50, **fields):
    return Server("lobby", state, usage={PLAYERS: Usage(players, capacity)}, **fields)


def demand_of(**learned):
    demand = Demand(Learned.model_validate(LEARNED | learned))
    demand.slots = 50
    return demand


MAINTAINED = {"child": Child(ops_state="Maintaining")}


@pytest.mark.parametrize(
    ("old", "new", "freed"),
    [
        pytest.param(lobby(30), lobby(27), 3, id="players leave"),
        pytest.param(lobby(30), lobby(31), 0, id="one joins"),
        pytest.param(lobby(1), lobby(0, "Ready"), 1, id="the server is used again"),
        pytest.param(lobby(30), lobby(0, "Shutdown"), -20, id="it ends"),
        pytest.param(lobby(30), lobby(29, terminating=True), -20, id="it is deleted"),
        pytest.param(lobby(30), lobby(30, "Unhealthy"), -20, id="it breaks"),
        pytest.param(lobby(30), None, -20, id="it is gone"),
        pytest.param(lobby(30, terminating=True), lobby(20, terminating=True), 0, id="it was dying already"),
        pytest.param(lobby(0, "Ready"), None, 0, id="a scale-down"),
        pytest.param(lobby(30, **MAINTAINED), lobby(20, **MAINTAINED), 0, id="it takes nobody new"),
        pytest.param(lobby(30), lobby(29, **MAINTAINED), 0, id="it stops taking players"),
        pytest.param(lobby(30, capacity=30), lobby(29, capacity=29), 0, id="the slot is closed too"),
        pytest.param(lobby(30), replace(lobby(30), usage={}), 0, id="the counter is gone"),
    ],
)
def test_a_slot_counts_as_freed_only_if_another_player_can_have_it(old, new, freed):
    assert freed_between(old, new, [None, PLAYERS]).get(PLAYERS, 0) == freed


def test_what_if_explains_the_smaller_buffer_and_reads_a_status_without_freed_slots():
    def reasons(learned):
        scaler = autoscaler(adaptive(key="players")) | {"status": {"adaptive": [learned]}}
        return decision(scaler, fleet(0, capacity=50), counts={"players": 95}).reasons

    freed, spare = reasons(LEARNED | {"freedPerMinute": 175})[1:3]
    assert freed == "Players who leave free 175.0 slots in that time."
    assert 25 < int(spare.split()[-2]) < 60
    assert int(reasons(LEARNED)[1].split()[-2]) > 200


@pytest.mark.parametrize(("frees", "slots"), [(30, 20), (20, 20), (25, 4)])
def test_the_formula_keeps_a_random_walk_of_players_within_its_aim(frees, slots):
    """In each start-up, 32 players come and `frees` leave. A server is ordered whenever room falls below the buffer."""

    def refused(spare):
        chance, now, free, due, missed, joins = random.Random(1), 0.0, spare, [], 0, 60_000
        for _ in range(joins * (32 + frees) // 32):
            now += chance.expovariate(32 + frees)
            while due and due[0] < now:
                free, due = free + slots, due[1:]
            change = -1 if chance.random() < 32 / (32 + frees) else 1
            missed += free + change < 0
            free = max(0, free + change)
            if free + slots * len(due) < spare:
                due.append(now + 1)
        return missed / joins

    spare = slots_needed(32, 32 - frees, 32 + frees, slots, 0.005)
    assert refused(spare) < 0.005 < refused(spare // 2)


def play(demand, start, seconds, each_second):
    for second in range(start, start + seconds):
        for third in range(3):
            demand.pass_time(second + third / 3)
            demand.requested()
        for number in each_second(second):
            demand.freed(number)


def test_slots_that_are_freed_just_before_their_server_ends_count_for_nothing():
    demand = demand_of(freedPerMinute=180)
    play(demand, 0, 3600, lambda second: [1, 1, 1, -30] if second % 10 == 0 else [1, 1, 1])
    assert spare_needed(POLICY, demand) > 180


def test_the_buffer_grows_within_a_minute_when_slots_are_no_longer_freed():
    demand = demand_of(freedPerMinute=180)
    play(demand, 0, 600, lambda _: [1, 1, 1])
    assert spare_needed(POLICY, demand) < 60
    play(demand, 600, 60, lambda _: [])
    assert spare_needed(POLICY, demand) > 180


def test_a_full_fleet_does_not_take_its_turnover_for_a_balance():
    """Six players come each second and one leaves. Each freed slot is taken at once, so as many join as leave."""
    demand = demand_of(requestsPerMinute=360, freedPerMinute=60)
    for second in range(1800):
        demand.pass_time(second)
        demand.exhausted = False
        demand.freed(1)
        demand.pass_time(second + 1 / 6)
        demand.exhausted = True
        demand.requested()
    assert (demand.rate, demand.freed_rate) == pytest.approx((6, 1), rel=0.05)
