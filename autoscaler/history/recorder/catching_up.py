"""Puts into the record the waits that ended while no controller ran.

The checkpoint in status says what had been counted at some time, but the record may go on beyond that, by the last
controller's own account or by a peer's. So what the record has since then is taken off first.
"""

import asyncio
import sqlite3
from collections.abc import Callable
from contextlib import suppress

from autoscaler.history.database import Unavailable
from autoscaler.history.entries import WaitSource
from autoscaler.history.journal import BATCH_SECONDS, Journal
from autoscaler.history.reading import RecordRange
from autoscaler.history.recorder.target_recorder import TargetRecorder
from policies.shortages.line import EndedWaits
from policies.shortages.waits import Waits

# By then, every FleetDemand has been read.
_MAX_SECONDS = 600.0


class CatchingUp:
    def __init__(self, journal: Journal, clock: Callable[[], float]) -> None:
        self._journal = journal
        self._clock = clock
        # For each recorder that went on from a checkpoint: the time of that, and until when more may turn up.
        self._pending: dict[TargetRecorder, tuple[float, float]] = {}
        self._has_work = asyncio.Event()

    def add(self, recorder: TargetRecorder, counted_at: float) -> None:
        self._pending[recorder] = (counted_at, self._clock() + _MAX_SECONDS)
        self._has_work.set()

    def drop(self, recorder: TargetRecorder) -> None:
        self._pending.pop(recorder, None)

    async def run(self) -> None:
        while await self._has_work.wait():
            await asyncio.sleep(BATCH_SECONDS)
            if self._journal.is_paused:  # The peers' records are still being copied.
                continue
            for recorder, (counted_at, until) in list(self._pending.items()):
                with suppress(Unavailable):
                    await self._catch_up(recorder, counted_at)
                if self._clock() > until:
                    self.drop(recorder)
            if not self._pending:
                self._has_work.clear()

    async def _catch_up(self, recorder: TargetRecorder, counted_at: float) -> None:
        line = recorder.tracker.line
        if line is None or not line.earlier:
            return
        now = self._clock()
        earlier = line.earlier
        since_checkpoint = earlier + line.waits

        def read(db: sqlite3.Connection) -> Waits | None:
            (written_until,) = db.execute("SELECT written_until FROM progress").fetchone()
            if written_until < now:  # It lacks some of what this process has counted.
                return None
            # The events of the checkpoint's own millisecond are in it.
            return RecordRange(db, str(recorder.key), counted_at + 0.0005, now).waits()[0]

        await self._journal.catch_up(wholly=True)
        recorded = await self._journal.store.read(read)
        if recorded is None:
            return
        line.earlier -= earlier
        missing = since_checkpoint - recorded
        missing -= missing - earlier  # What this process itself failed to write did not end in the gap.
        if missing:
            now = self._clock()
            line.note_count(now)
            recorder.add_waits(missing, WaitSource.CAUGHT_UP, now)
            recorder.tracker.add_waits(EndedWaits(now, now, missing, derived=False))
