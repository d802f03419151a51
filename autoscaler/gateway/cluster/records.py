"""Decodes autoscalers, Fleets and our sets into the little that routing needs.

Their status changes with each allocation, and the gateway's one thread also carries the players' requests. So an event
is first only split into raw parts. The controller's own, costlier decoders run when a part that matters has changed.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from hashlib import blake2b
from typing import Any

import msgspec

from autoscaler.gateway.cluster.matching import SOME_VALUE, NewServer
from autoscaler.kube.cache import Decoded, with_header
from autoscaler.kube.resources import ObjectKey
from autoscaler.platforms.adapter import Platform
from autoscaler.platforms.agones import read_template
from autoscaler.platforms.children import revision_labels
from autoscaler.platforms.templates import labels_in, part
from autoscaler.state.decoding import decode_as
from autoscaler.state.records import decode_autoscaler, decode_target
from crds.conditions import from_timestamp
from crds.external.fleet import ServerSpec
from crds.external.gameserver import Struct
from crds.fleetautoscaler import FleetAutoscalerSpec, TargetId
from crds.labels import AGONES_SET_LABEL, FLEET_LABEL, OUR_SET_LABEL, PAUSED
from policies.model.conflicts import WriterClaim
from policies.targets import Target


@dataclass(frozen=True, slots=True)
class Supply:
    """Describes the servers that a Fleet, or one of our sets of GameServers, would make."""

    id: TargetId
    # From its template. None after an abort, when only the earlier revision is made.
    server: NewServer | None
    # A revision that it makes servers of during a release, or after an abort, and the labels that we add to those.
    earlier_revision: str = ""
    earlier_labels: Mapping[str, str] = field(default_factory=dict)
    # The Fleet that it takes its servers from, or gives them to, and which of the two is to serve from now on.
    partner: TargetId | None = None
    gives_way: bool = False


@dataclass(frozen=True, slots=True)
class TargetRecord:
    # None if the allocator will get no new server from it.
    supply: Supply | None
    ready: int = 0
    in_use: int = 0
    digest: bytes = field(default=b"", compare=False)


@dataclass(frozen=True, slots=True)
class Sizer:
    """Describes an autoscaler, as far as routing goes by it."""

    key: ObjectKey
    uid: str
    generation: int
    target: TargetId | None = None
    # None if the spec is not valid. The generation stands for it in comparisons.
    spec: FleetAutoscalerSpec | None = field(default=None, compare=False)
    # None in Advise mode.
    claim: WriterClaim | None = None
    is_paused: bool = False
    # Its status says that it can't act, or that nobody acts on its advice.
    is_blocked: bool = False


@dataclass(frozen=True, slots=True)
class AutoscalerRecord:
    sizer: Sizer
    # The size at which a maximum holds its target, while one does.
    ceiling: int | None = None
    # When a controller last looked at it, in seconds since 1970.
    observed_at: float = field(default=0.0, compare=False)
    digest: bytes = field(default=b"", compare=False)


class _Metadata(Struct):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    deletion_timestamp: str | None = None
    annotations: dict[str, str] | None = None


class _Condition(Struct):
    type: str = ""
    status: str = ""
    reason: str = ""


class _Status(Struct):
    """Has the fields of all three kinds."""

    conditions: list[_Condition] | None = None
    ready_replicas: int = 0
    reserved_replicas: int = 0
    allocated_replicas: int = 0
    release: msgspec.Raw = msgspec.Raw(b"null")
    fleet_label: str = ""
    desired_replicas: int = 0
    observed_time: str = ""

    def has(self, kind: str, status: str, reason: str | None = None) -> bool:
        return any(
            found.type == kind and found.status == status and reason in (None, found.reason)
            for found in self.conditions or ()
        )


class _Parts(Struct):
    metadata: _Metadata
    spec: dict[str, msgspec.Raw] = msgspec.field(default_factory=dict)
    status: _Status = msgspec.field(default_factory=_Status)


def read_target(platform: Platform, known: Mapping[ObjectKey, TargetRecord], raw: msgspec.Raw) -> Decoded[TargetRecord]:
    """`known` holds the records so far. One that can't be read makes no server that we know of."""
    try:
        parts: _Parts = decode_as(raw, _Parts)
    except msgspec.DecodeError:
        return with_header(raw, TargetRecord(None))
    metadata = parts.metadata
    status = parts.status
    key = ObjectKey(metadata.namespace, metadata.name)
    parts.spec.pop("replicas", None)
    digest = _digest(parts, status.release, status.fleet_label, status.has("Adopted", "True"))
    earlier = known.get(key)
    if earlier and earlier.digest == digest:
        supply = earlier.supply
    else:
        record = decode_target(platform, raw).record
        target = record.target if record else None
        supply = _supply_of(target, parts) if target else None
    in_use = status.allocated_replicas + status.reserved_replicas
    return Decoded(key, metadata.resource_version, TargetRecord(supply, status.ready_replicas, in_use, digest))


def read_autoscaler(known: Mapping[ObjectKey, AutoscalerRecord], raw: msgspec.Raw) -> Decoded[AutoscalerRecord]:
    try:
        parts: _Parts = decode_as(raw, _Parts)
    except msgspec.DecodeError:
        return with_header(raw, None)
    metadata = parts.metadata
    status = parts.status
    key = ObjectKey(metadata.namespace, metadata.name)
    if metadata.deletion_timestamp:
        return Decoded(key, metadata.resource_version, None)
    is_blocked = status.has("AbleToScale", "False") or status.has("Degraded", "True", "NothingScales")
    digest = _digest(parts, (metadata.annotations or {}).get(PAUSED), is_blocked)
    earlier = known.get(key)
    sizer = earlier.sizer if earlier and earlier.digest == digest else _sizer_of(raw, is_blocked=is_blocked)
    ceiling = status.desired_replicas if status.has("AtMaximum", "True") else None
    observed_at = from_timestamp(status.observed_time) or 0.0
    return Decoded(key, metadata.resource_version, AutoscalerRecord(sizer, ceiling, observed_at, digest))


def server_from(template: object) -> NewServer:
    """Returns what a server has from its template alone. Nothing need have validated that."""
    spec = ServerSpec()
    with suppress(ValueError):
        spec = ServerSpec.model_validate(part(template, "spec"))
    values = {name: frozenset(map(str, start.values)) for name, start in spec.lists.items() if start and start.values}
    return NewServer(labels_in(template, "metadata"), read_template(spec), values)


def with_labels(server: NewServer, labels: Mapping[str, str]) -> NewServer:
    return replace(server, labels={**server.labels, **labels})


def _digest(parts: _Parts, *more: Any) -> bytes:
    identity = (parts.metadata.uid, parts.metadata.deletion_timestamp)
    return blake2b(msgspec.json.encode([identity, parts.spec, more]), digest_size=16).digest()


def _sizer_of(raw: msgspec.Raw, *, is_blocked: bool) -> Sizer:
    record = decode_autoscaler(raw).record
    assert record is not None
    return Sizer(
        key=record.key,
        uid=record.uid,
        generation=record.generation,
        target=record.target,
        spec=record.model.spec if record.model else None,
        claim=record.claim,
        is_paused="scale-up" in record.paused,
        is_blocked=is_blocked or record.model is None,
    )


def _supply_of(target: Target, parts: _Parts) -> Supply | None:
    if target.deleting or target.is_claimed_by_label:
        return None
    template = decode_as(parts.spec["template"]) if "template" in parts.spec else None
    server = with_labels(server_from(template), target.server_labels())
    release = target.current_release
    if release is None:
        return Supply(target.id, with_labels(server, {AGONES_SET_LABEL: SOME_VALUE}))

    ours = {OUR_SET_LABEL: target.id.name, FLEET_LABEL: parts.status.fleet_label or server.labels[FLEET_LABEL]}
    serving = target.serving_revision
    is_aborted = release.phase == "Aborted" and serving != release.revision and serving == release.last_good_revision
    earlier = serving if is_aborted else release.from_revision
    if release.is_released:
        earlier = ""
    return Supply(
        target.id,
        None if is_aborted else with_labels(server, ours | revision_labels(serving, release)),
        earlier_revision=earlier,
        earlier_labels=ours | revision_labels(earlier, release) if earlier else {},
        partner=target.named_fleet,
        gives_way=bool(target.adopting_from or target.handing_back_to),
    )
