"""Finds the workloads, servers and child sets of every platform among the objects that `collect` has passed over."""

from collections.abc import Collection
from typing import Any
from unicodedata import normalize

from autoscaler.manifests.document import Document
from autoscaler.manifests.resources import Parsed, convert, parse
from autoscaler.platforms.adapter import ChildSetKind, Platform, ServerKind
from autoscaler.platforms.agones import AGONES_SERVERS
from autoscaler.platforms.child_sets import read_child_set
from autoscaler.platforms.registry import PLATFORMS, SERVER_KINDS, WORKLOAD_PLATFORMS, platform_of
from crds.external.gameserver import salvage_metadata
from crds.fleetautoscaler import TargetId
from crds.parsing.problems import Problem, closest, shown
from policies.servers import Server
from policies.targets import ChildSet


def _group(api_version: object) -> str:
    return str(api_version).rpartition("/")[0]


def _header(kind: Platform | ServerKind | ChildSetKind) -> tuple[str, str]:
    return _group(kind.resource.api_version), kind.kind


_WORKLOADS = {_header(platform): platform for platform in WORKLOAD_PLATFORMS}
# `collect` has read Agones's.
_SERVERS = [(_header(kind), kind) for kind in SERVER_KINDS if kind is not AGONES_SERVERS]
_CHILD_SETS = {
    _header(kind): kind
    for platform in PLATFORMS.values()
    for kind in (platform.child_sets, platform.revision_sets)
    if kind is not None
}
_KNOWN_HEADERS = [*_WORKLOADS, *map(_header, SERVER_KINDS)]


def is_bystander(target: TargetId, autoscaled: Collection[TargetId]) -> bool:
    """Whether a target is a workload of plain pods with no autoscaler, which may have nothing to do with games."""
    return platform_of(target).servers.are_plain_pods and target not in autoscaled


class Workloads:
    """Collects what the documents given to `add` hold. Faults in a bystander's objects are not reported."""

    def __init__(self, autoscaled: Collection[TargetId], default_namespace: str) -> None:
        self._autoscaled = autoscaled
        self._default_namespace = default_namespace
        self.targets: dict[Platform, list[Parsed[Any]]] = {}
        self.servers: dict[tuple[TargetId, str], Server] = {}
        self.child_sets: dict[TargetId, dict[str, ChildSet]] = {}
        self.problems: list[Problem] = []

    def add(self, document: Document) -> None:
        group = _group(document.body.get("apiVersion"))
        kind = str(document.body.get("kind"))
        intended = group, _intended_kind(group, kind)
        if intended in _WORKLOADS:
            self._add_target(document, _WORKLOADS[intended])
        if (group, kind) in _CHILD_SETS:
            self._add_child_set(document, _CHILD_SETS[group, kind])
        for header, server_kind in _SERVERS:
            if header == intended:
                self._add_server(document, server_kind)

    def _add_target(self, document: Document, platform: Platform) -> None:
        parsed = parse(document, platform.model, self._default_namespace)
        if parsed.model or not is_bystander(platform.target_id(parsed.namespace, parsed.name), self._autoscaled):
            self.targets.setdefault(platform, []).append(parsed)

    def _add_child_set(self, document: Document, kind: ChildSetKind) -> None:
        struct, problems = convert(document, kind.struct)
        child = read_child_set(struct, self._default_namespace) if struct else None
        if child:
            self.child_sets.setdefault(child.owner, {})[child.name] = child
            return
        controller = salvage_metadata(document.body).controller
        if controller and any(target.name == controller.name for target in self._autoscaled):
            self.problems += problems

    def _add_server(self, document: Document, kind: ServerKind) -> None:
        struct, problems = convert(document, kind.struct)
        problems += document.parse_problems()
        written_kind = document.body.get("kind")
        if written_kind != kind.kind:
            problems.append(document.problem(("kind",), f"must be {kind.kind}, not {shown(written_kind)}"))
        if problems:
            server: Server | None = kind.unreadable(salvage_metadata(document.body), self._default_namespace)
        else:
            server = kind.read(struct, self._default_namespace)
        if server and server.owner and (server.name or problems):
            self.servers[server.owner, server.name] = server
            if not is_bystander(server.owner, self._autoscaled):
                self.problems += problems


def _intended_kind(group: str, kind: str) -> str:
    """Returns the kind that was meant, or "", so that a misspelt one is reported and not skipped."""
    kinds = [known for known_group, known in _KNOWN_HEADERS if known_group == group]
    if kind in kinds:
        return kind
    return closest(normalize("NFKC", kind), kinds) or ""
