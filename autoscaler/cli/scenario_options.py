"""Declares the options that say what servers, nodes and requests are like, and turns them into a scenario."""

import os
from dataclasses import dataclass, replace
from math import isnan
from typing import TYPE_CHECKING, Annotated, Any

import typer

from autoscaler import InputError
from autoscaler.simulation.matchmaker import Matchmaker
from crds.parsing.durations import parse_with_days

if TYPE_CHECKING:
    from autoscaler.simulation.simulate import Scenario

# The Cluster Autoscaler's default.
_NODE_IDLE_SECONDS = 600.0
# A search tries at most so many kinds of policy at once.
_MAX_WORKERS = 5


def text_option(help: str, metavar: str = "TEXT") -> Any:
    return typer.Option(help=help, metavar=metavar)


@dataclass(frozen=True)
class ServerOptions:
    """Holds the options that say what servers are like, and what they cost. A record has its own defaults."""

    startup: Annotated[
        str | None, text_option("How long a server takes to become Ready. Default: as recorded, or 60s.", "DURATION")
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
    node_startup: Annotated[
        str | None, text_option("How long a new node takes to come. Default: no time at all.", "DURATION")
    ] = None
    node_idle: Annotated[
        str | None, text_option("How long an unneeded node stays. Default: 10m with --node-startup, or 0s.", "DURATION")
    ] = None
    price: Annotated[float | None, typer.Option(min=0, max=1e9, help="The price of a server-hour.")] = None
    node_price: Annotated[float | None, typer.Option(min=0, max=1e9, help="The price of a node-hour.")] = None
    best_buffer: Annotated[
        bool | None,
        typer.Option(
            help="Find the best Agones buffer, to compare with. Default: yes, but in simulate only with a price."
        ),
    ] = None
    wait: Annotated[
        str | None,
        text_option(
            "Let requests queue, and count one that waits longer than this as missed. Default: one that finds "
            "nothing free is missed at once, but compare and simulate let recorded ones wait as they did.",
            "DURATION",
        ),
    ] = None
    no_demand: Annotated[
        bool, typer.Option("--no-demand", help="With --wait, tell no autoscaler who waits, as without a gateway.")
    ] = False

    def check_no_demand(self, scenario: "Scenario") -> None:
        """Raises InputError if --no-demand would change nothing."""
        if self.no_demand and scenario.config.wait_seconds is None:
            raise InputError("--no-demand needs --wait, since without it no request waits")

    def applied_to(self, scenario: "Scenario") -> "Scenario":
        """Returns the scenario with the options that were given. Raises InputError for a bad duration."""
        config = replace(
            scenario.config,
            servers_per_node=self.servers_per_node or scenario.config.servers_per_node,
            matchmaker=self.matchmaker or scenario.config.matchmaker,
        )
        if self.node_startup is not None:
            boot = seconds("--node-startup", self.node_startup, least=0)
            config = replace(config, node_startup_seconds=boot, node_idle_seconds=_NODE_IDLE_SECONDS if boot else 0.0)
        if self.node_idle is not None:
            config = replace(config, node_idle_seconds=seconds("--node-idle", self.node_idle, least=0))
        if self.startup is not None:
            config = replace(config, startup_seconds=seconds("--startup", self.startup, least=0), startup_times=None)
        if self.wait is not None:
            config = replace(config, wait_seconds=seconds("--wait", self.wait, least=0), reports_demand=True)
        if self.no_demand:
            config = replace(config, reports_demand=False)
        return replace(
            scenario,
            config=config,
            server_hour_price=self.price,
            node_hour_price=self.node_price,
            best_buffer=self.best_buffer,
            workers=min(_MAX_WORKERS, os.cpu_count() or 1),
        )


@dataclass(frozen=True)
class ScenarioOptions(ServerOptions):
    """Adds the options that say how to turn a trace into requests."""

    last: Annotated[
        str | None,
        text_option("Only the end of the trace, as in 3d. From Prometheus or a record, by default 7d.", "DURATION"),
    ] = None
    peak_servers: Annotated[
        int | None, typer.Option(min=1, max=10**6, help="Scale the trace to this many servers in use.")
    ] = None
    players_per_server: Annotated[int | None, typer.Option(min=1, max=10**6, help="Or divide it by this.")] = None
    match: Annotated[str | None, text_option("How long a match lasts, on average. Default: 20m.", "DURATION")] = None
    match_cv: Annotated[
        float | None,
        typer.Option(min=0, max=3, help="The standard deviation of a match's length, over the mean. Default: 1."),
    ] = None
    batch: Annotated[
        str | None, text_option("The time between the matchmaker's rounds. Default: requests come singly.", "DURATION")
    ] = None
    fleets: Annotated[
        int | None, typer.Option(min=1, max=200, help="Split the demand over so many copies, on shared nodes.")
    ] = None
    fleet_skew: Annotated[
        float | None,
        typer.Option(
            help="Give fleet k a share that goes as 1/k to this power, from 0 to 5. Each fleet then gets its own best "
            "Agones buffer. Default: even shares.",
        ),
    ] = None
    seed: Annotated[int, typer.Option(help="The same seed gives the same requests.")] = 0

    def scenario(self) -> "Scenario":
        """Returns the scenario that the options describe. Raises InputError for a duration that can't be read."""
        from autoscaler.simulation.simulate import Scenario

        if self.match_cv is not None and isnan(self.match_cv):
            raise InputError("--match-cv takes a number from 0 to 3")
        scenario = Scenario(
            last_seconds=seconds("--last", self.last) if self.last else None,
            peak_servers=self.peak_servers,
            players_per_server=self.players_per_server,
            match_seconds=Scenario.match_seconds if self.match is None else seconds("--match", self.match),
            seed=self.seed,
            match_cv=1.0 if self.match_cv is None else self.match_cv,
            batch_seconds=seconds("--batch", self.batch, least=0) if self.batch else 0.0,
            fleets=self.fleets or 1,
            fleet_skew=self.fleet_skew or 0.0,
        )
        return self.applied_to(scenario)


def seconds(flag: str, text: str, least: float = 1) -> float:
    """Parses a flag's value as a Go duration, which may also start with days. Raises InputError."""
    try:
        total = parse_with_days(text)
    except ValueError:
        total = -1
    if total < least:
        raise InputError(f"{flag} takes a duration of at least {least:g}s, such as 90s, 20m or 3d, not {text!r}")
    return total
