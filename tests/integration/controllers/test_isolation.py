"""One autoscaler's trouble stays with it, on a real API server. `tests/virtual/scaler` has more, in virtual time."""

import asyncio

from autoscaler import load_cluster, what_if
from autoscaler.kube.resources import SETS
from tests.support.cluster import eventually, new_space, steadily
from tests.support.installed import installed_controller
from tests.support.manifests import (
    adaptive,
    autoscaler,
    buffer,
    every,
    fleet,
    game_set,
    server,
    servers,
    set_autoscaler,
    slots,
)
from tests.support.proxy import refusal

LEARNED = {"requestsPerMinute": 60, "observedSeconds": 900, "startupSeconds": 60, "startups": 20, "requests": 50_000}
FOR_EVER = 3600


async def test_growth_does_not_wait_for_other_fleets_live_reads(space, proxy, start):
    await space.create(fleet(1), server("only"), scaler := autoscaler(buffer(1), sync=every(FOR_EVER)))
    async with start():
        await eventually(lambda: space.reason(scaler), "Ready")
        proxy.delay = lambda request: FOR_EVER * ("large" in request.query.get("labelSelector", ""))
        for name in (f"large-{number}" for number in range(40)):
            await space.create(fleet(9, name), autoscaler(buffer(1), name, fleetName=name))
        await steadily(lambda: space.replicas("large-39"), 9)
        await space.set_status("only", state="Allocated")
        await eventually(space.replicas, 2, seconds=15)


async def test_a_namespace_whose_servers_are_slow_to_admit_holds_up_no_other(plane, client, space, proxy, tmp_path):
    def is_slow(method, path):
        return method == "POST" and path.endswith(f"/{space.name}/gameservers")

    proxy.delay = lambda request: FOR_EVER * is_slow(request.method, request.path)
    async with new_space(client) as other, installed_controller(plane, tmp_path / "log", proxy=proxy):
        await space.create(*(game_set(100, f"slow-{number}") for number in range(40)))
        await eventually(lambda: sum(is_slow(*each) for each in proxy.requests) >= 16)
        await other.create(game_set(3))
        await eventually(lambda: other.states(), {"": 3}, seconds=15)


async def test_the_backlog_of_a_broken_watch_is_not_taken_for_a_surge(space, proxy, start):
    await space.create(fleet(60), *servers(60), scaler := autoscaler(adaptive(), sync=every(1)))
    await space.patch(scaler, {"status": {"adaptive": [LEARNED]}}, "status")
    async with start():
        await eventually(lambda: space.reason(scaler), "Ready")
        before = await space.replicas()
        proxy.interfere = lambda request: refusal(503) if request.path.endswith("/gameservers") else None
        proxy.cut_watches()
        await asyncio.gather(*(space.set_status(name, state="Allocated") for name in sorted(await space.names())[:55]))
        await asyncio.sleep(3)
        proxy.interfere = lambda request: None

        async def growth():
            return await space.replicas() - before

        async def grew_by_about_the_requests():
            return 45 <= await growth() <= 65 or await growth()

        await eventually(grew_by_about_the_requests)
        await steadily(grew_by_about_the_requests, True, seconds=2)


async def test_counts_that_come_before_a_new_key_is_first_decided_on_do_no_harm(space, proxy, agones_stand_in, start):
    scaler = set_autoscaler(adaptive(key="players", minReplicas=2, maxReplicas=2), sync=every(FOR_EVER))
    await space.create(game_set(2, capacity=10), scaler)
    async with start():
        await eventually(space.states, {"Ready": 2})
        busy, marked = sorted(await space.names())
        await space.set_status(busy, state="Allocated", **slots(1, 10))
        await space.patch(server(marked), {"metadata": {"annotations": {"fleetscale.dev/ops-state": "Maintaining"}}})

        async def hold_up(size, method, ending):
            """Grows the set, and stalls a write that this needs. Whoever made it gets no further pass meanwhile."""
            proxy.requests.clear()
            proxy.delay = lambda request: 4 * (request.method == method and request.path.endswith(ending))
            await space.patch(scaler, {"spec": {"policy": adaptive(minReplicas=size, maxReplicas=size)}})
            await eventually(lambda: any(each == method and path.endswith(ending) for each, path in proxy.requests))

        await hold_up(3, "POST", "/gameservers")
        await hold_up(4, "PATCH", "/scale")
        await space.patch(scaler, {"spec": {"policy": adaptive(key=None, minReplicas=5, maxReplicas=5)}})
        for count in (2, 3):
            await asyncio.sleep(0.2)
            await space.set_status(busy, **slots(count, 10))
        proxy.delay = lambda request: 0
        await eventually(lambda: space.replicas(resource=SETS), 5)


async def test_what_if_and_the_controller_agree_on_a_fleet_with_nothing_free(plane, space, start):
    await space.create(fleet(5), *servers(5, "Allocated"), scaler := autoscaler(adaptive(), sync=every(FOR_EVER)))
    await space.patch(scaler, {"status": {"adaptive": [LEARNED]}}, "status")
    inventory = await asyncio.to_thread(load_cluster, kubeconfig=plane.kubeconfig, namespace=space.name)
    async with start():
        await eventually(lambda: space.reason(scaler), "Ready")
        assert await space.replicas() == what_if(inventory).decisions[0].desired_replicas
