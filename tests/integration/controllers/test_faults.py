"""The real controller process, behind a proxy that records and disturbs what it sends to a real API server."""

import signal

from tests.support.cluster import eventually, steadily
from tests.support.installed import PROGRAM
from tests.support.manifests import autoscaler, buffer, every, fleet, servers
from tests.support.proxy import refusal


async def has_reported(space, scaler):
    await eventually(lambda: space.reason(scaler), "Ready")
    await eventually(lambda: space.reason(scaler, "ReleaseHealthy"), "Complete")


async def test_at_rest_it_writes_nothing_even_after_a_restart_and_it_exits_cleanly(space, proxy, start):
    await space.create(fleet(2), *servers(2), scaler := autoscaler(buffer(2), sync=every(1)))
    async with start(program=PROGRAM) as controller:
        await has_reported(space, scaler)
        proxy.requests.clear()
        await steadily(space.replicas, 2, seconds=1.5)
        assert controller.stop(signal.SIGTERM) == 0
    async with start(program=PROGRAM) as controller:
        await steadily(space.replicas, 2, seconds=1.5)
        assert controller.stop(signal.SIGINT) == 0
    assert proxy.writes == []


async def test_it_scales_only_through_the_scale_subresource(space, proxy, start):
    await space.create(fleet(0), autoscaler(buffer(2)))
    async with start():
        await eventually(space.replicas, 2)
    assert [each for each in proxy.writes if "/fleets/" in each[1]] == [("PATCH", space.path(fleet(), "scale"))]


async def test_nothing_is_written_while_a_watch_is_broken_and_it_recovers_unaided(space, proxy, start):
    members = [*servers(3, "Allocated"), *servers(2)]  # With no spare one, the record would report a shortage.
    await space.create(fleet(5), *members, scaler := autoscaler(buffer(2), sync=every(1)))
    async with start() as controller:
        await has_reported(space, scaler)
        proxy.interfere = lambda request: (
            refusal(503) if "watch" in request.query and "gameservers" in request.path else None
        )
        proxy.cut_watches()
        await eventually(controller.ready, False)
        proxy.requests.clear()
        await space.patch(scaler, {"spec": {"policy": buffer(1)}})
        await steadily(space.replicas, 5, seconds=1.5)
        assert proxy.writes == []
        proxy.interfere = lambda request: None
        await eventually(space.replicas, 4)


async def test_a_silently_dead_watch_does_not_shrink_a_busy_fleet(space, proxy, start):
    await space.create(fleet(5), *servers(5), scaler := autoscaler(buffer(5), sync=every(1)))
    async with start():
        await eventually(lambda: space.reason(scaler), "Ready")
        proxy.silenced.add("gameservers")
        for name in sorted(await space.names())[:3]:
            await space.set_status(name, state="Allocated")
        await space.patch(scaler, {"spec": {"policy": buffer(1)}})
        await eventually(space.replicas, 4)  # The cache alone would say 1.
        await steadily(space.replicas, 4, seconds=1.5)


async def test_a_lagging_fleet_cache_neither_repeats_a_write_nor_undoes_someone_elses(space, proxy, start):
    await space.create(fleet(2), *servers(3), scaler := autoscaler(buffer(2), sync=every(3600)))
    async with start():
        await eventually(lambda: space.reason(scaler), "Ready")
        proxy.silenced.add("fleets")
        for allocated in (1, 2):
            await space.set_status(f"ready-n1-00{allocated}", state="Allocated")
            await eventually(space.replicas, 2 + allocated)
        assert len([each for each in proxy.writes if each[1].endswith("/scale")]) == 2
        await space.patch(fleet(), {"spec": {"replicas": 50}})
        await space.set_status("ready-n1-000", state="Allocated")
        await steadily(space.replicas, 50)


async def test_a_refused_write_is_a_condition_and_is_retried_with_back_off(space, proxy, start):
    def attempts():
        return sum(path.endswith("/scale") for _, path in proxy.writes)

    await space.create(fleet(9), scaler := autoscaler(buffer(2), sync=every(3600)))
    proxy.interfere = lambda request: refusal(403, "not for you") if request.path.endswith("/scale") else None
    async with start():
        await eventually(lambda: space.reason(scaler), "ScaleFailed")
        await eventually(lambda: attempts() >= 2)
        await steadily(space.replicas, 9)
        assert "not for you" in (await space.condition(scaler, "AbleToScale"))["message"]
        assert attempts() < 15
        proxy.interfere = lambda request: None
        await eventually(space.replicas, 2)  # The tick was not lost.
        await eventually(lambda: space.reason(scaler), "Ready")
