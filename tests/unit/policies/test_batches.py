"""Requests that come in batches are not a surge, but need more room than single ones."""

import random

import pytest

from crds.fields.adaptive import AdaptivePolicy, Learned
from policies.demand import Demand
from policies.rules.adaptive import spare_needed

POLICY = AdaptivePolicy(maxReplicas=1000)
LEARNED = Learned(requestsPerMinute=60, observedSeconds=900, startupSeconds=60, startups=20, requests=50_000, missed=42)


def parties(size, seconds=7200, per_second=1.0):
    chance, now = random.Random(1), 0.0
    while (now := now + chance.expovariate(per_second / size)) < seconds:
        yield now, size


def rounds(every, lasting):
    """Holds single requests back until the end of their round, and then allocates them one by one."""
    return [((at // every + 1) * every + at % every / every * lasting, 1) for at, _ in parties(1)]


def rates_after(demand, events):
    rates = []
    demand.pass_time(0)
    for now, number in events:
        demand.pass_time(now)
        demand.requested(number)
        rates.append(demand.rate)
    return rates


@pytest.mark.parametrize("per_second", [0.01, 1, 30])
def test_single_requests_are_not_taken_for_batches(per_second):
    demand, sizes = Demand(LEARNED), set()
    for now, _ in parties(1, 5000 / per_second, per_second):
        demand.pass_time(now)
        demand.requested()
        sizes.add(demand.batches.size)
    assert sizes == {1}


@pytest.mark.parametrize(
    ("events", "variance", "most_rate"),
    [(list(parties(5)), 5, 1.3), (list(parties(50)), 50, 1.8), (rounds(30, 0), 1, 1.2), (rounds(60, 3), 1, 1.2)],
    ids=["parties of 5", "parties of 50", "rounds", "slow rounds"],
)
def test_batches_leave_the_rate_alone_and_widen_the_buffer(events, variance, most_rate):
    demand = Demand(LEARNED)
    singly = spare_needed(POLICY, demand)
    # The first long silence can't be told from a fall in demand.
    assert max(rates_after(demand, events)[len(events) // 20 :]) < most_rate
    assert demand.batches.variance == pytest.approx(variance, rel=0.4)
    assert spare_needed(POLICY, demand) > 1.2 * singly
    restored = Demand(Learned.model_validate(demand.learned("").model_dump()))
    assert spare_needed(POLICY, restored) == pytest.approx(spare_needed(POLICY, demand), rel=0.05)


def test_one_large_party_among_single_players_is_not_a_surge():
    assert max(rates_after(Demand(LEARNED), sorted([*parties(1, 600), (300.5, 50)]))) < 1.2


def test_a_surge_of_parties_is_still_followed():
    surge = [(3600 + at, size) for at, size in parties(5, 30, per_second=10)]
    assert rates_after(Demand(LEARNED), [*parties(5, 3600), *surge])[-1] > 6


def test_a_rush_that_takes_the_last_server_is_a_surge_at_once():
    demand = Demand(LEARNED.model_copy(update={"requests_per_minute": 1}))
    rates_after(demand, [(100 + index / 10, 1) for index in range(9)])
    demand.pass_time(101)
    demand.exhausted = True
    demand.requested()
    assert demand.rate > 0.5
