"""Defines the parts of a platform's adapter: its kinds of object, and how it hands servers over for removal."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from autoscaler.kube.resources import Resource
from autoscaler.manifests.resources import kind_of
from crds.base import Model
from crds.external.gameserver import ServerMetadata
from crds.fleetautoscaler import TargetId
from crds.labels import DRAINING_LABEL, RESTORE
from policies.servers import UNREADABLE, Server, Standing
from policies.snapshot import Target, WorkloadSnapshot

Json = dict[str, Any]


@dataclass(frozen=True, eq=False)
class ServerKind:
    """Describes the objects that are a platform's servers. `owner` and `read` also take a default namespace."""

    resource: Resource
    kind: str
    struct: type[Any]
    owner: Callable[[ServerMetadata, str], TargetId | None]
    # Returns None for an object that does not count as a server, such as a Job's pod.
    read: Callable[[Any, str], Server | None]
    selector: str = ""

    def unreadable(self, metadata: ServerMetadata, default_namespace: str = "default") -> Server:
        return Server(metadata.name, UNREADABLE, self.owner(metadata, default_namespace), version=metadata.version)


class ChildSetKind(NamedTuple):
    """Describes the objects between a workload and its servers, such as a Deployment's ReplicaSets."""

    resource: Resource
    kind: str
    # If true, it is found by its workload's name. Otherwise it is found by the labels of the workload's servers.
    namesake: bool = False


class Write(NamedTuple):
    """Describes one patch of a server."""

    patch: Json
    subresource: str | None = None
    strategic: bool = False


class HandOff:
    """Builds the merge patches that make another controller remove the servers that we chose, the victims.

    First each victim gets a fence: a patch that takes it out of matchmaking, and saves the value that it overwrites, so
    that any process can undo it. Then the commit, a patch of the workload, lowers `replicas`.
    """

    # How long to wait before the commit for the controller's cache to show the fences, when that can't be probed.
    settle_seconds = 0.0
    # What a fence writes to the platform's own field, if it has one.
    mark: str | None = None
    # Whether a commit puts something on the target that we must take away again.
    leaves_traces = False

    def field_patch(self, value: str | None) -> Json:
        return {}

    def fence(self, server: Server) -> Json:
        return self._patch("true", msgspec.json.encode(server.standing.original).decode(), self.mark)

    def fence_and_probe(self, server: Server) -> list[Write]:
        """Return the writes that fence the last victim, and clear a field of it that the controller puts back.

        The controller sees changes in order. So when the field is back, its cache shows every fence.
        """
        raise NotImplementedError

    def unfence(self, server: Server) -> Json:
        return self._patch(None, None, server.standing.original)

    def commit(self, body: Json, victims: Sequence[Server], replicas: int, holes: Collection[int] = ()) -> Json | None:
        """Return one patch that names the victims and lowers replicas, or None if only replicas has to change."""
        return None

    def grow(self, body: Json, replicas: int, holes: Collection[int], fenced: Collection[int]) -> Json | None:
        """Return the patch that raises replicas, or None if only replicas has to change.

        `holes` are unused ordinals that have to be reserved, and `fenced` are the ordinals of fenced servers.
        """
        return None

    def unfinished(self, body: Json) -> bool:
        """Say whether the target still has something on it that a commit wrote and that we must remove."""
        return False

    def finish(self, body: Json, snapshot: WorkloadSnapshot, *, for_good: bool = True) -> Json | None:
        """Return the patch that removes what commits left on the target, as far as that is safe now.

        `for_good` means that no autoscaler will resize the target again.
        """
        return None

    def standing(self, metadata: ServerMetadata, written: str | None) -> Standing:
        """Read whether a server is fenced, and what the platform's field held before the fence.

        `written` is the field's present value. If somebody has overwritten our mark, their value counts as the
        original.
        """
        saved = (metadata.annotations or {}).get(RESTORE)
        if saved is None:
            return Standing(original=written)
        if written != self.mark:
            return Standing(fenced=True, original=written)
        try:
            original = msgspec.json.decode(str(saved), type=str | None)
        except (msgspec.DecodeError, UnicodeError):
            original = None
        return Standing(fenced=True, fence_holds=DRAINING_LABEL in (metadata.labels or {}), original=original)

    def _patch(self, label: str | None, saved: str | None, value: str | None) -> Json:
        patch = self.field_patch(value)
        annotations = patch.get("metadata", {}).get("annotations", {}) | {RESTORE: saved}
        return patch | {"metadata": {"labels": {DRAINING_LABEL: label}, "annotations": annotations}}


class ByCost(HandOff):
    """Hands victims over by giving them the lowest deletion cost that the platform's annotation can hold."""

    settle_seconds = 1.0

    def __init__(self, annotation: str, lowest: int) -> None:
        self._annotation = annotation
        self.mark = str(lowest)

    def field_patch(self, value: str | None) -> Json:
        return {"metadata": {"annotations": {self._annotation: value}}}


@dataclass(frozen=True, eq=False)
class Platform:
    resource: Resource
    model: type[Model]
    read: Callable[[Any], Target]
    # The label that holds the target's name on each of its servers. It is empty if the target has a selector instead.
    member_label: str
    servers: ServerKind
    # It is None for a platform that can't be told which servers to remove, and for our own set.
    hand_off: HandOff | None = None
    child_sets: ChildSetKind | None = None

    @property
    def kind(self) -> str:
        return kind_of(self.model)

    def target_id(self, namespace: str, name: str) -> TargetId:
        return TargetId(self.resource.api_version.partition("/")[0], self.kind, namespace, name)
