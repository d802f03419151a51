"""Holds one object as it was written, and sets the limits on what is read."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from crds.base import FieldPath
from crds.parsing.problems import Problem, dotted

MAX_BYTES = 2**30
MAX_ALIASED_VALUES = 2_000_000
# A larger file came from a program, and is not worth a second, slower look for slips.
HAND_WRITTEN_BYTES = 2**20


class Fields(dict[str, Any]):
    """Holds a mapping, and the line of each of its keys."""

    __slots__ = ("line", "lines")
    line: int
    lines: dict[str, int]


class Unreadable(Exception):
    """Says that a document can't be parsed, so that nothing is known about the object in it."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class OverLimit(Unreadable):
    """Says that a document is too deep or too large, however well it is written."""


@dataclass(frozen=True)
class Document:
    """Holds one parsed value, and where it was written."""

    body: Any
    file: str | None = None
    line: int | None = None
    # Faults that parsing found but could read past, as (path, line, message).
    flaws: list[tuple[FieldPath, int | None, str]] = field(default_factory=list)
    # For a body without line numbers: builds one with them. Called only when there is something to report.
    with_lines: Callable[[], Any] | None = None

    def problem(self, path: FieldPath, message: str) -> Problem:
        """Returns a problem at `path`, on the line of the deepest part of it that was written."""
        node = self.with_lines() if self.with_lines else self.body
        line = self.line
        for part in path:
            if isinstance(node, Fields) and isinstance(part, str) and part in node:
                line = node.lines.get(part, line)
                node = node[part]
            elif isinstance(node, list) and isinstance(part, int) and part < len(node):
                node = node[part]
                line = getattr(node, "line", line)
            else:
                break
        return Problem(message, dotted(path), self.file, line)

    def parse_problems(self) -> list[Problem]:
        return [Problem(message, dotted(path), self.file, line) for path, line, message in self.flaws]

    def members(self) -> Iterator["Document"]:
        """Yields the objects in this document: itself, or the items if it is a list."""
        body = self.body
        prefix: FieldPath = ()
        if isinstance(body, list):
            items = body
        elif isinstance(body, dict) and is_list_kind(body.get("kind")) and "items" in body:
            items = body["items"] or []
            prefix = ("items",)
        else:
            items = None
        if not isinstance(items, list):
            yield self
            return
        depth = len(prefix) + 1
        by_item: dict[FieldPath, list[tuple[FieldPath, int | None, str]]] = {}
        for path, line, message in self.flaws:
            if len(path) > depth and path[: depth - 1] == prefix:
                by_item.setdefault(path[:depth], []).append((path[depth:], line, message))
            else:  # A fault of the list itself, such as a second `items` that hides the first.
                yield Document(None, self.file, self.line, [(path, line, message)])
        for index, item in enumerate(items):
            line = getattr(item, "line", self.line)
            flaws = by_item.get((*prefix, index), [])
            yield from replace(self, body=item, line=line, flaws=flaws, with_lines=None).members()


def is_list_kind(kind: object) -> bool:
    return isinstance(kind, str) and kind.endswith("List")
