"""Prints `fleetscale status`."""

import shutil
import sys
from collections.abc import Iterator, Sequence

import msgspec
import typer
from rich.console import Console

from autoscaler.cli.output.release import evidence_lines
from autoscaler.cli.output.terminal import aligned, say
from autoscaler.cli.output.times import clock
from autoscaler.history.answers import AutoscalerNow, Overview
from crds.fields.waits import WaitFigures
from policies.model.troubles import CRITICAL, WARNING
from policies.shortages.explanation import waits_in_words
from policies.wording import counted, lasted

_HEADER = ("AUTOSCALER", "IN USE", "SPARE", "STARTING", "CORDONED", "DESIRED", "LIMIT", "RELEASE", "TROUBLE")
# These come after SPARE, if demand is reported for any of the autoscalers.
_WAIT_HEADER = ("WAITING", "P95 WAIT")
_WAITS_AT = 3
_MAX_NODES = 5
_COLOURS = {WARNING: "yellow", CRITICAL: "red"}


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
            _redraw(overview)
            return
        content = (overview.autoscalers, overview.notes)
        if content == self._shown:
            return
        self._shown = content
        if self._as_json:
            typer.echo(msgspec.json.encode(overview))
        else:
            say(f"At {clock(overview.now)}:")
            show_status(overview)


def _redraw(overview: Overview) -> None:
    width, height = shutil.get_terminal_size()
    lines = list(_lines(overview))
    Console().clear()
    say(f"At {clock(overview.now)}. Ctrl-C ends this.")
    for text, colour in lines[: height - 2]:
        say(text[:width], colour=colour)


def _lines(overview: Overview) -> Iterator[tuple[str, str | None]]:
    """Yields each line with its colour: the notes, the table, and then each autoscaler's troubles."""
    for note in overview.notes:
        yield f"note: {note}", "yellow"
    rows = overview.autoscalers
    if not rows:
        if not overview.notes:
            yield "There is no autoscaler of fleetscale's.", None
        return
    table: list[Sequence[object]] = [_HEADER, *map(_cells, rows)]
    if any(row.waiting is not None or row.waits for row in rows):
        of_waits = [_WAIT_HEADER, *map(_wait_cells, rows)]
        table = [[*cells[:_WAITS_AT], *more, *cells[_WAITS_AT:]] for cells, more in zip(table, of_waits, strict=True)]
    header, *lines = aligned(table)
    yield header, None
    for row, line in zip(rows, lines, strict=True):
        yield line, _COLOURS.get(row.troubles[0].severity) if row.troubles else None
    for row in rows:
        if details := _details(row, overview.now):
            yield "", None
            yield f"{row.namespace}/{row.name}", None
            for detail in details:
                yield f"  {detail}", None


def _details(row: AutoscalerNow, now: float) -> list[str]:
    details = []
    for trouble in row.troubles:
        details.append(f"{trouble.reason}: {trouble.message}")
        if row.release and trouble.reason == row.release.trouble:
            details += [f"  {line}" for line in evidence_lines(row.release)]
    if row.leaving_nodes:
        details.append(_leaving_nodes(row))
    if not row.live:
        age = "of unknown age" if row.observed_at is None else f"which is {lasted(max(0, now - row.observed_at))} old"
        details.append(f"From status, {age}.")
    if hold := row.hold:
        reason = f": {hold['reason']}" if hold.get("reason") else "."
        details.append(f"Held at {hold['min']} or more until {clock(hold['until'])}{reason}")
    if row.waits and row.waits["waited"]:
        waits = waits_in_words(WaitFigures.model_validate(row.waits), some_still_wait=bool(row.waiting))
        details.append(f"Since {clock(row.waits['since'])}: {waits}")
    return details


def _leaving_nodes(row: AutoscalerNow) -> str:
    count = row.leaving_nodes
    names = row.leaving_node_names[:_MAX_NODES]
    more = f" and {count - len(names)} more" if count > len(names) else ""
    nodes = f"{counted(count, 'node')} that {'is' if count == 1 else 'are'} leaving"
    return f"It has servers on {nodes}: {', '.join(names)}{more}."


def _wait_cells(row: AutoscalerNow) -> list[object]:
    waiting = "-" if row.waiting is None else str(row.waiting)
    if row.waiting and row.waiting_seconds is not None:
        waiting += f" ({lasted(row.waiting_seconds)})"
    return [waiting, f"{row.waits['p95Seconds']} s" if row.waits and row.waits["requests"] else "-"]


def _cells(row: AutoscalerNow) -> list[object]:
    name = f"{row.namespace}/{row.name}"
    spare = row.spare if row.spare is None or row.unit == "servers" else f"{row.spare} slots"
    figures = (row.in_use, spare, row.starting, row.cordoned, row.desired_replicas)
    limits = [row.limit] if row.limit else []
    if row.hold:
        limits.append(f"Hold {row.hold['min']}")
    return [
        f"{name} (advises)" if row.mode == "Advise" else name,
        *("?" if figure is None else figure for figure in figures),
        ", ".join(limits) or "-",
        row.release.phase if row.release else "-",
        ", ".join(trouble.reason for trouble in row.troubles) or "-",
    ]
