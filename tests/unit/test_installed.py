"""Tests start the controller as the chart does, or say why they don't."""

import ast

import pytest

from tests.support.installed import bare_controller
from tests.support.shared import ROOT

STARTERS = {"autoscaler.sandbox.controller", "autoscaler.manager.run_controllers"}


def imports_a_starter(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import) and STARTERS & {alias.name for alias in node.names}:
            return True
        if isinstance(node, ast.ImportFrom):
            imported = {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
            if STARTERS & imported:
                return True
    return False


@pytest.mark.parametrize(
    "source",
    [
        "from autoscaler.sandbox.controller import ControllerProcess",
        "from autoscaler.sandbox import controller",
        "import autoscaler.sandbox.controller",
        "def test():\n    from autoscaler.manager import run_controllers",
    ],
)
def test_the_ways_round_the_helper_are_recognized(source):
    assert imports_a_starter(source)


def test_no_test_or_benchmark_goes_round_the_helper():
    files = [path for folder in ("tests", "benchmarks") for path in (ROOT / folder).rglob("*.py")]
    found = [str(path.relative_to(ROOT)) for path in files if imports_a_starter(path.read_text())]
    assert found == ["tests/support/installed.py"]


def test_another_way_needs_a_reason(tmp_path):
    with pytest.raises(ValueError, match="say why"):
        bare_controller(tmp_path / "kubeconfig", tmp_path / "log", because=" ")
