"""Decides what an autoscaler's status says of its shortages, which is how they outlive a controller's pod."""

from autoscaler.history.faults import RECENT_SECONDS
from autoscaler.history.quotes import with_quote
from autoscaler.kube.client import Json
from autoscaler.reporting.conditions import Status, condition
from crds.conditions import Condition, from_timestamp, to_timestamp
from crds.fields.shortage import MAX_IN_STATUS, PROJECTED, stored_shortages, with_earlier
from policies.shortages.causes import Finding
from policies.shortages.explanation import shortage_of
from policies.shortages.figures import weight
from policies.shortages.requests import RequestRate
from policies.shortages.tracker import ShortageTracker

# A shortage goes into status once it has ended, or has lasted long enough for its cause to be known.
_SETTLE_SECONDS = 3.0
# The rate of a shortage that another controller left unfinished is believed for this long.
_RATE_SECONDS = 600.0
_MAX_WORSE = 3
_SUPPLIED = condition("Starved", False, "Supplied")


class StatusShortages:
    """Holds the shortages ready for status, which is written far more often than they change."""

    def __init__(self) -> None:
        self._shortages: list[Json] = []
        self._term = -1
        # As of the last refresh.
        self._revision = 0
        self._was_watching = False
        self._blocker: Finding | None = None

    def shortages(self, tracker: ShortageTracker, stored: Status, term: int) -> list[Json]:
        if term != self._term:  # Another process may have written status meanwhile.
            self._term = term
            self._prepare(tracker, stored)
        return self._shortages

    def refresh(self, tracker: ShortageTracker, stored: Status) -> bool:
        """Takes up the tracker's changes. Returns whether status should be written now, and not wait for a tick."""
        has_new_blocker = self._blocker != tracker.sizing.blocker
        self._blocker = tracker.sizing.blocker
        if tracker.log.revision == self._revision:
            return has_new_blocker
        self._revision = tracker.log.revision
        # What follows a shortage changes its estimate from second to second, so only the last word is hurried.
        is_judged = self._was_watching and not (tracker.log.is_watching or tracker.is_short)
        self._was_watching = tracker.log.is_watching
        before = gist(self._shortages)
        self._prepare(tracker, stored)
        return has_new_blocker or is_judged or before != gist(self._shortages)

    def _prepare(self, tracker: ShortageTracker, stored: Status) -> None:
        settled = [
            shortage_of(episode)
            for episode in tracker.episodes()
            if not episode.ongoing or episode.seconds >= _SETTLE_SECONDS
        ]
        shortages = with_earlier(settled, stored_shortages(stored))
        self._shortages = _kept([shortage.model_dump() for shortage in shortages])


def _kept(shortages: list[Json]) -> list[Json]:
    """Returns the latest, and any of the hour before them that was worse than all since. So blips hide no outage."""
    latest = shortages[-MAX_IN_STATUS:]
    worse: list[Json] = []
    for shortage in reversed(shortages[:-MAX_IN_STATUS]):
        is_recent = shortage["end"] >= to_timestamp((from_timestamp(latest[-1]["end"]) or 0) - RECENT_SECONDS)
        if is_recent and weight(shortage) > max(map(weight, worse + latest)):
            worse.insert(0, shortage)
    return worse[:_MAX_WORSE] + latest


def gist(shortages: list[Json]) -> list[object]:
    """Returns the shortages without the figures of one that goes on, which change every second."""
    return [
        (shortage["start"], shortage["cause"], None if shortage.get("ongoing") else _outcome(shortage))
        for shortage in shortages
    ]


def _outcome(shortage: Json) -> tuple[object, ...]:
    return shortage["seconds"], shortage.get("waits")


def starved(blocker: Finding | None) -> Condition:
    """Returns the condition Starved."""
    return condition("Starved", True, blocker.cause, with_quote(blocker.why, blocker.quote)) if blocker else _SUPPLIED


def go_on_from(status: Status, tracker: ShortageTracker, now: float) -> None:
    """Gives a new tracker the rate of requests in a shortage that was under way when the last controller stopped."""
    shortages = stored_shortages(status)
    last = shortages[-1] if shortages else None
    if last is None or not last.ongoing or now - (from_timestamp(last.end) or 0) >= _RATE_SECONDS:
        return
    seconds = max(1.0, last.seconds)
    if last.misses_without_retries:
        tracker.earlier_rate = RequestRate(last.misses_without_retries / seconds, is_steady=last.basis == PROJECTED)
        tracker.earlier_usual_rate = (last.affected or 0) / seconds
