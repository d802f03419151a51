"""Says which Events an autoscaler's shortages get.

`RanOut` comes as soon as a shortage is in status, and says why. Its harm and its remedy still change then. So
`ShortageEnded` gives those once nothing more can join it, in the words of `why`.
"""

from collections.abc import Iterator
from typing import NamedTuple

from autoscaler.kube.client import Json
from crds.conditions import to_timestamp
from crds.fields.shortage import MAX_IN_STATUS
from policies.shortages.episode import RUSH_SECONDS, Episode
from policies.shortages.explanation import opening_of, shortage_of
from policies.shortages.tracker import ShortageTracker


class Announcement(NamedTuple):
    reason: str
    message: str
    is_warning: bool


class Announcer:
    def __init__(self) -> None:
        self._term = -1
        # Those that had ended by this time have had their last Event, or were another leader's to tell of.
        self._told_until = 0.0

    def due(
        self, tracker: ShortageTracker, old: list[Json], new: list[Json], term: int, now: float
    ) -> Iterator[Announcement]:
        """Yields the Events for a write of status, which takes its shortages from `old` to `new`."""
        if term != self._term:
            self._term = term
            self._told_until = now - RUSH_SECONDS
        if new != old:
            yield from _begun(tracker, old, new)
        if tracker.log.last_end <= self._told_until:
            return
        for episode in tracker.episodes():
            if episode.end > self._told_until and _is_settled(episode, tracker, now):
                self._told_until = episode.end
                shortage = shortage_of(episode)
                message = f"{shortage.cause}, {shortage.start} to {shortage.end}: {shortage.explanation}"
                yield Announcement("ShortageEnded", message, is_warning=False)


def _begun(tracker: ShortageTracker, old: list[Json], new: list[Json]) -> Iterator[Announcement]:
    """Tells of each that is new, or has been found to have another cause. An older one may come back for its rank."""
    known = {(shortage["start"], shortage["cause"]) for shortage in old}
    oldest = old[-MAX_IN_STATUS:][0]["start"] if old else ""
    unknown = {(shortage["start"], shortage["cause"]) for shortage in new if shortage["start"] >= oldest} - known
    for episode in tracker.episodes() if unknown else ():
        if (to_timestamp(episode.start), episode.cause) in unknown:
            yield Announcement("RanOut", f"{episode.cause}: {opening_of(episode)}", is_warning=True)


def _is_settled(episode: Episode, tracker: ShortageTracker, now: float) -> bool:
    is_being_judged = any(episode.start in tally.shares for tally in tracker.log.tallies)
    return not (episode.ongoing or is_being_judged) and now > episode.end + RUSH_SECONDS
