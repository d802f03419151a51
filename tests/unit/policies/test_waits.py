"""Tests the histogram of waits."""

import random
from math import ceil

from crds.fleetdemand import MAX_WAIT_COUNTS
from policies.shortages.waits import Waits, bucket_of


def test_waits_are_rounded_up_into_a_bounded_number_of_buckets():
    assert [bucket_of(seconds) for seconds in (-3, 0, 0.001, 16.2, 100, 101, 1e12)] == [0, 0, 1, 17, 100, 105, 86_400]
    buckets = {bucket_of(seconds) for seconds in range(4000)} | {bucket_of(s) for s in range(0, 90_000, 100)}
    assert len(buckets) == 191 <= MAX_WAIT_COUNTS  # So a FleetDemand can hold any histogram.
    assert all(bucket_of(bucket) == bucket for bucket in buckets)


def test_quantiles_are_those_of_the_sorted_waits_with_those_who_gave_up():
    rng = random.Random(1)
    for size in range(1, 60):
        waits = [rng.randrange(90) for _ in range(size)]
        histogram = Waits.of([(wait, 1) for wait in waits[::2]], [(wait, 1) for wait in waits[1::2]])
        for percent in (50, 95, 100):
            assert histogram.quantile(percent) == sorted(waits)[ceil(size * percent / 100) - 1]


def test_histograms_add_up_and_give_what_came_since_an_earlier_one():
    earlier = Waits.of([(0, 900), (17, 3)])
    more = Waits.of([(0, 5), (20, 1)], [(45, 2)])
    assert (earlier + more) - earlier == more
    assert not earlier - (earlier + more)
    assert more.figures().model_dump() == {
        "requests": 8,
        "waited": 3,
        "gaveUp": 2,
        "medianSeconds": 0,
        "p95Seconds": 45,
        "longestSeconds": 45,
        "derived": False,
    }
