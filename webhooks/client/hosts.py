"""Decides which hosts a callout may reach, since whoever can write an autoscaler chooses its address."""

import socket
from collections.abc import Iterable
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from webhooks.client.errors import CalloutError

# These cloud metadata services are not link-local, so they are refused one by one.
_METADATA = (ip_address("fd00:ec2::254"), ip_address("fd20:ce::254"), ip_address("100.100.100.200"))


def _as_address(host: str) -> IPv4Address | IPv6Address | None:
    """Parse an IP address in any spelling that the system accepts, such as one long number. A name gives None."""
    try:
        address = ip_address(host.partition("%")[0])
    except ValueError:
        try:
            return IPv4Address(socket.inet_aton(host))
        except (OSError, ValueError):
            return None
    if isinstance(address, IPv6Address):
        return address.ipv4_mapped or address
    return address


class HostRules:
    """Checks hosts against the operator's list, and refuses link-local and metadata addresses that it does not name.

    Each of `allowed` is a name with wildcards, an address or a network. An empty list allows every other host.
    """

    def __init__(self, allowed: Iterable[str] = ()) -> None:
        self._names: list[str] = []
        self._networks: list[IPv4Network | IPv6Network] = []
        for pattern in allowed:
            try:
                self._networks.append(ip_network(pattern, strict=False))
            except ValueError:
                self._names.append(pattern.lower())

    def check_host(self, host: str) -> None:
        """Raise CalloutError unless the host, as an autoscaler writes it, is allowed."""
        address = _as_address(host)
        if address is not None:
            self.check_address(host)
        if not (self._names or self._networks):
            return
        if address is not None and any(address in network for network in self._networks):
            return
        if not any(fnmatchcase(host.lower().rstrip("."), name) for name in self._names):
            raise CalloutError(f"the operator does not allow callouts to {host}")

    def check_address(self, host: str) -> None:
        """Raise CalloutError for a link-local or metadata address that the operator has not named.

        It is called just before connecting, so that DNS can't lead a harmless name to a metadata service.
        """
        address = _as_address(host)
        if address is None:
            raise CalloutError(f"{host} is not an address")
        named = any(address in network and network.prefixlen >= 16 for network in self._networks)
        if (address.is_link_local or address in _METADATA) and not named:
            raise CalloutError(f"{address} is a link-local or metadata address, which callouts may not reach")
