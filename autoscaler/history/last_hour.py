"""Tells what has happened to an autoscaler in the last hour, for the list of fleets and `fleetscale status`."""

import asyncio
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from math import inf

from autoscaler.history.answers import AutoscalerNow, Trouble
from autoscaler.history.database import Unavailable
from autoscaler.history.faults import RECENT_SECONDS, past_in_words
from autoscaler.history.store import Store
from autoscaler.kube.resources import ObjectKey
from autoscaler.reporting.conditions import Status
from crds.conditions import from_timestamp, to_timestamp
from crds.fields.fault import stored_faults
from crds.fields.shortage import Shortage
from policies.model.troubles import CRITICAL, WARNING
from policies.shortages.figures import weight, worst_first
from policies.wording import counted, lasted

# What this process sees is always up to date. The record only adds what earlier ones saw.
_READ_AGAIN_SECONDS = 30.0
_WAIT_SECONDS = 0.5
_MAX_FAULTS = 3
# The reason of the trouble that tells of a fault which has ended.
RECOVERED = "Recovered"
# This reads from each autoscaler's last shortage before the time on, so that it can use the index.
_SINCE = """
SELECT name, json FROM autoscalers CROSS JOIN shortages ON autoscaler = id
WHERE start >= coalesce((SELECT max(start) FROM shortages WHERE autoscaler = id AND start < ?1), ?1) AND end >= ?1
ORDER BY id, start
"""


class RecordedShortages:
    """Holds the last hour's shortages from the record, so that a slow disk does not hold up the list."""

    def __init__(self, store: Store, clock: Callable[[], float]) -> None:
        self._store = store
        self._clock = clock
        self._by_name: dict[str, list[Shortage]] = {}
        self._read_at = -inf
        self._reading: asyncio.Task[None] | None = None

    def of(self, key: ObjectKey) -> list[Shortage]:
        return self._by_name.get(str(key), [])

    async def refresh(self) -> None:
        now = self._clock()
        if abs(now - self._read_at) >= _READ_AGAIN_SECONDS:
            self._read_at = now
            self._reading = asyncio.create_task(self._read(now - RECENT_SECONDS))
        if self._reading and now < self._read_at + _WAIT_SECONDS:
            await asyncio.wait([self._reading], timeout=_WAIT_SECONDS)

    async def _read(self, since: float) -> None:
        with suppress(Unavailable):  # The store's notes say so.
            self._by_name = await self._store.read(partial(_shortages_since, since))


def _shortages_since(since: float, db: sqlite3.Connection) -> dict[str, list[Shortage]]:
    by_name = defaultdict(list)
    for name, text in db.execute(_SINCE, (since,)):
        by_name[name].append(Shortage.model_validate_json(text))
    return by_name


def of_last_hour(shortages: Sequence[Status], now: float) -> list[Status]:
    since = to_timestamp(now - RECENT_SECONDS)
    return [shortage for shortage in shortages if shortage["ongoing"] or shortage["end"] >= since]


def add_last_hour(row: AutoscalerNow, status: Status, shortages: Sequence[Shortage], now: float) -> None:
    """Adds its shortages, and its faults that have ended, to a row that has its present troubles."""
    stored = [shortage.model_dump() for shortage in shortages]
    recent = worst_first(of_last_hour(stored, now))
    row.last_shortage = stored[-1] if stored else None
    row.worst_shortage = max(recent, key=weight, default=None)
    row.shortages_last_hour = len(recent)
    troubles = [*_shortage_troubles(recent, now), *row.troubles]
    troubles += list(_fault_troubles(status, troubles, now))[:_MAX_FAULTS]
    row.troubles = sorted(troubles, key=lambda trouble: -trouble.severity)


def rank(row: AutoscalerNow) -> tuple[object, ...]:
    """Puts those first that have nothing free, then goes by the worst trouble, the worst shortage and the name."""
    is_out = bool(row.last_shortage and row.last_shortage["ongoing"])
    severity = max((trouble.severity for trouble in row.troubles), default=0)
    requests, seconds = weight(row.worst_shortage) if row.worst_shortage else (0, 0)
    has_recovered = all(trouble.reason == RECOVERED for trouble in row.troubles)
    return not is_out, -severity, -requests, -seconds, has_recovered, row.namespace, row.name


def _shortage_troubles(recent: list[Status], now: float) -> Iterator[Trouble]:
    """Tells of the one that goes on, and of the worst of the others."""
    ended = [shortage for shortage in recent if not shortage["ongoing"]]
    goes_on = len(ended) < len(recent)
    if goes_on:
        present = recent[0]
        yield Trouble(CRITICAL, "NothingFree", f"{present['cause']}: {present['explanation']}", [present["cause"]])
    if not ended:
        return
    worst = ended[0]
    message = f"{_ago(worst['end'], now)}, {worst['cause']}: {worst['explanation']}"
    if len(ended) > 1:
        times = counted(len(ended), "more time" if goes_on else "time")
        message = f"{times} in the last hour. The worst ended {message}"
    yield Trouble(WARNING, "RanOut", message, list(dict.fromkeys(shortage["cause"] for shortage in ended)))


def _fault_troubles(status: Status, told: list[Trouble], now: float) -> Iterator[Trouble]:
    """Tells of the faults that have ended, the longest first, unless a trouble already names them."""
    named = {name for trouble in told for name in (trouble.reason, *trouble.causes)}
    since = to_timestamp(now - RECENT_SECONDS)
    for fault in sorted(stored_faults(status.get("recentFaults")), key=lambda fault: -fault.seconds):
        if fault.end and fault.end >= since and fault.reason not in named:
            yield Trouble(WARNING, RECOVERED, f"{_ago(fault.end, now)}: {past_in_words(fault)}", [fault.reason])


def _ago(timestamp: str, now: float) -> str:
    return f"{lasted(max(0.0, now - (from_timestamp(timestamp) or 0)))} ago"
