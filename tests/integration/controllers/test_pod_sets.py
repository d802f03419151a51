"""Our own set with pods as its servers, on a real API server. The kubelet is a stand-in."""

from collections import Counter
from statistics import mode

import pytest

from autoscaler.kube.resources import PODS, ApiError, ObjectKey
from autoscaler.operations import release as release_requests
from tests.support.cluster import eventually, steadily
from tests.support.cordons import image_of
from tests.support.manifests import buffer, game_set
from tests.support.platforms import running_game
from tests.support.workloads import DRAINING, STATE, pod_set, pod_template, scaling

pytestmark = pytest.mark.usefixtures("controller")
IN_PLACE = {"type": "InPlace", "rollingUpdate": {"maxUnavailable": 1}}


def reader(game):
    """Counts pods by image, and marks those that a matchmaker must pass over."""

    async def read():
        pods = (await game.servers()).values()
        return dict(
            Counter(p["spec"]["containers"][0]["image"] + "!" * (DRAINING in p["metadata"]["labels"]) for p in pods)
        )

    return read


async def is_serving(game, size):
    """Waits until the controller has seen the first revision work. Only then has a release one to go back to."""
    await eventually(reader(game), {"game:1": size})
    await eventually(lambda: game.space.status(game.target, "readyReplicas"), size)


def release(game, image, **spec):
    return game.space.patch(game.target, {"spec": {"template": pod_template(image, **spec)}})


async def test_in_place_keeps_each_pod_and_its_node_follows_the_batches_and_leaves_a_match_alone(space):
    strategy = IN_PLACE | {"batches": [{"replicas": 2, "pause": {}}]}
    async with running_game("our set of pods", space, 5, strategy=strategy) as game:
        images = reader(game)
        await is_serving(game, 5)
        before = {(p["metadata"]["uid"], p["spec"]["nodeName"]) for p in (await game.servers()).values()}
        await game.claim(playing := min(await game.names()))
        await release(game, "game:2")
        await eventually(lambda: space.reason(game.target, "Released"), "Paused")
        await eventually(images, {"game:1": 3, "game:2": 2})
        await space.patch(game.target, {"spec": {"strategy": {"batches": None}}})
        await eventually(images, {"game:1": 1, "game:2": 4})
        assert (await game.servers())[playing]["spec"]["containers"][0]["image"] == "game:1"
        await game.edit(playing, {"metadata": {"labels": {STATE: None}}})
        await eventually(images, {"game:2": 5})
        assert {(p["metadata"]["uid"], p["spec"]["nodeName"]) for p in (await game.servers()).values()} == before


async def test_in_place_waits_for_the_gates_and_then_for_the_new_container(space):
    async with running_game("our set of pods", space, 3, strategy=IN_PLACE, drain={"gates": ["saved"]}) as game:
        images, (kubelet,) = reader(game), game.stand_ins
        await is_serving(game, 3)
        kubelet.paused = True
        await release(game, "game:2")
        await eventually(images, {"game:1": 2, "game:1!": 1})
        await steadily(images, {"game:1": 2, "game:1!": 1}, seconds=0.5)
        (name,) = (name for name, each in (await game.servers()).items() if DRAINING in each["metadata"]["labels"])
        await game.edit(name, {"metadata": {"annotations": {"fleetscale.dev/gate-saved": "true"}}})
        await eventually(images, {"game:1": 2, "game:2!": 1})
        await steadily(images, {"game:1": 2, "game:2!": 1}, seconds=0.5)  # Its Ready is still the old container's.
        kubelet.paused = False
        await eventually(images, {"game:1": 1, "game:1!": 1, "game:2": 1})
        assert "fleetscale.dev/gate-saved" not in (await game.servers())[name]["metadata"]["annotations"]


async def test_an_image_that_cannot_be_pulled_in_place_is_not_taken_for_a_crash(space):
    async def blamed():
        return [message.partition("said: ")[2] for message in await space.events("ServersFailing")]

    async with running_game("our set of pods", space, 2, strategy=IN_PLACE) as game:
        await space.create(scaling(game.target, buffer(2)))
        await is_serving(game, 2)
        await release(game, "no-such-image")
        advice = "ErrImagePull (not found). Check the image's name, and the right to pull it."
        await eventually(blamed, [f'{advice} In its own words: "Failed to pull image: not found."'])


async def test_a_bad_image_costs_one_pod_and_any_other_change_replaces_pods(space):
    async with running_game("our set of pods", space, 3, strategy=IN_PLACE) as game:
        images = reader(game)
        await is_serving(game, 3)
        await release(game, "never-ready")
        await eventually(images, {"game:1": 2, "never-ready!": 1})
        await steadily(images, {"game:1": 2, "never-ready!": 1}, seconds=0.5)
        await release(game, "game:1")
        await eventually(images, {"game:1": 3})
        before = await game.names()
        await release(game, "game:3", priorityClassName="system-cluster-critical")
        await eventually(images, {"game:3": 3})
        assert not before & await game.names()


async def abort(game):
    await release_requests.abort(game.space.client, ObjectKey(game.space.name, "game"))
    await eventually(lambda: game.space.reason(game.target, "Released"), "Aborted")


@pytest.mark.parametrize("strategy", [{}, IN_PLACE], ids=["RollingUpdate", "InPlace"])
async def test_an_abort_replaces_idle_pods_and_closes_one_in_a_match_until_that_ends(space, strategy):
    strategy = strategy | {"batches": [{"replicas": 2, "pause": {}}]}
    async with running_game("our set of pods", space, 3, strategy=strategy) as game:
        images = reader(game)
        await is_serving(game, 3)
        await release(game, "game:2")
        await eventually(lambda: space.reason(game.target, "Released"), "Paused")
        await eventually(images, {"game:1": 1, "game:2": 2})
        untouched, playing, _ = sorted(pods := await game.servers(), key=lambda name: image_of(pods[name]))
        await game.claim(playing)
        await abort(game)
        await eventually(images, {"game:1": 2, "game:2!": 1})
        assert {untouched, playing} <= await game.names()
        await game.edit(playing, {"metadata": {"labels": {STATE: None}}})
        await eventually(images, {"game:1": 3})


async def test_an_abort_replaces_a_pod_that_is_stuck_in_an_update_in_place(space):
    async with running_game("our set of pods", space, 3, strategy=IN_PLACE) as game:
        images = reader(game)
        await is_serving(game, 3)
        await release(game, "never-ready")
        await eventually(images, {"game:1": 2, "never-ready!": 1})
        await eventually(lambda: space.reason(game.target, "Released"), "Verifying")
        await abort(game)
        await eventually(images, {"game:1": 3})


async def test_pods_that_fail_in_their_matches_abort_the_release(space):
    async def broken():
        return (await space.status(game_set(), "outcomes"))["new"]["broken"]

    async with running_game("our set of pods", space, 3) as game:
        images = reader(game)
        await eventually(lambda: space.status(game.target, "readyReplicas"), 3)
        await release(game, "game:2")
        for count in (1, 2, 3):
            await eventually(images, {"game:2": 3})
            nodes = {name: pod["spec"]["nodeName"] for name, pod in (await game.servers()).items()}
            # A break that leaves its node empty would first wait for a sign that the node is lost.
            name = next(name for name, node in nodes.items() if node == mode(nodes.values()))
            await game.claim(name)
            await eventually(lambda: space.status(game.target, "allocatedReplicas"), 1)
            await space.client.patch(PODS.path(space.name, name, "status"), {"status": {"phase": "Failed"}})
            await eventually(broken, count)
        await eventually(images, {"game:1": 3})
        assert (await space.status(game.target, "release"))["abortReason"] == "ServersBroke"


async def test_a_pod_that_ends_is_removed_and_replaced_even_if_it_is_still_labelled_allocated(space):
    async with running_game("our set of pods", space, 2) as game:
        await eventually(game.size, (2, 2))
        await game.claim(ended := min(await game.names()))
        await space.client.patch(PODS.path(space.name, ended, "status"), {"status": {"phase": "Succeeded"}})
        await eventually(lambda: space.events("Removed"), [f"Removed {ended}, it has ended."])
        await eventually(game.size, (2, 2))


async def test_the_api_server_refuses_in_place_for_agones_and_a_change_of_kind(space):
    with pytest.raises(ApiError, match="Agones marks a server Unhealthy when its container restarts"):
        await space.create(game_set(0, strategy=IN_PLACE))
    await space.create(pods := pod_set(0))
    with pytest.raises(ApiError, match="serverKind can't be changed"):
        await space.patch(pods, {"spec": {"serverKind": "GameServer"}})
