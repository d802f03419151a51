"""Writes status and Events in the background, so that reporting never delays scaling.

The controller's own copy of a status is the true one. If the stored one is removed or overwritten, it is written again.
Each write carries the time at which the status was worked out, so that a dead controller's figures show their age.
"""

import asyncio
import logging
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf
from typing import Protocol

from autoscaler.kube.backoff import backoff
from autoscaler.kube.client import Client, Json
from autoscaler.kube.clock import Clock, monotonic
from autoscaler.kube.conditional import get_if_there
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import EVENTS, ApiError, ObjectKey, Resource
from autoscaler.reporting.conditions import Status
from autoscaler.state.events import Controller
from crds.conditions import OBSERVED_TIME, REFRESH_SECONDS, USUAL_REFRESH_SECONDS, from_timestamp, to_timestamp
from crds.parsing.text import printable
from policies.wording import listed

log = logging.getLogger(__name__)
# One object's status is written at most this often; what comes in between is merged.
_STATUS_GAP_SECONDS = 0.25
# Stored statuses are compared with ours this often. It costs no request while they agree.
_AUDIT_SECONDS = 1.0
# A status that an outdated CRD has cut down is offered again after a wait that doubles, up to this.
_MAX_PRUNED_SECONDS = 30.0
# A busy fleet is resized many times a second, and each Event stays in etcd for an hour.
_EVENT_BURST = 25
_EVENT_REFILL_SECONDS = 10.0
_MAX_EVENT_CHARACTERS = 1024


class HasStatus(Protocol):
    @property
    def status(self) -> Status: ...


@dataclass
class _Subject:
    """The status and the unsent Events of one object."""

    uid: str
    # The last status that was written, or None if it has to be written again.
    sent: Status | None
    # What the API server made of that.
    stored: Status
    wanted: Status
    # When `wanted` was worked out, to within `refresh_seconds`. Only `stored` has it as a field.
    observed_at: float | None
    # The cache's copy at the last audit, and whether it differed from `stored`.
    audited: Status | None = None
    in_doubt: bool = False
    # How many writes in a row have lost fields, and when to try again.
    pruned_writes: int = 0
    retry_at: float = inf
    written_at: float = -inf
    events: deque[Json] = field(default_factory=lambda: deque(maxlen=10_000))
    # By Event reason: how many may be sent, and when that was worked out.
    allowances: dict[str, tuple[float, float]] = field(default_factory=dict)


class Reporter(Controller):
    """Reports on the objects of one kind. `cached` gives an object as the watch has last shown it."""

    def __init__(
        self,
        client: Client,
        resource: Resource,
        kind: str,
        clock: Clock,
        cached: Callable[[ObjectKey], HasStatus | None] = lambda _: None,
    ) -> None:
        self._cached = cached
        self._clock = clock
        self._client = client
        self._resource = resource
        self._kind = kind
        self._subjects: dict[ObjectKey, _Subject] = {}
        self.statuses = WorkQueue(self.write_status, workers=2, total_workers=8, first_backoff=0.2)
        self.events = WorkQueue(self._write_event, workers=1, total_workers=4, first_backoff=1, max_backoff=60)

    async def run(self) -> None:
        await asyncio.gather(self.statuses.run(), self.events.run(), self._audit_forever())

    def track(self, key: ObjectKey, uid: str, stored: Status) -> None:
        """Begins to report on an object, from the status that it has."""
        status = {name: value for name, value in stored.items() if name not in (OBSERVED_TIME, REFRESH_SECONDS)}
        observed_at = from_timestamp(stored.get(OBSERVED_TIME))
        self._subjects[key] = _Subject(uid, sent=status, stored=stored, wanted=status, observed_at=observed_at)

    @property
    def refresh_seconds(self) -> int:
        """How old an unchanged status may get. With many objects it is longer, to cost at most a write a second."""
        return max(USUAL_REFRESH_SECONDS, len(self._subjects))

    def forget(self, key: ObjectKey) -> None:
        self._subjects.pop(key, None)

    def status(self, key: ObjectKey) -> Status:
        """Returns the latest status, whether or not it has been written yet."""
        return self._subjects[key].wanted if key in self._subjects else {}

    def tracks(self, key: ObjectKey) -> bool:
        return key in self._subjects

    def tracked(self) -> list[ObjectKey]:
        return list(self._subjects)

    def set_status(self, key: ObjectKey, status: Status, *, incidental: Status | None = None) -> None:
        """Takes a status that has just been worked out. It is written if it differs, or if its time is old.

        The `incidental` fields replace those in `status` if it is written, and are no reason to write it.
        """
        subject = self._subjects.get(key)
        if subject is None:
            return
        now = self._clock.now()
        # Readers go by the stored interval, which may be from a time with fewer objects.
        interval = min(self.refresh_seconds, subject.stored.get(REFRESH_SECONDS, USUAL_REFRESH_SECONDS))
        is_recent = subject.observed_at is not None and abs(now - subject.observed_at) < interval
        if status == subject.wanted and is_recent:
            return
        if not is_recent:
            subject.sent = None
        subject.wanted = status | incidental if incidental else status
        subject.observed_at = now
        self.statuses.add(key)

    def event(self, key: ObjectKey, reason: str, message: str, *, warning: bool = False, limited: bool = True) -> None:
        """Logs a message, and sends it as an Event unless it is `limited` and there have been too many like it."""
        fields = {"kind": self._kind, "reason": reason} | key._asdict()
        level = logging.WARNING if warning else logging.INFO
        log.log(level, "%s %s: %s", self._kind, key, message, extra={"fields": fields})
        subject = self._subjects.get(key)
        if subject is None or (limited and not _spend_allowance(subject, reason)):
            return
        about = {"apiVersion": self._resource.api_version, "kind": self._kind, "uid": subject.uid}
        now = to_timestamp(self._clock.now())
        subject.events.append(
            {
                "metadata": {"generateName": f"{key.name[:57].rstrip('.-')}-"},
                "involvedObject": about | key._asdict(),
                "type": "Warning" if warning else "Normal",
                "reason": reason,
                "message": printable(message)[:_MAX_EVENT_CHARACTERS],
                "source": {"component": "fleetscale"},
                "firstTimestamp": now,
                "lastTimestamp": now,
                "count": 1,
            }
        )
        self.events.add(key)

    async def write_status(self, key: ObjectKey) -> float | None:
        subject = self._subjects.get(key)
        if subject is None:
            return None
        if subject.in_doubt and subject.wanted == subject.sent:
            await self._check_stored(key, subject)
        if subject.wanted == subject.sent:
            return None
        wait = subject.written_at + _STATUS_GAP_SECONDS - monotonic()
        if wait > 0:
            return wait
        status = subject.wanted
        observed: Status = {} if subject.observed_at is None else {OBSERVED_TIME: to_timestamp(subject.observed_at)}
        if observed and self.refresh_seconds > USUAL_REFRESH_SECONDS:
            observed[REFRESH_SECONDS] = self.refresh_seconds
        patch: list[Json] = [
            {"op": "test", "path": "/metadata/uid", "value": subject.uid},
            {"op": "add", "path": "/status", "value": status | observed},
        ]
        try:
            written = await self._client.patch(self._resource.path(*key, "status"), patch)
            subject.stored = written.get("status") or {}
            self._note_pruned(key, subject, status)
        except ApiError as error:
            if error.status != 404:
                raise
        subject.sent = status
        subject.written_at = monotonic()
        subject.in_doubt = False
        return None

    async def _audit_forever(self) -> None:
        while True:
            await asyncio.sleep(_AUDIT_SECONDS)
            self._audit()

    def _audit(self) -> None:
        """Queues each object whose stored status may not be ours. A change to status alone brings no other work."""
        now = monotonic()
        for key, subject in self._subjects.items():
            if now >= subject.retry_at:
                subject.retry_at = inf
                subject.sent = None
                self.statuses.add(key)
            elif now >= subject.written_at + _AUDIT_SECONDS:  # By then the watch has usually shown our write.
                self._compare_with_cache(key, subject)

    def _compare_with_cache(self, key: ObjectKey, subject: _Subject) -> None:
        record = self._cached(key)
        if record is None or record.status is subject.audited:
            return
        subject.audited = record.status
        if subject.wanted and record.status != subject.stored:
            subject.in_doubt = True
            self.statuses.add(key)

    async def _check_stored(self, key: ObjectKey, subject: _Subject) -> None:
        """Reads the status directly, since the cache may only be behind."""
        body = await get_if_there(self._client, self._resource.path(*key))
        subject.in_doubt = False
        if body and body["metadata"]["uid"] == subject.uid and (body.get("status") or {}) != subject.stored:
            log.warning("%s %s: something else has changed its status, which is written again", self._kind, key)
            subject.sent = None

    def _note_pruned(self, key: ObjectKey, subject: _Subject, sent: Status) -> None:
        """Plans another write if the API server has dropped fields. No event tells when the CRD is updated."""
        pruned = _missing_fields(sent, subject.stored)
        if pruned and not subject.pruned_writes:
            message = f"The API server drops {listed(pruned)}, so a restart would lose that. Apply this version's CRDs."
            self.event(key, "OutdatedCRD", message, warning=True)
        subject.pruned_writes = subject.pruned_writes + 1 if pruned else 0
        subject.retry_at = inf
        if pruned:
            subject.retry_at = monotonic() + backoff(subject.pruned_writes, first=2, most=_MAX_PRUNED_SECONDS)

    async def _write_event(self, key: ObjectKey) -> float | None:
        """Sends the oldest Event. One that fails is dropped: it is in the log, and what it says is in the status."""
        subject = self._subjects.get(key)
        if subject is None or not subject.events:
            return None
        await self._client.create(EVENTS.path(key.namespace), subject.events.popleft())
        return 0.0 if subject.events else None


def _missing_fields(sent: Status, stored: Status, path: str = "status") -> list[str]:
    """Returns the paths of the fields that were sent and not stored. A null is never stored."""
    missing = []
    for name, value in sent.items():
        if value is not None and name not in stored:
            missing.append(f"{path}.{name}")
        elif isinstance(value, dict) and value != stored[name] and isinstance(stored[name], dict):
            missing += _missing_fields(value, stored[name], f"{path}.{name}")
    return missing


def _spend_allowance(subject: _Subject, reason: str) -> bool:
    """Takes a token from this reason's rate limit. Returns whether there was one."""
    now = monotonic()
    left, since = subject.allowances.get(reason, (_EVENT_BURST, now))
    left = min(_EVENT_BURST, left + (now - since) / _EVENT_REFILL_SECONDS)
    has_token = left >= 1
    if has_token:
        left -= 1
    subject.allowances[reason] = left, now
    return has_token
