"""Models the parts of an Agones GameServer that we read.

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


class _Part(msgspec.Struct, rename="camel", gc=False):
    pass


class OwnerReference(_Part):
    controller: bool | None = None
    uid: str = ""
    api_version: str = ""
    kind: str = ""
    name: str = ""


class ServerMetadata(_Part):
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


class CounterStatus(_Part):
    count: _Amount = 0
    capacity: _Amount = DEFAULT_CAPACITY


class ListStatus(_Part):
    values: list[Any] | None = None
    capacity: _Amount = DEFAULT_CAPACITY


class PlayerStatus(_Part):
    count: int = 0
    capacity: int = 0


class ServerStatus(_Part):
    state: State = ""
    node_name: str | None = None
    counters: dict[str, CounterStatus] | None = None
    lists: dict[str, ListStatus] | None = None
    players: PlayerStatus | None = None


class StartingCounts(_Part):
    """Models the spec, whose counters and lists stay as the server started with them."""

    counters: dict[str, CounterStatus | None] | None = None
    lists: dict[str, ListStatus | None] | None = None


class GameServer(_Part):
    metadata: ServerMetadata
    api_version: str = ""
    kind: str = ""
    spec: StartingCounts | None = None
    status: ServerStatus | None = None


def salvage_metadata(body: object) -> ServerMetadata:
    """Extracts the name and owner of a server that can't be read whole, so that its fleet knows not to shrink."""

    def text(holder: object, key: str) -> str | None:
        value = holder.get(key) if isinstance(holder, dict) else None
        return None if value is None or isinstance(value, dict | list) else str(value)

    metadata = body.get("metadata") if isinstance(body, dict) else None
    labels = metadata.get("labels") if isinstance(metadata, dict) else None
    annotations = metadata.get("annotations") if isinstance(metadata, dict) else None
    owners = metadata.get("ownerReferences") if isinstance(metadata, dict) else None
    return ServerMetadata(
        name=text(metadata, "name") or "",
        namespace=text(metadata, "namespace"),
        resource_version=text(metadata, "resourceVersion") or "",
        labels={label: text(labels, label) for label in labels} if isinstance(labels, dict) else {},
        annotations={REMOVED_LABELS: text(annotations, REMOVED_LABELS)},
        owner_references=[
            OwnerReference(True, *(text(each, key) or "" for key in ("uid", "apiVersion", "kind", "name")))
            for each in (owners if isinstance(owners, list) else ())
            if isinstance(each, dict) and each.get("controller")
        ],
    )
