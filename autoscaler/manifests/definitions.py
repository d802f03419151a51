"""Generates our CustomResourceDefinitions from the models."""

from pathlib import Path
from typing import Any

import crds
from autoscaler.manifests.writer import to_yaml
from crds.base import API_VERSION, Model
from crds.conditions import OBSERVED_TIME, REFRESH_SECONDS
from crds.fleetautoscaler import FleetAutoscaler, FleetAutoscalerSpec, FleetAutoscalerStatus
from crds.fleetdemand import FleetDemand, FleetDemandSpec, FleetDemandStatus
from crds.fleetpool import FleetPool, FleetPoolSpec, FleetPoolStatus
from crds.gameserverset import GameServerSet, GameServerSetSpec, GameServerSetStatus

Schema = dict[str, Any]
GENERATED = Path(crds.__file__).parent / "generated"
_GROUP, _VERSION = API_VERSION.split("/")


def structural_schema(model: type[Model]) -> Schema:
    """Returns the model's JSON Schema in the subset that Kubernetes calls structural."""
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
    if isinstance(node.get("additionalProperties"), bool) and node.pop("additionalProperties"):
        node["x-kubernetes-preserve-unknown-fields"] = True
    for key in ("items", "additionalProperties"):
        if key in node:
            node[key] = _structural(node[key], definitions)
    if "properties" in node:
        written = node["properties"]
        node["properties"] = {name: _structural(child, definitions) for name, child in written.items()}
        for name, block in node["properties"].items():
            # A block with a default factory. Its default must pass its rules as it is, so it is spelled out.
            if "$ref" in written[name] and name not in node.get("required", ()):
                fields = block["properties"]
                block["default"] = {key: field["default"] for key, field in fields.items() if "default" in field}
    first = {key: node[key] for key in ("description", "type") if key in node}
    return first | node


def _column(name: str, kind: str, path: str, *, wide: bool = False) -> Schema:
    return {"name": name, "type": kind, "jsonPath": path} | ({"priority": 1} if wide else {})


def _status_schema(status: type[Model], main_condition: str, dated: bool) -> Schema:
    """Adds a default for an object that no controller can see, and if the status is `dated`, its age."""
    schema: Schema = structural_schema(status) | {"description": "What the controller last saw and did."}
    if dated:
        schema["properties"][OBSERVED_TIME] = {
            "description": "When a controller last worked this status out.",
            "type": "string",
            "format": "date-time",
        }
        schema["properties"][REFRESH_SECONDS] = {
            "description": "How often that is renewed, if less than once a minute.",
            "type": "integer",
        }
    message = "No controller has reported on it. If that lasts, check the chart's watchNamespace and selector."
    if status is FleetDemandStatus:
        message += " A chart that is older than this CRD does not read it."
    unseen = {"type": main_condition, "status": "Unknown", "reason": "NotSeen", "message": message}
    return schema | {"default": {"conditions": [unseen]}}


def _definition(
    resource: type[Model],
    spec: type[Model],
    status: type[Model],
    *,
    short_name: str,
    main_condition: str,
    columns: list[Schema],
    scale: Schema | None = None,
    dated: bool = True,
) -> Schema:
    kind = resource.__name__
    plural = f"{kind.lower()}s"
    schema: Schema = {
        "description": resource.__doc__,
        "type": "object",
        "required": ["spec"],
        "properties": {
            "spec": structural_schema(spec) | {"description": resource.model_fields["spec"].description},
            "status": _status_schema(status, main_condition, dated),
        },
    }
    if resource.rules:
        schema["x-kubernetes-validations"] = [rule.for_schema() for rule in resource.rules]
    if dated:
        columns = [*columns, _column("Observed", "date", f".status.{OBSERVED_TIME}")]
    version = {
        "name": _VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}} | ({"scale": scale} if scale else {}),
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
    """Returns our CRDs."""
    return [
        _definition(
            FleetAutoscaler,
            FleetAutoscalerSpec,
            FleetAutoscalerStatus,
            short_name="fsa",
            main_condition="AbleToScale",
            columns=[
                _column("Target", "string", ".status.target"),
                _column("Policy", "string", ".spec.policy.type"),
                _column("Mode", "string", ".spec.mode"),
                _column("Current", "integer", ".status.currentReplicas"),
                _column("Desired", "integer", ".status.desiredReplicas"),
                _column("Waiting", "integer", ".status.waiting", wide=True),
                _column("Limited", "boolean", ".status.scalingLimited"),
                _column("State", "string", '.status.conditions[?(@.type=="AbleToScale")].reason'),
                _column("Reason", "string", ".status.reason", wide=True),
            ],
        ),
        _definition(
            GameServerSet,
            GameServerSetSpec,
            GameServerSetStatus,
            short_name="fss",
            main_condition="AbleToCreate",
            scale={
                "specReplicasPath": ".spec.replicas",
                "statusReplicasPath": ".status.replicas",
                "labelSelectorPath": ".status.selector",
            },
            columns=[
                _column("Desired", "integer", ".spec.replicas"),
                _column("Current", "integer", ".status.replicas"),
                _column("Allocated", "integer", ".status.allocatedReplicas"),
                _column("Ready", "integer", ".status.readyReplicas"),
                _column("Updated", "integer", ".status.updatedReplicas"),
                _column("Release", "string", ".status.release.phase"),
                _column("State", "string", '.status.conditions[?(@.type=="AbleToCreate")].reason'),
            ],
        ),
        _definition(
            FleetPool,
            FleetPoolSpec,
            FleetPoolStatus,
            short_name="fsp",
            main_condition="Active",
            columns=[
                _column("Autoscalers", "integer", ".status.autoscalers"),
                _column("Servers", "integer", ".status.servers"),
                _column("Max", "integer", ".spec.maxServers"),
                _column("Headroom", "integer", ".status.headroom"),
                _column("Held", "string", '.status.conditions[?(@.type=="HeadroomReady")].reason'),
                _column("Short", "string", '.status.conditions[?(@.type=="Short")].status'),
                _column("Reason", "string", ".status.reason", wide=True),
            ],
        ),
        _definition(
            FleetDemand,
            FleetDemandSpec,
            FleetDemandStatus,
            short_name="fsd",
            main_condition="Accepted",
            dated=False,
            columns=[
                _column("Autoscaler", "string", ".spec.autoscaler"),
                _column("Waiting", "integer", ".spec.waiting"),
                _column("Renewed", "date", ".spec.renewTime"),
                _column("State", "string", '.status.conditions[?(@.type=="Accepted")].reason'),
                _column("Message", "string", '.status.conditions[?(@.type=="Accepted")].message', wide=True),
            ],
        ),
    ]


def rendered() -> dict[str, str]:
    """Returns the text of each file in `generated/`, by file name."""
    header = "# Generated from the models by `make generate`. Do not edit.\n"
    return {f"{crd['metadata']['name']}.yaml": header + to_yaml([crd]) for crd in definitions()}
