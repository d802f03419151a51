"""Says where the allocator is, and how to connect to it."""

from dataclasses import dataclass

from yarl import URL

from autoscaler.gateway.certificates import RotatingContext

CONNECT_SECONDS = 5
# Longer than the 30 s for which the allocator may try other clusters.
CALL_SECONDS = 45
UNAVAILABLE = 14
MAX_MESSAGE_BYTES = 4 << 20  # gRPC's usual limit.


@dataclass(frozen=True)
class Endpoint:
    url: URL
    tls: RotatingContext | None = None
    name: str | None = None  # The name in its certificate, if that is not the URL's host.
