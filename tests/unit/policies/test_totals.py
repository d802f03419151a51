"""Tests what is taken from reporters that misbehave."""

from crds.conditions import to_timestamp
from crds.fleetdemand import FleetDemand
from policies.shortages.line import ReportedLine
from policies.shortages.totals import TotalsReader
from tests.support.manifests import demand

BEGAN = 1_800_000_000


def with_totals(served, since=BEGAN, created=None):
    counts = [{"seconds": seconds, "requests": requests} for seconds, requests in served.items()]
    manifest = demand(totals={"since": to_timestamp(since), "served": counts})
    manifest["metadata"]["creationTimestamp"] = created and to_timestamp(created)
    return FleetDemand.model_validate(manifest)


def counted(*reports):
    reader = TotalsReader(BEGAN)
    return [reader.advance("line", report, BEGAN + 1000, allocations=5)[0].requests for report in reports]


def test_totals_from_before_count_only_if_the_object_is_new_and_they_are_plausible():
    long_ago = BEGAN - 86_400
    assert counted(with_totals({0: 5}, long_ago, created=long_ago), with_totals({0: 7}, long_ago)) == [0, 2]
    assert counted(with_totals({0: 5}, long_ago, created=BEGAN + 900)) == [5]
    assert counted(with_totals({0: 90_000}, long_ago, created=BEGAN + 900)) == [0]


def test_a_stale_write_merged_buckets_and_an_absurd_jump_add_nothing():
    assert counted(*(with_totals({0: requests}) for requests in (10, 4, 11))) == [10, 0, 1]
    assert counted(with_totals({16: 3, 17: 3}), with_totals({20: 7})) == [6, 1]
    assert counted(*(with_totals({0: requests}) for requests in (1, 10**15 - 2, 10**15))) == [1, 0, 2]


def test_two_processes_that_write_one_object_in_turn_are_not_added_up_again_and_again():
    first, second = with_totals({0: 10}), with_totals({0: 3}, since=BEGAN + 990)
    assert sum(counted(first, second, first, second, first, second)) == 13


def test_a_count_that_lags_behind_an_allocation_is_nobody_who_gave_up():
    allocations = []
    line = ReportedLine(BEGAN, lambda moment: sum(at >= moment for at in allocations))

    def report(waiting, at):
        line.report("line", FleetDemand.model_validate(demand(at=at, waiting=waiting)), at, len(allocations))

    report(1, BEGAN + 1)
    allocations.append(BEGAN + 9)
    line.serve(1, BEGAN + 9)
    report(1, BEGAN + 9.1)
    report(0, BEGAN + 11)
    line.collect(BEGAN + 20)
    assert (line.waits.served, line.waits.gave_up) == (((8, 1),), ())
