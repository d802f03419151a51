"""Defines `fleetscale gateway`, which stands in front of Agones's allocator service."""

import ipaddress
import re
import socket
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from autoscaler.cli.addresses import address_in
from autoscaler.cli.options import Context, Kubeconfig
from autoscaler.cli.output.logs import LogFormat, LogLevel, start_logging
from autoscaler.cli.output.terminal import complain
from crds.base import LABEL_PATTERN
from crds.parsing.durations import parse_duration
from crds.parsing.text import printable

_MAX_SECONDS = 3600


def gateway(
    upstream: Annotated[str, typer.Option(metavar="URL", help="The allocator service, as https://HOST:PORT.")],
    listen: Annotated[str, typer.Option(metavar="HOST:PORT", help="Serve REST and gRPC here, on the one port.")],
    grpc_listen: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="Serve gRPC here too.")] = None,
    grpc_upstream: Annotated[str | None, typer.Option(metavar="URL", help="If it has its own port for gRPC.")] = None,
    tls_cert: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Our certificate. All TLS files are reloaded when they change.")
    ] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE", help="Its key.")] = None,
    client_ca: Annotated[
        Path | None, typer.Option(metavar="PATH", help="Let in these authorities' clients: a file, or *.crt and *.pem.")
    ] = None,
    disable_mtls: Annotated[bool, typer.Option("--disable-mtls", help="Let in any client.")] = False,
    disable_tls: Annotated[bool, typer.Option("--disable-tls", help="Serve plain text beyond loopback.")] = False,
    upstream_ca: Annotated[
        Path | None, typer.Option(metavar="PATH", help="The allocator's authority. Default: the system's.")
    ] = None,
    upstream_cert: Annotated[Path | None, typer.Option(metavar="FILE", help="Our certificate as its client.")] = None,
    upstream_key: Annotated[Path | None, typer.Option(metavar="FILE", help="Its key.")] = None,
    upstream_name: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The name in its certificate, or empty for any. Default: the URL's host."),
    ] = None,
    disable_upstream_tls: Annotated[
        bool, typer.Option("--disable-upstream-tls", help="Allow an http:// allocator beyond loopback.")
    ] = False,
    max_wait: Annotated[
        str,
        typer.Option(metavar="DURATION", help="Refuse after this. A Fleetscale-Max-Wait header may lower it."),
    ] = "60s",
    retry_window: Annotated[
        str, typer.Option(metavar="DURATION", help="A client that asks again within this keeps its place.")
    ] = "5s",
    max_held: Annotated[int, typer.Option(min=1, max=1_000_000, help="Past this many, refuse at once.")] = 10_000,
    max_held_mib: Annotated[int, typer.Option(min=1, max=1 << 16, help="Likewise, for their size together.")] = 32,
    shutdown_delay: Annotated[
        str, typer.Option(metavar="DURATION", help="After SIGTERM, forward for this long without holding.")
    ] = "0s",
    probe_listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Serve /healthz, /readyz and /metrics here.")
    ] = None,
    demand_tokens: Annotated[
        Path | None,
        typer.Option(
            metavar="FOLDER",
            help="Who may PUT /demand: each file, named NAMESPACE or NAMESPACE.MATCHMAKER, holds bearer tokens for "
            "that namespace. Default: nobody, unless it listens on loopback without TLS.",
        ),
    ] = None,
    namespace: Annotated[
        list[str] | None, typer.Option("--namespace", "-n", help="Report only for this. Repeatable. Default: all.")
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="This replica, in its FleetDemands' names. Default: its host and port.")
    ] = None,
    kubeconfig: Kubeconfig = None,
    context: Context = None,
    log_format: Annotated[LogFormat, typer.Option(help="Text for people, or JSON lines.")] = LogFormat.text,
    log_level: Annotated[LogLevel, typer.Option(help="The least that is logged.")] = LogLevel.info,
) -> None:
    """Forward to Agones's allocator service, hold requests until a server is free, and report who waits."""
    address = address_in("--listen", listen)
    grpc_address = None if grpc_listen is None else address_in("--grpc-listen", grpc_listen)
    probe_address = None if probe_listen is None else address_in("--probe-listen", probe_listen)
    is_local = all(_is_loopback(host) for host, _ in (address, grpc_address or address))
    _require_pair("--tls-cert", tls_cert, "--tls-key", tls_key)
    _check_listener_tls(bool(tls_cert), bool(client_ca), is_local, disable_tls, disable_mtls)
    _require_pair("--upstream-cert", upstream_cert, "--upstream-key", upstream_key)
    has_upstream_tls = bool(upstream_ca or upstream_cert or upstream_name)
    _check_upstream("--upstream", upstream, has_upstream_tls, disable_upstream_tls)
    if grpc_upstream is not None:
        _check_upstream("--grpc-upstream", grpc_upstream, has_upstream_tls, disable_upstream_tls)
    if upstream_name == "" and not upstream_ca:
        raise typer.BadParameter("an empty --upstream-name needs --upstream-ca, or any public certificate would pass")
    for text in namespace or ():
        if not re.fullmatch(LABEL_PATTERN, text):
            raise typer.BadParameter(f"{printable(text)} is not a namespace's name", param_hint="--namespace")

    from autoscaler.cli.signals import run_until_signalled
    from autoscaler.gateway.certificates import TlsFiles
    from autoscaler.gateway.line.line import Limits
    from autoscaler.gateway.settings import Settings

    settings = Settings(
        upstream=upstream,
        listen=address,
        grpc_upstream=grpc_upstream,
        grpc_listen=None if grpc_address == address else grpc_address,
        probe_listen=probe_address,
        tls=TlsFiles(tls_cert, tls_key, client_ca) if tls_cert else None,
        upstream_tls=TlsFiles(upstream_cert, upstream_key, upstream_ca),
        upstream_name=upstream_name,
        max_wait=_seconds_in("--max-wait", max_wait),
        limits=Limits(max_held, max_held_mib << 20, _seconds_in("--retry-window", retry_window)),
        shutdown_delay=_seconds_in("--shutdown-delay", shutdown_delay),
        kubeconfig=kubeconfig,
        context=context,
        namespaces=tuple(namespace or ()),
        name=name or f"{socket.gethostname()}-{address[1]}",
        demand_tokens=demand_tokens,
        demand_is_open=is_local and not tls_cert,
    )
    start_logging(log_format, log_level)

    async def start() -> None:
        # Imported here, so that no other command loads gRPC, and a signal that comes meanwhile is a clean exit.
        from autoscaler.gateway.main import run_gateway

        await run_gateway(settings)

    try:
        run_until_signalled(start)
    except OSError as error:
        complain(error)
        raise typer.Exit(2) from None


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def _seconds_in(flag: str, text: str) -> float:
    try:
        seconds = parse_duration(text)
    except ValueError as error:
        raise typer.BadParameter(f"{printable(text)} {error}", param_hint=flag) from None
    if not 0 <= seconds <= _MAX_SECONDS:
        raise typer.BadParameter(f"{text} is not between 0s and 1h", param_hint=flag)
    return seconds


def _require_pair(cert_flag: str, cert: Path | None, key_flag: str, key: Path | None) -> None:
    if bool(cert) != bool(key):
        raise typer.BadParameter(f"{cert_flag} and {key_flag} need each other")


def _check_listener_tls(has_cert: bool, has_ca: bool, is_local: bool, disable_tls: bool, disable_mtls: bool) -> None:
    if has_cert and disable_tls:
        raise typer.BadParameter("--disable-tls contradicts --tls-cert")
    if has_ca and disable_mtls:
        raise typer.BadParameter("--disable-mtls contradicts --client-ca")
    if has_ca and not has_cert:
        raise typer.BadParameter("--client-ca needs --tls-cert and --tls-key")
    if has_cert and not (has_ca or disable_mtls):
        raise typer.BadParameter("give --client-ca to check clients, or --disable-mtls to let anyone allocate")
    if not (has_cert or is_local or disable_tls):
        raise typer.BadParameter(
            "beyond loopback, give --tls-cert, --tls-key and --client-ca, or --disable-tls to let anyone allocate"
        )


def _check_upstream(flag: str, text: str, has_tls_flags: bool, allows_plain_text: bool) -> None:
    try:
        url = urlsplit(text)
        is_bare = url.path in ("", "/") and not (url.query or url.fragment or url.username or url.password)
        is_valid = url.scheme in ("http", "https") and is_bare and url.port != 0
        host = (url.hostname or "").encode("idna").decode()
    except ValueError:
        is_valid = False
    if not is_valid or not re.fullmatch(r"[\w.:-]+", host):
        raise typer.BadParameter("it must be https://HOST or https://HOST:PORT, with nothing more", param_hint=flag)
    if url.scheme == "https":
        return
    if has_tls_flags:
        raise typer.BadParameter("it is http://, so the --upstream-* certificates would go unused", param_hint=flag)
    if not (allows_plain_text or _is_loopback(host)):
        raise typer.BadParameter("http:// beyond loopback needs --disable-upstream-tls", param_hint=flag)
