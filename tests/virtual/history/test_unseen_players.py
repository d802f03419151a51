"""What `why` and a fleet's page say where players wait still, or can't be seen. In virtual time."""

import asyncio
from types import SimpleNamespace

import pytest

from autoscaler.cli.output.why import show_why
from autoscaler.history.why import history_at
from autoscaler.simulation.recorded.fetching import fetch_past
from autoscaler.web.dashboard.fleet import FleetReader
from autoscaler.web.dashboard.pages import fleet_page
from autoscaler.web.dashboard.ranges import Range
from tests.support.dashboard import without_cluster
from tests.support.manifests import adaptive, buffer
from tests.support.record import KEY, controllers_of, story_of
from tests.support.tickets import Tickets
from tests.support.virtual_time import in_virtual_time
from tests.virtual.history.test_waits import PAUSE, matchmaking, warnings


async def shown(cluster, capsys):
    """Returns what `why` and the fleet's page say of the last minute."""
    show_why(KEY, await story_of(cluster, 60), [], None, "1m")
    view = await FleetReader(without_cluster(controllers_of(cluster))).read(KEY, Range("", cluster.clock.now() - 60))
    return capsys.readouterr().out, fleet_page(view, Range("5m"))


@in_virtual_time
async def test_a_fleet_without_a_server_is_not_said_to_have_had_room(capsys):
    async with matchmaking(buffer(0), None, patience=0) as (cluster, tickets):
        await tickets.come(5)
        for text in await shown(cluster, capsys):
            assert ("had room" in text, "nothing was free" in text) == (False, True)


@in_virtual_time
async def test_the_waits_that_have_ended_are_not_passed_off_as_all(capsys):
    async with matchmaking(buffer(2, maxReplicas=2), "totals") as (cluster, tickets):
        coming = asyncio.create_task(tickets.come(9))
        await asyncio.sleep(30)
        why, page = await shown(cluster, capsys)
        assert all("Of 2 requests, none waited. That leaves out those who still wait." in text for text in (why, page))
        assert "as counted by the reporters, without those who still wait" in page
        reader = SimpleNamespace(history=controllers_of(cluster).history)
        history, _ = await history_at(reader, KEY, cluster.clock.now() - 20)
        show_why(KEY, history, [], cluster.clock.now() - 20, "")
        coming.cancel()
    assert "none waited" not in capsys.readouterr().out


@pytest.mark.parametrize("policy", [buffer(12), adaptive(maxWait="45s")], ids=["Buffer", "maxWait"])
@in_virtual_time
async def test_a_gateway_that_requests_go_round_hides_no_outage(policy):
    async with matchmaking(policy, "totals", stay=600) as (cluster, through_gateway):
        await through_gateway.come(40, over=80)
        direct = Tickets(cluster, patience=0, stay=600)
        coming = asyncio.create_task(direct.come(200, over=400))
        await asyncio.sleep(280)
        cluster.api.objects["events"].clear()
        cluster.api.edit("fleetautoscalers", "scaler", PAUSE)
        refused_before = len(direct.gave_up)
        await coming
        (shortage,) = (await story_of(cluster, 60)).shortages
    assert (shortage["cause"], shortage["basis"], "RanOut" in warnings(cluster)) == ("Paused", "Projected", True)
    # Under maxWait, the minutes in which it kept nothing spare lower the rate that is seen.
    assert 0.3 < shortage["estimatedMisses"] / (len(direct.gave_up) - refused_before) < 1.3


@in_virtual_time
async def test_a_line_that_has_raised_the_guessed_rate_is_not_replayed_as_misses():
    async with matchmaking(buffer(2), None, stay=60) as (cluster, tickets):
        await tickets.come(30, over=600, seed=4)
        await asyncio.sleep(50)
        unseen = (await fetch_past(controllers_of(cluster), KEY, 3600)).recording.unseen
    assert unseen.by_cause.total() <= 5
