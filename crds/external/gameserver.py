"""Models the parts of an Agones GameServer that we read, and the metadata that any platform's server has.

These are msgspec structs, not pydantic models, because a cluster has tens of thousands of servers and msgspec
skips the pod template without building it.
"""

from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec

from crds.external.fleet import DEFAULT_CAPACITY
from crds.labels import REMOVED_LABELS

State = Literal[
    "", "PortAllocation", "Creating", "Starting", "Scheduled", "RequestReady", "Ready", "Reserved", "Allocated",
    "Shutdown", "Unhealthy", "Error",
]  # fmt: skip
_Amount = Annotated[int, msgspec.Meta(ge=0)]


class Struct(msgspec.Struct, rename="camel", gc=False):
    """The base of every part of a server, on any platform."""


class ServerCondition(Struct):
    type: str = ""
    status: str = ""


class OwnerReference(Struct):
    controller: bool | None = None
    uid: str = ""
    api_version: str = ""
    kind: str = ""
    name: str = ""

    @property
    def group(self) -> str:
        return self.api_version.partition("/")[0]


class ServerMetadata(Struct):
    name: str = ""
    namespace: str | None = None
    resource_version: str = ""
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: dict[str, Any] | None = None
    annotations: dict[str, Any] | None = None
    owner_references: list[OwnerReference] | None = None

    @property
    def controller(self) -> OwnerReference | None:
        return next((owner for owner in self.owner_references or () if owner.controller), None)

    @property
    def created(self) -> float:
        return self.creation_timestamp.timestamp() if self.creation_timestamp else 0.0

    @property
    def version(self) -> int:
        """Returns the resourceVersion as a number, or 0. It is etcd's revision, so an object's versions are ordered."""
        text = self.resource_version
        return int(text) if text.isdecimal() and len(text) < 30 else 0


class CounterStatus(Struct):
    count: _Amount = 0
    capacity: _Amount = DEFAULT_CAPACITY


class ListStatus(Struct):
    values: list[Any] | None = None
    capacity: _Amount = DEFAULT_CAPACITY


class PlayerStatus(Struct):
    count: int = 0
    capacity: int = 0


class ServerStatus(Struct):
    state: State = ""
    node_name: str | None = None
    counters: dict[str, CounterStatus] | None = None
    lists: dict[str, ListStatus] | None = None
    players: PlayerStatus | None = None


class StartingCounts(Struct):
    """Models the spec, whose counters and lists stay as the server started with them."""

    counters: dict[str, CounterStatus | None] | None = None
    lists: dict[str, ListStatus | None] | None = None


class GameServer(Struct):
    metadata: ServerMetadata
    api_version: str = ""
    kind: str = ""
    spec: StartingCounts | None = None
    status: ServerStatus | None = None


def salvage_metadata(body: object) -> ServerMetadata:
    """Extracts the name and owner of a server that can't be read whole, so that its fleet knows not to shrink."""
    metadata = _field(body, "metadata")
    labels = _field(metadata, "labels")
    owners = _field(metadata, "ownerReferences")
    return ServerMetadata(
        name=_text(metadata, "name") or "",
        namespace=_text(metadata, "namespace"),
        resource_version=_text(metadata, "resourceVersion") or "",
        labels={label: _text(labels, label) for label in labels} if isinstance(labels, dict) else {},
        annotations={REMOVED_LABELS: _text(_field(metadata, "annotations"), REMOVED_LABELS)},
        owner_references=_salvage_controllers(owners) if isinstance(owners, list) else [],
    )


def _salvage_controllers(owners: list[object]) -> list[OwnerReference]:
    return [
        OwnerReference(
            controller=True,
            uid=_text(owner, "uid") or "",
            api_version=_text(owner, "apiVersion") or "",
            kind=_text(owner, "kind") or "",
            name=_text(owner, "name") or "",
        )
        for owner in owners
        if _field(owner, "controller")
    ]


def _field(holder: object, key: str) -> object:
    return holder.get(key) if isinstance(holder, dict) else None


def _text(holder: object, key: str) -> str | None:
    value = _field(holder, key)
    return None if value is None or isinstance(value, dict | list) else str(value)
