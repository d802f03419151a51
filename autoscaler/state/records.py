"""Decodes each kind into the record that its cache keeps.

A decoder never raises, whatever goes wrong inside it: that would end the watch that all objects of the kind share, and
again at each restart. An object that can't be read gives a record too.
"""

from dataclasses import dataclass, field
from sys import intern
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import msgspec

from autoscaler.kube.cache import Decoded, with_header
from autoscaler.kube.resources import ObjectKey
from autoscaler.manifests.document import Document
from autoscaler.manifests.resources import parse
from autoscaler.platforms.adapter import Platform, ServerKind
from autoscaler.platforms.agones import AGONES_SERVERS
from autoscaler.platforms.child_sets import read_child_set
from autoscaler.state.decoding import decode_as, decoder_for, identity_only, report_failure, summarize
from crds.base import Metadata
from crds.external.child_sets import ChildSetObject
from crds.external.gameserver import salvage_metadata
from crds.fields.hold import HoldSources
from crds.fields.scale_down import InUse
from crds.fleetautoscaler import FleetAutoscaler, TargetId
from crds.labels import PROMOTE
from policies.model.conflicts import WriterClaim, claim_of
from policies.scaler.recommendation import protected_keys
from policies.servers import Key, Server
from policies.targets import ChildSet, Target


def decode_server(raw: msgspec.Raw, kind: ServerKind = AGONES_SERVERS) -> Decoded[Server]:
    """Decodes a server. One that can't be read is UNREADABLE, which counts as in use."""
    try:
        struct: Any = kind.struct
        try:
            found = decoder_for(struct)(raw)
        except RecursionError:  # `decode_as` alone would do, but would add two calls to every event.
            found = decode_as(raw, struct)
        metadata = found.metadata
        key = ObjectKey(intern(metadata.namespace or ""), metadata.name)
        return Decoded(key, metadata.resource_version, kind.read(found, "default"))
    except Exception as error:
        body = identity_only(raw)
        if not isinstance(error, msgspec.ValidationError):
            report_failure(body, error)
        return with_header(raw, kind.unreadable(salvage_metadata(body)))


def server_record(body: dict[str, Any] | None, kind: ServerKind) -> Server | None:
    """Returns the record of a server that a single request has returned, or None if it is gone."""
    return decode_server(msgspec.Raw(msgspec.json.encode(body)), kind).record if body else None


@dataclass(frozen=True)
class TargetRecord:
    """What the cache keeps of a target. A change to a field that is left out of comparisons is no event."""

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
    try:
        return _read_target(platform, body)
    except Exception as error:
        return _unreadable_target(platform, body, error)


def _unreadable_target(platform: Platform, body: dict[str, Any], error: Exception) -> TargetRecord:
    metadata = body["metadata"]
    status = body.get("status")
    return TargetRecord(
        id=platform.target_id(metadata.get("namespace", ""), metadata["name"]),
        uid=metadata.get("uid", ""),
        generation=metadata.get("generation", 0),
        target=None,
        error=report_failure(body, error),
        replicas_set=False,
        version=metadata.get("resourceVersion", ""),
        status=status if isinstance(status, dict) else {},
    )


def _read_target(platform: Platform, body: dict[str, Any]) -> TargetRecord:
    # The items of a list of a built-in kind have no header.
    header = {"apiVersion": platform.resource.api_version, "kind": platform.kind}
    parsed = parse(Document(header | body), platform.model)
    metadata = body["metadata"]
    return TargetRecord(
        id=platform.target_id(parsed.namespace, parsed.name),
        uid=metadata["uid"],
        generation=metadata["generation"],
        target=platform.read(parsed.model) if parsed.model else None,
        error=summarize(parsed.errors),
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
    try:
        return with_header(raw, target_record(platform, decode_as(raw)))
    except Exception as error:
        return with_header(raw, _unreadable_target(platform, identity_only(raw), error))


def decode_child_set(raw: msgspec.Raw, struct: type[ChildSetObject] = ChildSetObject) -> Decoded[ChildSet]:
    try:
        return with_header(raw, read_child_set(decode_as(raw, struct)))
    except msgspec.ValidationError:
        pass  # Its controller can't read it either.
    except Exception as error:
        report_failure(identity_only(raw), error)
    return with_header(raw, None)


def decode_key(raw: msgspec.Raw) -> Decoded[ObjectKey]:
    key, version, _ = with_header(raw, None)
    return Decoded(key, version, key)


class NativeAutoscaler(NamedTuple):
    """Holds the part of a platform's own autoscaler that decides a conflict with ours, and its policy."""

    target: TargetId
    claim: WriterClaim
    # As JSON. It is seldom needed, and is parsed only then.
    policy: bytes


@dataclass(frozen=True)
class _ParsedSpec:
    """Holds what follows from an autoscaler's spec alone. The metadata and the status in `shape` may be out of date."""

    shape: FleetAutoscaler | None
    error: str
    protected: tuple[Key, ...] = ()


# Each status write comes back as an event with the same spec, and a large spec takes 200 ms to parse. An entry lives
# as long as a record refers to it, so nothing is evicted early, and nothing outlives its autoscaler.
_parsed_specs: WeakValueDictionary[bytes, _ParsedSpec] = WeakValueDictionary()


def _parse_spec(body: dict[str, Any]) -> _ParsedSpec:
    # The generation would not do as a key: after a restore of etcd, the same one can stand for another spec.
    key = msgspec.json.encode([body["metadata"].get("uid"), body.get("apiVersion"), body.get("kind"), body.get("spec")])
    spec = _parsed_specs.get(key)
    if spec is None:
        parsed = parse(Document(body), FleetAutoscaler)
        protected = tuple(protected_keys(parsed.shape)) if parsed.shape else ()
        spec = _ParsedSpec(parsed.shape, summarize(parsed.errors), protected)
        _parsed_specs[key] = spec
    return spec


@dataclass(frozen=True)
class AutoscalerRecord:
    """What the cache keeps of an autoscaler. A change to a field that is left out of comparisons is no event."""

    target: TargetId | None
    # None if it never writes.
    claim: WriterClaim | None
    key: ObjectKey
    uid: str
    generation: int
    deleting: bool
    # Annotations, which change no generation.
    paused: tuple[str, ...]
    wake_request: str
    hold: HoldSources
    protected: tuple[Key, ...]
    in_use: InUse | None
    # None if the spec is not valid; then `error` says why. The generation stands for both in comparisons.
    model: FleetAutoscaler | None = field(compare=False)
    error: str = field(compare=False)
    status: dict[str, Any] = field(compare=False)
    # This keeps the spec's entry in `_parsed_specs` alive.
    parsed_spec: _ParsedSpec | None = field(default=None, compare=False, repr=False)
    # Pools select by these.
    labels: frozenset[tuple[str, str]] = frozenset()
    promote_request: str = ""
    # The number and the phase of its Fleet's release. A change is an event, so that a standby records it too.
    release_stage: tuple[object, ...] = ()


def autoscaler_record(body: dict[str, Any]) -> AutoscalerRecord:
    try:
        return _autoscaler_record(body, _parse_spec(body))
    except Exception as error:
        return _autoscaler_record(body, _ParsedSpec(None, report_failure(body, error)))


def _autoscaler_record(body: dict[str, Any], spec: _ParsedSpec) -> AutoscalerRecord:
    metadata = body["metadata"]
    status = body.get("status")
    shape = spec.shape
    if shape:
        shape = shape.model_copy(update={"metadata": Metadata.model_validate(metadata), "status": status})
    return AutoscalerRecord(
        # One with a bad cron line still claims its target and still protects its players.
        target=shape.target if shape else None,
        claim=claim_of(shape) if shape else None,
        paused=shape.paused_directions if shape else (),
        wake_request=shape.wake_request if shape else "",
        hold=HoldSources.read(metadata.get("annotations") or {}, status),
        protected=spec.protected,
        in_use=shape.spec.in_use if shape else None,
        key=ObjectKey(metadata.get("namespace", ""), metadata["name"]),
        uid=metadata.get("uid", ""),
        generation=metadata.get("generation", 0),
        deleting="deletionTimestamp" in metadata,
        model=None if spec.error else shape,
        error=spec.error,
        status=status if isinstance(status, dict) else {},
        parsed_spec=spec,
        promote_request=str((metadata.get("annotations") or {}).get(PROMOTE, "")),
        labels=frozenset((metadata.get("labels") or {}).items()),
        release_stage=_release_stage(status),
    )


def _release_stage(status: object) -> tuple[object, ...]:
    release = status.get("release") if isinstance(status, dict) else None
    if isinstance(release, dict) and release.get("number"):
        return release["number"], release.get("phase")
    return ()


def decode_autoscaler(raw: msgspec.Raw) -> Decoded[AutoscalerRecord]:
    try:
        return with_header(raw, autoscaler_record(decode_as(raw)))
    except Exception as error:
        body = identity_only(raw)
        return with_header(raw, _autoscaler_record(body, _ParsedSpec(None, report_failure(body, error))))


class _AgonesSpec(msgspec.Struct, rename="camel"):
    fleet_name: str = ""
    policy: msgspec.Raw = msgspec.Raw(b"null")


class _AgonesAutoscaler(msgspec.Struct):
    spec: _AgonesSpec | None = None


def decode_agones_autoscaler(raw: msgspec.Raw) -> Decoded[NativeAutoscaler]:
    """Does not validate one of Agones's autoscalers, since Agones acts on it even if we find it invalid."""
    key, version, _ = with_header(raw, None)
    try:
        spec = decode_as(raw, _AgonesAutoscaler).spec or _AgonesSpec()
    except Exception as error:
        report_failure(identity_only(raw), error)
        return Decoded(key, version, None)
    target = TargetId.fleet(key.namespace, spec.fleet_name)
    claim = WriterClaim(ours=False, created=0, name=key.name)
    return Decoded(key, version, NativeAutoscaler(target, claim, bytes(spec.policy)))
