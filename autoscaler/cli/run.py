"""`fleetscale run`."""

import logging
from typing import Annotated

import typer

from autoscaler.cli.options import Context, Kubeconfig
from autoscaler.cli.terminal import complain, printable
from autoscaler.kube.resources import ClusterError


class _PrintableFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        return printable(super().formatMessage(record))


def _address(flag: str, text: str | None) -> tuple[str, int] | None:
    if text is None:
        return None
    host, colon, port = text.rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise typer.BadParameter(f"{printable(text)} is not HOST:PORT, as in 127.0.0.1:8080", param_hint=flag)
    return host.strip("[]"), int(port)


def run(
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", help="Watch only this namespace. Default: all.")
    ] = None,
    listen: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Serve /healthz and /readyz here. Default: nowhere."),
    ] = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Run the controller until SIGTERM or Ctrl-C."""
    address = _address("--listen", listen)
    handler = logging.StreamHandler()
    handler.setFormatter(_PrintableFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("autoscaler").setLevel(logging.INFO)

    from autoscaler.cli.signals import run_until_signalled

    async def start() -> None:
        # Imported here, where a signal that comes meanwhile is already a clean exit.
        from autoscaler.controllers.manager import Settings, run_controllers
        from autoscaler.kube.connection import Credentials

        await run_controllers(Credentials(kubeconfig, context), Settings(namespace=namespace, listen=address))

    try:
        run_until_signalled(start)
    except (ClusterError, OSError) as error:
        complain(error)
        raise typer.Exit(2) from None
