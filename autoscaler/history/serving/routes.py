"""Serves the record, and each autoscaler's present state. The routes only read, and ask for no credentials."""

import asyncio
import sqlite3
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable
from functools import partial
from math import isfinite
from typing import TypeVar

import msgspec
from aiohttp import web

from autoscaler.history import answers, queries
from autoscaler.history.answers import AutoscalerNow, DemandPage, Detail, History, NodeNow, Overview, Timeline
from autoscaler.history.database import Unavailable
from autoscaler.history.present import from_status, trouble_first, with_pool
from autoscaler.history.reading import RecordRange
from autoscaler.history.recorder.recorder import Recorder
from autoscaler.kube.clock import Clock
from autoscaler.kube.resources import ObjectKey
from autoscaler.platforms.registry import OUR_SET, platform_of, unsupported
from autoscaler.state.cluster import ClusterState
from autoscaler.state.ownership import Ownership
from autoscaler.state.records import AutoscalerRecord
from crds.conditions import LAST_TIME, to_timestamp
from crds.fields.shortage import Shortage, stored_shortages, with_earlier

A = TypeVar("A", History, Timeline, DemandPage)
_MAX_NODES = 500
# So many requests are answered or wait for their turn. One more is refused.
MAX_AT_ONCE = 12
# The overview lets the controller run after so many autoscalers.
_SLICE = 25
_RANGE = ("start", "end", "seconds")


def _json(body: object) -> web.Response:
    headers = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}
    return web.Response(body=msgspec.json.encode(body), content_type="application/json", headers=headers)


def _refusal(kind: type[web.HTTPException], message: str, **fields: str) -> web.HTTPException:
    return kind(text=msgspec.json.encode({"message": message, **fields}).decode(), content_type="application/json")


def _number(request: web.Request, name: str, default: float, most: float) -> float:
    try:
        number = float(request.query.get(name, default))
    except ValueError:
        number = -1
    if not (isfinite(number) and 0 <= number <= most):
        raise _refusal(web.HTTPBadRequest, f"{name} must be a number from 0 to {most}")
    return number


class HistoryRoutes:
    def __init__(self, cluster: ClusterState, ownership: Ownership, recorder: Recorder, clock: Clock) -> None:
        self._cluster, self._ownership, self._recorder, self._now = cluster, ownership, recorder, clock.now
        self._store, self._at_once = recorder.journal.store, 0
        self._describing = asyncio.Lock()

    def routes(self) -> list[web.RouteDef]:
        one = f"{answers.ROOT}/{{namespace}}/{{name}}"
        parts = {
            answers.ROOT: (self._overview, ("namespace",)),
            one: (self._detail, ()),
            f"{one}/story": (self._story, _RANGE),
            f"{one}/timeline": (self._timeline, (*_RANGE, "points")),
            f"{one}/demand": (self._demand, _RANGE),
        }
        return [web.get(path, partial(self._admit, *each)) for path, each in parts.items()]

    async def _admit(
        self, answer: Callable[[web.Request], Awaitable[web.Response]], known: tuple[str, ...], request: web.Request
    ) -> web.Response:
        if request.query.keys() - {*known, "leader"}:
            raise _refusal(web.HTTPBadRequest, f"the parameters of this route are {', '.join((*known, 'leader'))}")
        if request.query.get("leader", "true") != "true":
            raise _refusal(web.HTTPBadRequest, "leader must be true, or be left out")
        if "leader" in request.query and not self._ownership.term:
            raise _refusal(web.HTTPConflict, "this controller is a standby")
        if self._at_once >= MAX_AT_ONCE:
            raise _refusal(web.HTTPTooManyRequests, "too many are reading the record; try again")
        self._at_once += 1
        try:
            return await answer(request)
        finally:
            self._at_once -= 1

    async def _overview(self, request: web.Request) -> web.Response:
        self._require_synced()
        namespace, rows = request.query.get("namespace"), []
        async with self._describing:  # Several at once would take several slices of each turn of the loop.
            keys = [key for key in self._cluster.autoscalers.records if namespace in (None, key.namespace)]
            for first in range(0, len(keys), _SLICE):
                rows += [self._describe(each) for each in map(self._ours, keys[first : first + _SLICE]) if each]
                await asyncio.sleep(0)
        return _json(Overview(self._now(), trouble_first(rows), self._store.notes))

    async def _detail(self, request: web.Request) -> web.Response:
        self._require_synced()
        key = _key(request)
        if (record := self._ours(key)) is None:
            raise _unknown(key)
        index, states = self._cluster.server_index, defaultdict[str, Counter[str]](Counter)
        for server in index.members(record.target).live() if record.target else ():
            state = "Cordoned" if server.cordon.reason else "Starting" if server.starting else server.state
            states[server.node][state] += 1
        fullest = sorted(states, key=lambda node: (-states[node].total(), node))
        leaving = index.nodes.leaving_for(record.target)
        nodes = [NodeNow(node, node in leaving, dict(states[node])) for node in fullest[:_MAX_NODES]]
        notes = [f"Only the fullest {_MAX_NODES} of {len(fullest)} nodes are given."] * (len(fullest) > _MAX_NODES)
        return _json(Detail(self._now(), self._describe(record), nodes, [*self._store.notes, *notes]))

    async def _story(self, request: web.Request) -> web.Response:
        start, end = self._range(request)
        now, empty = self._now(), History(unobserved=[answers.Gap(to_timestamp(start), to_timestamp(end))])
        story = await self._read(request, start, end, lambda record: queries.history(record, now), empty)
        if record := self._ours(_key(request)):
            first, last = to_timestamp(start), to_timestamp(end)
            latest = [each for each in self._shortages(record) if each.start <= last and each.end >= first]
            # The record may say that one goes on because the controller was killed in the middle of it.
            earlier = with_earlier(latest, (Shortage(**each) for each in story.shortages))
            story.shortages = [each.model_dump() for each in earlier]
        return _json(story)

    async def _timeline(self, request: web.Request) -> web.Response:
        (start, end), points = self._range(request), request.query.get("points", "240")
        count = int(points) if points.isdecimal() and len(points) < 10 else 0
        if not 1 <= count <= answers.MAX_POINTS:
            raise _refusal(web.HTTPBadRequest, f"points must be a whole number from 1 to {answers.MAX_POINTS}")
        empty = Timeline(start, (end - start) / count)
        return _json(await self._read(request, start, end, lambda record: queries.timeline(record, count), empty))

    async def _demand(self, request: web.Request) -> web.Response:
        return _json(await self._read(request, *self._range(request), queries.demand, DemandPage()))

    def _range(self, request: web.Request) -> tuple[float, float]:
        """Reads `start` and `end`, or `seconds` up to now. The controller's clock may differ from its reader's."""
        if "start" in request.query and "seconds" in request.query:
            raise _refusal(web.HTTPBadRequest, "give start or seconds, not both")
        end = _number(request, "end", self._now(), LAST_TIME)
        start = _number(request, "start", max(0, end - _number(request, "seconds", 3600, LAST_TIME)), LAST_TIME)
        if not 1e-6 < end - start <= answers.MAX_SECONDS:
            raise _refusal(web.HTTPBadRequest, f"the range must be above 0 and at most {answers.MAX_SECONDS} s")
        return start, end

    async def _read(
        self, request: web.Request, start: float, end: float, query: Callable[[RecordRange], A], empty: A
    ) -> A:
        key = _key(request)
        is_ours = self._ours(key) is not None

        def read(db: sqlite3.Connection) -> A | None:
            record = RecordRange(db, str(key), start, end)
            answer = query(record) if is_ours or record.is_known else None
            if answer and record.dropped_until:
                since = to_timestamp(record.dropped_until)
                answer.notes.append(f"Before {since}, only shortages and changes fit in --history-mib.")
            return answer

        await self._recorder.journal.catch_up()
        try:
            answer = await self._store.read(read)
        except Unavailable as error:
            answer = empty if is_ours else None
            empty.problem = answers.UNREADABLE
            empty.notes.append(f"The record can't be read: {error}.")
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
            raise _refusal(web.HTTPServiceUnavailable, "the controller can't see the cluster at present")

    def _ours(self, key: ObjectKey) -> AutoscalerRecord | None:
        return self._cluster.autoscalers.records.get(key) if self._ownership.covers(key) else None

    def _shortages(self, record: AutoscalerRecord) -> list[Shortage]:
        watch = self._recorder.watches.get(record.key)
        seen = [each.as_shortage() for each in watch.tracker.episodes()] if watch else []
        return with_earlier(seen, stored_shortages(record.status))

    def _describe(self, record: AutoscalerRecord) -> AutoscalerNow:
        target, watch = record.target, self._recorder.watches.get(record.key)
        is_set = target and not unsupported(target) and platform_of(target) is OUR_SET
        found = self._cluster.target(target) if target and is_set else None
        row = from_status(record, found.status if found else {}, self._shortages(record), self._now())
        name = record.status.get("pool", {}).get("name", "")
        if pool := self._cluster.pools.records.get(ObjectKey(record.key.namespace, name)):
            with_pool(row, name, pool.status)
        if watch is None or not watch.is_live:
            return row
        it, decision = watch.tracker.occupancy, watch.tracker.steering.decision
        row.current_replicas, row.in_use, row.spare = it.size, it.in_use, it.spare
        row.starting, row.cordoned, row.unit = it.starting, it.cordoned, it.key.name if it.key else "servers"
        row.reasons, row.live = watch.reasons, True
        if decision:
            row.desired_replicas, row.limit = decision.desired, decision.limit
        return row


def _key(request: web.Request) -> ObjectKey:
    return ObjectKey(request.match_info["namespace"], request.match_info["name"])


def _unknown(key: ObjectKey) -> web.HTTPException:
    return _refusal(web.HTTPNotFound, f"this controller knows no autoscaler {key}", reason=answers.UNKNOWN_AUTOSCALER)
