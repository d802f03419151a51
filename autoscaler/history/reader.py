"""Reads what the controllers know. Where they can't be reached, it falls back on status, and says what is missing."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, suppress
from typing import TypeVar

from autoscaler.history.answers import FROM_STATUS, AutoscalerNow, Detail, Gap, History, Overview
from autoscaler.history.client import (
    OTHER_SHARDS,
    Controllers,
    Coverage,
    Unknown,
    Unreachable,
    When,
    at_url,
    in_cluster,
    service_named,
)
from autoscaler.history.present import from_status, trouble_first
from autoscaler.history.replicas import FIND_PODS, LEADER_SECONDS
from autoscaler.history.shortages import without_record
from autoscaler.history.withheld import WithheldMessages
from autoscaler.kube.client import Client, Json, connect
from autoscaler.kube.conditional import get_if_there
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import AUTOSCALERS, SETS, ClusterError, ObjectKey
from autoscaler.platforms.registry import is_managed_by_us
from autoscaler.state.records import autoscaler_record
from crds.conditions import to_timestamp
from crds.fields.shortage import MAX_IN_STATUS, stored_shortages
from crds.fleetautoscaler import TargetId
from policies.wording import lasted

T = TypeVar("T")
# A command takes a controller to hang if it does not tell the present by then. That leaves time for a standby.
_HANG_SECONDS = LEADER_SECONDS + 2
_HANGS = f"no answer in {lasted(_HANG_SECONDS)}"
# A command waits so long for the messages that the record withholds.
_MESSAGES_SECONDS = 5.0
_STATUS_TIMEOUT_SECONDS = 30


class Reader:
    """Answers the commands and the dashboard.

    `overview` and `history` fall back on status. The dashboard, which must not wait for a controller to fail, asks the
    two sources by themselves. Every method raises Unreachable if it gets no answer, and Unknown for a wrong name.
    """

    def __init__(self, controllers: Controllers, cluster: Client | ClusterError, namespace: str) -> None:
        self.controllers = controllers
        # A client, or else why there is none.
        self.cluster = cluster
        self.messages = WithheldMessages(cluster)
        self._default_namespace = namespace
        self._is_hanging = False

    async def locate(self, name: str, namespace: str | None) -> ObjectKey:
        """Finds an autoscaler. Without a namespace, it is in the context's, unless only one other has that name."""
        key = ObjectKey(namespace or self._default_namespace, name)
        if namespace:
            return key
        try:
            overview = await self._overview(None)
        except Unreachable:
            return key
        namesakes = [ObjectKey(row.namespace, row.name) for row in overview.autoscalers if row.name == name]
        if not namesakes or key in namesakes:
            return key
        if len(namesakes) > 1:
            raise Unknown(f"say which one with --namespace: {', '.join(map(str, namesakes))}")
        return namesakes[0]

    async def overview(self, namespace: str | None) -> Overview:
        self._is_hanging = False  # A watch asks anew each time.
        overview = await self._overview(namespace)
        overview.autoscalers = await self.messages.fill_in(overview.autoscalers, _MESSAGES_SECONDS)
        return overview

    async def _overview(self, namespace: str | None) -> Overview:
        try:
            answer = await self._unless_hanging(lambda: self.controllers.overview_with_coverage(namespace))
            return await self._with_missing_shards(*answer, namespace)
        except Unreachable as error:
            with _falling_back(error):
                overview = await self.stored_overview(namespace)
            missing = "The servers in use, spare and starting are missing."
            overview.notes = _fallback_notes(error, status_age(overview.autoscalers, overview.now), missing)
            return overview

    async def detail(self, key: ObjectKey) -> Detail:
        """Asks only the controllers."""
        return await self._unless_hanging(lambda: self.controllers.detail(key))

    async def _unless_hanging(self, question: Callable[[], Awaitable[T]]) -> T:
        """Asks what a controller answers from memory. A command with several questions waits in vain only once."""
        if not self._is_hanging:
            try:
                return await asyncio.wait_for(question(), _HANG_SECONDS)
            except TimeoutError:
                self._is_hanging = True
        raise Unreachable(_HANGS)

    async def history(self, key: ObjectKey, when: When) -> History:
        try:
            # Days of the record may take long to read, so a quick question tells whether anybody is there.
            with suppress(Unknown, Unreachable):
                await self.detail(key)
            if self._is_hanging:
                raise Unreachable(_HANGS)
            return await self.controllers.history(key, when)
        except Unreachable as error:
            with _falling_back(error):
                detail, history = await self.stored_fleet(key, when, with_its_set=False)
            missing = f"The decisions, and all but the last {MAX_IN_STATUS} shortages, are missing."
            history.notes = _fallback_notes(error, status_age([detail.autoscaler], detail.now), missing)
            return history

    async def live_overview(self, namespace: str | None) -> Overview:
        """Asks the controllers. The autoscalers of a shard that was not reached are added from status."""
        return await self._with_missing_shards(*await self.controllers.overview_with_coverage(namespace), namespace)

    async def _with_missing_shards(self, overview: Overview, coverage: Coverage, namespace: str | None) -> Overview:
        if coverage.failures or coverage.may_lack_shards:
            with suppress(Unreachable):
                stored = (await self.stored_overview(namespace)).autoscalers
                by_name = {(row.namespace, row.name): row for row in (*stored, *overview.autoscalers)}
                if len(by_name) > len(overview.autoscalers) and not coverage.failures:
                    overview.notes.append(f"Some are shown from status: their shard was not found, and {OTHER_SHARDS}.")
                overview.autoscalers = trouble_first(by_name.values())
        return overview

    async def stored_overview(self, namespace: str | None) -> Overview:
        """Asks only the API server."""
        async with self._asking_cluster() as client:
            sets, bodies = await asyncio.gather(
                client.items(SETS.path(namespace)), client.items(AUTOSCALERS.path(namespace))
            )
        return Overview(time.time(), trouble_first(await _rows_from_status(bodies, sets)))

    async def stored_fleet(self, key: ObjectKey, when: When, *, with_its_set: bool = True) -> tuple[Detail, History]:
        """Asks only the API server."""
        async with self._asking_cluster() as client:
            body = await _get_autoscaler(client, key)
            target = autoscaler_record(body).target
            our_set = None
            if with_its_set and target and is_managed_by_us(target):
                our_set = await get_if_there(client, SETS.path(target.namespace, target.name))
        now = time.time()
        (row,) = await _rows_from_status([body], [our_set] if our_set else [])
        reason = body.get("status", {}).get("reason")
        row.reasons = [reason] if reason else []
        end = when.end or now
        gap = Gap(to_timestamp(max(0, min(now, end - when.seconds))), to_timestamp(min(now, end)))
        shortages = without_record(stored_shortages(body.get("status")), end - when.seconds, end)
        return Detail(now, row, problem=FROM_STATUS), History(shortages, unobserved=[gap], problem=FROM_STATUS)

    @asynccontextmanager
    async def _asking_cluster(self) -> AsyncIterator[Client]:
        if isinstance(self.cluster, ClusterError):
            raise Unreachable(str(self.cluster))
        try:
            async with asyncio.timeout(_STATUS_TIMEOUT_SECONDS):
                yield self.cluster
        except ClusterError as error:
            raise Unreachable(str(error)) from None
        except TimeoutError:
            raise Unreachable(f"the API server gave no answer in {_STATUS_TIMEOUT_SECONDS} s") from None


@contextmanager
def _falling_back(cause: Unreachable) -> Iterator[None]:
    """If status can't be read either, raises Unreachable with both causes."""
    try:
        yield
    except Unreachable as error:
        causes = dict.fromkeys([str(cause), str(error)])
        raise Unreachable("can't reach the controller: " + "; nor can status be read: ".join(causes)) from None


def status_age(rows: Sequence[AutoscalerNow], now: float) -> str:
    """Says when a controller last wrote the status of these autoscalers, such as "9 h ago". Empty if none says."""
    ages = [max(0.0, now - row.observed_at) for row in rows if row.observed_at]
    if not ages:
        return ""
    return " to ".join(dict.fromkeys([lasted(min(ages)), lasted(max(ages))])) + " ago"


def _fallback_notes(error: Unreachable, age: str, missing: str) -> list[str]:
    held = f"held {age}" if age else "holds"
    return [
        f"Can't reach the controller: {error}.",
        f"This is what status {held}, which is stale if no controller runs. To see whether one does: {FIND_PODS}",
        missing,
    ]


async def _get_autoscaler(client: Client, key: ObjectKey) -> Json:
    body = await get_if_there(client, AUTOSCALERS.path(*key))
    if body is None:
        raise Unknown(f"there is no autoscaler {key} in fleetscale.dev; for one of Agones's, see `migrate --advise`")
    return body


async def _rows_from_status(autoscalers: list[Json], sets: list[Json]) -> list[AutoscalerNow]:
    set_statuses: dict[TargetId | None, Json] = {}
    for body in sets:
        metadata = body["metadata"]
        set_statuses[TargetId.our_set(metadata["namespace"], metadata["name"])] = body.get("status", {})
    now = time.time()
    rows = []
    for record in map(autoscaler_record, autoscalers):
        rows.append(from_status(record, set_statuses.get(record.target, {}), stored_shortages(record.status), now))
        await asyncio.sleep(0)  # A thousand specs take long to parse, and a page must open meanwhile.
    return rows


@asynccontextmanager
async def reading(address: str | None, credentials: Credentials) -> AsyncIterator[Reader]:
    """Yields a Reader. Raises ClusterError.

    `address` is a controller's URL, or its Service as NAMESPACE/NAME. With a URL, no kubeconfig is needed.
    """
    service = service_named(address) if address else None
    async with AsyncExitStack() as stack:
        try:
            cluster: Client | ClusterError = await stack.enter_async_context(connect(credentials))
            namespace = await asyncio.to_thread(credentials.namespace)
        except ClusterError as error:
            if address is None or service:
                raise
            cluster = error
            namespace = "default"
        if address and not service:
            url = address if "://" in address else f"http://{address}"
            controllers = await stack.enter_async_context(at_url(url))
        else:
            assert isinstance(cluster, Client)
            controllers = in_cluster(cluster, service)
        reader = Reader(controllers, cluster, namespace)
        stack.push_async_callback(reader.messages.close)
        yield reader
