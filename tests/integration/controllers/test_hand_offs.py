"""Hand-offs that are cut short or raced. The controller runs in this process, so that it can die at a chosen write."""

import asyncio
from contextlib import asynccontextmanager
from itertools import count, cycle

import pytest

from autoscaler.kube.background import in_background
from autoscaler.kube.resources import CLONE_SETS, PODS
from crds.labels import RESERVED_IDS
from tests.support.cluster import eventually, new_space, steadily
from tests.support.installed import EVERY_PLATFORM, install_chart
from tests.support.manifests import buffer, every
from tests.support.platforms import PLATFORMS, running_game
from tests.support.proxy import STATUS, proxy_to, refusal
from tests.support.real_controllers import CARRIER, KRUISE
from tests.support.stand_ins import CarrierController, name_of
from tests.support.stand_ins.carrier_stand_in import CARRIER_SERVERS
from tests.support.workloads import CARRIER_COST, DRAINING, STATE, pod_status, scaling

# A Carrier set has the very hand-off of a Squad.
HANDING_OFF = [name for name, platform in PLATFORMS.items() if platform.hands_off and name != "Carrier set"]


async def is_at_rest(game):
    """A real controller goes on writing to a server for a while, which would turn one of our fences into a conflict."""
    before = await game.servers()
    await asyncio.sleep(2 if KRUISE or CARRIER else 0.1)
    return before == await game.servers()


@pytest.fixture
def arena(other_platforms, plane, client, tmp_path):
    """Five servers, the last one in use, and an autoscaler that wants the first two gone."""
    numbers = count()

    @asynccontextmanager
    async def arena(name):
        spec = {"reserveGameServerIds": [1, "7-9"]} if name == "OpenKruiseGame" else {}
        async with (
            new_space(client) as space,
            proxy_to(plane, tmp_path / f"kubeconfig-{next(numbers)}") as proxy,
            running_game(name, space, 5, **spec) as game,
        ):
            await eventually(game.size, (5, 5))
            names = sorted(await game.names())
            game.victims, game.proxy, game.scaler = names[:2], proxy, scaling(game.target, buffer(2), sync=every(1))
            for each in game.victims:
                await game.edit(each, game.platform.own_ranking)
            await game.claim(names[-1])
            await eventually(lambda: is_at_rest(game))
            await space.create(game.scaler)
            installation = await install_chart(plane, watchNamespace=space.name, platforms=EVERY_PLATFORM)
            because = "it is started anew after each write, and a process takes a second to start"
            game.controller = lambda: installation.in_this_process(proxy, because=because)
            yield game

    return arena


def is_hand_off_write(request):
    others = ("/status", "/events", "/poddisruptionbudgets")
    return request.method != "GET" and not request.path.endswith(others) and "/leases" not in request.path


async def crash_after(game, writes):
    """Lets that many writes through, and kills the controller when it tries another."""
    left, made, reached = writes, count(1), asyncio.Event()

    def let_through(request):
        nonlocal left
        if is_hand_off_write(request):
            if not left:
                return refusal(503)
            left -= 1
        return None

    def note_answer(request):
        nonlocal left
        if is_hand_off_write(request) and request[STATUS] >= 400:  # It met a change by the platform, and wrote nothing.
            left += 1
        elif is_hand_off_write(request) and next(made) == writes:
            reached.set()

    game.proxy.interfere = let_through
    game.proxy.replace_answer = note_answer
    async with game.controller():
        await asyncio.wait_for(reached.wait(), 30)
        await asyncio.sleep(0.3)
    game.proxy.interfere = game.proxy.replace_answer = lambda request: None


async def reserved_ids(game):
    spec, annotations = (await game.as_written())[""]
    return spec.get("reserveGameServerIds"), annotations


@pytest.mark.parametrize("name", HANDING_OFF)
async def test_after_a_crash_at_any_write_it_shrinks_once_or_not_at_all_and_leaves_no_mark(name, arena):
    async def case(writes, keep_the_autoscaler, again_while_undoing=False):
        async with arena(name) as game:
            before = await game.as_written()
            await crash_after(game, writes)
            # Two fences, and then the commit.
            await eventually(game.size, (3, 3) if writes == 3 else (5, 5))
            assert await game.as_written() != before
            if not keep_the_autoscaler:
                await game.space.delete(game.scaler)
            if again_while_undoing:
                await crash_after(game, 1)
                assert await game.as_written() != before
            gone = game.victims if keep_the_autoscaler or writes == 3 else []
            async with game.controller():
                if keep_the_autoscaler and name == "OpenKruiseGame":  # Its holes stay reserved until we leave.
                    await eventually(lambda: reserved_ids(game), ([1, "7-9", 2, 0], {RESERVED_IDS: "0,2"}))
                    await game.space.delete(game.scaler)
                await eventually(game.as_written, {key: each for key, each in before.items() if key not in gone})
                await steadily(game.size, (5 - len(gone),) * 2, seconds=1.5)

    # All the controllers and stand-ins share this process, so too many at once would starve each other.
    await asyncio.gather(*(case(writes, True) for writes in (1, 2, 3)))
    await asyncio.gather(*(case(writes, False) for writes in (1, 2, 3)), case(2, False, again_while_undoing=True))


@pytest.mark.parametrize("name", HANDING_OFF)
async def test_a_victim_that_is_claimed_in_spite_of_its_fence_is_spared(name, arena):
    async with arena(name) as game:
        await crash_after(game, 2)
        assert DRAINING in (await game.servers())[game.victims[0]]["metadata"]["labels"]
        await game.claim(game.victims[0])
        stayers = await game.names() - {game.victims[1]}
        async with game.controller():
            await eventually(game.names, stayers)

            async def marks():
                return [
                    name for name, each in (await game.as_written()).items() if "fleetscale.dev/restore" in str(each)
                ]

            await eventually(marks, [])
        claimed = (await game.servers())[game.victims[0]]
        assert claimed["spec"].get("opsState", "Allocated") == "Allocated"


async def test_the_real_replica_set_would_take_an_unready_pod_in_use_so_the_scale_down_waits(arena):
    async with arena("Deployment") as game:
        in_use = max(await game.names())
        path = game.platform.servers.path(game.space.name, in_use, "status")
        await game.space.client.patch(path, {"status": pod_status(ready=False)})
        async with game.controller():
            await eventually(lambda: game.space.reason(game.scaler), "Ready")
            assert f"could take {in_use} next" in await game.space.status(game.scaler, "reason")
            await steadily(game.size, (5, 5), seconds=1.5)
            await game.space.client.patch(path, {"status": pod_status()})
            await eventually(game.size, (3, 3))
            await game.space.delete(game.scaler)

        # That was no idle fear.
        await game.space.client.patch(path, {"status": pod_status(ready=False)})
        await eventually(lambda: game.space.status(game.target, "readyReplicas"), 2)
        await game.space.patch(game.target, {"spec": {"replicas": 2}})
        await eventually(game.size, (2, 2))
        assert in_use not in await game.names()


async def test_under_reserve_ids_the_removed_ordinals_stay_reserved(arena):
    async with arena("OpenKruiseGame") as game:
        await game.space.patch(game.target, {"spec": {"scaleStrategy": {"scaleDownStrategyType": "ReserveIds"}}})
        async with game.controller():
            await eventually(game.size, (3, 3))
            await asyncio.sleep(1)
        assert await reserved_ids(game) == ([1, "7-9", 2, 0], {})


@pytest.mark.parametrize(("spare", "size"), [(4, 5), (1, 2)], ids=["growing", "shrinking"])
async def test_resizing_over_a_hole_while_a_pod_is_missing_keeps_the_highest_ordinal(arena, spare, size):
    async with arena("OpenKruiseGame") as game:
        lowest, restarting, *_, in_use = sorted(await game.names())
        client, slow_pod = game.space.client, PODS.path(game.space.name, restarting)

        async def pod(name):
            return next((each for each in await client.items(PODS.path(game.space.name)) if name_of(each) == name), {})

        async def marked():
            return (await pod(lowest))["metadata"]["labels"].get("game.kruise.io/gs-opsState")

        async def match():
            metadata = (await pod(in_use)).get("metadata", {})
            return metadata.get("uid"), metadata.get("deletionTimestamp")

        # The user's own scale-down leaves a hole that only the StatefulSet knows of.
        await game.edit(lowest, {"spec": {"opsState": "WaitToBeDeleted"}})
        await eventually(marked, "WaitToBeDeleted")
        await game.space.patch(game.target, {"spec": {"replicas": 4}})
        await eventually(lambda: pod(lowest), {})
        await client.patch(slow_pod, {"metadata": {"finalizers": ["example.com/slow"]}})
        await client.delete(slow_pod)
        playing = await match()

        await game.space.patch(game.scaler, {"spec": {"policy": buffer(spare)}})
        async with game.controller():
            await eventually(lambda: game.space.reason(game.scaler), "Ready")
            await steadily(match, playing, seconds=2)
            assert (await game.size())[0] == max(size, 4)
            await client.patch(slow_pod, {"metadata": {"finalizers": None}})
            await eventually(game.size, (size, size))
        assert await match() == playing


@pytest.mark.skipif(bool(CARRIER), reason="only the stand-in's cache can be made to lag")
async def test_nothing_is_handed_to_carrier_while_its_cache_lacks_the_costs(arena):
    async with arena("Carrier Squad") as game:
        in_use = max(await game.names())
        await game.edit(in_use, {"metadata": {"annotations": {CARRIER_COST: "-100"}}})
        await asyncio.sleep(0.3)
        game.stand_in(CarrierController).lags[CARRIER_SERVERS] = 3
        async with game.controller():
            await eventually(lambda: game.space.reason(game.scaler), "Ready")
            await eventually(game.size, (3, 3))
        assert in_use in await game.names()


async def test_a_clone_set_is_written_as_v1beta1_where_that_is_served_and_keeps_its_newer_fields(arena):
    async with arena("CloneSet") as game:
        client, path = game.space.client, CLONE_SETS.path(game.space.name, "game")
        await client.patch(path, {"spec": {"scaleStrategy": {"excludePreparingDelete": True}}})
        async with game.controller():
            await eventually(game.size, (3, 3))
            await game.space.patch(game.scaler, {"spec": {"policy": buffer(3)}})
            await eventually(game.size, (4, 4))
        assert (await client.get(path))["spec"]["scaleStrategy"]["excludePreparingDelete"]
        # The stand-in's CRD has v1alpha1 alone, as an older Kruise does.
        versions = [each.split("/")[3] for _, each in game.proxy.writes if "/clonesets/" in each]
        assert versions[:2] == ["v1beta1", "v1beta1" if KRUISE else "v1alpha1"]


@pytest.mark.parametrize("name", ["CloneSet", "OpenKruiseGame"])
async def test_a_target_that_is_written_to_all_the_time_still_shrinks_and_grows(name, arena):
    async with arena(name) as game:

        async def keep_changing():
            for number in count():
                await game.space.patch(game.target, {"metadata": {"annotations": {"example.com/n": str(number)}}})
                await asyncio.sleep(0.05)

        game.proxy.delay = lambda request: 0.3 if "sets/game" in request.path and request.method == "PATCH" else 0
        async with in_background(keep_changing()), game.controller():
            await eventually(game.size, (3, 3))
            await game.space.patch(game.scaler, {"spec": {"policy": buffer(4)}})
            await eventually(game.size, (5, 5))


async def test_carrier_needs_to_be_told_what_in_use_means(arena):
    async with arena("Carrier Squad") as game:
        await game.space.patch(game.scaler, {"spec": {"inUse": None}})
        async with game.controller():
            await eventually(lambda: game.space.reason(game.scaler), "InUseUnknown")
            assert "spec.inUse" in (await game.space.condition(game.scaler, "AbleToScale"))["message"]
            assert await game.size() == (5, 5)
            await game.space.patch(game.scaler, {"spec": {"inUse": {"label": "match"}}})
            await eventually(game.size, (3, 3))


async def test_a_target_whose_victims_never_stop_changing_still_shrinks(arena):
    async with arena("Deployment") as game:

        async def answer_each_round_with_a_change(name):
            """A match starts or ends while each round of fences settles, so the surplus is never what it was."""
            for state in cycle(["Allocated", None]):
                game.proxy.requests.clear()
                await eventually(lambda: any("/pods/" in path for _, path in game.proxy.writes), longest_pause=0.05)
                await asyncio.sleep(0.3)
                await game.edit(name, {"metadata": {"labels": {STATE: state}}})

        async def has_shrunk():
            return (await game.size())[0] < 5

        *idle, in_use = sorted(await game.names())
        async with in_background(answer_each_round_with_a_change(idle[-1])), game.controller():
            await eventually(has_shrunk)
        assert in_use in await game.names()
