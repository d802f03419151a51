"""Writes a peer's excerpt into a database that lacks its time."""

import sqlite3

import msgspec

from autoscaler.history.bounds import delete_block, max_block_bytes, trim
from autoscaler.history.copying.excerpts import bytes_in, packed_pieces, unpack_piece
from autoscaler.history.copying.messages import Excerpt, PackedBlock, ShortageRow
from autoscaler.history.entries import Piece, Span
from autoscaler.history.journal import BLOCK_SECONDS
from autoscaler.history.migration import migrate_mark
from autoscaler.history.reading import observed_intervals
from autoscaler.history.writing import autoscaler_id, columns_of
from crds.conditions import to_timestamp
from crds.fields.shortage import Shortage

# Two replicas see the same shortage begin and end within this time of each other.
_SAME_SECONDS = 1.0
_NO_PAGE_LIMIT = (1 << 30) - 1


def merge_excerpt(db: sqlite3.Connection, excerpt: Excerpt, now: float, max_bytes: int) -> None:
    """Writes all of it or nothing. Then the oldest of the record goes, if there is too much."""
    db.execute(f"PRAGMA max_page_count = {_NO_PAGE_LIMIT}")
    try:
        with db:
            _add(db, excerpt, max_bytes)
    finally:
        trim(db, now, max_bytes)


def _add(db: sqlite3.Connection, excerpt: Excerpt, max_bytes: int) -> None:
    for span in excerpt.spans:
        _add_span(db, span, excerpt)
    for mark in map(migrate_mark, excerpt.marks):
        row = (autoscaler_id(db, mark.autoscaler), mark.at, mark.kind, mark.text)
        db.execute("DELETE FROM marks WHERE (autoscaler, at, kind, text) = (?, ?, ?, ?)", row)
        db.execute("INSERT INTO marks VALUES (?, ?, ?, ?)", row)
    for shortage in excerpt.shortages:
        _add_shortage(db, shortage, excerpt.end)
    (blocks_from,) = db.execute("SELECT blocks_from FROM progress").fetchone()
    for block in excerpt.blocks:
        if block.end > blocks_from:
            _add_block(db, _with_short_predecessor(db, block, max_bytes))
    dropped_until = min(excerpt.blocks_from, excerpt.end)
    has_older_blocks = db.execute("SELECT 1 FROM blocks WHERE start < ?", (dropped_until,)).fetchone()
    if dropped_until > max(blocks_from, excerpt.start) and not has_older_blocks:
        db.execute("UPDATE progress SET blocks_from = ?", (dropped_until,))


def _add_span(db: sqlite3.Connection, span: Span, excerpt: Excerpt) -> None:
    """Joins the span to those from which the excerpt's bounds have cut it. One that goes on is left to its writer."""
    autoscaler = autoscaler_id(db, span.autoscaler)
    start = span.start
    end = span.end
    alike = "FROM spans WHERE (autoscaler, slots, key) = (?, ?, ?)"
    unit = (autoscaler, span.slots, span.key)
    if start == excerpt.start:
        earlier = db.execute(f"SELECT start {alike} AND end = ? AND start < end", (*unit, start)).fetchone()
        start = earlier[0] if earlier else start
    if end == excerpt.end:
        later = db.execute(f"SELECT end {alike} AND start = ? AND end NOT NULL", (*unit, end)).fetchone()
        if later:
            db.execute(f"DELETE {alike} AND start = ?", (*unit, end))
            end = later[0]
    db.execute("REPLACE INTO spans VALUES (?, ?, ?, ?, ?)", (autoscaler, start, end, span.slots, span.key))


def _add_shortage(db: sqlite3.Connection, shortage: ShortageRow, lacking_until: float) -> None:
    """Adds it in place of our shorter accounts of it, and only up to where our own account takes over."""
    autoscaler = autoscaler_id(db, shortage.autoscaler)
    overlapping = "FROM shortages WHERE autoscaler = ? AND end > ? AND start < ?"
    bounds = (autoscaler, shortage.start, shortage.end)
    query = f"SELECT min(start) {overlapping} AND end >= ?"
    (ours_from,) = db.execute(query, (*bounds, lacking_until)).fetchone()
    if ours_from is not None:
        if ours_from <= shortage.start + _SAME_SECONDS:
            return
        shortage = _ended_at(shortage, ours_from)
    within = (shortage.start - _SAME_SECONDS, shortage.end + _SAME_SECONDS)
    db.execute(f"DELETE {overlapping} AND start >= ? AND end <= ? AND end < ?", (*bounds, *within, lacking_until))
    db.execute("REPLACE INTO shortages VALUES (?, ?, ?, ?)", (autoscaler, shortage.start, shortage.end, shortage.json))


def _ended_at(shortage: ShortageRow, end: float) -> ShortageRow:
    fields = Shortage.model_validate_json(shortage.json).until(to_timestamp(end)).model_dump()
    return ShortageRow(shortage.autoscaler, shortage.start, end, msgspec.json.encode(fields))


def _with_short_predecessor(db: sqlite3.Connection, block: PackedBlock, max_bytes: int) -> PackedBlock:
    """Takes in the block before this one if both are short. The keeper's would be tiny otherwise, and pack badly."""
    query = "SELECT id, start FROM blocks WHERE end = ? AND start >= ? AND bytes <= ?"
    room = max_block_bytes(max_bytes) - bytes_in(block)
    found = db.execute(query, (block.start, block.end - BLOCK_SECONDS, room)).fetchone()
    if found is None:
        return block
    earlier_id, start = found
    pieces = packed_pieces(db, earlier_id)
    delete_block(db, earlier_id)
    for name, columns in block.pieces.items():
        piece = unpack_piece(pieces[name]) if name in pieces else Piece()
        piece.extend(unpack_piece(columns))
        pieces[name] = columns_of(piece, observed_intervals(db, autoscaler_id(db, name), start, block.end))
    return PackedBlock(start, block.end, pieces)


def _add_block(db: sqlite3.Connection, block: PackedBlock) -> None:
    inserted = db.execute("INSERT INTO blocks VALUES (NULL, ?, ?, ?)", (block.start, block.end, bytes_in(block)))
    first_id = (inserted.lastrowid or 0) << 32
    rows = sorted((first_id | autoscaler_id(db, name), *columns) for name, columns in block.pieces.items())
    db.executemany("INSERT INTO pieces VALUES (?, ?, ?, ?, ?, ?)", rows)
