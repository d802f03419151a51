"""Fills in the messages that the record withholds, by reading each object's status with the user's own rights.

The record has only the place of a message that may quote a template or an address. So the API server decides who is
shown it, and whoever may read only the record learns where it is, and why it is missing.
"""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from autoscaler.history.answers import AutoscalerNow, Trouble
from autoscaler.kube.client import Client, Json
from autoscaler.kube.clock import monotonic
from autoscaler.kube.resources import AUTOSCALERS, POOLS, SETS, ApiError, ClusterError
from autoscaler.reporting.conditions import find_condition

_RESOURCES = {"FleetAutoscaler": AUTOSCALERS, "GameServerSet": SETS, "FleetPool": POOLS}
# What was read is read again after the first time, and no longer shown after the second.
_REFRESH_SECONDS = 5.0
_KEEP_SECONDS = 60.0
_TIMEOUT_SECONDS = 10.0
# For more objects of one kind and namespace, one list is cheaper.
_MAX_GETS = 10
_MAX_AT_ONCE = 8


class _Group(NamedTuple):
    kind: str
    namespace: str


class _Found(NamedTuple):
    at: float
    # The conditions of its status, or else a sentence on why there are none.
    status: Json | str


class WithheldMessages:
    """Reads in the background and remembers, so that an API server that hangs holds up no page."""

    def __init__(self, cluster: Client | ClusterError) -> None:
        self._cluster = cluster
        self._found: dict[tuple[_Group, str], _Found] = {}
        self._reading: dict[_Group, asyncio.Task[None]] = {}
        self._turns = asyncio.Semaphore(_MAX_AT_ONCE)

    async def fill_in(self, rows: Sequence[AutoscalerNow], seconds: float) -> list[AutoscalerNow]:
        """Returns the rows with their messages. It waits at most so long for those that it does not have yet."""
        now = monotonic()
        self._found = {key: found for key, found in self._found.items() if now - found.at < _KEEP_SECONDS}
        due: defaultdict[_Group, set[str]] = defaultdict(set)
        awaited = set()
        for row in rows:
            for trouble in row.troubles:
                if not trouble.withheld or trouble.withheld.kind not in _RESOURCES:
                    continue
                group = _Group(trouble.withheld.kind, row.namespace)
                found = self._found.get((group, trouble.withheld.name))
                is_missing = found is None or _message_in(found, trouble) is None
                if is_missing:
                    awaited.add(group)
                if is_missing or (found and now - found.at >= _REFRESH_SECONDS):
                    due[group].add(trouble.withheld.name)
        self._reading = {group: task for group, task in self._reading.items() if not task.done()}
        for group in due.keys() - self._reading.keys():
            self._reading[group] = asyncio.create_task(self._read(group, due[group]))
        if awaited:
            await asyncio.wait([self._reading[group] for group in awaited], timeout=seconds)
        return [replace(row, troubles=[self._filled(row, trouble) for trouble in row.troubles]) for row in rows]

    async def close(self) -> None:
        for task in self._reading.values():
            task.cancel()
        await asyncio.gather(*self._reading.values(), return_exceptions=True)

    def _filled(self, row: AutoscalerNow, trouble: Trouble) -> Trouble:
        if not trouble.withheld or trouble.withheld.kind not in _RESOURCES:
            return trouble
        found = self._found.get((_Group(trouble.withheld.kind, row.namespace), trouble.withheld.name))
        if found is None:
            return replace(trouble, message=f"{trouble.message} The API server has not given it yet.")
        message = _message_in(found, trouble)
        return replace(trouble, message=f"{trouble.message} That has just changed." if message is None else message)

    async def _read(self, group: _Group, names: Collection[str]) -> None:
        client = self._cluster
        try:
            if isinstance(client, ClusterError):
                self._note(group, names, "Reading it takes a kubeconfig.")
                return
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                if len(names) <= _MAX_GETS or not await self._list(client, group, names):
                    await asyncio.gather(*(self._get(client, group, name) for name in names))
        except TimeoutError:
            began = monotonic() - _TIMEOUT_SECONDS
            late = [name for name in names if (group, name) not in self._found or self._found[group, name].at < began]
            self._note(group, late, "The API server does not answer.")

    async def _list(self, client: Client, group: _Group, names: Collection[str]) -> bool:
        """Returns False for a user who may not list them, and yet may get some by name."""
        try:
            async with self._turns:
                bodies = await client.items(_RESOURCES[group.kind].path(group.namespace))
        except ClusterError as error:
            if isinstance(error, ApiError) and error.status == 403:
                return False
            self._note(group, names, _why_not(error))
            return True
        by_name = {body["metadata"]["name"]: body for body in bodies}
        for name in names:
            self._note(group, [name], _conditions_of(by_name.get(name, {})))
        return True

    async def _get(self, client: Client, group: _Group, name: str) -> None:
        try:
            async with self._turns:
                body = await client.get(_RESOURCES[group.kind].path(group.namespace, name))
        except ClusterError as error:
            self._note(group, [name], _why_not(error))
        else:
            self._note(group, [name], _conditions_of(body))

    def _note(self, group: _Group, names: Collection[str], status: Json | str) -> None:
        for name in names:
            self._found[group, name] = _Found(monotonic(), status)


def _conditions_of(body: Json) -> Json:
    return {"conditions": body.get("status", {}).get("conditions", [])}


def _why_not(error: ClusterError) -> str:
    if isinstance(error, ApiError) and error.status == 403:
        return "You may not get that object, so ask somebody who may."
    return f"That can't be read: {error}."


def _message_in(found: _Found, trouble: Trouble) -> str | None:
    """Returns None if the condition had another reason when it was read, so that its message is not this trouble's."""
    if isinstance(found.status, str):
        return f"{trouble.message} {found.status}"
    assert trouble.withheld
    condition = find_condition(found.status, trouble.withheld.condition)
    return condition.get("message", "") if condition.get("reason") == trouble.withheld.reason else None
