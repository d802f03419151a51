"""Every write that takes a server out of service fails if the server has changed. The API server is a stand-in."""

import pytest

from autoscaler.kube.resources import Outdated
from autoscaler.platforms.adapter import Write
from autoscaler.platforms.agones import AGONES_SERVERS
from autoscaler.state.server_writer import Place, ServerWriter, label_patch
from autoscaler.state.validator import InvalidReason, NoLongerValid
from policies.servers import Server
from tests.support.api_stand_in import ApiStandIn
from tests.support.lobbies import CORDONED
from tests.support.manifests import child
from tests.support.virtual_time import START, in_virtual_time

PLACE = Place(AGONES_SERVERS, "ns")
PATCH = label_patch("changed", "true")
ALLOCATED = {"status": {"state": "Allocated"}}
JOINED = {"status": {"counters": {"players": {"count": 1}}}}
MARKED = {"metadata": {"annotations": {"fleetscale.dev/ops-state": "Maintaining"}}}

ON_THE_JUDGED_VERSION = {
    "remove": lambda writer, server: writer.remove(PLACE, server),
    "patch": lambda writer, server: writer.patch(PLACE, server, PATCH),
    "patch_with_body": lambda writer, server: writer.patch_with_body(PLACE, server, lambda body: PATCH),
    "write_fence": lambda writer, server: writer.write_fence(PLACE, server, [Write(PATCH)]),
}
RECHECKED = {
    "remove": lambda writer, server: writer.recheck_and_remove(PLACE, server),
    "remove in use": lambda writer, server: writer.recheck_and_remove(PLACE, server, even_in_use=True),
    "cordon": lambda writer, server: writer.cordon(PLACE, server, "Manual", (), by_user=True),
    "uncordon": lambda writer, server: writer.uncordon(PLACE, server),
}


async def judged_server():
    api = ApiStandIn(lambda old, new: None)
    api.put("gameservers", child("one", capacity=10))
    writer = ServerWriter(api, lambda: START)
    return api, writer, await writer.read(PLACE, "one")


@pytest.mark.parametrize("write", ON_THE_JUDGED_VERSION)
@in_virtual_time
async def test_any_change_stops_a_write_on_the_judged_version(write):
    api, writer, server = await judged_server()
    api.edit("gameservers", "one", {"metadata": {"labels": {"other": "true"}}})
    for outdated in (server, Server("one", "")):
        with pytest.raises(Outdated):
            await ON_THE_JUDGED_VERSION[write](writer, outdated)
    assert api.writes == 0

    await ON_THE_JUDGED_VERSION[write](writer, await writer.read(PLACE, "one"))
    assert api.writes == 1


@pytest.mark.parametrize("write", RECHECKED)
@pytest.mark.parametrize("change", [ALLOCATED, JOINED, MARKED, None], ids=["allocated", "joined", "marked", "gone"])
@in_virtual_time
async def test_a_rechecked_write_stops_for_a_change_that_matters_to_it(write, change):
    api, writer, server = await judged_server()
    if change is None:
        api.remove("gameservers", "one")
        expected = InvalidReason.SERVER_GONE
    elif change is MARKED:
        api.edit("gameservers", "one", change)
        expected = InvalidReason.SERVER_MARKS_CHANGED
    else:
        api.edit("gameservers", "one", change)
        expected = InvalidReason.SERVER_USE_CHANGED if write == "remove" else None

    reason = None
    try:
        await RECHECKED[write](writer, server)
    except NoLongerValid as error:
        reason = error.reason

    assert reason is expected
    assert api.writes == (0 if expected else 1)


def allocate_after_the_next_read(api):
    get = api.get

    async def racing(path):
        api.get = get
        body = await get(path)
        api.edit("gameservers", "one", ALLOCATED)
        return body

    api.get = racing


@in_virtual_time
async def test_an_allocation_between_the_recheck_and_the_write_saves_the_server():
    api, writer, server = await judged_server()
    allocate_after_the_next_read(api)
    with pytest.raises(NoLongerValid, match="use has changed"):
        await writer.recheck_and_remove(PLACE, server)
    assert api.objects["gameservers"]["one"]["status"]["state"] == "Allocated"


@in_virtual_time
async def test_a_cordon_is_tried_again_after_such_an_allocation():
    api, writer, server = await judged_server()
    allocate_after_the_next_read(api)
    await RECHECKED["cordon"](writer, server)
    assert api.objects["gameservers"]["one"]["metadata"]["labels"][CORDONED] == "Manual"
