"""Two controller processes and a Lease, on a real API server. `make bench ARGS=failover` measures the times."""

import asyncio
import signal
from contextlib import asynccontextmanager

import aiohttp
import pytest

from autoscaler.history.answers import ROOT
from autoscaler.kube.background import in_background
from autoscaler.kube.client import connect
from autoscaler.kube.connection import Credentials
from autoscaler.kube.lease import Leadership
from autoscaler.kube.resources import LEASES, NotLeading, ObjectKey
from autoscaler.sandbox.binaries import SandboxError
from tests.support.cluster import eventually, steadily
from tests.support.installed import EVERY_PLATFORM, bare_controller, installed_controller
from tests.support.manifests import adaptive, autoscaler, buffer, every, fleet, game_set, servers
from tests.support.proxy import proxy_to, refusal
from tests.support.stakes import at_stake


@pytest.fixture
def replica(plane, space, tmp_path):
    """Starts a replica of this test's installation, with a Lease of so many seconds."""

    @asynccontextmanager
    async def replica(name, seconds, proxy=None):
        values = {"watchNamespace": space.name, "platforms": EVERY_PLATFORM}
        log = tmp_path / name
        async with installed_controller(plane, log, f"--lease-seconds={seconds}", proxy=proxy, **values) as started:
            yield started
        assert "Traceback" not in log.read_text()

    return replica


def leads(controller):
    return controller.log.read_text().count("Leading") > controller.log.read_text().count("Standing by")


def lease_writes(proxy):
    return [path for method, path in proxy.requests if method != "GET" and "/leases" in path]


@pytest.fixture
def pair(replica, proxy):
    """The leader is behind the proxy, and the standby is not."""

    @asynccontextmanager
    async def pair(seconds=5):
        async with replica("leader", seconds, proxy) as leader, replica("standby", seconds) as standby:
            yield leader, standby

    return pair


@pytest.mark.parametrize(
    ("number", "seconds"), [(signal.SIGTERM, 600), (signal.SIGKILL, 5)], ids=["SIGTERM", "SIGKILL"]
)
async def test_the_standby_takes_over_and_after_sigterm_without_waiting_for_the_lease(pair, space, number, seconds):
    async with pair(seconds) as (leader, standby), at_stake(space) as stakes:
        assert await standby.ready()
        assert not leads(standby)
        await asyncio.to_thread(leader.stop, number)  # The proxy runs on this loop.
        await stakes.demand_rises()
        await stakes.has_recovered()
        assert leads(standby)


async def test_the_standby_is_warm_and_knows_what_the_leader_never_stored(pair, space):
    async def requests():
        return (await space.status(scaler, "adaptive") or [{}])[0].get("requests")

    async def has_decided(replica):
        async with aiohttp.request("GET", f"{replica.history_url}{ROOT}/{space.name}/scaler/story") as response:
            return response.ok and bool((await response.json())["decisions"])

    await space.create(fleet(9), *servers(9))
    await space.create(scaler := autoscaler(adaptive(minReplicas=9, maxReplicas=9), sync=every(3600)))
    async with pair(600) as (leader, standby):
        await eventually(requests, 0)
        await eventually(lambda: has_decided(standby))
        await space.set_status("ready-n1-000", state="Allocated")
        leader.send(signal.SIGSTOP)
        await space.set_status("ready-n1-001", state="Allocated")
        await asyncio.sleep(0.5)
        await space.client.patch(leader.installation.lease_path, {"spec": {"holderIdentity": None}})
        await eventually(requests, 2)


async def test_a_paused_leader_that_wakes_without_its_lease_writes_nothing_and_can_lead_again(pair, space, proxy):
    async with pair() as (sleeper, standby), at_stake(space) as stakes:
        await asyncio.sleep(0.5)
        sleeper.send(signal.SIGSTOP)
        await stakes.demand_rises()
        await stakes.has_recovered()
        proxy.requests.clear()
        sleeper.send(signal.SIGCONT)
        await eventually(lambda: leads(sleeper), False)
        await steadily(stakes.sizes, [(6, 2), (6, 2)], seconds=1.5)
        assert proxy.writes == []
        standby.stop()
        await stakes.allocate_two()
        await eventually(stakes.sizes, [(8, 2), (8, 2)])


async def test_an_idle_leader_writes_only_its_lease_and_a_standby_nothing(space, proxy, replica):
    async with replica("first", 600) as first:
        await eventually(lambda: leads(first))
        async with replica("second", 3, proxy) as second, at_stake(space) as stakes:
            await asyncio.sleep(1.5)  # For a tick, which brings status up to date.
            assert proxy.writes + lease_writes(proxy) == []
            first.stop()
            await eventually(lambda: leads(second))
            await steadily(stakes.sizes, [(5, 3), (5, 3)], seconds=2.5)
            assert proxy.writes == []
            assert set(lease_writes(proxy)) == {second.installation.lease_path}
            await eventually(lambda: len(lease_writes(proxy)) > 2)


async def test_a_leader_that_cannot_renew_stops_before_another_starts(plane, client, space, proxy, tmp_path):
    key = ObjectKey(space.name, "lease")
    async with (
        connect(Credentials(proxy.kubeconfig)) as cut_off,
        proxy_to(plane, tmp_path / "second") as seconds_proxy,
        connect(Credentials(seconds_proxy.kubeconfig)) as connected,
    ):
        first, second = Leadership(cut_off, key, "first", 3), Leadership(connected, key, "second", 3)
        async with in_background(first.run(lambda: True)):
            await eventually(lambda: first.term, 1)
            async with in_background(second.run(lambda: True)):
                await eventually(lambda: len(seconds_proxy.requests) > 1)  # So it has seen the Lease.
                proxy.interfere = lambda request: refusal(503)
                await client.delete(LEASES.path(*key))  # Not even that lets the second one start early.
                states = []
                while not second.term:
                    states.append(first.term)
                    await asyncio.sleep(0.02)
                assert (states[0], states[-1], first.term) == (1, 0, 0)
                with pytest.raises(NotLeading):
                    await cut_off.writing_while(first.seconds_left).patch(LEASES.path(*key), {})


def labelled(manifest, shard):
    manifest["metadata"]["labels"] = {"shard": shard}
    return manifest


async def test_each_shard_has_a_lease_of_its_own_and_acts_on_its_own_objects(plane, space, tmp_path):
    a, b = (labelled(autoscaler(buffer(2), name, fleetName=name, sync=every(3600)), name) for name in "ab")
    await space.create(fleet(0, "a"), fleet(0, "b"), a, b, arena := labelled(game_set(1, "arena"), "b"))

    async def sizes():
        return await space.replicas("a"), await space.replicas("b"), len(await space.names())

    def shard(log, selector):
        arguments = "-n", space.name, "-l", selector, "--leader-elect", "--lease-namespace", space.name
        because = "the chart names the Lease, and this is about the names that shards get without it"
        return bare_controller(plane.kubeconfig, tmp_path / log, *arguments, because=because)

    async with shard("a", "shard=a"):
        await eventually(sizes, (2, 0, 0))
        await steadily(sizes, (2, 0, 0))
        assert await space.reason(b) == "NotSeen"
        await space.patch(arena, {"metadata": {"labels": {"shard": "a"}}})
        await eventually(sizes, (2, 0, 1))
        async with shard("b", "shard in (b, c)"):
            await eventually(sizes, (2, 2, 1))
            assert len(await space.client.items(LEASES.path(space.name))) == 2


async def test_a_bad_selector_is_an_error_at_the_start(plane, tmp_path):
    with pytest.raises(SandboxError, match=r"exited: .*--selector is not a label selector"):
        async with installed_controller(plane, tmp_path / "log", selector="shard in a"):
            pass
