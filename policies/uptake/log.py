"""Weighs the signs that requests want only the new revision.

A score is the logarithm of how much likelier all that was seen is if they do, than if they take either revision.
"""

from collections import deque
from collections.abc import Collection, Iterable, Sequence
from itertools import chain, pairwise, takewhile
from math import inf, log
from typing import NamedTuple

from policies.model.use import is_in_use
from policies.servers import ABSENT, Key, Server
from policies.snapshot import SetSnapshot
from policies.uptake.idle_while_waiting import IdleWhileWaiting
from policies.uptake.order import AllocationOrder, Spare, as_spares
from policies.uptake.reserve import Reserve

# The score that lifts the limit. Chance gives a score of 5 once in 150 tries.
_SURE = 5.0
# It takes so much more where only our own labels tell the revisions apart. Few matchmakers select by those.
_UNLIKELY = 1.5
# The weakest sign starts so many servers beyond the limit. A score of one more doubles them.
_FIRST_EXTRA = 2
_MAX_SCORE = 10.0
# A silence is a sign once so many requests should have come.
_MIN_SILENCE = 2.0
# The rate of requests is taken from the latest so many, and is unknown with fewer than the least.
_MAX_REQUESTS = 32
_MIN_REQUESTS = 4
_MIN_GAP_SECONDS = 0.25
# Requests from before a lull of this length, such as a night's, say nothing of the rate since.
_LULL_SECONDS = 300.0
# A new server is passed over once as many others have been taken as there are spare ones, and at least so many.
_MIN_PASSED_OVER = 6
# A pick that was this likely in any case tells nothing.
_FOREGONE = 0.9
# The chance that a matchmaker which fills lobbies opens two in a row while old ones have free seats.
_PAST_FREE_SEATS = 0.3
# Where clients may switch at once, a reserve can't wait for every other order than Packed to be ruled out.
_LIKELY_ORDER = 0.2
_OWN_LABELS = "fleetscale.dev/"


class Uptake(NamedTuple):
    """Says what requests seem to want. The default is that they take either revision."""

    wants_new: bool = False
    # How many new servers to start beyond the limit, in case they do.
    extra: int = 0
    # The idle new servers that stand far back in the allocator's order, and whether to start more in that hope.
    sheltered: Sequence[str] = ()
    seeks_reserve: bool = False
    # The spare old servers in that order, if it is known.
    old_in_order: Sequence[str] = ()
    # The spare new servers that the allocator has not got to for a long while.
    passed_over: Sequence[str] = ()
    # A spare old server to start afresh. That puts it where the allocator would pick it, if anybody wants it.
    stale_old: str | None = None
    # Lobbies of the old revision have free seats.
    has_old_seats: bool = False
    # When the set was last short: it had matches, no spare server, and old ones starting.
    short_at: float = -inf
    changes_at: float = inf


NO_UPTAKE = Uptake()


class UptakeLog:
    """Follows one trial. `earlier_starts` are when the set's latest matches began."""

    def __init__(self, earlier_starts: Iterable[float], now: float, *, has_given_way: bool = False) -> None:
        self.uptake = Uptake(wants_new=has_given_way)
        self._order = AllocationOrder()
        self._reserve = Reserve()
        self._line = IdleWhileWaiting()
        self._requests = deque(earlier_starts, maxlen=_MAX_REQUESTS)
        self._followed_at = now
        self._in_use: dict[str, Server] | None = None
        self._labels_differ = False
        # The scores for "all requests do", since an old server was last taken: by the picks, and by the silence.
        self._picks = _SURE + _UNLIKELY if has_given_way else 0.0
        self._silence = 0.0
        self._is_last_pick_new = has_given_way
        self._has_room_only_on_old = False
        self._has_old_seats = False
        self._fills_lobbies = False
        self._is_short = False
        self._short_at = -inf
        # The score for "half of them do". Once it has lifted the limit, that lasts until it is back at 0.
        self._some = _SURE if has_given_way else 0.0
        self._some_want_new = has_given_way
        self._old_taken = 0
        # How many servers have been taken, in all and as of when each spare new one became Ready.
        self._taken = 0
        self._taken_before: dict[str, int] = {}
        self._stale_old: str | None = None

    def follow(self, snapshot: SetSnapshot, now: float, *, waiting: int = 0, seats: Collection[Key] = ()) -> None:
        """Looks at the set. `seats` are the counters and lists by which players join a server that is in use."""
        target = snapshot.target
        revision = target.revision
        self._note_time(now)

        in_use = dict(snapshot.members.pinned)
        idle = []
        starting = []
        for server in snapshot.members.deletable.values():
            if is_in_use(server, target):
                in_use[server.name] = server
            elif server.is_spare and not target.quarantines(server):
                idle.append(server)
            elif server.starting:
                starting.append(server)
        started, joined = self._newly_taken(in_use, seats)
        spares = as_spares(idle, started, snapshot.nodes, revision)
        self._labels_differ = self._labels_differ or _have_different_labels((*idle, *started), revision)

        # Which came first is not known. Old ones count last, so that a mixed batch is not taken for a run of new ones.
        for taken in sorted(as_spares(started, started, snapshot.nodes, revision), key=lambda spare: not spare.is_new):
            self._note_pick(taken, spares, now)
        for server in joined:
            self._requests.append(now)
            if server.revision != revision:
                self._fills_lobbies = True
                self._note_old_taken()

        if not target.release.proven:  # With no new server to be had, clients have yet to switch.
            self._old_taken = 0

        new_starting = [server for server in starting if server.revision == revision]
        was_short = self._is_short
        self._is_short = bool(in_use) and not idle and len(starting) > len(new_starting)
        if was_short or self._is_short:
            self._short_at = now

        self._follow_reserve(snapshot, idle, new_starting, now)
        new = [spare.name for spare in spares if spare.is_new]
        old = [spare.name for spare in spares if not spare.is_new]
        self._line.follow(old, new, now, is_anybody_waiting=waiting > 0)
        self._taken_before = {name: self._taken_before.get(name, self._taken) for name in new}
        with_seats = {server.revision for server in in_use.values() if _has_seat(server, seats)} if seats else set()
        self._has_old_seats = bool(with_seats - {revision})
        self._has_room_only_on_old = not (new or revision in with_seats) and (bool(old) or self._has_old_seats)
        if self._stale_old not in old:
            self._stale_old = None
        self.uptake = self._weigh(len(spares), now)

    def _note_time(self, now: float) -> None:
        due = max(0.0, now - self._followed_at) / self._usual_gap()
        self._followed_at = now
        if self._has_room_only_on_old:
            self._silence += due
        elif self._is_silence_fading:
            self._silence = min(self._silence, _MAX_SCORE) - due
            if self._silence < _MIN_SILENCE:  # There are just fewer requests than there were.
                self._silence = 0.0
                self._requests.append(now)

    @property
    def _is_silence_fading(self) -> bool:
        """Whether new servers are on offer after a silence, and nobody takes those either."""
        return self._silence >= _MIN_SILENCE and not (self._has_room_only_on_old or self._is_last_pick_new)

    def _follow_reserve(self, snapshot: SetSnapshot, idle: list[Server], starting: list[Server], now: float) -> None:
        scheduled = [server for server in starting if server.node]
        spares = as_spares(idle + scheduled, (), snapshot.nodes, snapshot.target.revision)
        old = [spare for spare in spares if not spare.is_new]
        new = [spare for spare in spares if spare.is_new]
        keys = self._order.fixed_keys(_LIKELY_ORDER) if self._labels_differ else self._order.fixed_keys()
        self._reserve.follow(keys, old, new, [server.name for server in starting if not server.node], now)

    def _newly_taken(self, in_use: dict[str, Server], seats: Collection[Key]) -> tuple[list[Server], list[Server]]:
        """Returns the servers that have gone into use since the last look, and those in use that were taken again."""
        before = in_use if self._in_use is None else self._in_use
        self._in_use = in_use
        changed = [server for name, server in in_use.items() if before.get(name) is not server and server.serving]
        started = [server for server in changed if server.name not in before]
        joined = [
            server for server in changed if server.name in before and _is_joined(before[server.name], server, seats)
        ]
        return started, joined

    def _note_pick(self, taken: Spare, others: Sequence[Spare], now: float) -> None:
        self._requests.append(now)
        self._taken += 1
        self._line.note_taken(taken.name)
        chance = self._order.chance_of_new([taken, *others])
        self._order.learn(taken, others)
        if not taken.is_new:
            self._note_old_taken()
            if chance:  # There was a new one to take.
                self._some = max(0.0, self._some - log(2))
            return
        if self._is_last_pick_new and self._has_old_seats and self._fills_lobbies:
            chance = min(chance, _PAST_FREE_SEATS)
        self._is_last_pick_new = True
        self._picks -= log(chance)
        self._some += log((1 + chance) / (2 * chance))
        old = [spare.name for spare in others if not spare.is_new]
        if self.uptake.wants_new and old and chance > _FOREGONE:
            self._stale_old = (self._reserve.old_in_order or old)[-1]

    def _note_old_taken(self) -> None:
        self._picks = self._silence = 0.0
        self._is_last_pick_new = False
        self._stale_old = None
        self._old_taken += 1

    def _weigh(self, spares: int, now: float) -> Uptake:
        # Clients are likeliest to switch as a release begins. Later signs need more, or false alarms would add up.
        doubt = log(1 + self._old_taken / 2)
        sure = _SURE if self._labels_differ else _SURE + _UNLIKELY
        self._some = min(self._some, sure + doubt)
        self._some_want_new = self._some >= sure + doubt or (self._some_want_new and self._some > 0)
        score = self._picks + self._silence - doubt
        all_want_new = score >= sure and self._is_last_pick_new  # Silence alone may be a night's.
        wants_new = all_want_new or self._some_want_new or now < self._line.wants_new_until

        if self._order.fixed_keys():  # Then a pick out of turn is rare enough to act on, however late.
            score = max(score, self._picks - _UNLIKELY)
        if not self._labels_differ:
            score -= _UNLIKELY
        extra = 0
        least = 1 if len(self._reserve.sheltered) >= _FIRST_EXTRA else 0  # A reserve does what the first few would.
        if score >= least and (self._is_last_pick_new or self._silence >= _MIN_SILENCE):
            extra = int(_FIRST_EXTRA * 2 ** min(score, _MAX_SCORE))
        changes_at = self._line.changes_at
        if self._is_silence_fading or (self._has_room_only_on_old and score < _MAX_SCORE):
            still_needed = max(0.5, _MIN_SILENCE - self._silence, -score)
            changes_at = min(changes_at, now + still_needed * self._usual_gap())
        return Uptake(
            wants_new=wants_new,
            extra=extra,
            sheltered=self._reserve.sheltered,
            seeks_reserve=self._reserve.is_sought,
            old_in_order=self._reserve.old_in_order,
            passed_over=self._passed_over(spares),
            stale_old=self._stale_old,
            has_old_seats=self._has_old_seats,
            short_at=self._short_at,
            changes_at=changes_at,
        )

    def _passed_over(self, spares: int) -> list[str]:
        if not self._order.fixed_keys():  # Then each is as likely to be next, however long it has waited.
            return []
        enough = max(_MIN_PASSED_OVER, spares)
        return [name for name, before in self._taken_before.items() if self._taken - before >= enough]

    def _usual_gap(self) -> float:
        """Returns the time between requests. Where they come in batches, that is at least half the batches' period."""
        gaps = [later - earlier for earlier, later in pairwise(self._requests)]
        since_lull = list(takewhile(lambda gap: gap < _LULL_SECONDS, reversed(gaps)))
        if len(since_lull) >= _MIN_REQUESTS:
            gaps = since_lull
        if len(self._requests) < _MIN_REQUESTS or sum(gaps) <= 0:
            return inf
        until_the_next = sum(gap * gap for gap in gaps) / (2 * sum(gaps))
        return max(_MIN_GAP_SECONDS, sum(gaps) / len(gaps), 1.2 * until_the_next)


def _is_joined(before: Server, server: Server, seats: Collection[Key]) -> bool:
    if server.last_allocated != before.last_allocated:
        return True
    return any(server.usage.get(key, ABSENT).used > before.usage.get(key, ABSENT).used for key in seats)


def _has_seat(server: Server, seats: Collection[Key]) -> bool:
    return server.takes_players and all(server.usage.get(key, ABSENT).free > 0 for key in seats)


def _have_different_labels(servers: Iterable[Server], revision: str) -> bool:
    """Whether a label of the template's or the game's is on every server of one revision, and on none of the other."""
    new: list[set[tuple[str, str]]] = []
    old: list[set[tuple[str, str]]] = []
    for server in servers:
        (new if server.revision == revision else old).append(set(server.labels.items()))
    if not (new and old):
        return False
    only_new = set.intersection(*new).difference(*old)
    only_old = set.intersection(*old).difference(*new)
    return any(not key.startswith(_OWN_LABELS) for key, _ in chain(only_new, only_old))
