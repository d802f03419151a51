"""What `why` and a fleet's page say where players wait still, or can't be seen. In virtual time."""

import asyncio
import re
from types import SimpleNamespace

import pytest

from autoscaler.cli.output.why import show_why
from autoscaler.history.why import history_at
from autoscaler.web.dashboard.fleet import FleetReader
from autoscaler.web.dashboard.pages import fleet_page
from autoscaler.web.dashboard.ranges import Range
from tests.support.dashboard import without_cluster
from tests.support.manifests import adaptive, autoscaler, buffer
from tests.support.record import KEY, controllers_of, story_of
from tests.support.tickets import Tickets
from tests.support.virtual_time import in_virtual_time
from tests.virtual.history.test_waits import PAUSE, compared, matchmaking, warnings


async def shown(cluster, capsys, seconds=60):
    """Returns what `why` and the fleet's page say of the last seconds."""
    show_why(KEY, await story_of(cluster, seconds), [], None, f"{seconds}s")
    view = await FleetReader(without_cluster(controllers_of(cluster))).read(
        KEY, Range("", cluster.clock.now() - seconds)
    )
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
    assert 0.3 < shortage["missesWithoutRetries"] / (len(direct.gave_up) - refused_before) < 1.3


@pytest.mark.parametrize(("number", "spare", "retry", "seed"), [(30, 2, 2, 4), (60, 3, 10, 4), (120, 4, 2, 2)])
@in_virtual_time
async def test_a_fleet_that_served_every_ticket_is_not_said_to_have_lost_any(capsys, number, spare, retry, seed):
    async with matchmaking(buffer(spare), None, stay=60, retry=retry) as (cluster, tickets):
        await tickets.come(number, over=600, seed=seed)
        await asyncio.sleep(170)
        found = await compared(cluster, autoscaler(buffer(20), "roomy"))
        texts = [*await shown(cluster, capsys, 900), str(cluster.status()["shortages"])]
        assert cluster.manager.recorder.target_recorders[KEY].tracker.totals[1] == 0
    assert [(run.requests, run.missed) for run in found.report.runs] == [(number, 0)] * 3
    assert "no request against an unknown number" in found.verdicts[0].sentence
    assert not any(re.search(r"\d requests? turned away|had left", text) for text in texts)


@pytest.mark.parametrize("patience", [0, 30], ids=["at once", "after retrying"])
@in_virtual_time
async def test_an_outage_whose_players_leave_has_a_lower_bound_everywhere(capsys, patience):
    async with matchmaking(buffer(20), None, stay=900, patience=patience) as (cluster, tickets):
        coming = asyncio.create_task(tickets.come(240, over=720, seed=1))
        await asyncio.sleep(130)
        cluster.api.edit("fleetautoscalers", "scaler", PAUSE)
        await asyncio.sleep(380)
        cluster.api.edit("fleetautoscalers", "scaler", {"metadata": {"annotations": {"fleetscale.dev/paused": None}}})
        await coming
        (shortage,) = (each for each in cluster.status()["shortages"] if each["cause"] == "Paused")
        texts = await shown(cluster, capsys, 900)
        found = await compared(cluster, autoscaler(buffer(40), "roomy"))
        in_metric = cluster.manager.recorder.target_recorders[KEY].tracker.totals[1]
    least = round(shortage["estimatedMisses"])
    assert len(tickets.gave_up) / 4 < least <= in_metric <= len(tickets.gave_up)
    assert all(f"at least {least} requests turned away, with 99% confidence" in text for text in texts)
    assert f"against at least {in_metric:.0f}" in found.verdicts[0].sentence
