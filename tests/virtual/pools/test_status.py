"""What a pool holds and says, in virtual time. The API server, Agones and the node autoscaler are stand-ins."""

import asyncio
from copy import deepcopy
from urllib.parse import urlsplit

import pytest

from autoscaler import load_objects, what_if
from autoscaler.kube.resources import ApiError
from tests.support.manifests import autoscaler, buffer, fleet, pool
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time, run_virtually

GAME = fleet(2), autoscaler(buffer(2))
FLAGS = "--capacity-buffer-controller-enabled and --capacity-buffer-pod-injection-enabled"
READY = {"type": "ReadyForProvisioning", "status": "True"}
PROVISIONING = {"type": "Provisioning", "status": "True"}


def status(cluster):
    found = cluster.api.objects["fleetpools"]["eu"]["status"]
    return found | {condition["type"]: condition for condition in found["conditions"]}


def admit_placeholders(cluster):
    """Stands in for dry runs and for the admission of priorities."""
    create = cluster.api.create

    async def create_or_try(path, body):
        if urlsplit(path).query:
            return {"spec": {"priority": -10 if body["spec"].get("priorityClassName") else 0}}
        return await create(path, body)

    cluster.api.create = create_or_try


def test_a_pool_with_only_a_selector_keeps_auto_headroom_and_0_keeps_none():
    pools = pool(), pool(headroom={"servers": 0})
    assert [what_if(load_objects([written, *GAME])).pools[0].headroom for written in pools] == [1, 0]


@in_virtual_time
async def test_an_invalid_pool_keeps_what_it_has_learned_also_over_a_restart():
    learned = {"nodeStartupSeconds": 77, "nodeStartups": 5, "variability": 3.0, "observedSeconds": 36000}
    stored = pool(headroom={"servers": "Auto"}) | {"status": {"learned": learned}}
    async with virtual_cluster(stored, *GAME) as cluster:
        await cluster.clock.until(3)
        cluster.api.edit("fleetpools", "eu", {"spec": {"repack": "perhaps"}})
        await asyncio.sleep(3)
        await cluster.start()
        await asyncio.sleep(3)
        assert status(cluster)["Active"]["reason"] == "InvalidSpec"
        cluster.api.edit("fleetpools", "eu", {"spec": {"repack": False}})
        await asyncio.sleep(3)
        assert (status(cluster)["Active"]["reason"], status(cluster)["learned"]) == ("Ready", learned)


@in_virtual_time
async def test_an_invalid_spec_does_not_lift_the_budget():
    async with virtual_cluster(pool(maxServers=3), fleet(2), autoscaler(buffer(9))) as cluster:
        await cluster.clock.until(3)
        cluster.api.edit("fleetpools", "eu", {"spec": {"repack": "perhaps"}})
        await cluster.clock.until(70)
        assert (cluster.replicas(), status(cluster)["Active"]["reason"]) == (3, "InvalidSpec")


@in_virtual_time
async def test_a_placeholder_on_a_node_that_is_cordoned_is_no_room_and_is_replaced():
    async with virtual_cluster(*GAME) as cluster:
        admit_placeholders(cluster)
        cluster.add(pool(headroom={"servers": 1}))
        await cluster.clock.until(3)
        (first,) = cluster.api.objects["pods"]
        cluster.api.edit("pods", first, {"spec": {"nodeName": "n2"}})
        await asyncio.sleep(3)
        assert status(cluster)["HeadroomReady"]["reason"] == "Held"
        cluster.api.put("nodes", {"metadata": {"name": "n2"}, "spec": {"unschedulable": True}})
        await asyncio.sleep(30)
        (second,) = cluster.api.objects["pods"]
        assert (second != first, status(cluster)["HeadroomReady"]["reason"]) == (True, "WaitingForNodes")


@in_virtual_time
async def test_a_small_fleets_placeholders_go_when_the_quota_has_no_room_for_a_large_fleets_server():
    large = deepcopy(fleet(1, "large"))
    large["spec"]["template"]["spec"]["template"]["spec"]["containers"][0]["resources"] = {"limits": {"cpu": "64"}}
    async with virtual_cluster(fleet(20), autoscaler(buffer(20))) as cluster:
        admit_placeholders(cluster)
        cluster.add(large, autoscaler(buffer(1), "large", fleetName="large"), pool(headroom={"servers": 1}))
        await cluster.clock.until(10)
        assert len(cluster.api.objects["pods"]) == 1
        create = cluster.api.create

        async def under_a_quota(path, body):
            if "'64'" in str(body.get("spec")):
                raise ApiError(403, "exceeded quota: q")
            return await create(path, body)

        cluster.api.create = under_a_quota
        await asyncio.sleep(1)
        cluster.join("large")
        await asyncio.sleep(3)
        assert (cluster.api.objects["pods"], status(cluster)["HeadroomReady"]["reason"]) == ({}, "QuotaReached")


@in_virtual_time
async def test_servers_that_must_be_spread_get_no_placeholder_and_the_reason():
    target = deepcopy(fleet(2))
    spread = {"maxSkew": 1, "topologyKey": "topology.kubernetes.io/zone", "whenUnsatisfiable": "DoNotSchedule"}
    target["spec"]["template"]["spec"]["template"]["spec"]["topologySpreadConstraints"] = [spread]
    async with virtual_cluster(target, autoscaler(buffer(2))) as cluster:
        admit_placeholders(cluster)
        cluster.add(pool(headroom={"servers": 2}))
        await cluster.clock.until(10)
        held = status(cluster)["HeadroomReady"]
        assert (cluster.api.objects["pods"], held["reason"]) == ({}, "UnsupportedPlacement")
        assert "must be spread over topology.kubernetes.io/zone" in held["message"]


def not_provisioning(reason):
    return {"type": "Provisioning", "status": "False", "reason": reason}


@pytest.mark.parametrize(
    ("replicas", "conditions", "reason", "says"),
    [
        (3, [READY, PROVISIONING, {"type": "LimitedByQuotas", "status": "False"}], "Requested", "3 more servers"),
        (0, [], "NotRead", FLAGS),
        (3, [READY], "NotRead", FLAGS),
        (0, [READY], "WaitingForNodes", "0 of the 3 servers"),
        (2, [READY, PROVISIONING], "WaitingForNodes", "2 of the 3 servers"),
        (1, [READY, {"type": "LimitedByQuotas", "status": "True", "message": "cpus"}], "QuotaReached", "cpus"),
        (3, [READY, not_provisioning("FailedToMakeFakePods")], "Refused", "FailedToMakeFakePods"),
        (3, [READY, not_provisioning("RequiresNewCapacity")], "WaitingForNodes", "RequiresNewCapacity"),
    ],
)
def test_a_capacity_buffer_is_ready_only_if_all_of_it_is_provisioned(replicas, conditions, reason, says):
    async def play():
        async with virtual_cluster(pool(headroom={"servers": 3, "method": "CapacityBuffer"}), *GAME) as cluster:
            await cluster.clock.until(3)
            (name,) = cluster.api.objects["capacitybuffers"]
            cluster.api.edit("capacitybuffers", name, {"status": {"replicas": replicas, "conditions": conditions}})
            await asyncio.sleep(15)
            held = status(cluster)["HeadroomReady"]
            assert (held["status"], held["reason"]) == (str(reason == "Requested"), reason)
            assert says in held["message"]

    run_virtually(play())
