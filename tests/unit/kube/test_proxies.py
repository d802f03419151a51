"""Which proxy the environment gives an address. Nothing here connects."""

import pytest

from autoscaler.kube.proxies import ProxyError, proxy_for

PROXY = "http://proxy.test:3128"


@pytest.mark.parametrize(
    ("no_proxy", "host", "direct"),
    [
        ("", "localhost", True),
        ("", "[::1]", True),
        (",", "api.test", False),
        ("a.test, *", "api.test", True),
        ("a.test, 192.0.2.0/24", "192.0.2.1:6443", True),
        ("192.0.2.0/25", "192.0.2.200", False),
        ("192.0.2.0/24", "api.test", False),
        ("2001:db8::/32", "[2001:db8::1]", True),
        ("2001:db8::1", "[2001:db8:0::1]:6443", True),
        ("[2001:db8::1]:443", "[2001:db8::1]", True),
        ("192.0.2.1:443", "192.0.2.1:6443", False),
        ("2.1", "192.0.2.1", False),
        ("Games.Test", "api.games.test", True),
        ("games.test:443", "games.test", True),
        ("games.test", "endgames.test", False),
        (".games.test", "games.test", False),
        ("*.games.test", "api.games.test", True),
    ],
)
def test_no_proxy_exempts_what_it_does_for_kubectl(monkeypatch, no_proxy, host, direct):
    monkeypatch.setenv("HTTPS_PROXY", PROXY)
    monkeypatch.setenv("NO_PROXY", no_proxy)
    monkeypatch.delenv("no_proxy", raising=False)
    assert proxy_for(f"https://{host}") == (None if direct else PROXY)
    assert proxy_for(f"https://{host}", PROXY) == PROXY


def test_a_socks_proxy_is_refused_by_its_variable_and_only_where_it_applies(monkeypatch):
    monkeypatch.delenv("HTTPS_PROXY", raising=False)
    monkeypatch.setenv("https_proxy", "socks5://proxy.test")
    monkeypatch.setenv("NO_PROXY", "near.test")
    assert proxy_for("https://near.test") is None
    with pytest.raises(ProxyError, match=r"^https_proxy names a SOCKS proxy"):
        proxy_for("https://far.test")
