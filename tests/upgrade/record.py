"""Records what a released controller stores, for tests/integration/test_upgrade.py to start from.

Run `python -m tests.upgrade.record CHECKOUT`, where CHECKOUT is a folder with the released code.
"""

import argparse
import asyncio
import sys
from pathlib import Path

from autoscaler.kube.background import in_background
from autoscaler.kube.client import Json, connect
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import NAMESPACES
from autoscaler.sandbox.agones_stand_in import AgonesStandIn
from autoscaler.sandbox.control_plane import control_plane
from autoscaler.sandbox.definitions import crds_in, create_crds, minimal_agones_crds
from tests.support.cluster import Space, eventually
from tests.support.installed import bare_controller
from tests.support.manifests import adaptive, autoscaler, buffer, every, fleet, game_set, template
from tests.support.platforms import running_game
from tests.support.proxy import Proxy, proxy_to, refusal
from tests.support.workloads import DRAINING, POD_COST, scaling
from tests.upgrade.stored import STORED, dump


async def paused_release(space: Space) -> None:
    """Leave a set paused after the first batch of game:2, with a match on a server of game:1."""
    async with in_background(AgonesStandIn(space.client, space.name).run()):
        await space.create(game_set(5, strategy={"batches": [{"replicas": 2, "pause": {}}]}))
        await eventually(lambda: space.status(game_set(), "readyReplicas"), 5)
        await space.set_status(min(await space.names()), state="Allocated")
        await space.patch(game_set(), {"spec": {"template": template("game:2")}})
        await eventually(space.images, {"Allocated game:1": 1, "Ready game:1": 2, "Ready game:2": 2})
        await eventually(lambda: space.reason(game_set(), "Released"), "Paused")
        await asyncio.sleep(3)


async def release_in_phase(space: Space, phase: str, image: str, strategy: Json, servers: dict[str, int]) -> None:
    """Leave a set of 6 with these servers in a release of `image`. Two matches are on game:1."""
    async with in_background(AgonesStandIn(space.client, space.name).run()):
        await space.create(game_set(6, strategy=strategy))
        await eventually(lambda: space.status(game_set(), "readyReplicas"), 6)
        for name in sorted(await space.names())[:2]:
            await space.set_status(name, state="Allocated")
        await space.patch(game_set(), {"spec": {"template": template(image)}})
        if phase == "Progressing":
            await eventually(space.states, {"Allocated": 2, "Ready": 4, "Scheduled": 2})
            await space.set_status(min(await space.names("Scheduled")), state="Ready")
        await eventually(space.images, {"Allocated game:1": 2} | servers)
        await eventually(lambda: space.reason(game_set(), "Released"), phase)
        await asyncio.sleep(3)


# A deadline or a pause this long is still running whenever the tests are.
_DECADES = 2_000_000_000
_RELEASES = {
    "verifying": (
        "Verifying",
        "never-ready",
        {"progressDeadlineSeconds": _DECADES},
        {"Ready game:1": 4, "Scheduled never-ready": 2},
    ),
    "progressing": (
        "Progressing",
        "never-ready",
        {"rollingUpdate": {"maxUnavailable": 0}},
        {"Ready game:1": 3, "Ready never-ready": 1, "Scheduled never-ready": 2},
    ),
    "timed-pause": (
        "Paused",
        "game:2",
        {"batches": [{"replicas": "50%", "pause": {"seconds": _DECADES}}]},
        {"Ready game:1": 1, "Ready game:2": 3},
    ),
    "finishing": ("Finishing", "game:2", {}, {"Ready game:2": 4}),
}


async def learned_demand(space: Space) -> None:
    """Teach an Adaptive policy that it needs far more servers than its maximum of 3."""
    async with in_background(AgonesStandIn(space.client, space.name, startup_seconds=5).run()):
        await space.create(fleet(0), autoscaler(adaptive(minReplicas=3, maxReplicas=3), sync=every(1)))
        await eventually(space.states, {"Ready": 3})
        name = min(await space.names())
        for state in ("Allocated", "Ready") * 60:
            await space.set_status(name, state=state)
            await asyncio.sleep(0.25)
        await asyncio.sleep(2)


async def sleeper(space: Space) -> None:
    """Let a Fleet that was once woken by annotation fall asleep."""
    scaler = autoscaler(buffer(2), scaleToZero={"idleSeconds": 20}, sync=every(1))
    scaler["metadata"]["annotations"] = {"fleetscale.dev/wake": "1"}
    async with in_background(AgonesStandIn(space.client, space.name).run()):
        await space.create(fleet(0), scaler)
        await eventually(space.replicas, 2)
        await eventually(lambda: space.status(scaler, "asleep"), True, seconds=60)
        await eventually(lambda: space.status(fleet(), "replicas"), 0)
        await asyncio.sleep(3)


async def fenced_pod(space: Space, proxy: Proxy) -> list[str]:
    """Stop a scale-down of a Deployment between the fence and the write of `replicas`, and return the objects then."""
    reached = asyncio.Event()

    def interfere(request):
        if request.method != "GET" and ("/deployments/" in request.path or reached.is_set()):
            reached.set()
            return refusal(503)
        return None

    async with running_game("Deployment", space, 2) as game:
        await eventually(game.size, (2, 2))
        await game.edit(min(await game.names()), {"metadata": {"annotations": {POD_COST: "-7"}}})
        await eventually(lambda: space.status(game.target, "readyReplicas"), 2)
        proxy.interfere = interfere
        await space.create(scaling(game.target, buffer(1), sync=every(1)))
        await asyncio.wait_for(reached.wait(), 30)
        assert sum(DRAINING in pod["metadata"]["labels"] for pod in (await game.servers()).values()) == 1
        return await dump(space)


async def record(checkout: Path) -> None:
    program = "env", "-C", str(checkout), f"PYTHONPATH={checkout}", sys.executable, "-m", "autoscaler"
    async with control_plane() as plane, connect(Credentials(plane.kubeconfig)) as client:
        await create_crds(client, crds_in(checkout / "crds/generated") + minimal_agones_crds())
        *spaces, pods = (Space(client, name) for name in ("release", "adaptive", "sleeper", *_RELEASES, "fence"))
        for space in (*spaces, pods):
            await client.create(NAMESPACES.path(), {"metadata": {"name": space.name}})
        async with (
            proxy_to(plane, plane.folder / "proxied") as proxy,
            bare_controller(
                proxy.kubeconfig,
                plane.folder / "controller.log",
                program=program,
                because="it runs a release that does not know all of the chart's flags",
            ),
        ):
            releases = (release_in_phase(space, *_RELEASES[space.name]) for space in spaces[3:])
            await asyncio.gather(paused_release(spaces[0]), learned_demand(spaces[1]), sleeper(spaces[2]), *releases)
            lines = [line for space in spaces for line in await dump(space)]
            with plane.start_controller_manager("deployment", "replicaset"):
                lines += await fenced_pod(pods, proxy)
    STORED.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path)
    asyncio.run(record(parser.parse_args().checkout.resolve()))
