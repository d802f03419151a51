"""What the install page says of an outage and of removal, with the real helm, API server and garbage collector."""

import asyncio
import os
import re
import signal
import subprocess
import sys

import pytest

from autoscaler.controllers.pods.budgets import BUDGETS
from autoscaler.kube.resources import NAMESPACES, PODS
from autoscaler.sandbox.agones_stand_in import AgonesStandIn
from autoscaler.sandbox.background import in_background
from autoscaler.sandbox.binaries import HELM, install
from autoscaler.sandbox.definitions import create_crds, minimal_crd
from crds.labels import STATE_LABEL
from tests.support import deletion_scenarios, moves
from tests.support.cluster import Space, eventually, steadily
from tests.support.installed import installed_controller
from tests.support.manifests import SET_REF, autoscaler, buffer, fleet, game_set
from tests.support.moves import collector_has_caught_up, left_behind, prune
from tests.support.planes import plane_and_client
from tests.support.platforms import running_game
from tests.support.shared import ROOT
from tools.chart import CHART, helm
from tools.generate import MANIFEST

# These tests delete the CRDs, so each has an API server of its own.
plane, client = plane_and_client("function")
start = moves.start
ARENA = game_set(None, "arena")
SCALERS = autoscaler(buffer(2)), autoscaler(buffer(3), "arena", scaleTargetRef=SET_REF | {"name": "arena"})


@pytest.fixture
async def space(client, shell):
    await client.create(NAMESPACES.path(), {"metadata": {"name": "games"}})
    space = Space(client, "games")
    await shell("kubectl config set-context --current --namespace games")
    async with in_background(AgonesStandIn(client, space.name).run()):
        yield space


@pytest.fixture
def shell(plane):
    """Runs a line of the shell with the sandbox's kubectl and helm, and returns what it prints."""

    async def shell(line):
        path = os.pathsep.join([str(plane.programs), str(await install(HELM)), os.environ["PATH"]])
        env = {"PATH": path, "KUBECONFIG": str(plane.kubeconfig), "HOME": str(plane.folder)}
        done = await asyncio.to_thread(
            subprocess.run, line, shell=True, cwd=ROOT, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return shell


def from_the_page(start):
    text = (ROOT / "docs/install.md").read_text().replace("\\\n", "")
    (line,) = re.findall(rf"^ *({re.escape(start)}.*)", text, re.MULTILINE)
    return line


async def names(space, owner, state=None):
    return sorted(name for name in await space.names(state) if name.startswith(owner))


async def status_of_the_set(space):
    status = await space.status(ARENA)
    return status.get("readyReplicas"), status.get("allocatedReplicas")


async def start_a_match_on_each(space):
    await space.create(fleet(0), ARENA, *SCALERS)
    await eventually(space.states, {"Ready": 5})
    matches = [(await names(space, owner))[0] for owner in ("game", "arena")]
    for name in matches:
        await space.set_status(name, state="Allocated")
    await eventually(space.states, {"Ready": 5, "Allocated": 2})
    await eventually(lambda: status_of_the_set(space), (3, 1))
    return matches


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


@pytest.mark.parametrize("plain", [False, True], ids=["the chart", "the plain manifest"])
async def test_matches_outlive_the_whole_installation_and_a_sweep_leaves_nothing(plane, space, shell, tmp_path, plain):
    await shell(from_the_page("kubectl delete -f deploy/helm"))  # So that the install is what makes the CRDs.
    if plain:
        await shell(f"kubectl apply --server-side -f {MANIFEST}")
    else:
        await shell(f"helm install fleetscale {CHART} -n fleetscale --create-namespace --set image.repository=any")
    await shell("kubectl wait crd --all --for=condition=Established")
    with plane.start_controller_manager("garbagecollector", "namespace"):
        async with installed_controller(plane, tmp_path / "log"):
            on_the_fleet, on_the_set = await start_a_match_on_each(space)
        await collector_has_caught_up(space)
        if plain:
            await shell(f"kubectl delete -f {MANIFEST} --wait=false")
        else:
            await shell(from_the_page("helm uninstall"))
            assert await shell("kubectl get deployments -A -o name") == ""
            assert len((await shell("kubectl get fss,fsa -A -o name")).split()) == 3
            await shell(from_the_page("kubectl delete -f deploy/helm"))
        await shell("kubectl wait crd gameserversets.fleetscale.dev --for=delete")
        await collector_has_caught_up(space)
        assert await space.names("Allocated") == {on_the_fleet, on_the_set}

        sweep = from_the_page("fleetscale sweep").replace("fleetscale", f"{sys.executable} -m autoscaler")
        sweeping = asyncio.create_task(shell(sweep))
        await eventually(lambda: names(space, "arena"), [on_the_set])
        assert not sweeping.done()
        await space.set_status(on_the_set, state="Ready")
        assert (await sweeping).splitlines()[-2:] == [
            f"games/arena: removing 1 idle server: {on_the_set}.",
            "No deleted set has anything left.",
        ]
        assert await left_behind(space) == set(await names(space, "game"))
        assert await space.names("Allocated") == {on_the_fleet}


async def test_with_the_crds_gone_the_next_controller_still_winds_the_sets_down(plane, space, start):
    with plane.start_controller_manager("garbagecollector"):
        await deletion_scenarios.crds_are_deleted(space, start, "down")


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
        assert 'follow "Removal" in docs/install.md' in notes
