"""`fleetscale run`."""

import logging
from typing import Annotated

import typer

from autoscaler.cli.options import CalloutHosts, Context, Kubeconfig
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
    webhook_listen: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Answer Agones's callouts at POST /scale here. Default: nowhere."),
    ] = None,
    webhook_cert: Annotated[str | None, typer.Option(metavar="FILE", help="Serve those with TLS, with this.")] = None,
    webhook_key: Annotated[str | None, typer.Option(metavar="FILE", help="The certificate's key.")] = None,
    callout_hosts: CalloutHosts = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
) -> None:
    """Run the controller until SIGTERM or Ctrl-C."""
    address, webhook_address = _address("--listen", listen), _address("--webhook-listen", webhook_listen)
    tls = (webhook_cert, webhook_key) if webhook_cert and webhook_key else None
    if (webhook_cert or webhook_key) and not (tls and webhook_address):
        raise typer.BadParameter("--webhook-cert and --webhook-key need each other, and --webhook-listen")
    handler = logging.StreamHandler()
    handler.setFormatter(_PrintableFormatter("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("autoscaler").setLevel(logging.INFO)

    from autoscaler.cli.signals import run_until_signalled

    async def start() -> None:
        # Imported here, where a signal that comes meanwhile is already a clean exit.
        from autoscaler.controllers.manager import Settings, run_controllers
        from autoscaler.kube.connection import Credentials

        settings = Settings(namespace, address, webhook_address, tls, tuple(callout_hosts or ()))
        await run_controllers(Credentials(kubeconfig, context), settings)

    try:
        run_until_signalled(start)
    except (ClusterError, OSError) as error:
        complain(error)
        raise typer.Exit(2) from None
