"""The package as users install it, used from outside the checkout."""

import json
import re
import shutil
import site
import subprocess
import sys

import pytest

from autoscaler.sandbox.control_plane import answers
from autoscaler.sandbox.process import Process
from tests.support.cluster import eventually
from tests.support.installed import installed_controller
from tests.support.manifests import autoscaler, buffer, fleet
from tests.support.shared import ROOT


def run(*command, cwd):
    return subprocess.run(
        [str(part) for part in command], cwd=cwd, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def as_wheel(folder):
    run(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder / "dist", cwd=ROOT)
    return next((folder / "dist").iterdir())


def as_git_url(folder):
    """Of the files as they stand, committed or not."""
    repository = folder / "repository"
    shutil.copytree(ROOT, repository, ignore=shutil.ignore_patterns(".git", ".venv", ".*_cache"))
    for command in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m test"):
        run("git", *command.split(), "--quiet" if command != "add ." else "--", cwd=repository)
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("source", [as_wheel, as_git_url])
async def test_what_if_crds_run_and_the_dashboard_work(source, plane, space, tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    run(sys.executable, "-m", "venv", "--without-pip", "env", cwd=tmp_path)
    python, fleetscale = tmp_path / "env/bin/python", tmp_path / "env/bin/fleetscale"
    # The dependencies are borrowed, to save a minute. A borrowed folder's own .pth files are not followed,
    # so the checkout stays out of reach.
    (next(tmp_path.glob("env/lib/*/site-packages")) / "borrowed.pth").write_text(site.getsitepackages()[0])
    pip = [python, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    run(*pip, source(tmp_path), cwd=tmp_path)
    assert run(python, "-c", "import crds; print(crds.__file__)", cwd=tmp_path).startswith(str(tmp_path))

    report = json.loads(run(fleetscale, "what-if", "-f", ROOT / "examples/lobby", "-o", "json", cwd=tmp_path))
    assert report["decisions"][0]["desiredReplicas"] == 6
    assert "name: fleetautoscalers.fleetscale.dev" in run(fleetscale, "crds", cwd=tmp_path)
    examples = ["-f", ROOT / "examples/compare.yaml", "--trace", ROOT / "examples/players.csv", "--peak-servers", "5"]
    assert "<style>" in run(fleetscale, "simulate", *examples, "--last", "1h", "-o", "html", cwd=tmp_path)
    await space.create(fleet(), autoscaler(buffer(3)))
    async with installed_controller(plane, tmp_path / "log", program=[fleetscale]) as controller:
        await eventually(space.replicas, 3)
        options = "--port", "0", "--controller", controller.history_url, "--kubeconfig", plane.kubeconfig
        with Process([fleetscale, "dashboard", *options], tmp_path / "out") as dashboard:
            await eventually(lambda: "Ctrl-C" in dashboard.log.read_text())
            url = re.search(r"http://\S+", dashboard.log.read_text())[0]
            for path in ("", f"fleets/{space.name}/scaler", "dashboard.css", "dashboard.js"):
                assert await answers(url + path), path
