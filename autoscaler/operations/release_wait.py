"""Follows a release until it has succeeded or failed, for a pipeline."""

import asyncio
from collections.abc import Callable
from enum import IntEnum
from math import inf

from autoscaler.kube.client import Client
from autoscaler.kube.clock import monotonic
from autoscaler.kube.conditional import is_final
from autoscaler.kube.resources import ClusterError, ObjectKey
from autoscaler.operations.release import ReleaseState, read_release
from policies.rollout.judge import is_watched

_POLL_SECONDS = 1.0
_LAST_READ_SECONDS = 5.0
# An API server that is out of reach for this long ends the wait.
_MAX_OUTAGE_SECONDS = 60


class Ending(IntEnum):
    """Says how a wait ended. The value is the exit status."""

    released = 0
    failed = 1
    timed_out = 3


def _is_untried(state: ReleaseState) -> bool:
    """Whether the set wants servers, and none has been Ready. With no good revision, a release is Complete at once."""
    release = state.target.release
    return state.seen and release.is_released and not release.proven and state.target.replicas > 0


def _news(state: ReleaseState) -> str:
    if _is_untried(state):
        return f"No server of revision {state.target.revision} has become Ready yet."
    return f"{state.shown.phase}: {state.shown.message}"


def _ending(state: ReleaseState, waited: float, *, whole_window: bool) -> Ending | None:
    """Returns how the wait ends at this state, or None if it goes on."""
    target = state.target
    release = target.release
    # Until the controller has seen a request, status shows what came before it.
    asked = target.retry_request if release.phase == "Aborted" else target.abort_request
    if not state.seen or asked == release.request():
        return None
    if release.phase in ("Aborted", "Stalled"):
        return Ending.failed
    if _is_untried(state):
        return Ending.failed if waited >= target.spec.strategy.progress_deadline_seconds else None
    waits = whole_window and is_watched(target.spec.strategy.abort_on, release)
    return Ending.released if release.is_released and not waits else None


async def wait_for_release(
    client: Client, key: ObjectKey, *, seconds: float = inf, whole_window: bool, tell: Callable[[str], object]
) -> tuple[ReleaseState, Ending]:
    """Waits for the template that the set has now. `tell` is given each piece of news. Raises ClusterError, Refused."""
    state = await read_release(client, key)
    awaited = state.target.revision
    began = monotonic()
    deadline = began + seconds
    read_at = began
    told = ""
    while True:
        if state.target.revision != awaited:
            tell(f"The template has changed from {awaited} to {state.target.revision} meanwhile.")
            return state, Ending.failed
        ending = _ending(state, monotonic() - began, whole_window=whole_window)
        if ending is not None:
            return state, ending
        news = _news(state)
        if news != told:
            tell(news)
            told = news
        if monotonic() >= deadline:
            tell("The time is up.")
            return state, Ending.timed_out
        await asyncio.sleep(min(_POLL_SECONDS, deadline - monotonic()))
        # A busy API server may ask for a longer wait than the time that is left.
        timeout = max(_LAST_READ_SECONDS, deadline - monotonic()) if deadline < inf else None
        try:
            async with asyncio.timeout(timeout):
                state = await read_release(client, key)
            read_at = monotonic()
        except TimeoutError:
            pass
        except ClusterError as error:
            if is_final(error) or monotonic() > read_at + _MAX_OUTAGE_SECONDS:
                raise
