"""The dry run on a real API server."""

import asyncio
import time

import autoscaler as api
from autoscaler import load_cluster, load_objects, order, validate, what_if
from autoscaler.kube.resources import Resource
from autoscaler.sandbox.process import free_ports
from tests.support.manifests import (
    AGONES_KIND,
    autoscaler,
    buffer,
    counter,
    demand,
    fleet,
    server,
    servers,
)
from tests.support.proxy import proxy_to

RBAC = "rbac.authorization.k8s.io/v1"


async def test_all_three_read_the_cluster_and_write_nothing(plane, space, tmp_path):
    await space.create(autoscaler(buffer(1)), fleet(3), server("a", node="live-a"), *servers(2, node="live-b"))
    async with proxy_to(plane, tmp_path / "kubeconfig") as proxy:
        inventory = await asyncio.to_thread(load_cluster, kubeconfig=proxy.kubeconfig, namespace=space.name)
    (row,) = what_if(inventory).decisions
    assert (row.desired_replicas, row.remove, row.freed_nodes) == (1, ["a", "ready-live-b-000"], ["live-a"])
    assert order(inventory).orders[0].order == ["a", "ready-live-b-000", "ready-live-b-001"]
    assert [(row.valid, row.warnings) for row in validate(inventory).results] == [(True, [])]
    assert proxy.requests
    assert proxy.writes == []


async def test_the_command_uses_the_current_kubeconfig(plane, space, cli, monkeypatch):
    await space.create(autoscaler(buffer(4)), fleet())
    monkeypatch.setenv("KUBECONFIG", str(plane.kubeconfig))
    result = cli("what-if", f"{space.name}/scaler", "-o", "json")
    assert (result.exit_code, result.json["decisions"][0]["desiredReplicas"]) == (0, 4)


async def test_with_access_to_one_namespace_the_order_is_only_approximate(plane, space, cli, tmp_path):
    rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["list"]}]
    binding = {
        "roleRef": {"kind": "Role", "name": "reader"},
        "subjects": [{"kind": "ServiceAccount", "name": "reader"}],
    }
    named = {"metadata": {"name": "reader"}}
    await space.create(
        named | {"apiVersion": "v1", "kind": "ServiceAccount"},
        named | {"apiVersion": RBAC, "kind": "Role", "rules": rules},
        named | {"apiVersion": RBAC, "kind": "RoleBinding"} | binding,
        autoscaler(counter(5)),
        fleet(3, capacity=10),
        *servers(2, capacity=10),
        server("z", count=1, capacity=10),
    )
    token = await space.client.create(Resource("v1", "serviceaccounts").path(space.name, "reader", "token"), {})
    kubeconfig = plane.write_kubeconfig(tmp_path / "kubeconfig", {"token": token["status"]["token"]})
    refused = cli("what-if", "--kubeconfig", kubeconfig)
    assert (refused.exit_code, "use -n" in refused.stderr) == (2, True)
    (row,) = cli("what-if", "--kubeconfig", kubeconfig, "-n", space.name, "-o", "json").json["decisions"]
    assert row["desiredReplicas"] == 3
    assert "other namespaces can't be seen" in row["reasons"][-1]


async def test_it_counts_the_clusters_demands_and_says_so_if_it_may_not_read_them(plane, space, cli, tmp_path):
    resources = ["fleetautoscalers", "fleets", "gameservers", "gameserversets"]
    binding = {"roleRef": {"kind": "Role", "name": "old"}, "subjects": [{"kind": "ServiceAccount", "name": "old"}]}
    named = {"metadata": {"name": "old"}}
    rules = [{"apiGroups": ["*"], "resources": resources, "verbs": ["list"]}]
    await space.create(
        named | {"apiVersion": "v1", "kind": "ServiceAccount"},
        named | {"apiVersion": RBAC, "kind": "Role", "rules": rules},
        named | {"apiVersion": RBAC, "kind": "RoleBinding"} | binding,
        autoscaler(buffer(2)),
        fleet(),
        demand("live", at=time.time(), waiting=80, ttlSeconds=600),
        demand("stopped", at=time.time() - 60, waiting=9),
    )
    command = "what-if", "-n", space.name, "-o", "json", "--kubeconfig"
    report = cli(*command, plane.kubeconfig).json
    assert report["decisions"][0]["desiredReplicas"] == 82
    assert [row["name"] for row in report["demands"] if "its reporter runs" in str(row["warnings"])] == ["stopped"]
    assert "only of the present" in cli(*command, plane.kubeconfig, "--at", FUTURE).stdout

    token = await space.client.create(Resource("v1", "serviceaccounts").path(space.name, "old", "token"), {})
    result = cli(*command, plane.write_kubeconfig(tmp_path / "kubeconfig", {"token": token["status"]["token"]}))
    (row,) = result.json["decisions"]
    assert (result.exit_code, row["desiredReplicas"]) == (0, 2)
    assert "No FleetDemand is counted" in row["warnings"][0]


def test_a_cluster_that_cannot_be_used_is_exit_2_with_the_cause(plane, cli, tmp_path, write):
    closed = plane.write_kubeconfig(tmp_path / "closed", {"token": "x"}, url=f"https://127.0.0.1:{free_ports(1)[0]}")
    for kubeconfig, cause in (
        (tmp_path / "missing", "no kubeconfig at"),
        (write("users: [{token: s3cret\n", "garbled"), "can't load credentials"),
        (closed, "can't reach"),
        (plane.write_kubeconfig(tmp_path / "wrong", {"token": "s3cret"}), "Unauthorized"),
    ):
        result = cli("what-if", "--kubeconfig", kubeconfig)
        assert result.exit_code == 2
        assert cause in result.stderr
        assert "s3cret" not in result.output


LOBBY = [fleet(4), server("busy", "Allocated"), server("a", node="n1"), server("b", node="n1"), server("c", node="n2")]


async def test_load_cluster_reads_a_namespace(plane, space):
    await space.create(autoscaler(buffer(5)), *LOBBY)
    inventory = await asyncio.to_thread(
        api.load_cluster, kubeconfig=plane.kubeconfig, context="sandbox", namespace=space.name
    )
    assert [(row.current_replicas, row.desired_replicas) for row in api.what_if(inventory).decisions] == [(4, 6)]


PAST, FUTURE = "2020-01-01T17:00:00Z", "2999-01-01T17:00:00Z"


async def test_on_a_cluster_it_says_that_the_servers_are_todays(cli, plane, space):
    await space.create(fleet(2), autoscaler(buffer(2)))
    result = await asyncio.to_thread(cli, "what-if", "--at", PAST, "-n", space.name, "--kubeconfig", plane.kubeconfig)
    assert "this uses today's servers" in result.stdout


async def test_the_dry_run_says_so_of_a_cluster_but_not_of_files(plane, space):
    async def is_said():
        inventory = await asyncio.to_thread(load_cluster, kubeconfig=plane.kubeconfig, namespace=space.name)
        return "no autoscaler of Agones's or ours sizes" in str(validate(inventory).results)

    manifests = [fleet(2), autoscaler(buffer(2), mode="Advise")]
    await space.create(*manifests)
    assert await is_said()
    assert validate(load_objects(manifests)).results[0].warnings == []

    await space.create(autoscaler(buffer(2), "theirs", api_version=AGONES_KIND))
    assert not await is_said()
