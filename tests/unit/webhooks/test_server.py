import json
import ssl
import sys

import aiohttp
import pytest
import trustme

from autoscaler.sandbox.control_plane import answers
from autoscaler.sandbox.process import Process, free_ports
from tests.support.manifests import webhook
from webhooks import NoAnswer
from webhooks.client.errors import CalloutError
from webhooks.server import serving

REQUEST = {
    "uid": "u",
    "name": "game",
    "namespace": "ns",
    "status": {"replicas": 3, "readyReplicas": 1, "reservedReplicas": 0, "allocatedReplicas": 2, "allocations": 9},
}


async def plus_five(request):
    if request.name != "game":
        raise NoAnswer("unknown")
    return request.status.allocated_replicas + 5


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (b"", 400),
        (b"{}", 400),
        (b'{"request": null}', 400),
        (b"\xff\xfe", 400),
        (b'{"x":' + b"[" * 100_000, 400),
        (json.dumps({"request": REQUEST | {"name": 5}}).encode(), 400),
        (b" " * (2**20 + 1), 413),
        (json.dumps({"request": REQUEST | {"name": "other"}}).encode(), 503),
    ],
    ids=lambda value: str(value)[:20],
)
@pytest.mark.filterwarnings("ignore:Sending a large body")
async def test_what_it_cannot_answer_gets_an_error_status(body, status):
    (port,) = free_ports(1)
    async with serving(plus_five, "127.0.0.1", port), aiohttp.ClientSession() as session:
        assert (await session.post(f"http://127.0.0.1:{port}/scale", data=body)).status == status


async def test_it_answers_in_agones_format_over_tls(tmp_path):
    (port,), authority, pair = free_ports(1), trustme.CA(), tmp_path / "pair.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pair)
    authority.configure_trust(trust := ssl.create_default_context())
    async with serving(plus_five, "127.0.0.1", port, (pair, pair)), aiohttp.ClientSession() as session:
        reply = await session.post(
            f"https://127.0.0.1:{port}/scale", json={"request": REQUEST, "response": None}, ssl=trust
        )
        assert await reply.json() == {"request": REQUEST, "response": {"uid": "u", "scale": True, "replicas": 7}}


@pytest.mark.parametrize(("result", "answer"), [("len(request.name)", 4), ("None", None), ("-1", CalloutError)])
async def test_a_users_own_function_is_served_in_a_line(ask, tmp_path, result, answer):
    (port,) = free_ports(1)
    program = f"from webhooks import serve; serve(lambda request: {result}, port={port})"
    with Process([sys.executable, "-c", program], tmp_path / "log") as process:
        await process.wait_until(lambda: answers(f"http://127.0.0.1:{port}/healthz"))
        asking = ask(webhook(f"http://127.0.0.1:{port}/scale"))
        if answer is CalloutError:
            with pytest.raises(CalloutError, match="HTTP 500"):
                await asking
        else:
            assert await asking == answer
