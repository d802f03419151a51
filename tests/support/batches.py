"""Writes made-up batches to a store, and reads them back. As a program, it writes to a file until it is killed."""

import asyncio
import sys
from itertools import count
from pathlib import Path
from random import Random

import msgspec

from autoscaler.history import queries
from autoscaler.history.entries import (
    ChangeMark,
    Decided,
    JournalBatch,
    Kind,
    Piece,
    Sample,
    ServerEvent,
    Shortages,
    Span,
)
from autoscaler.history.reading import RecordRange
from autoscaler.history.store import Store
from crds.conditions import to_timestamp
from tests.support.virtual_time import START

NAME = "ns/scaler"


def batch(number, *, seconds=5, requests=3, follows=None, ends_block=False, words=10):
    """Returns one of a row of batches from START on. Each has requests, a decision, a mark and a shortage."""
    start, chance = START + number * seconds, Random(number)
    follows = number > 0 if follows is None else follows
    times = sorted(chance.randrange(1000 * seconds) for _ in range(requests))
    piece = Piece(
        [Sample(int(start), 10, 4, 5, 1, 0, 2, 10, 4, 5, 5)],
        [ServerEvent(int(1000 * start) + each, Kind.JOINED.value, 1, chance.randrange(1 << 16)) for each in times],
        [Decided(int(start), number, number + 1, True, "Because.")],
    )
    shortage = {"start": to_timestamp(start), "end": to_timestamp(start + 1), "seconds": 1, "estimatedMisses": 2}
    shortage |= {"cause": "Surge", "explanation": "word " * words}
    return JournalBatch(
        start,
        start + seconds,
        {NAME: piece},
        [] if follows else [Span(NAME, start, None, 1, "")],
        [ChangeMark(NAME, start, "Spec", f"Change {number}.")],
        [Shortages(NAME, start, [(start, start + 1, msgspec.json.encode(shortage))])],
        ends_block=ends_block,
        follows=follows,
    )


def ask(store, query, start=START, end=START + 400 * 86_400):
    return store.read(lambda db: query(RecordRange(db, NAME, start, end)))


async def decided(store):
    """Returns the numbers of the batches whose decisions are kept."""
    return await ask(store, lambda record: [e.current for block in record.blocks for e in record.decisions(block)])


def story(store, start=START, end=START + 400 * 86_400):
    return ask(store, lambda record: queries.history(record, end), start, end)


async def _write_for_ever(path, first):
    store = Store(path)
    for number in count(first):
        assert await store.write(batch(number, requests=300, follows=number > first, ends_block=number % 3 == 2))
        print(number, flush=True)


if __name__ == "__main__":
    asyncio.run(_write_for_ever(Path(sys.argv[1]), int(sys.argv[2])))
