"""Runs the real `fleetscale gateway` against the sandbox, in plain text on loopback."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from autoscaler.sandbox.control_plane import answers
from autoscaler.sandbox.process import LOOPBACK, Process, free_ports


@asynccontextmanager
async def running_gateway(kubeconfig: Path, log: Path, upstream: str) -> AsyncIterator[str]:
    """Starts the gateway as a process, yields its URL once it is ready, and stops it afterwards."""
    address, probe_address = (f"{LOOPBACK}:{port}" for port in free_ports(2))
    flags = [f"--upstream={upstream}", f"--listen={address}", f"--probe-listen={probe_address}"]
    with Process([sys.executable, "-m", "autoscaler", "gateway", *flags, "--kubeconfig", kubeconfig], log) as gateway:
        try:
            await gateway.wait_until(lambda: answers(f"http://{probe_address}/readyz"))
            yield f"http://{address}"
        finally:
            await asyncio.to_thread(gateway.stop)  # A kill would leave its temporary folder behind.
