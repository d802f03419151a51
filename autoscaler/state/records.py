"""What the caches keep of each kind. A decoder never raises: an object that it can't read is a record too."""

from dataclasses import dataclass, field
from functools import cache
from sys import intern
from typing import Any

import msgspec

from autoscaler.kube.cache import Decoded, with_header
from autoscaler.kube.resources import ObjectKey
from autoscaler.platforms.adapter import Platform, ServerKind
from autoscaler.platforms.agones import AGONES_SERVERS
from autoscaler.platforms.child_sets import read_child_set
from crds.external.child_sets import ChildSetObject
from crds.external.gameserver import salvage_metadata
from crds.external.node import Node
from crds.fleetautoscaler import FleetAutoscaler, TargetId
from crds.manifests.document import Document
from crds.manifests.resources import parse
from crds.scale_down import InUse
from policies.recommendation import protected_keys
from policies.servers import Key, Server
from policies.snapshot import ChildSet, Target
from policies.state.conflicts import Claim, claim_of


@cache
def _decoder(kind: ServerKind) -> msgspec.json.Decoder[Any]:
    return msgspec.json.Decoder(kind.struct)


def decode_server(raw: msgspec.Raw, kind: ServerKind = AGONES_SERVERS) -> Decoded[Server]:
    try:
        found = _decoder(kind).decode(raw)
    except msgspec.ValidationError:
        return with_header(raw, kind.unreadable(salvage_metadata(msgspec.json.decode(raw))))
    metadata = found.metadata
    key = ObjectKey(intern(metadata.namespace or ""), metadata.name)
    return Decoded(key, metadata.resource_version, kind.read(found, "default"))


@dataclass(frozen=True)
class TargetRecord:
    id: TargetId
    uid: str
    generation: int
    # None if it can't be read; then `error` says why.
    target: Target | None
    error: str = ""
    replicas_set: bool = True
    # The field managers of spec.replicas. Whoever changes a field becomes its only manager.
    replica_writers: tuple[str, ...] = field(default=(), compare=False)
    version: str = field(default="", compare=False)
    status: dict[str, Any] = field(default_factory=dict, compare=False)


def target_record(platform: Platform, body: dict[str, Any]) -> TargetRecord:
    # The items of a list of a built-in kind have no header.
    header = {"apiVersion": platform.resource.api_version, "kind": platform.kind}
    parsed, metadata = parse(Document(header | body), platform.model), body["metadata"]
    return TargetRecord(
        id=platform.target_id(parsed.namespace, parsed.name),
        uid=metadata["uid"],
        generation=metadata["generation"],
        target=platform.read(parsed.model) if parsed.model else None,
        error="; ".join(map(str, parsed.errors)),
        replicas_set=parsed.model is not None and body["spec"].get("replicas") is not None,
        status=body.get("status") or {},
        replica_writers=tuple(
            entry.get("manager", "")
            for entry in metadata.get("managedFields", ())
            if "f:replicas" in entry.get("fieldsV1", {}).get("f:spec", {})
        ),
        version=metadata["resourceVersion"],
    )


def decode_target(platform: Platform, raw: msgspec.Raw) -> Decoded[TargetRecord]:
    return with_header(raw, target_record(platform, msgspec.json.decode(raw)))


def decode_child_set(raw: msgspec.Raw) -> Decoded[ChildSet]:
    try:
        return with_header(raw, read_child_set(msgspec.json.decode(raw, type=ChildSetObject)))
    except msgspec.ValidationError:
        return with_header(raw, None)  # Its controller can't read it either.


def decode_key(raw: msgspec.Raw) -> Decoded[ObjectKey]:
    key, version, _ = with_header(raw, None)
    return Decoded(key, version, key)


def decode_node(raw: msgspec.Raw) -> Decoded[tuple[str, frozenset[str]]]:
    """The API server has checked a Node, so this can't fail."""
    node = msgspec.json.decode(raw, type=Node)
    return with_header(raw, (node.metadata.name, node.removal_taints()))


@dataclass(frozen=True)
class Claimant:
    """An autoscaler, as far as a conflict between autoscalers is concerned."""

    target: TargetId | None
    claim: Claim | None


@dataclass(frozen=True)
class AutoscalerRecord(Claimant):
    key: ObjectKey
    uid: str
    generation: int
    deleting: bool
    # Annotations, which change no generation.
    paused: tuple[str, ...]
    wake_request: str
    protected: tuple[Key, ...]
    in_use: InUse | None
    # None if the spec is not valid; then `error` says why. The generation stands for both in comparisons.
    model: FleetAutoscaler | None = field(compare=False)
    error: str = field(compare=False)
    status: dict[str, Any] = field(compare=False)


def autoscaler_record(body: dict[str, Any]) -> AutoscalerRecord:
    parsed, metadata = parse(Document(body), FleetAutoscaler), body["metadata"]
    shape = parsed.shape
    return AutoscalerRecord(
        # One with a bad cron line still claims its target and still protects its players.
        target=shape.target if shape else None,
        claim=claim_of(shape) if shape else None,
        paused=shape.paused_directions if shape else (),
        wake_request=shape.wake_request if shape else "",
        protected=tuple(protected_keys(shape)) if shape else (),
        in_use=shape.spec.in_use if shape else None,
        key=ObjectKey(parsed.namespace, parsed.name),
        uid=metadata["uid"],
        generation=metadata["generation"],
        deleting="deletionTimestamp" in metadata,
        model=parsed.model,
        error="; ".join(map(str, parsed.errors)),
        status=body.get("status") or {},
    )


def decode_autoscaler(raw: msgspec.Raw) -> Decoded[AutoscalerRecord]:
    return with_header(raw, autoscaler_record(msgspec.json.decode(raw)))


def decode_agones_autoscaler(raw: msgspec.Raw) -> Decoded[Claimant]:
    """Agones acts on it whether or not we would find it valid, so only its target is read."""
    body = msgspec.json.decode(raw)
    metadata, spec = body["metadata"], body.get("spec") or {}
    target = TargetId.fleet(metadata["namespace"], str(spec.get("fleetName")))
    return with_header(raw, Claimant(target, Claim(ours=False, created=0, name=metadata["name"])))
