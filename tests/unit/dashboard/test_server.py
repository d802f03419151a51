"""What the dashboard's server refuses."""

import aiohttp
import pytest

from tests.support.dashboard import RoutesStandIn, dashboard_of


@pytest.fixture
async def ask():
    async with dashboard_of(RoutesStandIn(), "ns") as url, aiohttp.ClientSession() as session:

        async def ask(path, method="GET", **headers):
            async with session.request(method, url + path, headers=headers) as response:
                assert "default-src 'none'" in response.headers["Content-Security-Policy"]
                return response.status, await response.text()

        yield ask


@pytest.mark.parametrize("host", ["localhost", "LocalHost:9000", "127.0.0.1:80", "[::1]:8377"])
async def test_loopbacks_names_are_answered_on_any_port_as_a_tunnel_needs(ask, host):
    status, text = await ask("/", Host=host)
    assert (status, "/fleets/ns/game" in text) == (200, True)


@pytest.mark.parametrize("host", ["other.example", "localhost.example", "127.0.0.1.example:80", "a@localhost", ""])
async def test_a_foreign_host_gets_nothing(ask, host):
    for path in ("/", "/fleets/ns/game", "/dashboard.js"):
        assert await ask(path, Host=host) == (403, "The dashboard answers only to 127.0.0.1 and localhost.\n")


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE"])
async def test_it_only_reads(ask, method):
    assert (await ask("/fleets/ns/game", method))[0] == 405


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        ("/fleets/ns/nobody", 404, "No controller knows an autoscaler ns/nobody."),
        ("/fleets/other/game", 404, "started with --namespace ns"),
        ("/fleets/ns/game%2Fstory", 400, "ns/game/story is not the namespace and name"),
        ("/fleets/ns/%3Cb%3E", 400, "ns/&lt;b&gt; is not"),
        ("/fleets/ns/" + "a" * 300, 400, "is not the namespace and name"),
        ("/fleets/ns/game?since=%3Cb%3E", 400, "since=&lt;b&gt; is not a duration"),
        ("/fleets/ns/game?from=2999-01-01", 400, "has not begun"),
        ("/?since=15d", 400, "from 1s to 14d"),
        ("/fleets/game", 404, "/fleets/NAMESPACE/NAME"),
    ],
)
async def test_a_bad_address_gets_a_page_that_names_the_cause(ask, path, status, words):
    answer = await ask(path)
    assert (answer[0], words in answer[1]) == (status, True), answer[1]
