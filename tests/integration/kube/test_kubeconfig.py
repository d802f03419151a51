"""A kubeconfig means to us what it means to the real kubectl, on a real API server."""

import asyncio
import base64
import json
import os
import subprocess
import sys
import time

import pytest
import trustme
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from autoscaler.kube.client import connect
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import NAMESPACES, ApiError, ClusterError, Resource
from tests.support.tunnel import tunnel_to

REVIEWS = Resource("authentication.k8s.io/v1", "selfsubjectreviews")
EXEC = {"apiVersion": "client.authentication.k8s.io/v1", "command": "./bin/login", "interactiveMode": "Never"}
PLUGIN = f"""\
#!{sys.executable} -S
import os, sys
print(os.environ["KUBERNETES_EXEC_INFO"].strip(), file=open(sys.argv[0] + ".told", "a"))
print(os.environ["OUTPUT"])
"""


def printing(**status):
    """Returns an exec block whose plugin prints this status."""
    output = json.dumps({"apiVersion": EXEC["apiVersion"], "kind": "ExecCredential", "status": status})
    return EXEC | {"env": [{"name": "OUTPUT", "value": output}]}


def oidc(seconds_left):
    claims = base64.urlsafe_b64encode(json.dumps({"exp": int(time.time()) + seconds_left}).encode()).rstrip(b"=")
    return {"auth-provider": {"name": "oidc", "config": {"id-token": f"e30.{claims.decode()}.s3cret"}}}


@pytest.fixture
def kubeconfig(plane, tmp_path):
    """Writes one with the administrator's token or the given user, and the given settings of the cluster."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/login").write_text(PLUGIN)
    (tmp_path / "bin/login").chmod(0o755)

    def kubeconfig(user=None, cluster=None):
        path = plane.write_kubeconfig(tmp_path / "kubeconfig", user or {"token": plane.token})
        config = json.loads(path.read_text())
        config["clusters"][0]["cluster"] |= cluster or {}
        path.write_text(json.dumps(config))
        return path

    return kubeconfig


@pytest.fixture
def whoami(plane):
    """Returns who the API server takes us for, after checking that it takes kubectl for the same."""

    async def whoami(path):
        command = [plane.programs / "kubectl", "auth", "whoami", "-o", "json", "--cache-dir", plane.folder]
        environment = os.environ | {"KUBECONFIG": str(path)}
        theirs = json.loads(await asyncio.to_thread(subprocess.check_output, command, env=environment))
        async with connect(Credentials(path)) as client:
            ours = await client.create(REVIEWS.path(), {})
        assert ours["status"] == theirs["status"]
        return ours["status"]["userInfo"]

    return whoami


async def test_impersonation_gives_the_other_users_identity_and_rights(plane, kubeconfig, whoami):
    other = {"as": "viewer", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"example.com/team": ["x", "y"]}}
    path = kubeconfig({"token": plane.token} | other)
    assert (await whoami(path))["extra"] == other["as-user-extra"]
    async with connect(Credentials(path)) as client:
        with pytest.raises(ApiError, match='User "viewer" cannot list'):
            await client.get(NAMESPACES.path())


async def test_a_relative_exec_command_is_found_beside_the_kubeconfig(plane, kubeconfig, whoami):
    assert (await whoami(kubeconfig({"exec": printing(token=plane.token)})))["username"] == "admin"


@pytest.mark.parametrize("provide", [True, False])
async def test_a_plugin_is_told_what_kubectl_tells_it(plane, kubeconfig, whoami, tmp_path, provide):
    plugin = printing(token=plane.token) | {"command": str(tmp_path / "bin/login"), "provideClusterInfo": provide}
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "games"}}
    await whoami(kubeconfig({"exec": plugin}, {"tls-server-name": "localhost", "extensions": [extension]}))
    *_, theirs, ours = map(json.loads, (tmp_path / "bin/login.told").read_text().splitlines())
    assert ours == theirs
    assert ("cluster" in ours["spec"]) == provide


async def test_a_token_file_outranks_a_token_which_outranks_a_plugin(plane, kubeconfig, whoami, tmp_path):
    (tmp_path / "token").write_text(plane.token)
    for user in ({"tokenFile": "token", "token": "stale"}, {"token": plane.token, "exec": printing(token="wrong")}):
        assert (await whoami(kubeconfig(user)))["username"] == "admin"


async def test_empty_settings_and_files_count_as_absent(plane, kubeconfig, whoami, tmp_path):
    (tmp_path / "empty").touch()
    path = kubeconfig(
        {"token": plane.token, "exec": None, "as": ""}, {"certificate-authority-data": "", "proxy-url": ""}
    )
    assert (await whoami(f"{tmp_path / 'empty'}{os.pathsep}{path}"))["username"] == "admin"


async def test_a_plugin_may_give_a_certificate_beside_its_token(kubeconfig):
    issued = trustme.CA().issue_cert("user")
    certificate, key = issued.cert_chain_pems[0].bytes().decode(), issued.private_key_pem.bytes().decode()
    user = {"exec": printing(token="t", clientCertificateData=certificate, clientKeyData=key)}
    config = await Credentials(kubeconfig(user)).load()
    with open(config.cert_file) as file:
        assert (file.read(), config.api_key["BearerToken"]) == (certificate, "Bearer t")


async def test_an_oidc_token_is_used_until_it_expires(kubeconfig):
    assert (await Credentials(kubeconfig(oidc(60))).load()).api_key["BearerToken"].endswith(".s3cret")


async def test_a_netrc_is_not_read(kubeconfig, whoami, write, monkeypatch):
    monkeypatch.setenv("NETRC", write("default login anonymous password guest\n", "netrc"))
    assert (await whoami(kubeconfig()))["username"] == "admin"


@pytest.mark.parametrize("setting", ["proxy-url", "HTTPS_PROXY"])
async def test_a_proxy_is_used_with_its_login(plane, kubeconfig, whoami, monkeypatch, setting):
    cluster = {"server": "https://cluster.test", "tls-server-name": "localhost"}
    async with tunnel_to(plane.port) as tunnel:
        if setting == "proxy-url":
            cluster[setting] = f"http://me:s3cret@{tunnel.address}"
        else:
            monkeypatch.setenv(setting, f"me:s3cret@{tunnel.address}")
        path = kubeconfig(None, cluster)
        assert (await whoami(path))["username"] == "admin"
        assert all(base64.b64encode(b"me:s3cret").decode() in head for head in tunnel.heads)
        tunnel.status = 407
        async with connect(Credentials(path)) as client:
            with pytest.raises(ClusterError, match=f"the proxy {tunnel.address} answers HTTP 407$"):
                await client.get(NAMESPACES.path())


async def test_a_server_in_a_network_of_no_proxy_is_reached_directly(plane, kubeconfig, whoami, monkeypatch):
    async with tunnel_to(plane.port) as tunnel:
        monkeypatch.setenv("HTTPS_PROXY", f"http://{tunnel.address}")
        monkeypatch.setenv("NO_PROXY", "127.0.0.0/8")
        await whoami(kubeconfig())
        assert tunnel.heads == []


@pytest.mark.parametrize(
    ("user", "cluster", "cause"),
    [
        (None, {"proxy-url": "socks5://me:s3cret@127.0.0.1:1"}, "proxy-url names a SOCKS proxy"),
        (None, {"proxy-url": "ftp://me:s3cret@127.0.0.1:1"}, "proxy-url is not an address"),
        (None, {"server": "127.0.0.1:1"}, "server is not an address"),
        (None, {"server": "https://me:s3cret@127.0.0.1:1"}, "server holds a login"),
        (None, {"insecure-skip-tls-verify": True}, "insecure-skip-tls-verify can't be combined"),
        ({"token": "s3cret", "as-groups": ["a"]}, None, "need a user in `as`"),
        ({"token": "s3cret", "as": "a", "as-groups": "b"}, None, "as-groups"),
        ({"token": "s3cret", "as": "a\r\nImpersonate-Group: b"}, None, "control characters"),
        ({"token": "s3cret\nx"}, None, "can't go in a header"),
        ({"auth-provider": {"name": "azure"}}, None, "auth-provider azure is not supported"),
        (oidc(-60), None, "oidc has no valid id-token"),
        ({"exec": EXEC | {"command": "./absent", "installHint": "Get it\nfrom IT."}}, None, "absent.*Get it from IT"),
        ({"exec": EXEC}, None, "login exited with status 1: .*KeyError"),
        ({"exec": printing()}, None, "neither a token nor a certificate"),
        ({"exec": printing(clientKeyData="s3cret")}, None, "not both"),
        ({"exec": printing(token="s3cret") | {"apiVersion": "other/v1"}}, None, "apiVersion is other/v1"),
        ({"exec": printing(token="s3cret") | {"interactiveMode": "Always"}}, None, "not a terminal"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_setting_that_cannot_work_is_refused_by_name(kubeconfig, monkeypatch, user, cluster, cause):
    monkeypatch.setattr(os, "isatty", lambda _: False)
    with pytest.raises(ClusterError, match=cause) as refusal:
        await Credentials(kubeconfig(user, cluster)).load()
    assert "s3cret" not in str(refusal.value)


@pytest.mark.parametrize(
    "login",
    [
        {"token": "s3cret"},
        {"tokenFile": "bin/login"},
        {"username": "me", "password": "s3cret"},
        {"exec": printing(token="s3cret")},
        oidc(3600),
    ],
    ids=lambda login: next(iter(login)),
)
async def test_over_plain_http_no_login_is_sent_as_with_kubectl(plane, kubeconfig, tmp_path, login):
    seen = []

    async def answer(request):
        seen.append((request.headers.get("Authorization"), request.headers.get("Impersonate-User")))
        return web.json_response({})

    async with RawTestServer(answer, host="127.0.0.1") as server:
        path = kubeconfig(login | {"as": "viewer"}, {"server": f"http://127.0.0.1:{server.port}"})
        command = [plane.programs / "kubectl", "--kubeconfig", path, "get", "--raw", "/api"]
        await asyncio.to_thread(subprocess.check_output, command)
        async with connect(Credentials(path)) as client:
            await client.get("/api")
    assert seen == [(None, "viewer")] * 2
    assert not (tmp_path / "bin/login.told").exists()
