"""What an adapter consists of."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import msgspec

from autoscaler.kube.resources import Resource
from crds.base import Model
from crds.external.gameserver import ServerMetadata
from crds.fleetautoscaler import TargetId
from crds.labels import DRAINING_LABEL, RESTORE
from crds.manifests.resources import kind_of
from policies.servers import UNREADABLE, Server, Standing
from policies.snapshot import Target, WorkloadSnapshot

Json = dict[str, Any]


@dataclass(frozen=True, eq=False)
class ServerKind:
    """The objects that stand for a platform's servers. Each function also takes a default namespace."""

    resource: Resource
    kind: str
    struct: type[Any]
    owner: Callable[[ServerMetadata, str], TargetId | None]
    # None for an object that is no server of ours to count, such as a Job's pod.
    read: Callable[[Any, str], Server | None]
    selector: str = ""

    def unreadable(self, metadata: ServerMetadata, default_namespace: str = "default") -> Server:
        return Server(metadata.name, UNREADABLE, self.owner(metadata, default_namespace), version=metadata.version)


class ChildSetKind(NamedTuple):
    """The objects through which a platform's workloads run their servers."""

    resource: Resource
    kind: str
    # It has its workload's name. Otherwise it has the labels that select the workload's servers.
    namesake: bool = False


class Write(NamedTuple):
    """One patch of a server."""

    patch: Json
    subresource: str | None = None
    strategic: bool = False


class HandOff:
    """The writes that make another controller remove our victims. Each is a merge patch.

    A fence takes a server out of matchmaking, and carries what it overwrote. So whoever finds one can undo it.
    """

    # Between the last fence and the commit, where the controller's cache must show the fences and can't be probed.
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
        """Fences the last victim, and clears a field of it that the controller puts back.

        The controller sees changes in order. So when the field is back, its cache shows every fence.
        """
        raise NotImplementedError

    def unfence(self, server: Server) -> Json:
        return self._patch(None, None, server.standing.original)

    def commit(self, body: Json, victims: Sequence[Server], replicas: int, holes: Collection[int] = ()) -> Json | None:
        """One patch that names the victims and lowers replicas. None if there is only replicas to lower."""
        return None

    def grow(self, body: Json, replicas: int, holes: Collection[int], fenced: Collection[int]) -> Json | None:
        """The patch that raises replicas, if more than that has to change. `holes` and `fenced` are ordinals."""
        return None

    def unfinished(self, body: Json) -> bool:
        """Whether the target still holds something of ours."""
        return False

    def finish(self, body: Json, snapshot: WorkloadSnapshot, *, for_good: bool = True) -> Json | None:
        """The patch that takes away what can go now. `for_good` means that no autoscaler will resize it again."""
        return None

    def standing(self, metadata: ServerMetadata, written: str | None) -> Standing:
        """From the field as it is `written`. A value that somebody put over our mark is theirs, and stays."""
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
    """Gives the victims the lowest cost that the platform's annotation can hold."""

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
    # Its servers have this label, with the target's name. Empty where the target has a selector instead.
    member_label: str
    servers: ServerKind
    # None where no other controller takes our victims.
    hand_off: HandOff | None = None
    child_sets: ChildSetKind | None = None

    @property
    def kind(self) -> str:
        return kind_of(self.model)

    def target_id(self, namespace: str, name: str) -> TargetId:
        return TargetId(self.resource.api_version.partition("/")[0], self.kind, namespace, name)
