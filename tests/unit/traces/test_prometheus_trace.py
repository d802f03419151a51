"""Fetching a trace from a stand-in for Prometheus, or for a gateway in front of it."""

import asyncio
import json

import pytest
from aiohttp import web

from autoscaler.traces.prometheus_trace import fetch_trace
from autoscaler.traces.trace import TraceError
from tests.support.responder import responding
from tests.support.shared import ROOT
from tests.support.tunnel import tunnel_to

START = 1_700_000_400


async def fetch(url, query, start=START, end=START + 300, **options):
    return await asyncio.to_thread(fetch_trace, url, query, start=start, end=end, **options)


async def test_a_token_is_sent_once_as_a_bearer_and_never_repeated():
    async with responding() as server:
        server.reply = lambda request: web.json_response({"error": request.headers["Authorization"]}, status=503)
        with pytest.raises(TraceError, match=r"Bearer \*\*\*$"):
            await fetch(server.url, "up", token="s3cret\n")
        assert len(server.reviews) == 1


@pytest.mark.parametrize(
    "body", [b"<html>", b"[]", b'{"data": {"result": [1]}}', pytest.param(b"[" * 5000 + b"]" * 5000, id="deep")]
)
async def test_another_kind_of_server(body):
    async with responding() as server:
        server.reply = body
        with pytest.raises(TraceError, match="not that of a Prometheus"):
            await fetch(server.url, "up")


async def test_a_stalled_server(monkeypatch):
    monkeypatch.setattr("autoscaler.traces.prometheus_trace._TIMEOUT_SECONDS", 0.2)
    async with responding() as server:
        server.reply = lambda _: asyncio.sleep(30)
        with pytest.raises(TraceError, match="timed out"):
            await fetch(server.url, "up")


def matrix(**keys):
    """Returns a reply with an hour of demand, for a stand-in to send."""
    series = {"metric": {}, "values": [[START, "3"], [START + 3600, "4"]]}
    return json.dumps({"status": "success", "data": {"resultType": "matrix", "result": [series]}} | keys).encode()


@pytest.fixture
def heard(responder):
    """The headers of each request to the responder, which answers with a trace."""
    heard = []
    responder.reply = lambda request: heard.append(request.headers) or matrix()
    return heard


@pytest.fixture
def command(cli, responder):
    def command(name, *flags):
        policy = ["-f", ROOT / "examples/compare.yaml"] if name == "simulate" else []
        arguments = name, *policy, "--prometheus", responder.url, "--query", "up", *flags
        return asyncio.to_thread(cli, *arguments, "--players-per-server", "1")

    return command


@pytest.mark.parametrize("name", ["simulate", "tune"])
@pytest.mark.parametrize("keys", [{"warnings": ["store eu is down"]}, {"isPartial": True}])
async def test_partial_data_is_refused_unless_it_is_allowed(command, responder, name, keys):
    responder.reply = matrix(**keys)
    refused = await command(name)
    assert (refused.exit_code, refused.stdout) == (2, "")
    assert "--allow-partial" in refused.stderr
    assert "Demand may have been higher" in (await command(name, "--allow-partial")).stdout


async def test_an_empty_result_on_partial_data_names_the_cause(responder):
    responder.reply = matrix(data={"result": []}, warnings=["store eu is down"])
    with pytest.raises(TraceError, match=r"no samples.*store eu is down"):
        await fetch(responder.url, "up")


@pytest.mark.parametrize("name", ["simulate", "tune"])
async def test_headers_come_from_flags_and_the_environment(command, heard, monkeypatch, name):
    monkeypatch.setenv("PROMETHEUS_HEADERS", "X-Api-Key: a:b\r\n\nx-scope-orgid: other\n")
    await command(name, "--prometheus-header", "X-Scope-OrgID: games|lobby")
    assert {(each["X-Scope-OrgID"], each["X-Api-Key"]) for each in heard} == {("games|lobby", "a:b")}


@pytest.mark.parametrize(
    ("header", "cause"),
    [
        ("s3cret", "NAME: VALUE"),
        ("X-Key s3cret: x", "only letters"),
        ("X-Key: s3cret\r\nX-Other: 1", "only printable ASCII"),
        ("Host: s3cret", "host can't be set"),
        ("Authorization: s3cret", "either an Authorization header"),
    ],
)
async def test_a_bad_header_is_refused_and_not_repeated(command, heard, monkeypatch, header, cause):
    monkeypatch.setenv("PROMETHEUS_TOKEN", "token")
    result = await command("simulate", "--prometheus-header", header)
    assert (result.exit_code, heard) == (2, [])
    assert cause in result.output
    assert "s3cret" not in result.output


async def test_a_header_is_masked_where_the_server_repeats_it(responder):
    responder.reply = lambda request: web.json_response({"error": f"\x1b{request.headers['X-Key']}"}, status=400)
    with pytest.raises(TraceError, match=r"refused: \\x1b\*\*\*$"):
        await fetch(responder.url, "up", headers={"X-Key": "s3cret"})


async def test_headers_do_not_follow_a_redirect_to_another_server(responder, heard):
    async with responding() as first:
        first.reply = lambda _: web.Response(status=307, headers={"Location": responder.url})
        await fetch(first.url, "up", token="s3cret", headers={"X-Key": "s3cret"})
    assert {"X-Key", "Authorization"}.isdisjoint(map(str.title, heard[0]))


@pytest.mark.parametrize(("token", "sent"), [("mine", "Bearer mine"), (None, None)])
async def test_a_netrc_is_not_read(responder, heard, write, monkeypatch, token, sent):
    monkeypatch.setenv("NETRC", write("default login anonymous password guest\n", "netrc"))
    await fetch(responder.url, "up", token=token)
    assert heard[0].get("Authorization") == sent


async def test_proxies_are_chosen_as_for_the_api_server(responder, heard, monkeypatch):
    async with tunnel_to(int(responder.address.partition(":")[2])) as tunnel:
        monkeypatch.setenv("HTTP_PROXY", tunnel.address)
        for address in (responder.url, "http://prometheus.test"):
            await fetch(address, "up")
    assert len(heard) == 2
    assert [head.partition("/api")[0] for head in tunnel.heads] == ["GET http://prometheus.test"]
    monkeypatch.setenv("HTTP_PROXY", "socks5://127.0.0.1:1")
    with pytest.raises(TraceError, match="HTTP_PROXY names a SOCKS proxy"):
        await fetch("http://prometheus.test", "up")
