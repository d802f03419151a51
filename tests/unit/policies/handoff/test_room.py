"""Replicas have to cover every server that the platform counts, and every one that it is about to create."""

import pytest

from autoscaler import load_objects
from autoscaler.callouts.rounds import scale_request
from policies.rules.replies import Question
from tests.support.decisions import decision
from tests.support.manifests import buffer, prometheus, webhook
from tests.support.workloads import carrier_server, clone_set, deployment, pod, scaling, squad

EXCLUDING = "apps.kruise.io/cloneset-scaling-exclude-preparing-delete"
HOOKED = {"lifecycle.apps.kruise.io/state": "PreparingDelete"}
CLONES = [
    *(pod(f"busy-{n}", "Allocated", of="CloneSet") for n in range(5)),
    *(pod(f"hooked-{n}", of="CloneSet", labels=HOOKED) for n in range(4)),
]


@pytest.mark.parametrize(
    ("labels", "scale_strategy", "size"),
    [
        ({}, {}, 12),
        ({}, {"podsToDelete": ["hooked-0"]}, 12),
        ({EXCLUDING: "true"}, {}, 8),
        ({}, {"excludePreparingDelete": True}, 8),
    ],
)
def test_a_clone_set_counts_pods_that_wait_for_their_hook_unless_told_not_to(labels, scale_strategy, size):
    target = clone_set(5, scaleStrategy=scale_strategy)
    target["metadata"]["labels"] = labels
    assert decision(target, scaling(target, buffer(3)), *CLONES).desired_replicas == size


DRAINING = [
    *(carrier_server(f"busy-{n}", in_use=True) for n in range(5)),
    *(carrier_server(f"draining-{n}", draining=True) for n in range(5)),
]


@pytest.mark.parametrize(
    ("policy", "answer", "size"), [(webhook(), 10, 15), (prometheus("x"), 40, 15), (webhook(), "keep", 10)]
)
def test_a_callouts_answer_gets_room_for_draining_servers(policy, answer, size):
    assert decision(squad(10), scaling(squad(10), policy), *DRAINING, answers={"*": answer}).desired_replicas == size


def test_a_callout_is_not_told_of_the_servers_that_room_is_added_for():
    inventory = load_objects([squad(10), scaling(squad(10), webhook()), *DRAINING])
    snapshot = inventory.snapshot(inventory.target(inventory.autoscalers[0].model.target))
    assert scale_request(snapshot.target, Question.about(snapshot), None).status.replicas == 5


def child_set(target, kind, name, replicas, *, generation=1, reported=None, **spec):
    owner = {"apiVersion": target["apiVersion"], "kind": target["kind"], "name": "game", "controller": True}
    return {
        "apiVersion": target["apiVersion"],
        "kind": kind,
        "metadata": {"name": name, "generation": generation, "ownerReferences": [owner]},
        "spec": {"replicas": replicas} | spec,
        "status": {"replicas": replicas if reported is None else reported, "observedGeneration": 1},
    }


@pytest.mark.parametrize(("on_the_set", "size"), [(False, 13), (True, 8)])
def test_carrier_goes_by_what_its_active_set_excludes(on_the_set, size):
    target = squad(7, excludeConstraints=not on_the_set)
    sets = [
        child_set(target, "GameServerSet", "game-abc", 7, excludeConstraints=on_the_set),
        child_set(target, "GameServerSet", "game-old", 0, excludeConstraints=not on_the_set),
    ]
    assert decision(target, scaling(target, buffer(3)), *DRAINING, *sets).desired_replicas == size


PODS = [pod(name) for name in "abcd"]


@pytest.mark.parametrize(
    ("replica_set", "size"),
    [({"replicas": 4}, 1), ({"replicas": 4, "generation": 2}, 4), ({"replicas": 2}, 4)],
    ids=["at rest", "still at work", "on an older count"],
)
def test_a_deployment_shrinks_only_once_its_replica_set_is_at_rest(replica_set, size):
    child = child_set(deployment(4), "ReplicaSet", "game-abc", **replica_set)
    assert decision(deployment(4), scaling(deployment(4), buffer(1)), *PODS, child).desired_replicas == size


@pytest.mark.parametrize(("wanted", "size", "removed"), [(1, 7, 3), (6, 10, 0)])
def test_replicas_fall_by_no_more_than_the_victims_while_pods_are_being_created(wanted, size, removed):
    row = decision(deployment(10), scaling(deployment(10), buffer(wanted)), *PODS)
    assert (row.desired_replicas, len(row.remove)) == (size, removed)
    assert "has yet to create 6 servers" in row.reasons[-1]


def test_pods_that_a_quota_refuses_are_not_waited_for():
    target = deployment(5000) | {"status": {"conditions": [{"type": "ReplicaFailure", "status": "True"}]}}
    row = decision(target, scaling(target, buffer(3)), *PODS)
    assert (row.desired_replicas, row.remove) == (3, ["a"])
