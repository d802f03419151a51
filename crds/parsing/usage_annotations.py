"""Reads counters and lists from annotations, on platforms that have none of their own."""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import msgspec

from crds.base import INT64_MAX
from crds.labels import COUNTER_PREFIX, LIST_PREFIX
from crds.parsing.problems import shown

_COUNTER = re.compile(r"\s*([0-9]{1,18})\s*/\s*([0-9]{1,18})\s*")


class _List(msgspec.Struct, forbid_unknown_fields=True):
    capacity: Annotated[int, msgspec.Meta(ge=0, le=INT64_MAX)]
    values: list[Any] | None = None


def read_usage_annotation(key: str, value: object) -> tuple[str, str, int, int] | None:
    """Returns a usage annotation's kind, name, count and capacity, or None for any other. Raises ValueError."""
    if key.startswith(COUNTER_PREFIX):
        if match := _COUNTER.fullmatch(str(value)):
            return "Counter", key.removeprefix(COUNTER_PREFIX), int(match[1]), int(match[2])
        raise ValueError(f'{key} is {shown(value)}, not COUNT/CAPACITY as in "3/10"')
    if key.startswith(LIST_PREFIX):
        try:
            written = msgspec.json.decode(str(value), type=_List)
        except (msgspec.DecodeError, RecursionError, UnicodeError):
            raise ValueError(f'{key} is {shown(value)}, not JSON as in {{"capacity": 10, "values": ["a"]}}') from None
        return "List", key.removeprefix(LIST_PREFIX), len(written.values or ()), written.capacity
    return None


def usage_faults(annotations: Mapping[str, object]) -> Iterator[str]:
    for key, value in annotations.items():
        try:
            read_usage_annotation(key, value)
        except ValueError as error:
            yield str(error)
