"""Recognizes files that Kustomize or Helm would change before they are applied, and so can't be read as they are."""

import os
from collections.abc import Sequence
from pathlib import Path

from autoscaler.manifests.document import HAND_WRITTEN_BYTES, Document
from autoscaler.manifests.yaml_stream import read_yaml
from crds.parsing.problems import Problem

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_PLAIN_FIELDS = {"apiVersion", "kind", "metadata", "resources"}


def needs_rendering(files: Sequence[Path]) -> Problem | None:
    """Says which tool has to render the files of one `-f`, or None if they stand as they are."""
    kustomizations = [file for file in files if file.name in KUSTOMIZATIONS]
    changing = [file for file in kustomizations if not _only_lists_its_folder(file, files)]
    if changing:
        # An overlay is usually the deepest.
        file = max(changing, key=lambda file: len(file.parts))
        others = f" It is one of {len(changing)} such here; pick the one that you apply." if len(changing) > 1 else ""
        message = (
            "Kustomize changes what is applied, so the files alone would give wrong answers. "
            f"Pipe `kubectl kustomize {file.parent}` into `-f -`.{others}"
        )
        return Problem(message, file=str(file))
    for file in files:
        if file.name == "Chart.yaml" and (file.parent / "templates").is_dir():
            message = f"this is a Helm chart. Pipe `helm template {file.parent}`, with your values, into `-f -`."
            return Problem(message, file=str(file))
    return None


def _only_lists_its_folder(kustomization: Path, files: Sequence[Path]) -> bool:
    """Whether it changes nothing, names nothing beyond these files, and leaves out no manifest of its own folder."""
    resources = _plain_resources(kustomization)
    if resources is None:
        return False
    folder = Path(os.path.abspath(kustomization.parent))
    named = {Path(os.path.abspath(folder / name)) for name in resources}
    read = {Path(os.path.abspath(file)) for file in files}
    # A folder is named for the kustomization in it, which is judged by itself.
    folders = {file.parent for file in read if file.name in KUSTOMIZATIONS}
    own = (file for file in read if file.is_relative_to(folder) and file != folder / kustomization.name)
    return named <= read | folders and all(file in named or not named.isdisjoint(file.parents) for file in own)


def _plain_resources(kustomization: Path) -> list[str] | None:
    """Returns its `resources`, or None if it does more than list them or can't be read."""
    try:
        with kustomization.open("rb") as stream:
            data = stream.read(HAND_WRITTEN_BYTES)
    except OSError:
        return None
    items = list(read_yaml(data, str(kustomization)))
    body = items[0].body if len(items) == 1 and isinstance(items[0], Document) else None
    if not isinstance(body, dict) or any(value for field, value in body.items() if field not in _PLAIN_FIELDS):
        return None
    resources = body.get("resources")
    return resources if isinstance(resources, list) and all(isinstance(name, str) for name in resources) else None
