"""Reads what the controllers know. Where they can't be reached, it falls back on status, and says what is missing."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from autoscaler.history.answers import AutoscalerNow, Detail, Gap, History, Overview
from autoscaler.history.client import (
    OTHER_SHARDS,
    Controllers,
    Unknown,
    Unreachable,
    When,
    at_url,
    in_cluster,
    service_named,
)
from autoscaler.history.present import from_status, trouble_first
from autoscaler.kube.client import Client, Json, connect
from autoscaler.kube.conditional import get_if_there
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import AUTOSCALERS, SETS, ClusterError, ObjectKey
from autoscaler.state.records import autoscaler_record
from crds.conditions import to_timestamp
from crds.fields.shortage import MAX_IN_STATUS, stored_shortages
from crds.fleetautoscaler import TargetId

_FROM_STATUS = "This is what status holds, which is stale if no controller runs."


class Reader:
    """Every method raises Unreachable if neither a controller nor the cluster answers, and Unknown for a wrong name.

    `cluster` is a client, or else why there is none.
    """

    def __init__(self, controllers: Controllers, cluster: Client | ClusterError, namespace: str) -> None:
        self.controllers, self._cluster = controllers, cluster
        self._usual_namespace = namespace

    @property
    def cluster(self) -> Client | ClusterError:
        return self._cluster

    async def locate(self, name: str, namespace: str | None) -> ObjectKey:
        """Without a namespace, it is the context's, unless only one other has an autoscaler of this name."""
        key = ObjectKey(namespace or self._usual_namespace, name)
        if namespace:
            return key
        with suppress(Unreachable):
            keys = [ObjectKey(each.namespace, each.name) for each in (await self.overview(None)).autoscalers]
            if key not in keys and (others := [each for each in keys if each.name == name]):
                if len(others) > 1:
                    raise Unknown(f"say which one with --namespace: {', '.join(map(str, others))}")
                return others[0]
        return key

    async def overview(self, namespace: str | None) -> Overview:
        try:
            overview = await self.controllers.overview(namespace)
        except Unreachable as error:
            missing = "The servers in use, spare and starting are missing."
            async with self._falling_back(error) as client:
                rows = await _rows(client, namespace)
            return Overview(time.time(), trouble_first(rows), [_cannot_reach(error), _FROM_STATUS, missing])
        is_one_down = any(each.startswith("Can't reach") for each in overview.notes)
        if isinstance(self._cluster, Client) and (is_one_down or self.controllers.may_lack_shards):
            with suppress(ClusterError):  # The autoscalers of a shard that was not reached must not just vanish.
                both = [*await _rows(self._cluster, namespace), *overview.autoscalers]
                by_name = {(each.namespace, each.name): each for each in both}
                if len(by_name) > len(overview.autoscalers) and not is_one_down:
                    overview.notes.append(f"Some are shown from status: their shard was not found, and {OTHER_SHARDS}.")
                overview.autoscalers = trouble_first(by_name.values())
        return overview

    async def detail(self, key: ObjectKey) -> Detail:
        try:
            return await self.controllers.detail(key)
        except Unreachable as error:
            async with self._falling_back(error) as client:
                body = await _autoscaler(client, key)
                (row,) = await _rows(client, key.namespace, [body])
            row.reasons = [reason] if (reason := body.get("status", {}).get("reason")) else []
            missing = "Its servers, and its past but for the last shortages, are missing."
            return Detail(time.time(), row, [], [_cannot_reach(error), _FROM_STATUS, missing])

    async def story(self, key: ObjectKey, when: When) -> History:
        try:
            return await self.controllers.story(key, when)
        except Unreachable as error:
            async with self._falling_back(error) as client:
                stored = stored_shortages((await _autoscaler(client, key)).get("status"))
            end = when.end or time.time()
            first, last = to_timestamp(max(0, end - when.seconds)), to_timestamp(end)
            shortages = [
                each.model_dump() for each in stored if each.start <= last and (each.end >= first or each.ongoing)
            ]
            missing = f"The decisions, and all but the last {MAX_IN_STATUS} shortages, are missing."
            return History(
                shortages, unobserved=[Gap(first, last)], notes=[_cannot_reach(error), _FROM_STATUS, missing]
            )

    @asynccontextmanager
    async def _falling_back(self, cause: Unreachable) -> AsyncIterator[Client]:
        try:
            if isinstance(self._cluster, ClusterError):
                raise self._cluster
            yield self._cluster
        except ClusterError as error:
            also = "" if str(error) == str(cause) else f"; nor can status be read: {error}"
            raise Unreachable(f"can't reach the controller: {cause}{also}") from None


def _cannot_reach(error: Unreachable) -> str:
    return f"Can't reach the controller: {error}."


async def _autoscaler(client: Client, key: ObjectKey) -> Json:
    if (body := await get_if_there(client, AUTOSCALERS.path(*key))) is None:
        raise Unknown(f"there is no autoscaler {key} in fleetscale.dev; for one of Agones's, see `migrate --advise`")
    return body


async def _rows(client: Client, namespace: str | None, bodies: list[Json] | None = None) -> list[AutoscalerNow]:
    sets, now = await client.items(SETS.path(namespace)), time.time()
    statuses = {TargetId.our_set(e["metadata"]["namespace"], e["metadata"]["name"]): e.get("status", {}) for e in sets}
    records = map(autoscaler_record, bodies or await client.items(AUTOSCALERS.path(namespace)))
    return [
        from_status(each, statuses.get(each.target, {}) if each.target else {}, stored_shortages(each.status), now)
        for each in records
    ]


@asynccontextmanager
async def reading(address: str | None, credentials: Credentials) -> AsyncIterator[Reader]:
    """`address` is a controller's URL, or its Service as NAMESPACE/NAME. With a URL, no kubeconfig is needed.

    Raises ClusterError.
    """
    service = service_named(address) if address else None
    async with AsyncExitStack() as stack:
        try:
            cluster: Client | ClusterError = await stack.enter_async_context(connect(credentials))
            namespace = await asyncio.to_thread(credentials.namespace)
        except ClusterError as error:
            if address is None or service:
                raise
            cluster, namespace = error, "default"
        if address and not service:
            controllers = await stack.enter_async_context(at_url(address if "://" in address else f"http://{address}"))
        else:
            assert isinstance(cluster, Client)
            controllers = in_cluster(cluster, service)
        yield Reader(controllers, cluster, namespace)
