"""Players who wait, through the chart's gateway and Agones's real allocator service. The kubelet is a stand-in.

How long they wait is measured by benchmarks/surge.py. Here it is enough that nobody waits for a second start-up.
"""

import asyncio

import pytest

from tests.support.installed_gateway import installed_gateway
from tests.support.manifests import AGONES_KIND, autoscaler, buffer, every
from tests.support.peer.allocator import real_allocator
from tests.support.surge import fleet_at_rest, play_surge, starting_slowly

STARTUP_SECONDS = 10


@pytest.fixture(scope="module")
async def allocator(agones):
    async with real_allocator(agones) as allocator:
        yield allocator


@pytest.fixture
async def gateway(agones, controller, allocator, tmp_path):
    async with installed_gateway(agones.plane, tmp_path / "gateway.log", allocator) as gateway:
        yield gateway


async def test_a_surge_costs_one_start_up_where_it_costs_agones_several(agones, allocator, gateway):
    theirs = autoscaler(buffer(5), api_version=AGONES_KIND, sync=every(2))
    async with (
        fleet_at_rest(agones, theirs, 5) as direct,
        fleet_at_rest(agones, autoscaler(buffer(5)), 5) as gated,
        starting_slowly(agones, STARTUP_SECONDS),
    ):
        slow, quick = await asyncio.gather(play_surge(direct, allocator, 20, 4), play_surge(gated, gateway, 20, 4))
    assert max(quick.waits) < 2 * STARTUP_SECONDS < max(slow.waits)
    assert quick.allocated == 20
    assert 25 <= quick.peak <= 1.15 * 25


@pytest.mark.parametrize("timeout", [None, 2], ids=["patient", "hangs up"])
async def test_tickets_wake_a_sleeping_fleet_together(agones, gateway, timeout):
    sleeper = autoscaler(buffer(1), scaleToZero={"idleSeconds": 1})
    async with fleet_at_rest(agones, sleeper, 0) as space, starting_slowly(agones, STARTUP_SECONDS):
        surge = await play_surge(space, gateway, 6, 1, timeout=timeout)
    assert max(surge.waits) < 2 * STARTUP_SECONDS
    assert (surge.allocated, surge.peak) == (6, 7)


@pytest.mark.parametrize("is_gated", [True, False], ids=["gateway", "direct"])
async def test_30_tickets_that_retry_count_as_30(agones, controller, allocator, gateway, cli, is_gated):
    async def run(command):
        where = "-n", space.name, "--controller", controller.history_url, "--kubeconfig", agones.plane.kubeconfig
        result = await asyncio.to_thread(cli, command, "scaler", *where, "-o", "json")
        assert result.exit_code == 0, result.output
        return result.json

    async with fleet_at_rest(agones, autoscaler(buffer(10)), 10) as space, starting_slowly(agones, STARTUP_SECONDS):
        await play_surge(space, gateway if is_gated else allocator, 30, 6, timeout=2, linger=50)
        why = await run("why")
        compared = await run("compare")
    assert {shortage["estimatedMisses"] for shortage in why["shortages"]} == {0}
    assert compared["runs"][0]["requests"] == 30
    if is_gated:
        assert (why["waits"]["requests"], why["waits"]["gaveUp"]) == (30, 0)
