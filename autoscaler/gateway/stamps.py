"""Rewrites a request that has an Idempotency-Key, so that repeating it gives the same server.

The request stamps its server with labels, and prefers an Allocated server that has its stamp. So a retry finds the
server whose answer was lost, through any replica and after any restart.

Agones leaves labels on a server that goes back to Ready, and may then allocate it to somebody else. So a stamp must
soon match nothing. The next stamp overwrites it, and it lapses by itself: there is one label for each of the next few
periods of time, and a selector asks for that of the present one. One label would take a selector for each period, and
the allocator tries each selector on every server. An expression would do too, but older allocators ignore those.
"""

import hashlib
import json
from dataclasses import replace
from typing import Any, NamedTuple

from autoscaler.gateway.messages import Message
from autoscaler.gateway.reading import ALLOCATED, json_fields
from autoscaler.gateway.request import Request
from autoscaler.gateway.schema import WireRequest

LABEL_PREFIX = "fleetscale.dev/ticket-"
_PERIOD_SECONDS = 5
_PERIODS = 4
# A stamp matches for 15 to 20 s, which is about as long as the line keeps a server for a client that hung up.
STAMP_SECONDS = _PERIODS * _PERIOD_SECONDS

Labels = dict[str, str]


class _Stamp(NamedTuple):
    labels: Labels  # To put on the server.
    selector: dict[str, Any]  # In the fields of both JSON and protobuf.


def stamped(message: Message, request: Request, key: bytes, now: float) -> Message:
    """Returns the request with its stamp and, if it is repeatable, with a first selector for that stamp.

    Raises ValueError if its metadata is malformed.
    """
    rewrite = _stamped_json if message.protocol == "rest" else _stamped_protobuf
    return replace(message, body=rewrite(message.body, key, now, request.is_repeatable))


def lookup(message: Message, request: Request, key: bytes, now: float) -> Message:
    """Returns a request for the server that has this one's stamp. It takes no other, and neither counts nor stamps.

    Raises ValueError if the metadata is malformed.
    """
    if message.protocol == "rest":
        _, labels, annotations = _json_metadata(json_fields(message.body))
    else:
        metadata = _protobuf_metadata(WireRequest.FromString(message.body))
        labels = dict(metadata.labels)
        annotations = dict(metadata.annotations)
    fields = {"namespace": request.namespace, "gameServerSelectors": [_stamp(key, labels, annotations, now).selector]}
    body = json.dumps(fields).encode() if message.protocol == "rest" else WireRequest(**fields).SerializeToString()
    return replace(message, body=body)


def _stamp(key: bytes, labels: Labels, annotations: Labels, now: float) -> _Stamp:
    # The key leaves out the metadata. With it, a name that is used again for another match gets another stamp.
    metadata = json.dumps([labels, annotations], sort_keys=True).encode()
    digest = hashlib.blake2b(key + metadata, digest_size=16).hexdigest()
    present = int(now // _PERIOD_SECONDS)
    stamps = [
        (f"{LABEL_PREFIX}{period % _PERIODS}", f"{digest}-{period}") for period in range(present, present + _PERIODS)
    ]
    # If somebody else has overwritten one of the request's own labels, the server is theirs now.
    wanted = labels | dict(stamps[:1])
    return _Stamp(dict(stamps), {"gameServerState": ALLOCATED, "matchLabels": wanted})


def _stamped_json(body: bytes, key: bytes, now: float, selects: bool) -> bytes:
    fields = json_fields(body)
    name, labels, annotations = _json_metadata(fields)
    stamp = _stamp(key, labels, annotations, now)
    fields[name] = (fields.get(name) or {}) | {"labels": labels | stamp.labels}
    if selects:
        # The allocator reads the deprecated selectors only if there are no others.
        name = "gameServerSelectors" if fields.get("gameServerSelectors") else "preferredGameServerSelectors"
        fields[name] = [stamp.selector, *(fields.get(name) or ())]
    return json.dumps(fields, allow_nan=False).encode()


def _stamped_protobuf(body: bytes, key: bytes, now: float, selects: bool) -> bytes:
    wire = WireRequest.FromString(body)
    metadata = _protobuf_metadata(wire)
    stamp = _stamp(key, dict(metadata.labels), dict(metadata.annotations), now)
    metadata.labels.update(stamp.labels)
    if selects:
        selectors = wire.gameServerSelectors or wire.preferredGameServerSelectors
        selectors.insert(0, WireRequest(requiredGameServerSelector=stamp.selector).requiredGameServerSelector)
    data: bytes = wire.SerializeToString()
    return data


def _json_metadata(fields: dict[str, Any]) -> tuple[str, Labels, Labels]:
    """Returns the name of the field that the allocator reads, and its labels and annotations."""
    name = "metaPatch" if fields.get("metadata") is None and fields.get("metaPatch") is not None else "metadata"
    metadata = _json_object(fields.get(name))
    return name, _json_object(metadata.get("labels")), _json_object(metadata.get("annotations"))


def _json_object(value: Any) -> dict[str, Any]:
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise ValueError("not an object")
    return value


def _protobuf_metadata(wire: Any) -> Any:
    return wire.metaPatch if wire.HasField("metaPatch") and not wire.HasField("metadata") else wire.metadata
