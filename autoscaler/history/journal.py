"""Gathers entries on the event loop, and hands them to the store in batches."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from autoscaler.history.entries import JournalBatch, Piece
from autoscaler.history.store import Store

# A kill loses up to this much.
BATCH_SECONDS = 5.0
BLOCK_SECONDS = 600.0
# What has waited for the disk for this long is dropped, so that it can't fill the memory.
_MAX_WAIT_SECONDS = 20.0
# A reader does without entries that are younger than this, and waits at most so long for the others.
_FRESH_SECONDS = 0.5
_TIMEOUT_SECONDS = 2.0


class Journal:
    """Holds the batch that is being gathered.

    `before_write` may add to a batch that is about to go. `on_block` has to sample every autoscaler, as a new block
    begins. `on_loss` has to do so too, and to begin every span again, as entries were dropped.
    """

    def __init__(
        self,
        store: Store,
        clock: Callable[[], float],
        *,
        before_write: Callable[[], object],
        on_block: Callable[[], object],
        on_loss: Callable[[], object],
    ) -> None:
        self.store = store
        self._clock = clock
        self._before_write = before_write
        self._on_block = on_block
        self._on_loss = on_loss
        self.batch = JournalBatch(clock(), 0.0)
        self._block_start = self.batch.start
        self._writing: asyncio.Task[None] | None = None
        self._is_paused = False

    @property
    def is_paused(self) -> bool:
        return self._is_paused

    def piece(self, autoscaler: str) -> Piece:
        pieces = self.batch.pieces
        return pieces.get(autoscaler) or pieces.setdefault(autoscaler, Piece())

    def pause(self) -> None:
        """Writes nothing more, so that the record does not claim a time that a peer has seen better."""
        self._is_paused = True

    def resume(self) -> float:
        """Keeps only the decisions of the pause, which no peer has. Returns the time at which the record goes on."""
        self._is_paused = False
        gathered = self.batch.pieces
        self._begin_anew()
        for autoscaler, piece in gathered.items():
            self.piece(autoscaler).decisions += piece.decisions
        start = self.batch.start
        self._start_write()
        return start

    async def run(self) -> None:
        while True:
            if not self._is_paused:
                self._start_write()  # The first comes at once, so that a file that can't be used is reported.
            await asyncio.sleep(BATCH_SECONDS)

    async def catch_up(self, *, wholly: bool = False) -> None:
        """Writes what has been gathered, for a reader or at the end. It does not wait long for a slow disk."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                if self._writing:
                    await asyncio.shield(self._writing)
                if not self._is_paused and (wholly or self._clock() - self.batch.start > _FRESH_SECONDS):
                    await asyncio.shield(self._start_write())

    def _start_write(self) -> "asyncio.Task[None]":
        now = self._clock()
        if self._writing and not self._writing.done():
            if abs(now - self.batch.start) > _MAX_WAIT_SECONDS:
                self.store.note_failure("its disk does not answer")
                self._begin_anew()
            return self._writing
        self._before_write()
        batch = self.batch
        batch.end = now
        batch.ends_block = self.store.is_block_full or now - self._block_start >= BLOCK_SECONDS
        self.batch = JournalBatch(now, 0.0, follows=True)
        if batch.ends_block:
            self._block_start = now
            self._on_block()
        self._writing = asyncio.create_task(self._write(batch))
        return self._writing

    async def _write(self, batch: JournalBatch) -> None:
        if not await self.store.write(batch):
            self._begin_anew()

    def _begin_anew(self) -> None:
        """Drops what has been gathered. With the next batch, the store ends every span at the last that it wrote."""
        self.batch = JournalBatch(self._clock(), 0.0)
        self._block_start = self.batch.start
        self._on_loss()
