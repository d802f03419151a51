"""Makes the callouts of one autoscaler."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from fractions import Fraction
from importlib import import_module

from crds.fields.callouts import PrometheusPolicy, PrometheusQuery, WasmPolicy
from crds.fields.policy import Node, Policy
from webhooks.client.errors import CalloutError
from webhooks.client.http import Http
from webhooks.client.threads import in_own_thread
from webhooks.plugins.plugin import WasmPlugin
from webhooks.review import ScaleRequest, decode_answer, encode_question

# Takes a Secret's name and returns its keys and values, or raises CalloutError.
ReadSecret = Callable[[str], Awaitable[Mapping[str, str]]]


class Caller:
    """Asks the webhooks, plugins and Prometheus of one autoscaler, and keeps its plugins between calls."""

    def __init__(self, http: Http, read_secret: ReadSecret) -> None:
        self._http = http
        self._read_secret = read_secret
        self._plugins: list[WasmPlugin] = []
        self._loop: asyncio.AbstractEventLoop | None = None

    def __del__(self) -> None:
        """End the plugins of a caller that was dropped without `close`, since the pool would keep them for ever."""
        if self._loop:
            with suppress(RuntimeError):  # The loop has closed.
                for plugin in self._plugins:
                    self._loop.call_soon_threadsafe(plugin.close)  # The garbage collector can run in any thread.

    def keep_plugins_of(self, policy: Policy) -> None:
        """End the plugins that `policy` does not use. Call it after a change of spec."""
        blocks = [node.policy.block for node in policy.nodes]
        for plugin in self._plugins:
            if plugin.policy not in blocks:
                plugin.close()
        self._plugins = [plugin for plugin in self._plugins if plugin.policy in blocks]

    def close(self) -> None:
        """End every plugin's process. Calls to them that are under way fail, and a later `ask` starts them anew."""
        while self._plugins:
            self._plugins.pop().close()

    async def ask(self, node: Node, request: ScaleRequest) -> int | Fraction | None:
        """Return a size, None to keep the size, or for Prometheus the query's result. Raises CalloutError."""
        block = node.policy.block
        if isinstance(block, PrometheusPolicy):
            return await self.query(block)
        question = encode_question(request)
        if isinstance(block, WasmPolicy):
            return decode_answer(await self._plugin(block, request.namespace).call(self._http, question), request)
        reply = await self._http.send(
            "POST",
            block.address,
            seconds=block.timeout_seconds,
            certificates=block.certificates,
            body=question,
            headers={"Content-Type": "application/json"},
        )
        return decode_answer(reply.ok(), request)

    async def query(self, policy: PrometheusQuery) -> Fraction:
        """Return the result of a Prometheus query. Raises CalloutError."""
        # The library is imported on first use, in a thread, since that is slow enough to stall every autoscaler.
        prometheus = await in_own_thread(lambda: import_module("webhooks.client.prometheus"))
        credentials = await self._read_secret(policy.secret_name) if policy.secret_name else None
        result: Fraction = await prometheus.query(self._http, policy, credentials)
        return result

    def _plugin(self, policy: WasmPolicy, namespace: str) -> WasmPlugin:
        for plugin in self._plugins:
            if plugin.policy == policy:
                return plugin
        plugin = WasmPlugin(policy, namespace)
        self._plugins.append(plugin)
        self._loop = asyncio.get_running_loop()
        return plugin


async def no_secrets(name: str) -> Mapping[str, str]:
    """Refuse to read a Secret. It stands in for `ReadSecret` where there is no cluster."""
    raise CalloutError(f"Secret {name} can be read only from a cluster, not from files")
