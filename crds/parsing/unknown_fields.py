"""Finds the fields of a server template that the API server would drop from each server, without a word."""

from collections.abc import Iterator
from itertools import islice

from crds.base import FieldPath
from crds.external.server_fields import fields_of
from crds.parsing.problems import closest, dotted

_MAX_FIELDS = 20


def unknown_fields(path: str, value: object, block: str) -> Iterator[tuple[str, str]]:
    """Yields the path of each unknown field in `value`, which is a `block` at `path`, and advice about it."""
    found = _search((path,), value, block, "")
    yield from islice(found, _MAX_FIELDS)
    if next(found, None):
        yield path, f"has more unknown fields than these {_MAX_FIELDS}"


def _search(path: FieldPath, value: object, block: str, outer: str) -> Iterator[tuple[str, str]]:
    # A value of the wrong type is passed over: the API server refuses that aloud.
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _search((*path, index), item, block, outer)
    elif isinstance(value, dict) and block.startswith("*"):
        for key, item in value.items():
            yield from _search((*path, str(key)), item, block[1:], "")
    elif isinstance(value, dict):
        fields = fields_of(block)
        for key, item in value.items():
            if inner := fields.get(key):
                yield from _search((*path, key), item, inner, block)
            elif key not in fields and item is not None:
                advice = _advice(str(key), path, block, outer)
                yield dotted((*path, str(key)[:100])), f"unknown field, so every server is made without it; {advice}"


def _advice(field: str, path: FieldPath, block: str, outer: str) -> str:
    if outer and field in fields_of(outer):
        holder = next(part for part in reversed(path) if isinstance(part, str))
        return f"it belongs beside {holder}, so check its indentation"
    homes = _homes(field, block)
    homes = homes or [f"{name}.{home}" for name, inner in _blocks_in(block) for home in _homes(field, inner)]
    guesses = [f"it belongs inside {' or '.join(homes[:3])}"] if homes else []
    if meant := closest(field, fields_of(block)):
        guesses.append(f"did you mean {meant}?")
    if guesses:
        return ", or ".join(guesses)
    if block == "Pod" and field in fields_of("GameServer"):
        return "it belongs in a GameServer's spec, and this is a pod's"
    return "ignore this if your cluster has the field, as a newer Agones or Kubernetes may"


def _blocks_in(block: str) -> list[tuple[str, str]]:
    return [(name, inner) for name, inner in fields_of(block).items() if inner and not inner.startswith("*")]


def _homes(field: str, block: str) -> list[str]:
    """Returns those fields of a block that have `field` directly inside them."""
    return [name for name, inner in _blocks_in(block) if field in fields_of(inner)]
