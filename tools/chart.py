"""Renders the Helm chart, with the real helm."""

import asyncio
import json
import subprocess
from pathlib import Path
from typing import Any

from autoscaler.sandbox.binaries import HELM, install

ROOT = Path(__file__).parents[1]
CHART = ROOT / "deploy/helm/fleetscale"
# The chart names no image. This is the name of one that was built on the node itself.
LOCAL_REPOSITORY = "fleetscale"


async def helm(*arguments: str | Path, values: dict[str, Any] | None = None) -> str:
    """Runs helm and return its output. Raises CalledProcessError, with helm's message as its `stderr`."""
    command = [await install(HELM) / "helm", *arguments, "--values", "-"]
    done = await asyncio.to_thread(
        subprocess.run, command, input=json.dumps(values or {}), capture_output=True, text=True, check=True
    )
    return done.stdout


async def render(
    namespace: str, values: dict[str, Any] | None = None, *, chart: Path = CHART, release: str = "fleetscale"
) -> str:
    """Returns the chart's manifests for these values, without the CRDs. The image is a local one by default."""
    values = dict(values or {})
    values["image"] = {"repository": LOCAL_REPOSITORY} | values.get("image", {})
    return await helm("template", release, chart, "--namespace", namespace, "--kube-version", "1.34.0", values=values)
