"""Answers the questions of `why`, `compare` and the dashboard from one autoscaler's record."""

from collections.abc import Iterator
from itertools import islice, takewhile

from autoscaler.history import answers
from autoscaler.history.answers import DecisionThen, DemandPage, Gap, MarkThen, Observed, Story, Timeline
from autoscaler.history.blocks import MINUTE, Summary
from autoscaler.history.entries import Decided, Kind
from autoscaler.history.levels import LEVELS, Stretch, by_interval, gaps_between, overlaps, spread, stretches, summary
from autoscaler.history.reading import Block, Record
from crds.conditions import to_timestamp

# A shorter time without observation is not worth telling.
_LEAST_GAP_SECONDS = 1.5
# A chart goes by a block's means if its intervals are at least this share of the block.
_COARSE = 0.4


def story(record: Record, now: float) -> Story:
    """The time after `now` is not called unobserved."""
    shortages = [each for _, _, each in islice(record.shortages(), answers.MOST_SHORTAGES + 1)]
    decisions = list(islice(_latest_decisions(record), answers.MOST_DECISIONS + 1))
    lists = (("shortages", shortages, answers.MOST_SHORTAGES), ("decisions", decisions, answers.MOST_DECISIONS))
    gaps = gaps_between(record.watched, record.start, min(now, record.end))[-answers.MOST_MARKS :]
    return Story(
        shortages[: answers.MOST_SHORTAGES][::-1],
        [DecisionThen(to_timestamp(each.second), *each[1:]) for each in decisions[: answers.MOST_DECISIONS][::-1]],
        [MarkThen(to_timestamp(at), kind, text) for at, kind, text in record.marks(answers.MOST_MARKS)],
        [Gap(to_timestamp(a), to_timestamp(b)) for a, b in gaps if b - a >= _LEAST_GAP_SECONDS],
        [f"Only the latest {most} {what} of this time are given." for what, found, most in lists if len(found) > most],
    )


def _latest_decisions(record: Record) -> Iterator[Decided]:
    everything = (each for block in reversed(record.blocks) for each in reversed(record.decisions(block)))
    return (e for e in takewhile(lambda each: each.second + 1 > record.start, everything) if e.second <= record.end)


def _stretches(record: Record, block: Block) -> Iterator[Stretch]:
    return stretches(record.samples(block), overlaps(record.observed, block.start, block.end))


def _summaries(record: Record, block: Block, step: float) -> list[Summary]:
    """Returns the coarsest account of a block that will do for intervals this long, or none if it takes the samples."""
    if not (record.start <= block.start and block.end <= record.end):
        return []
    if step >= _COARSE * (block.end - block.start) and (whole := record.summary(block)):
        return [whole]
    return record.minutes(block) if step >= _COARSE * MINUTE else []


def timeline(record: Record, count: int) -> Timeline:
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
        for each in record.happenings(block):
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


def demand(record: Record) -> DemandPage:
    page, end = DemandPage(), record.end
    parts: list[Stretch] = []
    for block in record.blocks:
        if max(len(page.happenings), len(parts)) >= answers.PAGE_HAPPENINGS:
            page.next = end = block.start
            break
        page.happenings += (e for e in record.happenings(block) if record.start <= e.millisecond / 1000 < record.end)
        parts += _stretches(record, block)
    for span in record.spans:
        inside = [each for each in parts if span.start <= each.start and each.end <= (span.end or 0)]
        if whole := summary(inside):
            first, means = (dict(zip(LEVELS, each.levels, strict=True)) for each in (inside[0], whole))
            at_start = (int(first[each]) for each in ("demand", "size", "in_use", "ready"))
            totals = (means[each] * whole.seconds for each in ("size", "ready", "nodes", "demand"))
            page.observed.append(Observed(whole.start, whole.end, span.slots, span.key, *at_start, *totals))
    page.shortages = [each for start, _, each in record.shortages() if start < end][::-1]
    return page
