"""Defines the interface of a platform: its kinds of object, what it can do, and how it is told which servers go."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from autoscaler.kube.resources import PODS, Resource
from autoscaler.manifests.resources import kind_of
from autoscaler.platforms.rbac import Switch
from crds.base import Model
from crds.external.child_sets import ChildSetObject
from crds.external.gameserver import ServerMetadata
from crds.fleetautoscaler import TargetId
from crds.labels import DRAINING_LABEL, RESTORE
from policies.servers import UNREADABLE, Server, Standing
from policies.snapshot import WorkloadSnapshot
from policies.targets import Target, Workload

Json = dict[str, Any]


@dataclass(frozen=True, eq=False)
class ServerKind:
    """Describes the objects that are a platform's servers.

    `owner` and `read` also take the namespace of an object that names none.
    """

    resource: Resource
    kind: str
    struct: type[Any]
    owner: Callable[[ServerMetadata, str], TargetId | None]
    # Returns None for an object that does not count as a server, such as a Job's pod.
    read: Callable[[Any, str], Server | None]
    selector: str = ""
    # Whether we cordon and remove these servers one by one.
    can_cordon: bool = False
    # The labels that a cordon takes off, unless `retire.removeLabels` names others.
    matchmaker_labels: tuple[str, ...] = ()
    # Whether matchmakers pass over a server that has the draining label, so that a cordon adds that label.
    heeds_draining_label: bool = False
    # Whether its allocator can lose sight of a free server, until that changes.
    may_be_overlooked: bool = False
    # The patch upon which the platform deletes a server. Where there is none, we delete the server.
    removal_patch: Json | None = None

    @cached_property
    def are_plain_pods(self) -> bool:
        """Whether no game platform stands behind them, to keep them from eviction or to assign host ports."""
        return self.resource == PODS

    def unreadable(self, metadata: ServerMetadata, default_namespace: str = "default") -> Server:
        """Returns the record of a server that can't be read, which counts as in use."""
        return Server(metadata.name, UNREADABLE, self.owner(metadata, default_namespace), version=metadata.version)


class ChildSetKind(NamedTuple):
    """Describes the objects between a workload and its servers, such as a Deployment's ReplicaSets."""

    resource: Resource
    kind: str
    # If true, it is found by its workload's name. Otherwise it is found by the labels of the workload's servers.
    namesake: bool = False
    struct: type[ChildSetObject] = ChildSetObject
    # Takes a set's name, and returns the revision of its servers. It is None if a set has servers of any revision.
    revision_of: Callable[[str], str] | None = None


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
    # Whether raising `replicas` can push a server out, so that growth has to read the target first.
    growth_can_remove = False

    def field_patch(self, value: str | None) -> Json:
        """Returns the patch that sets the platform's own field on a server."""
        return {}

    def fence(self, server: Server) -> Json:
        saved = msgspec.json.encode(server.standing.original).decode()
        return self._patch(label="true", saved=saved, value=self.mark)

    def fence_and_probe(self, server: Server) -> list[Write]:
        """Returns the writes that fence the last victim, and clear a field of it that the controller puts back.

        The controller sees changes in order. So when the field is back, its cache shows every fence.
        """
        raise NotImplementedError

    def unfence(self, server: Server) -> Json:
        return self._patch(label=None, saved=None, value=server.standing.original)

    def commit(self, body: Json, victims: Sequence[Server], replicas: int, holes: Collection[int] = ()) -> Json | None:
        """Returns one patch that names the victims and lowers replicas, or None if only replicas has to change."""
        return None

    def grow(self, body: Json, replicas: int, holes: Collection[int], fenced: Collection[int]) -> Json | None:
        """Returns the patch that raises replicas, or None if only replicas has to change.

        `holes` are unused ordinals that have to be reserved, and `fenced` are the ordinals of fenced servers.
        """
        return None

    def unfinished(self, body: Json) -> bool:
        """Whether the target still has something on it that a commit wrote and that we must remove."""
        return False

    def finish(self, body: Json, snapshot: WorkloadSnapshot, *, for_good: bool = True) -> Json | None:
        """Returns the patch that removes what commits left on the target, as far as that is safe now.

        `for_good` means that no autoscaler will resize the target again.
        """
        return None

    def standing(self, metadata: ServerMetadata, written: str | None) -> Standing:
        """Reads whether a server is fenced, and what the platform's field held before the fence.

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

    def _patch(self, *, label: str | None, saved: str | None, value: str | None) -> Json:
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


class Watch(NamedTuple):
    """Names a cache that must be fresh before a target is acted on."""

    source: "Platform | ServerKind | ChildSetKind | Resource"
    # The HTTP statuses with which the watch may be refused, and the target still be used.
    tolerates: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Platform:
    """Describes one kind of target: how to read it, how its servers go, and what the controller needs for that."""

    resource: Resource
    model: type[Model]
    read: Callable[[Any], Target]
    servers: ServerKind
    # The chart's values that grant its permissions.
    switches: tuple[Switch, ...]
    # The label that holds the target's name on each of its servers. It is empty if the target has a selector instead.
    member_label: str = ""
    # It is None for a platform that can't be told which servers to remove, and where we remove them ourselves.
    hand_off: HandOff | None = None
    child_sets: ChildSetKind | None = None
    # Sets that only tell its revisions apart. They are watched only while `retire.oldRevisions` needs them.
    revision_sets: ChildSetKind | None = None
    # The platform's own autoscalers, where we watch them. They can be rivals, and can ask our webhook.
    native_autoscalers: Resource | None = None
    # Whether we watch every kind that usually sizes it, and so can tell that nothing does.
    sees_other_autoscalers: bool = False
    # Whether our controller runs its servers, with or without an autoscaler. The target is then an object of ours:
    # it is in a shard, and has our status and our Events.
    is_managed_by_us: bool = False
    # Whether its controller lowers `replicas` by itself for a server that is marked Kill.
    shrinks_for_kill: bool = False
    # Whether its status counts Allocated and Reserved servers, as a Fleet's does.
    status_shows_use: bool = False
    # Whether its CRD requires `replicas`, so that a manifest can't leave that to the autoscaler.
    requires_replicas: bool = False

    @cached_property
    def group(self) -> str:
        return self.resource.api_version.partition("/")[0]

    @cached_property
    def kind(self) -> str:
        return kind_of(self.model)

    def target_id(self, namespace: str, name: str) -> TargetId:
        return TargetId(self.group, self.kind, namespace, name)

    def servers_of(self, target: Target) -> ServerKind:
        return self.servers

    def switch_for(self, target: Target | None) -> Switch:
        return self.switches[0]

    def watches(self, target: Target | None) -> tuple[Watch, ...]:
        """Returns the caches that a target needs. `target` is None if it is missing or can't be read."""
        return self._watches

    @cached_property
    def _watches(self) -> tuple[Watch, ...]:
        watches = [Watch(self), Watch(self.servers)]
        if self.child_sets:
            # Growth can do without them. A scale-down reads them directly, and reports a refusal then.
            watches.append(Watch(self.child_sets, tolerates=(403, 404)))
        if self.native_autoscalers:
            # There is no rival where its kind is not installed.
            watches.append(Watch(self.native_autoscalers, tolerates=(404,)))
        return tuple(watches)

    def creators(self, target: Target) -> list[tuple[str, str, str, str]]:
        """Returns the objects that get an Event when a server can't be created, as group, kind, name and uid.

        The uid is empty where it is not known. A Fleet's sets and ours get no such Events.
        """
        if not isinstance(target, Workload):
            return []
        if self.child_sets is None:
            return [(self.group, self.kind, target.id.name, target.uid)]
        group = self.child_sets.resource.api_version.partition("/")[0]
        return [(group, self.child_sets.kind, child.name, "") for child in target.child_sets if child.replicas]
