"""Implements `fleetscale dashboard`."""

import re
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from autoscaler.cli.history_options import Controller, read
from autoscaler.cli.options import Context, Kubeconfig
from autoscaler.cli.output.terminal import complain, say
from crds.base import LABEL_PATTERN

if TYPE_CHECKING:
    from autoscaler.history.reader import Reader


def dashboard(
    port: Annotated[int, typer.Option(min=0, max=65535, help="On 127.0.0.1. With 0, any free one.")] = 8377,
    namespace: Annotated[str | None, typer.Option("--namespace", "-n", help="Only this one. Default: all.")] = None,
    controller: Controller = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Show every fleet and its past in a browser, until Ctrl-C. It only reads.

    It asks for no password, so every user of this machine can read it. Messages that may quote a template or an
    address are read from status with your rights, and on Linux are shown to no other user. It refuses any Host but
    loopback; from elsewhere, use a tunnel such as ssh -L.

    A fleet's address takes ?since=90m, or ?from=TIME&to=TIME, for up to 14 days. Times are in this machine's zone, or
    $TZ. The key / goes to the filter, which matches names, tags and causes. The arrow keys read a chart's values, and
    dragging across it zooms.
    """
    import asyncio

    from autoscaler.web.dashboard.server import CannotListen, serving

    if namespace and not re.fullmatch(LABEL_PATTERN, namespace):
        raise typer.BadParameter(f"{namespace!r} is not the name of a namespace", param_hint="--namespace")

    async def serve(reader: "Reader") -> None:
        async with serving(reader, port, namespace or None) as url:
            say(f"The dashboard is at {url}/ until Ctrl-C.")
            await asyncio.Event().wait()

    try:
        with suppress(KeyboardInterrupt):
            read(serve, controller, kubeconfig, context)
    except CannotListen as error:
        complain(f"{error}; choose another with --port, or --port 0 for any free one")
        raise typer.Exit(2) from None
