"""Decodes FleetPools and their placeholders. As in `records`, a decoder never raises."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import msgspec

from autoscaler.kube.cache import Decoded, with_header
from autoscaler.kube.resources import ObjectKey
from autoscaler.manifests.document import Document
from autoscaler.manifests.resources import parse
from autoscaler.state.decoding import decode_as, identity_only, report_failure, summarize
from crds.base import API_VERSION
from crds.external.gameserver import ServerMetadata
from crds.fleetpool import FleetPool
from crds.labels import POOL_SHAPE_LABEL


@dataclass(frozen=True)
class PoolRecord:
    key: ObjectKey
    uid: str
    generation: int
    deleting: bool
    # None if it is not valid; then `error` says why.
    model: FleetPool | None = field(compare=False)
    error: str = field(compare=False)
    status: dict[str, Any] = field(compare=False)


def decode_pool(raw: msgspec.Raw) -> Decoded[PoolRecord]:
    try:
        body = decode_as(raw)
        parsed = parse(Document(body), FleetPool)
        model = parsed.model
        error = summarize(parsed.errors)
    except Exception as failure:
        body = identity_only(raw)
        model = None
        error = report_failure(body, failure)
    metadata = body["metadata"]
    status = body.get("status")
    record = PoolRecord(
        key=ObjectKey(metadata.get("namespace", ""), metadata["name"]),
        uid=metadata.get("uid", ""),
        generation=metadata.get("generation", 0),
        deleting="deletionTimestamp" in metadata,
        model=model,
        error=error,
        status=status if isinstance(status, dict) else {},
    )
    return with_header(raw, record)


class Placeholder(NamedTuple):
    name: str
    pool: ObjectKey
    pool_uid: str
    shape: str
    node: str
    created: float
    # It is being deleted, or has ended and so takes no room.
    terminating: bool
    ended: bool

    @property
    def takes_room(self) -> bool:
        return bool(self.node) and not (self.terminating or self.ended)


class _PlaceholderSpec(msgspec.Struct, rename="camel"):
    node_name: str = ""


class _PlaceholderStatus(msgspec.Struct):
    phase: str = ""


class _PlaceholderPod(msgspec.Struct):
    metadata: ServerMetadata
    spec: _PlaceholderSpec = msgspec.field(default_factory=_PlaceholderSpec)
    status: _PlaceholderStatus = msgspec.field(default_factory=_PlaceholderStatus)


def decode_placeholder(raw: msgspec.Raw) -> Decoded[Placeholder]:
    """Only a pod that a pool owns is one. Anyone may put the label on a game server, which must never be deleted."""
    try:
        pod = decode_as(raw, _PlaceholderPod)
    except Exception as error:
        report_failure(identity_only(raw), error)
        return with_header(raw, None)
    metadata = pod.metadata
    owner = metadata.controller
    if owner is None or (owner.api_version, owner.kind) != (API_VERSION, "FleetPool"):
        return with_header(raw, None)
    placeholder = Placeholder(
        name=metadata.name,
        pool=ObjectKey(metadata.namespace or "", owner.name),
        pool_uid=owner.uid,
        shape=str((metadata.labels or {}).get(POOL_SHAPE_LABEL, "")),
        node=pod.spec.node_name,
        created=metadata.creation_timestamp.timestamp() if metadata.creation_timestamp else 0.0,
        terminating=metadata.deletion_timestamp is not None,
        ended=pod.status.phase in ("Failed", "Succeeded"),
    )
    return with_header(raw, placeholder)
