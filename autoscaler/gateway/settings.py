"""Holds what the flags of `fleetscale gateway` say."""

from dataclasses import dataclass, field
from pathlib import Path

from autoscaler.gateway.certificates import TlsFiles
from autoscaler.gateway.line.line import Limits

Address = tuple[str, int]


@dataclass(frozen=True)
class Settings:
    upstream: str
    listen: Address
    grpc_upstream: str | None = None
    grpc_listen: Address | None = None
    probe_listen: Address | None = None
    tls: TlsFiles | None = None
    upstream_tls: TlsFiles = field(default_factory=TlsFiles)
    upstream_name: str | None = None  # An empty one means that the name is not checked.
    max_wait: float = 60
    limits: Limits = field(default_factory=Limits)
    shutdown_delay: float = 0

    # For the cluster side.
    kubeconfig: str | None = None
    context: str | None = None
    namespaces: tuple[str, ...] = ()
    name: str = ""
    demand_tokens: Path | None = None
    demand_is_open: bool = False
