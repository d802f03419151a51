"""The headers of a Prometheus policy. A stand-in plays the gateway that wants them."""

import json

import pytest
from aiohttp import web

from autoscaler import load_files, validate
from tests.support.manifests import autoscaler, prometheus
from webhooks.client.errors import CalloutError

TENANT = {"name": "X-Scope-OrgID", "value": "games"}
KEY = {"name": "X-Api-Key", "secretKey": "key"}


@pytest.fixture
def sent(ask, responder):
    """Makes the callout with these headers and this Secret, and returns the headers that arrived."""

    async def sent(headers, secret=None):
        heard, ask.secrets["login"] = [], secret
        responder.reply = lambda request: heard.append(request.headers) or b'{"data": {"result": [1, "7"]}}'
        assert await ask(prometheus("up", responder.url, headers=headers, secretName=secret and "login")) == 7
        return {name.lower(): value for name, value in heard[0].items() if name.lower().startswith(("x-", "auth"))}

    return sent


@pytest.mark.parametrize(
    ("headers", "secret", "expected"),
    [
        ([TENANT], None, {"x-scope-orgid": "games"}),
        ([TENANT], {"token": "t"}, {"x-scope-orgid": "games", "authorization": "Bearer t"}),
        ([KEY], {"key": "k\n", "other": "o"}, {"x-api-key": "k"}),
        ([KEY | {"secretKey": "token"}], {"token": "t"}, {"x-api-key": "t"}),
        ([KEY | {"name": "Authorization"}], {"key": "Key k", "token": "t"}, {"authorization": "Key k"}),
    ],
)
async def test_headers_come_from_the_policy_and_its_secret(sent, headers, secret, expected):
    assert await sent(headers, secret) == expected


async def test_the_environment_adds_no_login_and_no_proxy(sent, write, monkeypatch):
    monkeypatch.setenv("NETRC", write("default login anonymous password guest\n", "netrc"))
    monkeypatch.setenv("HTTP_PROXY", "socks5://127.0.0.1:1")
    assert await sent(None) == {}


@pytest.mark.parametrize(
    ("secret", "cause"),
    [({"other": "s3cret"}, 'no key "key"'), ({"key": "s3cret\r\nX-Other: 1"}, "only printable ASCII")],
)
async def test_a_secret_that_cannot_fill_a_header_is_an_error_and_nothing_is_sent(sent, responder, secret, cause):
    with pytest.raises(CalloutError, match=cause) as raised:
        await sent([KEY], secret)
    assert "s3cret" not in str(raised.value)
    assert responder.reviews == []


async def test_a_secret_header_is_masked_where_the_server_repeats_it(ask, responder):
    ask.secrets["login"] = {"key": "Key s3cret"}
    responder.reply = lambda _: web.Response(text=json.dumps({"error": "Key s3cret, or s3cret"}), status=400)
    with pytest.raises(CalloutError, match=r"refused: \*\*\*, or \*\*\*$"):
        await ask(prometheus("up", responder.url, headers=[KEY], secretName="login"))


@pytest.mark.parametrize(
    ("headers", "field"),
    [
        ([TENANT | {"name": "X-A: 1\r\nX-B"}], "headers[0].name"),
        ([TENANT | {"value": "a\r\nX-B: 1"}], "headers[0].value"),
        ([TENANT | {"value": "a\n"}], "headers[0].value"),
        ([TENANT | {"name": "Transfer-Encoding"}], "headers[0].name"),
        ([TENANT | {"name": "authorization"}], "headers[0].value"),
        ([{"name": "X-A"}], "headers[0].value"),
        ([KEY], "headers[0].secretKey"),
        ([TENANT, TENANT | {"name": "x-scope-orgid"}], "headers[1].name"),
    ],
)
def test_a_bad_header_makes_the_policy_invalid(write, headers, field):
    (row,) = validate(load_files(write([autoscaler(prometheus("up", headers=headers))]))).results
    (error,) = row.errors
    assert f"spec.policy.prometheus.{field}" in str(error)


async def test_a_token_is_sent_as_a_bearer_and_never_repeated(ask, responder):
    responder.reply = lambda request: web.json_response(
        {"error": f"bad {request.headers['Authorization']}"}, status=400
    )
    for token, cause in (("s3cret\n", r"bad Bearer \*\*\*$"), ("s3\r\ncret", "can't go in a header$")):
        ask.secrets["token"] = {"token": token}
        with pytest.raises(CalloutError, match=cause):
            await ask(prometheus("up", responder.url, secretName="token"))
