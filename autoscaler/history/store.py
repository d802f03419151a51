"""Runs the record's database in a thread, so that a slow, full or broken disk costs history and nothing else."""

import asyncio
import logging
import sqlite3
import zlib
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from threading import Lock
from typing import Any, TypeVar

import msgspec

from autoscaler.history.database import Unusable, is_corrupt, open_database, set_aside
from autoscaler.history.entries import Batch
from autoscaler.history.writing import write_batch
from webhooks.threads import in_own_thread

log = logging.getLogger(__name__)
T = TypeVar("T")
FILE_MIB, MEMORY_MIB = 512, 12
# So many readers may wait for the database, for so long.
_MOST_READERS, _READ_SECONDS = 8, 10.0


class Unavailable(Exception):
    """The record can't be read or written at present."""


class Store:
    """Keeps the record in the file at `path`, or without one in memory. `off_loop` runs blocking work."""

    def __init__(
        self,
        path: Path | None = None,
        most_mib: int | None = None,
        off_loop: Callable[[Callable[[], Any]], Awaitable[Any]] = in_own_thread,
    ) -> None:
        self._off_loop = off_loop
        self._path, self._most_bytes = path, (most_mib or (FILE_MIB if path else MEMORY_MIB)) << 20
        self._db: sqlite3.Connection | None = None
        self._lock, self._readers = Lock(), 0
        # Why the last write failed, if it did, and what became of a file that could not be used.
        self.failure = ""
        self._set_aside = ""
        self.lost_batches = 0
        # This rises whenever all that was written has been left behind.
        self.files_begun = 0

    @property
    def notes(self) -> list[str]:
        """What a reader should know of the record's state."""
        return [each for each in (self.failure, self._set_aside) if each]

    async def write(self, batch: Batch) -> bool:
        """Returns whether the batch was written."""
        try:
            await self._off_loop(partial(self._use, lambda db: write_batch(db, batch, self._most_bytes)))
        except Unavailable as error:
            self.note_failure(str(error))
            return False
        except Exception as error:  # Not even a fault of ours may stop the controller.
            log.exception("Can't write history")
            self.note_failure(repr(error))
            return False
        if self.failure:
            log.info("History is being recorded again")
            self.failure = ""
        return True

    def note_failure(self, why: str) -> None:
        self.lost_batches += 1
        if (failure := f"History is not being recorded: {why}. Scaling is not affected.") != self.failure:
            log.warning("%s", failure)
            self.failure = failure

    async def read(self, query: Callable[[sqlite3.Connection], T]) -> T:
        """Raises Unavailable."""
        if self._readers >= _MOST_READERS:
            raise Unavailable("too many are reading it")
        self._readers += 1
        reading: asyncio.Future[T] = asyncio.ensure_future(self._off_loop(partial(self._use, query)))
        reading.add_done_callback(self._read_ended)  # A reader that gives up has not freed its thread.
        try:
            return await asyncio.wait_for(asyncio.shield(reading), _READ_SECONDS)
        except TimeoutError:
            raise Unavailable(f"its disk has not answered in {_READ_SECONDS:g} s") from None

    def _read_ended(self, reading: "asyncio.Future[T]") -> None:
        self._readers -= 1
        if not reading.cancelled():
            reading.exception()

    def close(self) -> None:
        if self._lock.acquire(blocking=False):
            self._close()
            self._lock.release()

    def _use(self, work: Callable[[sqlite3.Connection], T]) -> T:
        with self._lock:
            try:
                return work(self._db or self._open())
            except (zlib.error, msgspec.DecodeError) as error:
                self._replace(Unusable("corrupt", f"it is corrupt ({error})"))
            except sqlite3.Error as error:
                if not is_corrupt(error):
                    raise Unavailable(self._in_words(error)) from None
                self._replace(Unusable("corrupt", f"it is corrupt ({error})"))
            raise Unavailable("its file has just been set aside")

    def _open(self) -> sqlite3.Connection:
        try:
            self._db = open_database(self._path)
        except Unusable as error:
            self._replace(error)
            self._db = open_database(self._path)
        return self._db

    def _close(self) -> None:
        if self._db:
            self._db.close()
            self._db = None

    def _replace(self, error: Unusable) -> None:
        self._close()
        self.files_begun += 1
        try:
            name = set_aside(self._path, error.kind).name if self._path else "nothing"
        except OSError as refusal:
            raise Unavailable(f"its file can't be used, since {error}, nor renamed: {refusal.strerror}") from None
        self._set_aside = f"The history file was set aside as {name}, since {error}. A new one was begun."
        log.warning("%s", self._set_aside)

    def _in_words(self, error: sqlite3.Error) -> str:
        return {
            sqlite3.SQLITE_FULL: f"its disk is full, or one block does not fit in {self._most_bytes >> 20} MiB",
            sqlite3.SQLITE_BUSY: "another process has its file open",
            sqlite3.SQLITE_CANTOPEN: "its file can't be opened; check that the folder exists and may be written to",
        }.get(getattr(error, "sqlite_errorcode", 0) & 0xFF, str(error))
