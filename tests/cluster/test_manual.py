"""Runs the commands of getting-started.md and install.md as they are written."""

from contextlib import ExitStack

import pytest

from tests.cluster.harness.shell import kubectl, run
from tests.cluster.support import chart
from tests.cluster.support.agones import set_up_namespace
from tests.cluster.support.games import AgonesGame, FleetGame, PodGame
from tests.cluster.support.players import Players
from tests.cluster.support.reader import Reader, blocks_of
from tests.cluster.support.steps import eventually, in_play, settles
from tests.support.cluster import Space


@pytest.fixture
async def reader(not_installed, tmp_path):
    await kubectl("delete", "--ignore-not-found", "-f", chart.TODAY.chart / "crds")
    with ExitStack() as stack:
        yield Reader(tmp_path, stack)


async def pods():
    return (await kubectl("get", "pods", "-o", "name")).split()


async def test_getting_started_shows_what_the_page_says(reader):
    for language, text in blocks_of("guide/getting-started.md"):
        if language == "yaml":
            (reader.checkout / "rooms.yaml").write_text(text)
        elif language == "sh":
            await reader.type_in(text)
        else:
            await reader.see(text)
    await eventually(pods, [])
    assert "Traceback" not in reader.log.read_text()


async def test_install_upgrades_and_removes_as_the_page_says(reader, client, agones):
    install, without_helm, *rest = (text for language, text in blocks_of("guide/install.md") if language == "sh")
    space = Space(client, "default")
    rooms, arena = PodGame(space, "rooms"), AgonesGame(space, "arena", agones)
    players = Players()
    await reader.type_in(install)
    await run(
        "helm",
        "upgrade",
        "fleetscale",
        chart.TODAY.chart,
        "-n",
        chart.NAMESPACE,
        "--reuse-values",
        "--set=platforms.pods=true",
        "--wait",
    )
    if agones:
        await set_up_namespace(space.name)
    in_rooms, *_ = await in_play([rooms, arena] if agones else [rooms], players, matches=1)

    for commands in rest:
        if "arena" in commands and not agones:
            continue
        # The steps that the page gives in words.
        if "HandedBack" in commands:
            await space.patch(arena.target, {"spec": {"handBackTo": {"fleet": "arena"}}})
            await FleetGame(space, "arena", agones).release(in_rooms.server.image)
        if "--replicas=0" in commands:
            await space.delete(rooms.autoscaler)
            await in_rooms.end()
        output = await reader.type_in(commands)
        if "uniq -c" in commands:
            assert output.split() == ["1", "Allocated", "<none>", "2", "Ready", "<none>"]
        if "HandedBack" in commands:
            await space.delete(arena.target)
    await eventually(chart.replicas, [])

    await reader.type_in(without_helm)
    await kubectl("rollout", "status", "-n", chart.NAMESPACE, "deployment/fleetscale", "--timeout=2m")
    if agones:
        fleet = FleetGame(space, "arena", agones)
        await fleet.autoscale(buffer=3)
        await settles(fleet, 1, buffer=3)
    await reader.type_in("kubectl delete -f deploy/fleetscale.yaml\n")
    await players.end(players.matches)
    assert players.unexcused_losses == []
    if agones:
        await space.delete(fleet.target)
    await eventually(pods, [])
