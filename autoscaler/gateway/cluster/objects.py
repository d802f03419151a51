"""Names, reads and writes the FleetDemands that gateways keep."""

import re
from dataclasses import dataclass
from hashlib import sha256
from typing import Literal

import msgspec

from autoscaler.gateway.cluster.matchmakers import LastRequest
from autoscaler.gateway.cluster.records import Sizer
from autoscaler.kube.cache import Decoded, with_header
from autoscaler.kube.client import Client, Json
from autoscaler.kube.resources import DEMANDS, ApiError, ClusterError, ObjectKey
from autoscaler.state.decoding import decode_as
from crds.base import API_VERSION
from crds.conditions import from_timestamp
from crds.fleetdemand import FleetDemandSpec

# Says whose line an object counts: a gateway replica's, or that of a matchmaker that uses PUT /demand.
REPORTER_LABEL = "fleetscale.dev/reporter"
# On a replica's object: when any replica last had a request for the autoscaler, and from whom, as far as is known.
LAST_REQUEST = "fleetscale.dev/last-request"
LAST_CLIENT = "fleetscale.dev/last-client"
Reporter = Literal["gateway", "matchmaker"]
# A write that takes longer is given up, since newer figures are waiting.
WRITE_SECONDS = 5


@dataclass(frozen=True, slots=True)
class DemandRecord:
    """What each replica remembers of an object. Times are in seconds since 1970, or 0 where there is none."""

    key: ObjectKey
    version: str
    autoscaler: ObjectKey
    is_gateways: bool
    waiting: int
    renewed_at: float
    lapses_at: float
    # When the last of its expected requests has come.
    expects_until: float
    last_request: LastRequest


def read_demand(raw: msgspec.Raw) -> Decoded[DemandRecord]:
    key, version, _ = with_header(raw, None)
    try:
        body = decode_as(raw)
        spec = FleetDemandSpec.model_validate(body["spec"] | {"totals": None})
        metadata = body["metadata"]
        annotations = metadata.get("annotations", {})
        asked_at = from_timestamp(annotations.get(LAST_REQUEST)) or 0.0
        record = DemandRecord(
            key=key,
            version=version,
            autoscaler=ObjectKey(key.namespace, spec.autoscaler),
            is_gateways=metadata["labels"][REPORTER_LABEL] == "gateway",
            waiting=spec.waiting or 0,
            renewed_at=spec.renewed_at or 0.0,
            lapses_at=spec.lapses_at or 0.0,
            expects_until=max((entry.starts_at + entry.over_seconds for entry in spec.expected), default=0.0),
            last_request=LastRequest(asked_at, annotations.get(LAST_CLIENT, "")),
        )
    except (ValueError, LookupError, TypeError):  # The controller says what is wrong with it.
        return Decoded(key, version, None)
    return Decoded(key, version, record)


def object_key(autoscaler: ObjectKey, reporter: Reporter, name: str) -> ObjectKey:
    """Returns a readable name that is valid, whatever went into it. The hash keeps apart those that read alike."""
    digest = sha256(repr((autoscaler.name, reporter, name)).encode()).hexdigest()[:10]
    words = re.findall("[a-z0-9]+", f"{autoscaler.name[:63]} {name[:63].lower()}")
    return ObjectKey(autoscaler.namespace, "-".join([*words, digest]))


def manifest(key: ObjectKey, sizer: Sizer, reporter: Reporter, spec: Json, annotations: Json | None = None) -> Json:
    """Returns a body that serves for creating and as a merge patch, where a null removes a field."""
    owner = {"apiVersion": API_VERSION, "kind": "FleetAutoscaler", "name": sizer.key.name, "uid": sizer.uid}
    metadata = key._asdict() | {"labels": {REPORTER_LABEL: reporter}, "ownerReferences": [owner]}
    return {
        "apiVersion": API_VERSION,
        "kind": "FleetDemand",
        "metadata": metadata | ({"annotations": annotations} if annotations else {}),
        "spec": spec | {"autoscaler": sizer.key.name},
    }


async def create_if_absent(client: Client, key: ObjectKey, body: Json) -> bool:
    try:
        await client.create(DEMANDS.path(key.namespace), body)
    except ApiError as error:
        if error.status != 409:
            raise
        return False
    return True


async def patch_if_there(client: Client, key: ObjectKey, body: Json) -> bool:
    """The patch names no version, so the controller's writes to status never get in its way."""
    try:
        await client.patch(DEMANDS.path(*key), body)
    except ApiError as error:
        if error.status != 404:
            raise
        return False
    return True


def explained(error: ClusterError | TimeoutError) -> str:
    """Says why a FleetDemand could not be written, and what to do about it."""
    status = error.status if isinstance(error, ApiError) else None
    if status == 404:
        return f"the CRD {DEMANDS} is not installed; apply the chart's crds folder, which `helm upgrade` leaves out"
    if status == 403:
        return f"{error}; the gateway needs get, list, watch, create, patch and delete on {DEMANDS}"
    return str(error) or f"the API server gave no answer in {WRITE_SECONDS} s"
