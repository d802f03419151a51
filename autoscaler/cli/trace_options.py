"""The options that say what demand to simulate."""

import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from autoscaler import InputError, Inventory
from crds.parsing.durations import parse_duration

if TYPE_CHECKING:
    from autoscaler.simulation.simulate import Scenario
    from autoscaler.traces.trace import Trace

_PROMETHEUS_SECONDS = 7 * 86400


class DateOrder(StrEnum):
    dmy = "dmy"
    mdy = "mdy"


def _text(help: str, metavar: str = "TEXT") -> Any:
    return typer.Option(help=help, metavar=metavar)


TraceFile = Annotated[str | None, _text("A CSV of times and players.", "FILE")]
Prometheus = Annotated[str | None, _text("Fetch the trace from here. A token goes in $PROMETHEUS_TOKEN.", "URL")]
PrometheusHeaders = Annotated[
    list[str] | None,
    _text("Send this header. Repeatable. Secret ones go in $PROMETHEUS_HEADERS, one a line.", "'NAME: VALUE'"),
]
Query = Annotated[str | None, _text("Its query. Default: Agones's count of the target's Allocated servers.", "PROMQL")]
Last = Annotated[str | None, _text("Only the end of the trace, as in 3d. From Prometheus, by default 7d.", "DURATION")]
PeakServers = Annotated[int | None, typer.Option(min=1, max=10**6, help="Scale the trace to this many servers in use.")]
PlayersPerServer = Annotated[int | None, typer.Option(min=1, max=10**6, help="Or divide it by this.")]
Match = Annotated[str, _text("How long a match lasts, on average.", "DURATION")]
Startup = Annotated[str, _text("How long a server takes to become Ready.", "DURATION")]
Seed = Annotated[int, typer.Option(help="The same seed gives the same requests.")]
ServersPerNode = Annotated[int, typer.Option(min=1, help="How many servers a node holds.")]
Price = Annotated[float | None, typer.Option(min=0, max=1e9, help="The price of a server-hour.")]
NodePrice = Annotated[float | None, typer.Option(min=0, max=1e9, help="The price of a node-hour.")]
TimeColumn = Annotated[str | None, _text("The CSV's column of times, by name or number.")]
ValueColumn = Annotated[str | None, _text("The CSV's column of players, by name or number.")]
Dates = Annotated[DateOrder | None, typer.Option("--date-order", help="Whether the day or the month comes first.")]
Decimal = Annotated[str | None, _text("The CSV's decimal mark: . or ,")]
Timezone = Annotated[str | None, _text("The zone of times that have no offset. Default: UTC.")]


def seconds(flag: str, text: str, least: float = 1) -> float:
    """A Go duration, which may also start with days."""
    days, rest = re.fullmatch(r"(?:(\d{1,5}(?:\.\d+)?)d)?(.*)", text, re.DOTALL).groups()  # type: ignore[union-attr]
    try:
        total = float(days or 0) * 86400 + (parse_duration(rest) if rest or not days else 0)
    except ValueError:
        total = -1
    if total < least:
        raise InputError(f"{flag} takes a duration of at least {least:g}s, such as 90s, 20m or 3d, not {text!r}")
    return total


def scenario_from(given: dict[str, Any]) -> "Scenario":
    """`given` holds the command's parameters by name."""
    from autoscaler.simulation.replay import SimulationConfig
    from autoscaler.simulation.simulate import Scenario

    return Scenario(
        last_seconds=seconds("--last", given["last"]) if given["last"] else None,
        peak_servers=given["peak_servers"],
        players_per_server=given["players_per_server"],
        match_seconds=seconds("--match", given["match"]),
        seed=given["seed"],
        config=SimulationConfig(seconds("--startup", given["startup"], least=0), given["servers_per_node"]),
        server_hour_price=given["price"],
        node_hour_price=given["node_price"],
    )


def trace_from(given: dict[str, Any], inventory: Inventory, last_seconds: float | None) -> "Trace":
    from autoscaler.traces.csv_trace import CsvOptions, read_csv
    from autoscaler.traces.trace import TraceError

    if bool(given["trace"]) == bool(given["prometheus"]):
        raise InputError("give one of --trace FILE and --prometheus URL")
    if given["trace"] and given.get("prometheus_header"):
        raise InputError("--prometheus-header needs --prometheus")
    try:
        if given["trace"]:
            names = ("time_column", "value_column", "date_order", "decimal", "timezone")
            return read_csv(given["trace"], CsvOptions(**{name: given[name] for name in names}))
        return _fetch(given, inventory, last_seconds or _PROMETHEUS_SECONDS)
    except TraceError as error:
        raise InputError(str(error)) from None


def _fetch(given: dict[str, Any], inventory: Inventory, last_seconds: float) -> "Trace":
    from autoscaler.traces.prometheus_trace import default_query, fetch_trace

    chosen = inventory.select(inventory.autoscalers, given["name"], "FleetAutoscaler")
    fleets = {(each.model.target.namespace, each.model.target.name) for each in chosen if each.model}
    if not given["query"] and len(fleets) != 1:
        raise InputError(f"the autoscalers have {len(fleets)} targets; pick one by NAME, or give --query")
    query, now = given["query"] or default_query(*fleets.pop()), time.time()
    step, token = max(1, min(60, int(last_seconds / 10))), os.environ.get("PROMETHEUS_TOKEN")
    headers = _headers(given.get("prometheus_header") or [])
    return fetch_trace(
        given["prometheus"], query, start=now - last_seconds, end=now, step=step, token=token, headers=headers
    )


def _headers(flags: list[str]) -> dict[str, str]:
    """Return the headers of $PROMETHEUS_HEADERS and of the flags, which outrank it."""
    headers = {}
    for line in [*filter(str.strip, os.environ.get("PROMETHEUS_HEADERS", "").split("\n")), *flags]:
        name, colon, value = line.partition(":")
        if not colon:
            raise InputError("--prometheus-header and each line of PROMETHEUS_HEADERS take the form 'NAME: VALUE'")
        headers[name.strip().lower()] = value.strip()
    return headers


@contextmanager
def progress_bar(label: str, *, measurable: bool) -> Iterator[Callable[..., None]]:
    """On standard error, and only on a terminal. Call what it yields with the share done, if that is measurable."""
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=1 if measurable else None)
        yield lambda share=0: bar.update(task, completed=share)
