"""Who may read the record, and which shard answers."""

from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import make_mocked_request

from autoscaler.history.answers import NOT_OURS, ROOT
from autoscaler.history.client import Controllers, Shard, When
from autoscaler.history.serving.loopback import over_loopback_only
from autoscaler.kube.resources import ApiError
from tests.support.record import KEY


@pytest.mark.parametrize(
    ("peer", "own", "host", "status"),
    [
        ("127.0.0.1", "127.0.0.1", "localhost:8080", 200),
        ("::1", "::1", "[::1]:8080", 200),
        ("192.0.2.7", "192.0.2.1", "localhost:8080", 403),
        ("127.0.0.6", "192.0.2.1", "localhost:8080", 403),  # A service mesh's sidecar passes it on.
        ("127.0.0.1", "127.0.0.1", "rebound.example:8080", 403),
    ],
)
async def test_with_no_address_of_its_own_the_record_is_served_only_over_loopback(peer, own, host, status):
    async def record(_):
        return web.Response()

    addresses = {"peername": (peer, 50000), "sockname": (own, 8080)}
    transport = SimpleNamespace(get_extra_info=addresses.get)
    (route,) = over_loopback_only([web.get(ROOT, record)])
    response = await route.handler(make_mocked_request("GET", ROOT, {"Host": host}, transport=transport))
    assert response.status == status


async def test_of_two_shards_that_know_an_autoscaler_the_one_that_has_it_now_answers():
    async def former(_):
        return {"notes": [NOT_OURS]}

    async def present(_):
        return {"notes": []}

    async def other(_):
        raise ApiError(404, "this controller knows no autoscaler")

    async def find():
        return [Shard("a shard", each) for each in (other, former, present)]

    assert (await Controllers(find).history(KEY, When(60))).notes == []
