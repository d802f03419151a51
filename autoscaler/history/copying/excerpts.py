"""Reads from the database which times it holds, and excerpts of them."""

import sqlite3
import zlib
from bisect import bisect_left, bisect_right
from collections import defaultdict
from operator import itemgetter
from typing import TypeVar

import msgspec

from autoscaler.history.blocks import join_pieces, unpack_batch, unpack_rows, unpack_waits
from autoscaler.history.copying.intervals import difference, union
from autoscaler.history.copying.messages import Columns, Excerpt, PackedBlock, ShortageRow
from autoscaler.history.entries import ChangeMark, Decided, Piece, Sample, ServerEvent, Span
from autoscaler.history.levels import Interval, overlaps
from autoscaler.history.reading import observed_intervals
from autoscaler.history.writing import columns_of

E = TypeVar("E", ServerEvent, Decided)
_time_of = itemgetter(0)
# An excerpt ends with the block that takes it past either of these.
_MAX_BYTES = 1 << 20
_MAX_SECONDS = 6 * 3600
# A shortage can still change for a little while after its end, so a later excerpt gives it again.
_REVISED_SECONDS = 60
_SPAN_END = "coalesce(end, (SELECT written_until FROM progress))"
_BLOCKS = "SELECT id, start, end FROM blocks UNION ALL SELECT NULL, min(start), max(end) FROM recent"
# CROSS JOIN makes SQLite go by autoscaler, and so use each table's index.
_BY_NAME = "autoscalers CROSS JOIN {} ON autoscaler = autoscalers.id"


def held_times(db: sqlite3.Connection) -> list[Interval]:
    """Returns the times of its blocks, and those of which only shortages and marks are left."""
    query = f"SELECT start, end FROM ({_BLOCKS}) WHERE start NOT NULL UNION ALL SELECT start, {_SPAN_END} FROM spans"
    return difference(union(db.execute(query)), [(0, _kept_from(db))])


def lacking_times(db: sqlite3.Connection, start: float, end: float) -> list[Interval]:
    """Returns the times of this range that it lacks, but not those that it has forgotten for their age or for room."""
    return difference([(max(start, _kept_from(db)), end)], held_times(db))


def _kept_from(db: sqlite3.Connection) -> float:
    return float(db.execute("SELECT kept_from FROM progress").fetchone()[0])


def read_excerpt(db: sqlite3.Connection, start: float, end: float) -> Excerpt:
    """Returns the latest part of this range that fits in one excerpt."""
    excerpt = Excerpt(max(start, end - _MAX_SECONDS), end)
    size = 0
    query = f"SELECT * FROM ({_BLOCKS}) WHERE start < ? AND end > ? ORDER BY start DESC"
    for block_id, block_start, block_end in db.execute(query, (end, excerpt.start)).fetchall():
        block = PackedBlock(max(start, block_start), min(end, block_end), {})
        _fill(db, block, block_id, (block_start, block_end))
        excerpt.blocks.insert(0, block)
        size += bytes_in(block)
        if size >= _MAX_BYTES or block.start < excerpt.start:
            excerpt.start = block.start
            break
    _add_rows(db, excerpt)
    return excerpt


def bytes_in(block: PackedBlock) -> int:
    return sum(len(column) for columns in block.pieces.values() for column in columns if column)


def packed_pieces(db: sqlite3.Connection, block_id: int) -> dict[str, Columns]:
    """Returns a block's pieces but for damaged ones, over which a peer would have to set its whole file aside."""
    query = """
    SELECT name, summary, minutes, samples, decisions, happenings
    FROM pieces JOIN autoscalers ON autoscalers.id = pieces.id & 0xFFFFFFFF WHERE pieces.id >= ? AND pieces.id < ?
    """
    rows = db.execute(query, (block_id << 32, (block_id + 1) << 32))
    return {name: columns for name, *columns in rows if _is_intact(columns)}


def _is_intact(columns: Columns) -> bool:
    try:
        for column in filter(None, columns[1:]):
            zlib.decompress(column)
        unpack_waits(columns[1])
    except (zlib.error, msgspec.DecodeError):
        return False
    return True


def unpack_piece(columns: Columns) -> Piece:
    _, _, samples, decisions, events = columns
    return Piece(unpack_rows(samples, Sample), unpack_rows(events, ServerEvent), unpack_rows(decisions, Decided))


def _fill(db: sqlite3.Connection, block: PackedBlock, block_id: int | None, whole: Interval) -> None:
    """Gives the block its pieces, from a stored one that covers `whole`. Without an id, that is the unfinished one."""
    if block_id is None:
        pieces = _recent_pieces(db, block.start, block.end)
    elif whole == (block.start, block.end):
        block.pieces = packed_pieces(db, block_id)
        return
    else:
        pieces = {name: unpack_piece(columns) for name, columns in packed_pieces(db, block_id).items()}
    # Entries are timed in whole seconds, so the first ones may seem to come before their block.
    since = block.start if block.start > whole[0] else 0
    for name, autoscaler in db.execute("SELECT name, id FROM autoscalers").fetchall():
        if name in pieces:
            observed = observed_intervals(db, autoscaler, block.start, block.end)
            block.pieces[name] = columns_of(cut(pieces[name], since, block.end), observed)


def _recent_pieces(db: sqlite3.Connection, start: float, end: float) -> dict[str, Piece]:
    """Reads the batches of this range. Of earlier ones, it takes only the piece with each autoscaler's last sample."""
    newest_first: defaultdict[str, list[msgspec.Raw]] = defaultdict(list)
    has_earlier_sample: set[str] = set()
    for batch_end, packed in db.execute("SELECT end, pieces FROM recent WHERE start < ? ORDER BY id DESC", (end + 1,)):
        for name, raw in unpack_batch(packed).items():
            if batch_end >= start:
                newest_first[name].append(raw)
            elif name not in has_earlier_sample and join_pieces([raw]).samples:
                newest_first[name].append(raw)
                has_earlier_sample.add(name)
    return {name: join_pieces(reversed(encoded)) for name, encoded in newest_first.items()}


def cut(piece: Piece, start: float, end: float) -> Piece:
    """Returns the entries of this range, after the sample that stands at its start."""
    standing = max(0, bisect_right(piece.samples, start, key=_time_of) - 1)
    return Piece(
        piece.samples[standing : bisect_left(piece.samples, end, key=_time_of)],
        _between(piece.events, int(start * 1000), int(end * 1000)),
        _between(piece.decisions, start, end),
    )


def _between(entries: list[E], start: float, end: float) -> list[E]:
    return entries[bisect_left(entries, start, key=_time_of) : bisect_left(entries, end, key=_time_of)]


def _add_rows(db: sqlite3.Connection, excerpt: Excerpt) -> None:
    bounds = (excerpt.start, excerpt.end)
    spans = f"SELECT name, start, {_SPAN_END}, slots, key FROM {_BY_NAME.format('spans')}"
    for name, start, end, slots, key in db.execute(f"{spans} WHERE {_SPAN_END} > ? AND start < ?", bounds):
        excerpt.spans += (Span(name, *inside, slots, key) for inside in overlaps([(start, end)], *bounds))
    marks = f"SELECT name, at, kind, text FROM {_BY_NAME.format('marks')} WHERE at >= ? AND at < ?"
    excerpt.marks = [ChangeMark(*row) for row in db.execute(marks, bounds)]
    shortages = f"SELECT name, start, end, json FROM {_BY_NAME.format('shortages')} WHERE end >= ? AND start < ?"
    rows = db.execute(shortages, (excerpt.start - _REVISED_SECONDS, excerpt.end))
    excerpt.shortages = [ShortageRow(*row) for row in rows]
    (excerpt.blocks_from,) = db.execute("SELECT blocks_from FROM progress").fetchone()
