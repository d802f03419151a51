"""Reaches the controllers' history routes: at a URL, or in the chart's pods through the API server."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from functools import partial
from typing import NamedTuple, TypeVar
from urllib.parse import quote, urlencode

import aiohttp
import msgspec

from autoscaler.history.answers import NOT_OURS, ROOT, DemandPage, Detail, History, Overview, Timeline
from autoscaler.history.present import trouble_first
from autoscaler.history.replicas import ask_service, find_services
from autoscaler.kube.client import Client, Json
from autoscaler.kube.resources import ApiError, ClusterError, ObjectKey
from autoscaler.kube.throttle import Throttle
from crds.base import LABEL_PATTERN

T = TypeVar("T")
OTHER_SHARDS = "you may not list EndpointSlices everywhere to find the others; give --controller NAMESPACE/SERVICE"
_SECONDS = 15


class Unreachable(Exception):
    """No controller has answered. The message says why."""


class Unknown(Exception):
    """The controllers have answered, and none has this autoscaler."""


class When(NamedTuple):
    """Names a range of time: so many seconds up to `end`, which is by default the controller's present."""

    seconds: float
    end: float | None = None

    def query(self) -> dict[str, object]:
        return {"seconds": self.seconds} | ({} if self.end is None else {"end": self.end})


class Source(NamedTuple):
    name: str
    # It raises ClusterError, or ApiError for a refusal.
    get: Callable[[str], Awaitable[Json]]
    # The user may not list every Service, so there may be other shards.
    may_have_siblings: bool = False


class Controllers:
    """Asks the controller of each shard. Every method raises Unreachable, and those about one autoscaler Unknown."""

    def __init__(self, find: Callable[[], Awaitable[Sequence[Source]]]) -> None:
        self._find = find
        # As of the last question.
        self.may_lack_shards = False

    async def overview(self, namespace: str | None) -> Overview:
        """A shard that does not answer is named in the notes."""
        found, failures = await self._ask_all(ROOT, {"namespace": namespace} if namespace else {}, Overview)
        if not found:
            raise Unreachable("; ".join(failures) or "it serves no history")
        rows = {(row.namespace, row.name): row for each in found for row in each.autoscalers}
        notes = [*(note for each in found for note in each.notes), *(f"Can't reach {each}." for each in failures)]
        return Overview(found[0].now, trouble_first(rows.values()), notes)

    async def detail(self, key: ObjectKey) -> Detail:
        return await self._ask(key, "", {}, Detail)

    async def story(self, key: ObjectKey, when: When) -> History:
        return await self._ask(key, "/story", when.query(), History)

    async def timeline(self, key: ObjectKey, when: When, points: int) -> Timeline:
        return await self._ask(key, "/timeline", when.query() | {"points": points}, Timeline)

    async def demand(self, key: ObjectKey, start: float, end: float) -> AsyncIterator[DemandPage]:
        at: float | None = start
        while at is not None:
            yield (page := await self._ask(key, "/demand", {"start": at, "end": end}, DemandPage))
            at = page.next if page.next and page.next > at else None

    async def _ask(self, key: ObjectKey, part: str, query: Mapping[str, object], kind: type[T]) -> T:
        path = f"{ROOT}/{quote(key.namespace, safe='')}/{quote(key.name, safe='')}{part}"
        found, failures = await self._ask_all(path, query, kind)
        if found:  # One that has moved to another shard is in both records.
            return min(found, key=lambda each: NOT_OURS in getattr(each, "notes", ()))
        if self.may_lack_shards and not failures:
            raise Unreachable(f"none that was found knows {key}, and {OTHER_SHARDS}")
        raise Unreachable("; ".join(failures)) if failures else Unknown(f"no controller knows an autoscaler {key}")

    async def _ask_all(self, path: str, query: Mapping[str, object], kind: type[T]) -> tuple[list[T], list[str]]:
        async def ask(source: Source) -> T | str | None:
            try:
                async with asyncio.timeout(_SECONDS):
                    return msgspec.convert(await source.get(f"{path}?{urlencode(query)}"), kind)
            except TimeoutError:
                return f"{source.name}: no answer in {_SECONDS} s"
            except msgspec.ValidationError as error:
                return f"{source.name}: that is not an answer of fleetscale's ({error})"
            except ClusterError as error:
                if isinstance(error, ApiError) and error.status == 404 and "knows no autoscaler" in str(error):
                    return None
                return f"{source.name}: {error}{_hint(error)}"

        sources = await self._find()
        self.may_lack_shards = any(each.may_have_siblings for each in sources)
        results = await asyncio.gather(*map(ask, sources))
        return [each for each in results if isinstance(each, kind)], [each for each in results if isinstance(each, str)]


def service_named(address: str) -> ObjectKey | None:
    namespace, _, name = address.partition("/")
    return ObjectKey(namespace, name) if all(re.fullmatch(LABEL_PATTERN, each) for each in (namespace, name)) else None


def in_cluster(client: Client, service: ObjectKey | None = None) -> Controllers:
    """Reaches the pods of one Service, or of all that the chart has made, with the user's own rights."""

    async def find() -> list[Source]:
        try:
            services, are_all = await find_services(client, service)
        except ClusterError as error:
            raise Unreachable(str(error)) from None
        return [
            Source(f"the Service {key}", partial(ask_service, client, endpoints), may_have_siblings=not are_all)
            for key, endpoints in services.items()
        ]

    return Controllers(find)


def _hint(error: ClusterError) -> str:
    if not str(error).startswith("404"):
        return ""
    return "; it may serve the record only at its --history-listen address, or run with --no-serve-history"


@asynccontextmanager
async def at_url(url: str) -> AsyncIterator[Controllers]:
    throttle = Throttle("the controller")
    async with aiohttp.ClientSession() as session:

        async def get(path: str) -> Json:
            try:
                attempt = partial(session.get, url.rstrip("/") + path, allow_redirects=False)
                async with await throttle.send(attempt) as response:
                    is_json, body = response.content_type == "application/json", await response.read()
                answer = msgspec.json.decode(body, type=Json) if is_json or response.status == 200 else {}
            except aiohttp.ClientError as error:
                raise ClusterError(str(error) or "no answer") from None
            except (msgspec.DecodeError, RecursionError):
                raise ClusterError("that is not an answer of fleetscale's") from None
            if response.status != 200:
                raise ApiError(response.status, str(answer.get("message", f"{response.status} {response.reason}")))
            return answer

        async def find() -> list[Source]:
            return [Source(url, get)]

        yield Controllers(find)
