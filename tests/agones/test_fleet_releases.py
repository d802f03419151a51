"""A plain Fleet's bad release, under the real Agones and a real Prometheus that has the chart's alerts."""

import asyncio
import signal
from contextlib import AsyncExitStack
from functools import partial

import aiohttp
import pytest

from autoscaler.kube.resources import AUTOSCALERS, REVISIONS
from autoscaler.sandbox.prometheus import running_prometheus
from tests.support.cluster import eventually, new_space, steadily
from tests.support.cordons import image_of
from tests.support.installed import installed_controller
from tests.support.manifests import autoscaler, buffer, every, fleet, slots, template
from tests.support.matches import CRASHING, Matches, crashing_after
from tests.support.surge import starting_slowly
from tools.chart import CHART


@pytest.fixture
async def space(agones):
    async with new_space(agones.client) as space:
        yield space


def fleet_of(image):
    """Its template has values that Agones writes out in another form."""
    written = template(image, 8)
    container = written["spec"]["template"]["spec"]["containers"][0]
    container["resources"] = {"requests": {"cpu": "0.5", "memory": "1024Mi"}}
    container["env"] = [{"name": "MOTD", "value": "<a & b>"}, {"name": "EMPTY", "value": ""}]
    return fleet(template=written)


async def image_in_fleet(space):
    return image_of((await space.get(fleet()))["spec"]["template"])


async def has_good_revision(space, scaler):
    return bool((await space.status(scaler, "release") or {}).get("lastGoodRevision"))


async def firing(session):
    async with session.get("/api/v1/alerts") as response:
        alerts = (await response.json())["data"]["alerts"]
    names = {alert["labels"]["alertname"] for alert in alerts if alert["state"] == "firing"}
    return {name for name in names if name.startswith("FleetscaleRelease")}


async def test_an_adviser_beside_agones_autoscaler_raises_the_alert_by_the_fifth_lost_match(agones, space, tmp_path):
    ours = autoscaler(buffer(6), mode="Advise", release={"rollBack": True})
    theirs = autoscaler(buffer(6), "theirs", api_version="autoscaling.agones.dev/v1", sync=every(2))
    health = partial(space.reason, ours, "ReleaseHealthy")
    matches = Matches(space, partial(agones.allocate, space.name, "game"), crashing_after(6), a_second=1 / 3)
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        controller = await enter(installed_controller(agones.plane, tmp_path / "log", watchNamespace=space.name))
        address = controller.url.removeprefix("http://")
        url = await enter(running_prometheus([address], rules=[CHART / "files/alerts.yaml"]))
        prometheus = await enter(aiohttp.ClientSession(url))
        await space.create(fleet_of("game:1"), ours)
        await eventually(health, "Complete")
        await space.create(theirs)  # It rewrites the template as it resizes the Fleet.
        await eventually(space.states, {"Ready": 6})
        await eventually(partial(has_good_revision, space, ours))
        async with matches.playing():
            await asyncio.sleep(15)
            assert (await space.status(ours, "release"))["number"] == 0
            await space.patch(fleet(), {"spec": fleet_of(CRASHING)["spec"]})
            await eventually(partial(firing, prometheus), {"FleetscaleReleaseUnhealthy"}, seconds=90)
            lost = matches.died[CRASHING]
            assert await health() == "ServersBroke"
            assert await space.event_count("ServersBroke") == 1
            await steadily(partial(image_in_fleet, space), CRASHING, seconds=3)
            await space.patch(fleet(), {"spec": fleet_of("game:1")["spec"]})
            await eventually(health, "Complete")
            await eventually(partial(firing, prometheus), set())
    print(f"{lost} lost when the alert fired; {matches}")
    assert 3 <= lost <= 5
    assert "Traceback" not in controller.log.read_text()


async def test_a_standby_rolls_back_once_and_does_not_fight_git(agones, space, kubectl, write, tmp_path):
    async def sync(image):
        manifest = write([fleet_of(image), scaler])
        result = await kubectl("apply", "--server-side", "--force-conflicts", "--field-manager=git", "-f", manifest)
        assert result.returncode == 0, result.stderr

    async def images_of_servers():
        return {image_of(server) for server in (await space.servers()).values()}

    async def stored():
        return len(await space.client.items(REVISIONS.path(space.name)))

    scaler = autoscaler(buffer(8), sync=every(5), release={"rollBack": True})
    health = partial(space.reason, scaler, "ReleaseHealthy")
    values = {"watchNamespace": space.name, "fleetsOnly": True, "rollBackFleets": True}
    controller = partial(installed_controller, agones.plane, tmp_path / "log", "--lease-seconds", "5", **values)
    matches = Matches(space, partial(agones.allocate, space.name, "game"), crashing_after(6), a_second=1 / 2)
    async with controller() as leader, controller():
        await sync("game:1")
        await eventually(space.states, {"Ready": 8})
        await eventually(stored, 1)
        good = (await space.get(fleet()))["spec"]["template"]
        await sync(CRASHING)
        await eventually(images_of_servers, {CRASHING}, seconds=60)
        leader.stop(signal.SIGKILL)
        await asyncio.sleep(8)
        async with matches.playing():
            await eventually(health, "RolledBack", seconds=60)
            lost = matches.died[CRASHING]
            assert (await space.get(fleet()))["spec"]["template"] == good
            await eventually(images_of_servers, {"game:1"}, seconds=90)
            print(f"{lost} lost by the roll-back; then {matches}")
            await sync(CRASHING)
            await eventually(health, "PutBack")
            await steadily(partial(image_in_fleet, space), CRASHING, seconds=20)
            await sync("game:1")
            await eventually(health, "Complete")
        assert await space.event_count("RolledBack") == 1

        # The garbage collector can't orphan the stored template, and waits for it to go.
        path = AUTOSCALERS.path(space.name, "scaler")
        await space.client.delete(path, {"propagationPolicy": "Orphan"})
        await eventually(partial(space.client.items, AUTOSCALERS.path(space.name)), [], seconds=60)
    print(matches)
    assert 3 <= lost <= 5
    assert matches.lost == []
    assert "Traceback" not in leader.log.read_text()


async def test_a_player_who_joins_a_ready_server_after_the_roll_back_is_not_dropped(agones, space, tmp_path):
    async def bad_servers():
        return {name for name, server in (await space.servers()).items() if image_of(server) == CRASHING}

    scaler = autoscaler(buffer(8), sync=every(2))
    health = partial(space.reason, scaler, "ReleaseHealthy")
    values = {"watchNamespace": space.name, "fleetsOnly": True, "rollBackFleets": True}
    matches = Matches(space, partial(agones.allocate, space.name, "game"), crashing_after(2), a_second=1)
    async with installed_controller(agones.plane, tmp_path / "log", **values) as controller:
        await space.create(fleet_of("game:1"), scaler)
        await eventually(space.states, {"Ready": 8})
        await eventually(partial(has_good_revision, space, scaler))
        await space.patch(scaler, {"spec": {"release": {"rollBack": True}}})
        await space.patch(scaler, {"metadata": {"annotations": {"fleetscale.dev/paused": "scale-down"}}})
        await space.patch(fleet(), {"spec": fleet_of(CRASHING)["spec"]})
        async with matches.playing():
            await eventually(health, "ServersBroke", seconds=90)
        await eventually(lambda: space.names("Allocated"), set())
        # The players join between two of Agones's steps. A join in the instant of a removal is lost.
        async with starting_slowly(agones, 5):
            await space.patch(scaler, {"metadata": {"annotations": {"fleetscale.dev/paused": None}}})
            await eventually(partial(image_in_fleet, space), "game:1")
            await asyncio.sleep(2)
            joined = set(sorted(await bad_servers() & await space.names("Ready"))[-2:])
            assert len(joined) == 2
            for name in joined:
                await space.set_status(name, **slots(1, 8))
        await eventually(bad_servers, joined, seconds=60)
        await steadily(partial(space.names, "Reserved"), joined, seconds=5)
        for name in joined:
            await space.set_status(name, **slots(0, 8))
        await eventually(bad_servers, set(), seconds=60)
        await eventually(space.states, {"Ready": 8})
    assert "Traceback" not in controller.log.read_text()
