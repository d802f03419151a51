"""Each autoscaler's sync tick."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.asyncio import AsyncIOScheduler

from autoscaler.kube.resources import ObjectKey


class Ticks:
    """A tick stays due until it is taken, so one that falls in an outage is not lost."""

    def __init__(
        self, wake: Callable[[ObjectKey], object], on_time: Callable[[ObjectKey], object] = lambda _: None
    ) -> None:
        """`wake` is called whenever a tick is made due, and `on_time` when that is by the clock."""
        self._wake = wake
        self._on_time = on_time
        self._due: set[ObjectKey] = set()
        self._scheduler = AsyncIOScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})

    @contextmanager
    def running(self) -> Iterator[None]:
        self._scheduler.start()
        try:
            yield
        finally:
            self._scheduler.shutdown(wait=False)

    def restart(self, key: ObjectKey, seconds: int) -> None:
        """Tick now, and every `seconds` from now."""
        self.stop(key)
        self._scheduler.add_job(self._tick, "interval", (key,), id=str(key), seconds=seconds)
        self.make_due(key)

    def make_due(self, key: ObjectKey) -> None:
        self.keep_due(key)
        self._wake(key)

    def keep_due(self, key: ObjectKey) -> None:
        self._due.add(key)

    def also_at(self, key: ObjectKey, moment: float) -> None:
        """One tick out of turn, in place of any such that is still to come."""
        run_date = datetime.fromtimestamp(moment, UTC)
        self._scheduler.add_job(self._tick, "date", (key,), id=f"{key} edge", run_date=run_date, replace_existing=True)

    def stop(self, key: ObjectKey) -> None:
        self._due.discard(key)
        for job in (str(key), f"{key} edge"):
            with suppress(JobLookupError):
                self._scheduler.remove_job(job)

    @contextmanager
    def take(self, key: ObjectKey) -> Iterator[bool]:
        """Whether a tick is due. If the block raises, it still is."""
        due = key in self._due
        self._due.discard(key)
        try:
            yield due
        except BaseException:
            if due:
                self._due.add(key)
            raise

    async def _tick(self, key: ObjectKey) -> None:
        """A coroutine, because APScheduler would run a plain function on another thread."""
        self._on_time(key)
        self.make_due(key)
