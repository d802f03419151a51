"""The real command, with no kubeconfig, before a stand-in allocator."""

import asyncio
import signal

from tests.support.cluster import eventually
from tests.support.gateway.running import gateway_command, stand_in_flags
from tests.support.gateway.sockets import NONE_FREE, Certificates, allocator_stand_in, client_of, request_for


async def test_it_holds_without_a_cluster_and_answers_everyone_at_sigterm(tmp_path):
    certificates = Certificates(tmp_path)
    tls = certificates.authority, certificates.client
    async with (
        allocator_stand_in(certificates) as allocator,
        gateway_command(tmp_path, *stand_in_flags(allocator.urls, certificates), "--shutdown-delay=3s") as gateway,
        client_of("rest", gateway.port, *tls) as rest,
        client_of("grpc", gateway.port, *tls) as grpc,
    ):
        clients = {"rest": rest, "grpc": grpc}
        asked = [asyncio.create_task(ask(request_for(way, n))) for n in range(10) for way, ask in clients.items()]
        await eventually(lambda: gateway.metric("held_requests"), 20)
        allocator.free = 5
        await eventually(lambda: gateway.metric("requests_total", result="allocated"), 5)

        gateway.send(signal.SIGTERM)
        answers = await asyncio.gather(*asked)
        assert sorted(answer[:2] for answer in answers) == [(0, "")] * 5 + [(8, NONE_FREE)] * 15
        assert await gateway.get("/readyz") == (503, "stopping\n")
        allocator.free = 2
        assert [(await ask(request_for(way, "late"))).code for way, ask in clients.items()] == [0, 0]
        assert await asyncio.to_thread(gateway.stop) == 0
        assert "Traceback" not in gateway.log.read_text()
