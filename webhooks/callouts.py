"""Makes the callouts of one autoscaler."""

from collections.abc import Awaitable, Callable, Mapping
from fractions import Fraction
from importlib import import_module

from crds.callouts import PrometheusPolicy, WasmPolicy
from crds.policy import Node, Policy
from webhooks.errors import CalloutError
from webhooks.http import Http
from webhooks.review import ScaleRequest, decode_answer, encode_question
from webhooks.threads import in_own_thread
from webhooks.wasm import WasmPlugin

# From a Secret's name to its keys and values. Raises CalloutError.
ReadSecret = Callable[[str], Awaitable[Mapping[str, str]]]


class Caller:
    def __init__(self, http: Http, read_secret: ReadSecret) -> None:
        self._http = http
        self._read_secret = read_secret
        self._plugins: list[WasmPlugin] = []

    def keep_plugins_of(self, policy: Policy) -> None:
        """After a change of spec, so that the other plugins' memory is freed."""
        blocks = [node.policy.block for node in policy.nodes]
        self._plugins = [plugin for plugin in self._plugins if plugin.policy in blocks]

    def close(self) -> None:
        pass

    async def ask(self, node: Node, request: ScaleRequest) -> int | Fraction | None:
        """A size, None to keep the size, or for Prometheus the query's result. Raises CalloutError."""
        block = node.policy.block
        if isinstance(block, PrometheusPolicy):
            return await self._query(block)
        question = encode_question(request)
        if isinstance(block, WasmPolicy):
            return decode_answer(await self._plugin(block).call(self._http, question), request)
        reply = await self._http.send(
            "POST",
            block.address,
            seconds=block.timeout_seconds,
            certificates=block.certificates,
            body=question,
            headers={"Content-Type": "application/json"},
        )
        return decode_answer(reply.ok(), request)

    async def _query(self, policy: PrometheusPolicy) -> Fraction:
        # Few use it, and importing its library on the event loop would stall every autoscaler.
        prometheus = await in_own_thread(lambda: import_module("webhooks.prometheus"))
        credentials = await self._read_secret(policy.secret_name) if policy.secret_name else None
        result: Fraction = await prometheus.query(self._http, policy, credentials)
        return result

    def _plugin(self, policy: WasmPolicy) -> WasmPlugin:
        plugin = next((each for each in self._plugins if each.policy == policy), None)
        if plugin is None:
            self._plugins.append(plugin := WasmPlugin(policy))
        return plugin


async def no_secrets(name: str) -> Mapping[str, str]:
    raise CalloutError(f"Secret {name} can be read only from a cluster, not from files")
