"""A cluster of its own, which starts with no platform at all, not even Agones."""

import asyncio
import time

from autoscaler.kube.client import connect
from autoscaler.kube.connection import Credentials
from autoscaler.sandbox.control_plane import control_plane
from autoscaler.sandbox.definitions import GENERATED, crds_in, create_crds
from autoscaler.state import informers
from tests.support.cluster import eventually, new_space
from tests.support.installed import EVERY_PLATFORM, install_chart, installed_controller
from tests.support.manifests import autoscaler, buffer, demand, every, pool
from tests.support.platforms import kruise_game_crds, running_game
from tests.support.proxy import proxy_to
from tests.support.workloads import kruise_set, scaling


async def test_a_platform_costs_nothing_until_it_is_scaled_and_may_be_installed_late(tmp_path, monkeypatch):
    monkeypatch.setattr(informers, "LINGER_SECONDS", 0)
    async with (
        control_plane() as plane,
        connect(Credentials(plane.kubeconfig)) as client,
        proxy_to(plane, tmp_path / "kubeconfig") as proxy,
    ):
        await create_crds(client, crds_in(GENERATED))

        async def asked_about():
            proxy.requests.clear()
            proxy.cut_watches()
            await asyncio.sleep(1)
            return {
                path.rpartition("/v1")[0] + "/" + path.rpartition("/")[2]
                for _, path in proxy.requests
                if "/leases" not in path
            }

        ours = {
            f"/apis/fleetscale.dev/{each}"
            for each in ("fleetautoscalers", "gameserversets", "fleetpools", "fleetdemands")
        }
        ours.add("/api/nodes")
        installation = await install_chart(plane, platforms=EVERY_PLATFORM)
        async with installation.in_this_process(proxy, because="it shortens how long an unused watch stays open"):
            await eventually(asked_about, ours)
            async with new_space(client) as space:
                space.resources.clear()
                await space.create(late := scaling(kruise_set(0), buffer(2)), agones := autoscaler(buffer(1), "agones"))
                await eventually(lambda: space.reason(late), "PlatformUnavailable")
                await eventually(lambda: space.reason(agones), "PlatformUnavailable")
                message = (await space.condition(agones, "AbleToScale"))["message"]
                assert message == "fleets.agones.dev is not installed in this cluster."
                async with new_space(client) as other:
                    other.resources.clear()
                    async with running_game("our set of pods", other, 2) as game:
                        await eventually(game.size, (2, 2))
                await create_crds(client, kruise_game_crds())
                async with running_game("OpenKruiseGame", space, 0) as game:
                    await eventually(game.size, (2, 2))
            await eventually(asked_about, ours)


async def test_an_upgrade_that_leaves_out_the_crds_of_pools_and_demand_still_scales_and_may_add_them_late(tmp_path):
    crds = {each["spec"]["names"]["kind"]: each for each in crds_in(GENERATED)}
    late = [crds.pop("FleetDemand"), crds.pop("FleetPool")]
    async with control_plane() as plane, connect(Credentials(plane.kubeconfig)) as client:
        await create_crds(client, list(crds.values()))
        async with (
            installed_controller(plane, tmp_path / "log", platforms={"pods": True}) as controller,
            new_space(client) as space,
        ):
            space.resources.clear()
            async with running_game("our set of pods", space, 0) as game:
                await space.create(scaling(game.target, buffer(2), sync=every(1)))
                await eventually(game.size, (2, 2))
                await create_crds(client, late)
                await space.create(line := demand(at=time.time(), waiting=1, ttlSeconds=600))
                await eventually(game.size, (3, 3))
                await space.delete(line)
                await space.create(pool(maxServers=1))
                await eventually(game.size, (1, 1))
        assert "Traceback" not in controller.log.read_text()
