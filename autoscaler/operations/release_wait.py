"""Follows a release until it has succeeded or failed, for a pipeline.

A release has succeeded once matches have proven it. Where nobody plays, that could take for ever, so the wait also ends
when every idle server is new and no match has begun for a while. The controller goes on watching after that.
"""

import asyncio
import time
from collections.abc import Callable
from enum import IntEnum
from math import inf
from typing import NamedTuple

from autoscaler.kube.client import Client
from autoscaler.kube.clock import monotonic
from autoscaler.kube.conditional import is_final
from autoscaler.kube.resources import ClusterError, ObjectKey
from autoscaler.operations.release_lookup import find_release
from autoscaler.operations.release_state import CHECK_CONTROLLER, ReleaseState, Stage, stale_warning
from policies.wording import lasted

_POLL_SECONDS = 1.0
_LAST_READ_SECONDS = 5.0
# An API server that is out of reach for this long ends the wait.
_MAX_OUTAGE_SECONDS = 60
# A controller sees a change within moments. The wait says that none has after the first, and gives up after the second.
_UNSEEN_WARNING_SECONDS = 15
_MAX_UNSEEN_SECONDS = 300
# Without a timeout, one step of a release may take its progress deadline, its trial and this much more.
_MAX_DEFAULT_TRIAL_SECONDS = 1800
_MARGIN_SECONDS = 1200
# How long no match must begin or end, while none runs and while only old ones do.
_EMPTY_QUIET_SECONDS = 30
_OLD_QUIET_SECONDS = 300


class Ending(IntEnum):
    """Says how a wait ended. The value is the exit status."""

    released = 0
    failed = 1
    no_controller = 2
    # It is not known to be good or bad, because the time is up or because more time would not help.
    timed_out = 3


class _End(NamedTuple):
    ending: Ending
    why: str = ""


class _Unchanged:
    """Measures for how long a value has been the same."""

    def __init__(self) -> None:
        self._value: object = None
        self._since: float | None = None
        self.has_changed = False

    def seconds(self, value: object) -> float:
        if self._since is None or value != self._value:
            self.has_changed = self._since is not None
            self._value = value
            self._since = monotonic()
        return monotonic() - self._since


class _Wait:
    """Decides from one reading after another what there is to say, and when to stop."""

    def __init__(self, revision: str, *, whole_window: bool, has_timeout: bool, clock: Callable[[], float]) -> None:
        self._revision = revision
        self._whole_window = whole_window
        self._has_timeout = has_timeout
        self._clock = clock
        self._step = _Unchanged()
        self._matches = _Unchanged()
        self._status = _Unchanged()

    def observe(self, state: ReleaseState) -> tuple[list[str], _End | None]:
        """Returns the news, and the end if this is it."""
        new = state.outcomes.new if state.outcomes else None
        in_step = self._step.seconds((state.stage, state.batch))
        quiet = self._matches.seconds((state.stage, new and (new.used, new.in_use)))
        silence = self._silence(state)
        news = [_news(state)]
        if state.stage is Stage.UNSEEN and in_step >= _UNSEEN_WARNING_SECONDS:
            news.append(f"No controller has seen the change in {_UNSEEN_WARNING_SECONDS} s. {CHECK_CONTROLLER}")
        elif silence >= state.stale_seconds:
            news.append(stale_warning(state.stale_seconds))
        # A status that nobody renews can't show that nobody plays.
        end = self._outcome(state, in_step, quiet if silence < state.stale_seconds else -inf)
        return news, end or (None if self._has_timeout else _out_of_patience(state, in_step))

    def _silence(self, state: ReleaseState) -> float:
        """Returns the age of the status. Once it has been seen to change, the controller's clock plays no part."""
        seconds = self._status.seconds(state.observed_at)
        if self._status.has_changed or state.observed_at is None:
            return seconds
        return max(seconds, self._clock() - state.observed_at)

    def _outcome(self, state: ReleaseState, in_step: float, quiet: float) -> _End | None:
        if state.revision != self._revision:
            return _End(Ending.failed, f"The template has changed from {self._revision} to {state.revision} meanwhile.")
        if state.stage is Stage.FAILED:
            return _End(Ending.failed)
        if state.stage is Stage.UNTRIED and in_step >= state.deadline_seconds:
            return _End(Ending.failed, f"No server has become Ready in {lasted(state.deadline_seconds)}.")
        if state.stage is Stage.ASLEEP and quiet >= _EMPTY_QUIET_SECONDS:
            return _End(Ending.timed_out, "There is no server to try the template, so it is not known to boot.")
        if self._whole_window and state.is_watched:
            return None
        if state.stage is Stage.UNPROVEN and quiet >= _quiet_needed(state):
            return _without_proof(state)
        return _End(Ending.released) if state.stage is Stage.RELEASED else None


def _news(state: ReleaseState) -> str:
    if state.stage is Stage.UNTRIED:
        return f"No server of revision {state.revision} has become Ready yet."
    return f"{state.view.phase}: {state.view.message}"


def _quiet_needed(state: ReleaseState) -> float:
    """Returns for how long no new match must begin or end, to show that too few play to prove the release."""
    outcomes = state.outcomes
    if outcomes and outcomes.new.in_use:
        return _MAX_DEFAULT_TRIAL_SECONDS
    if state.in_use or (outcomes and outcomes.old.in_use):
        return _OLD_QUIET_SECONDS
    return _EMPTY_QUIET_SECONDS if outcomes and (outcomes.new.used or outcomes.old.used) else 0


def _without_proof(state: ReleaseState) -> _End:
    """Ends the wait for matches that don't come. The few that there were must not speak against the release."""
    outcomes = state.outcomes
    if outcomes and outcomes.new.broken:
        return _End(Ending.timed_out, "Too few play for a verdict, and not every match so far has ended well.")
    if outcomes and outcomes.new.ended and not outcomes.new.in_use:
        is_short = 2 * (outcomes.new.longest_seconds or 0) < (outcomes.usual_seconds or 0)
        if is_short:
            return _End(Ending.timed_out, "Too few play for a verdict, and no match has lasted half as long as usual.")
    return _End(Ending.released, "Every idle server is new, but too few play to prove it. It stays under watch.")


def _out_of_patience(state: ReleaseState, in_step: float) -> _End | None:
    """Ends a wait that has no timeout. A pause and a window are meant to take long, so those never do."""
    if state.stage is Stage.UNSEEN and in_step >= _MAX_UNSEEN_SECONDS:
        return _End(Ending.no_controller, f"No controller has seen the change in {lasted(_MAX_UNSEEN_SECONDS)}.")
    limit = state.deadline_seconds + max(state.trial_seconds, _MAX_DEFAULT_TRIAL_SECONDS) + _MARGIN_SECONDS
    if state.stage in (Stage.PAUSED, Stage.RELEASED) or in_step < limit:
        return None
    return _End(Ending.timed_out, f"The release has got no further in {lasted(limit)}. To wait longer, give --timeout.")


async def wait_for_release(
    client: Client,
    key: ObjectKey,
    *,
    seconds: float = inf,
    whole_window: bool,
    tell: Callable[[str], object],
    fleet_only: bool = False,
    clock: Callable[[], float] = time.time,
) -> tuple[ReleaseState, Ending]:
    """Waits for the template that the target has now. `tell` is given the news. Raises ClusterError and Refused."""
    stored = await find_release(client, key, fleet_only=fleet_only)
    wait = _Wait(stored.state().revision, whole_window=whole_window, has_timeout=seconds < inf, clock=clock)
    deadline = monotonic() + seconds
    read_at = monotonic()
    is_fresh = True
    told: list[str] = []
    while True:
        state = stored.state()
        # An old reading must not pass for a time in which nobody played.
        news, end = wait.observe(state) if is_fresh else (told, None)
        if end is None:
            for line in news:
                if line not in told:
                    tell(line)
            told = news
            end = _End(Ending.timed_out, "The time is up.") if monotonic() >= deadline else None
        if end:
            if end.why:
                tell(end.why)
            return state, end.ending
        await asyncio.sleep(min(_POLL_SECONDS, deadline - monotonic()))
        # A busy API server may ask for a longer wait than the time that is left.
        timeout = max(_LAST_READ_SECONDS, deadline - monotonic()) if deadline < inf else None
        is_fresh = False
        try:
            async with asyncio.timeout(timeout):
                stored = await stored.read_again(client)
            is_fresh = True
            read_at = monotonic()
        except TimeoutError:
            pass
        except ClusterError as error:
            if is_final(error) or monotonic() > read_at + _MAX_OUTAGE_SECONDS:
                raise
