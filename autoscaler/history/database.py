"""Opens the record's SQLite file, and sets aside one that this version can't use."""

import sqlite3
from itertools import count
from pathlib import Path

FORMAT_VERSION = 1
# This marks the file as ours. It spells "fscl".
APPLICATION_ID = 0x6673636C

# A batch is appended to `recent` whole. At the end of a block, those are sorted into a row for each autoscaler.
_SCHEMA = f"""
PRAGMA auto_vacuum = INCREMENTAL;
BEGIN;
CREATE TABLE autoscalers (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE);
CREATE TABLE recent (id INTEGER PRIMARY KEY, start REAL NOT NULL, end REAL NOT NULL, pieces BLOB NOT NULL);
CREATE TABLE blocks (id INTEGER PRIMARY KEY, start REAL NOT NULL, end REAL NOT NULL);
-- The id is the block's, shifted left by 32 bits, plus the autoscaler's.
CREATE TABLE pieces (id INTEGER PRIMARY KEY, summary BLOB, samples BLOB, decisions BLOB, happenings BLOB);
CREATE TABLE spans (
    autoscaler INTEGER, start REAL, end REAL, slots INTEGER NOT NULL, key TEXT NOT NULL, PRIMARY KEY (autoscaler, start)
) WITHOUT ROWID;
CREATE TABLE shortages (
    autoscaler INTEGER, start REAL, end REAL NOT NULL, json BLOB NOT NULL, PRIMARY KEY (autoscaler, start)
) WITHOUT ROWID;
CREATE TABLE marks (autoscaler INTEGER NOT NULL, at REAL NOT NULL, kind TEXT NOT NULL, text TEXT NOT NULL);
CREATE INDEX marks_by_autoscaler ON marks (autoscaler, at);
-- Its one row has the end of the last batch. A span with no end was observed until then.
CREATE TABLE progress (written_until REAL NOT NULL);
INSERT INTO progress VALUES (0);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Unusable(Exception):
    """The file must be set aside. `kind` goes into its new name."""

    def __init__(self, kind: str, why: str) -> None:
        super().__init__(why)
        self.kind = kind


def is_corrupt(error: sqlite3.Error) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def open_database(path: Path | None) -> sqlite3.Connection:
    """Opens the file, or a database in memory, for this process alone. Raises Unusable and sqlite3.Error."""
    db = sqlite3.connect(path.absolute() if path else ":memory:", timeout=0, check_same_thread=False)
    try:
        db.execute("PRAGMA locking_mode = EXCLUSIVE")
        owner, version = (db.execute(f"PRAGMA {each}").fetchone()[0] for each in ("application_id", "user_version"))
        if not (owner or version or db.execute("SELECT 1 FROM sqlite_master").fetchone()):
            db.executescript(_SCHEMA)
        elif owner != APPLICATION_ID:
            raise Unusable("foreign", "it is another program's database")
        elif version > FORMAT_VERSION:
            raise Unusable("newer", f"it has format {version}, and this version reads up to {FORMAT_VERSION}")
        # A container may have no other place for temporary files, and a full disk no room for a large journal.
        db.executescript("PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 1048576; BEGIN EXCLUSIVE; COMMIT")
    except BaseException as error:
        db.close()
        if isinstance(error, sqlite3.Error) and is_corrupt(error):
            raise Unusable("corrupt", f"it is corrupt ({error})") from None
        raise
    return db


def set_aside(path: Path, kind: str) -> Path:
    """Renames the file and its journals, to a name that is not taken. Returns that name."""
    aside = next(each for number in count(1) if not (each := Path(f"{path}.{kind}-{number}")).exists())
    for suffix in ("-journal", "-wal", "-shm", ""):
        if (part := Path(f"{path}{suffix}")).exists():
            part.rename(f"{aside}{suffix}")
    return aside
