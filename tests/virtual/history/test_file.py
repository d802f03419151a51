"""The record's file, under faults and at its bounds. The files, locks and kills are real; the batches are made up."""

import asyncio
import json
import os
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec
import pytest

from autoscaler.history import queries
from autoscaler.history.database import APPLICATION_ID, FORMAT_VERSION, Unavailable
from autoscaler.history.store import Store
from crds.conditions import from_timestamp
from tests.support.batches import ask, batch, decided, story
from tests.support.shared import ROOT
from tests.support.virtual_time import START

DAY, MIB = 86_400, 1 << 20


@pytest.fixture
def file(tmp_path):
    return tmp_path / "history"


async def filled(file, count=6, max_mib=None, **settings):
    store = Store(file, max_mib)
    for number in range(count):
        assert await store.write(batch(number, ends_block=number % 2, **settings)), store.failure
    return store


def contents(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir()}


def sql(file, script):
    with closing(sqlite3.connect(file)) as db:
        db.executescript(script)


@contextmanager
def writer(file, first=0):
    """Yields another process, once it has written a batch, and kills it afterwards."""
    command = [sys.executable, "-m", "tests.support.batches", file, str(first)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=ROOT) as process:
        try:
            assert process.stdout.readline() == f"{first}\n"
            yield process
        finally:
            process.kill()


def freeze_in_a_commit(process, file):
    """Stops the process while its journal is hot, which is when the file itself is being changed."""
    journal = os.open(f"{file}-journal", os.O_RDONLY)
    try:
        for _ in range(20_000):
            process.send_signal(signal.SIGSTOP)
            os.waitpid(process.pid, os.WUNTRACED)
            if any(os.pread(journal, 8, 0)):
                return
            process.send_signal(signal.SIGCONT)
            time.sleep(0.0003)
        pytest.fail("it was never seen to commit")
    finally:
        os.close(journal)


async def test_a_kill_in_the_middle_of_a_write_loses_that_write_alone(file):
    kept = []
    for _ in range(3):
        with writer(file, len(kept)) as process:
            freeze_in_a_commit(process, file)
            process.kill()
            written = max([len(kept), *map(int, process.stdout)]) + 1
        kept = await decided(store := Store(file))
        assert kept in (list(range(written)), list(range(written + 1)))
        assert len((await ask(store, queries.demand)).events) == 300 * len(kept)
        assert await store.read(lambda db: db.execute("PRAGMA integrity_check").fetchall()) == [("ok",)]
        assert store.notes == []
        await store.close()


async def test_a_file_in_use_is_left_to_its_process_and_taken_over_afterwards(file):
    store = Store(file)
    with writer(file):
        assert not await store.write(batch(10**6, follows=False))
        assert "another process has its file open" in store.failure
    assert await store.write(batch(10**6, follows=False))
    kept = await decided(store)
    assert (kept[0], kept[-1], store.notes) == (0, 10**6, [])


async def test_a_newer_file_is_not_renamed_while_its_process_runs(file):
    with writer(file) as process:
        process.send_signal(signal.SIGSTOP)
        os.waitpid(process.pid, os.WUNTRACED)
        with file.open("r+b") as opened:
            os.pwrite(opened.fileno(), (FORMAT_VERSION + 1).to_bytes(4), 60)
        assert not await (store := Store(file)).write(batch(0))
        assert ("another process" in store.failure, store.files_set_aside) == (True, 0)


def garbage(file, salt):
    for suffix in ("", "-journal", "-wal", "-shm"):
        Path(f"{file}{suffix}").write_text(f"{salt}{suffix}" * 2000)


def cut_short(file, salt):
    file.write_bytes(b"SQLite format 3\0" + salt.encode())


def newer(file, salt):
    """Leaves it as a killed process would, with its last changes in the WAL."""
    header = f"PRAGMA application_id = {APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION + 1}"
    script = f"{header}; PRAGMA journal_mode = WAL; CREATE TABLE {salt} (x)"
    program = "import os, sqlite3, sys; (db := sqlite3.connect(sys.argv[1])).executescript(sys.argv[2]); os._exit(0)"
    subprocess.run([sys.executable, "-c", program, file, script], check=True)
    assert Path(f"{file}-wal").stat().st_size


@pytest.mark.parametrize(("make", "kind"), [(garbage, "corrupt"), (cut_short, "corrupt"), (newer, "newer")])
async def test_a_file_that_cannot_be_used_is_set_aside_untouched_each_time(file, caplog, make, kind):
    expected = {}
    for number, salt in enumerate(("first", "second"), 1):
        make(file, salt)
        aside, made = f"history.{kind}-{number}", contents(file.parent).items() - expected.items()
        expected |= {name.replace("history", aside): data for name, data in made}
        store = await filled(file, 2)
        (note,) = store.notes
        assert (f"set aside as {aside}," in note, note in caplog.text, store.files_set_aside) == (True, True, 1)
        assert await decided(store) == [0, 1]
        await store.close()
        file.unlink()
        assert contents(file.parent) == expected


async def test_the_journal_of_a_file_set_aside_earlier_is_not_overwritten(file):
    (earlier := Path(f"{file}.corrupt-1-wal")).write_text("earlier")
    garbage(file, "later")
    assert "history.corrupt-2" in (await filled(file)).notes[0]
    assert earlier.read_text() == "earlier"


def zero_the_second_half(file):
    data = file.read_bytes()
    file.write_bytes(data[: len(data) // 2].ljust(len(data), b"\0"))


DAMAGE = {
    "pages": zero_the_second_half,
    "truncated": lambda file: os.truncate(file, file.stat().st_size // 2),
    "a block": lambda file: sql(file, "UPDATE pieces SET happenings = substr(happenings, 1, 500)"),
    "a batch": lambda file: sql(file, "UPDATE recent SET pieces = zeroblob(9)"),
    "a shortage": lambda file: sql(file, "UPDATE shortages SET json = x'7b'"),
    "a table": lambda file: sql(file, "DROP TABLE marks"),
    "its end": lambda file: sql(file, "DELETE FROM progress"),
}


@pytest.mark.parametrize("damage", DAMAGE)
async def test_damage_in_the_middle_is_found_by_a_writer_or_a_reader(file, damage):
    await (await filled(file, 21, requests=2000)).close()
    DAMAGE[damage](file)
    store = Store(file)
    if await store.write(batch(21, follows=False)) and not store.files_set_aside:
        with pytest.raises(Unavailable, match="just been set aside"):
            await ask(store, queries.demand)
        assert not await store.write(batch(22)), "its spans are in the other file"
    assert await store.write(batch(23, follows=False))
    assert ["history.corrupt-1, since it is corrupt" in each for each in store.notes] == [True]
    assert (await decided(store))[-1] == 23
    assert Path(f"{file}.corrupt-1").stat().st_size > file.stat().st_size


@pytest.mark.parametrize("header", ["", "PRAGMA user_version = 1", "PRAGMA application_id = 7"])
async def test_another_programs_database_is_left_as_it_is(file, header):
    sql(file, f"CREATE TABLE recent (x); {header}")
    before, store = contents(file.parent), Store(file)
    assert not await store.write(batch(0))
    assert ("another program's database" in store.failure, contents(file.parent)) == (True, before)


@pytest.mark.parametrize(("make", "mend"), [(Path.mkdir, Path.rmdir), (os.mkfifo, Path.unlink)])
async def test_what_is_not_a_file_is_refused_until_it_is_gone(file, make, mend):
    make(file)
    assert not await (store := Store(file)).write(batch(0))
    assert ("not a file" in store.failure, os.listdir(file.parent)) == (True, ["history"])
    mend(file)
    assert (await store.write(batch(0)), store.notes) == (True, [])


async def test_a_missing_folder_is_named_as_the_cause(file):
    assert not await (store := Store(file / "below")).write(batch(0))
    assert "check that the folder exists" in store.failure


async def test_a_link_stays_and_its_target_is_set_aside(file):
    garbage(target := file.with_name("target"), "junk")
    file.symlink_to(target)
    assert "target.corrupt-1" in (await filled(file)).notes[0]
    assert file.resolve() == target


async def test_a_file_that_is_deleted_in_use_is_begun_again(file):
    store = await filled(file)
    file.unlink()
    assert not await store.write(batch(6))
    assert await store.write(batch(7, follows=False))
    await store.close()
    assert await decided(Store(file)) == [7]


async def test_nothing_older_than_14_days_is_kept(file):
    store = Store(file)
    for number in range(4 * 20):
        assert await store.write(batch(number, seconds=DAY // 4, ends_block=True))
    told = await story(store)
    assert await decided(store) == list(range(4 * 6, 4 * 20))
    assert from_timestamp(told.unobserved[0].end) == START + 6 * DAY
    assert (len(told.shortages), len(told.marks)) == (4 * 14, 4 * 14 - 1)


@pytest.mark.parametrize("in_memory", [False, True])
async def test_at_the_size_bound_blocks_go_and_shortages_stay(file, in_memory):
    store = Store(None if in_memory else file, 1)
    for number in range(150):
        assert await store.write(batch(number, requests=2500, ends_block=store.is_block_full)), store.failure
        assert in_memory or file.stat().st_size <= MIB
    kept, told = await decided(store), await story(store, end=START + 150 * 5)
    assert 30 < len(kept) < 100
    assert kept == list(range(150 - len(kept), 150))
    assert (len(told.shortages), len(told.marks), told.unobserved) == (150, 150, [])
    assert await ask(store, lambda record: record.dropped_until) == START + 5 * kept[0]


async def test_shortages_that_would_fill_the_file_go_too_and_their_time_is_not_called_calm(file):
    store = await filled(file, 300, 1, seconds=600, requests=500, words=1000)
    told = await story(store, end=START + 300 * 600)
    assert file.stat().st_size <= MIB
    assert 20 < len(await decided(store)) <= len(told.shortages) < 200
    assert [each.end for each in told.unobserved] == [told.shortages[0]["start"]]


async def test_a_lower_bound_shrinks_the_file(file):
    await (await filled(file, 30, requests=20_000)).close()
    assert file.stat().st_size > 1.5 * MIB
    assert await (store := Store(file, 1)).write(batch(30, follows=False))
    assert (file.stat().st_size <= MIB, (await decided(store))[-3:]) == (True, [28, 29, 30])


async def test_a_read_that_outlasts_its_time_is_ended_and_frees_the_writer(file, monkeypatch):
    monkeypatch.setattr("autoscaler.history.store.READ_SECONDS", 0.2)
    store = await filled(file)

    def endless(record):
        while True:
            record.samples(record.blocks[0])

    with pytest.raises(Unavailable, match="has not answered"):
        await ask(store, endless)
    assert await asyncio.wait_for(store.write(batch(6)), 10)


async def test_a_chart_by_minutes_or_blocks_agrees_with_one_by_samples(file):
    store = await filled(file, 8, seconds=300, requests=500)
    assert await ask(store, lambda record: len(record.minutes(record.blocks[0]))) == 10
    fine, by_minute, by_block = [
        await ask(store, lambda record, count=count: queries.timeline(record, count), START, START + 2400)
        for count in (240, 40, 4)
    ]
    assert by_minute.requests == [sum(fine.requests[first : first + 6]) for first in range(0, 240, 6)]
    assert (by_block.requests, {*fine.spare, *by_minute.spare, *by_block.spare}) == ([1000] * 4, {5})


async def test_a_file_of_format_1_opens_whole(file):
    """The two files stay as they are for good. A later format adds its own, and reads these."""
    stored = ROOT / "tests/upgrade"
    sql(file, (stored / "record-format-1.sql").read_text())
    expected, store, end = json.loads((stored / "record-format-1.json").read_text()), Store(file), START + 1500

    async def answers():
        asked = {
            "story": lambda record: queries.history(record, end),
            "by samples": lambda record: queries.timeline(record, 75),
            "by minutes": lambda record: queries.timeline(record, 25),
            "by blocks": lambda record: queries.timeline(record, 5),
            "demand": queries.demand,
        }
        found = {name: json.loads(msgspec.json.encode(await ask(store, each, end=end))) for name, each in asked.items()}
        return {name: {key: found[name][key] for key in expected[name]} for name in expected}

    found = await answers()
    # That release spread the misses evenly, also over the seconds with room.
    for name in ("by samples", "by minutes", "by blocks"):
        misses, evenly = (each[name].pop("estimatedMisses") for each in (found, expected))
        assert sum(filter(None, misses)) == pytest.approx(sum(filter(None, evenly)), abs=0.5)
        assert not any(missed and spare for missed, spare in zip(misses, found[name]["leastSpare"], strict=True))
    assert found == expected
    assert await store.write(batch(400, follows=False))
    assert ((await answers())["story"], store.notes) == (expected["story"], [])
