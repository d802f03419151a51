from math import factorial

import pytest

from crds.fields.adaptive import AdaptivePolicy, Learned
from policies.demand import Demand
from policies.rules.adaptive import _erlang_lines, spare_needed
from tests.support.decisions import decision
from tests.support.manifests import adaptive, autoscaler, fleet, servers

POLICY = AdaptivePolicy(maxReplicas=1000)
LEARNED = {
    "requestsPerMinute": 30,
    "observedSeconds": 900,
    "startupSeconds": 60,
    "startups": 20,
    "requests": 50_000,
    "missed": 42.5,
}


def steady(demand, start, seconds, per_second):
    for index in range(round(seconds * per_second)):
        demand.pass_time(start + index / per_second)
        demand.requested()


@pytest.mark.parametrize("load", [1, 4, 25, 400])
def test_erlang_lines_agree_with_the_formula(load):
    def loss(lines):
        terms = [load**k * factorial(lines) // factorial(k) for k in range(lines + 1)]
        return terms[-1] / sum(terms)

    lines = int(_erlang_lines(round(40 * load**0.5), -69))  # An aim of e**-6.9, about 0.1%.
    assert loss(lines) > 0.001008 > loss(lines + 1)


def test_what_if_explains_the_answer_from_what_status_holds():
    scaler = autoscaler(adaptive()) | {"status": {"adaptive": [LEARNED]}}
    row = decision(scaler, fleet(0), *servers(100, "Allocated"), *servers(1))
    assert row.reasons == [
        "Requests come at 30.0 a minute, and a server starts in 60 s: 30.0 arrive meanwhile.",
        "Serving 99.9% of them takes 49 spare.",
        "100 in use + a buffer of 49 = 149.",
    ]


@pytest.mark.parametrize("status", [{}, {"adaptive": [{"requestsPerMinute": -1}]}, {"adaptive": 5}])
def test_with_nothing_learned_it_says_that_it_guesses(status):
    row = decision(autoscaler(adaptive(maxReplicas=105)) | {"status": status}, allocated=100)
    assert row.reasons[0].count("a guess so far") == 2
    assert (row.desired_replicas, row.limit) == (105, "Maximum")


def test_it_does_not_shrink_on_a_guess():
    assert decision(autoscaler(adaptive()), fleet(300), *servers(300)).desired_replicas == 300
    assert decision(autoscaler(adaptive()) | {"status": {"adaptive": [LEARNED]}}, fleet(300), *servers(300)).remove


def test_on_a_key_it_keeps_slots_spare():
    scaler = autoscaler(adaptive(key="players")) | {"status": {"adaptive": [LEARNED | {"key": "players"}]}}
    assert decision(scaler, fleet(0, capacity=10), counts={"players": 95}).desired_replicas == 15  # 5 + 50 free.
    assert 'no counter or list "rooms"' in decision(autoscaler(adaptive(key="rooms")), fleet(0, capacity=10)).error


def test_it_measures_rate_and_start_up_and_keeps_them_through_status():
    demand = Demand.guessed(0)
    steady(demand, 0, 1800, 0.5)
    for seconds in (100, 140):
        demand.started(seconds)
    restored = Demand(Learned.model_validate(demand.learned("").model_dump()))
    assert (restored.rate, restored.startup) == (pytest.approx(0.5, rel=0.02), 120)
    assert abs(spare_needed(POLICY, restored) - spare_needed(POLICY, demand)) <= 1


def test_it_follows_a_surge_within_seconds_and_lets_go_in_the_quiet():
    demand = Demand(Learned.model_validate(LEARNED))
    calm = spare_needed(POLICY, demand)
    steady(demand, 0, 5, 5)
    assert spare_needed(POLICY, demand) > 3 * calm
    for now in range(30, 1800, 30):
        demand.pass_time(now)
    assert spare_needed(POLICY, demand) <= 4


def test_running_dry_grows_the_buffer_although_no_request_is_seen():
    demand = Demand(Learned.model_validate(LEARNED))
    sizes = [spare_needed(POLICY, demand)]
    demand.exhausted = True
    for now in (0, 120):
        demand.pass_time(now)
        sizes.append(spare_needed(POLICY, demand))
    assert sizes[0] < sizes[1] < sizes[2]
    assert demand.rate == pytest.approx(0.5, rel=0.01)


def test_servers_that_waited_out_an_outage_barely_move_the_start_up_time():
    demand = Demand(Learned.model_validate(LEARNED))
    for _ in range(5):
        demand.started(7200)
    assert 60 < demand.startup < 100
