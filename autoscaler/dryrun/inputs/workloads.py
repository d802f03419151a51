"""Finds other platforms' workloads, and every server that is not Agones's, among the objects of the input."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any
from unicodedata import normalize

from autoscaler.manifests.document import Document
from autoscaler.manifests.resources import Parsed, convert, parse
from autoscaler.platforms.adapter import ChildSetKind, Platform, ServerKind
from autoscaler.platforms.agones import AGONES_SERVERS, FLEET_SETS
from autoscaler.platforms.child_sets import read_child_set
from autoscaler.platforms.registry import SERVER_KINDS, WORKLOAD_PLATFORMS, platform_of
from crds.external.child_sets import ChildSetObject, FleetSetObject
from crds.external.gameserver import salvage_metadata
from crds.fleetautoscaler import TargetId
from crds.parsing.problems import Problem, closest, shown
from policies.servers import Server
from policies.snapshot import ChildSet

_KINDS: list[Platform | ServerKind] = [*WORKLOAD_PLATFORMS, *SERVER_KINDS]


@dataclass
class Found:
    targets: dict[Platform, list[Parsed[Any]]] = field(default_factory=dict)
    servers: dict[tuple[TargetId, str], Server] = field(default_factory=dict)
    child_sets: dict[TargetId, dict[str, ChildSet]] = field(default_factory=dict)
    problems: list[Problem] = field(default_factory=list)


def _group(api_version: object) -> str:
    return str(api_version).rpartition("/")[0]


def _header(document: Document) -> tuple[str, str | None]:
    """Returns a document's group and the kind that was meant, so that a misspelt kind is reported and not skipped."""
    group, kind = _group(document.body.get("apiVersion")), str(document.body.get("kind"))
    kinds = [each.kind for each in _KINDS if _group(each.resource.api_version) == group]
    return group, kind if kind in kinds else closest(normalize("NFKC", kind), kinds)


def is_bystander(target: TargetId, autoscaled: Collection[TargetId]) -> bool:
    """Whether a target is a Deployment or CloneSet with no autoscaler, which may have nothing to do with games."""
    return platform_of(target).servers.are_plain_pods and target not in autoscaled


def find_workloads(documents: list[Document], autoscaled: Collection[TargetId], default_namespace: str) -> Found:
    found = Found()
    for document in documents:
        header = _header(document)
        for platform in WORKLOAD_PLATFORMS:
            if header == platform.target_id("", "")[:2]:
                parsed = parse(document, platform.model, default_namespace)
                if parsed.model or not is_bystander(platform.target_id(parsed.namespace, parsed.name), autoscaled):
                    found.targets.setdefault(platform, []).append(parsed)
            if (child := platform.child_sets) and _is_a(document, child):
                _add_child_set(found, document, ChildSetObject, autoscaled, default_namespace)
        if _is_a(document, ChildSetKind(FLEET_SETS, "GameServerSet")):
            _add_child_set(found, document, FleetSetObject, autoscaled, default_namespace)
        for kind in SERVER_KINDS:
            if kind is not AGONES_SERVERS and header == (_group(kind.resource.api_version), kind.kind):
                _add_server(found, document, kind, autoscaled, default_namespace)
    return found


def _is_a(document: Document, kind: ChildSetKind) -> bool:
    body = document.body
    return (_group(body.get("apiVersion")), body.get("kind")) == (_group(kind.resource.api_version), kind.kind)


def _add_child_set(
    found: Found,
    document: Document,
    model: type[ChildSetObject],
    autoscaled: Collection[TargetId],
    default_namespace: str,
) -> None:
    struct, problems = convert(document, model)
    if struct and (child := read_child_set(struct, default_namespace)):
        found.child_sets.setdefault(child.owner, {})[child.name] = child
    elif controller := salvage_metadata(document.body).controller:
        found.problems += problems if any(each.name == controller.name for each in autoscaled) else []


def _add_server(
    found: Found, document: Document, kind: ServerKind, autoscaled: Collection[TargetId], default_namespace: str
) -> None:
    struct, problems = convert(document, kind.struct)
    problems += document.parse_problems()
    if (written := document.body.get("kind")) != kind.kind:
        problems.append(document.problem(("kind",), f"must be {kind.kind}, not {shown(written)}"))
    if problems:
        server: Server | None = kind.unreadable(salvage_metadata(document.body), default_namespace)
    else:
        server = kind.read(struct, default_namespace)
    if server and server.owner and (server.name or problems):
        found.servers[server.owner, server.name] = server
        found.problems += [] if is_bystander(server.owner, autoscaled) else problems
