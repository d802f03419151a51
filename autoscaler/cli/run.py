"""Defines `fleetscale run`, which starts the controller."""

import re
from pathlib import Path
from typing import Annotated

import typer

from autoscaler.cli.addresses import address_in, object_in, services_in
from autoscaler.cli.options import CalloutHosts, Context, Kubeconfig
from autoscaler.cli.output.logs import LogFormat, LogLevel, start_logging
from autoscaler.cli.output.terminal import complain
from autoscaler.kube.resources import ClusterError
from crds.base import NAME_PATTERN
from crds.fleetpool import DEFAULT_CLASS
from crds.parsing.text import printable
from webhooks.plugins.pool import DEFAULT_TOTAL_MIB, MIN_TOTAL_MIB


def run(
    namespace: Annotated[
        str | None, typer.Option("--namespace", "-n", help="Watch only this namespace. Default: all.")
    ] = None,
    listen: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Serve /healthz, /readyz and /metrics here. Default: nowhere."),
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
    selector: Annotated[
        str,
        typer.Option(
            "--selector", "-l", help="Act only on autoscalers and sets with these labels.", show_default=False
        ),
    ] = "",
    leader_elect: Annotated[bool, typer.Option("--leader-elect", help="Write only while holding a Lease.")] = False,
    lease_name: Annotated[
        str | None, typer.Option(help="Default: fleetscale, with the namespace and a hash of the selector.")
    ] = None,
    lease_namespace: Annotated[str | None, typer.Option(help="Default: the pod's, or the context's.")] = None,
    lease_seconds: Annotated[int, typer.Option(min=3, max=3600, help="How long a dead leader keeps the Lease.")] = 15,
    watch_seconds: Annotated[
        int,
        typer.Option(min=1, max=3600, help="Renew watches about this often, which finds those that died in silence."),
    ] = 45,
    log_format: Annotated[LogFormat, typer.Option(help="Text for people, or JSON lines.")] = LogFormat.text,
    log_level: Annotated[
        LogLevel, typer.Option(help="debug follows each autoscaler from a server's event to the write.")
    ] = LogLevel.info,
    wasm_memory_mib: Annotated[
        int, typer.Option(min=MIN_TOTAL_MIB, help="The memory that all Wasm plugins may use together.")
    ] = DEFAULT_TOTAL_MIB,
    history: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keep the record in this SQLite file. Default: in memory.")
    ] = None,
    history_mib: Annotated[
        int | None, typer.Option(min=1, max=1 << 20, help="The record's most size. Default: 512, or 12 in memory.")
    ] = None,
    serve_history: Annotated[bool, typer.Option(help="Let status, why and the rest read it.")] = True,
    history_listen: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT", help="Serve it here, to all who can connect. Default: at --listen, over loopback only."
        ),
    ] = None,
    history_peer: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMESPACE/SERVICE", help="Copy the earlier record from this Service's pods. Repeatable."),
    ] = None,
    history_claim: Annotated[
        str | None, typer.Option(metavar="NAMESPACE/NAME", help="Make this PersistentVolumeClaim, for the keeper.")
    ] = None,
    history_claim_size: Annotated[str, typer.Option(metavar="SIZE", help="That claim's size.")] = "2Gi",
    history_claim_class: Annotated[
        str, typer.Option(metavar="NAME", help="Its StorageClass. Default: the cluster's.", show_default=False)
    ] = "",
    placeholder_class: Annotated[
        str, typer.Option(metavar="NAME", help="The PriorityClass of placeholders, where a pool names none.")
    ] = DEFAULT_CLASS,
) -> None:
    """Run the controller until SIGTERM or Ctrl-C."""
    address = None if listen is None else address_in("--listen", listen)
    webhook_address = None if webhook_listen is None else address_in("--webhook-listen", webhook_listen)
    history_address = None if history_listen is None else address_in("--history-listen", history_listen)
    peers = services_in("--history-peer", history_peer or [])
    claim = None if history_claim is None else object_in("--history-claim", history_claim)
    tls = (webhook_cert, webhook_key) if webhook_cert and webhook_key else None
    if (webhook_cert or webhook_key) and not (tls and webhook_address):
        raise typer.BadParameter("--webhook-cert and --webhook-key need each other, and --webhook-listen")
    if (lease_name or lease_namespace) and not leader_elect:
        raise typer.BadParameter("--lease-name and --lease-namespace need --leader-elect")
    for flag, name in (("--lease-name", lease_name), ("--lease-namespace", lease_namespace)):
        if name is not None and not re.fullmatch(NAME_PATTERN, name):
            raise typer.BadParameter(f"{printable(name)} is not a Kubernetes name", param_hint=flag)
    start_logging(log_format, log_level)

    from autoscaler.cli.signals import run_until_signalled

    async def start() -> None:
        # Imported here, where a signal that comes meanwhile is already a clean exit.
        from autoscaler.history.copying.claim import ClaimSettings
        from autoscaler.history.serving.server import Sharing
        from autoscaler.kube.connection import Credentials
        from autoscaler.manager import Settings, run_controllers

        claim_settings = ClaimSettings(claim, history_claim_size, history_claim_class) if claim else None
        settings = Settings(
            namespace,
            address,
            webhook_address,
            tls,
            tuple(callout_hosts or ()),
            selector=selector,
            leader_elect=leader_elect,
            lease_name=lease_name,
            lease_namespace=lease_namespace,
            lease_seconds=lease_seconds,
            watch_seconds=watch_seconds,
            wasm_memory_mib=wasm_memory_mib,
            history=history,
            history_mib=history_mib,
            sharing=Sharing(serve_history, history_address, peers, claim_settings),
            placeholder_class=placeholder_class,
        )
        await run_controllers(Credentials(kubeconfig, context), settings)

    try:
        run_until_signalled(start)
    except (ClusterError, OSError) as error:
        complain(error)
        raise typer.Exit(2) from None
