"""Follows docs/getting-started.md in a shell, on an empty API server. Only the kubelet is a stand-in."""

import asyncio
import os
import re
import shlex
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import pytest

from autoscaler.kube.client import connect
from autoscaler.kube.connection import Credentials
from autoscaler.sandbox.background import in_background
from autoscaler.sandbox.control_plane import control_plane
from autoscaler.sandbox.process import Process
from tests.support.cluster import Space, eventually
from tests.support.shared import ROOT
from tests.support.stand_ins import Kubelet

BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", (ROOT / "docs/getting-started.md").read_text(), re.DOTALL | re.MULTILINE)
# What differs from run to run: the time of a log line, an object's age, and the names of pods and nodes.
VARYING = re.compile(r"^[\d-]+ [\d:,]+(?= )|(?<=  )\d+(?:s|m\d*s?)(?=  |$)|\brooms-[a-z0-9]{5}\b", re.MULTILINE)


def lines_of(text):
    return [" ".join(line.split()) for line in VARYING.sub("*", text).splitlines()]


@pytest.fixture
async def plane():
    async with control_plane() as plane:
        yield plane


class Reader:
    """Has a folder, a shell that keeps its variables, and a second terminal for the controller."""

    def __init__(self, plane, folder, stack):
        self._folder, self._stack, self._log = folder, stack, folder / "controller.log"
        path = os.pathsep.join([str(Path(sys.executable).parent), str(plane.programs), os.defpath])
        self._env = ["env", f"PATH={path}", f"KUBECONFIG={plane.kubeconfig}", f"KUBECACHEDIR={folder}", "COLUMNS=120"]
        self._command, self._output = "", []
        (folder / "variables").touch()

    async def type_in(self, command):
        self._command = command
        if command == "fleetscale run\n":
            self._stack.enter_context(Process([*self._env, *shlex.split(command)], self._log))
            return
        script = f"set -eo pipefail\n. ./variables\n{command}echo SERVER=$SERVER > variables"
        run = partial(subprocess.run, [*self._env, "bash", "-c", script], capture_output=True, text=True)
        done = await asyncio.to_thread(run, cwd=self._folder)
        assert done.returncode == 0, done.stderr
        self._output = lines_of(done.stdout)

    async def see(self, shown):
        expected = lines_of(shown)
        if expected[0].startswith("* INFO"):
            await eventually(lambda: self._logged(expected), expected, seconds=60)
        elif self._command.startswith("kubectl get"):
            await eventually(self._look_again, expected, seconds=60)
        else:
            assert self._output == expected

    def _logged(self, expected):
        lines = lines_of(self._log.read_text())
        return expected if set(expected) <= set(lines) else lines

    async def _look_again(self):
        await self.type_in(self._command)
        return self._output


async def test_each_step_shows_what_the_page_says(plane, tmp_path):
    (_, install), *steps = BLOCKS
    assert "pip install ." in install  # test_install.py covers that step.
    async with connect(Credentials(plane.kubeconfig)) as client, in_background(Kubelet(Space(client, "default")).run()):
        with ExitStack() as stack:
            reader = Reader(plane, tmp_path, stack)
            for language, text in steps:
                if language == "yaml":
                    (tmp_path / "rooms.yaml").write_text(text)
                else:
                    await {"sh": reader.type_in, "text": reader.see}[language](text)
    assert "Traceback" not in (tmp_path / "controller.log").read_text()
