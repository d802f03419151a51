"""What the install page says of an outage and of removing a set, with the real API server and garbage collector."""

import asyncio
import signal
import sys

import pytest

from autoscaler.controllers.pods.budgets import BUDGETS
from autoscaler.kube.background import in_background
from autoscaler.kube.resources import PODS
from autoscaler.sandbox.agones_stand_in import AgonesStandIn
from autoscaler.sandbox.definitions import create_crds, minimal_crd
from crds.labels import STATE_LABEL
from tests.support.cluster import eventually, new_space, steadily
from tests.support.installed import installed_controller
from tests.support.moves import left_behind, prune
from tests.support.planes import plane_and_client
from tests.support.platforms import running_game
from tests.support.removal import from_the_page, names, start_a_match_on_each, status_of_the_set
from tools.chart import CHART, helm

# The page's commands span all namespaces, so this module has an API server of its own.
plane, client = plane_and_client()


@pytest.fixture
async def space(client, shell):
    async with new_space(client) as space, in_background(AgonesStandIn(client, space.name).run()):
        await shell(f"kubectl config set-context --current --namespace {space.name}")
        yield space


async def test_without_the_controller_a_set_dwindles_unseen_and_a_fleet_does_not(plane, space, shell, tmp_path):
    async with installed_controller(plane, tmp_path / "log") as controller:
        matches = await start_a_match_on_each(space)
        controller.stop(signal.SIGKILL)
    broken, cordoned, _ = await names(space, "arena", "Ready")
    for name in matches:
        await space.set_status(name, state="Shutdown")
    await space.set_status(broken, state="Unhealthy")
    await shell(f"{sys.executable} -m autoscaler cordon {cordoned} -n {space.name}")

    async def left():
        lines = (await shell(from_the_page("kubectl get gameservers.agones.dev"))).splitlines()
        return {" ".join(line.split()) for line in lines}, len(await names(space, "game", "Ready"))

    expected = {"1 Ready <none>", "1 Ready Manual", "1 Unhealthy <none>"}, 3
    await eventually(left, expected)
    await steadily(left, expected)
    assert await status_of_the_set(space) == (3, 1)

    await shell(f"{sys.executable} -m autoscaler uncordon --all")
    async with installed_controller(plane, tmp_path / "log"):
        await eventually(space.states, {"Ready": 5})


async def test_a_set_of_pods_empties_as_the_page_says_and_ends_no_match(plane, client, space, shell, tmp_path):
    def command(start):
        return shell(from_the_page(start).replace("fss/rooms", "fss/game").replace("24h", "30s"))

    async with (
        installed_controller(plane, tmp_path / "log", platforms={"pods": True}),
        running_game("our set of pods", space, 3) as game,
    ):
        await eventually(game.size, (3, 3))
        await game.claim(playing := min(await game.names()))
        # A new set's first status counts no server yet, which is what the page's command waits for.
        await shell("kubectl wait fss/game --for=jsonpath={.status.allocatedReplicas}=1")
        await command("kubectl scale fss/rooms")
        emptied = asyncio.create_task(command("kubectl wait fss/rooms"))
        await eventually(game.names, {playing})
        await steadily(game.names, {playing})
        assert not emptied.done()
        await client.patch(PODS.path(space.name, playing), {"metadata": {"labels": {STATE_LABEL: None}}})
        await emptied
        await command("kubectl delete fss/rooms")
        assert await command("kubectl get fss --all") == ""


async def test_a_claimed_pod_outlives_its_set_and_then_nothing_is_left(plane, client, space, tmp_path):
    async with (
        installed_controller(plane, tmp_path / "log", platforms={"pods": True}),
        running_game("our set of pods", space, 3) as game,
    ):
        with plane.start_controller_manager("garbagecollector"):
            await eventually(game.size, (3, 3))
            await game.claim(playing := min(await game.names()))
            await prune(space, game.target, "Foreground")
            await eventually(game.names, {playing})
            await client.patch(PODS.path(space.name, playing), {"metadata": {"labels": {STATE_LABEL: None}}})
            await eventually(game.names, set())
            await eventually(lambda: client.items(BUDGETS.path(space.name)), [])
            assert await left_behind(space) == set()


async def test_the_notes_warn_of_what_applies(plane, client):
    await create_crds(client, [minimal_crd("monitoring.coreos.com", "PrometheusRule", {})])
    outage, no_alert, no_standby = warnings = "replaces no server", "alert for that is off", "no standby"
    for values, said in [
        ({"prometheusRule": {"enabled": False}}, {outage, no_alert}),
        ({"replicas": 1, "prometheusRule": {"enabled": True}}, {outage, no_standby}),
        ({"platforms": {"agones": False, "deployments": True}}, set()),
    ]:
        flags = "--dry-run=server", "--kubeconfig", plane.kubeconfig, "--set", "image.repository=any"
        notes = (await helm("install", "eu", CHART, *flags, values=values)).partition("\nNOTES:")[2]
        assert {each for each in warnings if each in notes} == said
        assert 'follow "Removal" in docs/guide/install.md' in notes
