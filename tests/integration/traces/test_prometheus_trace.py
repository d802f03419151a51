"""A real Prometheus that asks for a password and scrapes two replicas of a small exporter."""

import asyncio
import time

import pytest
from aiohttp import web

from autoscaler.sandbox.prometheus import running_prometheus
from autoscaler.traces.prometheus_trace import default_query, fetch_trace
from autoscaler.traces.trace import TraceError
from tests.support.cluster import eventually
from tests.support.responder import responding

LOGIN = "scaler:hunter2-test"
BCRYPT = "$2b$04$Ps5W3m7qgeK9qOSWBxYx0uBnDsM/rbEsldB/5C1b/1h3kslHIeP0y"
START = 1_700_000_400
METRICS = r"""
agones_fleets_replicas_count{name="duel",namespace="games",type="allocated"} 30
agones_fleets_replicas_count{name="duel",namespace="games",type="total"} 50
agones_fleets_replicas_count{name="duel",namespace="other",type="allocated"} 70
agones_fleets_replicas_count{name="a\"}\\\né",namespace="games",type="allocated"} 4
agones_fleets_replicas_count{name="team",namespace="agones-system",exported_namespace="games",type="allocated"} 12
agones_fleets_replicas_count{name="team",namespace="games",exported_namespace="other",type="allocated"} 90
"""


@pytest.fixture(scope="module")
async def url():
    async with responding() as first, responding() as second:
        first.reply = second.reply = lambda _: web.Response(text=METRICS)
        async with running_prometheus([first.address, second.address], {"scaler": BCRYPT}, LOGIN) as url:
            await eventually(lambda: min(len(first.reviews), len(second.reviews)) > 2)
            yield url.replace("//", f"//{LOGIN}@")


async def fetch(url, query, start=START, end=START + 300, **options):
    return await asyncio.to_thread(fetch_trace, url, query, start=start, end=end, **options)


@pytest.mark.parametrize(("fleet", "allocated"), [("duel", 30), ("team", 12), ('a"}\\\né', 4)])
async def test_the_default_query_counts_one_fleet_once(url, fleet, allocated):
    """The fleet "team" has the labels that a scrape without honor_labels gives it."""
    trace = await fetch(url, default_query("games", fleet), time.time() - 60, time.time() + 1, step=1)
    assert set(trace.values) == {allocated}


async def test_a_long_range_comes_whole(url):
    trace = await fetch(url + "/", "time()", end=START + 20_000 * 60)
    assert trace.times == trace.values == list(range(START, START + 20_001 * 60, 60))


async def test_nan_is_a_gap(url):
    trace = await fetch(url, "(time() % 120) / (time() % 120)")
    assert trace.times == [START + 60, START + 180, START + 300]
    assert "2 missing or NaN" in trace.notes[0]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("absent_one", "no samples"),
        (f"vector(time()) == {START}", "only one sample"),
        ('vector(1) or label_replace(vector(2), "a", "b", "", "")', "more than one series"),
        ("vector(-1)", "gives -1"),
        ("vector(1) / 0", r"gives \+Inf"),
        ("sum(", "the query was refused: .*parse error"),
    ],
)
async def test_anything_but_one_series_of_demand_is_an_error(url, query, cause):
    with pytest.raises(TraceError, match=cause) as caught:
        await fetch(url, query)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(("password", "cause"), [("s3cret", "HTTP 401"), ("s3cret/x", "percent-encoded")])
async def test_a_wrong_password_is_not_repeated(url, password, cause):
    with pytest.raises(TraceError, match=cause) as caught:
        await fetch(url.replace("hunter2-test", password), "time()")
    assert "s3cret" not in str(caught.value)
