"""Implements the commands that only read: what-if, order and validate."""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from typing import Annotated, Any, NoReturn, TypeVar

import typer

import autoscaler
from autoscaler import InputError, OrderReport, ValidationReport, ValidationRow, WhatIfReport
from autoscaler.cli.inputs import load, reading_input
from autoscaler.cli.options import CalloutHosts, Context, Files, Format, Kubeconfig, Name, Namespace, Output
from autoscaler.cli.output.tables import show_order, show_validation, show_what_if
from autoscaler.cli.output.terminal import complain, print_json
from autoscaler.dryrun.answers import EVERY_CALLOUT
from autoscaler.manifests.document import Unreadable
from autoscaler.manifests.yaml_builder import build, plain_scalar
from crds.conditions import from_timestamp
from crds.parsing.problems import Problem

Report = TypeVar("Report", WhatIfReport, OrderReport, ValidationReport)


def what_if(
    name: Name = None,
    files: Files = None,
    changes: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="PATH=VALUE",
            help="Change the spec, as in policy.buffer.bufferSize=10. The value is YAML, and null removes a field.",
        ),
    ] = None,
    allocated: Annotated[int | None, typer.Option(min=0, help="Suppose this many servers are Allocated.")] = None,
    count: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=N", help="Suppose this total in a counter or list of the Allocated servers."),
    ] = None,
    capacity: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=N", help="Suppose this capacity in a counter or list of each server."),
    ] = None,
    waiting: Annotated[
        int | None,
        typer.Option(
            min=0,
            help="Suppose this many requests wait, or players under a counter or list, whatever FleetDemands report.",
        ),
    ] = None,
    at: Annotated[
        str | None,
        typer.Option(
            metavar="TIME", help="Decide as of this time, as in 2027-01-01T17:00:00+01:00. Only the clock moves."
        ),
    ] = None,
    answer: Annotated[
        list[str] | None,
        typer.Option(
            metavar="[ID=]N",
            help="Assume that a callout answers N, keep or fail. ID is its entry's id, "
            "such as CHAIN-ID/MAX-ID for a nested one. For Prometheus, N is the query's result.",
        ),
    ] = None,
    call: Annotated[bool, typer.Option("--call", help="Really make the callouts that have no --answer.")] = False,
    callout_hosts: CalloutHosts = None,
    output: Output = Format.table,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show the size that each autoscaler would choose, why, and which servers would go. Writes nothing.

    Without servers in the input, it assumes ones that add up to the target's status, or else `replicas` Ready ones,
    and says so. A bare GameServerSet has none. With no target either, give --allocated, or --count and --capacity.

    For each launch that a FleetDemand expects, it says whether the maximums and the pool's budget would do, if its
    players come on top of today's and stay to its end. Entries up to 30 minutes apart are one launch.

    Exits with 1 if an object is invalid or failed, and with 2 if nothing can be read or an argument is wrong.
    """
    with reading_input(output, lambda problems: WhatIfReport([], errors=problems)):
        values = {path: _value(path, text) for path, text in _pairs("--set", "PATH=VALUE", changes)}
        counts = _numbers("--count", count)
        capacities = _numbers("--capacity", capacity)
        inventory = load(files, namespace, kubeconfig, context)
        report = autoscaler.what_if(
            inventory,
            name,
            changes=values,
            allocated=allocated,
            counts=counts,
            capacities=capacities,
            waiting=waiting,
            at=_time(at),
            answers=_answers(answer),
            call=call,
            allowed_hosts=callout_hosts or (),
        )
    _finish(report, output, show_what_if, report.errors)


def order(
    name: Name = None,
    files: Files = None,
    output: Output = Format.table,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show the order in which a scale-down takes each fleet's servers.

    Exits with 1 if an object is invalid or failed, and with 2 if nothing can be read or an argument is wrong.
    """
    with reading_input(output, lambda problems: OrderReport([], problems)):
        report = autoscaler.order(load(files, namespace, kubeconfig, context), name)
    _finish(report, output, show_order, report.errors)


def validate(
    name: Name = None,
    files: Files = None,
    output: Output = Format.table,
    namespace: Namespace = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Check autoscalers, sets, pools and FleetDemands, and warn about likely mistakes.

    Exits with 1 if an object is invalid or failed, and with 2 if nothing can be read or an argument is wrong.
    """
    with reading_input(output, lambda problems: ValidationReport([ValidationRow("", "", "", "", False, problems)])):
        report = autoscaler.validate(load(files, namespace, kubeconfig, context), name)
    _finish(report, output, show_validation, [])


def _finish(report: Report, output: Format, show: Callable[[Report], None], errors: list[Problem]) -> NoReturn:
    if output is Format.json:
        print_json(report)
    else:
        show(report)
    for problem in errors:
        complain(problem)
    raise typer.Exit(0 if report.ok else 1)


def _pairs(flag: str, form: str, arguments: Iterable[str] | None) -> Iterator[tuple[str, str]]:
    for argument in arguments or ():
        key, equals, value = argument.partition("=")
        if not (key.strip() and equals):
            raise InputError(f"{flag} takes {form}, not {argument!r}")
        yield key.strip(), value.strip()


def _value(path: str, text: str) -> object:
    try:
        documents = build(text.encode(errors="replace"))
    except Unreadable as error:
        raise InputError(f"--set {path}: {error}; quote the value as you would in YAML") from None
    if not documents:
        raise InputError(f"--set {path} has no value; to remove the field, set it to null")
    return documents[0].body


def _numbers(flag: str, arguments: Iterable[str] | None) -> dict[str, int]:
    numbers = {}
    for key, text in _pairs(flag, "KEY=N", arguments):
        if not text.isdecimal() or len(text) > 18:
            raise InputError(f"{flag} {key} takes a whole number that is not negative, not {text!r}")
        numbers[key] = int(text)
    return numbers


def _time(text: str | None) -> datetime | None:
    if text is None:
        return None
    seconds = from_timestamp(text)
    if seconds is None or not 0 <= seconds < 2**37:
        raise InputError(f"--at takes a time with an offset, as in 2027-01-01T17:00:00Z, not {text!r}")
    return datetime.fromtimestamp(seconds, UTC)


def _answers(arguments: Iterable[str] | None) -> dict[str, Any]:
    parts = (argument.rpartition("=") for argument in arguments or ())
    return {name or EVERY_CALLOUT: plain_scalar(value) for name, _, value in parts}
