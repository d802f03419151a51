"""Writes status and Events in the background, so that reporting never delays scaling."""

import asyncio
import logging
from collections import deque
from dataclasses import dataclass, field
from math import inf

from autoscaler.kube.client import Client, Json
from autoscaler.kube.clock import Clock, monotonic
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import EVENTS, ApiError, ObjectKey, Resource
from autoscaler.reporting.conditions import Status
from crds.conditions import to_timestamp
from crds.parsing.text import printable

log = logging.getLogger(__name__)
# One object's status is written at most this often; what comes in between is merged.
_STATUS_GAP_SECONDS = 0.25
# A busy fleet is resized many times a second, and each Event stays in etcd for an hour.
_EVENT_BURST = 25
_EVENT_REFILL_SECONDS = 10.0
_MOST_EVENT_CHARACTERS = 1024


@dataclass
class _Subject:
    uid: str
    stored: Status
    wanted: Status
    written_at: float = -inf
    events: deque[Json] = field(default_factory=lambda: deque(maxlen=10_000))
    # By Event reason: how many may be sent, and when that was worked out.
    allowances: dict[str, tuple[float, float]] = field(default_factory=dict)


class Reporter:
    """Reports on the objects of one kind."""

    def __init__(self, client: Client, resource: Resource, kind: str, clock: Clock) -> None:
        self._clock = clock
        self._client = client
        self._resource = resource
        self._kind = kind
        self._subjects: dict[ObjectKey, _Subject] = {}
        self.statuses = WorkQueue(self.write_status, workers=2, total_workers=8, first_backoff=0.2)
        self.events = WorkQueue(self._write_event, workers=1, total_workers=4, first_backoff=1, most_backoff=60)

    async def run(self) -> None:
        await asyncio.gather(self.statuses.run(), self.events.run())

    def track(self, key: ObjectKey, uid: str, stored: Status) -> None:
        self._subjects[key] = _Subject(uid, stored, stored)

    def forget(self, key: ObjectKey) -> None:
        self._subjects.pop(key, None)

    def status(self, key: ObjectKey) -> Status:
        """Returns the latest status, whether or not it has been written yet."""
        return self._subjects[key].wanted if key in self._subjects else {}

    def tracks(self, key: ObjectKey) -> bool:
        return key in self._subjects

    def tracked(self) -> list[ObjectKey]:
        return list(self._subjects)

    def set_status(self, key: ObjectKey, status: Status) -> None:
        subject = self._subjects.get(key)
        if subject and status != subject.wanted:
            subject.wanted = status
            self.statuses.add(key)

    def event(self, key: ObjectKey, reason: str, message: str, *, warning: bool = False, limited: bool = True) -> None:
        """Logs a message, and sends it as an Event unless it is `limited` and there have been too many like it."""
        fields = {"kind": self._kind, "reason": reason} | key._asdict()
        log.log(
            logging.WARNING if warning else logging.INFO,
            "%s %s: %s",
            self._kind,
            key,
            message,
            extra={"fields": fields},
        )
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
                "message": printable(message)[:_MOST_EVENT_CHARACTERS],
                "source": {"component": "fleetscale"},
                "firstTimestamp": now,
                "lastTimestamp": now,
                "count": 1,
            }
        )
        self.events.add(key)

    async def write_status(self, key: ObjectKey) -> float | None:
        subject = self._subjects.get(key)
        if subject is None or subject.wanted == subject.stored:
            return None
        if (wait := subject.written_at + _STATUS_GAP_SECONDS - monotonic()) > 0:
            return wait
        status = subject.wanted
        patch: list[Json] = [
            {"op": "test", "path": "/metadata/uid", "value": subject.uid},
            {"op": "add", "path": "/status", "value": status},
        ]
        try:
            await self._client.patch(self._resource.path(*key, "status"), patch)
        except ApiError as error:
            if error.status != 404:
                raise
        subject.stored, subject.written_at = status, monotonic()
        return None

    async def _write_event(self, key: ObjectKey) -> float | None:
        """Sends the oldest Event. One that fails is dropped: it is in the log, and what it says is in the status."""
        subject = self._subjects.get(key)
        if subject is None or not subject.events:
            return None
        await self._client.create(EVENTS.path(key.namespace), subject.events.popleft())
        return 0.0 if subject.events else None


def _spend_allowance(subject: _Subject, reason: str) -> bool:
    """Takes a token from this reason's rate limit. Returns whether there was one."""
    now = monotonic()
    left, since = subject.allowances.get(reason, (_EVENT_BURST, now))
    left = min(_EVENT_BURST, left + (now - since) / _EVENT_REFILL_SECONDS)
    subject.allowances[reason] = (left - 1 if left >= 1 else left), now
    return left >= 1
