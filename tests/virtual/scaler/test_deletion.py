"""Nothing of a deleted autoscaler is left anywhere in the process, whatever was under way for it."""

import asyncio
import gc
from collections import deque
from types import FunctionType, ModuleType, SimpleNamespace

import pytest

from tests.support.holds import held, hold
from tests.support.manifests import (
    SET_REF,
    adaptive,
    autoscaler,
    buffer,
    counter,
    every,
    fleet,
    game_set,
    largest,
    pool,
    webhook,
)
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import in_virtual_time, settle

NAME = "doomed"


def paths_to(text, cluster):
    """Returns how each string with this text is reached from the manager or the event loop, as a chain of types."""
    gc.collect()
    stand_ins = [task for task in asyncio.all_tasks() if task.get_coro().__qualname__.startswith("VirtualCluster.")]
    outside = cluster, cluster.api, *stand_ins, asyncio.current_task(), text
    seen = set(map(id, outside))
    waiting = deque((root, ()) for root in (cluster.manager, asyncio.get_running_loop(), *asyncio.all_tasks()))
    paths = []
    while waiting:
        thing, path = waiting.popleft()
        if isinstance(thing, str) and text in thing:
            paths.append(" > ".join(path))
        if id(thing) in seen or isinstance(thing, type | ModuleType):
            continue
        seen.add(id(thing))
        parts = thing.__closure__ or () if isinstance(thing, FunctionType) else gc.get_referents(thing)
        if isinstance(thing, dict):
            parts = [*parts, *thing]  # The collector passes over keys that are all strings.
        waiting.extend((part, (*path, type(thing).__name__)) for part in parts)
    return paths


async def never(*_):
    await asyncio.Event().wait()


@pytest.mark.parametrize("term", [1, 0], ids=["leader", "standby"])
@pytest.mark.parametrize("kind", ["Fleet", "set"])
@in_virtual_time
async def test_nothing_is_left_of_one_with_a_pool_a_hold_cordons_and_learned_demand(kind, term):
    lease = SimpleNamespace(term=term, on_change=[], run=never)
    target, reference = (fleet, {}) if kind == "Fleet" else (game_set, {"scaleTargetRef": SET_REF})
    policy = largest(fixed=counter(5), learned=adaptive(key="players"))
    scaler = held(autoscaler(policy, NAME, sync=every(5), retire={"surplus": True}, **reference), hold(4))
    shared = pool(maxServers=20, headroom={"servers": 0})
    async with virtual_cluster(target(6, capacity=10), scaler, shared, leadership=lease) as cluster:
        for _ in range(30):
            cluster.join()
            await asyncio.sleep(1)
        assert not term or cluster.condition("AbleToScale", NAME)["status"] == "True"
        assert paths_to(NAME, cluster)
        cluster.api.remove("fleetautoscalers", NAME)
        await asyncio.sleep(30)
        assert paths_to(NAME, cluster) == []


@pytest.mark.parametrize("seconds", [1, 11, 21], ids=["first read", "second read", "third read"])
@in_virtual_time
async def test_a_scale_down_that_outlasts_it_leaves_nothing_and_shrinks_nothing(seconds):
    async with virtual_cluster(fleet(9), autoscaler(buffer(9), NAME)) as cluster:
        await asyncio.sleep(5)
        cluster.api.delays["ns"] = 10
        cluster.api.edit("fleetautoscalers", NAME, {"spec": {"policy": buffer(2)}})
        await asyncio.sleep(seconds)
        cluster.api.remove("fleetautoscalers", NAME)
        await asyncio.sleep(120)
        assert paths_to(NAME, cluster) == []
    assert cluster.resizes == []


@pytest.mark.parametrize("kind", ["Fleet", "set"])
@in_virtual_time
async def test_nothing_is_left_of_its_target_once_that_is_gone_too(kind):
    if kind == "Fleet":
        target, plural, reference = fleet(9, NAME), "fleets", {"fleetName": NAME}
    else:
        target, plural, reference = game_set(9, NAME), "gameserversets", {"scaleTargetRef": SET_REF | {"name": NAME}}
    async with virtual_cluster(target, autoscaler(buffer(2), retire={"surplus": True}, **reference)) as cluster:
        await asyncio.sleep(5)
        cluster.join(NAME)
        await asyncio.sleep(15)
        assert [size for *_, size in cluster.resizes] == [2, 3]
        cluster.api.remove("fleetautoscalers", "scaler")
        cluster.api.remove(plural, NAME)
        for name in list(cluster.api.objects["gameservers"]):
            cluster.api.remove("gameservers", name)
        await asyncio.sleep(120)
        assert paths_to(NAME, cluster) == []


@in_virtual_time
async def test_a_callout_that_never_answers_ends_with_it():
    async with virtual_cluster(fleet(2), autoscaler(webhook(), NAME), answer=never) as cluster:
        await asyncio.sleep(1)
        [state] = cluster.manager.cluster.states
        task = state.callout_round.task
        del state
        cluster.api.remove("fleetautoscalers", NAME)
        await asyncio.sleep(30)
        assert task.cancelled()
        assert paths_to(NAME, cluster) == []


@in_virtual_time
async def test_its_record_is_the_cached_one_even_if_only_status_has_changed():
    async with virtual_cluster(fleet(2), autoscaler(buffer(2))) as cluster:
        await asyncio.sleep(1)
        await settle()
        state = cluster.manager.cluster
        [record] = state.autoscalers.records.values()
        assert record.status["desiredReplicas"] == 2
        assert state.acting_on(record.target) is record
