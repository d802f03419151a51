"""Chooses the proxy for an address by the rules of Go, and so of kubectl. Python's libraries each have their own."""

import os
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from yarl import URL


class ProxyError(ValueError):
    """A proxy setting can't be used. The message names it, and leaves out its value, which may hold a password."""


def proxy_for(address: str, proxy_url: str | None = None) -> str | None:
    """Return the proxy to reach `address` through, or None to go direct.

    A kubeconfig's `proxy-url` always applies. Without one, HTTPS_PROXY or HTTP_PROXY applies, unless the host is this
    machine or is listed in NO_PROXY.
    """
    if proxy_url:
        return _checked("proxy-url", proxy_url)
    url = URL(address)
    variable, proxy = _variable(f"{url.scheme}_proxy")
    if not proxy or _is_exempt(url):
        return None
    return _checked(variable, proxy if "://" in proxy else f"http://{proxy}")


def _variable(name: str) -> tuple[str, str]:
    """Return the spelling that is set, and its value. The upper-case one wins."""
    spelling = name.upper() if os.environ.get(name.upper()) else name
    return spelling, os.environ.get(spelling, "")


def _checked(setting: str, proxy: str) -> str:
    if proxy.lower().startswith("socks"):
        raise ProxyError(f"{setting} names a SOCKS proxy, which is not supported; use an HTTP proxy or forward a port")
    with suppress(ValueError):
        url = URL(proxy)
        if url.scheme in ("http", "https") and url.host and url.port:
            return proxy
    raise ProxyError(f"{setting} is not an address like http://proxy:3128")


def _is_exempt(url: URL) -> bool:
    host = url.raw_host or ""
    address = None
    with suppress(ValueError):
        address = ip_address(host)
    if host == "localhost" or (address and address.is_loopback):
        return True
    _, no_proxy = _variable("no_proxy")
    rules = [rule.strip() for rule in no_proxy.lower().split(",")]
    return any(_matches(rule, host, address, url.port) for rule in rules if rule)


def _matches(rule: str, host: str, address: IPv4Address | IPv6Address | None, port: int | None) -> bool:
    """Say whether an entry of NO_PROXY covers a host. It is `*`, a network, or an address or domain and any port."""
    if rule == "*":
        return True
    name, colon, rule_port = rule.rpartition(":")
    if not colon or (":" in name and not name.endswith("]")):  # Those colons belong to an IPv6 address.
        name = rule
        rule_port = ""
    if rule_port not in ("", str(port)):
        return False
    if address:
        with suppress(ValueError):
            return address in ip_network(name.strip("[]"), strict=False)
        return False
    if name.startswith((".", "*.")):  # A leading dot leaves out the domain itself.
        return host.endswith(name.removeprefix("*"))
    return f".{host}".endswith(f".{name}")
