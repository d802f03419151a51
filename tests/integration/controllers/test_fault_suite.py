"""In each fault, demand rises unseen. No match may be lost, nothing may shrink, and it must recover unaided."""

import asyncio
import json
import signal
import time
from itertools import pairwise

from aiohttp import web

from autoscaler.kube.resources import AUTOSCALERS, CRDS, SECRETS, ApiError
from autoscaler.platforms.agones import GAMESERVERS
from autoscaler.sandbox.definitions import create_crds
from tests.support.accounts import token_of
from tests.support.cluster import eventually, new_space, steadily
from tests.support.installed import EVERY_PLATFORM, install_chart, installed_controller
from tests.support.manifests import autoscaler, buffer, every, fleet, servers
from tests.support.planes import plane_and_client
from tests.support.proxy import refusal
from tests.support.shared import AGONES_CRDS
from tests.support.stakes import at_stake, scalers

HELD = [(5, 1), (5, 1)]
# These tests restart the API server and take its CRDs away.
plane, client = plane_and_client()


def about_servers(request):
    return request.path.endswith("/gameservers") and request.method == "GET"


async def test_a_watch_that_dies_in_silence_is_found_and_renewed(space, proxy, start):
    async with start("--watch-seconds", "3") as controller, at_stake(space) as stakes:
        proxy.freeze_watches()
        await stakes.demand_rises()
        await stakes.has_recovered()
        assert "Can't watch gameservers.agones.dev" in controller.log.read_text()


async def test_410_gone_brings_a_new_list(space, proxy, start):
    gone = json.dumps({"type": "ERROR", "object": {"kind": "Status", "code": 410, "message": "too old"}}) + "\n"
    async with start(), at_stake(space) as stakes:
        proxy.silenced.add("gameservers")
        await stakes.demand_rises()
        await asyncio.sleep(1.5)
        unsent = [web.Response(text=gone)]
        proxy.interfere = lambda request: (
            unsent.pop() if unsent and about_servers(request) and "watch" in request.query else None
        )
        proxy.silenced.clear()
        proxy.cut_watches()
        await stakes.has_recovered()
        await eventually(lambda: unsent, [])


async def test_429_is_not_retried_before_its_retry_after(space, proxy, start):
    times = []

    def throttle(request):
        times.extend([time.monotonic()] * (about_servers(request) and "watch" in request.query))
        return refusal(429, **{"Retry-After": "1"})

    async with start(), at_stake(space) as stakes:
        proxy.interfere = throttle
        proxy.cut_watches()
        await eventually(lambda: bool(times))
        await stakes.demand_rises()
        await steadily(stakes.sizes, HELD, seconds=2.5)
        await eventually(lambda: len(times) > 1)
        proxy.interfere = lambda request: None
        await stakes.has_recovered()
    assert all(later - earlier >= 0.99 for earlier, later in pairwise(times))


async def test_a_storm_of_conflicts_is_met_with_back_off(space, proxy, start):
    async with start(), at_stake(space) as stakes:
        proxy.interfere = lambda request: None if request.method == "GET" else refusal(409)
        proxy.requests.clear()
        await stakes.demand_rises()
        await steadily(stakes.sizes, HELD, seconds=2)
        await eventually(lambda: len(proxy.writes) > 4)
        assert len(proxy.writes) < 100
        proxy.interfere = lambda request: None
        await stakes.has_recovered()


async def test_a_server_that_cannot_be_decoded_stops_shrinking_but_not_growth(client, space, start):
    if AGONES_CRDS:  # As a newer Agones would, give servers a state that we don't know.
        states = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/state/enum/-"
        await client.patch(CRDS.path(None, str(GAMESERVERS)), [{"op": "add", "path": states, "value": "Hibernating"}])
    async with start(), at_stake(space) as stakes:
        odd = [names[-1] for names in [await stakes.names(target, "Ready") for target in ("game", "arena")]]
        for name in odd:
            await space.set_status(name, state="Hibernating")
        await stakes.allocate_two()
        await eventually(stakes.sizes, [(7, 2), (7, 2)])
        for each in scalers(2):
            await space.patch(each, {"spec": each["spec"]})
        await steadily(stakes.sizes, [(7, 2), (7, 2)], seconds=1.5)
        for name in odd:
            await space.set_status(name, state="Ready")
        await stakes.has_recovered()


async def test_a_token_that_stops_being_valid_is_replaced_from_its_file(plane, client, space, proxy, start):
    """The API server issues no token for under ten minutes, so this one is bound to a Secret, and ends with it."""
    installation = await install_chart(plane, watchNamespace=space.name, platforms=EVERY_PLATFORM)
    home, lasting = installation.namespace, installation.token
    await client.create(SECRETS.path(home), {"metadata": {"name": "life"}})
    life = {"apiVersion": "v1", "kind": "Secret", "name": "life"}
    installation.token = await token_of(client, home, "fleetscale", boundObjectRef=life)
    async with start("--watch-seconds", "1") as controller, at_stake(space) as stakes:
        await client.delete(SECRETS.path(home, "life"))
        await eventually(
            lambda: "gameservers.agones.dev, so what needs it waits: Unauthorized" in controller.log.read_text()
        )
        await stakes.demand_rises()
        await steadily(stakes.sizes, HELD)
        plane.write_kubeconfig(controller.kubeconfig, {"token": lasting}, url=proxy.url)
        await stakes.has_recovered()


async def reinstallable(client, resource):
    """Deletes a CRD, and returns what brings it back."""
    crd = await client.get(CRDS.path(None, str(resource)))
    await client.delete(CRDS.path(None, str(resource)))

    async def is_gone():
        try:
            return not await client.get(CRDS.path(None, str(resource)))
        except ApiError as error:
            return error.status == 404

    await eventually(is_gone)
    return crd | {"metadata": {"name": str(resource)}, "status": None}


async def test_our_own_crd_is_removed_and_installed_again(client, space, start):
    async with start() as controller, at_stake(space) as stakes:
        crd = await reinstallable(client, AUTOSCALERS)
        await eventually(controller.ready, False)
        await stakes.allocate_two()
        await steadily(stakes.sizes, HELD)
        await create_crds(client, [crd])
        await space.create(*scalers(2))
        await stakes.has_recovered()


async def test_without_agoness_crd_no_server_is_seen_and_that_is_no_reason_to_shrink(client, space, start):
    await space.create(fleet(5), *servers(3, "Allocated"), scaler := autoscaler(buffer(2), sync=every(3600)))
    async with start():
        await eventually(lambda: space.reason(scaler), "Ready")
        crd = await reinstallable(client, GAMESERVERS)
        await eventually(lambda: space.reason(scaler), "PlatformUnavailable")
        await space.patch(scaler, {"spec": {"sync": every(1)}})
        await steadily(space.replicas, 5, seconds=1.5)
        await space.patch(scaler, {"spec": {"policy": buffer(2, minReplicas=5)}})
        await create_crds(client, [crd])
        await space.create(*servers(4, "Allocated"))
        await eventually(space.replicas, 6)


async def test_the_api_server_is_killed_and_started_again(plane, client, tmp_path):
    async with (
        new_space(client) as space,
        # An API server that has just started refuses everyone until it has read the roles.
        installed_controller(plane, tmp_path / "log", may_be_refused=True, watchNamespace=space.name) as controller,
        at_stake(space) as stakes,
    ):
        plane.api_server.stop(signal.SIGKILL)
        await eventually(controller.ready, False)
        await plane.start_api_server()
        await stakes.demand_rises()
        await stakes.has_recovered()
    assert "Traceback" not in controller.log.read_text()
