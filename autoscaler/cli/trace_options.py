"""Declares the options that `simulate` and `tune` share, and turns them into a trace and a scenario."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from autoscaler import InputError, Inventory
from autoscaler.cli.history_options import Controller
from autoscaler.simulation.matchmaker import Matchmaker
from crds.parsing.durations import parse_with_days

if TYPE_CHECKING:
    from autoscaler.simulation.simulate import Scenario
    from autoscaler.traces.trace import Trace

USUAL_SECONDS = 7 * 86400


class DateOrder(StrEnum):
    dmy = "dmy"
    mdy = "mdy"


def _text(help: str, metavar: str = "TEXT") -> Any:
    return typer.Option(help=help, metavar=metavar)


@dataclass(frozen=True)
class ServerOptions:
    """Holds the options that say what servers are like, and what they cost. A record has its own defaults."""

    startup: Annotated[
        str | None, _text("How long a server takes to become Ready. Default: as recorded, or 60s.", "DURATION")
    ] = None
    matchmaker: Annotated[
        Matchmaker | None,
        typer.Option(
            help="Whether a player joins the fullest server with room, or the emptiest. Default: as recorded, or pack."
        ),
    ] = None
    servers_per_node: Annotated[
        int | None, typer.Option(min=1, help="How many servers a node holds. Default: as recorded, or 16.")
    ] = None
    price: Annotated[float | None, typer.Option(min=0, max=1e9, help="The price of a server-hour.")] = None
    node_price: Annotated[float | None, typer.Option(min=0, max=1e9, help="The price of a node-hour.")] = None

    def applied_to(self, scenario: "Scenario") -> "Scenario":
        """Returns the scenario with the options that were given. Raises InputError for a bad duration."""
        config = replace(
            scenario.config,
            servers_per_node=self.servers_per_node or scenario.config.servers_per_node,
            matchmaker=self.matchmaker or scenario.config.matchmaker,
        )
        if self.startup is not None:
            config = replace(config, startup_seconds=seconds("--startup", self.startup, least=0), startup_times=None)
        return replace(scenario, config=config, server_hour_price=self.price, node_hour_price=self.node_price)


@dataclass(frozen=True)
class ScenarioOptions(ServerOptions):
    """Adds the options that say how to turn a trace into requests."""

    last: Annotated[
        str | None,
        _text("Only the end of the trace, as in 3d. From Prometheus or a record, by default 7d.", "DURATION"),
    ] = None
    peak_servers: Annotated[
        int | None, typer.Option(min=1, max=10**6, help="Scale the trace to this many servers in use.")
    ] = None
    players_per_server: Annotated[int | None, typer.Option(min=1, max=10**6, help="Or divide it by this.")] = None
    match: Annotated[str | None, _text("How long a match lasts, on average. Default: 20m.", "DURATION")] = None
    seed: Annotated[int, typer.Option(help="The same seed gives the same requests.")] = 0

    def scenario(self) -> "Scenario":
        """Return the scenario that the options describe. Raises InputError for a duration that can't be read."""
        from autoscaler.simulation.simulate import Scenario

        scenario = Scenario(
            last_seconds=seconds("--last", self.last) if self.last else None,
            peak_servers=self.peak_servers,
            players_per_server=self.players_per_server,
            match_seconds=Scenario.match_seconds if self.match is None else seconds("--match", self.match),
            seed=self.seed,
        )
        return self.applied_to(scenario)


@dataclass(frozen=True)
class TraceOptions:
    """Holds the options that say where the trace comes from, and how to read it."""

    trace: Annotated[str | None, _text("A CSV of times and players.", "FILE")] = None
    time_column: Annotated[str | None, _text("The CSV's column of times, by name or number.")] = None
    value_column: Annotated[str | None, _text("The CSV's column of players, by name or number.")] = None
    date_order: Annotated[DateOrder | None, typer.Option(help="Whether the day or the month comes first.")] = None
    decimal: Annotated[str | None, _text("The CSV's decimal mark: . or ,")] = None
    timezone: Annotated[str | None, _text("The zone of times that have no offset. Default: UTC.")] = None
    prometheus: Annotated[str | None, _text("Fetch the trace from here. A token goes in $PROMETHEUS_TOKEN.", "URL")] = (
        None
    )
    query: Annotated[
        str | None, _text("Its query. Default: Agones's count of the target's Allocated servers.", "PROMQL")
    ] = None
    prometheus_header: Annotated[
        list[str] | None,
        _text("Send this header. Repeatable. Secret ones go in $PROMETHEUS_HEADERS, one a line.", "'NAME: VALUE'"),
    ] = None
    recorded: Annotated[
        str | None, _text("In place of a trace, replay this autoscaler's real requests and start-up times.", "NAME")
    ] = None
    controller: Controller = None

    def read(self, inventory: Inventory, name: str | None, last_seconds: float | None) -> "Trace":
        """Read the CSV, or query Prometheus about the target of the autoscaler `name`. Raises InputError."""
        from autoscaler.traces.csv_trace import CsvOptions, read_csv
        from autoscaler.traces.trace import TraceError

        if self.trace and self.prometheus_header and not self.prometheus:
            raise InputError("--prometheus-header needs --prometheus")
        try:
            if self.trace and not self.prometheus:
                options = CsvOptions(self.time_column, self.value_column, self.date_order, self.decimal, self.timezone)
                return read_csv(self.trace, options)
            if self.prometheus and not self.trace:
                query = self.query or _default_query(inventory, name)
                return _fetch(self.prometheus, query, self.prometheus_header or [], last_seconds or USUAL_SECONDS)
        except TraceError as error:
            raise InputError(str(error)) from None
        raise InputError("give one of --trace FILE and --prometheus URL, or --recorded NAME")


def seconds(flag: str, text: str, least: float = 1) -> float:
    """Parse a flag's value as a Go duration, which may also start with days. Raises InputError."""
    try:
        total = parse_with_days(text)
    except ValueError:
        total = -1
    if total < least:
        raise InputError(f"{flag} takes a duration of at least {least:g}s, such as 90s, 20m or 3d, not {text!r}")
    return total


def _default_query(inventory: Inventory, name: str | None) -> str:
    from autoscaler.traces.prometheus_trace import default_query

    chosen = inventory.select(inventory.autoscalers, name, "FleetAutoscaler")
    fleets = {(each.model.target.namespace, each.model.target.name) for each in chosen if each.model}
    if len(fleets) != 1:
        raise InputError(f"the autoscalers have {len(fleets)} targets; pick one by NAME, or give --query")
    return default_query(*fleets.pop())


def _fetch(url: str, query: str, header_flags: list[str], last_seconds: float) -> "Trace":
    from autoscaler.traces.prometheus_trace import fetch_trace

    now, step = time.time(), max(1, min(60, int(last_seconds / 10)))
    token, headers = os.environ.get("PROMETHEUS_TOKEN"), _headers(header_flags)
    return fetch_trace(url, query, start=now - last_seconds, end=now, step=step, token=token, headers=headers)


def _headers(flags: list[str]) -> dict[str, str]:
    """Return the headers from $PROMETHEUS_HEADERS and from the flags. A flag wins where both name a header."""
    headers = {}
    for line in [*filter(str.strip, os.environ.get("PROMETHEUS_HEADERS", "").split("\n")), *flags]:
        name, colon, value = line.partition(":")
        if not colon:
            raise InputError("--prometheus-header and each line of PROMETHEUS_HEADERS take the form 'NAME: VALUE'")
        headers[name.strip().lower()] = value.strip()
    return headers


@contextmanager
def progress_bar(label: str, *, measurable: bool) -> Iterator[Callable[..., None]]:
    """Show a progress bar on standard error, if that is a terminal.

    Yields a function that updates the bar. If progress is `measurable`, pass it the share that is done.
    """
    if not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(label, total=1 if measurable else None)
        yield lambda share=0: bar.update(task, completed=share)
