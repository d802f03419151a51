"""Runs child processes that log to a file, and kills each when its `with` block ends."""

import asyncio
import os
import signal
import socket
import subprocess
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import Self

from autoscaler.sandbox.binaries import SandboxError

LOOPBACK = "127.0.0.1"


def free_ports(count: int) -> list[int]:
    return [_reserve_port() for _ in range(count)]


def _reserve_port() -> int:
    """Leaves a port in TIME_WAIT. For a minute the kernel then picks it for nobody, but a server can listen on it."""
    with socket.create_server((LOOPBACK, 0)) as listener, socket.create_connection(listener.getsockname()):
        accepted, _ = listener.accept()
        accepted.close()  # The side that closes first is the one that waits.
        return int(listener.getsockname()[1])


class Process:
    """Starts a command at once, with these variables on top of ours, and appends its output to `log`."""

    def __init__(self, command: Sequence[str | Path], log: Path, env: Mapping[str, str] | None = None) -> None:
        self.log = log
        self._child = self._spawn(command, env or {})
        self.pid = self._child.pid

    def _spawn(self, command: Sequence[str | Path], env: Mapping[str, str]) -> subprocess.Popen[bytes]:
        with self.log.open("ab") as output:
            # The child gets its own process group, so Ctrl-C reaches only the parent, which stops things in order.
            return subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                env={**os.environ, **env},
                process_group=0,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(signal.SIGKILL)

    def has_exited(self) -> bool:
        return self._child.poll() is not None

    def send(self, number: int) -> None:
        self._child.send_signal(number)

    def stop(self, number: int = signal.SIGTERM) -> int:
        """Signal the process, wait for it, and return its exit status. It is killed if it takes over 10 s."""
        self._child.send_signal(number)
        try:
            return self._child.wait(10)
        except subprocess.TimeoutExpired:
            self._child.kill()
            return self._child.wait()

    async def wait_until(self, ready: Callable[[], Awaitable[bool]], seconds: float = 90) -> None:
        """Poll until `ready`. If the process exits or the time runs out, raise with the end of its log."""
        deadline = time.monotonic() + seconds
        while not await ready():
            exited = self.has_exited()
            if exited or time.monotonic() > deadline:
                tail = " | ".join(self.log.read_text(errors="replace").splitlines()[-5:])
                outcome = "exited" if exited else "did not become ready"
                raise SandboxError(f"{self.log.stem} {outcome}: {tail}")
            await asyncio.sleep(0.1)
