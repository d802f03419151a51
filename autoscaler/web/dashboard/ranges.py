"""Reads the range of time from a link's query, and writes it back."""

import math
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import NamedTuple
from urllib.parse import urlencode

from autoscaler.web.charts.axes import TimeAxis
from crds.conditions import to_timestamp
from crds.parsing.durations import parse_with_days
from crds.parsing.text import excerpt

PRESETS = ("5m", "1h", "6h", "24h", "7d", "14d")
_DAY = 86_400
_MAX_SECONDS = 14 * _DAY
_MAX_INTERVALS = 360
_STEPS = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600)
# A shortage's own range has at least this much before and after it.
_MARGIN_SECONDS = 60
# The years in which a time may lie, far enough from the ends of the calendar to step back and forth.
_YEARS = range(1971, 9000)


class BadRange(ValueError):
    """The message says what is wrong with the range, in a sentence."""


class Range(NamedTuple):
    """Names a time: the last `since`, or from `start` to `end`. Without an `end`, it follows the present."""

    since: str = "1h"
    start: float | None = None
    end: float | None = None

    @classmethod
    def read(cls, query: Mapping[str, str]) -> "Range":
        """Reads `since`, or `from` and perhaps `to`. Raises BadRange."""
        since, first, last = (query.get(name, "").strip() for name in ("since", "from", "to"))
        if since and (first or last):
            raise BadRange("Give since, or from and to, but not both.")
        if not (first or last):
            shown = cls(since) if since else cls()
            _seconds(shown.since)  # This checks it.
            return shown
        if not first:
            raise BadRange("A range with to needs from as well.")
        start = _moment("from", first)
        end = _moment("to", last) if last else None
        if end is not None and not 1 <= end - start <= _MAX_SECONDS:
            raise BadRange("The end must be from 1 second to 14 days after the start.")
        return cls("", start, end)

    @classmethod
    def around(cls, start: float, end: float) -> "Range":
        """Returns a range that shows something, with what led up to it and what followed."""
        margin = min(_DAY, max(_MARGIN_SECONDS, (end - start) // 2))
        return cls("", max(start - margin, end + margin - _MAX_SECONDS), end + margin)

    def query(self) -> str:
        """Returns what a link needs to keep this range, from its question mark on."""
        if self.start is None:
            return "" if self == Range() else f"?{urlencode({'since': self.since})}"
        times = {"from": self.start, "to": self.end}
        return "?" + urlencode({name: to_timestamp(at) for name, at in times.items() if at is not None}, safe=":")

    def pinned(self, now: float) -> "Range":
        """Returns the part that has passed, in whole seconds, as a range that no longer follows the present."""
        start, end = self._passed(now)
        last = math.ceil(end)
        return Range("", last - max(1, round(end - start)), last)

    def _passed(self, now: float) -> tuple[float, float]:
        end = min(now, self.end or now)
        start = now - _seconds(self.since) if self.start is None else max(self.start, end - _MAX_SECONDS)
        if start >= end:
            raise BadRange("That range has not begun yet.")
        return start, end

    def intervals(self, now: float) -> TimeAxis:
        """Divides the part that has passed. Intervals start at round times, so that an update does not shift them."""
        start, end = self._passed(now)
        step = next((seconds for seconds in _STEPS if (end - start) / seconds <= _MAX_INTERVALS), _STEPS[-1])
        first = math.floor(start / step)
        last = math.ceil(end / step)
        return TimeAxis(first * step, step, last - first, None)

    def neighbours(self, now: float) -> dict[str, "Range"]:
        """Returns the ranges that are one step away, by what a link to each says."""
        shown = self.intervals(now)
        length = min(shown.end - shown.start, _MAX_SECONDS)
        half = math.ceil(length / 2)
        end = shown.end
        found = {"Earlier": Range("", end - length - half, end - half)}
        if end < now:
            found["Later"] = Range("", end - length + half, end + half)
        if 2 * length > _MAX_SECONDS:
            return found
        if self.start is None:
            found["Wider"] = Range(_as_duration(round(2 * _seconds(self.since))))
        else:
            found["Wider"] = Range("", end - length - half, end + length - half)
        return found


def has_local_times(query: Mapping[str, str]) -> bool:
    """Whether a range that `Range.read` accepts has a time with no offset, which means another one in each zone."""
    texts = (query.get(name, "").strip() for name in ("from", "to"))
    return any(_parsed(text).tzinfo is None for text in texts if text)


def as_typed(moment: float | str) -> str:
    """Returns a time as the form's fields hold it, in this machine's zone. It is empty for a text that is no time."""
    try:
        seconds = _moment("", moment.strip()) if isinstance(moment, str) else moment
    except BadRange:
        return ""
    return datetime.fromtimestamp(seconds, UTC).astimezone().strftime("%Y-%m-%dT%H:%M:%S")


def _seconds(since: str) -> float:
    try:
        seconds = parse_with_days(since)
    except ValueError:
        raise BadRange(f"since={excerpt(since)} is not a duration such as 30m, 12h or 7d.") from None
    if not 1 <= seconds <= _MAX_SECONDS:
        raise BadRange(f"since={excerpt(since)} must be from 1s to 14d, which is all that is kept.")
    return seconds


def _as_duration(seconds: int) -> str:
    for unit, size in (("h", 3600), ("m", 60)):
        if seconds % size == 0:
            return f"{seconds // size}{unit}"
    return f"{seconds}s"


def _parsed(text: str) -> datetime:
    # A plus that was typed into an address arrives as a space.
    return datetime.fromisoformat(text.replace(" ", "+") if "T" in text else text)


def _moment(name: str, text: str) -> float:
    """Reads a time, which is local if it has no offset."""
    try:
        moment = _parsed(text)
        if moment.year in _YEARS:
            return float(math.floor(moment.astimezone(UTC).timestamp()))
    except (ValueError, OverflowError, OSError):
        pass
    raise BadRange(f"{name}={excerpt(text)} is not a time such as 2027-01-01T02:10:00Z.")
