"""Builds values from libyaml's events.

PyYAML's own loader is seven times slower, keeps no line numbers, takes duplicate keys silently, expands aliases
without limit, and disagrees with kubectl about `1:30` and timestamps.
"""

import re
from dataclasses import dataclass
from math import isfinite
from typing import Any

import yaml

from autoscaler.manifests.document import MAX_ALIASED_VALUES, Document, Fields, OverLimit, Unreadable
from crds.base import FieldPath
from crds.parsing.nesting import MAX_DEPTH, TOO_DEEP
from crds.parsing.problems import shown

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON"), True),
    **dict.fromkeys(("false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF"), False),
    **dict.fromkeys(("null", "Null", "NULL", "~", ""), None),
}
_INTEGER = re.compile(r"[-+]?(0x[0-9a-fA-F]{1,16}|0o?[0-7]{1,22}|0b[01]{1,64}|[1-9][0-9]{0,19}|0)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


def plain_scalar(text: str) -> object:
    """Gives an unquoted scalar the type that kubectl gives it."""
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in "0123456789+-.":
        return text
    digits = text.replace("_", "")
    if _INTEGER.fullmatch(digits):
        return int(digits, 8 if re.fullmatch(r"[-+]?0[0-7]+", digits) else 0)
    # A number that is too large for a float stays text.
    return whole_if_possible(digits) if _FLOAT.fullmatch(digits) and isfinite(float(digits)) else text


def whole_if_possible(text: str) -> int | float:
    """Parses a number, and makes it an int if it is whole, because kubectl sends 5.0 as 5."""
    number = float(text)
    return int(number) if number.is_integer() and abs(number) < 2**63 else number


@dataclass(slots=True)
class _Anchored:
    """Holds an anchor's value, with how many values it has and how deep they nest."""

    value: Any
    size: int
    height: int


class _Builder:
    """Builds the documents of one text, within the limits on depth and on what aliases expand to."""

    def __init__(self, text: bytes, first_line: int) -> None:
        self._next = _Loader(text).get_event
        self._first_line = first_line
        self._anchors: dict[str, _Anchored] = {}
        self._path: list[str | int] = []
        self._values = 0  # Counted as if aliases were written out; likewise _deepest.
        self._deepest = 0
        self._aliased = 0
        self._flaws: list[tuple[FieldPath, int | None, str]] = []

    def documents(self, file: str | None) -> list[Document]:
        documents = []
        while not isinstance(event := self._next(), yaml.StreamEndEvent):
            if isinstance(event, yaml.NodeEvent):
                self._flaws = []
                documents.append(Document(self._node(event), file, self._line(event), self._flaws))
        return documents

    def _line(self, event: Any) -> int:
        return int(event.start_mark.line) + self._first_line

    def _node(self, event: Any) -> Any:
        if type(event) is yaml.AliasEvent:
            return self._alias(event)
        if event.anchor is None:
            return self._value(event)
        values_before = self._values
        deepest_before = self._deepest
        depth = len(self._path)
        self._deepest = depth
        value = self._value(event)
        self._anchors[event.anchor] = _Anchored(value, size=self._values - values_before, height=self._deepest - depth)
        self._deepest = max(deepest_before, self._deepest)
        return value

    def _value(self, event: Any) -> Any:
        self._values += 1
        if type(event) is yaml.ScalarEvent:
            typed = event.implicit[0] or (event.tag or "").endswith((":int", ":bool", ":float", ":null"))
            return plain_scalar(event.value) if typed else event.value
        self._reach(len(self._path) + 1, event)
        self._path.append(0)
        value = self._mapping(event) if type(event) is yaml.MappingStartEvent else self._sequence()
        self._path.pop()
        return value

    def _reach(self, depth: int, event: Any) -> None:
        if depth > MAX_DEPTH:
            raise OverLimit(TOO_DEEP, self._line(event))
        self._deepest = max(self._deepest, depth)

    def _alias(self, event: Any) -> Any:
        anchored = self._anchors.get(event.anchor)
        if anchored is None:
            message = f"the alias *{event.anchor} has no complete anchor above it in the same document"
            raise Unreadable(message, self._line(event))
        self._values += anchored.size
        self._aliased += anchored.size
        if self._aliased > MAX_ALIASED_VALUES:
            message = f"aliases expand to more than the limit of {MAX_ALIASED_VALUES:,} values"
            raise OverLimit(message, self._line(event))
        self._reach(len(self._path) + anchored.height, event)
        return anchored.value

    def _sequence(self) -> list[Any]:
        items: list[Any] = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            self._path[-1] = len(items)
            items.append(self._node(event))
        return items

    def _mapping(self, start: Any) -> Fields:
        fields = Fields()
        fields.line = self._line(start)
        fields.lines = {}
        merged: list[Any] = []
        while type(event := self._next()) is not yaml.MappingEndEvent:
            line = self._line(event)
            key = self._key(event)
            self._path[-1] = key
            value = self._node(self._next())
            if key == "<<":
                merged += value if isinstance(value, list) else [value]
                continue
            if key in fields:
                message = f"duplicate key {shown(key)}, first set on line {fields.lines[key]}; keep one"
                if self._path == ["kind"]:
                    message += ", or if these are two objects, put a line with --- between them"
                self._flaws.append((tuple(self._path), line, message))
            fields[key] = value
            fields.lines[key] = line
        for source in merged:
            _merge(fields, source)
        return fields

    def _key(self, event: Any) -> str:
        if type(event) is yaml.ScalarEvent and event.anchor is None:
            return str(event.value)
        key = self._node(event)
        if isinstance(key, dict | list):
            raise Unreadable("a key must be plain text", self._line(event))
        return str(key)


def _merge(fields: Fields, source: object) -> None:
    """Applies `<<`: adds the keys of `source` that the mapping does not set itself."""
    if not isinstance(source, Fields):
        raise Unreadable("<< can only merge a block of fields", fields.line)
    for key in source:
        if key not in fields:
            fields[key] = source[key]
            fields.lines[key] = source.lines[key]


def build(text: bytes, file: str | None = None, first_line: int = 1) -> list[Document]:
    """Builds the documents in `text`, which starts on `first_line` of `file`. Raises Unreadable."""
    try:
        return _Builder(text, first_line).documents(file)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + first_line if error.problem_mark else first_line
        if "nesting depth" in str(error.problem):  # libyaml reads ahead, and may meet its own limit first.
            raise OverLimit(TOO_DEEP, line) from None
        context = f" {error.context}" if error.context else ""
        if error.context_mark and error.context_mark.line + first_line != line:
            context += f" that starts on line {error.context_mark.line + first_line}"
        raise Unreadable(f"not valid YAML: {error.problem}{context}", line) from None
    except yaml.reader.ReaderError as error:
        line = text.count(b"\n", 0, error.position) + first_line
        raise Unreadable(f"not valid YAML: {error.reason}", line) from None
