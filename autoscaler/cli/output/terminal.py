"""Prints lines and tables, and escapes control characters so that a user's text can't steer the terminal."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence

import msgspec
import typer

from crds.parsing.text import printable


def say(text: object = "", *, colour: str | None = None, bold: bool = False, err: bool = False) -> None:
    line = printable(text)
    typer.echo(typer.style(line, fg=colour, bold=bold or None) if colour or bold else line, err=err)


def complain(text: object) -> None:
    say(f"error: {text}", colour="red", err=True)


def warn(text: object) -> None:
    say(f"warning: {text}", colour="yellow", err=True)


def print_json(report: object) -> None:
    sys.stdout.buffer.write(msgspec.json.format(msgspec.json.encode(report)) + b"\n")
    sys.stdout.buffer.flush()


def aligned(rows: Iterable[Sequence[object]]) -> list[str]:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def table(header: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> None:
    first, *rest = aligned([header, *rows])
    say(indent + first, bold=True)
    for line in rest:
        say(indent + line)


def labelled(label: str, lines: Iterable[str], *, colour: str | None = None, wraps: bool = True) -> None:
    """Prints lines under one label. They are wrapped only on a terminal, so that piped output can be searched."""
    margin = " " * 11
    width = max(60, shutil.get_terminal_size().columns) - len(margin) if sys.stdout.isatty() else None
    parts = [printable(line) for line in lines]
    if width and wraps:
        parts = [part for line in parts for part in textwrap.wrap(line, width, subsequent_indent="  ")]
    if parts:
        # One write is much faster than many, and a large cluster has thousands of lines.
        text = f"  {label} ".ljust(len(margin)) + f"\n{margin}".join(parts)
        typer.echo(typer.style(text, fg=colour) if colour else text)
