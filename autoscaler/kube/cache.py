"""Lists and then watches one resource, and keeps a slim record of each object."""

import asyncio
import logging
from collections.abc import Callable, Collection
from typing import Generic, NamedTuple, TypeVar

import msgspec

from autoscaler.kube.backoff import backoff
from autoscaler.kube.client import Client, WatchEvent
from autoscaler.kube.clock import monotonic
from autoscaler.kube.resources import ApiError, ClusterError, ObjectKey, Resource
from crds.parsing.nesting import decode_any_depth

log = logging.getLogger(__name__)
T = TypeVar("T")
_MAX_BACKOFF_SECONDS = 5.0
# A watch that is reopened after this much silence may have missed something.
_SILENCE_SECONDS = 2.0
_MIN_WATCH_SECONDS = 0.2
# After a watch that has lasted this long, the backoff starts again from its shortest.
_RECOVERED_SECONDS = 10


class Decoded(NamedTuple, Generic[T]):
    key: ObjectKey
    version: str
    # None for an object that is not worth keeping.
    record: T | None


class _Metadata(msgspec.Struct, rename="camel"):
    name: str = ""
    namespace: str = ""
    resource_version: str = ""


class _Header(msgspec.Struct):
    metadata: _Metadata


_decode_header = msgspec.json.Decoder(_Header).decode


def with_header(raw: msgspec.Raw, record: T | None) -> Decoded[T]:
    """Returns `record` with the object's key and version, for decoders that don't read those themselves."""
    metadata = decode_any_depth(_decode_header, raw).metadata
    return Decoded(ObjectKey(metadata.namespace, metadata.name), metadata.resource_version, record)


class WatchCache(Generic[T]):
    """Keeps `records` in step with one resource. It is `fresh` while it has synced and its watch works.

    `decode` must return a record for any object that the server may hold, even a nonsensical one.
    `on_change(old, new)` is called when a record differs, and `on_fresh()` when the cache can be trusted again.
    `late` is true during a call of `on_change` for a change that a broken or silent watch had missed.
    On an HTTP status in `empty_on`, such as 404 for a kind that need not be installed, the cache is empty and
    fresh, with that `refusal`, and fills once that changes.
    """

    def __init__(
        self,
        client: Client,
        resource: Resource,
        decode: Callable[[msgspec.Raw], Decoded[T]],
        *,
        on_change: Callable[[T | None, T | None], object],
        on_fresh: Callable[[], object] = lambda: None,
        namespace: str | None = None,
        empty_on: Collection[int] = (),
        selector: str = "",
        fields: str = "",
    ) -> None:
        self.resource = resource
        self.records: dict[ObjectKey, T] = {}
        self.fresh = False
        self.late = False
        self.refusal: ApiError | None = None
        # The last request found that there is no such kind.
        self.is_missing = False
        self.selector = selector
        self._selectors = {"selector": selector, "fields": fields} if fields else {"selector": selector}
        self.events = 0
        self.failures = 0
        self._client = client
        self._path = resource.path(namespace)
        self._decode = decode
        self.on_change = on_change
        # If set, it is called in place of `on_change` for a late change.
        self.on_late_change: Callable[[T | None, T | None], object] | None = None
        self._on_fresh = on_fresh
        self._empty_on = empty_on
        self._version = ""
        self._last_complaint = ""
        self._heard_at = 0.0
        # Changes up to this version happened before the present watch was opened.
        self._missed_until = 0

    async def run(self) -> None:
        failures = 0
        while True:
            started = monotonic()
            try:
                if not self._version:
                    await self._list()
                await self._client.watch(
                    self._path, self._version, on_open=self._opened, on_event=self._apply, **self._selectors
                )
                failures = 0
                # A server that ends each watch at once must not make us spin.
                await asyncio.sleep(started + _MIN_WATCH_SECONDS - monotonic())
            except ClusterError as error:
                had_recovered = monotonic() - started > _RECOVERED_SECONDS
                failures = 1 if had_recovered else failures + 1
                self._failed(error)
                await asyncio.sleep(backoff(failures, error, first=0.05, most=_MAX_BACKOFF_SECONDS))

    @property
    def has_listed(self) -> bool:
        """Whether its changes come from the watch. While it lists, they may be of any age."""
        return bool(self._version)

    def has_reached(self, version: int) -> bool:
        """Whether it has seen every change up to this resourceVersion."""
        return self._version.isdecimal() and int(self._version) >= version

    def reset(self) -> None:
        """Forgets everything, once `run` has been stopped."""
        self.fresh = False
        self.refusal = None
        self._version = ""
        self.late = True  # These objects have gone out of sight, which says nothing about demand.
        for key in list(self.records):
            self._store(key, None)
        self.late = False

    async def _list(self) -> None:
        gone = set(self.records)

        def keep(raw: msgspec.Raw) -> None:
            key, _, record = self._decode(raw)
            gone.discard(key)
            self._store(key, record)

        self.fresh = self.fresh and not self.records  # An absent resource stays fresh between polls.
        self.late = bool(self.records)
        version = await self._client.scan(self._path, keep, **self._selectors)
        for key in gone:
            self._store(key, None)
        self._version = version
        self._heard_at = monotonic()
        self.late = False

    def _apply(self, event: WatchEvent) -> None:
        if event.type == "BOOKMARK":
            self._version = with_header(event.object, None).version
            return
        self.events += 1
        key, self._version, record = self._decode(event.object)
        self._heard_at = monotonic()
        if self._missed_until and self.has_reached(self._missed_until + 1):
            self._missed_until = 0
        self.late = bool(self._missed_until)
        self._store(key, None if event.type == "DELETED" else record)

    def _store(self, key: ObjectKey, record: T | None) -> None:
        old = self.records.get(key)
        if record is None:
            self.records.pop(key, None)
        else:
            self.records[key] = record
        if record == old:
            return
        try:
            if self.late and self.on_late_change:
                self.on_late_change(old, record)
            else:
                self.on_change(old, record)
        except Exception:  # One object must not end the watch of all the others.
            log.exception("Can't handle a change to %s %s", self.resource, key)

    async def _opened(self) -> None:
        if monotonic() - self._heard_at > _SILENCE_SECONDS:
            version = await self._client.current_version(self._path)
            self._missed_until = int(version) if version.isdecimal() else 0
        if self._last_complaint:
            log.info("Watching %s", self.resource)
            self._last_complaint = ""
        self._become_fresh(None)

    def _become_fresh(self, refusal: ApiError | None) -> None:
        has_changed = not self.fresh or str(refusal) != str(self.refusal)
        self.fresh = True
        self.refusal = refusal
        self.is_missing = refusal is not None and refusal.status == 404
        if has_changed:
            self._on_fresh()

    def _failed(self, error: ClusterError) -> None:
        status = error.status if isinstance(error, ApiError) else None
        # 410: our version has expired, which is routine. 504: it is from the future, as after an etcd restore.
        if status in (404, 410, 504):
            self._version = ""
        if isinstance(error, ApiError) and status in self._empty_on:
            if self.refusal is None:
                log.info("Going on without %s: %s", self.resource, error)
            if self.records:
                self.reset()
            self._version = ""
            self._become_fresh(error)
            return
        self.fresh = False
        self.is_missing = status == 404
        self.failures += 1
        complaint = "its CRD is not installed" if status == 404 else str(error)
        if status != 410 and complaint != self._last_complaint:
            log.warning("Can't watch %s, so what needs it waits: %s", self.resource, complaint)
            self._last_complaint = complaint
