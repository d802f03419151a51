"""Serves the record, and each autoscaler's present state. The routes only read, and ask for no credentials."""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

import msgspec
from aiohttp import web

from autoscaler.history import answers, queries
from autoscaler.history.answers import AutoscalerNow, DemandPage, Detail, Gap, History, NodeNow, Overview, Timeline
from autoscaler.history.database import Unavailable
from autoscaler.history.last_hour import RecordedShortages
from autoscaler.history.present import from_status, trouble_first, with_pool
from autoscaler.history.reading import RecordRange
from autoscaler.history.recorder.recent_waits import recent_waits
from autoscaler.history.recorder.recorder import Recorder
from autoscaler.history.recorder.target_recorder import TargetRecorder
from autoscaler.history.serving.nodes import leaving_among, nodes_of
from autoscaler.history.serving.parameters import RANGE, check_names, key_in, points_in, range_in, refusal
from autoscaler.history.shortages import Latest, without_record
from autoscaler.kube.clock import Clock
from autoscaler.kube.resources import ObjectKey
from autoscaler.platforms.registry import is_managed_by_us
from autoscaler.state.cluster import ClusterState
from autoscaler.state.ownership import Ownership
from autoscaler.state.records import AutoscalerRecord
from crds.conditions import to_timestamp
from crds.fields.shortage import Shortage, stored_shortages
from policies.shortages.explanation import shortage_of

A = TypeVar("A", History, Timeline, DemandPage)
_MAX_NODES = 500
_MAX_NODE_NAMES = 20
# So many requests are answered or wait for their turn. One more is refused.
MAX_AT_ONCE = 12
# The overview lets the controller run after so many autoscalers.
_SLICE = 25
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class HistoryRoutes:
    def __init__(self, cluster: ClusterState, ownership: Ownership, recorder: Recorder, clock: Clock) -> None:
        self._cluster = cluster
        self._ownership = ownership
        self._recorder = recorder
        self._store = recorder.journal.store
        self._now = clock.now
        self._recorded = RecordedShortages(self._store, clock.now)
        self._in_flight = 0
        self._describing = asyncio.Lock()

    def routes(self) -> list[web.RouteDef]:
        one = f"{answers.ROOT}/{{namespace}}/{{name}}"
        return [
            web.get(answers.ROOT, partial(self._serve, self._overview, ("namespace",))),
            web.get(one, partial(self._serve, self._detail, ())),
            web.get(f"{one}/story", partial(self._serve, self._history, RANGE)),
            web.get(f"{one}/timeline", partial(self._serve, self._timeline, (*RANGE, "points"))),
            web.get(f"{one}/demand", partial(self._serve, self._demand, RANGE)),
        ]

    async def _serve(
        self, answer: Callable[[web.Request], Awaitable[object]], parameters: tuple[str, ...], request: web.Request
    ) -> web.Response:
        check_names(request, parameters)
        if "leader" in request.query and not self._ownership.term:
            raise refusal(web.HTTPConflict, "this controller is a standby")
        if self._in_flight >= MAX_AT_ONCE:
            raise refusal(web.HTTPTooManyRequests, "too many are reading the record; try again")
        self._in_flight += 1
        try:
            body = msgspec.json.encode(await answer(request))
        finally:
            self._in_flight -= 1
        return web.Response(body=body, content_type="application/json", headers=_HEADERS)

    # The present.

    async def _overview(self, request: web.Request) -> Overview:
        self._require_synced()
        await self._recorded.refresh()
        namespace = request.query.get("namespace")
        rows = []
        async with self._describing:  # Several at once would take several slices of each turn of the loop.
            keys = [key for key in self._cluster.autoscalers.records if namespace in (None, key.namespace)]
            for first in range(0, len(keys), _SLICE):
                records = map(self._ours, keys[first : first + _SLICE])
                rows += [self._describe(record) for record in records if record]
                await asyncio.sleep(0)
        return Overview(self._now(), trouble_first(rows), self._store.notes)

    async def _detail(self, request: web.Request) -> Detail:
        self._require_synced()
        await self._recorded.refresh()
        key = key_in(request)
        record = self._ours(key)
        if record is None:
            raise _unknown(key)
        nodes = self._nodes_of(record)
        notes = self._store.notes
        if len(nodes) > _MAX_NODES:
            notes.append(f"Only {_MAX_NODES} of {len(nodes)} nodes are given: the leaving ones, then the fullest.")
        return Detail(self._now(), self._describe(record), nodes[:_MAX_NODES], notes)

    def _nodes_of(self, record: AutoscalerRecord) -> list[NodeNow]:
        if record.target is None:
            return []
        found = self._cluster.target(record.target)
        rules = record.model.spec.retire if record.model and record.model.spec.mode != "Advise" else None
        target = found.target if found else None
        return nodes_of(record.target, target, self._cluster.server_index, record.protected, rules)

    def _describe(self, record: AutoscalerRecord) -> AutoscalerNow:
        our_set = self._cluster.target(record.target) if record.target and is_managed_by_us(record.target) else None
        row = from_status(record, our_set.status if our_set else {}, self._shortages(record), self._now())
        pool_name = record.status.get("pool", {}).get("name", "")
        if pool := self._cluster.pools.records.get(ObjectKey(record.key.namespace, pool_name)):
            with_pool(row, pool_name, pool.status)
        recorder = self._recorder.target_recorders.get(record.key)
        if recorder and recorder.is_live:
            _add_live_figures(row, recorder, self._now())
            row.reasons = recorder.reasons_now(self._cluster.server_index.members(recorder.target).states, self._now())
            leaving = leaving_among(recorder.tracker.occupancy.nodes, self._cluster.server_index, recorder.target)
            row.leaving_nodes = len(leaving)
            row.leaving_node_names = sorted(leaving)[:_MAX_NODE_NAMES]
        return row

    def _latest(self, key: ObjectKey) -> Latest | None:
        """Returns the shortages that this process has seen and those in status, or None if it is not ours."""
        record = self._ours(key)
        if record is None:
            return None
        recorder = self._recorder.target_recorders.get(key)
        seen = [shortage_of(episode) for episode in recorder.tracker.episodes()] if recorder else []
        return Latest(seen, stored_shortages(record.status))

    def _shortages(self, record: AutoscalerRecord) -> list[Shortage]:
        latest = self._latest(record.key)
        return latest.with_recorded(self._recorded.of(record.key)) if latest else []

    # The record.

    async def _history(self, request: web.Request) -> History:
        key = key_in(request)
        now = self._now()
        start, end = range_in(request, now)
        whole = Gap(to_timestamp(start), to_timestamp(end))
        latest = self._latest(key)
        empty = History(without_record(latest.with_recorded([]) if latest else [], start, end), unobserved=[whole])
        return await self._read(key, start, end, partial(queries.history, now=now, latest=latest), empty)

    async def _timeline(self, request: web.Request) -> Timeline:
        start, end = range_in(request, self._now())
        points = points_in(request)
        empty = Timeline(start, (end - start) / points)
        key = key_in(request)
        query = partial(queries.timeline, count=points, latest=self._latest(key))
        return await self._read(key, start, end, query, empty)

    async def _demand(self, request: web.Request) -> DemandPage:
        start, end = range_in(request, self._now())
        return await self._read(key_in(request), start, end, queries.demand, DemandPage())

    async def _read(self, key: ObjectKey, start: float, end: float, query: Callable[[RecordRange], A], empty: A) -> A:
        """Runs a query, and adds what its reader should know. `empty` is the answer if the record can't be read."""
        is_ours = self._ours(key) is not None

        def read(db: sqlite3.Connection) -> A | None:
            record = RecordRange(db, str(key), start, end)
            if not (is_ours or record.is_known):
                return None
            answer = query(record)
            if record.dropped_until:
                since = to_timestamp(record.dropped_until)
                answer.notes.append(f"Before {since}, only shortages and changes fit in --history-mib.")
            return answer

        await self._recorder.journal.catch_up()
        try:
            answer = await self._store.read(read)
        except Unavailable as error:
            empty.problem = answers.UNREADABLE
            empty.notes.append(f"The record can't be read: {error}.")
            answer = empty if is_ours else None
        if answer is None:
            self._require_synced()
            raise _unknown(key)
        answer.notes += self._store.notes
        if not is_ours:
            answer.problem = answers.ENDED
            answer.notes.append(answers.NOT_OURS)
        if not self._ownership.term:
            answer.notes.append("This is a standby's record. It writes nothing, so its decisions are not applied.")
        return answer

    def _require_synced(self) -> None:
        if not self._cluster.fresh_for(None):
            raise refusal(web.HTTPServiceUnavailable, "the controller can't see the cluster at present")

    def _ours(self, key: ObjectKey) -> AutoscalerRecord | None:
        return self._cluster.autoscalers.records.get(key) if self._ownership.covers(key) else None


def _add_live_figures(row: AutoscalerNow, recorder: TargetRecorder, now: float) -> None:
    occupancy = recorder.tracker.occupancy
    row.live = True
    row.current_replicas = occupancy.size
    row.in_use = occupancy.in_use
    row.spare = occupancy.spare
    row.starting = occupancy.starting
    row.cordoned = occupancy.cordoned
    row.unit = occupancy.key.name if occupancy.key else "servers"
    if decision := recorder.tracker.sizing.decision:
        row.desired_replicas = decision.desired
        row.limit = decision.limit
    if line := recorder.tracker.line:
        first_came = line.first_came()
        row.waiting = line.length if now < line.reported_until else None
        row.waiting_seconds = None if first_came is None else int(now - first_came)
        row.waits = recent_waits(line, now)


def _unknown(key: ObjectKey) -> web.HTTPException:
    return refusal(web.HTTPNotFound, f"this controller knows no autoscaler {key}", reason=answers.UNKNOWN_AUTOSCALER)
