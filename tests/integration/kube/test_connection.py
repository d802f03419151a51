"""Credentials that change under a running client, on a real API server."""

import asyncio
import json
import os
import shutil
import sys

import pytest
from aiohttp import web

from autoscaler.kube import connection
from autoscaler.kube.client import connect
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import NAMESPACES, ApiError
from tests.support.cluster import eventually
from tests.support.proxy import proxy_to

PLUGIN = """\
import json, sys
status = {"token": open(sys.argv[1]).read(), "expirationTimestamp": "2099-01-01T00:00:00Z"}
print(json.dumps({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": status}))
"""


@pytest.fixture(params=["in-cluster", "tokenFile", "exec"])
def credentials(request, plane, tmp_path, monkeypatch):
    """Each kind takes its token from the file `token`."""
    token = str(tmp_path / "token")
    if request.param == "in-cluster":
        monkeypatch.delenv("KUBECONFIG", raising=False)
        monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
        monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(plane.port))
        shutil.copy(plane.authority, tmp_path / "ca.crt")
        return Credentials(service_account=tmp_path)
    plugin = {"apiVersion": "client.authentication.k8s.io/v1", "command": sys.executable, "args": ["-c", PLUGIN, token]}
    user = {"tokenFile": token} if request.param == "tokenFile" else {"exec": plugin}
    return Credentials(plane.write_kubeconfig(tmp_path / "kubeconfig", user))


async def test_a_refused_token_is_read_again_at_once(credentials, plane, tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "_MIN_REFRESH_GAP_SECONDS", 0)
    (tmp_path / "token").write_text("expired")
    async with connect(credentials) as client:
        with pytest.raises(ApiError, match="401"):
            await client.get(NAMESPACES.path())
        (tmp_path / "token").write_text(plane.token + "\n")
        assert (await client.get(NAMESPACES.path()))["kind"] == "NamespaceList"


async def test_a_token_is_also_read_again_before_it_is_refused(plane, tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "REFRESH_SECONDS", 0.05)
    monkeypatch.setattr(connection, "_MIN_REFRESH_GAP_SECONDS", 0)
    async with proxy_to(plane, tmp_path / "kubeconfig") as proxy, connect(Credentials(proxy.kubeconfig)) as client:
        sent = []
        proxy.kubeconfig.write_text(proxy.kubeconfig.read_text().replace(plane.token, "next"))

        async def token_sent():
            proxy.interfere = lambda request: sent.append(request.headers["Authorization"]) or web.json_response({})
            await client.get(NAMESPACES.path())
            return sent[-1]

        await eventually(token_sent, "Bearer next")


async def test_a_failed_refresh_keeps_the_token(credentials, plane, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(connection, "REFRESH_SECONDS", 0.05)
    monkeypatch.setattr(connection, "_MIN_REFRESH_GAP_SECONDS", 0)
    (tmp_path / "token").write_text(plane.token)
    async with connect(credentials) as client:
        for spoil in (lambda file: file.write_text(""), lambda file: file.unlink()):
            spoil(tmp_path / "token")
            caplog.clear()
            await eventually(lambda: "Keeping the old credentials" in caplog.text)
            assert (await client.get(NAMESPACES.path()))["kind"] == "NamespaceList"


@pytest.mark.parametrize("trouble", ["exit 1", "exec sleep 60"], ids=["fails", "hangs"])
async def test_a_plugin_in_trouble_once_is_soon_run_again(plane, tmp_path, monkeypatch, trouble):
    monkeypatch.setattr(connection, "REFRESH_SECONDS", 0.05)
    monkeypatch.setattr(connection, "_REFRESH_TIMEOUT_SECONDS", 0.5)
    version, runs = "client.authentication.k8s.io/v1", tmp_path / "runs"
    output = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": plane.token}})
    script = f"echo >> {runs}; if [ $(wc -l < {runs}) = 2 ]; then {trouble}; fi; echo '{output}'"
    user = {"exec": {"apiVersion": version, "command": "sh", "args": ["-c", script]}}
    async with connect(Credentials(plane.write_kubeconfig(tmp_path / "kubeconfig", user))) as client:
        await asyncio.sleep(0)
        # The first refresh is now due. The next regular one is an hour away, so a third run is a retry.
        monkeypatch.setattr(connection, "REFRESH_SECONDS", 3600)

        async def runs_while_the_token_works():
            await client.get(NAMESPACES.path(None, "default"))
            return runs.read_text().count("\n")

        await eventually(runs_while_the_token_works, 3)


async def test_the_first_file_names_the_context_and_it_then_stays(plane, tmp_path):
    other = json.loads(plane.kubeconfig.read_text().replace("sandbox", "other").replace(str(plane.port), "1"))
    (tmp_path / "second").write_text(json.dumps(other))
    first = shutil.copy(plane.kubeconfig, tmp_path / "first")
    credentials = Credentials(f"{first}{os.pathsep}{tmp_path / 'second'}")
    assert (await credentials.load()).host == plane.url
    first.write_text(json.dumps(json.loads(first.read_text()) | {"current-context": "other"}))
    assert (await credentials.load()).host == plane.url
