"""Remembers when each matchmaker last asked any replica, and when one was seen to go round them all.

A matchmaker is a client certificate at one address, in one namespace. Agones's chart makes one certificate for all, so
the address tells them apart. It may also be one pod of several, so going round counts against the whole certificate.
`policies.waiting.silence` says what follows for the reports.
"""

from hashlib import sha256
from typing import NamedTuple

from autoscaler.gateway.request import Request
from policies.waiting.silence import OWN_SILENCE_SECONDS, REMEMBER_SECONDS, vouched_until

# Each new pod has another address, so there may be many.
_MAX_MATCHMAKERS = 4096

# By namespace and name. The one that was noted longest ago is first.
_Times = dict[tuple[str, str], float]


class LastRequest(NamedTuple):
    """Holds the time of an autoscaler's last request, in seconds since 1970, and the name of its client."""

    at: float = 0.0
    client: str = ""

    @property
    def certificate(self) -> str:
        return self.client.partition("-")[0]


def client_name(request: Request) -> str:
    return "-".join(sha256(part).hexdigest()[:16] for part in (request.client, request.address.encode()))


class Matchmakers:
    def __init__(self) -> None:
        self._heard_at: _Times = {}
        self._went_round_at: _Times = {}
        # When a request last came that more than one fleet could serve, by namespace.
        self._had_choice_at: dict[str, float] = {}

    def heard(self, namespace: str, request: LastRequest) -> None:
        _note(self._heard_at, (namespace, request.client), request.at)

    def had_choice(self, namespace: str, now: float) -> None:
        """Such a request counts for its first fleet, and may get another's server. So that proves nothing for now."""
        self._had_choice_at[namespace] = now

    def allocated(self, namespace: str, last: LastRequest, at: float) -> None:
        """Notes that a server was taken at this time, from a fleet whose last request at any replica is `last`."""
        is_unasked = OWN_SILENCE_SECONDS < at - last.at < REMEMBER_SECONDS
        may_be_second_choice = at - self._had_choice_at.get(namespace, 0.0) < REMEMBER_SECONDS
        if is_unasked and not may_be_second_choice:
            _note(self._went_round_at, (namespace, last.certificate), at)

    def vouches(self, namespace: str, last: LastRequest, now: float) -> bool:
        """Whether a fleet's next request can be expected to come through the gateway."""
        heard_at = self._heard_at.get((namespace, last.client), 0.0)
        went_round_at = self._went_round_at.get((namespace, last.certificate), 0.0)
        return now < vouched_until(last.at, heard_at, went_round_at)


def _note(times: _Times, key: tuple[str, str], at: float) -> None:
    times[key] = max(times.pop(key, 0.0), at)
    if len(times) > _MAX_MATCHMAKERS:
        del times[next(iter(times))]
