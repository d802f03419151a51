"""Finds the files behind `-f`, and parses each as JSON or YAML."""

import json
import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

from autoscaler.manifests.document import HAND_WRITTEN_BYTES, MAX_BYTES, Document, Unreadable
from autoscaler.manifests.json_stream import read_json
from autoscaler.manifests.unrendered import KUSTOMIZATIONS, needs_rendering
from autoscaler.manifests.yaml_stream import read_yaml
from crds.external.gameserver import GameServer
from crds.parsing.problems import Problem

Item = Document | GameServer | Problem
_SUFFIXES = (".yaml", ".yml", ".json")
_LOOKS_LIKE_JSON = re.compile(rb'\s*(\[\s*)?(\{\s*["}]|[\[\]])')


def read_paths(paths: Iterable[str | os.PathLike[str]]) -> Iterator[Item]:
    """Yields everything in the given files and folders; `-` is standard input."""
    for given in paths:
        path = os.fspath(given)
        if path == "-":
            yield from _read_stream(sys.stdin.buffer, "<stdin>")
        elif os.path.isdir(path):
            yield from _read_folder(path)
        elif os.path.isfile(path) and (unrendered := needs_rendering([Path(path)])):
            yield unrendered
        else:
            yield from _read_file(path)


def _read_folder(folder: str) -> Iterator[Item]:
    files = _manifests_in(Path(folder))
    if not files:
        yield Problem(f"this folder holds no {', '.join(_SUFFIXES)} file", file=folder)
    elif unrendered := needs_rendering(files):
        yield unrendered
    else:
        for file in files:
            yield from _read_file(str(file))


def _manifests_in(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.rglob("*")
        if (path.suffix.lower() in _SUFFIXES or path.name in KUSTOMIZATIONS)
        and path.is_file()
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def _read_file(file: str) -> Iterator[Item]:
    try:
        with open(file, "rb") as stream:
            if os.fstat(stream.fileno()).st_size > MAX_BYTES:
                yield _too_large(file)
            else:
                yield from _read_stream(stream, file)
    except OSError as error:
        yield Problem(f"can't be read: {error.strerror}", file=file)


def _read_stream(stream: BinaryIO, file: str) -> Iterable[Item]:
    data = stream.read(MAX_BYTES + 1)
    return [_too_large(file)] if len(data) > MAX_BYTES else read_bytes(data, file)


def _too_large(file: str) -> Problem:
    return Problem(f"is larger than the limit of {MAX_BYTES >> 20:,} MiB; dump fewer namespaces", file=file)


def read_bytes(data: bytes, file: str) -> Iterable[Item]:
    """Returns everything in the contents of one file."""
    encoding = json.detect_encoding(data)
    if encoding != "utf-8" or not data.isascii():
        try:
            data = data.decode(encoding).encode()
        except UnicodeDecodeError as error:
            line = data.count(b"\n", 0, error.start) + 1
            return [Problem("is not UTF-8 or UTF-16 text; save it as UTF-8", file=file, line=line)]
    if not _LOOKS_LIKE_JSON.match(data):
        return read_yaml(data, file)
    try:
        return read_json(data, file)
    except Unreadable as error:
        # YAML in flow style, and JSON documents between `---` lines, start like JSON too.
        if len(data) <= HAND_WRITTEN_BYTES or b"\n---" in data:
            items = list(read_yaml(data, file))
            if any(isinstance(item, Document) for item in items):
                return items
        return [Problem(str(error), file=file, line=error.line)]
