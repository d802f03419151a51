"""The set controller behind a proxy that disturbs it."""

import asyncio

from autoscaler.platforms.agones import GAMESERVERS
from tests.support.cluster import eventually, follow, new_servers, steadily
from tests.support.manifests import game_set
from tests.support.proxy import refusal


def is_creation(request):
    return request.method == "POST" and request.path.endswith("/gameservers")


async def test_case_26_creations_that_the_cache_has_not_shown_are_counted_agones_569(space, proxy, start):
    async with start():
        proxy.silenced.add("gameservers")
        await space.create(game_set(150))
        await eventually(lambda: space.status(game_set(), "replicas"), 150)
        await eventually(space.states, {"": 150})  # The status also counts creations that are under way.
        await steadily(space.states, {"": 150})


async def test_a_server_allocated_behind_a_stale_cache_is_not_removed(space, proxy, start, agones_stand_in):
    await space.create(game_set(4))
    async with start():
        await eventually(lambda: space.status(game_set(), "readyReplicas"), 4)
        proxy.silenced.add("gameservers")
        for name in (playing := set(sorted(await space.names())[:3])):
            await space.set_status(name, state="Allocated")
        await space.patch(game_set(), {"spec": {"replicas": 1}})
        await eventually(space.names, playing)


async def test_cases_18_and_21_refused_creation_backs_off_shows_and_recovers_agones_3384_4162(space, proxy, start):
    def attempts():
        return sum(path.endswith("/gameservers") for _, path in proxy.writes)

    proxy.interfere = lambda request: refusal(403, "exceeded quota") if is_creation(request) else None
    await space.create(game_set(10))
    async with start():
        await eventually(lambda: space.reason(game_set(), "AbleToCreate"), "CreationRefused")
        assert "exceeded quota" in (await space.condition(game_set(), "AbleToCreate"))["message"]
        await steadily(space.names, set(), seconds=2)
        await eventually(lambda: attempts() >= 12)
        assert attempts() <= 15
        proxy.interfere = lambda request: None
        await eventually(space.states, {"": 10})
        await eventually(lambda: space.reason(game_set(), "AbleToCreate"), "Ready")


async def test_cases_18_and_28_servers_that_keep_failing_are_replaced_ever_more_slowly(space, start):
    crashes = set()

    def crash(server):
        if "status" not in server:
            crashes.add(asyncio.create_task(space.set_status(server["metadata"]["name"], state="Unhealthy")))

    async with start(), new_servers(space) as created:
        crashing = follow(space.client, GAMESERVERS, space.name, crash)
        await space.create(game_set(2))
        await eventually(lambda: space.reason(game_set(), "AbleToCreate"), "ServersFailing")
        await asyncio.sleep(2)
        crashing.cancel()
        await asyncio.gather(*crashes)
        assert 3 <= len(created) <= 10
