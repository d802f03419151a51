"""A copy of the record answers as the original does. The records are a controller's in virtual time, or made up."""

import sqlite3
from contextlib import asynccontextmanager, closing
from functools import partial
from types import SimpleNamespace

import msgspec
import pytest

from autoscaler.history import queries
from autoscaler.history.copying import copier, query_peer
from autoscaler.history.copying.copier import Copier
from autoscaler.history.copying.excerpts import held_times, read_excerpt
from autoscaler.history.copying.merging import merge_excerpt
from autoscaler.history.copying.messages import OFFER_PATH
from autoscaler.history.copying.query_peer import QueryPeer
from autoscaler.history.entries import Shortages
from autoscaler.history.store import Store
from autoscaler.kube.endpoints import PodEndpoint
from autoscaler.kube.resources import ApiError, ClusterError, ObjectKey
from crds.conditions import to_timestamp
from crds.fields.shortage import Shortage, with_earlier
from tests.support.batches import NAME, ask, batch, decided, story
from tests.support.manifests import autoscaler, buffer, fleet
from tests.support.record import play, routes_of
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import START, in_virtual_time

HOUR = 3600


async def at_once(work):
    return work()


def new_store(path=None, max_mib=None):
    return Store(path, max_mib, off_loop=at_once)


async def filled(numbers, path=None, max_mib=None, **settings):
    store = new_store(path, max_mib)
    for number in numbers:
        written = batch(number, follows=number - 1 in numbers, ends_block=number % 4 == 3, **settings)
        assert await store.write(written), store.failure
    return store


async def copy(read, target, start, end):
    """Copies a range as pods do: the latest part first, and through MessagePack."""
    now = end
    while start < end:
        excerpt = await read(start, end)
        excerpt = msgspec.msgpack.decode(msgspec.msgpack.encode(excerpt), type=type(excerpt))
        await target.change(lambda db, max_bytes, excerpt=excerpt: merge_excerpt(db, excerpt, now, max_bytes))
        end = excerpt.start


def excerpts_of(store):
    return lambda start, end: store.read(partial(read_excerpt, start=start, end=end))


async def answers(store, seconds, points=None):
    end = START + seconds
    return SimpleNamespace(
        story=await story(store, START, end),
        timeline=await ask(store, lambda record: queries.timeline(record, points or seconds), START, end),
        demand=await ask(store, queries.demand, START, end),
    )


@asynccontextmanager
async def busy_evening():
    """Yields a cluster 40 minutes on, after a rush that ran its fleet out, and a change of spec."""
    async with virtual_cluster(fleet(3), autoscaler(buffer(3, maxReplicas=40))) as cluster:
        nodes = (f"node-{number // 4 % 5}" for number in range(10_000))
        cluster.place = lambda: next(nodes)
        await play(cluster, 900, gap=9, stay=100, at_random=True)
        assert await play(cluster, 120, gap=1, stay=100, at_random=True)
        cluster.api.edit("fleetautoscalers", "scaler", {"spec": {"policy": buffer(5, maxReplicas=60)}})
        await play(cluster, 1381, gap=7, stay=100, at_random=True)
        await cluster.manager.recorder.journal.catch_up(wholly=True)
        yield cluster


@in_virtual_time
async def test_a_copy_answers_as_the_original_whether_made_at_once_or_bit_by_bit():
    async with busy_evening() as cluster:
        original = cluster.manager.recorder.journal.store
        expected = await answers(original, 2400)
        assert (len(expected.story.decisions), len(expected.story.marks)) == (200, 1)
        assert expected.story.shortages
        for step in (2400, 30.5):
            target = new_store()
            start = START
            while start < START + 2400:
                await copy(excerpts_of(original), target, start, min(start + step, START + 2400))
                start += step
            assert await answers(target, 2400) == expected
            count = await target.read(lambda db: db.execute("SELECT count(*) FROM blocks").fetchone()[0])
            assert count <= 5


@in_virtual_time
async def test_a_record_is_rebuilt_from_the_query_routes(monkeypatch):
    monkeypatch.setattr(query_peer, "in_own_thread", at_once)
    async with busy_evening() as cluster:
        get = routes_of(cluster)
        original = cluster.manager.recorder.journal.store

        async def rebuilt():
            peer = QueryPeer()
            ((start, _),) = (await peer.offer(get)).held
            await copy(partial(peer.excerpt, get), target := new_store(), start, START + 2400)
            return target

        exact = await rebuilt()
        monkeypatch.setattr(query_peer, "BY_THE_SECOND_SECONDS", 0)
        coarse = await rebuilt()
        expected = await answers(original, 2400)
        assert len(await decided(original)) > 200, "more than one story holds"
        for target in (exact, coarse):
            found = await answers(target, 2400)
            assert (found.story, await decided(target)) == (expected.story, await decided(original))
            assert found.demand.events == expected.demand.events
            (span,) = found.demand.observed
            for total in ("server_seconds", "ready_seconds", "node_seconds", "demand_seconds"):
                assert getattr(span, total) == pytest.approx(getattr(expected.demand.observed[0], total), rel=0.03)
        for series in ("size", "in_use", "starting", "replicas", "demand", "spare", "least_spare", "requests"):
            assert getattr((await answers(exact, 2400)).timeline, series) == getattr(expected.timeline, series)
        by_minute = (await answers(coarse, 2400, 40)).timeline
        assert by_minute.size == pytest.approx((await answers(original, 2400, 40)).timeline.size, abs=1)


@in_virtual_time
async def test_shortages_and_changes_come_first_in_case_the_old_pod_goes(monkeypatch):
    monkeypatch.setattr(query_peer, "in_own_thread", at_once)
    async with virtual_cluster(fleet(1), autoscaler(buffer(1))) as cluster:
        assert await play(cluster, 30, stay=20)
        cluster.api.edit("fleetautoscalers", "scaler", {"spec": {"policy": buffer(2)}})
        await cluster.clock.until(HOUR + 700)
        peer = QueryPeer()
        offer = await peer.offer(get := routes_of(cluster))
        excerpt = await peer.excerpt(get, START, offer.now)
        assert excerpt.start > START + 600
        await (target := new_store()).change(lambda db, max_bytes: merge_excerpt(db, excerpt, offer.now, max_bytes))
        expected = await story(cluster.manager.recorder.journal.store)
        assert expected.shortages
        assert ((await story(target)).shortages, (await story(target)).marks) == (expected.shortages, expected.marks)

        await copy(partial(peer.excerpt, get), target, START, excerpt.start)
        assert await story(target, START, offer.now) == await story(
            cluster.manager.recorder.journal.store, START, offer.now
        )


@in_virtual_time
async def test_a_decision_from_before_the_record_begins_is_kept():
    async with virtual_cluster(fleet(0)) as cluster:
        journal = cluster.manager.recorder.journal
        journal.pause()
        cluster.add(autoscaler(buffer(2)))
        await cluster.clock.until(0.5)
        assert (cluster.replicas(), journal.resume()) == (2, START + 0.5)
        await cluster.clock.until(6)
        first, *_ = (await story(journal.store)).decisions
        assert (first.desired_replicas, first.applied) == (2, True)


async def test_a_pod_that_serves_no_record_holds_up_no_upgrade():
    async def not_found(_):
        raise ApiError(404, "404: Not Found")

    assert (await QueryPeer().offer(not_found)).held == []


async def test_the_past_goes_in_beside_a_record_that_is_being_written_and_is_the_first_to_go():
    replica = await filled(range(100, 106), seconds=150)
    await copy(excerpts_of(await filled(range(104), seconds=150)), replica, START, START + 100 * 150)
    assert await replica.write(batch(106, seconds=150))
    assert await decided(replica) == list(range(107))
    assert (await story(replica, START, START + 107 * 150)).unobserved == []
    assert await replica.write(batch(14 * 86_400 // 150 + 40, seconds=150, follows=False))
    assert (await decided(replica))[:-1] == list(range(40, 107))


async def test_a_smaller_record_takes_the_latest_blocks_and_every_shortage(tmp_path):
    large = await filled(range(120), tmp_path / "large", seconds=HOUR // 4, requests=3000)
    small = new_store(tmp_path / "small", 1)
    await copy(excerpts_of(large), small, START, START + 30 * HOUR)
    kept = await decided(small)
    assert 0 < kept[0] < 119
    assert kept == list(range(kept[0], 120))
    assert (tmp_path / "small").stat().st_size <= 1 << 20 < (tmp_path / "large").stat().st_size
    await copy(excerpts_of(small), third := new_store(), START, START + 30 * HOUR)
    assert len((await story(third)).shortages) == 120
    assert await ask(third, lambda record: record.dropped_until) == START + kept[0] * HOUR // 4
    assert await third.read(held_times) == [(START, START + 30 * HOUR)]


async def test_damage_is_not_passed_on(tmp_path):
    await (await filled(range(8), tmp_path / "file")).close()
    with closing(sqlite3.connect(tmp_path / "file")) as db, db:
        db.execute("UPDATE pieces SET decisions = x'00ff' WHERE id = (SELECT min(id) FROM pieces)")
    await copy(excerpts_of(new_store(tmp_path / "file")), target := new_store(), START, START + 40)
    assert (await decided(target), target.files_set_aside) == ([4, 5, 6, 7], 0)


async def test_a_shortage_that_goes_on_through_the_handover_keeps_its_beginning():
    async def seeing(number, since):
        start, end = START + since, START + number * 5 + 4
        shortage = {"start": to_timestamp(start), "end": to_timestamp(end), "seconds": end - start, "ongoing": True}
        shortage |= {"estimatedMisses": 1, "cause": "AtMaximum", "explanation": ""}
        written = batch(number, follows=False)
        written.shortages = [Shortages(NAME, start, [(start, end, msgspec.json.encode(shortage))])]
        store = new_store()
        assert await store.write(written)
        return store

    replica = await seeing(20, since=99)
    await copy(excerpts_of(await seeing(20, since=10)), replica, START, START + 100)
    earlier, ours = (Shortage(**fields) for fields in (await story(replica)).shortages)
    assert with_earlier([ours], [earlier]) == [earlier, ours]
    assert (earlier.start, earlier.end, earlier.ongoing) == (to_timestamp(START + 10), ours.start, False)


class PeersStandIn:
    """Connects copiers directly. A pod with no copier is down."""

    def __init__(self):
        self.pods = {}

    def add(self, name, store):
        self.pods[name] = SimpleNamespace(copier=Copier(self, store), store=store)
        return self.pods[name].copier

    @asynccontextmanager
    async def connect(self, endpoint):
        if endpoint.pod.name not in self.pods:
            raise ClusterError("connection refused")
        pod = self.pods[endpoint.pod.name]

        async def get(path):
            if path == OFFER_PATH:
                return msgspec.msgpack.encode(await pod.copier.offer())
            start, end = (float(pair.partition("=")[2]) for pair in path.partition("?")[2].split("&"))
            return msgspec.msgpack.encode(await excerpts_of(pod.store)(start, end))

        yield get


def endpoints(*names):
    return [PodEndpoint(ObjectKey("home", name), {"history": 8081}, True, False) for name in names]


async def test_the_leaders_account_is_taken_even_at_second_hand_and_a_standbys_fills_its_gaps(monkeypatch):
    clock = SimpleNamespace(time=lambda: START)
    monkeypatch.setattr(copier, "time", clock)
    standby = new_store()
    for number in range(12):
        written = batch(number)
        written.pieces[NAME].decisions[0] = written.pieces[NAME].decisions[0]._replace(applied=False)
        assert await standby.write(written)
    peers = PeersStandIn()
    peers.add("standby", standby)
    peers.add("leader", await filled([*range(4), *range(8, 12)])).note_leading(True)
    clock.time = lambda: START + 60

    await peers.add("third", new_store()).copy(endpoints("standby", "leader"), START + 60)
    del peers.pods["leader"]
    sources = await peers.add("fourth", fourth := new_store()).copy(endpoints("standby", "leader", "third"), START + 60)

    assert [source.failure for source in sources] == ["", "connection refused", ""]
    applied = [decision.applied for decision in (await story(fourth)).decisions]
    assert applied == [True] * 4 + [False] * 4 + [True] * 4
