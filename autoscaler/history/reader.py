"""Reads what the controllers know. Where they can't be reached, it falls back on status, and says what is missing."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from autoscaler.history.answers import FROM_STATUS, AutoscalerNow, Detail, Gap, History, Overview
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


class Reader:
    """Answers the commands and the dashboard.

    Every method raises Unreachable if neither a controller nor the cluster answers, and Unknown for a wrong name.
    """

    def __init__(self, controllers: Controllers, cluster: Client | ClusterError, namespace: str) -> None:
        self.controllers = controllers
        # A client, or else why there is none.
        self.cluster = cluster
        self._default_namespace = namespace

    async def locate(self, name: str, namespace: str | None) -> ObjectKey:
        """Finds an autoscaler. Without a namespace, it is in the context's, unless only one other has that name."""
        key = ObjectKey(namespace or self._default_namespace, name)
        if namespace:
            return key
        try:
            overview = await self.overview(None)
        except Unreachable:
            return key
        namesakes = [ObjectKey(row.namespace, row.name) for row in overview.autoscalers if row.name == name]
        if not namesakes or key in namesakes:
            return key
        if len(namesakes) > 1:
            raise Unknown(f"say which one with --namespace: {', '.join(map(str, namesakes))}")
        return namesakes[0]

    async def overview(self, namespace: str | None) -> Overview:
        try:
            overview, coverage = await self.controllers.overview_with_coverage(namespace)
        except Unreachable as error:
            async with self._falling_back(error) as client:
                rows = await _rows_from_status(client, namespace)
            notes = _fallback_notes(error, "The servers in use, spare and starting are missing.")
            return Overview(time.time(), trouble_first(rows), notes)
        if isinstance(self.cluster, Client) and (coverage.failures or coverage.may_lack_shards):
            with suppress(ClusterError):  # The autoscalers of a shard that was not reached must not just vanish.
                stored = await _rows_from_status(self.cluster, namespace)
                by_name = {(row.namespace, row.name): row for row in (*stored, *overview.autoscalers)}
                if len(by_name) > len(overview.autoscalers) and not coverage.failures:
                    overview.notes.append(f"Some are shown from status: their shard was not found, and {OTHER_SHARDS}.")
                overview.autoscalers = trouble_first(by_name.values())
        return overview

    async def detail(self, key: ObjectKey) -> Detail:
        try:
            return await self.controllers.detail(key)
        except Unreachable as error:
            async with self._falling_back(error) as client:
                body = await _get_autoscaler(client, key)
                (row,) = await _rows_from_status(client, key.namespace, [body])
            reason = body.get("status", {}).get("reason")
            row.reasons = [reason] if reason else []
            notes = _fallback_notes(error, "Its servers, and its past but for the last shortages, are missing.")
            return Detail(time.time(), row, notes=notes, problem=FROM_STATUS)

    async def history(self, key: ObjectKey, when: When) -> History:
        try:
            return await self.controllers.history(key, when)
        except Unreachable as error:
            async with self._falling_back(error) as client:
                body = await _get_autoscaler(client, key)
            end = when.end or time.time()
            gap = Gap(to_timestamp(max(0, end - when.seconds)), to_timestamp(end))
            shortages = [
                shortage.model_dump()
                for shortage in stored_shortages(body.get("status"))
                if shortage.start <= gap.end and (shortage.end >= gap.start or shortage.ongoing)
            ]
            missing = f"The decisions, and all but the last {MAX_IN_STATUS} shortages, are missing."
            return History(shortages, unobserved=[gap], notes=_fallback_notes(error, missing), problem=FROM_STATUS)

    @asynccontextmanager
    async def _falling_back(self, cause: Unreachable) -> AsyncIterator[Client]:
        """Yields the cluster's client. If that fails too, raises Unreachable with both causes."""
        try:
            if isinstance(self.cluster, ClusterError):
                raise self.cluster
            yield self.cluster
        except ClusterError as error:
            causes = dict.fromkeys([str(cause), str(error)])
            raise Unreachable("can't reach the controller: " + "; nor can status be read: ".join(causes)) from None


def _fallback_notes(error: Unreachable, missing: str) -> list[str]:
    return [
        f"Can't reach the controller: {error}.",
        "This is what status holds, which is stale if no controller runs.",
        missing,
    ]


async def _get_autoscaler(client: Client, key: ObjectKey) -> Json:
    body = await get_if_there(client, AUTOSCALERS.path(*key))
    if body is None:
        raise Unknown(f"there is no autoscaler {key} in fleetscale.dev; for one of Agones's, see `migrate --advise`")
    return body


async def _rows_from_status(
    client: Client, namespace: str | None, bodies: list[Json] | None = None
) -> list[AutoscalerNow]:
    """Describes these autoscalers, or by default all of the namespace."""
    set_statuses: dict[TargetId | None, Json] = {}
    for body in await client.items(SETS.path(namespace)):
        metadata = body["metadata"]
        set_statuses[TargetId.our_set(metadata["namespace"], metadata["name"])] = body.get("status", {})
    now = time.time()
    records = map(autoscaler_record, bodies or await client.items(AUTOSCALERS.path(namespace)))
    return [
        from_status(record, set_statuses.get(record.target, {}), stored_shortages(record.status), now)
        for record in records
    ]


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
        yield Reader(controllers, cluster, namespace)
