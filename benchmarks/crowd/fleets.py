"""Creates many Fleets with their servers and autoscalers, and makes a group of them shrink at one moment."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable
from datetime import UTC, datetime
from typing import TypeVar

from autoscaler.kube.client import Json
from autoscaler.kube.resources import AUTOSCALERS
from tests.support.cluster import Space, eventually
from tests.support.manifests import autoscaler, buffer, chain, fleet, schedule, server

T = TypeVar("T")
SERVERS_EACH = 3
SIZE_AFTER_SHRINKING = 1
_PARALLEL_WRITES = 8


async def for_each(items: Iterable[T], write: Callable[[T], Awaitable[object]]) -> None:
    """Call `write` for every item, a few at a time."""
    remaining = iter(items)

    async def work() -> None:
        for item in remaining:
            await write(item)

    await asyncio.gather(*(work() for _ in range(_PARALLEL_WRITES)))


def ready_server(fleet_name: str, number: int) -> Json:
    return server(f"{fleet_name}-{number}", node=f"node-{number % SERVERS_EACH}", owner=fleet_name)


def steady_policy() -> Json:
    return buffer(SERVERS_EACH, maxReplicas=100_000)


def shrinking_policy(at: int) -> Json:
    """Return a policy that keeps a fleet's size until the Unix time `at`, and asks for fewer servers after it."""
    end = datetime.fromtimestamp(at, UTC).isoformat()
    return chain(event=schedule(steady_policy(), between={"end": end}), usual=buffer(SIZE_AFTER_SHRINKING))


async def create_fleets(space: Space, names: Iterable[str]) -> None:
    """Create Fleets and their Ready servers. No controller of Agones runs, so nothing else creates or removes any."""
    await for_each(
        names,
        lambda name: space.create(fleet(SERVERS_EACH, name), *(ready_server(name, n) for n in range(SERVERS_EACH))),
    )


async def create_autoscalers(space: Space, names: Iterable[str], policy: Json) -> None:
    await for_each(names, lambda name: space.create(autoscaler(policy, name, fleetName=name)))


async def set_policies(space: Space, names: Iterable[str], policy: Json) -> None:
    patch = {"spec": {"policy": policy}}
    await for_each(names, lambda name: space.client.patch(AUTOSCALERS.path(space.name, name), patch))


async def wait_for_statuses(space: Space) -> None:
    """Wait until the controller has reported on the present spec of every autoscaler in the namespace."""

    async def behind() -> int:
        found = await space.client.items(AUTOSCALERS.path(space.name))
        return sum(each.get("status", {}).get("observedGeneration") != each["metadata"]["generation"] for each in found)

    await eventually(behind, 0, seconds=600, longest_pause=3)
