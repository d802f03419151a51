"""A pool takes nothing from an autoscaler that is paused or failing, and gives it nothing beyond the budget."""

import pytest

from autoscaler import load_objects, what_if
from tests.support.manifests import autoscaler, buffer, counter, fleet, largest, pool


def desired(policy, size, paused):
    scaler = autoscaler(policy)
    scaler["metadata"]["annotations"] = {"fleetscale.dev/paused": paused}
    other = fleet(2, "other"), autoscaler(buffer(8), "other", fleetName="other")
    rows = what_if(load_objects([pool(maxServers=10), fleet(size), scaler, *other])).decisions
    return next(row.desired_replicas for row in rows if row.name == "scaler")


@pytest.mark.parametrize("paused", ["scale-up", "scale-down", "true"])
@pytest.mark.parametrize("spare", [8, 12])
def test_a_paused_autoscaler_keeps_its_servers(paused, spare):
    assert desired(buffer(spare), 8, paused) == 8


def test_its_own_policy_may_still_shrink_it():
    assert desired(buffer(7), 8, "scale-up") == 7


def test_growth_stays_within_the_budget_while_it_is_paused_or_failing():
    assert desired(buffer(30), 2, "scale-down") <= 8
    assert 2 < desired(largest(good=buffer(30), bad=counter(5, key="absent")), 2, "false") <= 8
