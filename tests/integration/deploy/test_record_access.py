"""Who can read the record. The API server and the chart's roles are real, and the kubelet is a stand-in."""

import asyncio
import os
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from types import SimpleNamespace

import aiohttp
import pytest
from markupsafe import escape

from autoscaler.history.answers import ROOT
from autoscaler.history.copying.messages import OFFER_PATH
from autoscaler.history.reader import reading
from autoscaler.kube.connection import Credentials
from autoscaler.web.dashboard.server import serving
from tests.support.accounts import ACCOUNTS, token_of
from tests.support.cluster import eventually, new_space
from tests.support.installed import install_chart
from tests.support.manifests import autoscaler, buffer, fleet
from tests.support.proxy import proxy_to
from tests.support.record_pods import Pods
from tests.support.stand_ins.port_forward_stand_in import forwarding_node


@pytest.fixture(scope="module")
async def release(plane, client, tmp_path_factory):
    """A leader and a standby, a user who is named in history.readers, and one who is not."""
    folder = tmp_path_factory.mktemp("access")
    async with AsyncExitStack() as stack:
        space = await stack.enter_async_context(new_space(client))
        kubelet = await stack.enter_async_context(forwarding_node(plane, client))
        for name in ("reader", "stranger"):
            await client.create(ACCOUNTS.path(space.name), {"metadata": {"name": name}})
            plane.write_kubeconfig(folder / name, {"token": await token_of(client, space.name, name)})
        reader = {"kind": "ServiceAccount", "name": "reader", "namespace": space.name}
        installation = await install_chart(plane, watchNamespace=space.name, history={"readers": [reader]})
        pods = Pods(client, kubelet, installation)
        replicas = [await stack.enter_async_context(pods.replica(name, folder)) for name in ("first", "second")]
        for replica in replicas:
            await replica.wait_until(replica.ready)
        await space.create(fleet(0), autoscaler(buffer(3)))
        await eventually(space.replicas, 3)
        await asyncio.sleep(0.6)  # An answer may lack the last half second.
        service = f"{installation.namespace}/fleetscale-metrics"
        yield SimpleNamespace(
            space=space, folder=folder, replicas=replicas, pods=pods, service=service, kubelet=kubelet
        )


@pytest.fixture
def why(release, cli):
    def why(kubeconfig, *flags):
        return asyncio.to_thread(cli, "why", "scaler", "-n", release.space.name, "--kubeconfig", kubeconfig, *flags)

    return why


async def test_a_reader_gets_the_leaders_record_even_beside_a_pod_that_is_down(release, why):
    await release.pods.add("down", {"metrics": "http://127.0.0.1:1", "history": "http://127.0.0.1:1"}, is_ready=False)
    story = (await why(release.folder / "reader", "--controller", release.service, "-o", "json")).json
    await release.pods.remove("down")
    assert (story["decisions"][0]["desiredReplicas"], story["decisions"][0]["applied"]) == (3, True)
    assert story["notes"] == []


async def test_whoever_may_look_in_every_namespace_needs_no_flag(release, plane, cli):
    arguments = "status", "-n", release.space.name, "--kubeconfig", plane.kubeconfig, "-o", "json"
    (row,) = (await asyncio.to_thread(cli, *arguments)).json["autoscalers"]
    assert (row["desiredReplicas"], row["live"]) == (3, True)


@pytest.mark.parametrize("names_the_service", [True, False])
async def test_a_stranger_is_told_what_is_lacking(release, why, names_the_service):
    refused = await why(release.folder / "stranger", *(["--controller", release.service] if names_the_service else []))
    assert (refused.exit_code, "history.readers" in refused.stderr) == (2, True)


async def test_the_port_that_other_pods_can_reach_has_metrics_and_no_record(release, cli):
    replica = release.replicas[0]
    async with aiohttp.ClientSession(replica.url) as session:
        paths = "/metrics", ROOT, f"{ROOT}/{release.space.name}/scaler/story", OFFER_PATH
        assert [(await session.get(path)).status for path in paths] == [200, 404, 404, 404]
    result = await asyncio.to_thread(cli, "status", "--controller", replica.url, "--kubeconfig", os.devnull)
    assert (result.exit_code, "--history-listen" in result.stderr) == (2, True)


@asynccontextmanager
async def dashboard_as(release, kubeconfig):
    """Yields a function that gets a page, and says whether it has some words. No page may wait for a time-out."""
    async with (
        reading(release.service, Credentials(os.fspath(kubeconfig))) as reader,
        serving(reader, 0, release.space.name) as url,
        aiohttp.ClientSession(url, timeout=aiohttp.ClientTimeout(10)) as session,
    ):

        async def says(path, words):
            return words in await (await session.get(path)).text()

        yield says


async def test_a_withheld_message_is_shown_only_to_whoever_may_get_its_object(release, plane, cli):
    lost = autoscaler(buffer(1), "lost", fleetName="nowhere")
    await release.space.create(lost)
    await eventually(lambda: release.space.reason(lost), "TargetNotFound")
    message = (await release.space.condition(lost, "AbleToScale"))["message"]
    for kubeconfig, words in ((plane.kubeconfig, message), (release.folder / "reader", "You may not get that object")):
        is_admin = kubeconfig == plane.kubeconfig
        async with dashboard_as(release, kubeconfig) as says:
            for path in ("/", f"/fleets/{release.space.name}/lost"):
                await eventually(partial(says, path, escape(words)))
                assert await says(path, escape(message)) == is_admin
        arguments = "status", "-n", release.space.name, "--controller", release.service, "--kubeconfig", kubeconfig
        text = (await asyncio.to_thread(cli, *arguments)).stdout
        assert (words in text, message in text) == (True, is_admin)
    await release.space.delete(lost)


async def test_a_page_opens_while_the_port_forward_or_the_api_server_hangs(release, plane, tmp_path):
    page = f"/fleets/{release.space.name}/scaler"
    async with proxy_to(plane, tmp_path / "kubeconfig") as proxy, dashboard_as(release, proxy.kubeconfig) as says:
        mended = asyncio.Event()
        proxy.hold = lambda _: mended.wait()
        assert await says(page, "There are no figures to show yet.")
        mended.set()
        await eventually(partial(says, page, "This is what status held"))  # This proxy forwards no port.
    async with dashboard_as(release, plane.kubeconfig) as says:
        release.kubelet.is_open.clear()
        try:
            await eventually(partial(says, page, "This is what status held"))
        finally:
            release.kubelet.is_open.set()
        await eventually(partial(says, page, 'class="plot"'))
