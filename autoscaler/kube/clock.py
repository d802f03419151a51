"""Gives the controllers the time and alarms. A test substitutes its own `Clock`, and an event loop in virtual time."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime

from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.asyncio import AsyncIOScheduler


def monotonic() -> float:
    """Returns the event loop's time, which is for measuring how long something takes."""
    return asyncio.get_running_loop().time()


class Clock:
    """Tells the time of day, and rings named alarms through APScheduler."""

    def __init__(self) -> None:
        self._scheduler = AsyncIOScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})

    def now(self) -> float:
        """Returns the seconds since 1970."""
        return time.time()

    @contextmanager
    def running(self) -> Iterator[None]:
        self._scheduler.start()
        try:
            yield
        finally:
            # The shutdown waits for its turn on the loop. It would cancel an alarm that began meanwhile, and log that.
            self._scheduler.pause()
            self._scheduler.shutdown(wait=False)

    def set_alarm(self, name: str, moment: float, ring: Callable[[], object]) -> None:
        """Calls `ring` at that moment, in place of any alarm of this name."""
        run_date = datetime.fromtimestamp(moment, UTC)
        self._scheduler.add_job(_ring, "date", (ring,), id=name, run_date=run_date, replace_existing=True)

    def clear_alarm(self, name: str) -> None:
        with suppress(JobLookupError):
            self._scheduler.remove_job(name)


async def _ring(ring: Callable[[], object]) -> None:
    """Calls `ring` on the event loop. APScheduler would run a plain function on another thread."""
    ring()
