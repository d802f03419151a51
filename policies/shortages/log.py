"""Keeps a target's latest shortages. The last can still join the next, and any can change by what follows it."""

from collections import deque
from math import inf

from msgspec.structs import replace

from crds.fields.shortage import MAX_IN_STATUS
from policies.shortages.aftermath import WATCH_SECONDS, aftermath_of
from policies.shortages.episode import Episode
from policies.shortages.line import EndedWaits
from policies.shortages.losses import RETRY_SECONDS, Tally
from policies.shortages.requests import USUAL_SECONDS, RequestLog

# Clients that were seen to retry are taken to do so for this long.
_RETRY_SECONDS = 3600


class EpisodeLog:
    def __init__(self) -> None:
        self.episodes: list[Episode] = []
        # The start of the earliest shortage that has changed since a reader last set this to infinity.
        self.changed_from = inf
        # It rises with each change.
        self.revision = 0
        # Whether the requests after the last one are still being counted.
        self.is_watching = False
        # Those whose losses are yet to be judged, oldest first.
        self.tallies: list[Tally] = []
        # Of those that are no longer kept.
        self.earlier_misses = 0.0
        # Waits that belong to no shortage, unless one follows soon.
        self._unclaimed: deque[EndedWaits] = deque(maxlen=1000)

    @property
    def last_end(self) -> float:
        return self.episodes[-1].end if self.episodes else -inf

    def joinable(self, start: float) -> Episode | None:
        """Returns the last one, if a stretch from `start` on may be part of it."""
        last = self.episodes[-1] if self.episodes else None
        return last if last and start - last.end <= last.join_seconds else None

    def outrun_lately(self, now: float) -> list[Episode]:
        """Returns those of the last minutes that had no cause but demand."""
        return [episode for episode in self.episodes if episode.end > now - USUAL_SECONDS and not episode.finding]

    def has_seen_retries(self, now: float) -> bool:
        return any(episode.end > now - _RETRY_SECONDS and episode.harm.is_line_proven for episode in self.episodes)

    def with_later(self, later: Episode) -> list[Episode]:
        """Returns them all with one more, which is part of the last if it follows that closely."""
        both = self.episodes[-1].joined(later) if self.episodes else None
        return [*self.episodes[:-1], both] if both else [*self.episodes, later]

    def begin(self, requests: RequestLog, served: int, now: float) -> None:
        """Takes note that a stretch begins. `served` is how many requests the target has served in all."""
        self.watch(requests, served, now)
        self.is_watching = False
        if not self.tallies or now - self.tallies[-1].end > RETRY_SECONDS:
            self.tallies.append(Tally.begin(requests, served, now))

    def stop_watching(self) -> None:
        """Takes note that the requests from now on can't be set against the earlier ones."""
        self.is_watching = False
        self.tallies.clear()

    def add(self, episode: Episode) -> None:
        self.note_change(episode.start)
        self.episodes = self.with_later(episode)
        if episode.reported:
            del self.tallies[-1:]
        elif self.tallies:
            self.tallies[-1].end = episode.end
            self.tallies[-1].seconds += episode.seconds
            self.tallies[-1].shares[self.episodes[-1].start] += episode.seconds
        if len(self.episodes) > 2 * MAX_IN_STATUS:
            self.earlier_misses += self.episodes.pop(0).harm.misses
        self.is_watching = not (episode.is_cut_short or episode.reported)

    def note_change(self, start: float) -> None:
        """Takes note that the stretch from `start` on has changed."""
        last = self.joinable(start)
        self.changed_from = min(self.changed_from, last.start if last else start)
        self.revision += 1

    def watch(self, requests: RequestLog, served: int, now: float) -> None:
        """Counts the requests since the last one ended. `served` is how many the target has served in all."""
        if self.is_watching:
            last = self.episodes[-1]
            self.is_watching = now < last.end + WATCH_SECONDS
            self._revise(replace(last, after=aftermath_of(requests, last.end, served - last.served_to, now)))

    def settle(self, requests: RequestLog, served: int, now: float, *, is_short: bool) -> None:
        """Judges the tallies that are due, and shares the losses of each among its shortages, by their length."""
        # The last tally is that of the present stretch, if there is one.
        while len(self.tallies) > is_short and now >= self.tallies[0].due:
            tally = self.tallies.pop(0)
            turned_away = tally.turned_away(requests, served, now)
            for index, episode in enumerate(self.episodes):
                if turned_away and episode.start in tally.shares:
                    share = int(turned_away * (tally.shares[episode.start] / tally.seconds))
                    self.episodes[index] = replace(episode, turned_away=episode.turned_away + share)
                    self.changed_from = min(self.changed_from, episode.start)
                    self.revision += 1

    def add_waits(self, ended: EndedWaits) -> None:
        """Takes waits that ended outside a stretch. Those that had begun by the last shortage's end are its own."""
        last = self.episodes[-1] if self.episodes else None
        if last and last.reported:
            own = ended.waits.of_at_least(ended.after - last.end)
            if own:
                self._revise(replace(last, reported=last.reported.with_waits(own, derived=ended.derived)))
                ended = ended._replace(waits=ended.waits - own)
        self._unclaimed.append(ended)
        while self._unclaimed[0].at < ended.at - USUAL_SECONDS:
            self._unclaimed.popleft()

    def claim_waits(self, since: float) -> list[EndedWaits]:
        claimed = [ended for ended in self._unclaimed if ended.at >= since and ended.waits]
        self._unclaimed.clear()
        return claimed

    def _revise(self, last: Episode) -> None:
        self.episodes[-1] = last
        self.note_change(last.end)
