"""Runs Agones's Wasm autoscaler plugins, through extism. A plugin gets no files, no environment and no network."""

import asyncio
import hashlib
import os
from threading import Lock
from typing import Any

from crds.callouts import WasmPolicy
from webhooks.errors import CalloutError
from webhooks.http import MOST_REPLY_BYTES, Http
from webhooks.threads import in_own_thread

MOST_MODULE_BYTES = 64 * 2**20
MOST_MEMORY_BYTES = 128 * 2**20
_PAGE_BYTES = 2**16
_FETCH_SECONDS = 15
_COMPILE_SECONDS = 120

# By default extism caches compiled modules in the home folder, and fails where that can't be written, as in our image.
# The empty value turns the cache off. It is set on import, since changing the environment from a thread is unsafe.
os.environ.setdefault("EXTISM_CACHE_CONFIG", "")


class WasmPlugin:
    """Fetched and compiled once, since compiling takes seconds. The instance keeps its state between calls."""

    def __init__(self, policy: WasmPolicy) -> None:
        self.policy = policy
        self._compiled: Any = None
        self._instance: Any = None
        self._busy = Lock()

    async def call(self, http: Http, question: bytes) -> bytes:
        module = None if self._compiled else await self._fetch(http)
        try:
            async with asyncio.timeout(_COMPILE_SECONDS + self.policy.timeout_seconds):
                return await in_own_thread(lambda: self._run(module, question))
        except TimeoutError:
            raise CalloutError("the plugin did not start in time") from None

    async def _fetch(self, http: Http) -> bytes:
        source, wanted = self.policy.from_.url, (self.policy.hash or "").lower()
        reply = await http.send(
            "GET",
            source.address,
            seconds=_FETCH_SECONDS,
            certificates=source.certificates,
            most_bytes=MOST_MODULE_BYTES,
        )
        if wanted not in ("", found := hashlib.sha256(reply.ok()).hexdigest()):
            raise CalloutError(f"the module's SHA-256 is {found}, not {wanted}")
        return reply.body

    def _run(self, module: bytes | None, question: bytes) -> bytes:
        try:
            from extism import extism  # The package itself does not export CompiledPlugin.
        except ImportError:
            raise CalloutError("the Wasm policy needs an extra: install fleetscale as '.[wasm]'") from None

        if not self._busy.acquire(timeout=_COMPILE_SECONDS):
            raise CalloutError("the plugin is still busy with an earlier call")
        try:
            self._compiled = self._compiled or extism.CompiledPlugin(self._manifest(module), wasi=True, functions=[])
            self._instance = self._instance or extism.Plugin(self._compiled)
            answer = bytes(self._instance.call(self.policy.function, question))
        except extism.Error as error:
            self._instance = None  # After a trap its memory can't be trusted.
            raise CalloutError(f"the plugin failed: {self._summary(str(error))}") from None
        finally:
            self._busy.release()
        if len(answer) > MOST_REPLY_BYTES:
            raise CalloutError(f"the reply is larger than the limit of {MOST_REPLY_BYTES >> 20} MiB")
        return answer

    def _manifest(self, module: bytes | None) -> dict[str, Any]:
        return {
            "wasm": [{"data": module}],
            "config": self.policy.config or {},
            "timeout_ms": self.policy.timeout_seconds * 1000,
            "memory": {"max_pages": MOST_MEMORY_BYTES // _PAGE_BYTES},
        }

    def _summary(self, error: str) -> str:
        """The first line only: below it, a compile error quotes what was fetched."""
        limits = {
            "timeout": f"it ran for longer than {self.policy.timeout_seconds} s",
            "oom": f"it asked for more than {MOST_MEMORY_BYTES >> 20} MiB of memory",
        }
        return limits.get(error, error.partition("\n")[0][:200])
