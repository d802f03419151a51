"""Follows each match of one set or Fleet to its end.

Only a match that was seen running counts. A controller that has been down finds all the broken servers and none of
those that ended well, and would take any revision for a bad one.
"""

from collections import defaultdict, deque
from typing import NamedTuple

from crds.conditions import from_timestamp
from crds.fields.abort_on import Outcomes
from policies.model.match_ends import Ending, MatchStart, ending_of, has_match
from policies.model.use import occupied_by
from policies.servers import ALLOCATED, NO_GAME, UNREADABLE, Server
from policies.snapshot import Snapshot
from policies.verdict.judge import usual_seconds
from policies.verdict.lengths import MIN_ENDED
from policies.verdict.matches import FIRST_FEW, Comparison, Matches, OldMatches
from policies.verdict.node_breaks import NodeBreaks
from policies.verdict.record import Match, Record
from policies.verdict.report import restore, save, tally_of
from policies.verdict.resets import Resets

# Besides the two that are compared, and any with a running match, so many revisions are remembered.
_SPARE_RECORDS = 3
_LATEST_STARTS = 32
# A new match is compared with an old one that began no longer than this before it.
_TWIN_SECONDS = 60
# Between releases, status is renewed each time that the matches seen have doubled, or else after this long.
_RENEW_SECONDS = 3600
# During a release in which no match begins or ends, their ages are renewed no more often than this.
_AGES_SECONDS = 10


class _Report(NamedTuple):
    """Holds what was last given for status, and how things stood then."""

    outcomes: Outcomes | None
    comparison: Comparison
    in_release: bool
    changes: int
    at: float


class MatchLog:
    """Starts from the matches that run in the snapshot, and from what was stored in status."""

    def __init__(self, snapshot: Snapshot, comparison: Comparison, stored: Outcomes, now: float) -> None:
        self._target = snapshot.target
        self._nodes = snapshot.nodes
        self._breaks = NodeBreaks(snapshot.nodes)
        self._resets = Resets()
        # The old revision's latest matches that are no new one's twin yet.
        self._twins: deque[Match] = deque(maxlen=FIRST_FEW)
        self._records = {record.revision: record for record in restore(stored, comparison)}
        # By the server's name.
        self._running: dict[str, Match] = {}
        # The servers that still look in use, though their match is over.
        self._over: set[str] = set()
        # How often a match has begun or ended, with those that were stored.
        self._changes = 2 * sum(record.counts.total for record in self._records.values())
        self._report: _Report | None = None
        self._resume(snapshot, now)
        # Some that began lately have ended, so at a restart these are further apart than they were.
        starts = sorted(match.start.at for match in self._running.values() if match.start.at < now)
        self._latest_starts = deque(starts, maxlen=_LATEST_STARTS)
        self._comparison = comparison
        is_resumed = stored.release == comparison.number
        if not is_resumed:
            self._record(comparison.new).become_new()
        self._record(comparison.new).was_compared = True
        if self._has_old:
            self._record(comparison.old).become_old(now, is_resumed=is_resumed)
        if is_resumed and stored.saved and not stored.is_of_a_release:
            self._report = _Report(stored, comparison, False, self._changes, now)

    def _resume(self, snapshot: Snapshot, now: float) -> None:
        found: defaultdict[str, list[Match]] = defaultdict(list)
        for server in snapshot.members.live():
            match = self._match_on(server, now, late=True) if has_match(server, self._target) else None
            if match:
                found[match.revision].append(match)
        for revision in {*found, *self._records}:
            self._record(revision).resume(found[revision])

    @property
    def _has_old(self) -> bool:
        return self._comparison.old not in ("", self._comparison.new)

    def _record(self, revision: str) -> Record:
        record = self._records.get(revision)
        if record is None:
            record = self._records[revision] = Record(revision)
        return record

    def follow(self, snapshot: Snapshot, comparison: Comparison, now: float) -> None:
        """Takes note of the target as it is now, and of which revisions are to be compared."""
        self._target = snapshot.target
        before = self._comparison
        self._comparison = comparison
        if comparison != before:
            self._settle(now)
            if (comparison.number, comparison.new) != (before.number, before.new):
                self._record(comparison.new).become_new()
            if self._has_old:
                self._record(comparison.old).become_old(now)
        if len(self._records) > _SPARE_RECORDS + 2:
            self._forget_revisions()

    def _forget_revisions(self) -> None:
        compared = (self._comparison.new, self._comparison.old)
        idle = [name for name, record in self._records.items() if name not in compared and not record.counts.running]
        for revision in idle[:-_SPARE_RECORDS]:
            del self._records[revision]

    def is_in_use(self, name: str) -> bool:
        """Whether the server has a match whose end has not been observed."""
        return name in self._running

    def observe(self, name: str, server: Server | None, now: float, *, late: bool = False) -> None:
        """Takes note of a server as it is now, or that it has gone. The same news may be given twice.

        News is `late` if the change may have come long before, as after a broken watch or from another owner.
        """
        match = self._running.get(name)
        if match is None:
            self._observe_idle(name, server, now, late=late)
            return
        if server and server.state == ALLOCATED and server.game is NO_GAME and not server.terminating:
            return  # By far the commonest change: a count.
        ending = ending_of(server, self._target, match.start)
        if ending is None:
            return
        del self._running[name]
        if server and has_match(server, self._target):
            self._over.add(name)
        self._end(match, server, Ending.UNSEEN if late and ending != Ending.BROKE else ending, now)

    def _observe_idle(self, name: str, server: Server | None, now: float, *, late: bool) -> None:
        if server and has_match(server, self._target):
            match = None if name in self._over else self._match_on(server, now, late=late)
            if match:
                self._record(match.revision).begin(match)
                self._changes += 1
                if not late:
                    self._latest_starts.append(now)
                    self._pair(match, now)
                    self.observe(name, server, now)  # Agones also hands out a server whose game has exited for good.
        elif server is None or server.state != UNREADABLE:
            self._over.discard(name)
            if server and server.broken:
                self._settle(now)
                self._breaks.note(server.node, None, now)

    def _pair(self, match: Match, now: float) -> None:
        if match.revision == self._comparison.old:
            self._twins.append(match)
        elif match.place and self._twins and self._twins[-1].start.at >= now - _TWIN_SECONDS:
            match.twin = self._twins.pop()

    def _match_on(self, server: Server, now: float, *, late: bool) -> Match | None:
        """Begins to follow the match that a server shows, unless it is already over."""
        match = (
            self._found_on(server, now) if late else Match(server.revision, MatchStart.on(server, now), now, True, now)
        )
        if late and ending_of(server, self._target, match.start) is not None:
            self._over.add(server.name)
            return None
        self._running[server.name] = match
        return match

    def _found_on(self, server: Server, now: float) -> Match:
        """Returns a match whose start was not seen. It began between its server's creation and last allocation."""
        allocated_at = from_timestamp(server.last_allocated) if server.state == ALLOCATED else None
        earliest = min(server.created, now)
        latest = now if allocated_at is None else min(max(allocated_at, earliest), now)
        # A server that counts its players may be allocated again for each of them.
        is_age_known = allocated_at is not None and occupied_by(server, self._target) is None
        return Match(server.revision, MatchStart.on(server, latest), earliest, is_age_known, now)

    def _end(self, match: Match, server: Server | None, ending: Ending, now: float) -> None:
        record = self._record(match.revision)
        record.stop(match)
        self._changes += 1
        if ending == Ending.UNSEEN:
            record.count_unseen()
        elif server is None or ending == Ending.REMOVED:
            record.count_deleted(match, now, was_hurried=server is not None and self._was_hurried(server))
        elif ending == Ending.BROKE:
            self._settle(now)
            self._breaks.note(server.node, match, now)
        else:
            record.count_finished(match, now)
            self._keep_length(record, match, server, now)
        match.twin = None

    def _keep_length(self, record: Record, match: Match, server: Server, now: float) -> None:
        """Keeps a finished match as evidence, unless its length was not the game's doing."""
        old = self._records.get(self._comparison.old)
        usual = old.usual_seconds if old else None
        reset_since = self._resets.note_end(match.start.at, len(self._running), usual or record.usual_seconds, now)
        if reset_since is not None:
            self._record(self._comparison.new).drop_lengths(reset_since)
        elif match.place and not self._was_hurried(server):
            record.keep_length(match, usual, was_emptied=self._was_emptied(server, match))

    def _was_hurried(self, server: Server) -> bool:
        """Whether a server was on its way out: cordoned, marked, or on a node that is leaving or has gone."""
        node = server.node
        return not server.is_open or bool(server.mark) or node in self._nodes.leaving or node in self._nodes.deleted

    def _was_emptied(self, server: Server, match: Match) -> bool:
        """Whether a match ended because its players left, as far as the server shows."""
        has_exited = server.game.exit is not None and server.game.exit.number > match.start.exits
        if server.serving and not has_exited:
            return True
        start = self._target.start_of(server)
        counts = server.usage.items()
        return bool(counts) and all(usage.used <= (start[key].used if key in start else 0) for key, usage in counts)

    @property
    def settles_at(self) -> float | None:
        """When to ask for `matches` again, because a break will by then be known as the game's or the node's."""
        return self._breaks.settles_at

    def _settle(self, now: float) -> None:
        for broken, is_the_games in self._breaks.settle(now):
            self._record(broken.match.revision).count_break(broken.match, broken.at, is_the_games=is_the_games)
            self._changes += 1
        for broken in self._breaks.take_back(now):
            self._record(broken.match.revision).take_back_break(broken.match, broken.at)
            self._changes += 1

    def matches(self, now: float) -> Matches:
        """Returns what a verdict is made from. It is needed only while a release is judged."""
        self._settle(now)
        for record in self._compared():
            record.update_lengths_if_due(now)
        comparison = self._comparison
        doubtful = self._breaks.doubtful_numbers(comparison.new)
        new = self._record(comparison.new).as_new(self._breaks.unsettled(comparison.new), doubtful)
        old = self._record(comparison.old).as_old(now) if self._has_old else OldMatches()
        return Matches(comparison.number, new, old, tuple(self._latest_starts))

    def _compared(self) -> list[Record]:
        revisions = [self._comparison.new, self._comparison.old] if self._has_old else [self._comparison.new]
        return [self._record(revision) for revision in revisions]

    def outcomes(self, now: float, *, in_release: bool) -> Outcomes | None:
        """Returns what belongs in status, or None if there is nothing yet.

        Between releases that is only the usual length and what a restart needs, and it seldom changes.
        """
        self._settle(now)
        last = self._report
        if last is None or (last.comparison, last.in_release) != (self._comparison, in_release):
            last = None
        elif not self._is_due(last, now):
            return last.outcomes
        if in_release:
            unchanged = last.outcomes if last and last.changes == self._changes else None
            outcomes: Outcomes | None = self._in_release(unchanged, now)
        else:
            outcomes = self._between_releases(now)
        self._report = _Report(outcomes, self._comparison, in_release, self._changes, now)
        return outcomes

    def _is_due(self, last: _Report, now: float) -> bool:
        if last.in_release:
            return self._changes != last.changes or now >= last.at + _AGES_SECONDS
        if self._changes == last.changes:
            return False
        is_few = last.outcomes is None or last.outcomes.usual_seconds is None
        if is_few and now >= last.at + _AGES_SECONDS and self._has_a_first_length(now):
            return True
        return self._changes >= 2 * last.changes or now >= last.at + _RENEW_SECONDS

    def _has_a_first_length(self, now: float) -> bool:
        record = self._record(self._comparison.new)
        if record.counts.total - record.counts.running >= MIN_ENDED:
            record.update_lengths_if_due(now)
        return record.usual_seconds is not None

    def _in_release(self, unchanged: Outcomes | None, now: float) -> Outcomes:
        """`unchanged` is the last report, if no match has begun or ended since. Then only the ages are renewed."""
        usual = usual_seconds(self.matches(now))
        new = self._record(self._comparison.new)
        old = self._record(self._comparison.old) if self._has_old else Record("")
        return Outcomes.model_construct(
            release=self._comparison.number,
            new=tally_of(new, now),
            old=tally_of(old, now),
            usual_seconds=unchanged.usual_seconds if unchanged else _whole(usual),
            saved=unchanged.saved if unchanged else save(self._compared(), judged=new.revision),
        )

    def _between_releases(self, now: float) -> Outcomes | None:
        records = [record for record in self._compared() if record.counts.total > record.counts.running]
        if not records:
            return None
        for record in records:
            record.update_lengths(now)
        usual = next((record.usual_seconds for record in records if record.usual_seconds), None)
        return Outcomes.model_construct(
            release=self._comparison.number, usual_seconds=_whole(usual), saved=save(records, judged=None)
        )


def _whole(seconds: float | None) -> int | None:
    return None if seconds is None else max(1, round(seconds))
