"""Decodes an object of any depth, and describes one that can't be read."""

import logging
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import msgspec

from autoscaler.kube.resources import ObjectKey
from crds.external.gameserver import salvage_metadata
from crds.parsing.nesting import decode_any_depth
from crds.parsing.problems import Problem
from crds.parsing.text import excerpt

log = logging.getLogger(__name__)
# A status holds the errors, and must stay small even if a thousand schedules are wrong.
_MAX_ERRORS = 10
_IDENTITY = (
    "name",
    "namespace",
    "uid",
    "generation",
    "resourceVersion",
    "deletionTimestamp",
    "labels",
    "ownerReferences",
)


@cache
def decoder_for(struct: Any) -> Callable[[bytes | msgspec.Raw], Any]:
    return msgspec.json.Decoder(struct).decode


def decode_as(raw: msgspec.Raw, struct: Any = dict) -> Any:
    return decode_any_depth(decoder_for(struct), raw)


class _MetadataOnly(msgspec.Struct):
    metadata: dict[str, msgspec.Raw]


def identity_only(raw: msgspec.Raw) -> dict[str, Any]:
    """Returns a body with only the metadata that says whose the object is. The API server has checked those fields."""
    written = decode_as(raw, _MetadataOnly).metadata
    return {"metadata": {name: msgspec.json.decode(written[name]) for name in _IDENTITY if name in written}}


def report_failure(body: dict[str, Any], error: Exception) -> str:
    """Logs a failure that no check foresaw, and returns a message for the object's status."""
    message = f"can't be read: {type(error).__name__}: {excerpt(error)}"
    metadata = salvage_metadata(body)
    log.warning("%s %s", ObjectKey(metadata.namespace or "", metadata.name), message)
    return message


def summarize(errors: Sequence[Problem]) -> str:
    more = f"; and {len(errors) - _MAX_ERRORS:,} more" if len(errors) > _MAX_ERRORS else ""
    return "; ".join(map(str, errors[:_MAX_ERRORS])) + more
