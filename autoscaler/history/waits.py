"""Turns waits into the record's events, and sums those up for each block, so that a long range needs no events."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import msgspec

from autoscaler.history.entries import Kind, ServerEvent, WaitSource
from policies.shortages.waits import Buckets, Waits

# A WAITING event stands until the next one, or for this long. So a line ends with the controller that saw it.
LINE_SECONDS = 6.0
_FIRST_KIND = Kind.WAITING.value


class LinePeak(NamedTuple):
    """Holds the longest line and the longest wait of a time."""

    start: float
    end: float
    waiting: int
    wait_seconds: int


class BlockWaits(msgspec.Struct, array_like=True):
    served: Buckets
    gave_up: Buckets
    derived: bool
    # One for each minute in which anyone waited.
    minutes: list[LinePeak]


def wait_events(waits: Waits, source: WaitSource, now: float) -> Iterator[ServerEvent]:
    millisecond = int(now * 1000)
    source_code = source.value
    for kind, buckets in ((Kind.SERVED.value, waits.served), (Kind.GAVE_UP.value, waits.gave_up)):
        for seconds, requests in buckets:
            yield ServerEvent(millisecond, kind, requests, source_code, seconds)


def waits_in(events: Sequence[ServerEvent]) -> Waits:
    return Waits.of(
        ((event.held, event.amount) for event in events if event.kind == Kind.SERVED),
        ((event.held, event.amount) for event in events if event.kind == Kind.GAVE_UP),
    )


def block_waits(events: Iterable[ServerEvent]) -> BlockWaits | None:
    """Returns None if none of the events is about the line."""
    of_line = [event for event in events if event.kind >= _FIRST_KIND]
    if not of_line:
        return None
    waits = waits_in(of_line)
    is_derived = any(event.server == WaitSource.DERIVED and event.kind != Kind.WAITING for event in of_line)
    minutes = []
    for _, group in groupby(line_peaks(of_line), key=lambda peak: peak.start // 60):
        starts, ends, lengths, seconds = zip(*group, strict=True)
        minutes.append(LinePeak(starts[0], max(ends), max(lengths), max(seconds)))
    return BlockWaits(waits.served, waits.gave_up, is_derived, minutes)


def line_peaks(events: Sequence[ServerEvent]) -> list[LinePeak]:
    """Returns one for each event that shows anyone to wait, in order."""
    peaks = []
    next_line_at = float("inf")
    for event in reversed(events):
        at = event.millisecond / 1000
        if event.kind == Kind.WAITING:
            if event.amount:
                peaks.append(LinePeak(at, min(next_line_at, at + LINE_SECONDS), event.amount, event.held))
            next_line_at = at
        elif event.kind in (Kind.SERVED, Kind.GAVE_UP) and event.held:
            peaks.append(LinePeak(at, at, 0, event.held))
    return peaks[::-1]
