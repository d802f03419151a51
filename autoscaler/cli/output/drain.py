"""Prints the progress of `fleetscale drain`."""

from autoscaler.cli.output.terminal import aligned, say, warn
from autoscaler.operations.drain_wait import DrainProgress
from policies.wording import counted, lasted

_HINT_SECONDS = 60


class DrainScreen:
    """Shows the servers that keep the node in use whenever they change, and each failure when it begins."""

    def __init__(self, node: str) -> None:
        self._node = node
        self._lines: list[str] = []
        self._was_failing = False
        self._has_hinted = False

    def show(self, progress: DrainProgress) -> None:
        if progress.error and not self._was_failing:
            warn(f"{progress.error}; trying again")
        self._was_failing = progress.error is not None
        lines = aligned([found, found.server.state, why] for found, why in progress.remaining)
        if lines != self._lines:
            self._lines = lines
            say(f"{counted(len(lines), 'server')} on {self._node} after {lasted(progress.seconds)}:", bold=True)
            for line in lines:
                say(f"  {line}")
        if progress.seconds >= _HINT_SECONDS and not self._has_hinted:
            self._has_hinted = True
            if any(not found.server.cordon.reason for found, _ in progress.remaining):
                warn(
                    "some servers still wait for replacements, which takes a running controller. The autoscaler's "
                    "condition Retiring says why; --now cordons without them"
                )
