"""Encodes and decodes Agones's FleetAutoscaleReview, the message that webhooks and Wasm plugins both use."""

from typing import Annotated, Any

import msgspec

from webhooks.client.errors import CalloutError

# Larger answers are refused as mistakes. This is several times what a cluster can run.
MAX_REPLICAS = 1_000_000
_Name = Annotated[str, msgspec.Meta(min_length=1)]


class _Part(msgspec.Struct, rename="camel"):
    pass


class Totals(_Part):
    allocated_count: int = 0
    allocated_capacity: int = 0
    count: int = 0
    capacity: int = 0


class PlayerTotals(_Part):
    count: int = 0
    capacity: int = 0


class FleetStatus(_Part):
    replicas: int = 0
    ready_replicas: int = 0
    reserved_replicas: int = 0
    allocated_replicas: int = 0
    allocations: int = 0
    players: PlayerTotals | None = None
    counters: dict[str, Totals] = {}
    lists: dict[str, Totals] = {}


class ScaleRequest(_Part):
    uid: str
    name: _Name
    namespace: _Name
    status: FleetStatus = msgspec.field(default_factory=FleetStatus)
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class _Incoming(_Part):
    request: ScaleRequest


def _as_go_writes(request: ScaleRequest) -> dict[str, Any]:
    """Return the request's fields as Agones writes them: without empty maps and absent players, but with zeros."""

    def trimmed(fields: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in fields.items() if value not in (None, {})}

    fields = msgspec.to_builtins(request)
    return trimmed(fields | {"status": trimmed(fields["status"])})


def encode_question(request: ScaleRequest) -> bytes:
    return msgspec.json.encode({"request": _as_go_writes(request), "response": None})


def decode_question(body: bytes) -> ScaleRequest:
    """Return the request in a review. Raises ValueError if `body` is not one."""
    try:
        return msgspec.json.decode(body, type=_Incoming).request
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"not a FleetAutoscaleReview: {error}") from None


def encode_answer(request: ScaleRequest, replicas: int | None) -> bytes:
    size = request.status.replicas if replicas is None else replicas
    response = {"uid": request.uid, "scale": replicas is not None, "replicas": size}
    return msgspec.json.encode({"request": _as_go_writes(request), "response": response})


def _fields(value: object) -> dict[str, Any] | None:
    """Return a JSON object with its keys in lower case, or None for any other value.

    Go matches keys in any case, and some servers rely on that.
    """
    return {key.lower(): item for key, item in value.items()} if isinstance(value, dict) else None


def decode_answer(body: bytes, request: ScaleRequest) -> int | None:
    """Return the size that a reply asks for, or None to keep the size. Raises CalloutError."""
    try:
        review = _fields(msgspec.json.decode(body))
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        raise CalloutError("the reply is not JSON") from None
    response = _fields((review or {}).get("response"))
    if not response:
        raise CalloutError('the reply has no "response"')
    # Agones never looks at the uid, so a server that leaves it out must keep working.
    if response.get("uid") not in (None, "", request.uid):
        raise CalloutError("the reply is for another uid")
    scale = response.get("scale")
    replicas = response.get("replicas")
    if scale is None or scale is False:
        return None
    if scale is not True or type(replicas) is not int:
        raise CalloutError('the reply needs "scale" as true or false, and "replicas" as a whole number')
    if not 0 <= replicas <= MAX_REPLICAS:
        raise CalloutError(f"the reply asks for {replicas} replicas, which is not from 0 to {MAX_REPLICAS:,}")
    return replicas
