"""Reads an allocation request as the allocator does, from JSON or from protobuf."""

import hashlib
import json
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple, get_args

from google.protobuf import json_format
from google.protobuf.message import DecodeError

from autoscaler.gateway.messages import Message, Reply
from autoscaler.gateway.request import Action, CounterFilter, Expression, ListFilter, Operator, Request, Selector
from autoscaler.gateway.schema import WireRequest, WireResponse

# A larger request is forwarded unread, since reading it would delay all others. A server's annotations can't be larger.
MAX_READ_BYTES = 256 << 10
NAME_HEADER = "idempotency-key"
_MAX_CACHED_BYTES = 2048
_OPERATORS = dict(enumerate(get_args(Operator)))
ALLOCATED = 1  # A selector's state.
_SIGNS = {"Increment": 1, "Decrement": -1}
_METADATA = ("metadata", "metaPatch")
# These tell apart two requests with one body: a proxy's credentials, and a ticket's own name.
_IDENTIFYING_HEADERS = ("authorization", NAME_HEADER)
_JSON = json.JSONDecoder()


class Reading(NamedTuple):
    request: Request
    key: bytes  # Equal for the same request from the same client, in whatever order its fields are written.


class _Parsed(NamedTuple):
    """A request, and its bytes with the fields in a fixed order."""

    request: Request
    whole: bytes
    without_metadata: bytes


def read(message: Message, client: bytes) -> Reading | None:
    """Returns None for a request that can't be read. The allocator may still understand it."""
    if len(message.body) > MAX_READ_BYTES:
        return None
    try:
        parsed = _read_json(message.body) if message.protocol == "rest" else _read_protobuf(message.body)
    except (ValueError, TypeError, RecursionError, DecodeError, json_format.ParseError):
        return None
    headers = [message.header(name) for name in _IDENTIFYING_HEADERS]
    sender = ascii((client, message.protocol, message.target, headers))
    # A ticket that has a name may put the time, or the number of the attempt, in its metadata.
    canonical = parsed.without_metadata if message.header(NAME_HEADER) else parsed.whole
    key = hashlib.blake2b(sender.encode() + canonical, digest_size=16).digest()
    return Reading(replace(parsed.request, client=client, address=message.address), key)


def server_name(reply: Reply) -> str:
    """Returns the name of the server in an answer, or an empty string."""
    try:
        if reply.status:
            return str(json.loads(reply.body)["gameServerName"])
        return str(WireResponse.FromString(reply.body).gameServerName)
    except (ValueError, TypeError, KeyError, DecodeError):
        return ""


def json_fields(body: bytes) -> dict[str, Any]:
    # The allocator takes an empty body for an empty request, and ignores whatever follows the first value.
    fields, _ = _JSON.raw_decode(body.decode().lstrip() or "{}")
    if not isinstance(fields, dict):
        raise ValueError("not an object")
    return fields


def _read_json(body: bytes) -> _Parsed:
    fields = json_fields(body)
    metadata = [fields.pop(name, None) for name in _METADATA]
    wanted = json.dumps(fields, sort_keys=True)
    parse = _from_json if len(wanted) <= _MAX_CACHED_BYTES else _from_json.__wrapped__
    return _Parsed(parse(wanted), (wanted + json.dumps(metadata, sort_keys=True)).encode(), wanted.encode())


def _read_protobuf(body: bytes) -> _Parsed:
    wire = WireRequest.FromString(body)
    canonical = wire.SerializeToString(deterministic=True)
    for name in _METADATA:
        wire.ClearField(name)
    wanted = wire.SerializeToString(deterministic=True)
    parse = _from_protobuf if len(wanted) <= _MAX_CACHED_BYTES else _from_protobuf.__wrapped__
    return _Parsed(parse(wanted), canonical, wanted)


# Without their metadata, most of a matchmaker's requests are the same few.
@lru_cache(maxsize=512)
def _from_json(text: str) -> Request:
    return _request(json_format.Parse(text, WireRequest(), ignore_unknown_fields=True))


@lru_cache(maxsize=512)
def _from_protobuf(data: bytes) -> Request:
    return _request(WireRequest.FromString(data))


def _request(wire: Any) -> Request:
    selectors = wire.gameServerSelectors or [*wire.preferredGameServerSelectors, wire.requiredGameServerSelector]
    return Request(
        namespace=wire.namespace,
        selectors=tuple(_selector(selector) for selector in selectors),
        counters=tuple(
            Action(name, _SIGNS.get(change.action.value, 0) * change.amount.value, _capacity(change))
            for name, change in _by_name(wire.counters)
        ),
        lists=tuple(
            Action(name, len(set(change.addValues)), _capacity(change)) for name, change in _by_name(wire.lists)
        ),
        multi_cluster=wire.multiClusterSetting.enabled,
    )


def _selector(wire: Any) -> Selector:
    return Selector(
        labels=tuple(_by_name(wire.matchLabels)),
        expressions=tuple(
            Expression(item.key, _OPERATORS.get(item.operator, "In"), tuple(item.values))
            for item in wire.matchExpressions
        ),
        allocated=wire.gameServerState == ALLOCATED,
        counters=tuple(
            CounterFilter(name, bounds.minCount, bounds.maxCount, bounds.minAvailable, bounds.maxAvailable)
            for name, bounds in _by_name(wire.counters)
        ),
        lists=tuple(
            ListFilter(name, bounds.containsValue, bounds.minAvailable, bounds.maxAvailable)
            for name, bounds in _by_name(wire.lists)
        ),
    )


def _by_name(entries: Any) -> list[tuple[str, Any]]:
    return [(name, entries[name]) for name in sorted(entries)]


def _capacity(change: Any) -> int | None:
    return change.capacity.value if change.HasField("capacity") else None
