"""Answers the questions of `why`, `compare` and the dashboard from one autoscaler's record."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import islice, takewhile
from math import ceil

from autoscaler.history import answers
from autoscaler.history.answers import DecisionThen, DemandPage, Gap, History, MarkThen, Observed, Timeline
from autoscaler.history.blocks import MINUTE, BlockSummary
from autoscaler.history.entries import SPEC_MARK, TARGET_MARK, Decided, Kind, ServerEvent, Span
from autoscaler.history.levels import LEVELS, Stretch, by_interval, gaps_between, overlaps, spread, stretches, summary
from autoscaler.history.reading import RecordRange, StoredBlock
from crds.conditions import to_timestamp

# A shorter time without observation is not worth telling.
_MIN_GAP_SECONDS = 1.5
# A chart goes by a block's means if its intervals are at least this share of the block.
_COARSE = 0.4


def history(record: RecordRange, now: float) -> History:
    """The time after `now` is not called unobserved."""
    shortages = [each for _, _, each in islice(record.shortages(), answers.MAX_SHORTAGES + 1)]
    decisions = list(islice(_latest_decisions(record), answers.MAX_DECISIONS + 1))
    lists = (("shortages", shortages, answers.MAX_SHORTAGES), ("decisions", decisions, answers.MAX_DECISIONS))
    gaps = gaps_between(record.watched, record.start, min(now, record.end))[-answers.MAX_MARKS :]
    return History(
        shortages[: answers.MAX_SHORTAGES][::-1],
        [DecisionThen(to_timestamp(each.second), *each[1:]) for each in decisions[: answers.MAX_DECISIONS][::-1]],
        [_mark(*row) for row in record.marks(answers.MAX_MARKS)],
        [Gap(to_timestamp(a), to_timestamp(b)) for a, b in gaps if b - a >= _MIN_GAP_SECONDS],
        [f"Only the latest {most} {what} of this time are given." for what, found, most in lists if len(found) > most],
    )


def _mark(at: float, kind: str, text: str) -> MarkThen:
    if kind == TARGET_MARK:  # To a reader, another target is one of the changes of spec.
        return MarkThen(to_timestamp(at), SPEC_MARK, text, answers.RETARGETED)
    return MarkThen(to_timestamp(at), kind, text)


def _latest_decisions(record: RecordRange) -> Iterator[Decided]:
    everything = (each for block in reversed(record.blocks) for each in reversed(record.decisions(block)))
    return (e for e in takewhile(lambda each: each.second + 1 > record.start, everything) if e.second <= record.end)


def _stretches(record: RecordRange, block: StoredBlock) -> Iterator[Stretch]:
    return stretches(record.samples(block), overlaps(record.observed, block.start, block.end))


def _summaries(record: RecordRange, block: StoredBlock, step: float) -> list[BlockSummary]:
    """Returns the coarsest account of a block that will do for intervals this long, or none if it takes the samples."""
    if not (record.start <= block.start and block.end <= record.end):
        return []
    if step >= _COARSE * (block.end - block.start) and (whole := record.summary(block)):
        return [whole]
    return record.minutes(block) if step >= _COARSE * MINUTE else []


def timeline(record: RecordRange, count: int) -> Timeline:
    origin, step = record.start, (record.end - record.start) / count
    parts: list[Stretch] = []
    requests, misses = [0.0] * count, [0.0] * count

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
        for each in record.events(block):
            if each.kind == Kind.JOINED and 0 <= (index := int((each.millisecond / 1000 - origin) // step)) < count:
                requests[index] += each.amount
    for start, end, shortage in record.shortages():
        add(misses, shortage["estimatedMisses"], start, end)
    means = by_interval(parts, origin, step, count)

    def level(name: str) -> list[float | None]:
        return [round(each.levels[LEVELS.index(name)], 2) if each else None for each in means]

    def observed(totals: list[float]) -> list[float | None]:
        return [round(total, 2) if each else None for total, each in zip(totals, means, strict=True)]

    return Timeline(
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
        least_spare=[each.least_spare if each else None for each in means],
        requests=observed(requests),
        estimated_misses=observed(misses),
    )


def demand(record: RecordRange) -> DemandPage:
    page, end, samples = DemandPage(), record.end, 0
    first, starts = int(record.start * 1000), [each.start for each in record.spans]
    # By span: its stretches, and the demand at its start.
    parts: dict[int, list[Stretch]] = {}
    opening: dict[int, int] = {}
    for block in record.blocks:
        if max(len(page.events), samples) >= answers.PAGE_EVENTS:
            page.next = end = block.start
            break
        happenings = record.events(block)
        page.events += (each for each in happenings if first <= each.millisecond < record.end * 1000)
        for stretch in _stretches(record, block):
            if (index := bisect_right(starts, stretch.start) - 1) not in parts:
                parts[index], opening[index] = [], _demand_before(stretch, happenings)
            parts[index].append(stretch)
            samples += 1
    page.observed = [_observed(record.spans[index], inside, opening[index]) for index, inside in parts.items()]
    page.shortages = [each for start, _, each in record.shortages() if start < end][::-1]
    return page


def _demand_before(stretch: Stretch, happenings: list[ServerEvent]) -> int:
    """Returns the demand at a stretch's very start. Its sample also counts what came in the rest of that second."""
    first, last = int(stretch.start * 1000), (int(stretch.start) + 1) * 1000
    signs: dict[int, int] = {Kind.JOINED: 1, Kind.LEFT: -1}
    later = sum(signs.get(each.kind, 0) * each.amount for each in happenings if first <= each.millisecond < last)
    return max(0, int(stretch.levels[LEVELS.index("demand")]) - later)


def _observed(span: Span, inside: list[Stretch], opening: int) -> Observed:
    whole = summary(inside)
    assert whole is not None
    first, means = (dict(zip(LEVELS, each.levels, strict=True)) for each in (inside[0], whole))
    in_use, ready, nodes = map(LEVELS.index, ("in_use", "ready", "nodes"))
    density = ((each[in_use] + each[ready]) / each[nodes] for *_, each, _ in inside if each[nodes])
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


story = history
