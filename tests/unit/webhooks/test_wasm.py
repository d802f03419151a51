"""Real extism, with small plugins in WebAssembly's text format."""

import hashlib

import pytest

from crds.fields.policy import Policy
from tests.support.manifests import wasm
from tests.support.wasm import SEVEN, plugin
from webhooks.client.errors import CalloutError
from webhooks.client.hosts import HostRules
from webhooks.client.http import Http
from webhooks.plugins.plugin import WasmPlugin


async def test_a_plugin_can_be_called_without_a_caller_and_outlives_its_client(responder):
    responder.reply = plugin(b"hello")
    greeter = WasmPlugin(Policy.model_validate(wasm(responder.url)).nodes[0].policy.block)
    for _ in range(2):
        async with Http(HostRules()) as http:
            assert await greeter.call(http, b"{}") == b"hello"


async def test_a_module_is_fetched_once_and_checked_against_its_hash(ask, responder):
    responder.reply = SEVEN
    policy = wasm(responder.url, hash=hashlib.sha256(SEVEN).hexdigest().upper())
    assert [await ask(policy) for _ in range(3)] == [7, 7, 7]
    assert len(responder.reviews) == 1


@pytest.mark.parametrize(
    ("module", "settings", "cause"),
    [
        (SEVEN, {"hash": "0" * 64}, "SHA-256 is"),
        (SEVEN, {"function": "absent"}, "absent"),
        (plugin(b"{}"), {}, 'no "response"'),
        (plugin(b"{}", "(loop $spin (br $spin))"), {"timeoutSeconds": 1}, "ran for longer than 1 s"),
        (plugin(b"{}", "(drop (memory.grow (i32.const 4096)))"), {}, "more than 128 MiB"),
        (plugin(b"{}", "(unreachable)"), {}, "the plugin failed"),
        (b"<html>s3cret</html>", {}, "the plugin failed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_bad_plugin_is_an_error_each_time(ask, responder, module, settings, cause):
    responder.reply = module
    for _ in range(2):
        with pytest.raises(CalloutError, match=cause) as raised:
            await ask(wasm(responder.url, **settings))
        assert "s3cret" not in str(raised.value)
