"""The chart's default flags, with the Secrets that Agones's own chart makes, before the real allocator service."""

import os
import shutil
import ssl
from base64 import b64decode
from pathlib import Path

import aiohttp
import pytest

from tests.support.chart import objects, pod_of
from tests.support.cluster import eventually
from tests.support.gateway.running import gateway_command
from tests.support.gateway.sockets import Certificates, Pair, client_of, request_for
from tests.support.manifests import fleet
from tests.support.peer.allocator import real_allocator
from tools.chart import helm, render


@pytest.fixture
async def secrets(tmp_path):
    """Returns a folder that has one for each of the allocator's Secrets."""
    if not os.environ.get("AGONES_SOURCE"):
        pytest.skip("needs Agones's source: AGONES_SOURCE=...")
    chart = Path(os.environ["AGONES_SOURCE"], "install/helm/agones")
    text = await helm("template", chart, "--show-only", "templates/service/allocation.yaml")
    for manifest in objects(text):
        if manifest["kind"] == "Secret":
            folder = tmp_path / "secrets" / manifest["metadata"]["name"]
            folder.mkdir(parents=True)
            for key, value in manifest["data"].items():
                (folder / key).write_bytes(b64decode(value))
    return tmp_path / "secrets"


async def certificate_flags(secrets):
    pod = pod_of(await render("fleetscale", {"gateway": {"enabled": True}}), "gateway")
    flags = [flag for flag in pod["containers"][0]["args"] if "/secrets/" in flag or "--upstream-name" in flag]
    for volume in pod["volumes"][1:]:
        mounted = f"{secrets / volume['secret']['secretName']}"
        flags = [flag.replace(f"=/secrets/{volume['name']}", f"={mounted}") for flag in flags]
    return flags


async def test_agoness_default_client_allocates_through_it(agones, space, secrets, tmp_path):
    await space.create(fleet(replicas=2))
    await eventually(space.states, {"Ready": 2})
    client = Pair(secrets / "allocator-client.default/tls.crt", secrets / "allocator-client.default/tls.key")
    async with real_allocator(agones) as allocator:
        shutil.copytree(secrets / "allocator-tls", allocator.client_authorities.parent / "tls", dirs_exist_ok=True)
        flags = [f"--upstream={allocator.url}", *await certificate_flags(secrets)]
        async with gateway_command(tmp_path, *flags) as gateway:
            tls = ssl.create_default_context(cafile=secrets / "allocator-tls-ca/tls-ca.crt")
            tls.check_hostname = False  # Agones's certificate has no name.
            tls.load_cert_chain(*client)
            url = f"https://127.0.0.1:{gateway.port}/gameserverallocation"

            async def answer_has(words):
                body = request_for("rest", 1, space.name, "game")
                async with aiohttp.ClientSession() as session, session.post(url, data=body, ssl=tls) as response:
                    return words in await response.text()

            # So far the allocator does not take its own certificate from a client, as where cert-manager made that.
            await eventually(lambda: answer_has("refuses the gateway's client certificate"))
            assert await gateway.metric("upstream_calls_total", result="unreachable") > 0
            shutil.copytree(secrets / "allocator-client-ca", allocator.client_authorities, dirs_exist_ok=True)
            await eventually(lambda: answer_has("gameServerName"))

        # gRPC always checks the name, so this gateway has a certificate of its own, as with `gateway.tls.secret`.
        own = Certificates(tmp_path / "own")
        flags = [flag for flag in flags if not flag.startswith("--tls-")]
        flags += [f"--tls-cert={own.server.cert}", f"--tls-key={own.server.key}"]
        async with (
            gateway_command(tmp_path, *flags) as gateway,
            client_of("grpc", gateway.port, own.authority, client) as ask,
        ):
            assert (await ask(request_for("grpc", 2, space.name, "game"))).code == 0
    assert len(await space.names("Allocated")) == 2
