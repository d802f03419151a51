"""Spare room is judged in the unit that the policy keeps spare, and only where a request could get it."""

import pytest

from autoscaler import load_objects
from policies.model.room import spare_room
from policies.shortages.units import units_of
from tests.support import manifests as make
from tests.support.manifests import adaptive, buffer, chain, child, counter, largest, schedule, webhook

MATCH = child("match", "Allocated", count=4, capacity=10)
HALF_PAST_MIDNIGHT = 20_000 * 86400 + 1800


def room(policy, *servers):
    inventory = load_objects([make.set_autoscaler(policy), make.game_set(1, capacity=10), *servers])
    scaler = inventory.autoscalers[0].model
    snapshot = inventory.snapshot(inventory.target(scaler.target))
    units = units_of([scaler.spec.policy], snapshot.target.template, HALF_PAST_MIDNIGHT)
    return {unit.kind: free for unit, free in spare_room(snapshot.members, units).items()}


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        (buffer(2), {"Server": 0}),
        (adaptive(), {"Server": 0}),
        (adaptive(key="players"), {"Counter": 6}),
        (make.list_policy(5), {"List": 6}),
        (largest(a=buffer(2), b=counter(5)), {"Server": 0, "Counter": 6}),
        (chain(hook=webhook(), fallback=buffer(2)), {"Server": 0}),
        (chain(event=schedule(buffer(2), "0 0 * * *", "1h"), rest=counter(5)), {"Server": 0}),
        (chain(event=schedule(buffer(2), "0 9 * * *", "1h"), rest=counter(5)), {"Counter": 6}),
        (webhook(), {"Any": 1}),
    ],
)
def test_the_policy_that_applies_sets_the_unit(policy, expected):
    assert room(policy, MATCH) == expected


@pytest.mark.parametrize(
    ("state", "steer", "servers", "slots"),
    [
        ("Ready", None, 1, 16),
        ("Scheduled", None, 0, 6),
        ("Reserved", None, 0, 6),
        ("Unhealthy", None, 0, 6),
        ("Ready", {"ops-state": "Maintaining"}, 0, 6),
        ("Allocated", {"ops-state": "WaitToBeDeleted"}, 0, 6),
    ],
)
def test_only_servers_that_take_players_have_room(state, steer, servers, slots):
    other = child("other", state, capacity=10, steer=steer)
    assert room(largest(a=buffer(2), b=counter(5)), MATCH, other) == {"Server": servers, "Counter": slots}
