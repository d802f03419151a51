"""Answers the questions of `why`, `compare` and the dashboard from one autoscaler's record."""

from bisect import bisect_right
from collections.abc import Iterator
from heapq import nlargest
from itertools import accumulate, islice, pairwise
from math import ceil

from msgspec import UNSET

from autoscaler.history import answers
from autoscaler.history.answers import DecisionThen, DemandPage, Gap, History, MarkThen, Observed, Timeline
from autoscaler.history.blocks import MINUTE, BlockSummary
from autoscaler.history.entries import (
    FAILED_RELEASE_MARK,
    RELEASE_MARK,
    SPEC_MARK,
    TARGET_MARK,
    Decided,
    Kind,
    ServerEvent,
    Span,
)
from autoscaler.history.levels import LEVELS, Stretch, by_interval, gaps_between, spread, summary
from autoscaler.history.reading import RecordRange, StoredBlock
from autoscaler.history.shortages import Latest, Moment, NoRoom, shortages_in
from autoscaler.history.waits import LinePeak, line_peaks
from crds.conditions import to_timestamp
from policies.shortages.figures import figures_of, summed, weight

# A shorter time without observation is not worth telling.
_MIN_GAP_SECONDS = 1.5
# A chart goes by a block's means if its intervals are at least this share of the block.
_COARSE = 0.4
# If a range has too many shortages to list, so many of the worst are listed however old they are.
_WORST_KEPT = 20


def history(record: RecordRange, now: float, latest: Latest | None = None) -> History:
    """Returns the latest shortages, decisions, marks and gaps. The time after `now` is not called unobserved."""
    shortages = [shortage.fields for shortage in shortages_in(record, latest)]
    decisions = list(islice(_decisions_newest_first(record), answers.MAX_DECISIONS + 1))
    gaps = gaps_between(record.watched, record.start, min(now, record.end))[-answers.MAX_MARKS :]
    waits, is_derived = record.waits()
    found = History(
        shortages,
        [DecisionThen(to_timestamp(decided.second), *decided[1:]) for decided in decisions[: answers.MAX_DECISIONS]],
        [_mark(*row) for row in record.marks(answers.MAX_MARKS)],
        [Gap(to_timestamp(start), to_timestamp(end)) for start, end in gaps if end - start >= _MIN_GAP_SECONDS],
        waits=waits.figures(derived=is_derived).model_dump() if waits else UNSET,
    )
    found.decisions.reverse()
    before = record.mark_before(RELEASE_MARK, FAILED_RELEASE_MARK, TARGET_MARK)
    if before and before[1] == FAILED_RELEASE_MARK:
        found.failed_before = _mark(*before)
    if len(shortages) > answers.MAX_SHORTAGES:
        _shorten(found)
    if len(decisions) > answers.MAX_DECISIONS:
        found.notes.append(f"Only the latest {answers.MAX_DECISIONS} decisions of this time are given.")
    if not shortages:
        (least_spare,) = timeline(record, 1).least_spare if record.start < record.end else [None]
        found.had_no_room = least_spare == 0 or UNSET
        found.is_partial = least_spare is None or bool(record.dropped_until) or UNSET
    return found


def _shorten(history: History) -> None:
    """Keeps the worst shortages and the latest, and sums up the others."""
    everything = history.shortages
    places = range(len(everything))
    worst = nlargest(_WORST_KEPT, places, key=lambda place: (weight(everything[place]), place))
    kept = set(islice(dict.fromkeys([*worst, *reversed(places)]), answers.MAX_SHORTAGES))
    others = [everything[place] for place in places if place not in kept]
    history.shortages = [everything[place] for place in sorted(kept)]
    history.omitted = {"shortages": len(others)} | summed(map(figures_of, others)).as_json()
    history.notes.append(f"Only {answers.MAX_SHORTAGES} shortages of this time are listed: the worst, and the latest.")


def _mark(at: float, kind: str, text: str) -> MarkThen:
    if kind == TARGET_MARK:  # To a reader, another target is one of the changes of spec.
        return MarkThen(to_timestamp(at), SPEC_MARK, text, answers.RETARGETED)
    if kind == FAILED_RELEASE_MARK:
        return MarkThen(to_timestamp(at), RELEASE_MARK, text, answers.RELEASE_FAILED)
    return MarkThen(to_timestamp(at), kind, text)


def _decisions_newest_first(record: RecordRange) -> Iterator[Decided]:
    for block in reversed(record.blocks):
        for decided in reversed(record.decisions(block)):
            if decided.second + 1 <= record.start:
                return
            if decided.second <= record.end:
                yield decided


def _summaries(record: RecordRange, block: StoredBlock, step: float) -> list[BlockSummary]:
    """Returns the coarsest account of a block that will do for intervals this long, or none if it takes the samples."""
    if not (record.start <= block.start and block.end <= record.end):
        return []
    whole = record.summary(block) if step >= _COARSE * (block.end - block.start) else None
    if whole:
        return [whole]
    return record.minutes(block) if step >= _COARSE * MINUTE else []


def timeline(record: RecordRange, count: int, latest: Latest | None = None) -> Timeline:
    """Returns the series of the charts, with `count` points each."""
    origin = record.start
    step = (record.end - record.start) / count
    parts: list[Stretch] = []
    requests = [0.0] * count
    events: list[ServerEvent] = []

    def add(totals: list[float], amount: float, start: float, end: float) -> None:
        for index, share in spread(start, end, origin, step, count):
            totals[index] += amount * share

    for block in record.blocks:
        if summaries := _summaries(record, block, step):
            for stretch, number in summaries:
                parts.append(stretch)
                add(requests, number, stretch.start, stretch.end)
            continue
        parts += record.stretches(block)
        for event in record.events(block):
            if event.kind == Kind.GAVE_UP:
                events.append(event)
            elif event.kind == Kind.JOINED:
                index = int((event.millisecond / 1000 - origin) // step)
                if 0 <= index < count:
                    requests[index] += event.amount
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
    )
    # A coarser chart has not read every block's events.
    _add_shortages(charts, record, latest, NoRoom(record, parts, events if step < _COARSE * MINUTE else ()))
    _add_line(charts, record)
    return charts


def _add_shortages(charts: Timeline, record: RecordRange, latest: Latest | None, no_room: NoRoom) -> None:
    """Adds the figures that the list gives each shortage, in its moments with no room."""
    count = len(charts.size)
    affected = [0.0] * count
    misses = [0.0] * count

    def add(totals: list[float], amount: int, moments: list[Moment]) -> None:
        whole = sum(moment.weight for moment in moments)
        for moment in moments if amount else ():
            for index, share in spread(moment.start, moment.end, charts.start, charts.step, count):
                totals[index] += amount * share * moment.weight / whole

    def shown(totals: list[float]) -> list[float | None]:
        """Rounds the running sum, so that many small values still add up. A time not observed has none."""
        sums = [round(total, 2) for total in accumulate(totals, initial=0.0)]
        values = (round(later - earlier, 2) for earlier, later in pairwise(sums))
        return [value or (None if size is None else 0.0) for value, size in zip(values, charts.size, strict=True)]

    for shortage in shortages_in(record, latest):
        figures = figures_of(shortage.fields)
        if figures.affected:
            moments = no_room.moments(shortage, record.start, record.end)
            add(misses, figures.misses, no_room.of_misses(shortage, moments))
            add(affected, figures.affected, moments)
    charts.estimated_misses = shown(misses)
    charts.affected = shown(affected)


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
        for stretch in record.stretches(block):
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
