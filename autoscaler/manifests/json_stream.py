"""Reads JSON. GameServers, which make up nearly all of a large dump, are decoded straight into structs."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Any

import msgspec

from autoscaler.manifests.document import HAND_WRITTEN_BYTES, Document, Unreadable, is_list_kind
from autoscaler.manifests.yaml_builder import build, whole_if_possible
from crds.base import FieldPath
from crds.external.fleet import API_VERSION
from crds.external.gameserver import GameServer
from crds.parsing.nesting import MAX_DEPTH, TOO_DEEP, cut_deep_parts
from crds.parsing.problems import Problem, shown

_SPACE = re.compile(r"\s*")
_decode_server = msgspec.json.Decoder(GameServer).decode


class _Envelope(msgspec.Struct):
    kind: Any = None
    items: list[msgspec.Raw] | None = None


def read_json(data: bytes, file: str) -> list[Document | GameServer | Problem]:
    """Reads one JSON value, or several in a row. Raises Unreadable if `data` is not that."""
    with suppress(RecursionError):
        return _read(data, file)
    # Once it is cut, an object that nests too deeply is reported alone, and does not hide the others.
    try:
        return _read(cut_deep_parts(data), file)
    except (Unreadable, RecursionError):
        raise Unreadable(TOO_DEEP) from None


def _read(data: bytes, file: str) -> list[Document | GameServer | Problem]:
    try:
        try:
            objects = _objects(data)
        except msgspec.DecodeError:
            objects = [item for value in _values(data) for item in _objects(value)]
        return list(_read_objects(objects, data, file))
    except (msgspec.DecodeError, ValueError) as error:
        raise Unreadable(f"not valid JSON: {error}") from None


def _objects(value: bytes) -> list[msgspec.Raw]:
    """Returns the items of a list, or else the value itself, still undecoded."""
    with suppress(msgspec.ValidationError):
        top = msgspec.json.decode(value, type=_Envelope | list[msgspec.Raw])
        if isinstance(top, list):
            return top
        if is_list_kind(top.kind):
            if len(value) <= HAND_WRITTEN_BYTES:
                json.loads(value, object_pairs_hook=_refuse_second_items)
            return top.items or []
    return [msgspec.json.decode(value, type=msgspec.Raw)]


def _refuse_second_items(pairs: list[tuple[str, object]]) -> None:
    """Refuses a second `items` key, which would hide every object of the first."""
    if sum(key == "items" for key, _ in pairs) > 1:
        raise Unreadable('duplicate key "items"; keep one')


def _values(data: bytes) -> Iterator[bytes]:
    """Splits JSON values that stand in a row."""
    text = data.decode()
    end = 0
    skip = json.JSONDecoder(object_pairs_hook=len).raw_decode
    while (space := _SPACE.match(text, end)) and space.end() < len(text):
        try:
            _, end = skip(text, space.end())
        except json.JSONDecodeError as error:
            cut_short = "; the file seems to be cut short" if "\n" not in text[error.pos :].rstrip() else ""
            raise Unreadable(f"not valid JSON: {error.msg}{cut_short}", error.lineno) from None
        yield text[space.end() : end].encode()


def _read_objects(objects: list[msgspec.Raw], data: bytes, file: str) -> Iterator[Document | GameServer | Problem]:
    offset = 0
    line = 1
    for raw in objects:
        with suppress(msgspec.ValidationError):
            server = _decode_server(raw)
            if server.kind == "GameServer" and server.api_version == API_VERSION and server.metadata.name:
                yield server
                continue
        text = bytes(raw)
        start = data.index(text, offset)
        line += data.count(b"\n", offset, start)
        try:
            yield from _document(text, file, line).members()
        except Unreadable as error:
            yield Problem(str(error), file=file, line=line)
        offset = start + len(text)
        line += text.count(b"\n")


def _document(text: bytes, file: str, line: int) -> Document:
    duplicates: list[FieldPath] = []
    pairs = json.loads(text, object_pairs_hook=tuple, parse_float=whole_if_possible)
    body = _from_pairs(pairs, (), duplicates)
    document = Document(body, file, line, with_lines=cache(partial(_with_lines, text, line)))
    for path in duplicates:
        message = f"duplicate key {shown(path[-1])}; keep one"
        document.flaws.append((path, document.problem(path, message).line, message))
    return document


def _from_pairs(value: Any, path: FieldPath, duplicates: list[FieldPath]) -> Any:
    """Turns tuples of pairs into dicts, and adds the path of each repeated key to `duplicates`."""
    if not isinstance(value, tuple | list):
        return value
    if len(path) >= MAX_DEPTH:
        raise Unreadable(TOO_DEEP)
    if isinstance(value, list):
        return [_from_pairs(item, (*path, index), duplicates) for index, item in enumerate(value)]
    fields = {}
    for key, item in value:
        if key in fields:
            duplicates.append((*path, key))
        fields[key] = _from_pairs(item, (*path, key), duplicates)
    return fields


def _with_lines(text: bytes, line: int) -> Any:
    """Parses JSON as YAML to learn the line of each key. Returns None where that fails."""
    try:
        return build(re.sub(rb"(?i)\\ud", rb"\\u0", text), first_line=line)[0].body
    except Unreadable:
        return None
