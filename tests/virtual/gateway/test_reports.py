"""The FleetDemands that the gateway's replicas write, renew and delete."""

import asyncio
import re

import pytest

from autoscaler.gateway.cluster import line_reports
from autoscaler.gateway.cluster.objects import object_key
from autoscaler.kube.resources import ApiError, ClusterError, ObjectKey
from crds.conditions import to_timestamp
from tests.support.gateway_cluster import asking, gateway_cluster, of_fleet
from tests.support.manifests import autoscaler, buffer, fleet
from tests.support.virtual_time import in_virtual_time, settle


def one_fleet():
    return gateway_cluster(fleet(1), autoscaler(buffer(1)))


def served(spec):
    return {count["seconds"]: count["requests"] for count in spec["totals"]["served"]}


@in_virtual_time
async def test_a_change_is_written_at_once_and_a_flood_of_them_twice_a_second():
    async with one_fleet() as cluster:
        replica = await cluster.start()
        await asyncio.sleep(100)
        assert cluster.api.log == []
        replica.hold()
        await settle()
        assert cluster.fresh() == [1]
        for _ in range(200):
            await asyncio.sleep(0.01)
            replica.hold()
        await asyncio.sleep(0.51)
        assert (cluster.fresh(), len(cluster.api.log)) in (([201], 5), ([201], 6))

        await asyncio.sleep(40)
        assert cluster.fresh() == [201]
        assert 39 < cluster.specs()[0]["longestWaitSeconds"] < 43
        replica.serve(201)
        await asyncio.sleep(0.51)
        (spec,) = cluster.specs()
        assert (spec["waiting"], sum(served(spec).values()), "longestWaitSeconds" in spec) == (0, 201, False)


@in_virtual_time
async def test_one_served_and_one_new_is_reported_although_the_number_is_the_same():
    async with one_fleet() as cluster:
        replica = await cluster.start()
        replica.hold(5)
        await asyncio.sleep(1)
        replica.serve()
        replica.hold()
        await settle()
        assert [spec["waiting"] for *_, spec in cluster.api.log] == [5, 5]


@in_virtual_time
async def test_many_busy_autoscalers_share_a_fixed_rate():
    names = [f"f{number}" for number in range(40)]
    manifests = [made for name in names for made in (fleet(1, name), autoscaler(buffer(1), name, fleetName=name))]
    async with gateway_cluster(*manifests) as cluster:
        replica = await cluster.start()
        for _ in range(20):
            for name in names:
                replica.hold(1, asking(of_fleet(name)))
            await asyncio.sleep(0.1)
        assert len(cluster.api.log) <= 40 + 2 * 50
        await asyncio.sleep(1)
        assert [cluster.fresh(name) for name in names] == [[20]] * 40


@in_virtual_time
async def test_one_replica_says_that_nobody_waits_until_requests_have_long_stopped(monkeypatch):
    monkeypatch.setattr(line_reports, "REMEMBER_SECONDS", 600)

    async def stays_fresh(seconds):
        for _ in range(seconds // 2):
            await asyncio.sleep(2)
            assert 0 in cluster.fresh()

    async with one_fleet() as cluster:
        first, second = [await cluster.start(name) for name in "ab"]
        first.serve()
        second.serve()
        await stays_fresh(60)
        cluster.api.log.clear()
        await stays_fresh(100)
        assert (len(cluster.api.log), len({name for _, name, _ in cluster.api.log})) == (10, 1)

        await cluster.start("has had no request")
        await first.kill()
        await second.stop()
        await stays_fresh(430)
        await asyncio.sleep(50)
        assert cluster.fresh() == []


@in_virtual_time
async def test_deleting_the_objects_ends_the_idle_reports_and_a_new_one_counts_nothing_twice():
    async with one_fleet() as cluster:
        replica = await cluster.start()
        replica.serve(3)
        await asyncio.sleep(15)
        (before,) = cluster.specs()
        cluster.api.remove("fleetdemands", *cluster.api.objects["fleetdemands"])
        await asyncio.sleep(60)
        assert cluster.specs() == []
        replica.serve(2)
        await asyncio.sleep(11)
        (after,) = cluster.specs()
        assert (served(before), served(after)) == ({0: 3}, {0: 2})
        assert before["totals"]["since"] < after["totals"]["since"]


@pytest.mark.parametrize("fault", ["answer lost", "request lost", "refused"])
@in_virtual_time
async def test_no_count_is_lost_or_doubled_by_a_failed_write_or_a_restart(fault):
    async with one_fleet() as cluster:
        for _ in range(2):
            replica = await cluster.start("same name")
            for _ in range(2):
                cluster.api.faults.append(fault)
                replica.serve(5)
                await asyncio.sleep(12)
            replica.serve()
            await replica.stop()
        (spec,) = cluster.specs()
        assert served(spec) == {0: 22}
        assert len({spec["totals"]["since"] for *_, spec in cluster.api.log}) == 1


@in_virtual_time
async def test_a_replica_that_stops_withdraws_those_who_waited():
    async with one_fleet() as cluster:
        replica = await cluster.start()
        replica.hold(9)
        await settle()
        await replica.stop()
        assert cluster.fresh() == [0]


@in_virtual_time
async def test_a_dead_replicas_object_stays_until_a_controller_has_seen_it():
    async with one_fleet() as cluster:
        dead = await cluster.start("dead")
        dead.hold(4)
        await settle()
        await cluster.start("alive")
        await dead.kill()
        await asyncio.sleep(600)
        assert (len(cluster.specs()), cluster.fresh()) == (2, [0])
        cluster.add(autoscaler(buffer(1)) | {"status": {"observedTime": to_timestamp(cluster.clock.now())}})
        await asyncio.sleep(150)
        assert [name.split("-")[1] for name in cluster.api.objects["fleetdemands"]] == ["alive"]

        cluster.api.remove("fleetautoscalers", "scaler")
        await asyncio.sleep(200)
        assert cluster.specs() == []


@pytest.mark.parametrize(
    ("error", "words"),
    [
        (ApiError(404, "not found"), "the CRD fleetdemands.fleetscale.dev is not installed"),
        (ApiError(403, "forbidden"), "the gateway needs get, list, watch, create, patch and delete"),
        (ClusterError("can't reach it"), "can't reach it"),
    ],
)
@in_virtual_time
async def test_what_stops_the_reports_is_said_once_and_they_resume_by_themselves(error, words, caplog):
    async with one_fleet() as cluster:
        cluster.api.fail(error, "fleetdemands")
        replica = await cluster.start()
        for _ in range(30):
            replica.hold()
            await asyncio.sleep(1)
        (line,) = [line for line in caplog.messages if "Can't report who waits for ns/scaler" in line]
        assert words in line
        assert replica.registry.get_sample_value("fleetscale_gateway_reports_total", {"result": "failed"}) < 20
        cluster.api.fail(None)
        await asyncio.sleep(3.1)
        assert cluster.fresh() == [30]


@in_virtual_time
async def test_after_an_outage_a_replica_with_nothing_left_to_write_is_not_failing():
    async with one_fleet() as cluster:
        replicas = [await cluster.start(name) for name in "abc"]
        replicas[0].serve()
        for outage in (None, "fleetdemands", None):
            cluster.api.refused = outage
            await asyncio.sleep(60)
            failing = [replica.registry.get_sample_value("fleetscale_gateway_report_failing") for replica in replicas]
            assert failing == [bool(outage)] * 3


def test_any_names_give_valid_objects_that_differ():
    autoscalers = ["a", "a.b", "a-b", "a" * 253, "a" * 252 + "b", "a" * 62 + ".b"]
    reporters = ["", "b", "B", "-_-", "é/../x", "b" * 300]
    names = [
        object_key(ObjectKey("ns", scaler), kind, reporter).name
        for scaler in autoscalers
        for kind in ("gateway", "matchmaker")
        for reporter in reporters
    ]
    assert len(set(names)) == len(names)
    assert all(re.fullmatch("[a-z0-9][-a-z0-9]{0,251}[a-z0-9]", name) for name in names)
