"""PUT /demand, by which a matchmaker reports its own queue."""

import asyncio
import json
from types import SimpleNamespace

import pytest
from yarl import URL

from autoscaler.gateway.cluster.queue_reports import MAX_REPORTERS
from autoscaler.kube.resources import ApiError
from crds.conditions import to_timestamp
from tests.support.gateway_cluster import gateway_cluster
from tests.support.manifests import autoscaler, buffer, fleet
from tests.support.virtual_time import START, in_virtual_time, settle

LAUNCH = {"at": to_timestamp(START + 900), "requests": 400, "over": "1m"}
GAMES, OTHER, RANKED = "g" * 16, "o" * 16, "r" * 16


def one_fleet():
    return gateway_cluster(fleet(1), autoscaler(buffer(1)))


async def put(replica, body, path="ns/scaler", token=None, host="127.0.0.1"):
    """Returns the status and the message. The request is a stand-in; tests/integration sends real ones."""
    url = URL(f"http://{host}/demand/{path}")
    content = asyncio.StreamReader()
    content.feed_data(body if isinstance(body, bytes) else json.dumps(body).encode())
    content.feed_eof()
    request = SimpleNamespace(
        url=url,
        query=url.query,
        match_info=dict(zip(("namespace", "name"), url.parts[2:], strict=True)),
        headers={"Authorization": f"Bearer {token}"} if token else {},
        content=content,
    )
    response = await replica.side.put_demand(request)
    await settle()
    return response.status, json.loads(response.body).get("message", "")


@in_virtual_time
async def test_a_report_replaces_that_reporters_last_on_any_replica_and_reporters_add_up():
    async with one_fleet() as cluster:
        first, second = [await cluster.start(name, demand_is_open=True) for name in "ab"]
        assert await put(first, {"waiting": 80, "expected": [LAUNCH], "ttlSeconds": 60}) == (200, "")
        assert cluster.specs()[0]["expected"] == [LAUNCH]
        await put(second, {"waiting": 70})
        await put(second, {"waiting": 5}, "ns/scaler?reporter=ranked")
        assert (cluster.fresh(), "expected" in cluster.specs()[0]) == ([70, 5], False)
        await asyncio.sleep(16)
        assert cluster.fresh() == []


@in_virtual_time
async def test_an_object_goes_once_nothing_in_it_is_to_come():
    async with one_fleet() as cluster:
        replica = await cluster.start(demand_is_open=True)
        await put(replica, {"expected": [LAUNCH]})
        await put(replica, {"waiting": 5}, "ns/scaler?reporter=gone")
        await asyncio.sleep(1000)
        assert [spec.get("expected") for spec in cluster.specs()] == [[LAUNCH]]
        await asyncio.sleep(420)
        assert cluster.specs() == []


@in_virtual_time
async def test_the_head_of_a_reported_queue_counts_once():
    async with one_fleet() as cluster:
        holding, other = [await cluster.start(name, demand_is_open=True) for name in "ab"]
        await put(other, {"waiting": 80})
        holding.hold()
        await asyncio.sleep(1)
        assert sum(cluster.fresh()) == 80
        await asyncio.sleep(18)
        assert sum(cluster.fresh()) == 1, "the matchmaker's report has lapsed"
        await put(other, {"waiting": 80})
        await asyncio.sleep(0.6)
        assert sum(cluster.fresh()) == 80
        holding.hold(9)
        await asyncio.sleep(0.6)
        assert sum(cluster.fresh()) == 90, "these can't all be its head"


@in_virtual_time
async def test_by_default_nobody_may_report():
    async with one_fleet() as cluster:
        status, message = await put(await cluster.start(), {"waiting": 1}, token=GAMES)
        assert (status, "gateway.demandTokensSecret" in message) == (403, True)
        on_loopback = await cluster.start("b", demand_is_open=True)
        assert (await put(on_loopback, {"waiting": 1}, host="page.example"))[0] == 403
        assert cluster.specs() == []


@in_virtual_time
async def test_a_token_is_for_one_namespace_and_can_be_replaced_while_it_runs(tmp_path, caplog):
    for name, tokens in {"ns": f"short\n{GAMES}\n", "ns.ranked": RANKED, "other": OTHER}.items():
        (tmp_path / name).write_text(tokens)
    (tmp_path / "..data").mkdir()
    async with one_fleet() as cluster:
        replica = await cluster.start(demand_tokens=tmp_path, demand_is_open=True)

        async def status(token, path="ns/scaler"):
            return (await put(replica, {"waiting": 1}, path, token))[0]

        assert [await status(token) for token in (None, OTHER, "short", "é" * 16)] == [401, 403, 403, 403]
        assert await status(OTHER, "ns/missing") == 403, "or it would learn which autoscalers there are"
        assert await status(OTHER, "other/scaler") == 404
        assert cluster.specs() == []
        assert [await status(GAMES), await status(RANKED), await status(GAMES, "ns/scaler?reporter=ranked")] == [
            200
        ] * 3
        assert cluster.fresh() == [1, 1, 1]

        (tmp_path / "ns").write_text("n" * 16)
        await asyncio.sleep(1.1)
        assert [await status(GAMES), await status("n" * 16)] == [403, 200]
    (line,) = caplog.messages
    assert "fewer than 16 characters" in line


@in_virtual_time
async def test_bad_input_is_refused_with_its_cause_and_leaves_the_last_report():
    cases = [
        (b"", 400, "must be a JSON object"),
        (b"[1]", 400, "must be a JSON object"),
        (b'{"\xff": 1}', 400, "must be a JSON object"),
        (b'{"expected": ' + b"[" * 30_000, 400, "must be a JSON object"),
        (b" " * 70_000, 413, "at most 65536 bytes"),
        ({"wating": 1}, 400, "wating: unknown field"),
        ({"autoscaler": "other"}, 400, "autoscaler: unknown field"),
        ({"waiting": -1}, 400, "waiting: "),
        ({"waiting": "3"}, 400, "waiting: "),
        ({"waiting": True}, 400, "waiting: "),
        ({"waiting": 10**30}, 400, "waiting: "),
        ({"waiting": 1, "ttlSeconds": 10**6}, 400, "ttlSeconds: "),
        ({"expected": [LAUNCH | {"at": "tonight"}]}, 400, "expected[0].at: "),
        ({"expected": [LAUNCH | {"over": "soon"}]}, 400, "expected[0].over: "),
        ({"expected": [LAUNCH] * 101}, 400, "expected: "),
    ]
    paths = [
        ("ns/game", 404, "no FleetAutoscaler ns/game"),
        ("elsewhere/scaler", 404, "does not watch the namespace elsewhere"),
        ("ns/scaler?reporter=a/b", 400, "reporter: "),
        ("ns/scaler?name=a", 400, "name: unknown parameter"),
    ]
    async with one_fleet() as cluster:
        replica = await cluster.start(demand_is_open=True, namespaces=["ns"])
        await put(replica, {"waiting": 7})
        for body, wanted, words in cases:
            status, message = await put(replica, body)
            assert (status, words in message) == (wanted, True), message
        for path, wanted, words in paths:
            status, message = await put(replica, {"waiting": 1}, path)
            assert (status, words in message) == (wanted, True), message
        assert cluster.fresh() == [7]


@pytest.mark.parametrize("from_the_start", [True, False])
@in_virtual_time
async def test_a_report_that_was_not_stored_is_not_acknowledged(from_the_start):
    async with one_fleet() as cluster:
        missing = ApiError(404, "not found")
        cluster.api.fail(missing if from_the_start else None, "fleetdemands")
        replica = await cluster.start(demand_is_open=True)
        cluster.api.fail(missing, "fleetdemands")
        status, message = await put(replica, {"waiting": 1})
        assert (status, "CRD" in message) == (503, True)


@in_virtual_time
async def test_a_client_can_make_only_so_many_objects():
    async with one_fleet() as cluster:
        replica = await cluster.start(demand_is_open=True)
        calls = (put(replica, {"waiting": 1}, f"ns/scaler?reporter={number}") for number in range(50))
        statuses = [status for status, _ in await asyncio.gather(*calls)]
        assert statuses == [200] * MAX_REPORTERS + [409] * (50 - MAX_REPORTERS)
        assert (await put(replica, {"waiting": 2}, "ns/scaler?reporter=0"))[0] == 200
        assert len(cluster.specs()) == MAX_REPORTERS


@in_virtual_time
async def test_reports_that_come_together_share_a_write_and_a_flood_is_refused():
    scalers = [autoscaler(buffer(1), f"s{number}") for number in range(5)]
    async with gateway_cluster(*scalers) as cluster:
        replica = await cluster.start(demand_is_open=True)
        cluster.api.delays["ns"] = 0.01
        answers = await asyncio.gather(*(put(replica, {"waiting": number}, "ns/s0") for number in range(300)))
        assert (set(answers), cluster.fresh("s0"), len(cluster.api.log) <= 2) == ({(200, "")}, [299], True)

        paths = [f"ns/s{scaler}?reporter={number}" for scaler in range(5) for number in range(30)]
        answers = await asyncio.gather(*(put(replica, {"waiting": 1}, path) for path in paths))
        assert 45 <= sum(status == 429 for status, _ in answers) <= 55
