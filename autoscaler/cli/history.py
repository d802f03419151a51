"""Implements `fleetscale status` and `fleetscale why`."""

import time
from contextlib import suppress
from datetime import datetime, timedelta
from datetime import time as time_of_day
from typing import TYPE_CHECKING, Annotated, Any

import typer

from autoscaler.cli.history_options import AutoscalerName, Controller, read, since_seconds
from autoscaler.cli.options import Context, Format, Kubeconfig, Output
from autoscaler.cli.output.terminal import print_json
from autoscaler.cli.requests import Namespace, split_name

if TYPE_CHECKING:
    from autoscaler.history.answers import History
    from autoscaler.history.reader import Reader
    from autoscaler.history.releases.view import ReleaseNow
    from autoscaler.kube.resources import ObjectKey

_WATCH_SECONDS = 2.0


def status(
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Keep it up to date, until Ctrl-C.")] = False,
    output: Output = Format.table,
    namespace: Annotated[str | None, typer.Option("--namespace", "-n", help="Only this one. Default: all.")] = None,
    controller: Controller = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show every fleet as it is now, those in trouble first."""
    import asyncio

    from autoscaler.cli.output.status import StatusScreen, show_status
    from autoscaler.history.answers import Overview
    from autoscaler.history.client import Unreachable

    async def once(reader: "Reader") -> None:
        overview = await reader.overview(namespace)
        if output is Format.json:
            print_json(overview)
        else:
            show_status(overview)

    async def repeatedly(reader: "Reader") -> None:
        screen = StatusScreen(as_json=output is Format.json)
        overview = await reader.overview(namespace)
        while True:
            screen.show(overview)
            await asyncio.sleep(_WATCH_SECONDS)
            try:
                overview = await reader.overview(namespace)
            except Unreachable as error:  # Old figures must not stay on the screen as if they held.
                overview = Overview(time.time(), [], [f"Nothing can be read: {error}."])

    with suppress(KeyboardInterrupt):
        read(repeatedly if watch else once, controller, kubeconfig, context)


def why(
    name: AutoscalerName,
    at: Annotated[
        str | None,
        typer.Option(
            metavar="TIME",
            help="Such as 02:10, the last time that it was so here, or 2027-01-01T02:10:00Z. "
            "It shows the shortage within a minute of then, and lists others within 15 minutes.",
        ),
    ] = None,
    since: Annotated[str | None, typer.Option(metavar="DURATION", help="How far back. Default: 12h.")] = None,
    output: Output = Format.table,
    namespace: Namespace = None,
    controller: Controller = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Say when a fleet had nothing free, why, and what would have prevented it. It tells of failed releases too.

    Exits with 1 if the autoscaler is not known, and with 2 if nothing can be read. A shortage does not change that.
    """
    import asyncio

    from autoscaler.cli.output.why import show_why, why_json
    from autoscaler.history.client import When
    from autoscaler.history.releases.past import present_release, releases_in
    from autoscaler.history.why import history_at

    if at is not None and since is not None:
        raise typer.BadParameter("give --at or --since, not both")
    moment = None if at is None else _moment(at)
    seconds = since_seconds("12h" if since is None else since)
    namespace, name = split_name(name, namespace)

    async def past(reader: "Reader", key: "ObjectKey") -> "tuple[History, list[dict[str, Any]]]":
        if moment is None:
            return await reader.history(key, When(seconds)), []
        return await history_at(reader, key, moment)

    async def question(reader: "Reader") -> "tuple[ObjectKey, History, list[dict[str, Any]], ReleaseNow | None]":
        key = await reader.locate(name, namespace)
        (history, nearby), release = await asyncio.gather(past(reader, key), present_release(reader, key))
        return key, history, nearby, release

    key, history, nearby, release = read(question, controller, kubeconfig, context)
    releases = releases_in(history, release, moment)
    if output is Format.json:
        print_json(why_json(key, history, nearby, releases))
    else:
        show_why(key, history, nearby, moment, since or "12h", releases)


def _moment(text: str) -> float:
    """Reads --at. A time with no offset is local."""
    now = datetime.now().astimezone()
    try:
        is_time_of_day = ":" in text[:3]
        moment = _last_time_of_day(text, now) if is_time_of_day else datetime.fromisoformat(text)
        seconds = moment.timestamp()
    except (ValueError, OverflowError):
        raise typer.BadParameter("is not a time such as 02:10 or 2027-01-01T02:10:00Z", param_hint="--at") from None
    if not 86_400 <= seconds <= now.timestamp() + 60:
        raise typer.BadParameter("must be a time that has passed", param_hint="--at")
    return seconds


def _last_time_of_day(text: str, now: datetime) -> datetime:
    """Returns when the clock last showed a time such as 2:10 or 02:10."""
    padded = f"0{text}" if text.index(":") == 1 else text
    today = datetime.combine(now.date(), time_of_day.fromisoformat(padded))
    return today - timedelta(days=1) if today.timestamp() > now.timestamp() else today
