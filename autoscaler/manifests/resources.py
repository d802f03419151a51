"""Turns documents into validated resources, and passes over kinds that are not our business."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, TypeVar
from zlib import crc32

import msgspec
from pydantic import ValidationError

from autoscaler.manifests.document import Document
from autoscaler.manifests.sources import Item
from crds.base import API_VERSION, Model
from crds.external import fleet, karpenter
from crds.external.fleet import Fleet
from crds.external.gameserver import GameServer, ServerMetadata, salvage_metadata
from crds.external.node import Node
from crds.fleetautoscaler import AGONES_API_VERSION, FleetAutoscaler
from crds.fleetdemand import FleetDemand
from crds.fleetpool import FleetPool
from crds.gameserverset import GameServerSet
from crds.parsing.problems import Problem, closest, faults, shown, undotted

M = TypeVar("M", bound=Model)
S = TypeVar("S")
_API_VERSIONS = {
    "FleetAutoscaler": (API_VERSION, AGONES_API_VERSION),
    "Fleet": (fleet.API_VERSION,),
    "GameServerSet": (API_VERSION,),
    "FleetPool": (API_VERSION,),
    "FleetDemand": (API_VERSION,),
    "GameServer": (fleet.API_VERSION,),
}
_OTHER_AGONES_KINDS = ("GameServerAllocation", "GameServerAllocationPolicy")


@dataclass(frozen=True)
class Parsed(Generic[M]):
    """Holds an object as far as it could be read. `model` is None exactly when there are errors."""

    api_version: str
    kind: str
    namespace: str
    name: str
    document: Document
    model: M | None
    errors: list[Problem]
    # The model also where its only faults are those that the API server lets through.
    shape: M | None = None
    # This is the model whenever its fields have the right types, whatever else is wrong.
    typed: M | None = None

    @property
    def identity(self) -> tuple[str, str, str, str]:
        return self.api_version, self.kind, self.namespace, self.name

    @property
    def error_text(self) -> str:
        return "; ".join(map(str, self.errors))

    @cached_property
    def warnings(self) -> list[Problem]:
        """Lists what is valid but looks like a mistake. It is worked out on demand, as the controller never asks."""
        return _warnings(self.document, self.typed) if self.typed else []


@dataclass
class Manifests:
    """Holds the objects of one input, by kind."""

    autoscalers: list[Parsed[FleetAutoscaler]] = field(default_factory=list)
    fleets: list[Parsed[Fleet]] = field(default_factory=list)
    sets: list[Parsed[GameServerSet]] = field(default_factory=list)
    nodes: list[Node] = field(default_factory=list)
    servers: list[GameServer] = field(default_factory=list)
    unreadable_servers: list[ServerMetadata] = field(default_factory=list)
    # Objects of any other kind, among which a platform's adapter may find its own.
    others: list[Document] = field(default_factory=list)
    # Faults that belong to none of the rows above.
    problems: list[Problem] = field(default_factory=list)
    objects_read: int = 0
    pools: list[Parsed[FleetPool]] = field(default_factory=list)
    demands: list[Parsed[FleetDemand]] = field(default_factory=list)
    # Why the cluster's FleetDemands could not be listed, if so.
    demands_refusal: str = ""
    node_claims: list[karpenter.NodeClaim] = field(default_factory=list)
    node_pools: list[karpenter.NodePool] = field(default_factory=list)


def collect(items: Iterable[Item], default_namespace: str = "default") -> Manifests:
    """Validates the items, and sorts them by kind."""
    found = Manifests()
    for item in items:
        if isinstance(item, GameServer):
            found.objects_read += 1
            found.servers.append(item)
        elif isinstance(item, Problem):
            found.problems.append(item)
        elif isinstance(item.body, dict):
            found.objects_read += 1
            _add(found, item, default_namespace)
        elif item.body is None:
            found.problems += item.parse_problems()
        else:
            found.problems.append(item.problem((), f"expected a Kubernetes object, not {shown(item.body)}"))
    return found


def _add(found: Manifests, document: Document, default_namespace: str) -> None:
    kind = _intended_kind(document.body)
    header = document.body.get("apiVersion"), document.body.get("kind")
    if kind == "FleetAutoscaler":
        found.autoscalers.append(parse(document, FleetAutoscaler, default_namespace))
    elif kind == "Fleet":
        found.fleets.append(parse(document, Fleet, default_namespace))
    elif kind == "GameServerSet":
        found.sets.append(parse(document, GameServerSet, default_namespace))
    elif kind == "FleetPool":
        found.pools.append(parse(document, FleetPool, default_namespace))
    elif kind == "FleetDemand":
        found.demands.append(parse(document, FleetDemand, default_namespace))
    elif header == ("v1", "Node"):
        found.nodes += _converted(found, document, Node)
    elif header == (karpenter.API_VERSION, "NodeClaim"):
        found.node_claims += _converted(found, document, karpenter.NodeClaim)
    elif header == (karpenter.API_VERSION, "NodePool"):
        found.node_pools += _converted(found, document, karpenter.NodePool)
    elif kind == "GameServer":
        _add_server(found, document)
    else:
        found.others.append(document)
        # An object that this one has overwritten may have been ours.
        found.problems += [problem for problem in document.parse_problems() if problem.field == "kind"]


def _converted(found: Manifests, document: Document, struct: type[S]) -> list[S]:
    """Returns the object, or else adds its problems to `found`. One with no name is a template, and is passed over."""
    metadata = document.body.get("metadata")
    if isinstance(metadata, dict) and "generateName" in metadata and "name" not in metadata:
        return []
    converted, problems = convert(document, struct)
    found.problems += problems
    return [converted] if converted else []


def _intended_kind(body: dict[str, Any]) -> str | None:
    """Guesses which of our kinds the author meant, even where `kind` or `apiVersion` is wrong."""
    kind = body.get("kind")
    api_version = body.get("apiVersion")
    in_our_groups = not isinstance(api_version, str) or re.search("agones|fleetscale", api_version)
    if isinstance(kind, str) and not in_our_groups:
        return kind if kind == "FleetAutoscaler" else None
    if kind in _OTHER_AGONES_KINDS or (kind == "GameServerSet" and "agones" in str(api_version)):
        return None
    if meant := closest(kind if isinstance(kind, str) else "", _API_VERSIONS):
        return meant
    fields = body["spec"] if isinstance(body.get("spec"), dict) else {}
    if api_version != API_VERSION:
        return "FleetAutoscaler" if "fleetName" in fields else None
    # Our group has no other kinds, so this is one of the four.
    if "autoscaler" in fields:
        return "FleetDemand"
    if "template" in fields:
        return "GameServerSet"
    return "FleetPool" if "selector" in fields else "FleetAutoscaler"


def _header_problems(document: Document, kind: str, api_versions: tuple[str, ...]) -> list[Problem]:
    problems = document.parse_problems()
    api_version = document.body.get("apiVersion")
    wanted = " or ".join(api_versions)
    if api_version == "stable.agones.dev/v1alpha1":
        problems.append(document.problem(("apiVersion",), f"{api_version} is retired; use {wanted}"))
    elif api_version not in api_versions:
        problems.append(document.problem(("apiVersion",), f"must be {wanted}, not {shown(api_version)}"))
    if document.body.get("kind") != kind:
        problems.append(document.problem(("kind",), f"must be {kind}, not {shown(document.body.get('kind'))}"))
    return problems


def kind_of(model_type: type[Model]) -> str:
    """Returns the kind that a model stands for. Platforms share kind names, so it is not always the class's name."""
    return getattr(model_type, "KIND", model_type.__name__)


def parse(document: Document, model_type: type[M], default_namespace: str = "default") -> Parsed[M]:
    """Validates one document, whose body is a mapping, as `model_type`."""
    kind = kind_of(model_type)
    body = _with_generated_name(document.body)
    metadata = salvage_metadata(body)
    namespace = metadata.namespace or default_namespace
    if isinstance(body.get("metadata"), dict) and not metadata.namespace:
        body = body | {"metadata": body["metadata"] | {"namespace": namespace}}
    api_versions = getattr(model_type, "API_VERSIONS", None) or _API_VERSIONS[kind]
    errors = _header_problems(document, kind, api_versions)
    typed = None
    try:
        typed = model_type.model_validate(body)
    except ValidationError as error:
        for path, message in faults(error, model_type, body):
            if path not in (("apiVersion",), ("kind",)):  # Those have been reported above.
                errors.append(document.problem(path, message))
    shape = None if errors else typed
    if typed is not None:
        errors += [document.problem(undotted(field), message) for field, message in typed.faults()]
    return Parsed(
        api_version=body["apiVersion"] if isinstance(body.get("apiVersion"), str) else "",
        kind=kind,
        namespace=namespace,
        name=metadata.name,
        document=document,
        model=None if errors else typed,
        errors=errors,
        shape=shape,
        typed=typed,
    )


def _with_generated_name(body: dict[str, Any]) -> dict[str, Any]:
    """Gives an object with only a generateName a name, as `kubectl create` would."""
    metadata = body.get("metadata")
    if not isinstance(metadata, dict) or metadata.get("name") or not isinstance(metadata.get("generateName"), str):
        return body
    suffix = f"{crc32(ascii(body).encode()):08x}"[:5]
    return body | {"metadata": metadata | {"name": metadata["generateName"][:58] + suffix}}


def _warnings(document: Document, resource: Model) -> list[Problem]:
    warnings = [
        document.problem((*path, *undotted(name)), message)
        for path, model in resource.walk()
        for name, message in model.cautions()
    ]
    if isinstance(resource, FleetAutoscaler):
        message = f"Agones does not have this field; it takes effect only with apiVersion {API_VERSION}"
        warnings += [document.problem(path, message) for path in resource.fields_unknown_to_its_group()]
    return warnings


def convert(document: Document, struct: type[S]) -> tuple[S | None, list[Problem]]:
    """Returns the document as a msgspec struct, or else None and what is wrong with it."""
    try:
        return msgspec.convert(document.body, struct), []
    except msgspec.ValidationError as error:
        message, _, path = str(error).partition(" - at `$")
        return None, [document.problem(undotted(path.rstrip("`")), message)]
    except UnicodeError:
        return None, [document.problem((), "holds half of a surrogate pair, which is not text")]


def _add_server(found: Manifests, document: Document) -> None:
    server, problems = convert(document, GameServer)
    problems += _header_problems(document, "GameServer", _API_VERSIONS["GameServer"])
    if problems:
        found.problems += problems
        found.unreadable_servers.append(salvage_metadata(document.body))
    elif server and server.metadata.name:  # With only a generateName it is a template for a server, not a server.
        found.servers.append(server)
