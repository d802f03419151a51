"""Prints `fleetscale status`."""

import shutil
import sys
from collections.abc import Iterator

import msgspec
import typer
from rich.console import Console

from autoscaler.cli.output.terminal import aligned, say
from autoscaler.cli.output.times import clock
from autoscaler.history.answers import AutoscalerNow, Overview

_HEADER = ("AUTOSCALER", "IN USE", "SPARE", "STARTING", "CORDONED", "DESIRED", "LIMIT", "RELEASE", "TROUBLE")
_COLOURS = {0: None, 1: "yellow", 2: "red"}


def show_status(overview: Overview) -> None:
    for text, colour in _lines(overview):
        say(text, colour=colour)


class StatusScreen:
    """Redraws on a terminal, as much as fits. Elsewhere it prints each change, and JSON as one line for each."""

    def __init__(self, *, as_json: bool) -> None:
        self._as_json = as_json
        self._shown: object = None

    def show(self, overview: Overview) -> None:
        if sys.stdout.isatty() and not self._as_json:
            (width, height), lines = shutil.get_terminal_size(), list(_lines(overview))
            Console().clear()
            say(f"At {clock(overview.now)}. Ctrl-C ends this.")
            for text, colour in lines[: height - 2]:
                say(text[:width], colour=colour)
        elif (content := (overview.autoscalers, overview.notes)) != self._shown:
            self._shown = content
            if self._as_json:
                typer.echo(msgspec.json.encode(overview))
            else:
                say(f"At {clock(overview.now)}:")
                show_status(overview)


def _lines(overview: Overview) -> Iterator[tuple[str, str | None]]:
    rows = overview.autoscalers
    yield from ((f"note: {each}", "yellow") for each in overview.notes)
    if not rows:
        yield from [("There is no autoscaler of fleetscale's.", None)] * (not overview.notes)
        return
    header, *lines = aligned([_HEADER, *map(_cells, rows)])
    yield header, None
    for row, line in zip(rows, lines, strict=True):
        yield line, _COLOURS.get(row.troubles[0].severity if row.troubles else 0)
    for row in rows:
        details = [f"{each.reason}: {each.message}" for each in row.troubles]
        if hold := row.hold:
            reason = f": {hold['reason']}" if hold.get("reason") else "."
            details.append(f"Held at {hold['min']} or more until {clock(hold['until'])}{reason}")
        if details:
            yield from ((each, None) for each in ("", f"{row.namespace}/{row.name}", *(f"  {e}" for e in details)))


def _cells(row: AutoscalerNow) -> list[object]:
    spare = row.spare if row.spare is None or row.unit == "servers" else f"{row.spare} slots"
    figures = row.in_use, spare, row.starting, row.cordoned, row.desired_replicas
    limits = [row.limit, row.hold and f"Hold {row.hold['min']}"]
    return [
        f"{row.namespace}/{row.name}" + " (advises)" * (row.mode == "Advise"),
        *("?" if each is None else each for each in figures),
        ", ".join(map(str, filter(None, limits))) or "-",
        row.release.phase if row.release else "-",
        ", ".join(each.reason for each in row.troubles) or "-",
    ]
