"""Remembers the servers of requests that name their ticket with an Idempotency-Key.

An answer that crosses its client's hang-up looks delivered. Only a name tells the retry from the client's next ticket.
"""

from collections import OrderedDict

from autoscaler.gateway.line.line import KEEP_SERVER_SECONDS
from autoscaler.gateway.messages import Reply

_MAX_KEPT = 10_000


class Replays:
    def __init__(self) -> None:
        self._replies: OrderedDict[bytes, tuple[float, Reply]] = OrderedDict()

    def add(self, key: bytes, reply: Reply, now: float) -> None:
        self._replies[key] = now + KEEP_SERVER_SECONDS, reply
        if len(self._replies) > _MAX_KEPT:
            self._replies.popitem(last=False)

    def discard(self, key: bytes) -> None:
        self._replies.pop(key, None)

    def get(self, key: bytes, now: float) -> Reply | None:
        while self._replies and next(iter(self._replies.values()))[0] < now:
            self._replies.popitem(last=False)
        return self._replies[key][1] if key in self._replies else None
