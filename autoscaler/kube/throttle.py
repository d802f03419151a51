"""Obeys Retry-After for a command, which has no work queue to try again for it as the controller has."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from email.utils import parsedate_to_datetime
from math import ceil, inf

import aiohttp

from autoscaler.kube.clock import monotonic
from autoscaler.kube.resources import ApiError

log = logging.getLogger(__name__)
MAX_RETRIES = 10
MAX_WAIT_SECONDS = 60
# What a 429 stands for if it names no time.
_DEFAULT_WAIT_SECONDS = 1.0


def retry_after(header: str) -> float | None:
    """Returns the seconds that a Retry-After header asks for, as a number or a date, or None if it is neither."""
    if header.isdecimal():
        return float(header)
    try:
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    except (ValueError, OverflowError):
        return None


def requested_wait(status: int, header: str) -> float | None:
    """Returns how long to wait before a request with this answer is sent again, or None if it should not be."""
    seconds = retry_after(header) if status == 429 or status >= 500 else None
    return _DEFAULT_WAIT_SECONDS if seconds is None and status == 429 else seconds


class Throttle:
    """Holds back all requests to one server for as long as it has asked, and repeats those that it turned away."""

    def __init__(self, server: str) -> None:
        self._server = server
        self._not_before = -inf

    async def send(self, attempt: Callable[[], Awaitable[aiohttp.ClientResponse]]) -> aiohttp.ClientResponse:
        """Returns the first answer that asks for no wait, or the last one. Raises ApiError if a wait is too long."""
        deadline = monotonic() + MAX_WAIT_SECONDS
        retries_left = MAX_RETRIES
        while True:
            await self._wait(deadline)
            response = await attempt()
            seconds = requested_wait(response.status, response.headers.get("Retry-After", ""))
            if seconds is None:
                return response
            # A dashboard runs for days, and must not be shut out for good by one absurd header.
            self._not_before = max(self._not_before, monotonic() + min(seconds, 10 * MAX_WAIT_SECONDS))
            if not retries_left:
                return response
            retries_left -= 1
            response.release()

    async def _wait(self, deadline: float) -> None:
        while (seconds := self._not_before - monotonic()) > 0:
            if self._not_before > deadline:
                message = f"{self._server} is busy, and asks for no request in the next {ceil(seconds)} s"
                raise ApiError(429, message, seconds)
            log.warning("%s is busy; waiting %d s, as it asks", self._server, ceil(seconds))
            await asyncio.sleep(seconds)
