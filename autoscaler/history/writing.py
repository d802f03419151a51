"""Writes batches to the record's database, and sorts them into blocks."""

import sqlite3
from collections import defaultdict
from itertools import count
from math import ceil

import msgspec

from autoscaler.history.blocks import (
    MINUTE,
    BlockSummary,
    join_pieces,
    pack_batch,
    pack_minutes,
    pack_rows,
    unpack_batch,
)
from autoscaler.history.bounds import max_block_bytes, trim
from autoscaler.history.database import Unavailable, Unusable, corrupt
from autoscaler.history.entries import JournalBatch, Kind, Piece, ServerEvent
from autoscaler.history.levels import Interval, Stretch, by_interval, stretches, summary
from autoscaler.history.reading import observed_intervals
from autoscaler.history.waits import block_waits
from crds.conditions import to_timestamp

# If the clock is behind the record by no more than this, recording waits for it to catch up.
_MAX_WAIT_SECONDS = 600
# A piece with more entries than this is summed up by the minute too, unless the clock has jumped within it.
_BUSY_ENTRIES = 400
_MAX_MINUTES = 60


def write_batch(db: sqlite3.Connection, batch: JournalBatch, max_bytes: int) -> bool:
    """Stores a batch, and returns whether its block should end early for its size. Raises Unavailable and Unusable."""
    _check_order(db, batch)
    trim(db, batch.end, max_bytes)
    if not batch.follows:
        end_last_run(db)
    with db:
        db.execute("UPDATE progress SET written_until = ?", (batch.end,))
        db.execute("INSERT INTO recent VALUES (NULL, ?, ?, ?)", (batch.start, batch.end, pack_batch(batch.pieces)))
        for name, *span in batch.spans:
            db.execute("REPLACE INTO spans VALUES (?, ?, ?, ?, ?)", (autoscaler_id(db, str(name)), *span))
        for name, *mark in batch.marks:
            db.execute("INSERT INTO marks VALUES (?, ?, ?, ?)", (autoscaler_id(db, str(name)), *mark))
        for name, since, rows in batch.shortages:
            autoscaler = autoscaler_id(db, name)
            db.execute("DELETE FROM shortages WHERE autoscaler = ? AND start >= ?", (autoscaler, since))
            db.executemany("REPLACE INTO shortages VALUES (?, ?, ?, ?)", [(autoscaler, *row) for row in rows])
    if batch.ends_block:
        with db:
            _end_block(db)
    (block_bytes,) = db.execute("SELECT total(length(pieces)) FROM recent").fetchone()
    return bool(block_bytes > max_block_bytes(max_bytes))


def end_last_run(db: sqlite3.Connection) -> None:
    """Ends the spans and the block that the last batch has left open."""
    with db:
        db.execute("UPDATE spans SET end = max(start, (SELECT written_until FROM progress)) WHERE end IS NULL")
        _end_block(db)


def _check_order(db: sqlite3.Connection, batch: JournalBatch) -> None:
    """Raises an error unless this batch may come next. No time may be in the record twice."""
    (written_until,) = db.execute("SELECT written_until FROM progress").fetchone() or (None,)
    if not isinstance(written_until, float):
        raise corrupt("it does not say where it ends")
    behind = written_until - min(batch.start, batch.end)
    if behind > _MAX_WAIT_SECONDS:
        raise Unusable("ahead", f"it reaches {to_timestamp(written_until)}, and the clock has gone back")
    if behind > 0:
        raise Unavailable(f"the clock has gone back, and has yet to reach {to_timestamp(written_until)} again")
    if batch.follows and batch.start != written_until:
        raise Unavailable("its file has been replaced")


def autoscaler_id(db: sqlite3.Connection, name: str) -> int:
    """Returns the id of an autoscaler, which gets one if it is new."""
    found = db.execute("SELECT id FROM autoscalers WHERE name = ?", (name,)).fetchone()
    return found[0] if found else db.execute("INSERT INTO autoscalers VALUES (NULL, ?)", (name,)).lastrowid or 0


def _end_block(db: sqlite3.Connection) -> None:
    """Sorts the recent batches into a block, with a row for each autoscaler."""
    start, end = db.execute("SELECT min(start), max(end) FROM recent").fetchone()
    if start is None:
        return
    encoded: defaultdict[str, list[msgspec.Raw]] = defaultdict(list)
    for (packed,) in db.execute("SELECT pieces FROM recent ORDER BY id"):
        for name, raw in unpack_batch(packed).items():
            encoded[name].append(raw)
    db.execute("DELETE FROM recent")
    block = db.execute("INSERT INTO blocks VALUES (NULL, ?, ?, 0)", (start, end)).lastrowid or 0
    size = 0
    for autoscaler, name in sorted((autoscaler_id(db, name), name) for name in encoded):
        columns = columns_of(join_pieces(encoded.pop(name)), observed_intervals(db, autoscaler, start, end))
        db.execute("INSERT INTO pieces VALUES (?, ?, ?, ?, ?, ?)", (block << 32 | autoscaler, *columns))
        size += sum(len(column) for column in columns if column)
    db.execute("UPDATE blocks SET bytes = ? WHERE id = ?", (size, block))


def columns_of(piece: Piece, observed: list[Interval]) -> list[bytes | None]:
    """Returns a piece as a row of the table `pieces`, without its id."""
    parts = list(stretches(piece.samples, observed))
    requests = [event for event in piece.events if event.kind == Kind.JOINED]
    means = summary(parts)
    packed_summary = None
    minutes = []
    if means:
        packed_summary = msgspec.msgpack.encode(BlockSummary(means, sum(event.amount for event in requests)))
        minute_count = ceil((means.end - means.start) / MINUTE)
        if len(piece.samples) + len(piece.events) > _BUSY_ENTRIES and minute_count <= _MAX_MINUTES:
            minutes = _by_minute(parts, requests, minute_count)
    rows = (pack_rows(piece.samples), pack_rows(piece.decisions), pack_rows(piece.events))
    return [packed_summary, pack_minutes(minutes, block_waits(piece.events)), *rows]


def _by_minute(parts: list[Stretch], requests: list[ServerEvent], minute_count: int) -> list[BlockSummary]:
    """Returns a summary of each minute that was observed."""
    origin = parts[0].start
    totals = [0] * minute_count
    for event in requests:
        minute = int((event.millisecond / 1000 - origin) // MINUTE)
        totals[min(minute_count - 1, max(0, minute))] += event.amount
    summaries = []
    all_means = by_interval(parts, origin, MINUTE, minute_count)
    for start, means, total in zip(count(origin, MINUTE), all_means, totals, strict=False):
        if means:
            inside = means._replace(start=max(means.start, start), end=min(means.end, start + MINUTE))
            summaries.append(BlockSummary(inside, total))
    return summaries
