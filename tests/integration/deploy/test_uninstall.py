"""What the install page says of uninstalling, with the real helm, API server and garbage collector."""

import asyncio
import sys

import pytest

from autoscaler.kube.background import in_background
from autoscaler.kube.resources import NAMESPACES
from autoscaler.sandbox.agones_stand_in import AgonesStandIn
from tests.support import deletion_scenarios, moves
from tests.support.cluster import Space, eventually
from tests.support.installed import installed_controller
from tests.support.moves import collector_has_caught_up, left_behind
from tests.support.planes import plane_and_client
from tests.support.removal import from_the_page, names, start_a_match_on_each
from tools.chart import CHART
from tools.generate import MANIFEST

# These tests delete the CRDs, so each has an API server of its own.
plane, client = plane_and_client("function")
start = moves.start


@pytest.fixture
async def space(client, shell):
    await client.create(NAMESPACES.path(), {"metadata": {"name": "games"}})
    space = Space(client, "games")
    await shell("kubectl config set-context --current --namespace games")
    async with in_background(AgonesStandIn(client, space.name).run()):
        yield space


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
