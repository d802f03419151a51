"""Generates our CustomResourceDefinitions from the models. `make generate` runs this module."""

from pathlib import Path
from typing import Any

import yaml

from crds.base import API_VERSION, Model
from crds.fleetautoscaler import FleetAutoscaler, FleetAutoscalerSpec, FleetAutoscalerStatus

Schema = dict[str, Any]
GENERATED = Path(__file__).parent / "generated"
_GROUP, _VERSION = API_VERSION.split("/")


def structural_schema(model: type[Model]) -> Schema:
    """The model's JSON Schema in the subset that Kubernetes calls structural."""
    schema = model.model_json_schema()
    return _structural(schema, schema.pop("$defs", {}))


def _structural(node: Schema, definitions: dict[str, Schema]) -> Schema:
    node = {key: value for key, value in node.items() if key != "title" and value is not None}
    if "anyOf" in node:
        (present,) = (option for option in node.pop("anyOf") if option != {"type": "null"})
        return _structural(present | node, definitions)
    if "$ref" in node:
        return _structural(definitions[node.pop("$ref").rpartition("/")[2]] | node, definitions)
    if "const" in node:
        node["enum"] = [node.pop("const")]
    if node.get("maximum", 0) > 2**53:  # The API server holds bounds as floats, which would round this one.
        del node["maximum"]
        node["format"] = "int64"
    if node.get("additionalProperties") is False:
        del node["additionalProperties"]
    for key in ("items", "additionalProperties"):
        if key in node:
            node[key] = _structural(node[key], definitions)
    if "properties" in node:
        required = node.get("required", ())
        node["properties"] = {
            # A block with a default factory defaults to {}, which the API server then fills in.
            name: _structural(child, definitions)
            | ({"default": {}} if "$ref" in child and name not in required else {})
            for name, child in node["properties"].items()
        }
    first = {key: node[key] for key in ("description", "type") if key in node}
    return first | node


def _column(name: str, kind: str, path: str, *, wide: bool = False) -> Schema:
    return {"name": name, "type": kind, "jsonPath": path} | ({"priority": 1} if wide else {})


def _definition(
    resource: type[Model],
    spec: type[Model],
    status: type[Model],
    *,
    short_name: str,
    columns: list[Schema],
) -> Schema:
    kind = resource.__name__
    plural = f"{kind.lower()}s"
    schema = {
        "description": resource.__doc__,
        "type": "object",
        "required": ["spec"],
        "properties": {
            "spec": structural_schema(spec) | {"description": resource.model_fields["spec"].description},
            "status": structural_schema(status) | {"description": "What the controller last saw and did."},
        },
    }
    version = {
        "name": _VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [*columns, _column("Age", "date", ".metadata.creationTimestamp")],
        "schema": {"openAPIV3Schema": schema},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{_GROUP}"},
        "spec": {
            "group": _GROUP,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural, "singular": kind.lower(), "shortNames": [short_name]},
            "versions": [version],
        },
    }


def definitions() -> list[Schema]:
    return [
        _definition(
            FleetAutoscaler,
            FleetAutoscalerSpec,
            FleetAutoscalerStatus,
            short_name="fsa",
            columns=[
                _column("Target", "string", ".status.target"),
                _column("Policy", "string", ".spec.policy.type"),
                _column("Mode", "string", ".spec.mode"),
                _column("Current", "integer", ".status.currentReplicas"),
                _column("Desired", "integer", ".status.desiredReplicas"),
                _column("Limited", "boolean", ".status.scalingLimited"),
                _column("State", "string", '.status.conditions[?(@.type=="AbleToScale")].reason'),
                _column("Reason", "string", ".status.reason", wide=True),
            ],
        )
    ]


class _PlainDumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def rendered() -> dict[str, str]:
    """The text of each file in `generated/`, by file name."""
    header = "# Generated from the models by `make generate`. Do not edit.\n"
    return {
        f"{crd['metadata']['name']}.yaml": header + yaml.dump(crd, Dumper=_PlainDumper, sort_keys=False, width=110)
        for crd in definitions()
    }


if __name__ == "__main__":
    for file_name, text in rendered().items():
        (GENERATED / file_name).write_text(text, encoding="utf-8")
