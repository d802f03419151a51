"""Pools under the real kube-scheduler, quotas and LimitRanges. The kubelet is a stand-in, and the tests add nodes."""

import time
from functools import partial

import pytest

from autoscaler.controllers.pool.capacity_buffers import BUFFERS, POD_TEMPLATES
from autoscaler.kube.background import in_background
from autoscaler.kube.resources import NODES, PODS
from autoscaler.sandbox.definitions import create_crds, minimal_crd
from crds.labels import OUR_SET_LABEL, POOL_LABEL, STATE_LABEL
from tests.support.cluster import eventually, new_space, steadily
from tests.support.installed import installed_controller
from tests.support.manifests import SET_REF, autoscaler, buffer, demand, every, pool
from tests.support.nodes import KubeletOnly, add_node, add_priority_class, by_node, on_own_nodes, placeholders, pods
from tests.support.planes import plane_and_client
from tests.support.workloads import pod_set

HEADROOM = {"placeholders": True, "capacityBuffers": True}
plane, client = plane_and_client()
POOL = pool()


@pytest.fixture(scope="module", autouse=True)
async def controller(plane, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pools")
    with plane.start_scheduler(), plane.start_controller_manager("resourcequota"):
        async with installed_controller(
            plane, folder / "log", platforms={"agones": False, "pods": True}, headroom=HEADROOM
        ):
            yield
    assert "Traceback" not in (folder / "log").read_text()


@pytest.fixture
async def space(client):
    async with new_space(client) as space, in_background(KubeletOnly(space).run()):
        yield space


def game(space, name, spare, cpu="1"):
    game_set = pod_set(name=name)
    game_set["spec"]["template"]["spec"] = on_own_nodes(space, cpu)
    return game_set, autoscaler(buffer(spare), name, scaleTargetRef=SET_REF | {"name": name}, sync=every(5))


async def ready(space, name):
    found = await pods(space, f"{OUR_SET_LABEL}={name},!{STATE_LABEL}")
    return sorted(each["metadata"]["name"] for each in found if each["status"]["phase"] == "Running")


async def spare(space, *names):
    return [len(await ready(space, each)) for each in names]


async def use(space, name, number=None):
    taken = (await ready(space, name))[:number]
    for each in taken:
        await space.client.patch(PODS.path(space.name, each), {"metadata": {"labels": {STATE_LABEL: "Allocated"}}})
    return taken


async def in_use(space):
    return sorted(each["metadata"]["name"] for each in await pods(space, STATE_LABEL))


async def test_a_surge_takes_the_placeholders_room_and_they_then_wait_for_the_node(space):
    await add_node(space, "first", 8)
    await space.create(*game(space, "a", 2), *game(space, "b", 2), pool(headroom={"servers": 4}))
    await eventually(partial(placeholders, space), {"first": 4})
    await eventually(partial(space.reason, POOL, "HeadroomReady"), "Held")
    for name in ("a", "b"):
        await eventually(partial(spare, space, name), [2])
        await use(space, name)
    await eventually(partial(spare, space, "a", "b"), [2, 2])
    await eventually(partial(placeholders, space), {"": 4})
    await eventually(partial(space.reason, POOL, "HeadroomReady"), "WaitingForNodes")
    await add_node(space, "second", 8)
    await eventually(partial(placeholders, space), {"second": 4})
    await space.patch(POOL, {"spec": {"headroom": {"servers": 0}}})
    await eventually(partial(placeholders, space), {})
    assert len(await in_use(space)) == 4


async def test_each_size_of_server_gets_its_share_and_a_labelled_server_is_no_placeholder(space):
    await add_node(space, "only", 64)
    small, large = game(space, "small", 6, "500m"), game(space, "large", 2, "4")
    small[0]["spec"]["template"]["metadata"] = {"labels": {POOL_LABEL: "eu"}}
    await space.create(*small, *large, pool(headroom={"servers": "50%"}))

    async def sizes():
        found = await pods(space, f"{POOL_LABEL},!{OUR_SET_LABEL}")
        return sorted(each["spec"]["containers"][0]["resources"]["requests"]["cpu"] for each in found)

    await eventually(sizes, ["4", "500m", "500m", "500m"])
    await eventually(partial(spare, space, "small"), [6])
    await steadily(partial(ready, space, "small"), await ready(space, "small"))


@pytest.mark.parametrize("value", [-11, 0, None])
async def test_a_class_that_would_do_harm_or_nothing_makes_no_placeholder(space, value):
    if value is not None:
        await add_priority_class(space.client, space.name, value)
    await space.create(*game(space, "a", 1), pool(headroom={"servers": 2, "priorityClassName": space.name}))
    await eventually(partial(space.reason, POOL, "HeadroomReady"), "Refused" if value is None else "UnsuitablePriority")
    assert await placeholders(space) == {}


async def test_without_room_a_fleet_that_has_run_out_gets_a_spare_server_of_another(space):
    await add_node(space, "only", 6)
    await space.create(*game(space, "busy", 2), *game(space, "idle", 4), POOL)
    await eventually(partial(spare, space, "busy", "idle"), [2, 4])
    playing = await use(space, "busy")
    await eventually(partial(spare, space, "busy", "idle"), [1, 3], seconds=60)
    await eventually(partial(by_node, space, OUR_SET_LABEL), {"only": 6, "": 2})  # They still ask for a node.
    assert await in_use(space) == playing
    assert "busy lacks" in (await space.events("NoRoom"))[0]


async def quota_of(space, number):
    spec = {"hard": {"pods": str(number)}}
    await space.create(quota := {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": spec})
    await eventually(partial(space.status, quota, "used"), {"pods": "0"}, seconds=60)


async def test_placeholders_leave_a_full_quota_to_the_servers(space):
    await quota_of(space, 5)
    await add_node(space, "only", 64)
    await space.create(*game(space, "a", 2), pool(headroom={"servers": 2}))
    await eventually(partial(placeholders, space), {"only": 2})
    await eventually(partial(spare, space, "a"), [2])
    await use(space, "a")
    await eventually(partial(spare, space, "a"), [2], seconds=60)
    await eventually(partial(space.reason, POOL, "HeadroomReady"), "QuotaReached")


async def test_idle_servers_that_pin_nodes_move_to_the_busy_one(space):
    await add_node(space, "n0", 4)
    game_set, scaler = game(space, "a", 4)
    await space.create(game_set, scaler)
    await eventually(partial(spare, space, "a"), [4])
    playing = await use(space, "a")
    for number in range(1, 5):
        await add_node(space, f"n{number}", 1)
    await eventually(partial(by_node, space, OUR_SET_LABEL), {"n0": 4, "n1": 1, "n2": 1, "n3": 1, "n4": 1})
    await eventually(partial(spare, space, "a"), [4])
    await space.client.patch(NODES.path(None, f"{space.name}-n0", "status"), {"status": {"allocatable": {"cpu": "8"}}})
    await space.create(pool(repack=True))

    async def layout():
        assert (await spare(space, "a"))[0] >= 4
        return await by_node(space, OUR_SET_LABEL)

    await eventually(layout, {"n0": 8}, seconds=60)
    await eventually(partial(space.reason, POOL, "Repacking"), "Idle")
    assert await in_use(space) == playing


async def test_a_capacity_buffer_follows_the_pool_and_takes_the_placeholders_place(space):
    """Its CRD is a minimal stand-in here. tests/agones/test_karpenter.py has the real one."""
    await add_node(space, "only", 8)
    await space.create(*game(space, "a", 2), pool(headroom={"servers": 3}))
    await eventually(partial(placeholders, space), {"only": 3})
    await space.patch(POOL, {"spec": {"headroom": {"method": "CapacityBuffer"}}})
    await eventually(partial(space.reason, POOL, "HeadroomReady"), "NotInstalled")
    await create_crds(space.client, [minimal_crd("autoscaling.x-k8s.io", "CapacityBuffer", {"status": {}}, "v1beta1")])

    async def asked():
        buffers, templates = [await space.client.items(each.path(space.name)) for each in (BUFFERS[0], POD_TEMPLATES)]
        replicas = {each["spec"]["podTemplateRef"]["name"]: each["spec"]["replicas"] for each in buffers}
        return [replicas.get(each["metadata"]["name"]) for each in templates], len(buffers), await placeholders(space)

    await eventually(asked, ([3], 1, {}))
    await eventually(partial(space.reason, POOL, "HeadroomReady"), "NotRead")
    await space.patch(POOL, {"spec": {"headroom": {"servers": 5}}})
    await eventually(asked, ([5], 1, {}))
    await space.patch(POOL, {"spec": {"headroom": {"method": "Placeholders"}}})
    await eventually(asked, ([], 0, {"only": 5}))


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


async def test_a_line_gets_every_spare_servers_room_even_from_a_fleet_of_higher_priority(space):
    await add_node(space, "only", 6)
    await add_priority_class(space.client, space.name, 1000)
    important = game(space, "important", 4)
    important[0]["spec"]["template"]["spec"]["priorityClassName"] = space.name
    await space.create(*game(space, "duel", 0), *important, pool(headroom={"servers": 0}))
    await eventually(partial(spare, space, "important"), [4])
    playing = await use(space, "important", 2)
    await eventually(partial(spare, space, "important"), [4])
    await space.create(demand(autoscaler="duel", at=time.time(), waiting=4, ttlSeconds=120))
    await eventually(partial(spare, space, "duel", "important"), [4, 0], seconds=60)
    await steadily(partial(spare, space, "duel", "important"), [4, 0])
    assert await in_use(space) == playing
