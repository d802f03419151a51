"""Elects a leader with a Lease. The `kubernetes` library's election keeps leading when it can't renew, so won't do."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from autoscaler.kube.client import Client, Json
from autoscaler.kube.conditional import get_if_there, patch_version
from autoscaler.kube.resources import LEASES, ApiError, ClusterError, ObjectKey, Outdated

log = logging.getLogger(__name__)
# A standby polls, as a watch could die in silence just when it matters.
POLL_SECONDS = 0.5
_READY_POLL_SECONDS = 0.02
# Shares of the Lease's duration. The last third is for writes on their way, and for clocks that differ in speed.
_RENEW_AFTER = 1 / 5
_WRITE_FOR = 2 / 3


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def _clock() -> float:
    """Returns Linux's boot clock if there is one. Unlike the monotonic clock, it runs on during a suspend."""
    boot_clock = getattr(time, "CLOCK_BOOTTIME", None)
    return time.monotonic() if boot_clock is None else time.clock_gettime(boot_clock)


class Leadership:
    """Takes and renews the Lease, and calls `on_change` when this process starts or stops leading.

    No two machines' clocks are compared: a Lease has run out when we have seen it unchanged for its duration.
    `owner` is an owner reference for a Lease that has none.
    """

    def __init__(self, client: Client, key: ObjectKey, identity: str, seconds: int, owner: Json | None = None) -> None:
        self._owners = [owner] if owner else []
        self._has_tried_to_own = False
        self.on_change: list[Callable[[], object]] = []
        self._client = client
        self._key = key
        self._identity = identity
        self._seconds = seconds
        self._write_until = 0.0
        self._terms = 0
        self._announced = 0
        self._seen: Json | None = None
        self._seen_since = 0.0
        self._last_complaint = ""

    def seconds_left(self) -> float:
        """Returns how much longer we may write. It reads the clock, so it is right even after a process pause."""
        return max(0.0, self._write_until - _clock())

    @property
    def term(self) -> int:
        """A number that changes whenever another process may have led in between, or 0 on a standby."""
        return self._terms if self.seconds_left() else 0

    async def run(self, ready: Callable[[], bool]) -> None:
        """Takes and renews the Lease until cancelled. It takes it only while `ready`, so that warm caches win."""
        while True:
            wait = POLL_SECONDS
            try:
                async with asyncio.timeout(self.seconds_left() or self._seconds * _WRITE_FOR):
                    if await self._acquire_or_renew(ready):
                        wait = self._seconds * _RENEW_AFTER
                self._last_complaint = ""
            except Outdated:
                pass
            except (ClusterError, TimeoutError) as error:
                if isinstance(error, ApiError):
                    wait = max(wait, min(error.retry_after, self._seconds * _RENEW_AFTER))
                complaint = str(error) or "no answer in time"
                if complaint != self._last_complaint:
                    log.warning("Can't use the Lease %s: %s", self._key, complaint)
                    self._last_complaint = complaint
            self._announce()
            await self._set_owner()
            await _sleep_or_become_ready(wait, ready)

    async def release(self) -> None:
        """Gives up the Lease, so that a standby need not wait. Call it once nothing is being written any more."""
        self._write_until = 0.0
        if not self._terms:
            return
        with suppress(ClusterError, Outdated, TimeoutError):
            async with asyncio.timeout(2):
                lease = await self._client.get(LEASES.path(*self._key))
                if _holder(lease) == self._identity:
                    await self._patch(lease, {"holderIdentity": None})
                    log.info("Released the Lease %s", self._key)

    async def _acquire_or_renew(self, ready: Callable[[], bool]) -> bool:
        """Takes the Lease or renews it, if we may. Returns whether we hold it."""
        lease = await get_if_there(self._client, LEASES.path(*self._key))
        # A deleted Lease is honoured until it would have run out, since its holder may still be writing.
        if lease and (self._seen is None or _version(lease) != _version(self._seen)):
            self._seen = lease
            self._seen_since = _clock()
        spec = self._seen.get("spec", {}) if self._seen else {}
        ours = _holder(self._seen) == self._identity
        if not ours:
            self._write_until = 0.0
            run_out = _clock() - self._seen_since >= spec.get("leaseDurationSeconds", self._seconds)
            if not ready() or (_holder(self._seen) and not run_out):
                return False
        sent_at = _clock()
        claim = {"holderIdentity": self._identity, "leaseDurationSeconds": self._seconds, "renewTime": _now()}
        if not ours:
            claim |= {"acquireTime": _now(), "leaseTransitions": spec.get("leaseTransitions", -1) + 1}
        self._seen = await (self._patch(lease, claim) if lease else self._create(claim))
        if not self.seconds_left():  # Another process may have led since our right to write ran out.
            self._terms += 1
        self._write_until = sent_at + self._seconds * _WRITE_FOR
        return True

    async def _create(self, spec: Json) -> Json:
        metadata = {"name": self._key.name, "ownerReferences": self._owners}
        try:
            return await self._client.create(LEASES.path(self._key.namespace), {"metadata": metadata, "spec": spec})
        except ApiError as error:
            if error.status == 409:
                raise Outdated from error
            raise

    async def _set_owner(self) -> None:
        """Gives an owner to a Lease that was made without one. It is a write of its own, since it may be refused."""
        lease = self._seen
        if not (lease and self._owners and self.term) or self._has_tried_to_own:
            return
        self._has_tried_to_own = True
        if not lease["metadata"].get("ownerReferences"):
            patch = {"metadata": {"ownerReferences": self._owners}}
            with suppress(ClusterError, Outdated, TimeoutError):
                async with asyncio.timeout(self._seconds * _RENEW_AFTER):
                    self._seen = await patch_version(self._client, LEASES.path(*self._key), _version(lease), patch)

    async def _patch(self, lease: Json, spec: Json) -> Json:
        return await patch_version(self._client, LEASES.path(*self._key), _version(lease), {"spec": spec})

    def _announce(self) -> None:
        if self.term != self._announced:
            self._announced = self.term
            log.info("%s the Lease %s", "Leading, with" if self._announced else "Standing by, having lost", self._key)
            for listener in self.on_change:
                listener()


async def _sleep_or_become_ready(seconds: float, ready: Callable[[], bool]) -> None:
    """Sleeps, but wakes early in a process that was not ready and now is, so that a free Lease is taken at once."""
    if ready():
        await asyncio.sleep(seconds)
        return
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while not ready():
                await asyncio.sleep(_READY_POLL_SECONDS)


def _holder(lease: Json | None) -> str:
    return str(lease.get("spec", {}).get("holderIdentity") or "") if lease else ""


def _version(lease: Json) -> str:
    return str(lease["metadata"]["resourceVersion"])
