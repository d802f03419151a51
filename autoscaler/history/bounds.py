"""Keeps the record within its age and size. Blocks go first, since shortages take little room and matter most."""

import sqlite3

KEEP_SECONDS = 14 * 86_400
# Once spans, shortages and marks leave the blocks only a third of the room, the oldest of them go too, in these steps.
_STEP_SECONDS = 3600
_MIB = 1 << 20


def max_block_bytes(max_bytes: int) -> int:
    """Returns the size at which a block ends early. It is sorted in memory, and needs room in the file meanwhile."""
    return min(max_bytes // 16, 2 * _MIB)


def trim(db: sqlite3.Connection, now: float, max_bytes: int) -> None:
    """Makes room for the next batch. Each step is a transaction of its own, so that the journal stays small."""
    _drop_expired(db, now - KEEP_SECONDS)
    page_bytes = _pragma(db, "page_size")
    room = max_bytes - 4 * max_block_bytes(max_bytes)
    while True:
        used = (_pragma(db, "page_count") - _pragma(db, "freelist_count")) * page_bytes
        if used <= room or not _drop_oldest(db, used, now):
            break
    _limit_file(db, max_bytes // page_bytes, step=_MIB // page_bytes)


def _drop_expired(db: sqlite3.Connection, expiry: float) -> None:
    while _drop_oldest_block(db, ended_by=expiry):
        pass
    (kept_from,) = db.execute("SELECT kept_from FROM progress").fetchone()
    if kept_from < expiry - _STEP_SECONDS:
        _forget_until(db, expiry)


def _drop_oldest(db: sqlite3.Connection, used_bytes: int, now: float) -> bool:
    """Frees some room. Returns whether there was anything to drop."""
    (in_blocks,) = db.execute("SELECT total(bytes) FROM blocks").fetchone()
    if in_blocks < used_bytes / 3 and _forget_oldest(db):
        return True
    return _drop_oldest_block(db, ended_by=now)


def _limit_file(db: sqlite3.Connection, max_pages: int, step: int) -> None:
    """Sets the file's limit. If that has been lowered, free pages first go back to the disk, `step` at a time."""
    while _pragma(db, "page_count") > max_pages and _pragma(db, "freelist_count"):
        pages = _pragma(db, "page_count")
        db.executescript(f"PRAGMA incremental_vacuum({step})")
        if pages == _pragma(db, "page_count"):  # Someone has turned auto_vacuum off.
            break
    db.execute(f"PRAGMA max_page_count = {max_pages}")


def _pragma(db: sqlite3.Connection, name: str) -> int:
    return int(db.execute(f"PRAGMA {name}").fetchone()[0])


def _drop_oldest_block(db: sqlite3.Connection, ended_by: float) -> bool:
    block, end = db.execute("SELECT id, end FROM blocks ORDER BY start LIMIT 1").fetchone() or (None, 0)
    if block is None or end > ended_by:
        return False
    with db:
        delete_block(db, block)
        db.execute("UPDATE progress SET blocks_from = max(blocks_from, ?)", (end,))
    return True


def delete_block(db: sqlite3.Connection, block: int) -> None:
    db.execute("DELETE FROM pieces WHERE id >= ? AND id < ?", (block << 32, (block + 1) << 32))
    db.execute("DELETE FROM blocks WHERE id = ?", (block,))


def _forget_oldest(db: sqlite3.Connection) -> bool:
    """Forgets a step of the time whose blocks have gone already. Returns whether there was any."""
    kept_from, blocks_from = db.execute("SELECT kept_from, blocks_from FROM progress").fetchone()
    if kept_from >= blocks_from:
        return False
    _forget_until(db, min(blocks_from, kept_from + _STEP_SECONDS))
    return True


def _forget_until(db: sqlite3.Connection, end: float) -> None:
    everyone = "autoscaler IN (SELECT id FROM autoscalers)"  # This lets SQLite use the index.
    tables = "spans", "shortages", "marks"
    unused = (f"NOT EXISTS (SELECT 1 FROM {table} WHERE autoscaler = autoscalers.id)" for table in tables)
    with db:
        db.execute(f"DELETE FROM shortages WHERE {everyone} AND start <= ?1 AND end <= ?1", (end,))
        db.execute(f"DELETE FROM marks WHERE {everyone} AND at <= ?", (end,))
        db.execute(f"DELETE FROM spans WHERE {everyone} AND start <= ?1 AND end <= ?1", (end,))
        db.execute(f"DELETE FROM autoscalers WHERE {' AND '.join(unused)}")
        db.execute("UPDATE progress SET kept_from = ?", (end,))
