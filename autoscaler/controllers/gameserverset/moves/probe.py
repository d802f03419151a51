"""Finds out whether Agones is watching one of its GameServerSets, before a move lets that set go.

Agones's controller crashes if a set disappears while its watch is broken, as it is for up to a minute after the API
server has restarted. So we spoil a harmless count in the set's status, and change `replicas`, which makes Agones count
again. Its write succeeds only on the set's latest version, so it shows that the watch delivers.

A busy Agones takes seconds to answer, and the rest of the move must not wait for that. So each round looks for the
answer to the probe that is out, and a new probe, which would fail the write that Agones is about to make, comes late.
"""

import asyncio
from math import inf

from autoscaler.kube.client import Client, Json
from autoscaler.kube.clock import monotonic
from autoscaler.kube.conditional import get_if_there, outdated_if_changed
from autoscaler.platforms.agones import FLEET_SETS
from autoscaler.platforms.fleet_sets import count_of, is_terminating, replicas_of

# The round that sends a probe waits this long, which is enough for an Agones with little to do.
_PROMPT_SECONDS = 0.25
_POLL_SECONDS = 0.05
# An answer that may be older than this says nothing of the watch as it is now.
_MAX_ANSWER_AGE_SECONDS = 3.0
_RESEND_SECONDS = 10.0
# So many probes, and so much time, outlast any broken watch. Agones is then not running, and will list its sets anew.
_MAX_PROBES = 10
_GIVE_UP_SECONDS = 90.0
# A Fleet does not add this one to its own status.
_COUNT = "shutdownReplicas"


class Probe:
    """Probes one empty set that is being deleted, in which no value of `replicas` starts or removes a server."""

    def __init__(self) -> None:
        self._sent = 0
        self._first_sent_at = inf
        self._last_sent_at = -inf
        # The wrong count that Agones has yet to correct, if a probe is out, and when it was last known to be there.
        self._spoilt: int | None = None
        self._unanswered_at = -inf

    @property
    def is_agones_down(self) -> bool:
        return self._sent >= _MAX_PROBES and monotonic() - self._first_sent_at >= _GIVE_UP_SECONDS

    async def is_answered(self, client: Client, body: Json) -> bool:
        """Whether Agones has just answered. Sends a probe if one is due."""
        assert is_terminating(body)
        if await self._has_new_answer(client, body):
            return True
        if self._spoilt is not None and monotonic() - self._last_sent_at < _RESEND_SECONDS:
            return False
        await self._send(client, body)
        while monotonic() - self._last_sent_at < _PROMPT_SECONDS:
            await asyncio.sleep(_POLL_SECONDS)
            if await self._has_new_answer(client, body):
                return True
        return False

    async def _send(self, client: Client, body: Json) -> None:
        self._spoilt = None
        self._unanswered_at = monotonic()
        spoilt = 2 if count_of(body, _COUNT) == 1 else 1
        with outdated_if_changed():
            latest = await client.patch(f"{_path(body)}/status", {"status": {_COUNT: spoilt}})
            await client.patch(_path(body), {"spec": {"replicas": 0 if replicas_of(latest) else 1}})
        self._spoilt = spoilt
        self._sent += 1
        self._last_sent_at = monotonic()
        self._first_sent_at = min(self._first_sent_at, self._last_sent_at)

    async def _has_new_answer(self, client: Client, body: Json) -> bool:
        if self._spoilt is None:
            return False
        asked_at = monotonic()
        found = await get_if_there(client, _path(body))
        if found is not None and count_of(found, _COUNT) == self._spoilt:
            self._unanswered_at = asked_at
            return False
        self._spoilt = None
        return monotonic() - self._unanswered_at <= _MAX_ANSWER_AGE_SECONDS


def _path(body: Json) -> str:
    return FLEET_SETS.path(body["metadata"]["namespace"], body["metadata"]["name"])
