"""Follows a page of the manual in a shell, as a reader would."""

import re
import shutil
import textwrap
from functools import partial

from autoscaler.sandbox.process import Process
from tests.cluster.harness.shell import run
from tests.cluster.support.steps import eventually
from tests.support.shared import ROOT

# What differs from run to run: the time of a log line, ages, and the names of pods.
_VARYING = re.compile(r"^[\d-]+ [\d:,]+(?= )|(?<=  )\d+(?:s|m\d*s?)(?=  |$)|\brooms-[a-z0-9]{5}\b", re.MULTILINE)
_BLOCK = re.compile(r"^( *)```(\w+)\n(.*?)^\1```", re.DOTALL | re.MULTILINE)


def blocks_of(page):
    """Returns the language and the text of each block."""
    found = _BLOCK.findall((ROOT / "docs" / page).read_text())
    return [(language, textwrap.dedent(text)) for _, language, text in found]


def _lines_of(text):
    return [" ".join(line.split()) for line in _VARYING.sub("*", text).splitlines()]


class Reader:
    """Has a checkout, a shell that keeps its variables, and a second terminal. `docker` is a STAND-IN: buildah."""

    def __init__(self, folder, stack):
        self.checkout = shutil.copytree(ROOT, folder / "checkout", ignore=shutil.ignore_patterns(".*", "__pycache__"))
        self.log = folder / "second-terminal.log"
        self._variables = folder / "variables"
        self._variables.write_text("unset PYTHONPATH; export COLUMNS=120")
        self._stack = stack
        self._command = ""
        self._output = ""

    async def type_in(self, command):
        self._command = command
        script = f"set -eao pipefail; cd {self.checkout}; . {self._variables}\n"
        if command == "fleetscale run\n":
            self._stack.enter_context(Process(["bash", "-c", f"{script}exec {command}"], self.log))
            return ""
        keep = f"(echo unset PYTHONPATH; export -p) > {self._variables}"
        self._output = await run("bash", "-c", script + command + keep)
        return self._output

    async def see(self, shown):
        expected = _lines_of(shown)
        if expected[0].startswith("* INFO"):
            await eventually(partial(self._logged, expected), expected)
        elif self._command.startswith("kubectl get"):
            await eventually(self._look_again, expected)
        else:
            assert _lines_of(self._output) == expected

    def _logged(self, expected):
        lines = _lines_of(self.log.read_text())
        return expected if set(expected) <= set(lines) else lines

    async def _look_again(self):
        return _lines_of(await self.type_in(self._command))
