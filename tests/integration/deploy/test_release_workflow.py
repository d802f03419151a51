"""The release workflow is checked here, but only GitHub can run it."""

import subprocess

from autoscaler.sandbox.binaries import install
from tools.chart import ROOT

ACTIONLINT = ("actionlint>=1.7", "shellcheck")
PATH = ROOT / ".github/workflows/release.yaml"


async def test_actionlint_finds_nothing():
    programs = await install(ACTIONLINT)
    command = [programs / "actionlint", "-shellcheck", programs / "shellcheck", PATH]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
