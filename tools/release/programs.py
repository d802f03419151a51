"""Runs the programs that a release needs."""

import shutil
import subprocess
from pathlib import Path

from tools.release.plan import ReleaseError


def require(program: str, purpose: str) -> None:
    if not shutil.which(program):
        raise ReleaseError(f"{program} is not on PATH, and is needed to {purpose}")


def run(purpose: str, *command: str | Path, cwd: Path | None = None) -> None:
    """Runs a program, and let the user see its output. The purpose completes "can't ..." if it fails."""
    done = subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL)
    if done.returncode:
        raise ReleaseError(f"can't {purpose}: {Path(command[0]).name} exited with {done.returncode}")


def ask(*command: str | Path, cwd: Path | None = None) -> subprocess.CompletedProcess[str]:
    """Runs a program quietly, and leave its result to the caller."""
    return subprocess.run(command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace")
