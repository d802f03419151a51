"""Declares the options that say where a trace comes from, and reads it."""

import os
import time
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from autoscaler import InputError, Inventory
from autoscaler.cli.history_options import Controller
from autoscaler.cli.scenario_options import text_option

if TYPE_CHECKING:
    from autoscaler.traces.trace import Trace

USUAL_SECONDS = 7 * 86400


class DateOrder(StrEnum):
    dmy = "dmy"
    mdy = "mdy"


@dataclass(frozen=True)
class TraceOptions:
    """Holds the options that say where the trace comes from, and how to read it."""

    trace: Annotated[str | None, text_option("A CSV of times and players.", "FILE")] = None
    time_column: Annotated[str | None, text_option("The CSV's column of times, by name or number.")] = None
    value_column: Annotated[str | None, text_option("The CSV's column of players, by name or number.")] = None
    series: Annotated[
        str | None, text_option("In a CSV with a row or a column for each series: the one to use, or sum.", "NAME")
    ] = None
    date_order: Annotated[DateOrder | None, typer.Option(help="Whether the day or the month comes first.")] = None
    decimal: Annotated[str | None, text_option("The CSV's decimal mark: . or ,")] = None
    timezone: Annotated[str | None, text_option("The zone of times that have no offset. Default: UTC.")] = None
    keep_outliers: Annotated[
        bool, typer.Option("--keep-outliers", help="Take a lone sample that is far from those around it as real.")
    ] = False
    prometheus: Annotated[
        str | None, text_option("Fetch the trace from here. A token goes in $PROMETHEUS_TOKEN.", "URL")
    ] = None
    query: Annotated[
        str | None, text_option("Its query. Default: Agones's count of the target's Allocated servers.", "PROMQL")
    ] = None
    prometheus_header: Annotated[
        list[str] | None,
        text_option(
            "Send this header. Repeatable. Secret ones go in $PROMETHEUS_HEADERS, one a line.", "'NAME: VALUE'"
        ),
    ] = None
    allow_partial: Annotated[
        bool, typer.Option("--allow-partial", help="Use a reply that Prometheus marks as partial.")
    ] = False
    recorded: Annotated[
        str | None,
        text_option("In place of a trace, replay this autoscaler's real requests and start-up times.", "NAME"),
    ] = None
    controller: Controller = None

    def read(self, inventory: Inventory, name: str | None, last_seconds: float | None) -> "Trace":
        """Reads the CSV, or queries Prometheus about the target of the autoscaler `name`. Raises InputError."""
        from autoscaler.traces.csv_trace import CsvOptions, read_csv
        from autoscaler.traces.trace import TraceError

        if self.trace and self.prometheus_header and not self.prometheus:
            raise InputError("--prometheus-header needs --prometheus")
        try:
            if self.trace and not self.prometheus:
                options = CsvOptions(
                    self.time_column,
                    self.value_column,
                    self.date_order,
                    self.decimal,
                    self.timezone,
                    self.series,
                    last_seconds,
                    self.keep_outliers,
                )
                return read_csv(self.trace, options)
            if self.prometheus and not self.trace:
                query = self.query or _default_query(inventory, name)
                return self._fetch(self.prometheus, query, last_seconds or USUAL_SECONDS)
        except TraceError as error:
            raise InputError(str(error)) from None
        raise InputError("give one of --trace FILE and --prometheus URL, or --recorded NAME")

    def _fetch(self, url: str, query: str, last_seconds: float) -> "Trace":
        from autoscaler.traces.prometheus_trace import fetch_trace

        now = time.time()
        return fetch_trace(
            url,
            query,
            start=now - last_seconds,
            end=now,
            step=max(1, min(60, int(last_seconds / 10))),
            token=os.environ.get("PROMETHEUS_TOKEN"),
            headers=_headers(self.prometheus_header or []),
            keep_outliers=self.keep_outliers,
            allow_partial=self.allow_partial,
        )


def _default_query(inventory: Inventory, name: str | None) -> str:
    from autoscaler.traces.prometheus_trace import default_query

    chosen = inventory.select(inventory.autoscalers, name, "FleetAutoscaler")
    fleets = {(parsed.model.target.namespace, parsed.model.target.name) for parsed in chosen if parsed.model}
    if len(fleets) != 1:
        raise InputError(f"the autoscalers have {len(fleets)} targets; pick one by NAME, or give --query")
    return default_query(*fleets.pop())


def _headers(flags: list[str]) -> dict[str, str]:
    """Returns the headers from $PROMETHEUS_HEADERS and from the flags. A flag wins where both name a header."""
    headers = {}
    from_environment = [line for line in os.environ.get("PROMETHEUS_HEADERS", "").split("\n") if line.strip()]
    for line in from_environment + flags:
        name, colon, value = line.partition(":")
        if not colon:
            raise InputError("--prometheus-header and each line of PROMETHEUS_HEADERS take the form 'NAME: VALUE'")
        headers[name.strip().lower()] = value.strip()
    return headers
