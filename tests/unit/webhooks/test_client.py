import asyncio
import base64
import json

import pytest
import trustme
from aiohttp import web

from crds.fields.callouts import WebhookPolicy
from tests.support.manifests import webhook
from tests.support.responder import responding
from webhooks.client.errors import CalloutError
from webhooks.client.hosts import HostRules
from webhooks.client.http import Http


def saying(**response):
    return json.dumps({"response": response}).encode()


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        (7, 7),
        (0, 0),
        (saying(uid="the-uid", scale=False, replicas=3), None),
        (saying(scale=True, replicas=3), 3),
        (b'{"Response": {"UID": "the-uid", "Scale": true, "Replicas": 4}}', 4),
    ],
)
async def test_replies_that_agones_takes(ask, responder, reply, answer):
    responder.reply = reply
    assert await ask(webhook(responder.url)) == answer


async def never_finished(request):
    response = web.StreamResponse()
    await response.prepare(request)
    while True:
        await response.write(b" ")
        await asyncio.sleep(0.1)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (b"{}", 'no "response"'),
        (b"[]", 'no "response"'),
        (b"<html>s3cret", "not JSON"),
        (b"[" * 100_000, "not JSON"),
        (-1, "not from 0 to 1,000,000"),
        (2**31 - 1, "not from 0 to 1,000,000"),
        (saying(uid="another", scale=True, replicas=1), "another uid"),
        (saying(scale=True), "whole number"),
        (saying(scale=True, replicas="3"), "whole number"),
        (saying(scale=True, replicas=True), "whole number"),
        (b" " * 2**21, "larger than the limit of 1 MiB"),
        (lambda _: web.Response(status=503, text="s3cret"), "HTTP 503"),
        (lambda _: web.Response(status=307, headers={"Location": "/elsewhere"}), "redirects are not followed"),
        (never_finished, "no whole reply within 1 s"),
    ],
    ids=lambda value: str(value)[:24],
)
async def test_a_bad_reply_is_an_error_that_quotes_nothing_secret(ask, responder, reply, cause):
    responder.reply = reply
    with pytest.raises(CalloutError, match=cause) as raised:
        await ask(webhook(responder.url.replace("//", "//user:s3cret@") + "?key=s3cret", timeoutSeconds=1))
    assert "s3cret" not in str(raised.value)
    assert len(responder.reviews) == 1


async def test_case_35_one_tls_connection_serves_every_call_agones_2278(ask):
    authority = trustme.CA()
    async with responding(authority.issue_cert("127.0.0.1")) as responder:
        for _ in range(50):
            assert (
                await ask(webhook(responder.url, caBundle=base64.b64encode(authority.cert_pem.bytes()).decode())) == 0
            )
        assert len(responder.connections) == 1
        with pytest.raises(CalloutError, match="certificate verify failed"):
            await ask(webhook(responder.url))


@pytest.mark.parametrize(
    ("settings", "address"),
    [
        ({"service": {"name": "a", "namespace": "b", "path": "scale"}}, "http://a.b.svc:8000/scale"),
        ({"service": {"name": "a", "namespace": "", "path": "/x y?", "port": 1}}, "http://a.default.svc:1/x%20y%3F"),
        ({"service": {"name": "a", "namespace": "b"}, "caBundle": "eA=="}, "https://a.b.svc:8000/"),
    ],
)
def test_a_service_has_the_address_that_agones_gives_it(settings, address):
    assert WebhookPolicy.model_validate(settings).address == address


@pytest.mark.parametrize(
    "host", ["169.254.169.254", "2852039166", "0xa9.0xfe.1.1", "::ffff:169.254.0.1", "fe80::1%eth0", "fd00:ec2::254"]
)
def test_link_local_addresses_are_refused_in_any_spelling(host):
    """On the check alone: nothing here connects."""
    for check in (HostRules().check_host, HostRules().check_address, HostRules(["*", "0.0.0.0/0"]).check_address):
        with pytest.raises(CalloutError, match="link-local"):
            check(host)


def test_the_operator_can_restrict_hosts_and_name_an_exception():
    rules = HostRules(["*.games.svc", "127.0.0.0/8", "169.254.20.10"])
    for host in ("scaler.games.svc", "Scaler.Games.svc.", "127.0.0.1", "169.254.20.10"):
        rules.check_host(host)
    for host in ("scaler.other.svc", "games.svc.example", "::1"):
        with pytest.raises(CalloutError, match="does not allow"):
            rules.check_host(host)


async def test_the_address_that_a_name_resolves_to_is_checked_before_connecting(responder):
    class NoAddress(HostRules):
        def check_address(self, host):
            raise CalloutError(f"refused {host}")

    async with Http(NoAddress()) as http:
        with pytest.raises(CalloutError, match=r"refused (127|::1)"):
            await http.send("GET", responder.url.replace("127.0.0.1", "localhost"), seconds=5)
    assert not responder.connections
