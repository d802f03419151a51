"""Tests of moves that hold for the real Agones and for its stand-in alike. A module of each kind imports them.

Each needs a `space` in which Agones and the garbage collector work.
"""

import asyncio
import signal
from collections import Counter

import pytest

from autoscaler.kube.resources import SETS
from autoscaler.platforms.agones import FLEET_SETS, FLEETS, GAMESERVERS
from autoscaler.sandbox.agones_stand_in import state_of
from tests.support.cluster import eventually, follow, steadily
from tests.support.cordons import image_of
from tests.support.manifests import AGONES_KIND, autoscaler, buffer, every, fleet, game_set, set_autoscaler, template
from tests.support.moves import (
    ADOPT,
    HAND_BACK,
    OURS,
    OVERFLOW,
    THEIRS,
    fleet_counts,
    fleet_with,
    marks_on_fleet_sets,
    moved,
    overflow_marked,
    owners,
    owners_frozen,
    peak_size,
    prune,
    start_matches,
)
from tests.support.proxy import STATUS, refusal


def their_autoscaler(size):
    """One that keeps the Fleet at this size, whether or not anything acts on it."""
    policy = buffer(1, minReplicas=size, maxReplicas=size)
    return autoscaler(policy, api_version=AGONES_KIND, sync={"type": "FixedInterval"} | every(1))


async def fleet_in_play(space, size, matches, **spec):
    await space.create(fleet_with("game:1", size, **spec))
    await eventually(space.states, {"Ready": size})
    return await start_matches(space, matches), await space.names()


async def set_in_play(space, size, matches, **spec):
    await space.create(game_set(size, **spec))
    await eventually(space.states, {"Ready": size})
    return await start_matches(space, matches)


async def test_a_fleet_with_overflow_is_adopted_and_handed_back_with_no_mark_and_true_counts(space, start):
    matches, names = await fleet_in_play(space, 8, 6, allocationOverflow=OVERFLOW)
    await eventually(lambda: fleet_counts(space), (8, 6))
    async with start(), peak_size(space) as peak:
        await space.create(game_set(**ADOPT, allocationOverflow=OVERFLOW))
        await moved(space, "Adopted", "Adopted")
        assert (await space.names(), await owners(space), peak["most"]) == (names, {OURS}, 8)
        assert (await space.replicas(), await space.replicas(resource=SETS)) == (0, 8)
        await eventually(lambda: fleet_counts(space), (0, 0), seconds=10)
        assert await marks_on_fleet_sets(space) == []

        await space.patch(game_set(), {"spec": HAND_BACK})
        await moved(space, "HandedBack", "HandedBack")
        assert await marks_on_fleet_sets(space) == []
        await prune(space, game_set(), "Foreground")
    await eventually(lambda: fleet_counts(space), (8, 6))
    assert (await space.names("Allocated"), await owners(space)) == (matches, {THEIRS})
    assert await overflow_marked(space) == set()
    (fleet_set,) = await space.client.items(FLEET_SETS.path(space.name))
    assert fleet_set["spec"]["allocationOverflow"] == OVERFLOW


@pytest.mark.parametrize("moment", ["in the same apply", "while the servers are on their way"])
async def test_a_hand_back_loses_no_match_when_the_fleet_gets_a_new_image(space, start, proxy, moment):
    matches, _ = await fleet_in_play(space, 8, 6)
    new_image = {"spec": {"template": template("game:2")}}
    edits = []

    def hold_back_the_servers(request):
        """Lets Agones delete the set that was chosen, before any server has reached it."""
        if not (request.method == "PATCH" and "/gameservers/" in request.path):
            return 0
        if not edits:
            edits.append(asyncio.create_task(space.patch(fleet(), new_image)))
        return 0 if len(proxy.writes) > writes_before + 12 else 2

    async with start(proxy=proxy):
        await space.create(game_set(**ADOPT))
        await moved(space, "Adopted", "Adopted")
        await eventually(lambda: fleet_set_count(space), 1)
        writes_before = len(proxy.writes)
        if moment != "in the same apply":
            proxy.delay = hold_back_the_servers
        await space.patch(game_set(), {"spec": HAND_BACK})
        if moment == "in the same apply":
            await space.patch(fleet(), new_image)
        await moved(space, "HandedBack", "HandedBack")
        await prune(space, game_set())
    assert (await space.names("Allocated"), await owners(space)) == (matches, {THEIRS})
    await eventually(lambda: fleet_counts(space), (8, 6))
    assert await marks_on_fleet_sets(space) == []


async def test_a_handed_back_match_of_another_image_is_not_followed_by_a_second(space, start):
    async with start():
        old = await set_in_play(space, 4, 2)
        await space.patch(game_set(), {"spec": {"template": template("game:2")}})
        await eventually(lambda: states_by_image(space), {("game:1", "Allocated"): 2, ("game:2", "Ready"): 2})
        new = await start_matches(space, 1)
        async with peak_size(space) as peak:
            await space.patch(game_set(), {"spec": HAND_BACK})
            await space.create(fleet_with("game:2", 0))
            await moved(space, "HandedBack", "HandedBack")
        await prune(space, game_set())
    assert (await space.names("Allocated"), await owners(space), peak["most"]) == (old | new, {THEIRS}, 5)
    assert await marks_on_fleet_sets(space) == []
    await eventually(lambda: fleet_counts(space), (4, 3))
    for name in old | new:
        await space.set_status(name, state="Ready")
    await eventually(lambda: states_by_image(space), {("game:2", "Ready"): 4})
    await eventually(lambda: fleet_set_count(space), 1)
    assert new < await space.names()


async def states_by_image(space):
    return Counter((image_of(body), state_of(body)) for body in (await space.servers()).values())


async def fleet_set_count(space):
    return len(await space.client.items(FLEET_SETS.path(space.name)))


@pytest.mark.parametrize("cascade", ["Background", "Foreground"])
async def test_servers_that_a_fleet_starts_while_the_controller_is_down_outlive_it_too(space, start, cascade):
    matches, _ = await fleet_in_play(space, 3, 2)
    await space.create(theirs := their_autoscaler(3))
    async with start():
        await space.create(game_set(image="game:2", **ADOPT), set_autoscaler(buffer(2, maxReplicas=12)))
        assert "Agones's autoscaler scaler" in await moved(space, "Adopted", "WaitingForAutoscaler")
    await space.patch(theirs, {"spec": their_autoscaler(6)["spec"]})
    await space.patch(fleet(), {"spec": {"replicas": 6}})
    matches |= await start_matches(space, 2)
    await eventually(space.states, {"Allocated": 4, "Ready": 2})
    await prune(space, fleet(), cascade)
    assert await space.names("Allocated") == matches
    async with peak_size(space) as peak, start():
        await moved(space, "Adopted", "Adopted")
        await eventually(lambda: fleet_set_count(space), 0)
    assert (await space.names("Allocated"), await owners(space)) == (matches, {OURS})
    assert peak["most"] <= 6 + 2


async def test_a_newer_image_and_a_server_that_cannot_be_taken_add_one_surge_at_most(space, start):
    matches, _ = await fleet_in_play(space, 8, 4)
    async with start(may_be_refused=True), peak_size(space) as peak:
        async with owners_frozen(space, min(matches), only_this=True):
            await space.create(game_set(image="game:2", **ADOPT), set_autoscaler(buffer(4, maxReplicas=12)))
            assert "owners are frozen" in await moved(space, "Adopted", "Refused")
            await asyncio.sleep(4)  # Two more rounds.
            # The match that stays behind does not come out of the buffer.
            matches |= await start_matches(space, 2)
            await eventually(lambda: at_least_ready(space, 4))
        await moved(space, "Adopted", "Adopted")
    assert await space.names("Allocated") == matches
    assert peak["most"] <= 10 + 3


async def test_the_surge_of_a_fleets_own_release_is_no_part_of_the_size_that_is_adopted(space, start):
    strategy = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 2, "maxUnavailable": 1}}
    await fleet_in_play(space, 4, 2, strategy=strategy)
    await eventually(lambda: fleet_counts(space), (4, 2))
    await space.patch(fleet(), {"spec": {"template": template("never-ready")}})

    async def is_surging():
        return len(await space.names()) > 4

    await eventually(is_surging)
    async with start():
        await space.create(game_set(**ADOPT))
        await moved(space, "Adopted", "Adopted")
    assert await space.replicas(resource=SETS) == 4


async def test_a_hand_back_sizes_an_autoscaled_fleet_no_higher_than_the_set_was(space, start):
    sizes = []
    scaler = autoscaler(buffer(1, maxReplicas=4))
    async with start():
        await set_in_play(space, 4, 0)
        await space.create(fleet_with("never-ready", 0), scaler)
        watch = follow(space.client, FLEETS, space.name, lambda body: sizes.append(body["spec"]["replicas"]))
        await eventually(space.replicas, 1)
        await space.patch(game_set(), {"spec": HAND_BACK})
        await moved(space, "HandedBack", "FillingFleet")
        matches = await start_matches(space, 3)
        await space.patch(fleet(), {"spec": {"template": template("game:1")}})
        await eventually(lambda: fleet_has(space, matches), seconds=120)
        watch.cancel()
        assert await space.reason(scaler, "Conflict") == "NoConflict"
    assert max(sizes) == 4


async def test_a_set_that_serves_makes_room_before_it_adopts(space, start):
    ours, most = set(), Counter()

    def count(body):
        is_live = body.get("status", {}).get("state") != "Shutdown" and "deletionTimestamp" not in body["metadata"]
        is_ours = is_live and "fleetscale.dev/gameserverset" in body["metadata"]["labels"]
        (ours.add if is_ours else ours.discard)(body["metadata"]["name"])
        most["ours"] = max(most["ours"], len(ours))

    async with start():
        matches = await set_in_play(space, 6, 1)
        await space.create(fleet_with("game:1", 4))
        await eventually(space.states, {"Allocated": 1, "Ready": 9})
        watch = follow(space.client, GAMESERVERS, space.name, count)
        await eventually(lambda: len(ours), 6)
        await space.patch(game_set(), {"spec": ADOPT})
        await moved(space, "Adopted", "Adopted")
        await eventually(space.states, {"Allocated": 1, "Ready": 5})
        watch.cancel()
    assert (most["ours"], await space.names("Allocated")) == (6, matches)


async def fleet_has(space, names):
    servers = await space.servers()
    return all("agones.dev/gameserverset" in servers[name]["metadata"]["labels"] for name in names)


async def at_least_ready(space, number):
    return len(await space.names("Ready")) >= number


async def test_a_set_keeps_its_label_while_the_fleet_that_it_names_does_not_exist(space, start):
    async def labels():
        return [body["metadata"]["labels"]["agones.dev/fleet"] for body in (await space.servers()).values()]

    async with start():
        await set_in_play(space, 2, 1)
        await space.patch(game_set(), {"spec": {"handBackTo": {"fleet": "other"}, "replicas": 3}})
        await moved(space, "HandedBack", "WaitingForFleet")
        await eventually(labels, ["game"] * 3)
        await space.patch(game_set(), {"spec": {"handBackTo": None, "adoptFrom": {"fleet": "gmae"}, "replicas": 4}})
        await moved(space, "Adopted", "NoFleet")
        await eventually(labels, ["game"] * 4)


async def test_servers_of_a_release_that_has_just_been_aborted_stay_closed(space, start):
    async with start():
        await set_in_play(space, 2, 0)
        await space.patch(game_set(), {"spec": {"template": template("game:2")}})

        async def is_releasing():
            release = await space.status(game_set(), "release") or {}
            return release.get("number") == 2 and bool(await ready_on(space, "game:2"))

        await eventually(is_releasing)
        bad = await ready_on(space, "game:2")
        for name in bad:
            await space.set_status(name, state="Allocated")
        await space.create(fleet_with("game:1", 0))
        await eventually(lambda: fleet_set_count(space), 1)
        release = await space.status(game_set(), "release")
        abort = {"fleetscale.dev/abort": f"{release['number']}/{release['revision']}"}
        await space.patch(game_set(), {"metadata": {"annotations": abort}, "spec": HAND_BACK})
        await moved(space, "HandedBack", "HandingBack")

        async def labels_of_the_bad():
            servers = await space.servers()
            wanted = ("fleetscale.dev/cordoned", "agones.dev/fleet", "agones.dev/gameserverset")
            return {tuple(servers[name]["metadata"]["labels"].get(key) for key in wanted) for name in bad}

        await eventually(labels_of_the_bad, {("Aborted", None, None)})
        await eventually(lambda: marks_on_fleet_sets(space), [])
        for name in bad:
            await space.set_status(name, state="Shutdown")
        await moved(space, "HandedBack", "HandedBack")


async def ready_on(space, image):
    return {
        name
        for name, body in (await space.servers()).items()
        if body.get("status", {}).get("state") == "Ready"
        and body["spec"]["template"]["spec"]["containers"][0]["image"] == image
    }


@pytest.mark.parametrize("how", ["the field is removed", "the set is deleted"])
async def test_an_adoption_that_is_called_off_while_it_waits_leaves_the_fleet_as_it_was(space, start, how):
    _, names = await fleet_in_play(space, 3, 1)
    await space.create(their_autoscaler(3))
    async with start():
        await space.create(game_set(**ADOPT))
        await moved(space, "Adopted", "WaitingForAutoscaler")
        assert await marks_on_fleet_sets(space) == ["fleetscale.dev/moving", "Namespace"]
        if how == "the field is removed":
            await space.patch(game_set(), {"spec": {"adoptFrom": None}})
        else:
            await prune(space, game_set())
        await eventually(lambda: marks_on_fleet_sets(space), [])
    assert (await space.names(), await owners(space), await space.replicas()) == (names, {THEIRS}, 3)


def kill_after(proxy, controller, number, method, plural):
    """Kills the controller after its `number`th such write to Agones's objects. Returns an Event for that."""
    killed, writes = asyncio.Event(), []

    def kill_once_written(request):
        is_such = request.method == method and "/agones.dev/" in request.path and f"/{plural}/" in request.path
        if is_such and "dryRun" not in request.query and request[STATUS] == 200:
            writes.append(request.path)
        if len(writes) < number:
            return None
        if not killed.is_set():
            controller.stop(signal.SIGKILL)
            killed.set()
        return refusal(503)

    proxy.replace_answer = kill_once_written
    return killed


ADOPTION_STEPS = {
    "the Fleet's set is held": (1, "PATCH", "gameserversets"),
    "it is being deleted": (1, "DELETE", "gameserversets"),
    "the first server is taken": (1, "PATCH", "gameservers"),
    "the Fleet is at 0": (1, "PATCH", "fleets"),
    "Agones is probed": (3, "PATCH", "gameserversets"),
    "its set is let go": (4, "PATCH", "gameserversets"),
}
AFTER_AN_ADOPTION = ["it goes on", "the field is removed", "the Fleet is deleted", "the set is deleted"]
HAND_BACK_STEPS = {
    "the Fleet's set is held": (1, "PATCH", "gameserversets"),
    "the first server is given": (1, "PATCH", "gameservers"),
    "the Fleet is sized": (1, "PATCH", "fleets"),
}
OLD_SERVER_STEPS = {
    "the first old server is given": (1, "PATCH", "gameservers"),
    "their set is attached": (2, "PATCH", "gameserversets"),
}
AFTER_A_HAND_BACK = ["it goes on", "the commit is reverted", "the Fleet gets a new image"]


async def adoption_killed_at(step, then, space, start, proxy):
    matches, names = await fleet_in_play(space, 4, 2, allocationOverflow=OVERFLOW)
    async with start(proxy=proxy) as first:
        killed = kill_after(proxy, first, *ADOPTION_STEPS[step])
        await space.create(game_set(**ADOPT))
        await asyncio.wait_for(killed.wait(), 30)
    if then == "the field is removed":
        await space.patch(game_set(), {"spec": {"adoptFrom": None}})
    elif then == "the Fleet is deleted":
        await space.delete(fleet())
    elif then == "the set is deleted":
        await prune(space, game_set(), "Foreground")
    async with start():
        if then in ("it goes on", "the Fleet is deleted"):
            await moved(space, "Adopted", "Adopted")
            assert (await space.names(), await owners(space)) == (names, {OURS})
        await eventually(lambda: marks_on_fleet_sets(space), [])
        await eventually(lambda: counts_are_true(space))
    assert (await space.names("Allocated"), await overflow_marked(space)) == (matches, set())


async def hand_back_killed_at(step, then, space, start, proxy):
    async with start(proxy=proxy) as first:
        matches = await set_in_play(space, 4, 2)
        killed = kill_after(proxy, first, *(HAND_BACK_STEPS | OLD_SERVER_STEPS)[step])
        image = "game:3" if step in OLD_SERVER_STEPS else "game:1"
        await space.patch(game_set(), {"spec": HAND_BACK})
        await space.create(fleet_with(image, 0, allocationOverflow=OVERFLOW))
        await asyncio.wait_for(killed.wait(), 30)
    if then == "the commit is reverted":
        await space.patch(game_set(), {"spec": {"handBackTo": None}})
        await prune(space, fleet(), "Foreground")
    elif then == "the Fleet gets a new image":
        await space.patch(fleet(), {"spec": {"template": template("game:2")}})
        await steadily(lambda: space.names("Allocated"), matches, seconds=2)
    async with start():
        if then == "the commit is reverted":
            await eventually(lambda: owners(space), {OURS})
            await eventually(space.states, {"Allocated": 2, "Ready": 2})
        else:
            await moved(space, "HandedBack", "HandedBack")
            assert await owners(space) == {THEIRS}
        await eventually(lambda: marks_on_fleet_sets(space), [])
        await eventually(lambda: counts_are_true(space))
    assert (await space.names("Allocated"), await overflow_marked(space)) == (matches, set())


async def counts_are_true(space):
    """Whether the Fleet, if there is one, counts just the servers that its sets control."""
    if not await space.client.items(space.path(fleet()).rpartition("/")[0]):
        return True
    theirs = [
        body for body in (await space.servers()).values() if "agones.dev/gameserverset" in body["metadata"]["labels"]
    ]
    allocated = sum(body.get("status", {}).get("state") == "Allocated" for body in theirs)
    return await fleet_counts(space) == (len(theirs), allocated)
