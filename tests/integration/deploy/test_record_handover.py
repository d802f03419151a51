"""The record passes from pod to pod. All is real but the kubelet, and what makes pods and EndpointSlices."""

import asyncio
import signal
import sys
import time

import aiohttp
import msgspec
import pytest

from autoscaler.history.answers import ROOT
from autoscaler.history.copying.claim import CLAIMS
from autoscaler.history.copying.messages import OFFER_PATH, Offer
from autoscaler.kube.conditional import get_if_there
from autoscaler.kube.resources import LEASES
from autoscaler.sandbox.process import LOOPBACK, Process, free_ports
from tests.support.accounts import ACCOUNTS, token_of
from tests.support.chart import objects
from tests.support.cluster import eventually, steadily
from tests.support.installed import install_chart
from tests.support.manifests import autoscaler, buffer, fleet
from tests.support.record_pods import Pods, in_pod
from tests.support.stand_ins.port_forward_stand_in import forwarding_node
from tools.chart import render

SCALER = autoscaler(buffer(3))
# The keeper copies without delay.
HASTY_KEEPER = """
import runpy
from autoscaler.history.serving import keeper
keeper.COPY_SECONDS = 0.3
runpy.run_module("autoscaler", run_name="__main__")
"""


@pytest.fixture
async def kubelet(plane, client):
    async with forwarding_node(plane, client) as kubelet:
        yield kubelet


async def applied_sizes(replica, space):
    url = f"{replica.history_url}{ROOT}/{space.name}/scaler/story"
    async with aiohttp.ClientSession(raise_for_status=True) as session, session.get(url) as response:
        decisions = (await response.json())["decisions"]
    return [decision["desiredReplicas"] for decision in decisions if decision["applied"]]


async def grow(space, size):
    await space.patch(SCALER, {"spec": {"policy": buffer(size)}})
    await eventually(space.replicas, size)


async def test_a_lone_replica_hands_its_record_on_in_an_upgrade_and_in_an_eviction(plane, space, kubelet, tmp_path):
    installation = await install_chart(plane, watchNamespace=space.name, replicas=1)
    pods = Pods(space.client, kubelet, installation)
    async with pods.replica("first", tmp_path) as first:
        await first.wait_until(first.ready)
        await space.create(fleet(0), SCALER)
        await eventually(space.replicas, 3)
        kubelet.is_open.clear()
        async with pods.replica("second", tmp_path) as second:
            await eventually(lambda: "Caches are synced" in second.log.read_text())
            await steadily(second.ready, False, 0.5)
            kubelet.is_open.set()
            await second.wait_until(second.ready)
            assert await applied_sizes(second, space) == [3]
            await pods.mark_terminating("first")
            assert await asyncio.to_thread(first.stop) == 0

            await grow(space, 4)
            kubelet.is_open.clear()
            await pods.mark_terminating("second")
            second.send(signal.SIGTERM)
            async with pods.replica("third", tmp_path) as third:
                await grow(space, 5)  # Neither scaling nor readiness waits for a copy, now that no other is ready.
                await third.wait_until(third.ready)
                assert not second.has_exited()
                kubelet.is_open.set()
                await eventually(second.has_exited, seconds=10)
                assert await applied_sizes(third, space) == [3, 4, 5]


async def test_the_keeper_gives_the_record_back_after_every_replica_was_lost(plane, client, space, kubelet, tmp_path):
    values = {"watchNamespace": space.name, "history": {"persistence": {"enabled": True}}}
    installation = await install_chart(plane, **values)
    home = installation.namespace
    (keeper_set,) = [found for found in objects(await render(home, values)) if found["kind"] == "StatefulSet"]
    pod = keeper_set["spec"]["template"]["spec"]
    token = await token_of(client, home, pod["serviceAccountName"])
    address = f"{LOOPBACK}:{free_ports(1)[0]}"
    arguments = [
        text.replace("/history/", f"{tmp_path}/").replace("127.0.0.1:8081", address)
        for text in pod["containers"][0]["args"]
    ]
    arguments += ["--kubeconfig", plane.write_kubeconfig(tmp_path / "kubeconfig", {"token": token})]
    pods = Pods(client, kubelet, installation)

    with Process(
        [*in_pod("keeper", (sys.executable, "-c", HASTY_KEEPER)), *arguments], tmp_path / "keeper.log"
    ) as keeper:
        await pods.add("keeper", {"history": f"http://{address}"}, "fleetscale-keeper")
        async with pods.replica("lost", tmp_path) as lost:
            await space.create(fleet(0), SCALER)
            await eventually(space.replicas, 3)
            scaled_at = time.time()
            await eventually(lambda: kept_beyond(address, scaled_at))
            lost.stop(signal.SIGKILL)
        async with pods.replica("new", tmp_path) as new:
            await new.wait_until(new.ready)
            await eventually(lambda: applied_sizes(new, space), [3])
        assert await asyncio.to_thread(keeper.stop) == 0
    assert "forbidden" not in keeper.log.read_text()
    assert await get_if_there(client, CLAIMS.path(home, "history-fleetscale-0"))


async def kept_beyond(address, moment):
    async with aiohttp.ClientSession() as session, session.get(f"http://{address}{OFFER_PATH}") as response:
        offer = msgspec.msgpack.decode(await response.read(), type=Offer)
    return any(end > moment for _, end in offer.held)


async def test_the_lease_belongs_to_the_service_account_even_if_it_was_made_without_an_owner(
    plane, client, space, tmp_path
):
    """So the garbage collector deletes it on uninstalling."""
    installation = await install_chart(plane, watchNamespace=space.name)
    home = installation.namespace
    await client.create(LEASES.path(home), {"metadata": {"name": "fleetscale"}})
    account = await client.get(ACCOUNTS.path(home, "fleetscale"))

    async def owners():
        lease = await get_if_there(client, installation.lease_path) or {"metadata": {}}
        return [owner["uid"] for owner in lease["metadata"].get("ownerReferences", ())]

    async with installation.running(tmp_path / "log", "--lease-seconds=3"):
        await eventually(owners, [account["metadata"]["uid"]])
        await client.delete(installation.lease_path)
        await eventually(owners, [account["metadata"]["uid"]])
