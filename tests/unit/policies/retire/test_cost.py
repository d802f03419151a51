"""The work of every rule of `retire` grows in proportion to the servers. It is counted in calls, and not timed."""

import sys

import pytest

from autoscaler import load_objects, what_if
from tests.support.lobbies import NOW
from tests.support.retiring_fleets import RULES, retiring_fleet


def work_of(manifests):
    """Returns the calls that what-if makes, each turn of a generator among them, and the writes that it plans."""
    inventory, calls = load_objects(manifests), 0

    def count(*_):
        nonlocal calls
        calls += 1

    sys.setprofile(count)
    try:
        (row,) = what_if(inventory, at=NOW).decisions
    finally:
        sys.setprofile(None)
    return calls, len(row.cordon) + len(row.remove)


@pytest.mark.parametrize("on_a_set", [False, True], ids=["Fleet", "set"])
@pytest.mark.parametrize("rule", RULES)
def test_five_times_the_servers_take_five_times_the_work(rule, on_a_set):
    few_calls, few_writes = work_of(retiring_fleet(100, rule, on_a_set=on_a_set))
    many_calls, many_writes = work_of(retiring_fleet(500, rule, on_a_set=on_a_set))
    assert many_writes >= 4 * few_writes > 0
    assert many_calls <= 5.3 * few_calls
