import asyncio
import os
import subprocess

import pytest

from autoscaler.sandbox.binaries import HELM, install
from tests.support.shared import ROOT


@pytest.fixture
def apply(plane, write):
    def apply(text, *flags):
        command = [plane.programs / "kubectl", "--kubeconfig", plane.kubeconfig, "--cache-dir", plane.folder, "apply"]
        done = subprocess.run([*command, "--server-side", *flags, "-f", write(text)], capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, "")

    return apply


@pytest.fixture
def shell(plane):
    """Runs a line of the shell with the sandbox's kubectl and helm, and returns what it prints."""

    async def shell(line):
        path = os.pathsep.join([str(plane.programs), str(await install(HELM)), os.environ["PATH"]])
        env = {"PATH": path, "KUBECONFIG": str(plane.kubeconfig), "HOME": str(plane.folder)}
        done = await asyncio.to_thread(
            subprocess.run, line, shell=True, cwd=ROOT, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return shell
