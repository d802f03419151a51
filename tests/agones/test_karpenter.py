"""Headroom under the real Karpenter, with its KWOK provider, whose nodes take a minute to come.

Agones and the scheduler are real too. Stand-ins make the nodes and the servers Ready. `-s` shows the waits.
"""

import asyncio
import os
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import pytest
import yaml

from autoscaler.kube.background import in_background
from autoscaler.kube.resources import NODES, ApiError, Resource
from autoscaler.sandbox.control_plane import answers
from autoscaler.sandbox.definitions import create_crds
from autoscaler.sandbox.process import LOOPBACK, Process, free_ports
from tests.support.cluster import eventually
from tests.support.manifests import autoscaler, buffer, every, fleet, pool
from tests.support.nodes import add_priority_class, on_own_nodes
from tests.support.peer.isolated import require_isolation

BOOT_SECONDS = 60
pytestmark = pytest.mark.skipif(not os.environ.get("KARPENTER"), reason="needs KARPENTER and KARPENTER_CRDS")


async def make_nodes_ready(client):
    ready = {
        "conditions": [{"type": "Ready", "status": "True"}],
        "addresses": [{"type": "ExternalIP", "address": LOOPBACK}],
    }
    while True:
        for node in await client.items(NODES.path(), selector="karpenter.sh/nodepool"):
            if not node["status"].get("conditions"):
                with suppress(ApiError):
                    await client.patch(NODES.path(None, node["metadata"]["name"], "status"), {"status": ready})
        await asyncio.sleep(0.5)


@pytest.fixture(scope="module", autouse=True)
async def karpenter(agones):
    require_isolation()  # It listens on every interface.
    plane, client, (metrics, health) = agones.plane, agones.client, free_ports(2)
    await create_crds(
        client, [yaml.safe_load(each.read_text()) for each in Path(os.environ["KARPENTER_CRDS"]).glob("*.yaml")]
    )
    await add_priority_class(client)
    header = {"apiVersion": "karpenter.kwok.sh/v1alpha1", "kind": "KWOKNodeClass", "metadata": {"name": "slow"}}
    path = Resource(header["apiVersion"], "kwoknodeclasses").path()
    await client.create(path, header | {"spec": {"nodeRegistrationDelay": f"{BOOT_SECONDS}s"}})
    flags = ["--disable-leader-election", f"--metrics-port={metrics}", f"--health-probe-port={health}"]
    command = [os.environ["KARPENTER"], *flags, "--feature-gates=CapacityBuffer=true"]
    with Process(command, plane.folder / "karpenter.log", {"KUBECONFIG": str(plane.kubeconfig)}) as process:
        await process.wait_until(lambda: answers(f"http://{LOOPBACK}:{health}/readyz"))
        with plane.start_scheduler():
            async with in_background(make_nodes_ready(client)):
                yield


@pytest.fixture
def chart_values():
    return {"headroom": {"placeholders": True, "capacityBuffers": True}}


async def add_node_pool(space):
    """A node has room for three servers."""
    sizes = {"key": "node.kubernetes.io/instance-type", "operator": "In", "values": ["c-4x-amd64-linux"]}
    kind = {"name": "slow", "kind": "KWOKNodeClass", "group": "karpenter.kwok.sh"}
    template = {"metadata": {"labels": {"test": space.name}}, "spec": {"requirements": [sizes], "nodeClassRef": kind}}
    spec = {"template": template, "disruption": {"consolidationPolicy": "WhenEmpty", "consolidateAfter": "1h"}}
    body = {"apiVersion": "karpenter.sh/v1", "kind": "NodePool", "metadata": {"name": space.name}, "spec": spec}
    await space.client.create(Resource("karpenter.sh/v1", "nodepools").path(), body)


@pytest.mark.parametrize("method", ["Placeholders", "CapacityBuffer", None])
async def test_a_surge_waits_for_a_node_only_without_headroom(agones, space, method):
    async def nodes():
        return len(await space.client.items(NODES.path(), selector=f"test={space.name},karpenter.sh/initialized"))

    await add_node_pool(space)
    target = fleet(template={"spec": {"template": {"spec": on_own_nodes(space)}}})
    headroom = {"servers": 6, "method": method} if method else {"servers": 0}
    await space.create(target, autoscaler(buffer(3), sync=every(5)), pool(headroom=headroom))
    await eventually(nodes, 3 if method else 1, seconds=3 * BOOT_SECONDS)
    await eventually(space.states, {"Ready": 3})
    if method:
        await eventually(
            partial(space.reason, pool(), "HeadroomReady"), "Held" if method == "Placeholders" else "Requested"
        )
    began, refused = time.monotonic(), 0
    for _ in range(6):
        refused += await agones.allocate(space.name, "game") is None
        await asyncio.sleep(2)
    await eventually(space.states, {"Ready": 3, "Allocated": 6 - refused}, seconds=3 * BOOT_SECONDS)
    waited = time.monotonic() - began
    print(f"\n{method}: {refused} of 6 refused, and the buffer was whole {waited:.0f} s after the first request")
    assert (refused, waited > BOOT_SECONDS) == ((0, False) if method else (3, True))
    if method:
        await eventually(nodes, 5, seconds=3 * BOOT_SECONDS)  # The headroom comes back.
