"""A lone sample that is a fault of counting is left out and named. Real demand is kept."""

import asyncio
import math
from random import Random

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from autoscaler.traces.csv_trace import CsvOptions, read_csv
from autoscaler.traces.prometheus_trace import fetch_trace
from tests.support.manifests import autoscaler, buffer

START = 1_772_323_200
SMOOTH = [round(5000 + 1500 * math.sin(index / 20)) for index in range(60)]


def table(values, step=300):
    return "time,players\n" + "".join(f"{START + step * index},{value}\n" for index, value in enumerate(values))


def changed(values, changes):
    return [changes.get(index, value) for index, value in enumerate(values)]


@pytest.mark.parametrize(
    ("changes", "step"),
    [
        ({30: 200}, 300),
        ({30: 0}, 3600),
        ({30: 65535}, 60),
        ({30: 9000}, 300),
        ({0: 120}, 300),
        ({59: 999999}, 300),
        ({20: 0, 23: 40000}, 300),
    ],
)
def test_a_stray_sample_is_left_out_and_its_line_is_named(write, changes, step):
    file = write(table(changed(SMOOTH, changes), step), "demand.csv")

    trace = read_csv(file)

    assert trace.values == [value for index, value in enumerate(SMOOTH) if index not in changes]
    for index, value in changes.items():
        assert f"{value:,} on line {index + 2}" in trace.notes[-1]
    assert read_csv(file, CsvOptions(keep_outliers=True)).values == changed(SMOOTH, changes)


def noisy(level, spread):
    random = Random(1)
    return [max(0, round(random.gauss(level, spread))) for _ in range(2000)]


@pytest.mark.parametrize(
    ("values", "step"),
    [
        pytest.param([1000] * 20 + [9000] * 20, 300, id="a step"),
        pytest.param([1000] * 20 + [9000, 5000, 2500] + [1000] * 20, 300, id="a rush that ebbs"),
        pytest.param([1000] * 20 + [0, 0, 0] + [1000] * 20, 300, id="an outage"),
        pytest.param([0] + [1000] * 20, 300, id="a launch"),
        pytest.param([200] + [5000] * 20, 3600, id="a launch, by the hour"),
        pytest.param([200, 5000, 7000] + [7500] * 20, 600, id="a launch that goes on"),
        pytest.param([0] * 20 + [60] + [0] * 20, 300, id="a burst on an idle fleet"),
        pytest.param(changed(SMOOTH, {30: 15000}), 3600, id="an event of an hour"),
        pytest.param(([1000] * 11 + [3000]) * 8, 300, id="a tournament each hour"),
        pytest.param(([1000] * 200 + [3000] + [1000] * 87) * 3, 300, id="an event each day"),
        pytest.param(noisy(6, 2.5), 60, id="a small fleet"),
        pytest.param(noisy(1000, 200), 60, id="a noisy one"),
    ],
)
def test_real_demand_is_kept(write, values, step):
    assert read_csv(write(table(values, step), "demand.csv")).values == values


async def test_a_trace_from_prometheus_loses_its_stray_too():
    samples = [[START + 60 * index, str(value)] for index, value in enumerate(changed(SMOOTH, {30: 0}))]

    async def prometheus_stand_in(_):
        result = [{"metric": {}, "values": samples}]
        return web.json_response({"status": "success", "data": {"resultType": "matrix", "result": result}})

    app = web.Application()
    app.router.add_route("*", "/api/v1/query_range", prometheus_stand_in)
    async with TestServer(app) as server:
        trace = await asyncio.to_thread(fetch_trace, str(server.make_url("")), "up", start=START, end=START + 3540)

    assert min(trace.values) == min(SMOOTH)
    assert "0 at 2026-03-01 00:30 UTC" in trace.notes[-1]


def test_a_stray_sample_does_not_change_what_a_replay_finds(write, cli):
    def missed(values, *flags):
        files = "-f", write([autoscaler(buffer(8))]), "--trace", write(table(values, 60), "demand.csv")
        return cli("simulate", *files, "--no-best-buffer", "-o", "json", *flags).json["runs"][0]["missed"]

    flat = [100] * 30
    assert missed(changed(flat, {15: 400})) == missed(flat) < missed(changed(flat, {15: 400}), "--keep-outliers")
