"""Decodes FleetDemands. As in `records`, a decoder never raises.

Each object may be rewritten several times a second, so only the parts that we use are decoded.
"""

from dataclasses import dataclass, field
from typing import Any

import msgspec
from pydantic import ValidationError

from autoscaler.kube.cache import Decoded
from autoscaler.kube.resources import ObjectKey
from autoscaler.manifests.document import Document
from autoscaler.state.decoding import decode_as, identity_only, report_failure, summarize
from crds.base import API_VERSION
from crds.fleetdemand import FleetDemand
from crds.parsing.problems import faults

_NOTHING = msgspec.Raw(b"null")


class _Metadata(msgspec.Struct, rename="camel"):
    name: str
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    deletion_timestamp: str | None = None


class _Object(msgspec.Struct):
    metadata: _Metadata
    spec: msgspec.Raw = _NOTHING
    status: Any = None


class _AutoscalerOnly(msgspec.Struct):
    autoscaler: str = ""


@dataclass(frozen=True, slots=True)
class DemandRecord:
    """What the cache keeps of a FleetDemand. A change to a field that is left out of comparisons is no event."""

    key: ObjectKey
    uid: str
    deleting: bool
    # The spec's JSON, which stands for the model in comparisons.
    written: bytes
    # The one that it names, which is always in its own namespace. The name is empty if that can't be read.
    autoscaler: ObjectKey
    # None if it is not valid; then `error` says why.
    model: FleetDemand | None = field(compare=False)
    error: str = field(compare=False)
    version: str = field(compare=False)
    status: dict[str, Any] = field(compare=False)


def decode_demand(raw: msgspec.Raw) -> Decoded[DemandRecord]:
    try:
        found = decode_as(raw, _Object)
        model, error = _validate(found)
    except Exception as failure:
        body = identity_only(raw)
        found = msgspec.convert(body, _Object)
        model = None
        error = report_failure(body, failure)
    metadata = found.metadata
    record = DemandRecord(
        key=ObjectKey(metadata.namespace, metadata.name),
        uid=metadata.uid,
        deleting=metadata.deletion_timestamp is not None,
        written=bytes(found.spec),
        autoscaler=ObjectKey(metadata.namespace, model.spec.autoscaler if model else _autoscaler_in(found.spec)),
        model=model,
        error=error,
        version=metadata.resource_version,
        status=_readable_status(found.status),
    )
    return Decoded(record.key, record.version, record)


def decode_autoscaler_name(raw: msgspec.Raw) -> tuple[str, str]:
    """Returns only the name of a FleetDemand's autoscaler, and the FleetDemand's resourceVersion."""
    found = decode_as(raw, _Object)
    return _autoscaler_in(found.spec), found.metadata.resource_version


def _validate(found: _Object) -> tuple[FleetDemand | None, str]:
    metadata = found.metadata
    body = {
        "apiVersion": API_VERSION,
        "kind": "FleetDemand",
        "metadata": {"name": metadata.name, "namespace": metadata.namespace, "uid": metadata.uid},
        "spec": decode_as(found.spec, Any),
    }
    try:
        return FleetDemand.model_validate(body), ""
    except ValidationError as error:
        document = Document(body)
        return None, summarize([document.problem(*fault) for fault in faults(error, FleetDemand, body)])


def _readable_status(status: Any) -> dict[str, Any]:
    """Keeps only the conditions that have a type, whatever a laxer CRD has let in."""
    conditions = status.get("conditions") if isinstance(status, dict) else None
    entries = conditions if isinstance(conditions, list) else ()
    return {"conditions": [entry for entry in entries if isinstance(entry, dict) and type(entry.get("type")) is str]}


def _autoscaler_in(spec: msgspec.Raw) -> str:
    try:
        return str(decode_as(spec, _AutoscalerOnly).autoscaler)
    except (msgspec.DecodeError, UnicodeError):
        return ""
