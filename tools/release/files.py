"""Builds a release's wheel, chart, plain manifest and checksums."""

import asyncio
import hashlib
import json
import subprocess
import sys
from pathlib import Path

import yaml

from tools.generate import manifest
from tools.release.plan import CHECKSUMS, MANIFEST, Release, ReleaseError
from tools.release.programs import run


def build_wheel(source: Path, output: Path) -> None:
    # Without isolation, the backend is the one that constraints.txt pins.
    run("build the wheel", sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", output, source)


def package_chart(release: Release, helm: Path, source: Path, output: Path) -> None:
    """Packages the chart with the release's image as its default. This edits the chart in `source`."""
    chart = source / "deploy/helm/fleetscale"
    values = chart / "values.yaml"
    text = with_repository(values.read_text(encoding="utf-8"), release.image_repository)
    values.write_text(text, encoding="utf-8")
    versions = [f"--version={release.version.semver}", f"--app-version={release.version.semver}"]
    run("package the chart", helm, "package", chart, *versions, "--destination", output)


def with_repository(values: str, repository: str) -> str:
    """Sets image.repository in the text of values.yaml, and keep the comments, which `helm show values` prints."""
    node = _child(_child(yaml.compose(values), "image"), "repository")
    before = values[: node.start_mark.index].rstrip(" ")
    after = values[node.end_mark.index :]
    return f"{before} {json.dumps(repository)}{after}"


def _child(node: yaml.Node | None, key: str) -> yaml.Node:
    children: dict[str, yaml.Node] = {}
    if isinstance(node, yaml.MappingNode):
        children = {name.value: child for name, child in node.value}
    if key not in children:
        raise ReleaseError("the chart's values.yaml has no image.repository")
    return children[key]


def write_manifest(release: Release, output: Path) -> None:
    header = f"# fleetscale {release.version.semver}: the Helm chart with its default values.\n"
    try:
        text = asyncio.run(manifest(output / release.chart_file, header, release.image_repository))
    except subprocess.CalledProcessError as error:
        raise ReleaseError(f"can't render the packaged chart: {error.stderr.strip()}") from None
    (output / MANIFEST).write_text(text, encoding="utf-8")


def write_checksums(release: Release, output: Path) -> None:
    """Writes the file that `sha256sum --check` reads."""
    lines = []
    for name in release.files:
        with open(output / name, "rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        lines.append(f"{digest}  {name}\n")
    (output / CHECKSUMS).write_text("".join(lines), encoding="utf-8")
