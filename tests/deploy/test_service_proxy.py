"""The commands reach the chart's replicas through the real API server's service proxy, with the chart's Role.

No pod runs. The API server reaches pods through a tunnel, as on a managed cluster, and here that ends on loopback.
"""

import asyncio
import json
from contextlib import AsyncExitStack
from urllib.parse import urlsplit

import pytest

from autoscaler.kube.resources import NAMESPACES, PODS, Resource
from tests.support.accounts import ACCOUNTS, token_of
from tests.support.cluster import eventually
from tests.support.installed import installed_controller
from tests.support.manifests import autoscaler, buffer, fleet
from tests.support.planes import plane_and_client
from tests.support.tunnel import tunnel_to
from tools.chart import render

plane, client = plane_and_client()
HOME = "fleetscale"


@pytest.fixture
async def tunnel(plane, tmp_path):
    async with tunnel_to(1, plane.folder / "tunnel") as tunnel:
        connection = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": tunnel.address}}}
        config = {"apiVersion": "apiserver.k8s.io/v1beta1", "kind": "EgressSelectorConfiguration"}
        config["egressSelections"] = [{"name": "cluster", "connection": connection}]
        (file := tmp_path / "egress").write_text(json.dumps(config))
        plane.api_server_flags["egress-selector-config-file"] = file
        await plane.restart_api_server()
        yield tunnel


async def publish(client, tunnel, controllers):
    """Does the work of the kubelet and the endpoints controller. The addresses are those kept for documentation."""
    addresses = []
    for number, controller in enumerate(controllers, 1):
        name, address = f"replica-{number}", f"192.0.2.{number}"
        tunnel.ports[address] = urlsplit(controller.url).port
        pod = {"metadata": {"name": name}, "spec": {"containers": [{"name": "c", "image": "c"}]}}
        await client.create(PODS.path(HOME), pod)
        await client.patch(PODS.path(HOME, name, "status"), {"status": {"podIP": address, "podIPs": [{"ip": address}]}})
        addresses.append({"ip": address, "targetRef": {"kind": "Pod", "namespace": HOME, "name": name}})
    subset = {"addresses": addresses, "ports": [{"name": "metrics", "port": 8080}]}
    endpoints = {"metadata": {"name": "fleetscale-metrics"}, "subsets": [subset]}
    await client.create(Resource("v1", "endpoints").path(HOME), endpoints)


async def test_a_reader_gets_the_leaders_record_and_a_stranger_is_told_what_is_lacking(
    plane, client, tunnel, space, apply, cli, tmp_path
):
    await client.create(NAMESPACES.path(), {"metadata": {"name": HOME}})
    reader = {"kind": "ServiceAccount", "name": "reader", "namespace": space.name}
    values = {"history": {"readers": [reader]}}
    apply(await render(HOME, values))
    for name in ("reader", "stranger"):
        await client.create(ACCOUNTS.path(space.name), {"metadata": {"name": name}})
        plane.write_kubeconfig(tmp_path / name, {"token": await token_of(client, space.name, name)})

    async def why(user, *flags):
        arguments = "why", "scaler", "-n", space.name, "--kubeconfig", tmp_path / user, *flags
        return await asyncio.to_thread(cli, *arguments)

    async with AsyncExitStack() as stack:
        replicas = [
            await stack.enter_async_context(
                installed_controller(plane, tmp_path / f"{name}.log", namespace=HOME, **values)
            )
            for name in ("first", "second")
        ]
        await publish(client, tunnel, replicas)
        await space.create(fleet(0), autoscaler(buffer(3)))
        await eventually(space.replicas, 3)
        for _ in range(8):  # The proxy picks a replica at random.
            story = (await why("reader", "-o", "json")).json
            assert (story["decisions"][0]["desiredReplicas"], story["decisions"][0]["applied"]) == (3, True)
        refused = await why("stranger")
    assert (refused.exit_code, "history.readers" in refused.stderr) == (2, True)
