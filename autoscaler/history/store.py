"""Runs the record's database in a thread, so that a slow, full or broken disk costs history and nothing else."""

import asyncio
import logging
import sqlite3
import time
import zlib
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from math import inf
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

import msgspec

from autoscaler.history.bounds import KEEP_SECONDS
from autoscaler.history.database import (
    IN_USE,
    Unavailable,
    Unusable,
    code_of,
    corrupt,
    is_corrupt,
    open_database,
    set_aside,
)
from autoscaler.history.entries import JournalBatch
from autoscaler.history.writing import write_batch
from crds.conditions import to_timestamp
from webhooks.client.threads import in_own_thread

log = logging.getLogger(__name__)
T = TypeVar("T")
FILE_MIB = 512
MEMORY_MIB = 12
# A reader may take so long, with its wait for the database. It is less than the commands wait for an answer.
READ_SECONDS = 8.0
_CLOSE_SECONDS = 1.0
# A read checks its deadline after so many of SQLite's instructions, which is about ten blocks.
_STEPS_BETWEEN_CHECKS = 200


class Store:
    """Keeps the record in the file at `path`, or without one in memory. `off_loop` runs blocking work."""

    def __init__(
        self,
        path: Path | None = None,
        max_mib: int | None = None,
        off_loop: Callable[[Callable[[], Any]], Awaitable[Any]] = in_own_thread,
    ) -> None:
        self._off_loop = off_loop
        self._path = path
        default_mib = FILE_MIB if path else MEMORY_MIB
        self._max_bytes = (max_mib or default_mib) << 20
        self._db: sqlite3.Connection | None = None
        self._inode = 0
        self._lock = Lock()
        self._locked_at = inf
        # Why the last write failed, if it did.
        self.failure = ""
        # What became of the last file that could not be used, and until when that is worth telling.
        self._set_aside = ""
        self._set_aside_until = -inf
        self.lost_batches = 0
        self.files_set_aside = 0
        self.is_block_full = False
        # More for a reader to know, by subject.
        self.remarks: dict[str, str] = {}

    @property
    def notes(self) -> list[str]:
        """What a reader should know of the record's state."""
        set_aside = self._set_aside if time.monotonic() < self._set_aside_until else ""
        return [note for note in (self.failure, set_aside, *self.remarks.values()) if note]

    async def write(self, batch: JournalBatch) -> bool:
        """Writes a batch, and returns whether that worked."""
        try:
            self.is_block_full = await self._off_loop(partial(self._use, partial(self._write, batch)))
        except Unavailable as error:
            self.note_failure(str(error))
            return False
        if self.failure:
            log.info("History is being recorded again")
            self.failure = ""
        return True

    async def change(self, work: Callable[[sqlite3.Connection, int], object]) -> None:
        """Runs `work` with the database, and the most bytes that it may take. Raises Unavailable."""
        await self._off_loop(partial(self._use, lambda: work(self._for_writing(), self._max_bytes)))

    def note_failure(self, why: str) -> None:
        self.lost_batches += 1
        failure = f"History is not being recorded: {why}. Scaling is not affected."
        if failure != self.failure:
            log.warning("%s", failure)
            self.failure = failure

    async def read(self, query: Callable[[sqlite3.Connection], T]) -> T:
        """Runs a query, for at most READ_SECONDS. Raises Unavailable."""
        deadline = time.monotonic() + READ_SECONDS
        if self._locked_at < time.monotonic() - READ_SECONDS:
            raise Unavailable("its disk does not answer")
        work = partial(self._use, partial(self._read, query, deadline), READ_SECONDS)
        try:
            answer: T = await asyncio.wait_for(self._off_loop(work), READ_SECONDS)
        except TimeoutError:
            raise Unavailable(_too_slow()) from None
        return answer

    async def close(self) -> None:
        """Frees the file for the next process, unless its disk hangs."""
        with suppress(TimeoutError, Unavailable):
            await asyncio.wait_for(self._off_loop(partial(self._use, self._close, _CLOSE_SECONDS)), _CLOSE_SECONDS)

    # The rest runs in a thread.

    def _write(self, batch: JournalBatch) -> bool:
        return write_batch(self._for_writing(), batch, self._max_bytes)

    def _for_writing(self) -> sqlite3.Connection:
        if self._path and self._db and not (self._path.exists() and self._path.stat().st_ino == self._inode):
            self._close()  # Someone has deleted it, and what we wrote would be lost at the next start.
        return self._db or self._open()

    def _read(self, query: Callable[[sqlite3.Connection], T], deadline: float) -> T:
        db = self._db or self._open()
        # A reader that has given up must not keep the writer waiting.
        db.set_progress_handler(lambda: time.monotonic() > deadline, _STEPS_BETWEEN_CHECKS)
        try:
            return query(db)
        finally:
            db.set_progress_handler(None, 0)

    def _use(self, work: Callable[[], T], timeout: float = -1) -> T:
        """Does one piece of work at a time, and turns every failure into Unavailable."""
        if not self._lock.acquire(timeout=timeout):
            raise Unavailable(_too_slow())
        self._locked_at = time.monotonic()
        try:
            return self._setting_aside(work)
        except Unavailable:
            raise
        except sqlite3.Error as error:
            raise Unavailable(self._in_words(error)) from None
        except OSError as error:
            raise Unavailable(f"its file can't be used ({error.strerror})") from None
        except Exception as error:  # Not even a fault of ours may stop the controller.
            log.exception("Can't use the history file")
            raise Unavailable(f"it met a {type(error).__name__}, which the controller's log has") from None
        finally:
            self._locked_at = inf
            self._lock.release()

    def _setting_aside(self, work: Callable[[], T]) -> T:
        try:
            return work()
        except Unusable as error:
            self._replace(error)
        except (zlib.error, msgspec.DecodeError, sqlite3.Error) as error:
            if isinstance(error, sqlite3.Error) and not is_corrupt(error):
                raise
            self._replace(corrupt(error))
        raise Unavailable("its file has just been set aside")

    def _open(self) -> sqlite3.Connection:
        self._path = self._path and self._path.resolve()  # SQLite keeps the journal beside a link's target.
        try:
            db = open_database(self._path)
        except Unusable as error:
            self._replace(error)
            db = open_database(self._path)
        self._db = db
        self._inode = self._path.stat().st_ino if self._path else 0
        return db

    def _close(self) -> None:
        if self._db:
            self._db.close()
            self._db = None

    def _replace(self, error: Unusable) -> None:
        self._close()
        try:
            fate = f"set aside as {set_aside(self._path, error.kind).name}" if self._path else "dropped"
        except OSError as refusal:
            raise Unavailable(f"its file can't be used, since {error}, nor renamed: {refusal.strerror}") from None
        self.files_set_aside += 1
        self._set_aside = f"At {to_timestamp(time.time())} the record was {fate}, since {error}. A new one was begun."
        self._set_aside_until = time.monotonic() + KEEP_SECONDS
        log.warning("%s", self._set_aside)

    def _in_words(self, error: sqlite3.Error) -> str:
        no_access = "its file can't be opened; check that the folder exists and may be written to"
        return {
            sqlite3.SQLITE_FULL: f"its disk is full, or one block does not fit in {self._max_bytes >> 20} MiB",
            sqlite3.SQLITE_BUSY: IN_USE,
            sqlite3.SQLITE_CANTOPEN: no_access,
            sqlite3.SQLITE_READONLY: no_access,
            sqlite3.SQLITE_IOERR: "its disk fails, or refuses writes",
            sqlite3.SQLITE_INTERRUPT: _too_slow(),
        }.get(code_of(error), str(error))


def _too_slow() -> str:
    return f"it has not answered in {READ_SECONDS:g} s"
