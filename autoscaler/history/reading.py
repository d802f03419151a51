"""Reads one autoscaler's record from the database."""

import sqlite3
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from autoscaler.history.blocks import (
    BlockSummary,
    decode_summary,
    join_pieces,
    unpack_batch,
    unpack_minutes,
    unpack_rows,
    unpack_waits,
)
from autoscaler.history.entries import Decided, Piece, Sample, ServerEvent, Span
from autoscaler.history.levels import Interval, Stretch, overlaps, stretches
from autoscaler.history.waits import BlockWaits, block_waits
from policies.shortages.waits import Waits

_decode_json = msgspec.json.Decoder(dict[str, Any]).decode
_SPANS = """
SELECT start, coalesce(end, (SELECT written_until FROM progress)), slots, key FROM spans
WHERE autoscaler = ? AND start < ? AND coalesce(end, ?3) >= ?3 ORDER BY start
"""


def observed_intervals(db: sqlite3.Connection, autoscaler: int, start: float, end: float) -> list[Interval]:
    return overlaps((row[:2] for row in db.execute(_SPANS, (autoscaler, end, start))), start, end)


class StoredBlock(NamedTuple):
    # None for the one that is being written.
    id: int | None
    start: float
    end: float


class RecordRange:
    """Reads the part from `start` to `end`. Blocks are returned whole, so they may reach beyond that."""

    def __init__(self, db: sqlite3.Connection, name: str, start: float, end: float) -> None:
        self._db = db
        self._name = name
        self.start = start
        self.end = end
        found = db.execute("SELECT id FROM autoscalers WHERE name = ?", (name,)).fetchone()
        self._id: int = found[0] if found else 0

    def between(self, start: float, end: float) -> "RecordRange":
        """Returns another range of the same record."""
        return RecordRange(self._db, self._name, start, end)

    @property
    def is_known(self) -> bool:
        return bool(self._id)

    @cached_property
    def blocks(self) -> list[StoredBlock]:
        query = """
        SELECT id, start, end FROM (
            SELECT id, start, end FROM blocks UNION ALL SELECT NULL, min(start), max(end) FROM recent
        ) WHERE end > ? AND start < ? ORDER BY start
        """
        return [StoredBlock(*row) for row in self._db.execute(query, (self.start, self.end))] if self._id else []

    @cached_property
    def watched(self) -> list[Interval]:
        """The times whose shortages and marks are kept, even if their blocks are not."""
        (kept_from,) = self._db.execute("SELECT kept_from FROM progress").fetchone()
        return observed_intervals(self._db, self._id, max(self.start, kept_from), self.end)

    @cached_property
    def dropped_until(self) -> float | None:
        """Where the blocks begin, if earlier ones of this range were dropped for room."""
        (blocks_from,) = self._db.execute("SELECT blocks_from FROM progress").fetchone()
        return blocks_from if self.watched and self.watched[0][0] < blocks_from else None

    @cached_property
    def spans(self) -> list[Span]:
        """The times that were observed, and whose blocks are still kept."""
        start = max(self.start, self.blocks[0].start) if self.blocks else self.end
        rows = self._db.execute(_SPANS, (self._id, self.end, start))
        return [
            Span(self._name, *inside, slots, key)
            for since, until, slots, key in rows
            for inside in overlaps([(since, until)], start, self.end)
        ]

    @cached_property
    def observed(self) -> list[Interval]:
        return [(span.start, span.end or span.start) for span in self.spans]

    def samples(self, block: StoredBlock) -> list[Sample]:
        return self._recent.samples if block.id is None else unpack_rows(self._column("samples", block.id), Sample)

    def stretches(self, block: StoredBlock) -> Iterator[Stretch]:
        return stretches(self.samples(block), overlaps(self.observed, block.start, block.end))

    def events(self, block: StoredBlock) -> list[ServerEvent]:
        if block.id is None:
            return self._recent.events
        return unpack_rows(self._column("happenings", block.id), ServerEvent)

    def decisions(self, block: StoredBlock) -> list[Decided]:
        return self._recent.decisions if block.id is None else unpack_rows(self._column("decisions", block.id), Decided)

    def summary(self, block: StoredBlock) -> BlockSummary | None:
        packed = None if block.id is None else self._column("summary", block.id)
        return decode_summary(packed) if packed else None

    def minutes(self, block: StoredBlock) -> list[BlockSummary]:
        """Returns a summary of each minute. Only a block in which much has happened has any."""
        return [] if block.id is None else unpack_minutes(self._column("minutes", block.id))

    def block_waits(self, block: StoredBlock) -> BlockWaits | None:
        """Returns None if no demand was reported in it."""
        if block.id is None:
            return block_waits(self._recent.events)
        return unpack_waits(self._column("minutes", block.id))

    def waits(self) -> tuple[Waits, bool]:
        """Returns the waits that ended in the range, and whether any of them is derived."""
        parts = []
        for block in self.blocks:
            part = self.block_waits(block)
            if part and not self.contains(block):
                part = block_waits(self.events_in_range(block))
            if part:
                parts.append(part)
        served = (bucket for part in parts for bucket in part.served)
        gave_up = (bucket for part in parts for bucket in part.gave_up)
        return Waits.of(served, gave_up), any(part.derived for part in parts)

    def contains(self, block: StoredBlock) -> bool:
        return self.start < block.start and block.end <= self.end

    def events_in_range(self, block: StoredBlock) -> list[ServerEvent]:
        return [event for event in self.events(block) if self.start * 1000 <= event.millisecond <= self.end * 1000]

    def shortages(self) -> Iterator[tuple[float, float, dict[str, Any]]]:
        """Yields each with its start and its end, the latest first."""
        query = (
            "SELECT start, end, json FROM shortages WHERE autoscaler = ? AND start <= ? AND end >= ? ORDER BY 1 DESC"
        )
        for start, end, text in self._db.execute(query, (self._id, self.end, self.start)):
            yield start, end, _decode_json(text)

    def marks(self, limit: int) -> list[tuple[float, str, str]]:
        """Returns the time, the kind and the text of the latest marks, oldest first."""
        query = "SELECT at, kind, text FROM marks WHERE autoscaler = ? AND at BETWEEN ? AND ? ORDER BY at DESC LIMIT ?"
        return self._db.execute(query, (self._id, self.start, self.end, limit)).fetchall()[::-1]

    def mark_before(self, *kinds: str) -> tuple[float, str, str] | None:
        """Returns the last mark of one of these kinds from before the range."""
        query = "SELECT at, kind, text FROM marks WHERE autoscaler = ? AND at < ? ORDER BY at DESC"
        return next((row for row in self._db.execute(query, (self._id, self.start)) if row[1] in kinds), None)

    def _column(self, column: str, block: int) -> bytes | None:
        found = self._db.execute(f"SELECT {column} FROM pieces WHERE id = ?", (block << 32 | self._id,)).fetchone()
        return found[0] if found else None

    @cached_property
    def _recent(self) -> Piece:
        batches = (unpack_batch(packed) for (packed,) in self._db.execute("SELECT pieces FROM recent ORDER BY id"))
        return join_pieces(batch[self._name] for batch in batches if self._name in batch)
