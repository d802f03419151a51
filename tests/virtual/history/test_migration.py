"""What release 024d518 stored or answered only in words gets its code, and no code depends on today's words."""

import json
import sqlite3
from contextlib import closing

import msgspec
import pytest

from autoscaler.cli.output.why import why_json
from autoscaler.history import answers
from autoscaler.history.client import Controllers, Shard, Unknown, Unreachable, When
from autoscaler.history.copying.merging import merge_excerpt
from autoscaler.history.copying.messages import Excerpt
from autoscaler.history.copying.query_peer import QueryPeer
from autoscaler.history.database import Unavailable
from autoscaler.history.entries import ChangeMark
from autoscaler.history.store import Store
from autoscaler.kube.resources import ApiError, ClusterError
from crds.conditions import to_timestamp
from tests.support.batches import NAME, batch, story
from tests.support.manifests import autoscaler, buffer, fleet
from tests.support.record import KEY, routes_of
from tests.support.shared import ROOT
from tests.support.virtual_cluster import virtual_cluster
from tests.support.virtual_time import START, in_virtual_time

# The words of that release.
RETARGETED = "The autoscaler was given another target."
ENDED = "This controller no longer acts on the autoscaler, so its record has ended."
UNREADABLE = "The record can't be read: its disk does not answer."
UNKNOWN = "this controller knows no autoscaler ns/scaler"
END = START + 1500


def retarget_as_released(file, at):
    """Writes the mark with that release's own statement, which fails on a table with other columns."""
    with closing(sqlite3.connect(file)) as db, db:
        assert db.execute("PRAGMA user_version").fetchone() == (1,), "it would set the file aside"
        db.execute("INSERT INTO marks VALUES (?, ?, ?, ?)", (1, at, "Spec", RETARGETED))


def as_released(at):
    return {"time": to_timestamp(at), "kind": "Spec", "text": RETARGETED}


def retargets(history):
    return [mark.time for mark in history.marks if mark.reason == answers.RETARGETED]


def controllers(*answering):
    """Each argument is a shard's answer, or the error that it raises."""

    def shard(answer):
        async def get(_):
            if isinstance(answer, Exception):
                raise answer
            return answer

        return Shard("a shard", get)

    async def find():
        return [shard(answer) for answer in answering]

    return Controllers(find)


@pytest.fixture
def file(tmp_path):
    with closing(sqlite3.connect(tmp_path / "history")) as db:
        db.executescript((ROOT / "tests/upgrade/record-format-1.sql").read_text())
    return tmp_path / "history"


async def test_a_stored_change_of_target_gets_its_code_and_why_prints_the_same(file):
    retarget_as_released(file, END - 10)
    store = Store(file)
    history = await story(store, end=END)
    assert (retargets(history), store.notes) == ([to_timestamp(END - 10)], [])

    expected = json.loads((ROOT / "tests/upgrade/record-format-1.json").read_text())["story"]
    expected["marks"].append(as_released(END - 10))
    assert json.dumps(why_json(KEY, history, [])) == json.dumps(KEY._asdict() | expected | {"nearby": []})


async def test_the_release_can_write_to_a_migrated_file_which_is_then_migrated_again(file):
    for at in (END - 20, END - 10):
        retarget_as_released(file, at)
        store = Store(file)
        history = await story(store, end=END)
        await store.close()
    assert retargets(history) == [to_timestamp(END - 20), to_timestamp(END - 10)]

    migrated = file.read_bytes()
    await story(store)
    await store.close()
    assert file.read_bytes() == migrated


async def test_a_mark_that_is_copied_from_an_old_pod_and_a_new_one_is_kept_once():
    store = Store()
    assert await store.write(batch(9, follows=False))
    for kind in ("Spec", "Target", "Spec"):
        excerpt = Excerpt(START, START + 5, marks=[ChangeMark(NAME, START + 1, kind, RETARGETED)])
        await store.change(lambda db, max_bytes, excerpt=excerpt: merge_excerpt(db, excerpt, START + 50, max_bytes))
        history = await story(store, end=START + 5)
        assert (len(history.marks), retargets(history)) == (1, [to_timestamp(START + 1)])


async def test_the_answers_of_a_released_controller_get_their_codes():
    former = {"notes": [ENDED]}
    present = {"marks": [as_released(START)]}
    history = await controllers(ApiError(404, UNKNOWN, reason=""), former, present).history(KEY, When(60))
    assert retargets(history) == [to_timestamp(START)]
    with pytest.raises(Unknown):
        await controllers(ApiError(404, UNKNOWN, reason="")).history(KEY, When(60))
    assert "problem" not in why_json(KEY, await controllers(former).history(KEY, When(60)), [])


async def test_codes_work_whatever_the_words():
    former = {"notes": ["Gone."], "problem": "Ended"}
    assert (await controllers(former, {"notes": ["Here."]}).history(KEY, When(60))).notes == ["Here."]
    with pytest.raises(Unknown):
        await controllers(ApiError(404, "Who?", reason="UnknownAutoscaler")).history(KEY, When(60))
    with pytest.raises(Unreachable, match="--no-serve-history"):
        await controllers(ApiError(404, "Nothing here")).history(KEY, When(60))
    with pytest.raises(Unreachable, match=r"No route \(HTTP 404\)$"):
        await controllers(ApiError(404, "No route", reason="")).history(KEY, When(60))


async def test_a_released_pod_whose_disk_fails_is_not_taken_to_have_an_empty_record():
    overview = {"now": START, "autoscalers": [KEY._asdict()]}

    async def get(path):
        return msgspec.json.encode({"notes": [UNREADABLE]} if "/story" in path else overview)

    with pytest.raises(ClusterError, match="its disk does not answer"):
        await QueryPeer().offer(get)


@in_virtual_time
async def test_the_routes_give_the_codes_themselves(monkeypatch):
    async def fail(_):
        raise Unavailable("its disk does not answer")

    async with virtual_cluster(fleet(0), fleet(0, "next"), autoscaler(buffer(1))) as cluster:

        async def ask():
            return json.loads(await routes_of(cluster)(f"{answers.ROOT}/{KEY}/story"))

        cluster.api.edit("fleetautoscalers", "scaler", {"spec": {"fleetName": "next"}})
        await cluster.clock.until(10)
        history = await ask()
        assert [(mark["kind"], mark["reason"]) for mark in history["marks"]] == [("Spec", "Retargeted")]
        assert "problem" not in history
        with monkeypatch.context() as patch:
            patch.setattr(cluster.manager.recorder.journal.store, "read", fail)
            assert (await ask())["problem"] == "Unreadable"
        cluster.api.remove("fleetautoscalers", "scaler")
        await cluster.clock.until(20)
        assert (await ask())["problem"] == "Ended"
        with pytest.raises(ApiError) as refusal:
            await routes_of(cluster)(f"{answers.ROOT}/ns/other/story")
        assert json.loads(refusal.value.__context__.text)["reason"] == "UnknownAutoscaler"
