"""Makes 14 days of record from one block that a controller has recorded, since 240 million events take too long.

The two fleets that are read get true rows for each time. The others get copies, which only fill the file.
"""

import time
from contextlib import closing
from itertools import cycle

import msgspec

from autoscaler.history.database import open_database
from autoscaler.history.entries import Decided, Piece
from autoscaler.history.journal import BLOCK_SECONDS
from autoscaler.history.reading import RecordRange
from autoscaler.history.writing import columns_of
from crds.conditions import to_timestamp
from crds.fields.shortage import Shortage

DAYS = 14
# The second has the events of a hundred others too, a decision every 5 s and a shortage in each block.
USUAL, BUSY = "fleet-0", "fleet-1"
_LENGTH = int(BLOCK_SECONDS)
_EXPLANATION = (
    "Nothing free for 94 s, about 8 requests turned away. It was at its maximum of 70; 78 would have served them."
)


def _piece(db, names, decision_seconds):
    """Returns the first block of these fleets as one, and its start."""
    records = [RecordRange(db, f"default/{name}", 0, time.time()) for name in names]
    block = records[0].blocks[0]
    samples = {each.second: each for record in records for each in record.samples(block)}
    seconds = range(int(block.start), int(block.end), decision_seconds)
    decisions = [
        Decided(second, size, size + 1, True, f"{size - 4} Allocated + a buffer of 5 = {size + 1}.")
        for second, size in zip(seconds, cycle(range(60, 77)), strict=False)
    ]
    happenings = sorted(each for record in records for each in record.events(block))
    return Piece(sorted(samples.values()), happenings, decisions), int(block.start)


def _moved(piece, seconds):
    samples, decisions = ([each._replace(second=each.second + seconds) for each in rows] for rows in piece[::2])
    happenings = [each._make((each.millisecond + 1000 * seconds, *each[1:])) for each in piece[1]]
    return Piece(samples, happenings, decisions)


def _shortage(start):
    times = {"start": to_timestamp(start), "end": to_timestamp(start + 94)}
    shortage = Shortage(**times, seconds=94, estimatedMisses=8, cause="AtMaximum", explanation=_EXPLANATION)
    return start, start + 94, msgspec.json.encode(shortage.model_dump())


def build_fortnight(recorded, file):
    with closing(open_database(recorded)) as source, closing(open_database(file)) as db, db:
        ids = dict(source.execute("SELECT name, id FROM autoscalers"))
        rows = {key & 0xFFFFFFFF: row for key, *row in source.execute("SELECT * FROM pieces WHERE id < 2 << 32")}
        read = {
            ids[f"default/{USUAL}"]: _piece(source, [USUAL], 60),
            ids[f"default/{BUSY}"]: _piece(source, [f"fleet-{number}" for number in range(1, 101)], 5),
        }
        end = int(time.time())
        first = end - DAYS * 86_400
        db.executemany("INSERT INTO autoscalers (name, id) VALUES (?, ?)", ids.items())
        db.execute("INSERT INTO spans SELECT id, ?, ?, 10, 'players' FROM autoscalers", (first, end))
        db.execute("UPDATE progress SET written_until = ?, kept_from = ?", (end, first))
        for block, start in enumerate(range(first, end, _LENGTH), 1):
            for key, (piece, origin) in read.items():
                moved = _moved(msgspec.structs.astuple(piece), start - origin)
                rows[key] = columns_of(moved, [(start, start + _LENGTH)])
            size = sum(len(each) for row in rows.values() for each in row if each)
            db.execute("INSERT INTO blocks VALUES (?, ?, ?, ?)", (block, start, start + _LENGTH, size))
            db.executemany("INSERT INTO pieces VALUES (?, ?, ?, ?, ?, ?)", ((block << 32 | k, *rows[k]) for k in rows))
            # Every fleet runs out once a day.
            short = ids.values() if block % 144 == 0 else [ids[f"default/{BUSY}"]]
            shortage = _shortage(start)
            db.executemany("INSERT INTO shortages VALUES (?, ?, ?, ?)", ((key, *shortage) for key in short))
