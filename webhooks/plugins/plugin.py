"""Fetches, starts and calls one plugin, within its deadlines. A plugin gets no files, no environment and no network."""

import asyncio
import hashlib
import json
import time
from functools import partial
from importlib.util import find_spec

from crds.fields.callouts import WasmPolicy
from webhooks.client.errors import CalloutError
from webhooks.client.http import MAX_REPLY_BYTES, Http
from webhooks.plugins.pool import PluginPool
from webhooks.plugins.process import PluginFailed, PluginProcess

MAX_MODULE_BYTES = 16 * 2**20
# This limits the linear memory. The pool limits the whole process.
MAX_MEMORY_BYTES = 128 * 2**20
_FETCH_SECONDS = 15
_COMPILE_SECONDS = 60
_TURN_SECONDS = 0.02
# For this long after an eviction, a plugin is taken to need what it held then.
_REMEMBER_SECONDS = 300


class WasmPlugin:
    """Keeps a plugin's process between calls, since compiling takes seconds and the instance may have state."""

    def __init__(self, policy: WasmPolicy, namespace: str = "default") -> None:
        self.policy = policy
        self.namespace = namespace
        self._pool: PluginPool | None = None
        self._process: PluginProcess | None = None
        self._one_call = asyncio.Lock()
        self._call: asyncio.Task[bytes] | None = None
        self._closed = False
        self._needed_bytes = 0
        self._needed_until = 0.0

    async def call(self, http: Http, question: bytes) -> bytes:
        """Return the plugin's answer, after starting it if it has no process. Raises CalloutError."""
        async with self._one_call:
            if self._pool is not http.plugins:
                self._free()
                self._pool = http.plugins
            if not self._closed:
                # The work has its own task, so that an eviction can cancel it without cancelling the caller.
                self._call = call = asyncio.create_task(self._answer(http, question))
                try:
                    await asyncio.wait([call])
                except asyncio.CancelledError:
                    self._stop()
                    raise
                finally:
                    self._call = None
                if not call.cancelled():
                    return call.result()
            if self._closed:
                raise CalloutError("the plugin is no longer in use")
            raise self._no_room(http.plugins)

    def close(self) -> None:
        """End the plugin for good. A call that is under way fails."""
        self._closed = True
        self._stop()

    def evict(self, needed_bytes: int) -> None:
        """End the plugin's process for lack of room. A later call starts it again if `needed_bytes` would fit."""
        self._needed_bytes = needed_bytes
        self._needed_until = time.monotonic() + _REMEMBER_SECONDS
        self._stop()

    def _stop(self) -> None:
        if self._call:
            self._call.cancel()
        self._free()

    def _free(self) -> None:
        if self._process:
            self._process.kill()
            self._process = None
        if self._pool:
            self._pool.release(self)

    def _no_room(self, pool: PluginPool) -> CalloutError:
        return CalloutError(
            f"there is no room for the plugin: all Wasm plugins share {pool.total_mib} MiB of memory, "
            f"and namespace {self.namespace} has used its share"
        )

    async def _answer(self, http: Http, question: bytes) -> bytes:
        process = self._process or await self._start(http)
        try:
            async with asyncio.timeout(self.policy.timeout_seconds):
                answer = await self._exchange_in_turns(http.plugins, process, question)
        except PluginFailed:
            raise
        except TimeoutError:
            self._free()
            raise CalloutError(f"the plugin failed: it ran for longer than {self.policy.timeout_seconds} s") from None
        except Exception:
            self._free()
            raise
        if len(answer) > MAX_REPLY_BYTES:
            raise CalloutError(f"the reply is larger than the limit of {MAX_REPLY_BYTES >> 20} MiB")
        return answer

    async def _start(self, http: Http) -> PluginProcess:
        pool = http.plugins
        if not find_spec("extism"):
            raise CalloutError("the Wasm policy needs an extra: install fleetscale as '.[wasm]'")
        if time.monotonic() < self._needed_until and not pool.would_keep(self, self._needed_bytes):
            raise self._no_room(pool)
        settings = json.dumps({"function": self.policy.function, "config": self.policy.config or {}}).encode()
        try:
            async with pool.starting.of(self.namespace):
                module = await self._fetch(http)
                async with pool.compiling, asyncio.timeout(_COMPILE_SECONDS):
                    self._process = process = PluginProcess(pool.max_plugin_bytes, MAX_MEMORY_BYTES, MAX_REPLY_BYTES)
                    await process.exchange()  # Once it is ready, it will die with us even while it is paused.
                    process.pause()
                    await self._exchange_in_turns(pool, process, settings, module)
                    return process
        except TimeoutError:
            self._free()
            raise CalloutError(f"the module did not compile within {_COMPILE_SECONDS} s") from None
        except Exception:
            self._free()
            raise

    async def _fetch(self, http: Http) -> bytes:
        source = self.policy.from_.url
        reply = await http.send(
            "GET",
            source.address,
            seconds=_FETCH_SECONDS,
            certificates=source.certificates,
            max_bytes=MAX_MODULE_BYTES,
            on_progress=partial(self._record, http.plugins),
        )
        wanted = (self.policy.hash or "").lower()
        found = hashlib.sha256(reply.ok()).hexdigest()
        if wanted and wanted != found:
            raise CalloutError(f"the module's SHA-256 is {found}, not {wanted}")
        return reply.body

    async def _exchange_in_turns(self, pool: PluginPool, process: PluginProcess, *messages: bytes) -> bytes:
        """Send the messages, and let the process run in its turns until it replies."""
        reply = asyncio.create_task(process.exchange(*messages))
        try:
            while not reply.done():
                async with pool.turn(self.namespace):
                    process.resume()
                    try:
                        await asyncio.wait([reply], timeout=_TURN_SECONDS)
                    finally:
                        process.pause()
                    self._record(pool, process.held_bytes() + sum(map(len, messages)))
            return reply.result()
        finally:
            reply.cancel()

    def _record(self, pool: PluginPool, size: int) -> None:
        """Tell the pool what this plugin holds, and go no further if that gets it evicted."""
        if not pool.record(self, size):
            raise asyncio.CancelledError
