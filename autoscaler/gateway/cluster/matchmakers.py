"""Remembers when each matchmaker last asked any replica, and when one was seen to go round them all.

A matchmaker is a client certificate in one namespace. `policies.waiting.silence` says what follows for the reports.
"""

from dataclasses import dataclass
from hashlib import sha256
from typing import NamedTuple

from policies.waiting.silence import OWN_SILENCE_SECONDS, REMEMBER_SECONDS, vouched_until

# Without TLS a client is known by its address, so there may be many.
_MAX_MATCHMAKERS = 4096


class LastRequest(NamedTuple):
    """Holds the time of an autoscaler's last request, in seconds since 1970, and the name of its client."""

    at: float = 0.0
    client: str = ""


def client_name(client: bytes) -> str:
    return sha256(client).hexdigest()[:16]


@dataclass(slots=True)
class _Matchmaker:
    heard_at: float = 0.0
    went_round_at: float = 0.0


class Matchmakers:
    def __init__(self) -> None:
        # By namespace and client. The one that was heard of longest ago is first.
        self._known: dict[tuple[str, str], _Matchmaker] = {}
        # When a request last came that more than one fleet could serve, by namespace.
        self._had_choice_at: dict[str, float] = {}

    def heard(self, namespace: str, request: LastRequest) -> None:
        matchmaker = self._known.pop((namespace, request.client), None) or _Matchmaker()
        matchmaker.heard_at = max(matchmaker.heard_at, request.at)
        self._known[namespace, request.client] = matchmaker
        if len(self._known) > _MAX_MATCHMAKERS:
            del self._known[next(iter(self._known))]

    def had_choice(self, namespace: str, now: float) -> None:
        """Such a request counts for its first fleet, and may get another's server. So that proves nothing for now."""
        self._had_choice_at[namespace] = now

    def allocated(self, namespace: str, last: LastRequest, at: float) -> None:
        """Notes that a server was taken at this time, from a fleet whose last request at any replica is `last`."""
        matchmaker = self._known.get((namespace, last.client))
        is_unasked = OWN_SILENCE_SECONDS < at - last.at < REMEMBER_SECONDS
        may_be_second_choice = at - self._had_choice_at.get(namespace, 0.0) < REMEMBER_SECONDS
        if matchmaker and is_unasked and not may_be_second_choice:
            matchmaker.went_round_at = max(matchmaker.went_round_at, at)

    def vouches(self, namespace: str, last: LastRequest, now: float) -> bool:
        """Whether a fleet's next request can be expected to come through the gateway."""
        matchmaker = self._known.get((namespace, last.client)) or _Matchmaker()
        return now < vouched_until(last.at, matchmaker.heard_at, matchmaker.went_round_at)
