"""Opens the record's SQLite file, and sets aside one that this version can't use."""

import fcntl
import sqlite3
import struct
from itertools import count
from pathlib import Path

from autoscaler.history.migration import migrate_database

FORMAT_VERSION = 1
# This marks the file as ours. It spells "fscl".
APPLICATION_ID = 0x6673636C

# A batch is appended to `recent` whole. At the end of a block, those are sorted into a row for each autoscaler.
_SCHEMA = f"""
PRAGMA page_size = 8192;
PRAGMA auto_vacuum = INCREMENTAL;
BEGIN;
CREATE TABLE autoscalers (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE);
CREATE TABLE recent (id INTEGER PRIMARY KEY, start REAL NOT NULL, end REAL NOT NULL, pieces BLOB NOT NULL);
CREATE TABLE blocks (id INTEGER PRIMARY KEY, start REAL NOT NULL, end REAL NOT NULL, bytes INTEGER NOT NULL);
-- The id is the block's, shifted left by 32 bits, plus the autoscaler's.
CREATE TABLE pieces (id INTEGER PRIMARY KEY, summary BLOB, minutes BLOB, samples BLOB, decisions BLOB, happenings BLOB);
CREATE TABLE spans (
    autoscaler INTEGER, start REAL, end REAL, slots INTEGER NOT NULL, key TEXT NOT NULL, PRIMARY KEY (autoscaler, start)
) WITHOUT ROWID;
CREATE TABLE shortages (
    autoscaler INTEGER, start REAL, end REAL NOT NULL, json BLOB NOT NULL, PRIMARY KEY (autoscaler, start)
) WITHOUT ROWID;
CREATE TABLE marks (autoscaler INTEGER NOT NULL, at REAL NOT NULL, kind TEXT NOT NULL, text TEXT NOT NULL);
CREATE INDEX marks_by_autoscaler ON marks (autoscaler, at);
-- It has one row. A span with no end was observed until the end of the last batch, which is `written_until`.
-- Blocks have been dropped up to `blocks_from`, and spans, shortages and marks up to `kept_from`.
CREATE TABLE progress (written_until REAL NOT NULL, blocks_from REAL NOT NULL, kept_from REAL NOT NULL);
INSERT INTO progress VALUES (0, 0, 0);
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
IN_USE = "another process has its file open; give each replica its own"
# The start of SQLite's file header: its magic words, the user version and the application id.
_HEADER = struct.Struct(">16s44xi4xi")
_MAGIC = b"SQLite format 3\0"
_PARTS = ("-journal", "-wal", "-shm", "")
_TABLES = "SELECT 1 FROM autoscalers, recent, blocks, pieces, spans, shortages, marks, progress LIMIT 0"


class Unavailable(Exception):
    """The record can't be read or written at present."""


class Unusable(Exception):
    """The file must be set aside. `kind` goes into its new name."""

    def __init__(self, kind: str, why: str) -> None:
        super().__init__(why)
        self.kind = kind


def corrupt(detail: object) -> Unusable:
    return Unusable("corrupt", f"it is corrupt ({detail})")


def code_of(error: sqlite3.Error) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def is_corrupt(error: sqlite3.Error) -> bool:
    return code_of(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def open_database(path: Path | None) -> sqlite3.Connection:
    """Opens the file, or a database in memory, for this process alone, and migrates it.

    Raises Unusable, Unavailable, OSError and sqlite3.Error.
    """
    if path and path.exists():
        _check_header(path)
    db = sqlite3.connect(path or ":memory:", timeout=0, check_same_thread=False)
    try:
        # A container may have no other place for temporary files, and a full disk no room for a large journal.
        db.executescript("PRAGMA locking_mode = EXCLUSIVE; PRAGMA temp_store = MEMORY; PRAGMA secure_delete = OFF")
        (owner,) = db.execute("PRAGMA application_id").fetchone()
        (version,) = db.execute("PRAGMA user_version").fetchone()
        if owner or version or db.execute("SELECT 1 FROM sqlite_master").fetchone():
            _check_format(owner, version)  # A journal may have held a later header.
        else:
            db.executescript(_SCHEMA)
        db.executescript("PRAGMA journal_size_limit = 1048576; BEGIN EXCLUSIVE; COMMIT")
        db.execute(_TABLES)
        migrate_database(db)
    except BaseException as error:
        db.close()
        if isinstance(error, sqlite3.Error) and (is_corrupt(error) or code_of(error) == sqlite3.SQLITE_ERROR):
            raise corrupt(error) from None
        raise
    return db


def _check_header(path: Path) -> None:
    """Refuses a file before SQLite opens it, since SQLite would merge or delete its journals."""
    if not path.is_file():
        raise Unavailable("--history names a folder or a device, not a file")
    with path.open("r+b") as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except (BlockingIOError, PermissionError):
            raise Unavailable(IN_USE) from None
        header = file.read(_HEADER.size)
    if header:
        magic, version, owner = _HEADER.unpack(header.ljust(_HEADER.size))
        if magic != _MAGIC or len(header) < _HEADER.size:
            raise corrupt("it is not a database")
        _check_format(owner, version)


def _check_format(owner: int, version: int) -> None:
    if owner != APPLICATION_ID:  # To rename it might break the program that it belongs to.
        raise Unavailable("its file is another program's database, which is left alone; give --history another")
    if version > FORMAT_VERSION:
        raise Unusable("newer", f"it has format {version}, and this version reads up to {FORMAT_VERSION}")


def set_aside(path: Path, kind: str) -> Path:
    """Renames the file and its journals, to a name that is not taken. Returns that name."""
    names = (f"{path}.{kind}-{number}" for number in count(1))
    aside = next(name for name in names if not any(Path(name + suffix).exists() for suffix in _PARTS))
    for suffix in _PARTS:
        part = Path(f"{path}{suffix}")
        if part.exists():
            part.rename(aside + suffix)
    return Path(aside)
