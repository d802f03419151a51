"""Commands obey Retry-After. The API server is real, and a proxy in front of it gives the refusals."""

import asyncio
import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from autoscaler.history.client import at_url
from autoscaler.kube.resources import ApiError
from autoscaler.kube.throttle import Throttle
from autoscaler.traces.prometheus_trace import fetch_trace
from tests.support.proxy import refusal
from tests.support.virtual_time import in_virtual_time


class BusyServerStandIn:
    """Gives these answers, as a status and a Retry-After, and then repeats the last."""

    def __init__(self, *answers):
        self.answers = list(answers)
        self.asked_at = []

    async def __call__(self):
        self.asked_at.append(round(asyncio.get_running_loop().time()))
        status, wait = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        return SimpleNamespace(status=status, headers={"Retry-After": wait}, release=lambda: None)


@pytest.mark.parametrize(
    ("answers", "asked_at", "status"),
    [
        ([(429, "7"), (503, "2"), (200, "")], [0, 7, 9], 200),
        ([(429, ""), (429, "soon"), (200, "")], [0, 1, 2], 200),
        ([(429, "1")], list(range(11)), 429),
        ([(503, "")], [0], 503),
        ([(403, "1")], [0], 403),
    ],
)
@in_virtual_time
async def test_it_waits_as_long_as_it_is_asked_and_tries_ten_times_more(answers, asked_at, status):
    busy = BusyServerStandIn(*answers)

    response = await Throttle("the server").send(busy)

    assert (busy.asked_at, response.status) == (asked_at, status)


@in_virtual_time
async def test_the_wait_may_be_given_as_a_date():
    busy = BusyServerStandIn((429, formatdate(time.time() + 30, usegmt=True)), (200, ""))

    await Throttle("the server").send(busy)

    assert busy.asked_at == [0, pytest.approx(29, abs=3)]


@in_virtual_time
async def test_a_wait_of_over_a_minute_is_an_error_at_once_and_holds_back_other_requests_too():
    throttle = Throttle("the server")
    busy = BusyServerStandIn((429, "100"), (200, ""))

    for _ in range(2):
        with pytest.raises(ApiError, match="asks for no request in the next 100 s"):
            await throttle.send(busy)
    await asyncio.sleep(50)
    await throttle.send(busy)

    assert busy.asked_at == [0, 100]


def busy_at_first(answer):
    """Returns a STAND-IN for a server that turns its first request away."""
    replies = [refusal(429, **{"Retry-After": "0"}), web.json_response(answer)]

    async def handle(_):
        return replies.pop(0)

    app = web.Application()
    app.router.add_route("*", "/{path:.*}", handle)
    return TestServer(app)


async def test_a_busy_controller_is_asked_again():
    async with busy_at_first({"now": 5, "autoscalers": []}) as busy, at_url(str(busy.make_url(""))) as controllers:
        assert (await controllers.overview(None)).now == 5


async def test_a_busy_prometheus_is_asked_again():
    series = {"metric": {}, "values": [[60, "3"], [120, "4"]]}
    async with busy_at_first({"status": "success", "data": {"resultType": "matrix", "result": [series]}}) as busy:
        trace = await asyncio.to_thread(fetch_trace, str(busy.make_url("")), "up", start=60, end=120)

    assert list(trace.values) == [3, 4]
