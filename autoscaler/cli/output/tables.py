"""Prints the reports of what-if, order and validate as text."""

from collections.abc import Sequence

import msgspec

from autoscaler.cli.output.release import show_unless_over
from autoscaler.cli.output.terminal import aligned, labelled, say, table
from autoscaler.dryrun.reports import (
    CordonChange,
    DecisionRow,
    DemandRow,
    LaunchRow,
    OrderReport,
    PoolRow,
    Removal,
    SetRow,
    ValidationReport,
    WhatIfReport,
)
from autoscaler.history.releases.view import ReleaseNow
from policies.wording import counted, listed

_MAX_REMOVALS_SHOWN = 20


def _outcome(row: DecisionRow) -> str:
    change = row.desired_replicas - row.current_replicas
    if row.error:
        return f"{row.desired_replicas} ({change:+}, error)" if change else "error"
    if not row.active and not change:
        return f"{row.desired_replicas} (inactive)"
    limit = f", at {row.limit.lower()}" if row.limit else ""
    difference = f"{change:+}" if change else "no change"
    return f"{row.desired_replicas} ({difference}{limit})"


def show_what_if(report: WhatIfReport) -> None:
    if report.decisions:
        _show_decisions(report)
    elif not (report.sets or report.pools or report.demands):
        say("Found no FleetAutoscaler or GameServerSet.")
    explained = {(row.namespace, row.target) for row in report.decisions if row.acts}
    for index, row in enumerate(report.sets):
        if index or report.decisions:
            say()
        _show_set(row, victims_shown=(row.namespace, f"{row.kind}/{row.name}") in explained)
    for pool in report.pools:
        _show_pool(pool)
    for demand in report.demands:
        _show_demand(demand)


def _show_demand(row: DemandRow) -> None:
    say()
    say(f"{row.kind} {row.namespace}/{row.name}", bold=True)
    if row.error:
        labelled("Error", [row.error], colour="red")
        return
    parts = []
    if row.waiting is not None:
        parts.append(f"{row.waiting} waiting" if row.fresh else f"{row.waiting} waiting (not counted)")
    if row.expected:
        parts.append(f"{row.expected} expected")
    labelled("Reports", [f"{' and '.join(parts) or 'Nobody'} for {row.autoscaler}."])
    labelled("Note", row.warnings, colour="yellow")


def _launch_lines(launches: Sequence[LaunchRow]) -> list[str]:
    rows = []
    for launch in launches:
        when = launch.start if launch.start == launch.end else f"{launch.start} to {launch.end}"
        limit = "" if launch.fits else f", of which only {launch.allowed} are allowed"
        rows.append([when, f"{launch.requests} more", f"{counted(launch.servers, 'server')} in all{limit}"])
    return _first_lines(rows)


def _show_pool(row: PoolRow) -> None:
    say()
    say(f"{row.kind} {row.namespace}/{row.name}", bold=True)
    if row.error:
        labelled("Error", [row.error], colour="red")
        return
    most = f" of at most {row.max_servers}" if row.max_servers else ""
    size = f"{counted(row.servers, 'server')}{most}, and room on the nodes for {row.headroom} more."
    labelled("Members", [listed(row.autoscalers, _MAX_REMOVALS_SHOWN) or "None"])
    labelled("Plan", [size, *row.reasons])
    labelled("Short", [f"{name} lacks {number}" for name, number in row.short.items()][:_MAX_REMOVALS_SHOWN])
    labelled("Expects", _launch_lines(row.launches))
    labelled("Note", row.warnings, colour="yellow")


def _show_set(row: SetRow, *, victims_shown: bool) -> None:
    say(f"{row.kind} {row.namespace}/{row.name}", bold=True)
    if row.error:
        labelled("Error", [row.error], colour="red")
        return
    now = f"{counted(row.status['replicas'], 'server')} now, {row.replicas} wanted"
    labelled("Plan", [f"{now}. The next pass creates {row.create} and removes {len(row.remove)}."])
    show_unless_over(msgspec.convert(row.release, ReleaseNow))
    if not victims_shown:
        _show_removals(row)
    for label, names in (
        ("Updates", row.update),
        ("Drains", row.drain),
        ("Undrains", row.undrain),
        ("Overflow", row.overflow),
        ("Adopts", row.adopt),
        ("Hands back", row.hand_back),
    ):
        labelled(label, [listed(names, _MAX_REMOVALS_SHOWN)] if names else [])
    labelled("Note", row.warnings, colour="yellow")


def _show_decisions(report: WhatIfReport) -> None:
    is_comparison = any(row.before for row in report.decisions)
    outcomes = ["BEFORE", "AFTER"] if is_comparison else ["DESIRED"]
    table(["AUTOSCALER", "TARGET", "POLICY", "CURRENT", *outcomes], map(_decision_cells, report.decisions))
    for row in report.decisions:
        if row.before:
            _explain(row.before, ", before")
        _explain(row, ", after" if row.before else "")
        show_unless_over(row.release)
        windows = [[window.schedule, window.start or "always", "to", window.end or "no end"] for window in row.windows]
        labelled("Windows", aligned(windows))
        labelled("Expects", _launch_lines(row.launches))
        labelled("Note", row.warnings, colour="yellow")


def _decision_cells(row: DecisionRow) -> list[object]:
    outcomes = [_outcome(row.before), _outcome(row)] if row.before else [_outcome(row)]
    name = f"{row.namespace}/{row.name}"
    return [name, row.target or "-", row.applied_policy or "-", row.current_replicas, *outcomes]


def _explain(row: DecisionRow, when: str) -> None:
    say()
    say(f"{row.namespace}/{row.name}{when}", bold=True)
    labelled("Error", [row.error] if row.error else [], colour="red")
    labelled("Why", row.reasons)
    _show_removals(row)


def _show_removals(row: DecisionRow | SetRow) -> None:
    labelled("Cordons", _cordon_lines(row.cordons))
    labelled("Reopens", _cordon_lines(row.uncordons))
    labelled("Removes", _removal_lines(row.removals))
    labelled("Frees", [listed(row.freed_nodes, _MAX_REMOVALS_SHOWN)] if row.freed_nodes else [])
    labelled("Idle", [f"Only idle servers keep alive: {listed(row.idle_nodes)}"] if row.idle_nodes else [])


def _removal_lines(removals: Sequence[Removal]) -> list[str]:
    return _first_lines([[server.name, server.state, server.node or "-", server.reason] for server in removals])


def _cordon_lines(changes: Sequence[CordonChange]) -> list[str]:
    return _first_lines([[change.name, change.reason, change.why] for change in changes])


def _first_lines(rows: Sequence[Sequence[str]]) -> list[str]:
    lines = aligned(rows[:_MAX_REMOVALS_SHOWN])
    if len(rows) > len(lines):
        lines.append(f"and {len(rows) - len(lines)} more; -o json lists them all")
    return lines


def show_order(report: OrderReport) -> None:
    if not report.orders:
        say("Found no Fleet or GameServerSet.")
    for index, row in enumerate(report.orders):
        if index:
            say()
        say(f"{row.kind} {row.namespace}/{row.name}: {counted(len(row.order), 'candidate')}", bold=True)
        if row.order:
            places = enumerate(row.order, 1)
            rows = ([place, name, row.nodes[name] or "-", row.reasons[name]] for place, name in places)
            table(["#", "SERVER", "NODE", "WHY"], rows, indent="  ")
        labelled("Cordoned", aligned(row.cordoned.items()))
        labelled("Error", [row.error] if row.error else [], colour="red")
        labelled("Note", row.warnings, colour="yellow")


def show_validation(report: ValidationReport) -> None:
    if not report.results:
        say("Found no FleetAutoscaler or GameServerSet.")
    for row in report.results:
        subject = f"{row.kind} {row.namespace}/{row.name}" if row.kind else "Input"
        say(f"{subject}: {'valid' if row.valid else 'not valid'}", bold=True)
        labelled("Error", map(str, row.errors), colour="red")
        labelled("Warning", row.warnings, colour="yellow")
