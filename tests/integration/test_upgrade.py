"""Today's controller takes over from what the released one stored. tests/upgrade/record.py recorded the objects."""

import asyncio
import time
from contextlib import asynccontextmanager

import pytest

from autoscaler.kube.background import in_background
from autoscaler.kube.resources import PODS, REVISIONS
from autoscaler.sandbox.agones_stand_in import AgonesStandIn
from crds.conditions import from_timestamp
from tests.support.cluster import eventually, new_servers, steadily
from tests.support.installed import EVERY_PLATFORM, installed_controller
from tests.support.manifests import every, game_set
from tests.support.planes import plane_and_client
from tests.support.workloads import DRAINING, POD_COST
from tests.upgrade.stored import restore, stored

# On the shared API server, a real Deployment controller could make a ReplicaSet before the stored one is restored.
plane, client = plane_and_client()
AT_FIRST_BATCH = {"Allocated game:1": 1, "Ready game:1": 2, "Ready game:2": 2}


@pytest.fixture
def upgraded(plane, space, tmp_path):
    """Starts today's controller for the test's namespace."""

    @asynccontextmanager
    async def upgraded():
        async with installed_controller(
            plane, tmp_path / "log", watchNamespace=space.name, platforms=EVERY_PLATFORM
        ) as controller:
            yield
        assert "Traceback" not in controller.log.read_text()

    return upgraded


@pytest.fixture
async def release(cli, plane, space):
    """Restores the paused release, runs the stand-in for Agones, and yields a way to run `fleetscale release`."""

    async def release(command):
        arguments = "release", command, "game", "-n", space.name, "--kubeconfig", plane.kubeconfig
        result = await asyncio.to_thread(cli, *arguments)
        assert result.exit_code == 0, result.stderr
        return result.stdout

    await restore(space, stored("release"))
    async with in_background(AgonesStandIn(space.client, space.name).run()):
        yield release


async def edit_and_wait(space, manifest, spec):
    """Change the spec and wait for the status, so that what is read next was written by today's controller."""
    edited = await space.patch(manifest, {"spec": spec})
    assert edited["metadata"]["generation"] > edited["status"]["observedGeneration"]
    await eventually(lambda: space.status(manifest, "observedGeneration"), edited["metadata"]["generation"])


def names_of(objects):
    return {each["metadata"]["name"] for each in objects}


def stored_servers(image, scene="release"):
    servers = stored(scene, "GameServer")
    return names_of(each for each in servers if each["spec"]["template"]["spec"]["containers"][0]["image"] == image)


async def test_a_paused_release_stays_at_its_batch_until_it_is_approved(space, upgraded, release):
    (before,) = (each["status"]["release"] for each in stored("release", "GameServerSet"))
    async with new_servers(space) as created, upgraded():
        await edit_and_wait(space, game_set(), {"strategy": {"progressDeadlineSeconds": 601}})
        await steadily(space.names, names_of(stored("release", "GameServer")))
        assert (created, await space.images()) == (set(), AT_FIRST_BATCH)
        now = await space.status(game_set(), "release")
        assert (now["phase"], now["batch"]) == ("Paused", 1)
        for field in ("number", "revision", "lastGoodRevision"):
            assert now[field] == before[field]
        revisions = await space.client.items(REVISIONS.path(space.name))
        assert names_of(revisions) == names_of(stored("release", "ControllerRevision"))

        await release("approve")
        await eventually(space.images, {"Allocated game:1": 1, "Ready game:2": 4})
        await space.set_status(*await space.names("Allocated"), state="Shutdown")
        await eventually(space.images, {"Ready game:2": 5})
        await eventually(lambda: space.reason(game_set(), "Released"), "Complete")
        assert stored_servers("game:2") <= await space.names()


async def test_undo_finds_the_stored_revision_and_keeps_its_servers(space, upgraded, release):
    async with upgraded():
        assert "revision 1" in await release("undo")
        await eventually(space.images, {"Allocated game:1": 1, "Ready game:1": 4})
        assert stored_servers("game:1") <= await space.names()


@pytest.fixture
def taken_over(space, upgraded):
    """Restores a release, and checks that today's controller leaves it and its servers as they are."""

    @asynccontextmanager
    async def taken_over(scene):
        (before,) = (each["status"]["release"] for each in stored(scene, "GameServerSet"))
        await restore(space, stored(scene))
        async with in_background(AgonesStandIn(space.client, space.name).run()), upgraded():
            await edit_and_wait(space, game_set(), {"burst": 65})
            await steadily(space.names, names_of(stored(scene, "GameServer")), seconds=0.5)
            release = await space.status(game_set(), "release")
            assert {field: release.get(field) for field in before} == before
            assert release.keys() - before.keys() <= {"pausedUntil"}
            yield

    return taken_over


async def make_ready(space):
    """Starts the servers that wait for the image `never-ready`, and returns the states from before."""
    states = await space.states()
    for name in await space.names("Scheduled"):
        await space.set_status(name, state="Ready")
    return states


@pytest.mark.parametrize("scene", ["verifying", "progressing"])
async def test_a_release_goes_on_with_the_servers_that_were_starting(space, taken_over, scene):
    async def states_and_phase():
        """Four may be Ready before the last old one has been replaced, so it goes on making them Ready."""
        return await make_ready(space), await space.reason(game_set(), "Released")

    async with taken_over(scene):
        await eventually(states_and_phase, ({"Allocated": 2, "Ready": 4}, "Finishing"))
        assert await space.images() == {"Allocated game:1": 2, "Ready never-ready": 4}
        assert stored_servers("never-ready", scene) <= await space.names()


async def test_a_timed_pause_counts_from_when_it_began(space, taken_over):
    (began,) = (each["status"]["release"]["batchReadyAt"] for each in stored("timed-pause", "GameServerSet"))
    async with taken_over("timed-pause"):
        so_far = max(0, int(time.time() - from_timestamp(began)))
        batches = [{"replicas": "50%", "pause": {"seconds": so_far}}]
        await space.patch(game_set(), {"spec": {"strategy": {"batches": batches}}})
        await eventually(space.images, {"Allocated game:1": 2, "Ready game:2": 4})
        assert stored_servers("game:2", "timed-pause") <= await space.names()


async def test_a_finishing_release_completes_when_the_old_matches_end(space, taken_over):
    async with taken_over("finishing"):
        for name in await space.names("Allocated"):
            await space.set_status(name, state="Shutdown")
        await eventually(space.images, {"Ready game:2": 6})
        await eventually(lambda: space.reason(game_set(), "Released"), "Complete")
        assert stored_servers("game:2", "finishing") <= await space.names()


async def test_adaptive_uses_and_keeps_what_it_had_learned(space, upgraded):
    (scaler,) = stored("adaptive", "FleetAutoscaler")
    (before,), wanted = scaler["status"]["adaptive"], scaler["status"]["unclampedReplicas"]
    await restore(space, stored("adaptive"))
    async with upgraded():
        # With nothing learned, it would ask for under a third of that.
        await edit_and_wait(space, scaler, {"policy": {"adaptive": {"maxReplicas": 1000}}})
        await eventually(space.replicas, pytest.approx(wanted, rel=0.3))
        await space.set_status(min(await space.names()), state="Allocated")

        async def learned():
            (now,) = await space.status(scaler, "adaptive")
            return now["requests"], now["startups"], now["startupSeconds"]

        await eventually(learned, (before["requests"] + 1, before["startups"], before["startupSeconds"]))


async def test_a_sleeping_fleet_stays_asleep_until_it_is_woken(space, upgraded):
    (scaler,), (fleet,) = stored("sleeper", "FleetAutoscaler"), stored("sleeper", "Fleet")
    await restore(space, stored("sleeper"))
    async with upgraded():
        await edit_and_wait(space, scaler, {"sync": every(2)})
        # The generation would also show a fleet that woke and fell asleep again.
        assert (await space.replicas(), (await space.get(fleet))["metadata"]["generation"]) == (0, 1)
        assert await space.status(scaler, "asleep") is True
        await space.patch(scaler, {"metadata": {"annotations": {"fleetscale.dev/wake": "2"}}})
        await eventually(space.replicas, 2)


async def test_a_fence_that_was_left_on_a_pod_is_undone_with_its_own_cost_put_back(plane, space, upgraded):
    async def marks():
        pods = (each["metadata"] for each in await space.client.items(PODS.path(space.name)))
        return {pod["name"]: (DRAINING in pod["labels"], pod["annotations"].get(POD_COST)) for pod in pods}

    # Its autoscaler is left out, or the scale-down would simply go on.
    await restore(space, [each for each in stored("fence") if each["kind"] != "FleetAutoscaler"])
    fenced = await marks()
    assert sorted(fenced.values()) == [(False, None), (True, str(-(2**31)))]
    with plane.start_controller_manager("deployment", "replicaset"):
        async with upgraded():
            await eventually(marks, {name: (False, "-7" if was else None) for name, (was, _) in fenced.items()})
