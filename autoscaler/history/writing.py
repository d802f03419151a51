"""Writes batches to the record's database, and keeps it within its age and size."""

import sqlite3
from collections import defaultdict
from math import inf

import msgspec

from autoscaler.history.blocks import Summary, decode_piece, pack_batch, pack_rows, unpack_batch
from autoscaler.history.entries import Batch, Kind, Piece
from autoscaler.history.levels import stretches, summary
from autoscaler.history.reading import observed_intervals

KEEP_SECONDS = 14 * 86_400
# The oldest blocks go when the database is this full, which leaves room for the block that is being written.
_FULL = 0.8


def write_batch(db: sqlite3.Connection, batch: Batch, most_bytes: int) -> None:
    (written_until,) = db.execute("SELECT written_until FROM progress").fetchone()
    if batch.start != written_until:  # The process is new, or a batch was lost.
        _trim(db, batch.end, most_bytes)
        with db:
            db.execute("UPDATE spans SET end = max(start, ?) WHERE end IS NULL", (written_until,))
            _end_block(db)
    with db:
        db.execute("UPDATE progress SET written_until = ?", (batch.end,))
        db.execute("INSERT INTO recent VALUES (NULL, ?, ?, ?)", (batch.start, batch.end, pack_batch(batch.pieces)))
        for name, *span in batch.spans:
            db.execute("REPLACE INTO spans VALUES (?, ?, ?, ?, ?)", (_id(db, str(name)), *span))
        for name, *mark in batch.marks:
            db.execute("INSERT INTO marks VALUES (?, ?, ?, ?)", (_id(db, str(name)), *mark))
        for name, since, rows in batch.shortages:
            autoscaler = _id(db, name)
            db.execute("DELETE FROM shortages WHERE autoscaler = ? AND start >= ?", (autoscaler, since))
            db.executemany("REPLACE INTO shortages VALUES (?, ?, ?, ?)", [(autoscaler, *row) for row in rows])
    if batch.ends_block or _used_bytes(db) > _FULL * most_bytes:
        _trim(db, batch.end, most_bytes)
    if batch.ends_block:
        with db:
            _end_block(db)


def _id(db: sqlite3.Connection, name: str) -> int:
    found = db.execute("SELECT id FROM autoscalers WHERE name = ?", (name,)).fetchone()
    return found[0] if found else db.execute("INSERT INTO autoscalers VALUES (NULL, ?)", (name,)).lastrowid or 0


def _end_block(db: sqlite3.Connection) -> None:
    start, end = db.execute("SELECT min(start), max(end) FROM recent").fetchone()
    if start is None:
        return
    encoded: defaultdict[str, list[msgspec.Raw]] = defaultdict(list)
    for (packed,) in db.execute("SELECT pieces FROM recent ORDER BY id"):
        for name, raw in unpack_batch(packed).items():
            encoded[name].append(raw)
    db.execute("DELETE FROM recent")
    block = db.execute("INSERT INTO blocks VALUES (NULL, ?, ?)", (start, end)).lastrowid or 0
    for autoscaler, name in sorted((_id(db, name), name) for name in encoded):
        whole = Piece()
        for piece in map(decode_piece, encoded.pop(name)):
            whole.samples += piece.samples
            whole.happenings += piece.happenings
            whole.decisions += piece.decisions
        means = summary(list(stretches(whole.samples, observed_intervals(db, autoscaler, start, end))))
        requests = sum(each.amount for each in whole.happenings if each.kind == Kind.JOINED)
        packed_summary = msgspec.msgpack.encode(Summary(means, requests)) if means else None
        lists = pack_rows(whole.samples), pack_rows(whole.decisions), pack_rows(whole.happenings)
        db.execute("INSERT INTO pieces VALUES (?, ?, ?, ?, ?)", (block << 32 | autoscaler, packed_summary, *lists))


def _pragma(db: sqlite3.Connection, name: str) -> int:
    return int(db.execute(f"PRAGMA {name}").fetchone()[0])


def _used_bytes(db: sqlite3.Connection) -> int:
    return (_pragma(db, "page_count") - _pragma(db, "freelist_count")) * _pragma(db, "page_size")


def _trim(db: sqlite3.Connection, now: float, most_bytes: int) -> None:
    """Drops the oldest blocks, each in a transaction of its own, so that the journal stays small."""
    while oldest := db.execute("SELECT id, end FROM blocks ORDER BY id LIMIT 1").fetchone():
        block, end = oldest
        if end > now - KEEP_SECONDS and _used_bytes(db) <= _FULL * most_bytes:
            break
        with db:
            db.execute("DELETE FROM pieces WHERE id < ?", ((block + 1) << 32,))
            db.execute("DELETE FROM blocks WHERE id = ?", (block,))
            _forget_until(db, end)
    most_pages = most_bytes // _pragma(db, "page_size")
    if _pragma(db, "page_count") > most_pages:  # The limit has been lowered.
        db.executescript("PRAGMA incremental_vacuum")
    db.execute(f"PRAGMA max_page_count = {most_pages}")


def _forget_until(db: sqlite3.Connection, end: float) -> None:
    everyone = "autoscaler IN (SELECT id FROM autoscalers)"  # This lets SQLite use the index.
    db.execute(f"DELETE FROM shortages WHERE {everyone} AND start <= ?1 AND end <= ?1", (end,))
    db.execute(f"DELETE FROM marks WHERE {everyone} AND at <= ?", (end,))
    db.execute(f"DELETE FROM spans WHERE {everyone} AND start <= ?1 AND coalesce(end, ?2) <= ?1", (end, inf))
    db.execute("DELETE FROM autoscalers WHERE id NOT IN (SELECT autoscaler FROM spans)")
