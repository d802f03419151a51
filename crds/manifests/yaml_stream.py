"""Reads a YAML stream one document at a time, so that a broken one does not hide the others."""

import codecs
import re
from collections.abc import Iterator

from crds.manifests.document import Document, Unreadable
from crds.manifests.yaml_builder import build
from crds.problems import UNRENDERED_TEMPLATE, Problem

# YAML forbids this at the start of a line everywhere else, even inside a block of text.
_SEPARATOR = re.compile(rb"^(?:\xef\xbb\xbf)?(?:%YAML.*\n)?---(?=\s|$)", re.MULTILINE)
_TEMPLATE_ACTION = re.compile(rb"^[^#\n]*?\{\{", re.MULTILINE)
_BAD_INDENTS = (
    (re.compile(rb"^ *\t", re.MULTILINE), "a tab"),
    (re.compile(rb"^ *\xc2\xa0", re.MULTILINE), "a non-breaking space"),
)


def read_yaml(data: bytes, file: str) -> Iterator[Document | Problem]:
    line = 1
    starts = [0, *(match.start() for match in _SEPARATOR.finditer(data))]
    for start, end in zip(starts, [*starts[1:], len(data)], strict=True):
        # Joining files leaves their byte-order marks in mid-stream.
        text = data[start:end].replace(b"\n" + codecs.BOM_UTF8, b"\n").removeprefix(codecs.BOM_UTF8)
        try:
            for document in build(text, file, line):
                yield from document.members()
        except Unreadable as error:
            yield _diagnose(error, text, file, line)
        line += text.count(b"\n")


def _diagnose(error: Unreadable, text: bytes, file: str, first_line: int) -> Problem:
    """Name the likely cause, since the parser only knows where it gave up."""

    def line_of(match: re.Match[bytes]) -> int:
        return first_line + text.count(b"\n", 0, match.start())

    if "limit" not in str(error):
        if action := _TEMPLATE_ACTION.search(text):
            return Problem(UNRENDERED_TEMPLATE, file=file, line=line_of(action))
        for pattern, name in _BAD_INDENTS:
            for indent in pattern.finditer(text):
                return Problem(f"this line is indented with {name}; use spaces", file=file, line=line_of(indent))
    return Problem(str(error), file=file, line=error.line)
