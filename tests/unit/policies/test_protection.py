import pytest

from autoscaler import load_objects, validate
from tests.support.decisions import decision, set_pass
from tests.support.manifests import (
    AGONES_KIND,
    adaptive,
    autoscaler,
    buffer,
    child,
    counter,
    fleet,
    game_set,
    server,
    set_autoscaler,
    slots,
    webhook,
)
from tests.support.workloads import PLAYERS, clone_set, deployment, pod, pod_set
from tests.support.workloads import scaling as workload_autoscaler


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
    target["spec"]["template"]["spec"] |= slots(2, 10)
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


ON_BOTH = pytest.mark.parametrize(
    ("target", "scaling", "member"), [(fleet, autoscaler, server), (game_set, set_autoscaler, child)]
)


def with_counters(manifest, **counts):
    manifest["status"]["counters"] = {name: {"count": count, "capacity": 10} for name, count in counts.items()}
    return manifest


@ON_BOTH
@pytest.mark.parametrize("policy", [buffer(1), webhook()])
@pytest.mark.parametrize(
    "status",
    [
        {"counters": {"players": {"count": 7, "capacity": 10}}},
        {"lists": {"rooms": {"values": ["a"], "capacity": 10}}},
        {"players": {"count": 3, "capacity": 10}},
    ],
)
def test_any_counter_list_or_tracked_player_protects_with_no_setting(target, scaling, member, policy, status):
    members = [member(name) for name in "abc"]
    members[1]["status"] |= status
    answers = {"answers": {"*": 1}} if policy["type"] == "Webhook" else {}
    row = decision(scaling(policy), target(3), *members, **answers)
    assert row.remove == (["a"] if target is fleet else ["a", "c"])


@ON_BOTH
def test_a_counter_that_the_policy_does_not_name_protects_too(target, scaling, member):
    members = [with_counters(member(name), players=0, watchers=int(name == "a")) for name in "abc"]
    row = decision(scaling(counter(5)), target(3, capacity=10), *members)
    assert row.remove == ([] if target is fleet else ["b", "c"])


@ON_BOTH
@pytest.mark.parametrize("protects", [True, False])
def test_occupied_keys_narrows_what_protects(target, scaling, member, protects):
    members = [with_counters(member(name), players=7 * (name == "b"), maps=3) for name in "abc"]
    scaler = scaling(buffer(1), scaleDown={"occupiedKeys": ["players"], "protectOccupied": protects})
    row = decision(scaler, target(3), *members)
    assert (row.error, row.remove) == (None, ["a"] if target is fleet else ["a", "c"])
    assert "players" not in str(row.warnings)


@ON_BOTH
@pytest.mark.parametrize("names", [["player"], ["player", "maps"]])
def test_a_key_that_no_server_has_is_an_error_that_stops_only_shrinking(target, scaling, member, names):
    members = [with_counters(member(name), players=7, maps=0) for name in "abc"]
    for size, desired in ((1, 3), (5, 5)):
        row = decision(scaling(buffer(size), scaleDown={"occupiedKeys": names}), target(3), *members)
        assert (row.desired_replicas, row.remove) == (desired, [])
        assert 'occupiedKeys names "player", which no server has' in row.error


def test_a_release_that_renames_the_counter_spares_the_players_of_the_old_one():
    old = [with_counters(child(name, revision="old"), users=count) for name, count in (("a", 4), ("b", 0))]
    scaler = set_autoscaler(buffer(1), scaleDown={"occupiedKeys": ["players"]})
    assert set_pass(scaler, game_set(2, capacity=10, strategy={"type": "Recreate"}), *old).remove == ["b"]


@pytest.mark.parametrize("scalers", [[], [set_autoscaler(buffer(1), mode="Advise")]])
def test_a_set_with_no_acting_autoscaler_spares_occupied_servers(scalers):
    members = child("a", count=7, capacity=10), child("b", capacity=10)
    assert set_pass(*scalers, game_set(0, capacity=10), *members).remove == ["b"]


@pytest.mark.parametrize("target", [deployment(3), clone_set(3), pod_set(3)], ids=lambda target: target["kind"])
def test_a_pod_with_players_is_spared_under_a_buffer(target):
    pods = [pod(name, of=target["kind"], annotations={PLAYERS: "4/10"} if name == "a" else {}) for name in "abc"]
    assert decision(workload_autoscaler(target, buffer(1)), target, *pods).remove == ["b", "c"]


def test_adaptive_does_not_grow_for_a_counter_that_every_server_raises():
    def desired(maps):
        members = [with_counters(child(name), maps=maps) for name in "abcdef"]
        return decision(set_autoscaler(adaptive()), game_set(6), *members).desired_replicas

    assert desired(maps=3) == desired(maps=0)


def test_an_occupied_key_that_the_template_lacks_is_named():
    scaler = autoscaler(buffer(1), scaleDown={"occupiedKeys": ["player"]})
    (row,) = validate(load_objects([scaler, fleet(capacity=10)])).results
    assert 'no counter or list "player"' in row.warnings[-1]
