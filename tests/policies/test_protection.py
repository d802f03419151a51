import pytest

from autoscaler import load_objects, validate
from tests.support.decisions import decision, set_pass
from tests.support.manifests import (
    AGONES_KIND,
    autoscaler,
    buffer,
    child,
    counter,
    fleet,
    game_set,
    server,
    set_autoscaler,
)


def lobby(*counts, state="Ready", **settings):
    return [server(f"s{index}", state, count=count, capacity=10, **settings) for index, count in enumerate(counts)]


def test_a_fleet_shrinks_only_as_far_as_its_first_occupied_server():
    row = decision(autoscaler(counter(5)), fleet(4, capacity=10), *lobby(0, 3, 0, 0))
    assert (row.desired_replicas, row.remove, row.limited) == (3, ["s0"], False)
    assert "protectOccupied holds it at 3: Agones could remove s1 next" in row.reasons[-1]


def test_protection_outranks_a_maximum():
    row = decision(autoscaler(counter(5), maxReplicas=1), fleet(3, capacity=10), *lobby(3, 0, 0))
    assert (row.desired_replicas, row.remove) == (3, [])


def test_without_protection_the_players_who_would_be_dropped_are_named():
    for scaler in (
        autoscaler(counter(5), api_version=AGONES_KIND),
        autoscaler(counter(5), scaleDown={"protectOccupied": False}),
    ):
        row = decision(scaler, fleet(4, capacity=10, status={"replicas": 4}), *lobby(0, 3, 0, 0))
        assert row.remove == ["s0", "s1", "s2"]
        assert 'drops the players on 1 occupied server: s1 (counter "players" at 3)' in row.warnings[-1]


def test_occupied_means_above_the_template():
    target = fleet(4, capacity=10)
    target["spec"]["template"]["spec"]["counters"]["players"]["count"] = 2
    assert decision(autoscaler(counter(5)), target, *lobby(2, 1, 3, 2)).remove == ["s0", "s1"]


def test_a_fleet_in_mid_rollout_does_not_shrink_while_any_candidate_is_occupied():
    def members(last_count):
        old = lobby(0, 0, labels={"agones.dev/gameserverset": "old"})
        return [*old, server("z", count=last_count, capacity=10, labels={"agones.dev/gameserverset": "new"})]

    held = decision(autoscaler(counter(5)), fleet(3, capacity=10), *members(1))
    assert (held.desired_replicas, held.remove) == (3, [])
    assert "mid-rollout" in held.reasons[-1]
    assert decision(autoscaler(counter(5)), fleet(3, capacity=10), *members(0)).desired_replicas == 1


def test_servers_that_tie_with_an_occupied_one_are_not_counted_on_to_go_first():
    oldest = server("z", capacity=10, creationTimestamp="2026-01-01T00:00:00Z")
    tied = lobby(0, 0, 4, 0, creationTimestamp="2026-01-02T00:00:00Z")
    row = decision(autoscaler(counter(5)), fleet(5, capacity=10, scheduling="Distributed"), oldest, *tied)
    assert row.remove == ["z"]


def test_a_broken_server_is_not_protected_and_does_not_shield_an_occupied_one():
    broken = server("a", "Unhealthy", count=5, capacity=10)
    row = decision(autoscaler(counter(5)), fleet(5, capacity=10), broken, *lobby(0, 3, 0, 0))
    assert (row.desired_replicas, row.remove) == (3, ["a", "s0"])


@pytest.mark.parametrize(
    ("target", "scaling", "member"), [(fleet, autoscaler, server), (game_set, set_autoscaler, child)]
)
def test_under_a_buffer_an_occupied_server_draws_a_warning_and_occupied_keys_spares_it(target, scaling, member):
    objects = [
        target(3, capacity=10),
        *(member(n, count=c, capacity=10) for n, c in zip("abc", (0, 7, 0), strict=True)),
    ]
    row = decision(scaling(buffer(1)), *objects)
    assert row.remove == ["a", "b"]
    assert 'b (counter "players" at 7)' in row.warnings[-1]
    assert "scaleDown.occupiedKeys" in row.warnings[-1]
    row = decision(scaling(buffer(1), scaleDown={"occupiedKeys": ["players"], "protectOccupied": False}), *objects)
    assert row.remove == (["a"] if target is fleet else ["a", "c"])
    assert "players" not in str(row.warnings)


def test_a_set_with_no_autoscaler_warns_of_the_players_that_it_would_drop():
    assert "a (counter" in set_pass(game_set(0, capacity=10), child("a", count=7, capacity=10)).warnings[-1]


def test_an_occupied_key_that_the_template_lacks_is_named():
    scaler = autoscaler(buffer(1), scaleDown={"occupiedKeys": ["player"]})
    (row,) = validate(load_objects([scaler, fleet(capacity=10)])).results
    assert 'no counter or list "player"' in row.warnings[-1]
