"""The gateway on real sockets, before a stand-in allocator. tests/agones does the same with the real one."""

import asyncio
import json
import resource
from contextlib import AsyncExitStack, suppress
from unittest.mock import Mock

import grpc
import pytest

from autoscaler.gateway import process
from autoscaler.gateway.serving import grpc as grpc_server
from autoscaler.sandbox.process import LOOPBACK, free_ports
from tests.support.cluster import eventually
from tests.support.gateway.running import gateway_before
from tests.support.gateway.sockets import (
    NONE_FREE,
    PROTOCOLS,
    Certificates,
    allocator_stand_in,
    channel_to,
    client_of,
    field,
    request_for,
)
from tests.support.gateway.virtual import DUEL

either_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("tls"))


class Scene:
    """A stand-in allocator and a gateway, with mutual TLS all the way."""

    def __init__(self, stack, certificates):
        self._stack = stack
        self.certificates = certificates

    async def start(self, **settings):
        self.allocator = await self._stack.enter_async_context(allocator_stand_in(self.certificates))
        self.running = await self._stack.enter_async_context(AsyncExitStack())
        before = gateway_before(self.allocator, self.certificates, **settings)
        self.gateway, self.port = await self.running.enter_async_context(before)

    async def client(self, protocol, port=None, pair=None):
        client = client_of(protocol, port or self.port, self.certificates.authority, pair or self.certificates.client)
        return await self._stack.enter_async_context(client)

    async def held(self):
        return self.gateway.driver.line.held

    async def calls(self):
        return len(self.allocator.seen)


@pytest.fixture
async def scene(certificates):
    async with AsyncExitStack() as stack:
        yield Scene(stack, certificates)


def without_date(answer):
    return answer._replace(headers={name: value for name, value in answer.headers.items() if name != "date"})


@either_protocol
async def test_requests_answers_errors_and_headers_pass_unchanged(scene, protocol):
    await scene.start(max_wait=0)
    ask = await scene.client(protocol)
    ask_directly = await scene.client(protocol, scene.allocator.ports[protocol])
    with_unknown_field = (
        request_for("grpc") + field(14, "new") if protocol == "grpc" else b'{ "new":1, "namespace":"a" }'
    )
    headers = [("authorization", "Bearer x"), ("traceparent", "00-1-2-01")]
    if protocol == "grpc":
        headers.append(("grpc-trace-bin", b"\x00\xff"))
    errors = [None, (8, NONE_FREE), (2, "100% \u00e9trange"), (10, "aborted")]
    for body in (with_unknown_field, b"\xff unreadable", b"", b" " * 300_000):
        for error in errors:
            answers = []
            for send in (ask_directly, ask):
                scene.allocator.free, scene.allocator.allocated = 1, 0
                scene.allocator.errors.extend([error] if error else [])
                answers.append(without_date(await send(body, headers=headers)))
            assert answers[1] == answers[0]
            assert answers[1].headers["x-zone"] == "a"
            assert scene.allocator.seen[-1] == scene.allocator.seen[-2]
    assert await scene.calls() == 4 * len(errors) * 2
    assert without_date(await ask(b"", path="/a.B/C")) == without_date(await ask_directly(b"", path="/a.B/C"))


async def test_one_port_holds_both_protocols_in_one_line(scene):
    await scene.start()
    asked = []
    for number, protocol in enumerate(PROTOCOLS * 3):
        asked.append(asyncio.create_task((await scene.client(protocol))(request_for(protocol, number))))
        await eventually(scene.held, number + 1)
    assert list(scene.gateway.driver.figures(DUEL).requests.values()) == [6]
    scene.allocator.free = 6
    assert [answer.code for answer in await asyncio.gather(*asked)] == [0] * 6
    assert scene.allocator.allocated == 6


@either_protocol
async def test_the_cluster_side_is_told_where_a_request_came_from(scene, protocol, monkeypatch):
    await scene.start(max_wait=0)
    cluster = scene.gateway.driver.cluster
    route = Mock(wraps=cluster.route)
    monkeypatch.setattr(cluster, "route", route)
    await (await scene.client(protocol))(request_for(protocol))
    assert {call.args[0].address for call in route.call_args_list} == {"127.0.0.1"}


async def test_a_rest_line_finds_its_connections_to_the_allocator_open(scene, monkeypatch):
    monkeypatch.setattr(process, "_PREPARE_SECONDS", 0.02)
    await scene.start()
    ask = await scene.client("rest")
    asked = []
    for number in range(8):
        asked.append(asyncio.create_task(ask(request_for("rest", number))))
        await eventually(scene.held, number + 1)

    async def are_open():
        return await scene.allocator.rest_connections() >= 8

    await eventually(are_open)
    scene.allocator.free = 8
    await asyncio.gather(*asked)
    assert await scene.allocator.rest_connections() < 16


async def test_a_second_port_serves_grpc(scene):
    (port,) = free_ports(1)
    await scene.start(grpc_listen=(LOOPBACK, port))
    scene.allocator.free = 1
    assert (await (await scene.client("grpc", port))(request_for("grpc"))).code == 0


@either_protocol
@pytest.mark.parametrize(
    ("error", "is_held"),
    [
        ((14, NONE_FREE), True),
        ((0, ""), True),
        ((10, "too many concurrent requests have overwhelmed the system"), True),
        ((8, "a proxy's rate limit"), False),
        ((2, "could not update the selected GameServer"), False),
    ],
)
async def test_only_the_allocators_own_words_make_a_refusal_certain(scene, protocol, error, is_held):
    await scene.start()
    scene.allocator.errors.append(error)
    scene.allocator.free = 1
    answer = await (await scene.client(protocol))(request_for(protocol))
    assert (answer.code, await scene.calls()) == ((0, 2) if is_held else (error[0], 1))


@pytest.mark.parametrize("protocols", [PROTOCOLS, PROTOCOLS[::-1]])
async def test_a_deadline_brings_the_refusal_even_in_a_protocol_that_has_seen_none(scene, protocols):
    await scene.start()
    scene.allocator.refusal = 14, NONE_FREE
    first, second = protocols
    ask = await scene.client(first)
    ahead = [asyncio.create_task(ask(request_for(first, number))) for number in range(3)]
    await eventually(scene.held, 3)
    answer = await (await scene.client(second))(request_for(second), timeout=1)
    assert answer[:2] == (14, NONE_FREE)
    assert answer.status == {"rest": 503, "grpc": None}[second]
    scene.allocator.free = 3
    await asyncio.gather(*ahead)


@either_protocol
async def test_a_server_for_a_client_that_hung_up_goes_to_its_retry_on_a_new_connection(scene, protocol):
    await scene.start()
    scene.allocator.free = 3
    scene.allocator.gate.clear()
    body = request_for(protocol)
    first = asyncio.create_task((await scene.client(protocol))(body))
    await eventually(scene.calls, 1)
    first.cancel()

    async def hang_ups():
        labels = {"protocol": protocol, "result": "hung_up"}
        return scene.gateway.metrics.registry.get_sample_value("fleetscale_gateway_requests_total", labels)

    await eventually(hang_ups, 1)
    scene.allocator.gate.set()
    stranger = await scene.client(protocol, pair=scene.certificates.issue("stranger", "stranger"))
    assert b"server-2" in (await stranger(body)).body
    assert b"server-1" in (await (await scene.client(protocol))(body)).body
    assert scene.allocator.allocated == 2


async def test_a_server_that_grpc_cannot_write_goes_to_the_retry(scene, monkeypatch, caplog):
    await scene.start()
    scene.allocator.free = 2
    send = grpc_server._send

    async def send_once_cancelled(context, reply):
        """Plays a hang-up that grpcio has seen, and has not yet told the handler of."""
        monkeypatch.undo()
        first.cancel()
        with suppress(asyncio.CancelledError):
            await asyncio.Future()
        try:
            await send(context, reply)
        finally:
            tried.set()

    monkeypatch.setattr(grpc_server, "_send", send_once_cancelled)
    tried = asyncio.Event()
    ask = await scene.client("grpc")
    first = asyncio.create_task(ask(request_for("grpc")))
    await tried.wait()
    assert b"server-1" in (await ask(request_for("grpc"))).body
    assert "Traceback" not in caplog.text


@either_protocol
async def test_a_call_that_is_cut_off_is_not_sent_again(scene, protocol):
    await scene.start()
    ask = await scene.client(protocol)
    scene.allocator.free = 3
    await ask(request_for(protocol, "opens the connection"))
    scene.allocator.gate.clear()
    cut_off = asyncio.create_task(ask(request_for(protocol)))
    await eventually(scene.calls, 2)
    await scene.allocator.stop()
    scene.allocator.gate.set()
    await scene.allocator.start()
    assert (await cut_off).code != 0
    assert await scene.calls() == 2


@either_protocol
async def test_a_held_request_outlasts_a_restart_of_the_allocator(scene, protocol):
    await scene.start()
    ask = await scene.client(protocol)
    held = asyncio.create_task(ask(request_for(protocol)))
    await eventually(scene.held, 1)
    await scene.allocator.stop()

    async def is_unreachable():
        answer = await ask(request_for(protocol, fleet="siege"))
        return answer.code == 14 and "can't reach the allocator" in answer.text

    await eventually(is_unreachable)
    scene.allocator.free = 1
    await scene.allocator.start()
    assert (await held).code == 0


@either_protocol
async def test_stopping_answers_those_that_are_held_and_finishes_a_call_in_flight(scene, protocol):
    await scene.start()
    ask = await scene.client(protocol)
    held = [asyncio.create_task(ask(request_for(protocol, number))) for number in range(10)]
    await eventually(scene.held, 10)
    scene.allocator.gate.clear()
    scene.allocator.free = 99
    in_flight = asyncio.create_task(ask(request_for(protocol, fleet="siege")))

    async def has_come():
        return any(b"siege" in body for body, _ in scene.allocator.seen)

    await eventually(has_come)
    stopping = asyncio.create_task(scene.running.aclose())
    await asyncio.wait(held, return_when=asyncio.FIRST_COMPLETED)
    scene.allocator.gate.set()
    answers = await asyncio.gather(in_flight, *held)
    await stopping
    assert answers[0].code == 0
    assert {answer[:2] for answer in answers} == {(0, ""), (8, NONE_FREE)}
    assert sum(answer.code == 0 for answer in answers) == scene.allocator.allocated


async def test_a_busy_grpc_client_has_no_call_cancelled_by_a_stop(scene):
    await scene.start()
    scene.allocator.free = 10_000
    ask = await scene.client("grpc")
    codes = []

    async def ask_until_it_has_gone(worker):
        while not (code := (await ask(request_for("grpc", f"{worker}-{len(codes)}"))).code):
            codes.append(code)
        return code

    async def is_busy():
        return len(codes) > 40

    workers = asyncio.gather(*(ask_until_it_has_gone(worker) for worker in range(20)))
    await eventually(is_busy)
    await scene.running.aclose()
    assert set(await workers) == {14}
    assert len(codes) == scene.allocator.allocated


async def test_grpc_health_says_serving_until_it_stops(scene):
    await scene.start()
    async with channel_to(scene.port, scene.certificates.authority, scene.certificates.client) as channel:
        check = channel.unary_unary("/grpc.health.v1.Health/Check")
        assert await check(b"") == b"\x08\x01"
        assert await check(field(1, "other")).code() is grpc.StatusCode.NOT_FOUND
        watch = channel.unary_stream("/grpc.health.v1.Health/Watch")(b"")
        assert await watch.read() == b"\x08\x01"
        stopping = asyncio.create_task(scene.running.aclose())
        assert await watch.read() == b"\x08\x02"
    await stopping


async def test_it_keeps_open_files_for_refusing(scene, monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda _: (8, 8))
    await scene.start()
    ask = await scene.client("rest")
    held = []
    for number in range(4):
        held.append(asyncio.create_task(ask(request_for("rest", number))))
        await eventually(scene.held, number + 1)
    refused = await ask(request_for("rest", "one too many"))
    assert (refused.status, json.loads(refused.body)["message"]) == (429, NONE_FREE)
    await scene.running.aclose()
    await asyncio.gather(*held)
