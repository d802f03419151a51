"""A placeholder holds room that a server can use, on few nodes, and never stands in a server's way.

The scheduler, quotas and LimitRanges are real. The kubelet is a stand-in, and the tests add the nodes.
"""

from functools import partial

import pytest

from autoscaler.kube.resources import NODES, PODS
from autoscaler.sandbox.background import in_background
from crds.labels import OUR_SET_LABEL, STATE_LABEL
from tests.support.cluster import eventually, new_space
from tests.support.installed import installed_controller
from tests.support.manifests import SET_REF, autoscaler, buffer, pool
from tests.support.nodes import KubeletOnly, add_node, by_node, on_own_nodes, placeholders, pods
from tests.support.planes import plane_and_client
from tests.support.workloads import pod_set

HEADROOM = {"placeholders": True, "capacityBuffers": True}
plane, client = plane_and_client()


@pytest.fixture(scope="module", autouse=True)
async def controller(plane, tmp_path_factory):
    log = tmp_path_factory.mktemp("pools") / "log"
    with plane.start_scheduler(), plane.start_controller_manager("resourcequota"):
        async with installed_controller(plane, log, platforms={"agones": False, "pods": True}, headroom=HEADROOM):
            yield
    assert "Traceback" not in log.read_text()


@pytest.fixture
async def space(client):
    async with new_space(client) as space, in_background(KubeletOnly(space).run()):
        yield space


async def add_game(space, spare, spec):
    game_set = pod_set(name="a")
    game_set["spec"]["template"]["spec"] = spec
    await space.create(game_set, autoscaler(buffer(spare), "a", scaleTargetRef=SET_REF | {"name": "a"}))
    await eventually(partial(running, space), spare)


async def running(space):
    return sum(pod["status"]["phase"] == "Running" for pod in await pods(space, OUR_SET_LABEL))


async def use_all(space):
    for pod in await pods(space, OUR_SET_LABEL):
        path = PODS.path(space.name, pod["metadata"]["name"])
        await space.client.patch(path, {"metadata": {"labels": {STATE_LABEL: "Allocated"}}})


def core(kind, spec):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": "limits"}, "spec": spec}


async def test_with_a_fixed_host_port_a_node_takes_one_placeholder_which_the_next_server_preempts(space):
    spec = on_own_nodes(space)
    spec["containers"][0]["ports"] = [{"containerPort": 7777, "hostPort": 7777, "protocol": "UDP"}]
    await add_node(space, "first", 8)
    await add_game(space, 1, spec)
    await add_node(space, "second", 8)
    await space.create(pool(headroom={"servers": 2}))
    await eventually(partial(placeholders, space), {"second": 1, "": 1})
    await eventually(partial(space.reason, pool(), "HeadroomReady"), "WaitingForNodes")
    await use_all(space)
    await eventually(partial(by_node, space, OUR_SET_LABEL), {"first": 1, "second": 1})
    await eventually(partial(placeholders, space), {"": 2})


async def test_a_quota_on_limits_goes_to_the_servers(space):
    spec = on_own_nodes(space)
    spec["containers"][0]["resources"]["limits"] = {"cpu": "4"}
    await space.create(quota := core("ResourceQuota", {"hard": {"limits.cpu": "9"}}))
    await eventually(partial(space.status, quota, "used"), {"limits.cpu": "0"}, seconds=60)
    await add_node(space, "only", 64)
    await add_game(space, 1, spec)
    await space.create(pool(headroom={"servers": 2}))
    await eventually(partial(space.reason, pool(), "HeadroomReady"), "QuotaReached")
    await use_all(space)
    await eventually(partial(running, space), 2)
    assert await placeholders(space) == {}


async def test_a_limit_range_that_admits_the_servers_admits_the_placeholders(space):
    spec = on_own_nodes(space)
    spec["containers"].append(spec["containers"][0] | {"name": "helper"})
    await space.create(core("LimitRange", {"limits": [{"type": "Container", "max": {"cpu": "1500m"}}]}))
    await add_node(space, "only", 6)
    await add_game(space, 1, spec)
    await space.create(pool(headroom={"servers": 3}))
    await eventually(partial(placeholders, space), {"only": 2, "": 1})


async def test_placeholders_are_packed_and_leave_a_node_that_only_they_keep(space):
    busy = await add_node(space, "busy", 4)
    await add_game(space, 2, on_own_nodes(space))
    for name in ("second", "third"):
        await add_node(space, name, 4)
    await space.create(pool(headroom={"servers": 5}))

    async def counts():
        found = await placeholders(space)
        return found.pop("busy", 0), sorted(found.values())

    async def is_packed():
        return await counts() in [(1, [4]), (2, [3])]

    await eventually(is_packed, True)
    await space.client.patch(NODES.path(None, busy, "status"), {"status": {"allocatable": {"cpu": "8"}}})
    await eventually(counts, (5, []), seconds=60)
