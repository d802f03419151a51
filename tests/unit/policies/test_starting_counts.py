"""A server is judged by the counts that it started with, whatever the template says since."""

import json

import pytest

from autoscaler import load_objects
from autoscaler.platforms.starts import with_stored_starts
from crds.fleetautoscaler import TargetId
from policies.rollout.plan import plan_set
from tests.support.decisions import decision, set_pass
from tests.support.manifests import autoscaler, buffer, child, counter, fleet, game_set, server, set_autoscaler, slots
from tests.support.workloads import (
    PLAYERS,
    carrier_server,
    clone_set,
    deployment,
    kruise_server,
    kruise_set,
    pod,
    pod_set,
    scaling,
    squad,
)

STARTS_AT_2 = {"annotations": {PLAYERS: "2/10"}}


def starting_at(count, target):
    target["spec"]["template"]["spec"] |= slots(count, 10)
    return target


def started_at(count, manifest):
    manifest["spec"] = manifest["spec"] | slots(count, 10)
    return manifest


def old_children(start, **counts):
    return [started_at(start, child(name, revision="old", count=n, capacity=10)) for name, n in counts.items()]


@pytest.mark.parametrize("scalers", [[], [set_autoscaler(counter(5))], [set_autoscaler(buffer(3))]])
def test_a_release_that_raises_the_start_spares_old_servers_with_players(scalers):
    target = starting_at(2, game_set(3, strategy={"type": "Recreate"}))
    assert set_pass(*scalers, target, *old_children(0, a=1, b=2, c=0)).remove == ["c"]


def test_a_release_that_lowers_the_start_replaces_old_servers_that_are_empty():
    target = starting_at(0, game_set(2, strategy={"type": "Recreate"}))
    assert set_pass(set_autoscaler(counter(5)), target, *old_children(2, a=2, b=3)).remove == ["a"]


def test_an_old_server_that_does_not_show_its_start_counts_from_0():
    target = starting_at(2, game_set(2, strategy={"type": "Recreate"}))
    members = child("a", revision="old", count=2, capacity=10), child("b", revision="old", capacity=10)
    assert set_pass(set_autoscaler(counter(5)), target, *members).remove == ["b"]


def test_a_fleet_does_not_shrink_over_players_that_its_new_template_would_hide():
    members = [started_at(0, server(name, count=count, capacity=10)) for name, count in (("a", 0), ("b", 2), ("c", 1))]
    assert decision(autoscaler(counter(5)), starting_at(2, fleet(3)), *members).remove == ["a"]


def replica_set(revision, start):
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "game", "controller": True}
    return {
        "apiVersion": "apps/v1",
        "kind": "ReplicaSet",
        "metadata": {"name": f"game-{revision}", "ownerReferences": [owner]},
        "spec": {"replicas": 3, "template": {"metadata": {"annotations": {PLAYERS: f"{start}/10"}}}},
    }


@pytest.mark.parametrize(("start", "removed"), [(0, []), (2, ["a", "b"])])
def test_a_deployments_pod_started_as_its_replica_set_says(start, removed):
    target = deployment(3)
    target["spec"]["template"]["metadata"] = STARTS_AT_2
    pods = [pod(name, annotations={PLAYERS: "2/10"}) for name in "abc"]
    assert decision(scaling(target, counter(5)), target, replica_set("abc", start), *pods).remove == removed


def test_a_clone_sets_pod_has_the_templates_start_only_if_it_is_updated():
    target = clone_set(3) | {"status": {"replicas": 3, "updatedReplicas": 1, "updateRevision": "game-new"}}
    target["spec"]["template"]["metadata"] = STARTS_AT_2
    pods = [
        pod(name, of="CloneSet", labels={"pod-template-hash": revision}, annotations={PLAYERS: "2/10"})
        for name, revision in (("a", "old"), ("b", "old"), ("c", "new"))
    ]
    assert decision(scaling(target, counter(5)), target, *pods).remove == ["c"]


@pytest.mark.parametrize(("updated", "removed"), [(2, 0), (3, 2)])
@pytest.mark.parametrize("platform", ["OpenKruiseGame", "Carrier"])
def test_the_templates_start_applies_once_every_server_is_updated(platform, updated, removed):
    if platform == "Carrier":
        target, field, members = squad(3), "template", [carrier_server(name) for name in "abc"]
    else:
        target, field, members = kruise_set(3), "gameServerTemplate", [kruise_server(number) for number in range(3)]
    target["spec"][field]["metadata"] = STARTS_AT_2
    target["status"] = {"replicas": 3, "currentReplicas": 3, "updatedReplicas": updated}
    for member in members:
        member["metadata"] |= STARTS_AT_2
    assert len(decision(scaling(target, counter(5)), target, *members).remove) == removed


def test_assumed_servers_start_as_the_template_does():
    target = deployment(3)
    target["spec"]["template"]["metadata"] = STARTS_AT_2
    assert decision(scaling(target, buffer(1)), target).desired_replicas == 1


def old_pod(name, players, start=None):
    annotations = {PLAYERS: f"{players}/10"} | ({} if start is None else {"fleetscale.dev/start": start})
    return pod(name, of="GameServerSet", labels={"fleetscale.dev/revision": "old"}, annotations=annotations)


def test_a_pod_of_our_set_says_what_it_started_with_or_else_counts_from_0():
    target = pod_set(5, strategy={"type": "Recreate"})
    target["spec"]["template"]["metadata"] = {"annotations": {PLAYERS: "5/10"}}
    start = json.dumps({PLAYERS: "2/10"})
    pods = old_pod("a", 2, start), old_pod("b", 3, start), old_pod("c", 2), old_pod("d", 2, "{"), old_pod("e", 0)
    assert set_pass(scaling(target, counter(30)), target, *pods).remove == ["a", "e"]


def test_a_pod_that_does_not_say_started_as_its_stored_revision_does():
    inventory = load_objects([pod_set(2, strategy={"type": "Recreate"}), old_pod("a", 2), old_pod("b", 3)])
    snapshot = inventory.snapshot(inventory.target(TargetId.our_set("default", "game")))
    plan = plan_set(with_stored_starts(snapshot, {"old": {"metadata": STARTS_AT_2}}), now=0)
    assert [victim.server.name for victim in plan.victims] == ["a"]
