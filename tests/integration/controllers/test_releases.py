"""Releases, through the real controller and the real `fleetscale release`, with the stand-in for Agones."""

import asyncio
import signal
from collections import Counter

import pytest

from tests.support.cluster import eventually, new_servers, steadily
from tests.support.manifests import game_set, template

pytestmark = pytest.mark.usefixtures("agones_stand_in")
IN_TWO_STEPS = {"batches": [{"replicas": "25%", "pause": {}}, {"replicas": "50%", "pause": {"seconds": 1}}]}


@pytest.fixture
def release(cli, plane, space):
    def release(command, *arguments):
        return asyncio.to_thread(
            cli, "release", command, "game", *arguments, "-n", space.name, "--kubeconfig", plane.kubeconfig
        )

    return release


async def phase(space):
    return (await space.status(game_set(), "release") or {}).get("phase")


async def begin(space, replicas, strategy, image):
    await space.create(game_set(replicas, strategy=strategy))
    await eventually(lambda: space.status(game_set(), "readyReplicas"), replicas)
    await change_to(space, image)


async def change_to(space, image):
    await space.patch(game_set(), {"spec": {"template": template(image)}})


async def test_a_release_survives_sigkill_and_never_interrupts_a_match(space, start, release):
    async with start() as controller:
        await begin(space, 8, IN_TWO_STEPS, "game:2")
        await eventually(lambda: phase(space), "Paused")
        await eventually(space.images, {"Ready game:1": 6, "Ready game:2": 2})
        match = next(
            name for name, s in (await space.servers()).items() if "fleetscale.dev/batch" not in s["metadata"]["labels"]
        )
        await space.set_status(match, state="Allocated")
        controller.stop(signal.SIGKILL)
    await space.patch(game_set(), {"spec": {"replicas": 12}})
    async with start() as controller:  # The old template now exists only in its ControllerRevision.
        await eventually(space.images, {"Ready game:1": 8, "Allocated game:1": 1, "Ready game:2": 3})
        await eventually(lambda: phase(space), "Paused")
        async with new_servers(space) as created:
            assert "Approved batch 1 of 3" in (await release("approve")).stdout
            await eventually(lambda: bool(created))
        controller.stop(signal.SIGKILL)
    async with start():
        await eventually(space.images, {"Allocated game:1": 1, "Ready game:2": 11})
        await eventually(lambda: phase(space), "Finishing")
        labels = [server["metadata"]["labels"] for server in (await space.servers()).values()]
        assert Counter(each.get("fleetscale.dev/batch") for each in labels) == {None: 1, "1": 3, "2": 3, "3": 5}
        await space.set_status(match, state="Shutdown")
        await eventually(space.images, {"Ready game:2": 12})
        await eventually(lambda: phase(space), "Complete")
        refused = await release("approve")
        assert (refused.exit_code, "not paused" in refused.stderr) == (1, True)


async def test_a_revision_that_never_gets_ready_leaves_the_buffer_and_can_be_undone(space, start, release):
    async with start():
        await begin(space, 4, {"progressDeadlineSeconds": 1}, "never-ready")
        await eventually(space.images, {"Ready game:1": 4, "Scheduled never-ready": 1})
        await eventually(lambda: phase(space), "Stalled")
        await space.set_status(min(await space.names("Ready")), state="Shutdown")
        await space.patch(game_set(), {"spec": {"replicas": 8}})
        await eventually(space.images, {"Ready game:1": 8, "Scheduled never-ready": 2})
        warm, shown = await space.names("Ready"), (await release("status")).stdout
        assert "Stalled" in shown
        assert "last good" in shown
        assert (await release("undo")).exit_code == 0
        await eventually(space.names, warm)
        await eventually(lambda: phase(space), "Complete")


async def test_a_new_template_in_mid_release_starts_again_from_the_first_batch(space, start):
    async with start():
        await begin(space, 4, IN_TWO_STEPS, "game:2")
        await eventually(space.images, {"Ready game:1": 3, "Ready game:2": 1})
        await change_to(space, "game:3")
        await eventually(lambda: space.status(game_set(), "observedGeneration"), 3)
        await eventually(lambda: phase(space), "Paused")
        await eventually(space.states, {"Ready": 4})
        assert (await space.images())["Ready game:3"] == 1


async def test_undo_in_batches_leaves_alone_what_is_already_right(space, start, release):
    async with start():
        await begin(space, 8, {"batches": [{"replicas": "50%", "pause": {}}]}, "game:2")
        await eventually(space.images, {"Ready game:1": 4, "Ready game:2": 4})
        await eventually(lambda: phase(space), "Paused")
        untouched = {
            name for name, s in (await space.servers()).items() if "fleetscale.dev/batch" not in s["metadata"]["labels"]
        }
        await release("undo", "--in-batches")
        await eventually(space.images, {"Ready game:1": 6, "Ready game:2": 2})
        await steadily(space.images, {"Ready game:1": 6, "Ready game:2": 2}, seconds=0.6)
        await release("approve")
        await eventually(space.images, {"Ready game:1": 8})
        assert untouched <= await space.names()


async def test_undo_after_a_finished_release_goes_at_once(space, start, release):
    async with start():
        await space.create(game_set(2, strategy={"type": "Recreate"}))
        await eventually(lambda: space.status(game_set(), "readyReplicas"), 2)
        assert "no earlier good revision" in (await release("undo")).stderr
        await change_to(space, "game:2")
        await eventually(space.images, {"Ready game:2": 2})
        await eventually(lambda: space.status(game_set(), "observedGeneration"), 2)
        await eventually(lambda: phase(space), "Complete")
        await space.patch(game_set(), {"spec": {"strategy": IN_TWO_STEPS}})
        assert "no revision 9" in (await release("undo", "--to-revision", "9")).stderr
        assert "revision 1" in (await release("undo")).stdout
        await eventually(space.images, {"Ready game:1": 2})
        assert [each["number"] for each in (await release("status", "-o", "json")).json["revisions"]] == [2, 3]
