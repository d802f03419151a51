"""Servers of a workload that will take no more players are replaced, also at the maximum."""

from datetime import UTC, datetime

import pytest

from tests.support.decisions import decision
from tests.support.manifests import buffer, counter, pool
from tests.support.workloads import clone_set, deployment, kruise_server, kruise_set, pod, scaling

NOW = datetime(2026, 1, 5, 12, tzinfo=UTC)
SPENT = {"fleetscale.dev/ops-state": "WaitToBeDeleted"}
IN_USE = [kruise_server(0, "Allocated"), kruise_server(1, "Allocated")]


def outcome(target, policy, *objects, **spec):
    row = decision(target, scaling(target, policy, **spec), *objects, at=NOW)
    return row.desired_replicas, sorted(row.remove)


def no_address(ordinal, created="2026-01-05T00:00:00Z", **settings):
    manifest = kruise_server(ordinal, **settings)
    manifest["metadata"]["creationTimestamp"] = created
    manifest["status"]["networkStatus"] = {"networkType": "Kubernetes-HostPort", "currentNetworkState": "NotReady"}
    return manifest


@pytest.mark.parametrize(
    ("others", "spec"),
    [([], {"maxReplicas": 4}), ([], {"minReplicas": 4, "maxReplicas": 4}), ([pool(maxServers=4)], {})],
)
def test_at_the_maximum_the_spent_ones_go_first(others, spec):
    spent = kruise_server(2, "WaitToBeDeleted"), kruise_server(3, "WaitToBeDeleted")
    assert outcome(kruise_set(4), buffer(2), *IN_USE, *spent, *others, **spec) == (2, ["game-2", "game-3"])


def test_below_the_maximum_their_replacements_come_first():
    spent = kruise_server(2, "WaitToBeDeleted"), kruise_server(3, "WaitToBeDeleted")
    assert outcome(kruise_set(4), buffer(2), *IN_USE, *spent, maxReplicas=5) == (5, [])


def test_one_that_still_has_players_stays():
    spent = kruise_server(2, "WaitToBeDeleted", players="1/10"), kruise_server(3, "WaitToBeDeleted")
    assert outcome(kruise_set(4), buffer(2), *IN_USE, *spent, maxReplicas=4) == (3, ["game-3"])


@pytest.mark.parametrize("target", [deployment(3), clone_set(3)], ids=lambda target: target["kind"])
def test_spent_pods_go_too(target):
    kind = target["kind"]
    pods = pod("a", "Allocated", of=kind), pod("b", of=kind), pod("c", of=kind, annotations=SPENT)
    assert outcome(target, buffer(2), *pods, maxReplicas=3) == (2, ["c"])


def test_it_does_not_grow_back_before_the_controller_has_removed_them():
    fence = {"fleetscale.dev/restore": "null", "controller.kubernetes.io/pod-deletion-cost": str(-(2**31))}
    fenced = pod("c", labels={"fleetscale.dev/draining": "true"}, annotations=SPENT | fence)
    staying = pod("a", "Allocated"), pod("b")
    assert outcome(deployment(2), buffer(2), *staying, fenced, maxReplicas=3) == (2, [])
    assert outcome(deployment(2), buffer(2), *staying, maxReplicas=3) == (3, [])


def test_servers_with_no_address_go_first():
    spares = no_address(2), no_address(3), kruise_server(4), kruise_server(5)
    assert outcome(kruise_set(6), buffer(2), *IN_USE, *spares) == (4, ["game-2", "game-3"])


@pytest.mark.parametrize(("spec", "expected"), [({}, (6, [])), ({"maxReplicas": 4}, (2, ["game-2", "game-3"]))])
def test_they_are_not_spare(spec, expected):
    assert outcome(kruise_set(4), buffer(2), *IN_USE, no_address(2), no_address(3), **spec) == expected


def test_a_new_one_is_given_time_to_get_its_address():
    new = no_address(2, created="2026-01-05T11:58:00Z")
    assert outcome(kruise_set(3), buffer(1), *IN_USE, new) == (3, [])
    assert outcome(kruise_set(4), buffer(1), *IN_USE, new, kruise_server(3)) == (3, ["game-2"])


def test_one_in_use_stays_and_its_free_slots_are_not_spare():
    assert outcome(kruise_set(1), counter(5), no_address(0, ops_state="Allocated", players="1/10")) == (2, [])
