"""Copies from a pod that has the query routes, but none for copies. Its record is stored nowhere else."""

from collections.abc import Awaitable, Callable
from functools import partial
from math import ceil, floor, inf
from typing import TypeVar
from urllib.parse import urlencode

import msgspec

from autoscaler.history import answers
from autoscaler.history.answers import DemandPage, History, Overview, Timeline
from autoscaler.history.bounds import KEEP_SECONDS
from autoscaler.history.copying.messages import Excerpt, Offer, PackedBlock
from autoscaler.history.copying.rebuilding import RouteAnswers, add_autoscaler, add_earlier_events, seconds_of
from autoscaler.history.journal import BLOCK_SECONDS
from autoscaler.history.levels import overlaps
from autoscaler.history.migration import migrate_answer
from autoscaler.kube.clock import monotonic
from autoscaler.kube.resources import ApiError, ClusterError
from webhooks.client.threads import in_own_thread

A = TypeVar("A", History, Timeline, DemandPage)
Get = Callable[[str], Awaitable[bytes]]
# Samples by the second take 120 requests for one day of one autoscaler. After this long, the rest comes by the minute.
BY_THE_SECOND_SECONDS = 30.0


class QueryPeer:
    """Makes offers and excerpts from the answers to queries. Both raise ClusterError and msgspec.DecodeError."""

    def __init__(self) -> None:
        self._names: list[str] = []
        # Each autoscaler's whole history. Its shortages and marks go with the first excerpt, as time may run out.
        self._histories: dict[str, History] = {}
        self._by_the_second_until = monotonic() + BY_THE_SECOND_SECONDS

    async def offer(self, get: Get) -> Offer:
        is_leader = True
        try:
            body = await get(f"{answers.ROOT}?leader=true")
        except ApiError as error:
            if error.status == 404:  # It runs with --no-serve-history, so no wait would help.
                return Offer(inf, [], [], has_copied=True)
            if error.status != 409:
                raise
            is_leader = False
            body = await get(answers.ROOT)
        overview = msgspec.json.decode(body, type=Overview)
        self._names = [f"{row.namespace}/{row.name}" for row in overview.autoscalers]
        start = floor(overview.now - KEEP_SECONDS)
        self._histories = {name: await _Questions(get, name).outline(start, overview.now) for name in self._names}
        began = [_first_seen(history, start) for history in self._histories.values()]
        held = [(min(began), overview.now)] if began else []
        return Offer(overview.now, held, held if is_leader else [], has_copied=True)

    async def excerpt(self, get: Get, start: float, end: float) -> Excerpt:
        """Returns the latest part of this range: as much as five timelines have by the second, or one by the minute."""
        step, seconds = (1, 3600) if monotonic() < self._by_the_second_until else (60, 12 * 3600)
        last_edge = int(ceil(end / BLOCK_SECONDS) * BLOCK_SECONDS)
        edges = range(last_edge - seconds, last_edge, int(BLOCK_SECONDS))
        excerpt = Excerpt(max(start, edges[0]), end)
        blocks = overlaps(((edge, edge + BLOCK_SECONDS) for edge in edges), excerpt.start, end)
        excerpt.blocks = [PackedBlock(*bounds, {}) for bounds in blocks]
        for name in self._names:
            try:
                told = await _Questions(get, name).about(excerpt.start, end, step)
            except ApiError as error:
                if error.status != 404:
                    raise
            else:
                await in_own_thread(partial(add_autoscaler, excerpt, name, told))
        excerpt.blocks = [block for block in excerpt.blocks if block.pieces]
        for name, history in self._histories.items():
            add_earlier_events(excerpt, name, history, since=start)
        self._histories = {}
        return excerpt


def _first_seen(history: History, start: float) -> float:
    """Returns a time before which there is nothing to ask for."""
    has_opening_gap = history.unobserved and seconds_of(history.unobserved[0].start) == start
    return seconds_of(history.unobserved[0].end) if has_opening_gap else start


class _Questions:
    """Asks the routes of one autoscaler."""

    def __init__(self, get: Get, name: str) -> None:
        self._get = get
        self._name = name

    async def outline(self, start: float, end: float) -> History:
        """Returns the latest shortages, marks and gaps, from one request."""
        history = await self._ask("story", History, start=start, end=end)
        history.decisions = []
        return history

    async def about(self, start: float, end: float, step: int) -> RouteAnswers:
        told = RouteAnswers(await self._history(floor(start), ceil(end)))
        page_start: float | None = start
        while page_start is not None:
            page = await self._ask("demand", DemandPage, start=page_start, end=end)
            told.demand.append(page)
            page_start = page.next if page.next and page.next > page_start else None
        observed = [span for page in told.demand for span in page.observed]
        if observed:
            last = ceil(observed[-1].end / step) * step
            for first in range(floor(observed[0].start / step) * step, last, answers.MAX_POINTS * step):
                points = min(answers.MAX_POINTS, (last - first) // step)
                timeline = await self._ask("timeline", Timeline, start=first, end=first + points * step, points=points)
                told.timelines.append(timeline)
        return told

    async def _history(self, start: int, end: int) -> History:
        """Returns the decisions, marks and gaps. A history has only so many, so a full one is asked for in halves."""
        history = await self._ask("story", History, start=start, end=end)
        marks_or_gaps = max(len(history.marks), len(history.unobserved))
        if end - start > 1 and (len(history.decisions) >= answers.MAX_DECISIONS or marks_or_gaps >= answers.MAX_MARKS):
            middle = (start + end) // 2
            first = await self._history(start, middle)
            second = await self._history(middle, end)
            return History(
                decisions=first.decisions + second.decisions,
                marks=first.marks + second.marks,
                unobserved=first.unobserved + second.unobserved,
            )
        history.decisions = [decision for decision in history.decisions if start <= seconds_of(decision.time) < end]
        history.marks = [mark for mark in history.marks if start <= seconds_of(mark.time) < end]
        return history

    async def _ask(self, route: str, kind: type[A], **query: float) -> A:
        body = await self._get(f"{answers.ROOT}/{self._name}/{route}?{urlencode(query)}")
        answer = msgspec.json.decode(body, type=kind)
        migrate_answer(answer)
        if answer.problem == answers.UNREADABLE:
            raise ClusterError(answer.notes[0])
        return answer
