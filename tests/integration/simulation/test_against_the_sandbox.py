"""The real controller on a real API server, with the stand-ins for Agones and players, beside the simulator."""

import asyncio
import signal
import statistics
import time

import pytest

from autoscaler import load_cluster, load_objects, what_if
from autoscaler.sandbox.agones_stand_in import AgonesStandIn
from autoscaler.sandbox.players_stand_in import PlayersStandIn
from autoscaler.simulation.replay import Replay, SimulationConfig
from autoscaler.simulation.workload import make_workload
from autoscaler.traces.trace import Trace
from tests.support.cluster import eventually
from tests.support.installed import installed_controller
from tests.support.manifests import adaptive, buffer, every, game_set, set_autoscaler

SECONDS = 16


@pytest.fixture
async def agones_stand_in(space):
    task = asyncio.create_task(AgonesStandIn(space.client, space.name, startup_seconds=1).run())
    yield
    task.cancel()


@pytest.mark.alone
async def test_fleet_sizes_agree_within_one_server_on_average_and_three_at_worst(
    plane, space, tmp_path, agones_stand_in
):
    objects = [game_set(), set_autoscaler(buffer(8), sync=every(2))]
    workload = make_workload(Trace([0, 6, SECONDS], [0, 10, 0]), slots=1, match_seconds=6, seed=1)
    inventory = load_objects(objects)
    scaler = inventory.autoscalers[0].model
    simulated = Replay(scaler, inventory.target(scaler.target), workload, SimulationConfig(startup_seconds=1)).run()

    players, samples = PlayersStandIn(space.client, space.name, "game"), [[] for _ in range(SECONDS)]

    async def arrive(after, stay):
        await asyncio.sleep(after)
        await players.play(stay)

    await space.create(*objects)
    async with installed_controller(plane, tmp_path / "log", watchNamespace=space.name):
        await eventually(space.states, {"Ready": 8})
        started, matches = time.monotonic(), asyncio.gather(*map(arrive, workload.arrivals, workload.stays))
        while (second := int(time.monotonic() - started)) < SECONDS:
            samples[second].append(len(await space.names()))
            await asyncio.sleep(0.1)
        matches.cancel()
        await asyncio.gather(matches, return_exceptions=True)
    gaps = [
        abs(statistics.mean(live) - size) for live, size in zip(samples, simulated.series.size, strict=True) if live
    ]
    print(f"mean gap {statistics.mean(gaps):.2f}, worst {max(gaps):.2f}, peak {max(simulated.series.size)}")
    assert max(simulated.series.size) > 14
    assert statistics.mean(gaps) <= 1
    assert max(gaps) <= 3


async def test_adaptive_learns_from_the_watch_and_keeps_it_through_a_restart(plane, space, tmp_path, agones_stand_in):
    await space.create(game_set(), scaler := set_autoscaler(adaptive(minReplicas=20, maxReplicas=45), sync=every(1)))

    async def more_than(size):
        return len(await space.names()) > size

    async def learned(field):
        return (await space.status(scaler, "adaptive") or [{}])[0].get(field)

    async with installed_controller(plane, tmp_path / "log", watchNamespace=space.name) as controller:
        await eventually(lambda: learned("startups"), 20)
        assert 1 <= await learned("startupSeconds") < 10
        await asyncio.gather(*(space.set_status(name, state="Allocated") for name in await space.names("Ready")))
        await eventually(lambda: learned("requests"), 20)
        await eventually(lambda: more_than(23))
        controller.stop(signal.SIGKILL)
    (row,) = what_if(load_cluster(kubeconfig=plane.kubeconfig, namespace=space.name)).decisions
    assert "guess" not in row.reasons[0]
    await space.patch(scaler, {"spec": {"minReplicas": 1}})
    async with installed_controller(plane, tmp_path / "log", watchNamespace=space.name):
        await eventually(lambda: space.status(scaler, "observedGeneration"), 2)
        assert (await learned("requests"), await learned("startups")) == (20, 20)
