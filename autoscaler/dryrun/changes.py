"""Applies `--set PATH=VALUE` to an autoscaler's spec."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from autoscaler.manifests.document import Document
from autoscaler.manifests.resources import Parsed, parse
from crds.base import FieldPath
from crds.fleetautoscaler import FleetAutoscaler
from crds.parsing.nesting import MAX_DEPTH, TOO_DEEP
from crds.parsing.problems import Problem, dotted, undotted


def with_changes(original: Parsed[FleetAutoscaler], changes: Mapping[str, object]) -> Parsed[FleetAutoscaler]:
    """Returns the autoscaler with each path under `spec` set, validated again. A value of None removes the field."""
    body = original.document.body
    for text, value in changes.items():
        path = ("spec", *undotted(text.removeprefix(".").removeprefix("spec.")))
        try:
            if len(path) > MAX_DEPTH:
                raise LookupError(TOO_DEEP)
            body = _replaced(body, path, value)
        except LookupError as error:
            return replace(original, model=None, errors=[Problem(error.args[0], dotted(path), "with --set")])
    changed = Document(body, "with --set", flaws=original.document.flaws)
    return parse(changed, FleetAutoscaler, original.namespace)


def _replaced(node: Any, path: FieldPath, value: object) -> Any:
    """Returns a copy of `node` with the value at `path` set. YAML anchors may share the original with others."""
    if not path:
        return value
    step = path[0]
    rest = path[1:]
    if isinstance(node, list):
        if not str(step).isdecimal() or int(step) >= len(node):
            raise LookupError(f"there is no entry {step} in a list of {len(node)}")
        index = int(step)
        return [*node[:index], _replaced(node[index], rest, value), *node[index + 1 :]]
    if node is not None and not isinstance(node, dict):
        raise LookupError(f"there is no field {step} inside a plain value")
    fields = dict(node or {})
    return fields | {str(step): _replaced(fields.get(str(step)), rest, value)}
