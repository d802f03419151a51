"""Measures failover and a long run, on a real API server with the stand-in for Agones."""

import asyncio
import random
import signal
import statistics
import time
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from itertools import count

from autoscaler.kube.background import in_background
from autoscaler.kube.client import connect
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import ApiError
from autoscaler.sandbox.agones_stand_in import AgonesStandIn
from autoscaler.sandbox.control_plane import control_plane
from autoscaler.sandbox.definitions import install_crds
from tests.support.cluster import eventually, new_space
from tests.support.installed import installed_controller
from tests.support.manifests import (
    SET_REF,
    adaptive,
    autoscaler,
    buffer,
    chain,
    counter,
    every,
    fleet,
    game_set,
    slots,
    webhook,
)
from tests.support.proxy import proxy_to
from tests.support.responder import responding
from tests.support.shared import AGONES_CRDS
from tests.support.usage import megabytes, metric, scrape, sockets

SOAK_MINUTES = 60


@asynccontextmanager
async def _cluster():
    async with control_plane() as plane, connect(Credentials(plane.kubeconfig)) as client:
        await install_crds(client, AGONES_CRDS)
        async with new_space(client) as space:
            yield plane, space


async def failover():
    """Measure the time from signalling the leader to the standby's first write of replicas."""
    random.seed(1)
    times = {signal.SIGTERM: [], signal.SIGKILL: []}
    async with _cluster() as (plane, space), AsyncExitStack() as stack:

        def start():
            return stack.enter_async_context(installed_controller(plane, plane.folder / "log"))

        await space.create(fleet(0), scaler := autoscaler(buffer(size := 1)))
        leader = await start()
        await eventually(space.replicas, size)
        for number in [*times] * 5:
            standby = await start()
            await asyncio.sleep(3 * random.random())  # Signal at a random moment between two renewals of the Lease.
            started = time.monotonic()
            await asyncio.to_thread(leader.stop, number)
            await space.patch(scaler, {"spec": {"policy": buffer(size := size + 1)}})
            await eventually(space.replicas, size, longest_pause=0.05)
            times[number].append(time.monotonic() - started)
            leader = standby
    print("Failover, 5 times each")
    for number, seconds in times.items():
        print(f"  {number.name}  median {statistics.median(seconds):.2f} s, worst {max(seconds):.2f} s")


async def _churn(space):
    """Start, fill and end matches for ever. Now and then, add and delete an autoscaler, or start a release."""
    chance = random.Random(1)
    for step in count(1):
        ready, playing = sorted(await space.names("Ready")), sorted(await space.names("Allocated"))
        with suppress(ApiError):
            if ready and chance.random() < 1 - len(playing) / 80:
                await space.set_status(chance.choice(ready), state="Allocated", **slots(5, 10))
            elif playing:
                await space.set_status(chance.choice(playing), state="Shutdown")
            for name in chance.sample(playing, min(2, len(playing))):
                await space.set_status(name, **slots(chance.randint(1, 10), 10))
        if step % 20 == 0:
            await space.create(passing := autoscaler(adaptive(), f"passing-{step}", mode="Advise"))
            await space.delete(passing)
        if step % 300 == 0:
            await space.patch(game_set(name="arena"), {"spec": game_set(image=f"game:{step}", capacity=10)["spec"]})
        await asyncio.sleep(0.1)


async def soak():
    async with (
        _cluster() as (plane, space),
        responding() as responder,
        proxy_to(plane, plane.folder / "proxied") as proxy,
        in_background(AgonesStandIn(space.client, space.name).run()),
        installed_controller(plane, plane.folder / "log") as controller,
    ):
        on_the_set = autoscaler(counter(60), "arena", scaleTargetRef=SET_REF | {"name": "arena"}, sync=every(5))
        calling_out = autoscaler(
            chain(hook=webhook(responder.url), fallback=buffer(5)), "hook", mode="Advise", sync=every(1)
        )
        await space.create(fleet(0, capacity=10), game_set(0, "arena", capacity=10), on_the_set, calling_out)
        await space.create(autoscaler(buffer(6), sync=every(5)))
        print(f"A soak of {SOAK_MINUTES} minutes")
        async with in_background(_churn(space)):
            for minute in range(1, SOAK_MINUTES + 1):
                for _ in range(4):
                    await asyncio.sleep(15)
                    await scrape(controller)
                events = await metric(controller, "fleetscale_watch_events_total")
                usage = f"{megabytes(controller):.1f} MB, {sockets(controller)} sockets"
                print(f"  minute {minute:2}: {usage}, {events:,.0f} events")
        await asyncio.sleep(15)
        controller.stop()
        # Start a new process behind a proxy, which records every request that it makes.
        async with installed_controller(plane, plane.folder / "log", proxy=proxy):
            await asyncio.sleep(65)
        leases = sum(method != "GET" and "/leases" in path for method, path in proxy.requests)
        print(f"  then, in an idle minute: {leases} writes to the Lease, and {len(proxy.writes)} others")
