"""The list of fleets and `status` tell of the last hour, worst first. On the real controller in virtual time."""

import asyncio
import re
from types import SimpleNamespace

import pytest

from autoscaler.cli.output.status import show_status
from autoscaler.cli.output.why import show_why
from autoscaler.history.faults import faults_after
from autoscaler.history.present import from_status
from autoscaler.state.records import autoscaler_record
from autoscaler.web.dashboard.pages import overview_page
from autoscaler.web.dashboard.ranges import Range
from crds.conditions import to_timestamp
from crds.fields.shortage import stored_shortages
from tests.support.manifests import autoscaler, buffer, every, fleet, game_set, set_autoscaler, webhook
from tests.support.record import KEY, controllers_of, play, story_of
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import START, in_virtual_time
from tests.virtual.history.test_figures_agree import metrics_of
from tests.virtual.history.test_rushes import RESUME, events
from tests.virtual.history.test_unseen_players import shown
from tests.virtual.history.test_waits import PAUSE, row_of
from webhooks.client.errors import CalloutError


async def blip(cluster, owner="game"):
    taken = list(iter(lambda: cluster.join(owner), None))
    await asyncio.sleep(5)
    for name in taken:
        cluster.leave(name)


def without_controller(cluster):
    record = autoscaler_record(cluster.api.objects["fleetautoscalers"]["scaler"])
    return from_status(record, {}, stored_shortages(record.status), cluster.clock.now())


def told(row, reason):
    return [trouble.message for trouble in row.troubles if trouble.reason == reason]


@pytest.mark.parametrize("has_file", [True, False])
@in_virtual_time
async def test_blips_do_not_hide_an_outage_nor_does_a_restart(tmp_path, capsys, has_file):
    first = fleet(2, "other"), autoscaler(buffer(2), "a-first", fleetName="other")
    async with virtual_cluster(fleet(6), autoscaler(buffer(6)), *first, startup_seconds=2) as cluster:
        cluster.history = tmp_path / "record" if has_file else None
        await cluster.start()
        await play(cluster, 30)
        cluster.api.edit("fleetautoscalers", "scaler", PAUSE)
        refused = await play(cluster, 300)
        cluster.api.edit("fleetautoscalers", "scaler", RESUME)
        for _ in range(7):
            await asyncio.sleep(60)
            await blip(cluster)
        await blip(cluster, "other")
        await asyncio.sleep(40)
        assert told(await row_of(cluster), "RanOut")[0].startswith("8 times in the last hour. The worst ended 8 min")

        await cluster.start()
        await asyncio.sleep(40)
        overview = await controllers_of(cluster).overview(None)
        assert [row.name for row in overview.autoscalers] == ["scaler", "a-first"]
        row = overview.autoscalers[0]
        assert row.shortages_last_hour == len((await story_of(cluster, 3600)).shortages) >= (8 if has_file else 6)
        affected = row.worst_shortage["affected"]
        assert refused / 2 <= affected <= refused + 5
        show_status(overview)
        texts = capsys.readouterr().out, overview_page(overview, Range("1h"), None), str(without_controller(cluster))
        assert all(f"Paused: Nothing free for 4 min 56 s. About {affected} requests came" in text for text in texts)
        why, page = await shown(cluster, capsys, 3600)
        assert re.findall(r"\((\w+)\)\n", why)[0] == re.findall(r'id="shortage:.*Z:(\w+)"', page)[0] == "Paused"
        assert len(events(cluster, "RanOut")) == 9

        await cluster.stop()
        await asyncio.sleep(3200)
        assert "Paused" not in told(without_controller(cluster), "RanOut")[0]


@in_virtual_time
async def test_an_outage_of_a_busy_fleet_does_not_read_as_harmless_while_no_miss_is_proven(capsys):
    async with virtual_cluster(fleet(60), autoscaler(buffer(60)), startup_seconds=8) as cluster:
        await play(cluster, 15, gap=0.2, at_random=True)
        cluster.api.edit("fleetautoscalers", "scaler", PAUSE)
        refused = await play(cluster, 120, gap=0.2, at_random=True)
        (shortage,) = (await story_of(cluster)).shortages
        assert (shortage["estimatedMisses"], shortage["affected"]) == (0, pytest.approx(refused, rel=0.3))
        assert re.search(r"About \d\d\d requests came meanwhile", told(await row_of(cluster), "NothingFree")[0])
        assert metrics_of(cluster)["worst_shortage_requests"] == pytest.approx(shortage["affected"], rel=0.02)
        why, page = await shown(cluster, capsys, 135)
    assert all(re.search(r"about \d\d\d requests affected", text) for text in (why, page))
    assert '<figure id="affected">' in page


@in_virtual_time
async def test_a_standby_that_came_late_keeps_the_beginning_of_an_outage():
    async with virtual_cluster(fleet(4), autoscaler(buffer(4, maxReplicas=20)), startup_seconds=2) as cluster:
        await play(cluster, 125)
        (stored,) = cluster.status()["shortages"]
        lease = SimpleNamespace(term=0, on_change=[], run=lambda _: asyncio.Event().wait())
        await cluster.start(lease)
        await play(cluster, 20)
        # The leader went on beside the standby for those 20 s.
        longer = stored | {"end": "2026-01-05T00:02:25Z", "seconds": 125, "affected": 125}
        cluster.api.edit("fleetautoscalers", "scaler", {"status": {"shortages": [longer]}})
        await play(cluster, 20)
        shortages = (await story_of(cluster)).shortages
    assert [each["affected"] for each in shortages] == pytest.approx([105, 40], abs=2)


@in_virtual_time
async def test_a_fault_that_came_and_went_leaves_a_trace_for_an_hour_also_after_a_takeover(tmp_path, capsys):
    async def answer(*_):
        raise CalloutError("can't reach http://hook.internal")

    async with virtual_cluster(fleet(3), autoscaler(buffer(3), sync=every(60)), answer=answer) as cluster:
        cluster.history = tmp_path / "record"
        await cluster.start()
        for policy in (webhook("http://hook.internal"), buffer(3)) * 2:
            await asyncio.sleep(100)
            cluster.api.edit("fleetautoscalers", "scaler", {"spec": {"policy": {"buffer": None, "webhook": None}}})
            cluster.api.edit("fleetautoscalers", "scaler", {"spec": {"policy": policy}})
        await asyncio.sleep(10)
        await cluster.start()
        await asyncio.sleep(290)
        row = await row_of(cluster)
        assert [trouble.reason for trouble in row.troubles] == ["Recovered"]
        assert re.match(r"5 min ago: \w+ came 2 times, for 3 min 20 s in all", row.troubles[0].message)
        assert without_controller(cluster).troubles == row.troubles
        story = await story_of(cluster)
        show_why(KEY, story, [], None, "1h")
        told = re.findall("ended after 100 s|came 2 times", capsys.readouterr().out)
        assert told == ["ended after 100 s", "came 2 times"]
        assert "hook.internal" not in str([row, story])

        await cluster.stop()
        await asyncio.sleep(3400)
        await cluster.start()
        assert ((await row_of(cluster)).troubles, "recentFaults" in cluster.status()) == ([], False)


@in_virtual_time
async def test_a_fault_of_its_set_leaves_one_too():
    async with virtual_cluster(game_set(2), set_autoscaler(buffer(2))) as cluster:
        for ports in ([{"containerPort": 7777}], None):
            await asyncio.sleep(90)
            cluster.api.edit("gameserversets", "game", {"spec": {"template": {"spec": {"prots": ports}}}})
        await asyncio.sleep(40)
        assert "BadTemplate ended" in told(await row_of(cluster), "Recovered")[0]


@pytest.mark.parametrize(("seconds", "kept"), [(5, 0), (100, 1)])
def test_a_target_that_comes_just_after_its_autoscaler_is_no_fault(seconds, kept):
    condition = {"type": "AbleToScale", "status": "False", "reason": "TargetNotFound"}
    lacking = {"conditions": [condition | {"lastTransitionTime": to_timestamp(START)}]}
    lacking["recentFaults"] = faults_after({}, lacking, {}, START)
    assert len(faults_after(lacking, {}, {}, START + seconds)) == kept


@pytest.mark.parametrize("stored", [None, 7, "text", [7], [{}], [{"reason": [], "start": 1}], {"reason": "x"}])
def test_a_trace_that_cannot_be_read_is_begun_again(stored):
    starved = {"conditions": [{"type": "Starved", "status": "True", "reason": "Unschedulable"}]}
    assert [fault["reason"] for fault in faults_after({"recentFaults": stored}, starved, {}, START)] == ["Starved"]
