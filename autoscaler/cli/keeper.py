"""Defines `fleetscale keep-record`, which the chart runs in the keeper's pod."""

from pathlib import Path
from typing import Annotated

import typer

from autoscaler.cli.addresses import address_in, services_in
from autoscaler.cli.options import Context, Kubeconfig
from autoscaler.cli.output.logs import LogFormat, LogLevel, start_logging
from autoscaler.cli.output.terminal import complain
from autoscaler.kube.resources import ClusterError


def keep_record(
    history: Annotated[Path, typer.Option(metavar="FILE", help="Keep the copy in this SQLite file.")],
    history_peer: Annotated[
        list[str], typer.Option(metavar="NAMESPACE/SERVICE", help="Copy from this Service's pods.")
    ],
    history_listen: Annotated[str, typer.Option(metavar="HOST:PORT", help="Give it back here.")] = "127.0.0.1:8081",
    history_mib: Annotated[int, typer.Option(min=1, max=1 << 20, help="The copy's most size.")] = 512,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    log_format: Annotated[LogFormat, typer.Option(help="Text for people, or JSON lines.")] = LogFormat.text,
) -> None:
    """Keep a copy of the controllers' record, and give it to new ones. The chart runs this."""
    address = address_in("--history-listen", history_listen)
    services = services_in("--history-peer", history_peer)
    start_logging(log_format, LogLevel.info)

    from autoscaler.cli.signals import run_until_signalled

    async def start() -> None:
        from autoscaler.history.serving.keeper import run_keeper
        from autoscaler.kube.connection import Credentials

        await run_keeper(Credentials(kubeconfig, context), history, history_mib, address, services)

    try:
        run_until_signalled(start)
    except (ClusterError, OSError) as error:
        complain(error)
        raise typer.Exit(2) from None
