"""Reaches the controllers' history routes: at a URL, or in the chart's pods through the API server."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import NamedTuple, TypeVar
from urllib.parse import quote, urlencode

import aiohttp
import msgspec

from autoscaler.history.answers import (
    ENDED,
    ROOT,
    UNKNOWN_AUTOSCALER,
    DemandPage,
    Detail,
    History,
    Overview,
    RecordAnswer,
    Timeline,
)
from autoscaler.history.migration import migrate_answer, refusal_reason
from autoscaler.history.present import trouble_first
from autoscaler.history.replicas import LEADER_SECONDS, ask_service, find_services
from autoscaler.kube.client import Client, Json
from autoscaler.kube.failures import why_no_answer
from autoscaler.kube.resources import ApiError, ClusterError, ObjectKey
from autoscaler.kube.throttle import Throttle
from crds.base import LABEL_PATTERN

T = TypeVar("T")
A = TypeVar("A", Detail, History, Timeline, DemandPage)
OTHER_SHARDS = "you may not list EndpointSlices everywhere to find the others; give --controller NAMESPACE/SERVICE"
_NO_ROUTES = "it may serve the record only at its --history-listen address, or run with --no-serve-history"
_TIMEOUT_SECONDS = 15
# Once one shard has answered, the others get so much longer, which is enough for a standby to step in.
_STRAGGLER_SECONDS = LEADER_SECONDS + 1


class Unreachable(Exception):
    """No controller has answered. The message says why."""


class Unknown(Exception):
    """The controllers have answered, and none has this autoscaler."""


class When(NamedTuple):
    """Names a range of time: so many seconds up to `end`, which is by default the controller's present."""

    seconds: float
    end: float | None = None

    def query(self) -> dict[str, object]:
        if self.end is None:
            return {"seconds": self.seconds}
        return {"seconds": self.seconds, "end": self.end}


class Shard(NamedTuple):
    """Stands for the replicas that act on the same autoscalers."""

    name: str
    # It raises ClusterError, or ApiError for a refusal.
    get: Callable[[str], Awaitable[Json]]
    # The user may not list every Service, so there may be other shards.
    may_have_siblings: bool = False


class Coverage(NamedTuple):
    """Says which shards are missing from an answer."""

    # Each names a shard that did not answer, and says why.
    failures: list[str]
    # Some may not have been found at all.
    may_lack_shards: bool


class Controllers:
    """Asks the controller of each shard. Every method raises Unreachable, and those about one autoscaler Unknown."""

    def __init__(self, find: Callable[[], Awaitable[Sequence[Shard]]]) -> None:
        self._find = find

    async def overview(self, namespace: str | None) -> Overview:
        """Returns the autoscalers of all shards. A shard that does not answer is named in the notes."""
        overview, _ = await self.overview_with_coverage(namespace)
        return overview

    async def overview_with_coverage(self, namespace: str | None) -> tuple[Overview, Coverage]:
        parts, coverage = await self._ask_all(ROOT, {"namespace": namespace} if namespace else {}, Overview)
        if not parts:
            raise Unreachable("; ".join(coverage.failures) or "it serves no history")
        rows = {(row.namespace, row.name): row for part in parts for row in part.autoscalers}
        notes = [note for part in parts for note in part.notes]
        notes += [f"Can't reach {failure}." for failure in coverage.failures]
        return Overview(parts[0].now, trouble_first(rows.values()), notes), coverage

    async def detail(self, key: ObjectKey) -> Detail:
        return await self._ask(key, "", {}, Detail)

    async def history(self, key: ObjectKey, when: When) -> History:
        return await self._ask(key, "/story", when.query(), History)

    async def timeline(self, key: ObjectKey, when: When, points: int) -> Timeline:
        return await self._ask(key, "/timeline", when.query() | {"points": points}, Timeline)

    async def demand(self, key: ObjectKey, start: float, end: float) -> AsyncIterator[DemandPage]:
        while True:
            page = await self._ask(key, "/demand", {"start": start, "end": end}, DemandPage)
            yield page
            if not page.next or page.next <= start:
                return
            start = page.next

    async def _ask(self, key: ObjectKey, route: str, query: Mapping[str, object], kind: type[A]) -> A:
        path = f"{ROOT}/{quote(key.namespace, safe='')}/{quote(key.name, safe='')}{route}"
        answers, coverage = await self._ask_all(path, query, kind, is_enough=_is_from_its_shard)
        for answer in answers:
            migrate_answer(answer)
        if answers:  # An autoscaler that has moved to another shard is in both records.
            return min(answers, key=lambda answer: answer.problem == ENDED)
        if coverage.failures:
            raise Unreachable("; ".join(coverage.failures))
        if coverage.may_lack_shards:
            raise Unreachable(f"none that was found knows {key}, and {OTHER_SHARDS}")
        raise Unknown(f"no controller knows an autoscaler {key}")

    async def _ask_all(
        self, path: str, query: Mapping[str, object], kind: type[T], is_enough: Callable[[T], bool] | None = None
    ) -> tuple[list[T], Coverage]:
        """Asks every shard. One that hangs does not hold up an answer that `is_enough`, and others only briefly."""
        try:
            shards = await asyncio.wait_for(self._find(), _TIMEOUT_SECONDS)
        except TimeoutError:
            raise Unreachable(f"the API server gave no answer in {_TIMEOUT_SECONDS} s") from None
        tasks = [asyncio.create_task(_ask_shard(shard, f"{path}?{urlencode(query)}", kind)) for shard in shards]
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(None) as limit:
                    for task in asyncio.as_completed(tasks):
                        result = await task
                        if not isinstance(result, kind):
                            continue
                        if is_enough and is_enough(result):
                            break
                        if limit.when() is None:
                            limit.reschedule(asyncio.get_running_loop().time() + _STRAGGLER_SECONDS)
            results = [
                task.result() if task.done() else f"{shard.name}: no answer in time"
                for shard, task in zip(shards, tasks, strict=True)
            ]
        finally:
            for unfinished in tasks:
                unfinished.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
        answers = [result for result in results if isinstance(result, kind)]
        failures = [result for result in results if isinstance(result, str)]
        return answers, Coverage(failures, any(shard.may_have_siblings for shard in shards))


def _is_from_its_shard(answer: RecordAnswer) -> bool:
    migrate_answer(answer)
    return answer.problem != ENDED


async def _ask_shard(shard: Shard, path: str, kind: type[T]) -> T | str | None:
    """Returns the answer, or why there is none, or None if the shard does not know the autoscaler."""
    try:
        async with asyncio.timeout(_TIMEOUT_SECONDS):
            return msgspec.convert(await shard.get(path), kind)
    except TimeoutError:
        return f"{shard.name}: no answer in {_TIMEOUT_SECONDS} s"
    except msgspec.ValidationError:
        return f"{shard.name}: that is not an answer of fleetscale's, or is one of another version"
    except ClusterError as error:
        if isinstance(error, ApiError) and error.status == 404:
            reason = refusal_reason(error)
            if reason == UNKNOWN_AUTOSCALER:
                return None
            if reason is None:
                return f"{shard.name}: {error}; {_NO_ROUTES}"
        return f"{shard.name}: {error}"


def service_named(address: str) -> ObjectKey | None:
    """Reads NAMESPACE/NAME. Returns None for anything else, such as a URL."""
    namespace, _, name = address.partition("/")
    if re.fullmatch(LABEL_PATTERN, namespace) and re.fullmatch(LABEL_PATTERN, name):
        return ObjectKey(namespace, name)
    return None


def in_cluster(client: Client, service: ObjectKey | None = None) -> Controllers:
    """Reaches the pods of one Service, or of all that the chart has made, with the user's own rights."""

    async def find() -> list[Shard]:
        try:
            services, are_all = await find_services(client, service)
        except ClusterError as error:
            raise Unreachable(str(error)) from None
        return [
            Shard(f"the Service {key}", partial(ask_service, client, endpoints), may_have_siblings=not are_all)
            for key, endpoints in services.items()
        ]

    return Controllers(find)


@asynccontextmanager
async def at_url(url: str) -> AsyncIterator[Controllers]:
    """Reaches one controller at its own address."""
    throttle = Throttle("the controller")
    async with aiohttp.ClientSession() as session:

        async def get(path: str) -> Json:
            try:
                attempt = partial(session.get, url.rstrip("/") + path, allow_redirects=False)
                async with await throttle.send(attempt) as response:
                    body = await response.read()
                is_json = response.content_type == "application/json"
                answer = msgspec.json.decode(body, type=Json) if is_json or response.status == 200 else {}
            except (aiohttp.ClientError, TimeoutError) as error:
                raise ClusterError(why_no_answer(error)) from None
            except (msgspec.DecodeError, RecursionError):
                raise ClusterError("that is not an answer of fleetscale's") from None
            if response.status == 200:
                return answer
            if "message" in answer:
                raise ApiError(response.status, str(answer["message"]), reason=str(answer.get("reason", "")))
            raise ApiError(response.status, f"{response.status} {response.reason}")

        async def find() -> list[Shard]:
            return [Shard(url, get)]

        yield Controllers(find)
