"""The real API server and Helm accept what the manual and the examples show."""

import re

import pytest
import yaml

from tests.support.manual import MANIFESTS, VALUES, commands
from tests.support.shared import ROOT
from tools.chart import helm, render


async def test_the_api_server_accepts_each_of_our_objects_in_the_manual_and_the_examples(kubectl, write):
    texts = MANIFESTS + [path.read_text() for path in ROOT.glob("examples/**/*.yaml")]
    ours = [each for text in texts for each in yaml.safe_load_all(text) if each["apiVersion"] == "fleetscale.dev/v1"]
    for each in ours:
        each["metadata"].pop("namespace", None)
    done = await kubectl("create", "--dry-run=server", "--validate=strict", "-f", write(ours))
    assert (done.stderr, len(done.stdout.splitlines())) == ("", len(ours))


@pytest.mark.parametrize("values", VALUES, ids=lambda _: "")
async def test_chart_values_render(values):
    assert re.search("kind: (Deployment|StatefulSet)", await render("fleetscale", yaml.safe_load(values)))


async def test_the_helm_install_command_renders(monkeypatch):
    monkeypatch.chdir(ROOT)
    (arguments,) = [each[1:] for each in commands("helm") if each[0] == "install"]
    assert "registry.example/fleetscale:" in await helm("template", *arguments, "--kube-version", "1.34.0")
