"""Runs the real `fleetscale run` against the sandbox."""

import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from autoscaler.sandbox.control_plane import answers
from autoscaler.sandbox.process import LOOPBACK, Process, free_ports


class ControllerProcess(Process):
    """One `fleetscale run`, which serves its probes, metrics and record on a free port of loopback."""

    def __init__(self, kubeconfig: Path, log: Path, arguments: Sequence[str], program: Sequence[str]) -> None:
        address = f"{LOOPBACK}:{free_ports(1)[0]}"
        self.url = f"http://{address}"
        self.history_url = self.url
        super().__init__([*program, "run", "--kubeconfig", kubeconfig, "--listen", address, *arguments], log)

    async def ready(self) -> bool:
        return await answers(f"{self.url}/readyz")


@asynccontextmanager
async def running_controller(
    kubeconfig: Path,
    log: Path,
    *arguments: str,
    program: Sequence[str] = (sys.executable, "-m", "autoscaler"),
) -> AsyncIterator[ControllerProcess]:
    """Start the controller as a process, yield it once its caches have synced, and kill it afterwards."""
    with ControllerProcess(kubeconfig, log, arguments, program) as controller:
        await controller.wait_until(controller.ready)
        yield controller
