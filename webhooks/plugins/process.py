"""Starts, pauses, measures and kills the child process of one plugin. Pausing and measuring need Linux."""

import json
import mmap
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from crds.parsing.text import excerpt
from webhooks.client.errors import CalloutError
from webhooks.client.threads import in_own_thread
from webhooks.plugins import worker

# What a process is taken to hold where it can't be measured.
_ASSUMED_BYTES = 24 * 2**20

_ENVIRONMENT = {
    # By default extism caches compiled modules in the home folder, and fails where that can't be written.
    "EXTISM_CACHE_CONFIG": "",
    # By default these grow with the node's cores, and each stack and arena counts against the memory limit.
    "RAYON_NUM_THREADS": "1",
    "TOKIO_WORKER_THREADS": "1",
    "MALLOC_ARENA_MAX": "1",
    # Large blocks go back to the system when they are freed.
    "MALLOC_MMAP_THRESHOLD_": "65536",
}
# Some builds of Python can't start without these. No other variable is inherited, since it may hold a credential.
_INHERITED = ("LD_LIBRARY_PATH", "SYSTEMROOT")


class PluginFailed(CalloutError):
    """The plugin reported an error or hit a trap. Its process can take another call."""


class PluginProcess:
    """Runs `worker` in a child process, and exchanges messages with it."""

    def __init__(self, max_bytes: int, max_linear_bytes: int, max_reply_bytes: int) -> None:
        self._max_linear_bytes = max_linear_bytes
        self._too_large = f"it needs more than {max_bytes >> 20} MiB of memory"
        limits = {"process": max_bytes, "linear": max_linear_bytes, "reply": max_reply_bytes}
        try:
            # Linux kills the child when the thread that started it ends, so this must run on the event loop's thread.
            self._child = subprocess.Popen(
                [sys.executable, "-I", "-S", worker.__file__, json.dumps(limits), *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                env=_ENVIRONMENT | {name: os.environ[name] for name in _INHERITED if name in os.environ},
                start_new_session=True,
            )
        except OSError as error:
            raise CalloutError(f"can't start a process for the plugin: {error.strerror}") from None

    async def exchange(self, *messages: bytes) -> bytes:
        """Send the messages and return the worker's next reply. Raises CalloutError."""
        try:
            reply = await in_own_thread(lambda: self._exchange(messages))
        except (EOFError, OSError):
            self.kill()
            if self._child.returncode == -signal.SIGABRT:
                raise CalloutError(f"the plugin failed: {self._too_large}") from None
            raise CalloutError(f"the plugin's process ended with status {self._child.returncode}") from None
        if reply.startswith(worker.OK):
            return reply[1:]
        cause = excerpt(reply[1:].decode())
        if cause == "oom":
            cause = f"it asked for more than {self._max_linear_bytes >> 20} MiB of memory"
        elif cause.startswith("out of memory"):
            cause = self._too_large
        raise PluginFailed(f"the plugin failed: {cause}")

    def _exchange(self, messages: tuple[bytes, ...]) -> bytes:
        assert self._child.stdin
        assert self._child.stdout
        for message in messages:
            worker.write_frame(self._child.stdin, message)
        return worker.read_frame(self._child.stdout)

    def pause(self) -> None:
        if sys.platform == "linux":
            self._child.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        if sys.platform == "linux":
            self._child.send_signal(signal.SIGCONT)

    def held_bytes(self) -> int:
        """Return the memory that only this process holds: its own pages, and wasmtime's files in memory."""
        folder = Path(f"/proc/{self._child.pid}")
        try:
            _, resident, shared, *_ = map(int, (folder / "statm").read_text().split())
            files = sum(file.stat().st_size for file in (folder / "fd").iterdir() if file.is_file())
        except OSError:
            return _ASSUMED_BYTES
        return (resident - shared) * mmap.PAGESIZE + files

    def kill(self) -> None:
        """End the process, and wait the moment that it takes to free its memory."""
        self._child.kill()
        self._child.wait()
        for pipe in filter(None, (self._child.stdin, self._child.stdout)):
            with suppress(OSError):
                pipe.close()
