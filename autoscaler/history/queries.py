"""Answers the questions of `why`, `compare` and the dashboard from one autoscaler's record."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import islice
from math import ceil
from typing import TypeVar

from msgspec import UNSET

from autoscaler.history import answers
from autoscaler.history.answers import DecisionThen, DemandPage, Gap, History, MarkThen, Observed, Timeline
from autoscaler.history.blocks import MINUTE, BlockSummary
from autoscaler.history.entries import SPEC_MARK, TARGET_MARK, Decided, Kind, ServerEvent, Span
from autoscaler.history.levels import LEVELS, Stretch, by_interval, gaps_between, overlaps, spread, stretches, summary
from autoscaler.history.reading import RecordRange, StoredBlock
from autoscaler.history.waits import LinePeak, line_peaks
from crds.conditions import to_timestamp

T = TypeVar("T")
# A shorter time without observation is not worth telling.
_MIN_GAP_SECONDS = 1.5
# A chart goes by a block's means if its intervals are at least this share of the block.
_COARSE = 0.4


def history(record: RecordRange, now: float) -> History:
    """Returns the latest shortages, decisions, marks and gaps. The time after `now` is not called unobserved."""
    notes: list[str] = []

    def latest(newest_first: Iterable[T], limit: int, what: str) -> list[T]:
        found = list(islice(newest_first, limit + 1))
        if len(found) > limit:
            notes.append(f"Only the latest {limit} {what} of this time are given.")
        return found[:limit][::-1]

    shortages = latest((fields for _, _, fields in record.shortages()), answers.MAX_SHORTAGES, "shortages")
    decisions = latest(_decisions_newest_first(record), answers.MAX_DECISIONS, "decisions")
    gaps = gaps_between(record.watched, record.start, min(now, record.end))[-answers.MAX_MARKS :]
    waits, is_derived = record.waits()
    had_no_room = not shortages and record.start < record.end and timeline(record, 1).least_spare == [0]
    return History(
        shortages,
        [DecisionThen(to_timestamp(decided.second), *decided[1:]) for decided in decisions],
        [_mark(*row) for row in record.marks(answers.MAX_MARKS)],
        [Gap(to_timestamp(start), to_timestamp(end)) for start, end in gaps if end - start >= _MIN_GAP_SECONDS],
        notes,
        waits=waits.figures(derived=is_derived).model_dump() if waits else UNSET,
        had_no_room=had_no_room or UNSET,
    )


def _mark(at: float, kind: str, text: str) -> MarkThen:
    if kind == TARGET_MARK:  # To a reader, another target is one of the changes of spec.
        return MarkThen(to_timestamp(at), SPEC_MARK, text, answers.RETARGETED)
    return MarkThen(to_timestamp(at), kind, text)


def _decisions_newest_first(record: RecordRange) -> Iterator[Decided]:
    for block in reversed(record.blocks):
        for decided in reversed(record.decisions(block)):
            if decided.second + 1 <= record.start:
                return
            if decided.second <= record.end:
                yield decided


def _stretches(record: RecordRange, block: StoredBlock) -> Iterator[Stretch]:
    return stretches(record.samples(block), overlaps(record.observed, block.start, block.end))


def _summaries(record: RecordRange, block: StoredBlock, step: float) -> list[BlockSummary]:
    """Returns the coarsest account of a block that will do for intervals this long, or none if it takes the samples."""
    if not (record.start <= block.start and block.end <= record.end):
        return []
    whole = record.summary(block) if step >= _COARSE * (block.end - block.start) else None
    if whole:
        return [whole]
    return record.minutes(block) if step >= _COARSE * MINUTE else []


def timeline(record: RecordRange, count: int) -> Timeline:
    """Returns the series of the charts, with `count` points each."""
    origin = record.start
    step = (record.end - record.start) / count
    parts: list[Stretch] = []
    requests = [0.0] * count
    misses = [0.0] * count

    def add(totals: list[float], amount: float, start: float, end: float) -> None:
        for index, share in spread(start, end, origin, step, count):
            totals[index] += amount * share

    for block in record.blocks:
        if summaries := _summaries(record, block, step):
            for stretch, number in summaries:
                parts.append(stretch)
                add(requests, number, stretch.start, stretch.end)
            continue
        parts += _stretches(record, block)
        for event in record.events(block):
            if event.kind == Kind.JOINED:
                index = int((event.millisecond / 1000 - origin) // step)
                if 0 <= index < count:
                    requests[index] += event.amount
    for start, end, shortage in record.shortages():
        add(misses, shortage["estimatedMisses"], start, end)
    means = by_interval(parts, origin, step, count)

    def level(name: str) -> list[float | None]:
        return [round(mean.levels[LEVELS.index(name)], 2) if mean else None for mean in means]

    def observed(totals: list[float]) -> list[float | None]:
        return [round(total, 2) if mean else None for total, mean in zip(totals, means, strict=True)]

    charts = Timeline(
        origin,
        step,
        unit=(record.spans and record.spans[-1].key) or "servers",
        size=level("size"),
        in_use=level("in_use"),
        starting=level("starting"),
        cordoned=level("cordoned"),
        replicas=level("replicas"),
        demand=level("demand"),
        spare=level("spare"),
        least_spare=[mean.least_spare if mean else None for mean in means],
        requests=observed(requests),
        estimated_misses=observed(misses),
    )
    _add_line(charts, record)
    return charts


def _add_line(charts: Timeline, record: RecordRange) -> None:
    """Adds each interval's longest line and longest wait, if demand was reported."""
    step = charts.step
    count = len(charts.size)
    peaks: list[LinePeak] = []
    is_reported = False
    for block in record.blocks:
        if waits := record.block_waits(block):
            is_reported = True
            peaks += waits.minutes if step >= MINUTE and record.contains(block) else line_peaks(record.events(block))
    lengths = [0.0] * count
    seconds = [0.0] * count
    for peak in peaks:
        for index, _ in spread(peak.start, peak.end, record.start, step, count):
            lengths[index] = max(lengths[index], peak.waiting)
            seconds[index] = max(seconds[index], peak.wait_seconds)
    if is_reported:
        charts.most_waiting = [None if size is None else most for size, most in zip(charts.size, lengths, strict=True)]
        charts.longest_wait_seconds = [
            None if size is None else most for size, most in zip(charts.size, seconds, strict=True)
        ]


def demand(record: RecordRange) -> DemandPage:
    """Returns the first page of the range's requests and start-ups."""
    page = DemandPage()
    end = record.end
    samples = 0
    first_millisecond = int(record.start * 1000)
    starts = [span.start for span in record.spans]
    # By span: its stretches, and the demand at its start.
    parts: dict[int, list[Stretch]] = {}
    opening: dict[int, int] = {}
    for block in record.blocks:
        if max(len(page.events), samples) >= answers.PAGE_EVENTS:
            page.next = end = block.start
            break
        events = record.events(block)
        page.events += (event for event in events if first_millisecond <= event.millisecond < record.end * 1000)
        for stretch in _stretches(record, block):
            index = bisect_right(starts, stretch.start) - 1
            if index not in parts:
                parts[index] = []
                opening[index] = _demand_before(stretch, events)
            parts[index].append(stretch)
            samples += 1
    page.observed = [_observed(record.spans[index], inside, opening[index]) for index, inside in parts.items()]
    page.shortages = [fields for start, _, fields in record.shortages() if start < end][::-1]
    return page


def _demand_before(stretch: Stretch, events: list[ServerEvent]) -> int:
    """Returns the demand at a stretch's very start. Its sample also counts what came in the rest of that second."""
    first = int(stretch.start * 1000)
    last = (int(stretch.start) + 1) * 1000
    signs: dict[int, int] = {Kind.JOINED: 1, Kind.LEFT: -1}
    later = sum(signs.get(event.kind, 0) * event.amount for event in events if first <= event.millisecond < last)
    return max(0, int(stretch.levels[LEVELS.index("demand")]) - later)


def _observed(span: Span, inside: list[Stretch], opening: int) -> Observed:
    whole = summary(inside)
    assert whole is not None
    first = dict(zip(LEVELS, inside[0].levels, strict=True))
    means = dict(zip(LEVELS, whole.levels, strict=True))
    in_use, ready, nodes = map(LEVELS.index, ("in_use", "ready", "nodes"))
    all_levels = (stretch.levels for stretch in inside)
    density = ((levels[in_use] + levels[ready]) / levels[nodes] for levels in all_levels if levels[nodes])
    return Observed(
        whole.start,
        whole.end,
        span.slots,
        span.key,
        demand=opening,
        size=int(first["size"]),
        in_use=int(first["in_use"]),
        ready=int(first["ready"]),
        server_seconds=means["size"] * whole.seconds,
        ready_seconds=means["ready"] * whole.seconds,
        node_seconds=means["nodes"] * whole.seconds,
        demand_seconds=means["demand"] * whole.seconds,
        servers_per_node=ceil(max(density, default=0)),
    )
