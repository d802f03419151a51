"""The gateway before Agones's real allocator service, with no cluster side: it has no kubeconfig."""

import asyncio
import importlib
import json
import os
import re
import signal
import sys
import time
from pathlib import Path

import grpc
import grpc_tools
import pytest
from google.protobuf import json_format
from grpc_tools import protoc

from autoscaler.gateway.messages import Message
from autoscaler.gateway.reading import read
from tests.support.cluster import eventually
from tests.support.gateway.requests import FULL_JSON, FULL_REQUEST
from tests.support.gateway.running import gateway_command, tls_flags
from tests.support.gateway.sockets import PROTOCOLS, Certificates, Pair, channel_to, client_of, request_for
from tests.support.manifests import fleet
from tests.support.peer.allocator import real_allocator

either_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)


@pytest.fixture(scope="module")
def generated(tmp_path_factory):
    """Returns the messages and the stub that protoc makes from Agones's own proto."""
    if not os.environ.get("AGONES_SOURCE"):
        pytest.skip("needs Agones's source: AGONES_SOURCE=...")
    protos = Path(os.environ["AGONES_SOURCE"], "proto")
    folder = tmp_path_factory.mktemp("generated")
    roots = [protos / "allocation", protos / "googleapis", protos / "grpc-gateway"]
    imported = [path for root in roots[1:] for path in root.rglob("*.proto") if "protobuf" not in path.parts]
    includes = [f"-I{root}" for root in (*roots, Path(grpc_tools.__file__).parent / "_proto")]
    outputs = [f"--python_out={folder}", f"--grpc_python_out={folder}"]
    assert protoc.main(["protoc", *includes, *outputs, "allocation.proto", *map(str, imported)]) == 0
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        patch.setattr(sys.modules["google"], "__path__", [*sys.modules["google"].__path__, str(folder / "google")])
        return importlib.import_module("allocation_pb2"), importlib.import_module("allocation_pb2_grpc")


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
async def allocator(agones):
    async with real_allocator(agones) as allocator:
        yield allocator


def before(allocator, certificates, *flags):
    own = allocator.client_certificate
    upstream = [f"--upstream={allocator.url}", f"--upstream-ca={allocator.authority}"]
    upstream += [f"--upstream-cert={own}", f"--upstream-key={own}"]
    return gateway_command(certificates.folder, *upstream, *tls_flags(certificates), *flags)


@pytest.fixture(scope="module")
async def gateway(allocator, certificates):
    async with before(allocator, certificates) as gateway:
        yield gateway
        assert await gateway.metric("faults_total", part="line") == 0


def directly(protocol, allocator):
    return client_of(protocol, allocator.port, allocator.authority, Pair(*[allocator.client_certificate] * 2))


def through(protocol, gateway, certificates):
    return client_of(protocol, gateway.port, certificates.authority, certificates.client)


def comparable(answer):
    """Leaves out the date, and the addresses that Go prints in an error."""
    headers = {name: value for name, value in answer.headers.items() if name in ("content-type", "location")}
    return answer.code, answer.status, headers, re.sub(r"0x\w+", "", answer.text)


def test_a_request_made_from_agoness_proto_is_read_as_its_json_is(generated):
    messages, _ = generated
    data = json_format.ParseDict(FULL_JSON, messages.AllocationRequest()).SerializeToString()
    assert read(Message("grpc", "POST", "/", (), data), b"").request == FULL_REQUEST


async def test_a_generated_client_waits_for_its_server_and_needs_a_certificate(generated, gateway, certificates, space):
    messages, services = generated
    request = messages.AllocationRequest(namespace=space.name)
    request.gameServerSelectors.add().matchLabels["agones.dev/fleet"] = "game"
    request.metadata.labels["match"] = "7"
    await space.create(game := fleet(replicas=0))
    for pair in (None, Certificates(certificates.folder / "strangers").client):
        async with channel_to(gateway.port, certificates.authority, pair) as channel:
            call = services.AllocationServiceStub(channel).Allocate(request, timeout=5)
            assert await call.code() is grpc.StatusCode.UNAVAILABLE

    async with channel_to(gateway.port, certificates.authority, certificates.client) as channel:
        call = services.AllocationServiceStub(channel).Allocate(request, timeout=60)
        await eventually(lambda: gateway.metric("held_requests"), 1)
        await space.patch(game, {"spec": {"replicas": 1}})
        response = await call
    assert {response.gameServerName} == await space.names("Allocated")
    assert response.metadata.labels["match"] == "7"


@either_protocol
async def test_answers_equal_the_direct_ones(protocol, allocator, gateway, certificates, space):
    await space.create(fleet(replicas=2))
    await eventually(space.states, {"Ready": 2})
    wanted = request_for(protocol, namespace=space.name, fleet="game")
    invalid = request_for(protocol, namespace=space.name, fleet="not a label")
    no_wait = [("fleetscale-max-wait", "0s")]
    async with directly(protocol, allocator) as direct, through(protocol, gateway, certificates) as via:
        served = [await ask(wanted) for ask in (direct, via)]
        assert comparable(served[0]) == comparable(served[1])
        names = [{name for name in await space.names() if name.encode() in answer.body} for answer in served]
        assert names[0] | names[1] == await space.names("Allocated")
        for body, options in (
            (wanted, {"headers": no_wait}),
            (wanted, {"timeout": 2}),
            (b"", {}),
            (invalid, {}),
            (b"\xff{", {}),
            (wanted, {"path": "/allocation.AllocationService/Other"}),
        ):
            expected = await direct(body, **options)
            answer = await via(body, **options)
            assert expected.code != 0
            assert (comparable(answer), answer.body) == (comparable(expected), expected.body)


@pytest.mark.parametrize(
    ("selector", "takes_a_ready_server"),
    [
        ({"gameServerState": 1}, False),
        ({"gameServerState": "Allocated"}, True),
        ({"gameServerState": 7, "matchLabels": None}, True),
        ({"game_server_state": "ALLOCATED"}, True),
    ],
)
async def test_odd_spellings_mean_to_us_what_they_mean_to_it(allocator, space, selector, takes_a_ready_server):
    await space.create(fleet(replicas=1))
    await eventually(space.states, {"Ready": 1})
    body = json.dumps({"namespace": space.name, "gameServerSelectors": [selector]}).encode() + b" and more"
    async with directly("rest", allocator) as ask:
        assert (await ask(body)).code == (0 if takes_a_ready_server else 8)
    (ours,) = read(Message("rest", "POST", "/", (), body), b"").request.selectors
    assert ours.allocated is not takes_a_ready_server


@either_protocol
async def test_80_servers_that_come_at_once_go_to_the_first_in_line(protocol, allocator, gateway, certificates, space):
    """The servers get the wanted label while the allocator is frozen, so that it sees them all at once."""
    await space.create(fleet(replicas=80))
    await eventually(space.states, {"Ready": 80}, seconds=120)
    async with through(protocol, gateway, certificates) as ask:

        async def answer_for(ticket):
            answer = await ask(request_for(protocol, ticket, space.name, "freed"), timeout=20)
            return answer, time.monotonic()

        asked = []
        for ticket in range(120):
            asked.append(asyncio.create_task(answer_for(ticket)))
            await eventually(lambda: gateway.metric("held_requests"), ticket + 1, longest_pause=0.02)
        calls = await gateway.metric("upstream_calls_total")
        await asyncio.sleep(3)
        assert await gateway.metric("upstream_calls_total") - calls <= 16

        freed = {"metadata": {"labels": {"agones.dev/fleet": "freed"}}}
        servers = await space.servers()
        allocator.process.send(signal.SIGSTOP)
        try:
            await asyncio.gather(*(space.patch(server, freed) for server in servers.values()))
        finally:
            allocator.process.send(signal.SIGCONT)
        start = time.monotonic()
        results = await asyncio.gather(*asked)
    served = {ticket: at - start for ticket, (answer, at) in enumerate(results) if answer.code == 0}
    print(protocol, f"last after {max(served.values()):.2f} s; out of turn: {[n for n in served if n >= 80]}")
    assert len(served) == len(await space.names("Allocated")) == 80
    assert {answer.code for answer, _ in results} == {0, 8}
    assert sum(ticket >= 80 for ticket in served) <= 8


@either_protocol
async def test_a_client_that_hangs_up_within_a_batch_gets_one_server(protocol, gateway, certificates, space):
    await space.create(fleet(replicas=3))
    await eventually(space.states, {"Ready": 3})
    body = request_for(protocol, namespace=space.name, fleet="game")
    async with through(protocol, gateway, certificates) as ask:
        await ask(b"")  # Its answer comes at the end of a batch, so the next call has to wait for a whole one.
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(ask(body), 0.2)
    await eventually(space.states, {"Ready": 2, "Allocated": 1})
    async with through(protocol, gateway, certificates) as ask:
        answer = await ask(body)
    (name,) = await space.names("Allocated")
    assert name.encode() in answer.body


@either_protocol
async def test_the_allocator_skips_a_call_that_is_withdrawn(protocol, allocator, certificates, space):
    await space.create(fleet(replicas=1))
    await eventually(space.states, {"Ready": 1})
    (server,) = (await space.servers()).values()
    bodies = [request_for(protocol, ticket, space.name, "freed") for ticket in range(4)]
    async with (
        before(allocator, certificates) as gateway,
        through(protocol, gateway, certificates) as ask,
        directly(protocol, allocator) as ask_directly,
    ):
        last, *others = [asyncio.create_task(ask(body)) for body in bodies]
        await eventually(lambda: gateway.metric("held_requests"), 4)
        for other in others:
            other.cancel()
        await eventually(lambda: gateway.metric("wait_seconds_count", result="gave_up"), 3)
        await ask_directly(bodies[0])  # Its refusal ends a batch, and the gateway then calls for the next.
        await asyncio.sleep(0.15)
        last.cancel()
        await space.patch(server, {"metadata": {"labels": {"agones.dev/fleet": "freed"}}})
        await asyncio.sleep(1.5)
        assert await space.states() == {"Ready": 1}
        assert (await ask_directly(bodies[0])).code == 0


@pytest.mark.parametrize(("status", "code"), [(503, 14), (200, 0)])
async def test_a_refusal_is_known_under_another_status_code(agones, certificates, space, status, code):
    async with (
        real_allocator(agones, f"--http-unallocated-status-code={status}") as allocator,
        before(allocator, certificates, "--max-wait=2s") as gateway,
    ):
        for protocol in PROTOCOLS:
            async with directly(protocol, allocator) as direct, through(protocol, gateway, certificates) as via:
                body = request_for(protocol, namespace=space.name)
                held = asyncio.create_task(via(body))
                await eventually(lambda: gateway.metric("held_requests"), 1)
                assert comparable(await held) == comparable(await direct(body))
                assert (await held).code == code
