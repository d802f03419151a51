"""Reads a YAML stream one document at a time, so that a broken one does not hide the others."""

import codecs
import re
from collections.abc import Iterator

from autoscaler.manifests.document import Document, OverLimit, Unreadable
from autoscaler.manifests.yaml_builder import build
from crds.parsing.problems import UNRENDERED_TEMPLATE, Problem

# YAML forbids this at the start of a line everywhere else, even inside a block of text.
_SEPARATOR = re.compile(rb"^(?:\xef\xbb\xbf)?(?:%YAML.*\n)?---(?=\s|$)", re.MULTILINE)
_LIKELY_CAUSES = (
    (rb"^[^#\n]*?\{\{", UNRENDERED_TEMPLATE),
    (rb"^ *\t", "this line is indented with a tab; use spaces"),
    (rb"^(?: *|[^#\n]*:)\xc2\xa0", "this line has a non-breaking space, as web pages do; use a plain one"),
    (rb"^```", "this line is a Markdown code fence; remove it"),
    (rb"^\s*//", "neither JSON nor YAML has // comments; remove this one"),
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
    """Names the likely cause, since the parser only knows where it gave up."""
    causes = () if isinstance(error, OverLimit) else _LIKELY_CAUSES
    for pattern, cause in causes:
        if match := re.search(pattern, text, re.MULTILINE):
            return Problem(cause, file=file, line=first_line + text.count(b"\n", 0, match.end()))
    return Problem(str(error), file=file, line=error.line)
