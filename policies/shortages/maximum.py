"""Works out the maximum that would have served a rush.

A request holds its server for a match, and the replacement then needs a start-up. That is one turn. So a target needs
a server for each request that comes within a turn: those that it had, and one for each by which its backlog grew.
"""

from bisect import bisect_left
from math import ceil, inf, sqrt

from policies.shortages.episode import Episode
from policies.shortages.reported import Backlog

# Matches end at random, so the number under way varies by its square root. The advice allows for so many of those.
_DEVIATIONS = 2.0
_DEVIATIONS_IF_EVEN = 1.0


def needed_maximum(episode: Episode, most: int) -> int:
    """Returns the servers that would have served every request, or `most` if no request is known to have lacked one."""
    room = max(1, most * episode.slots)
    turn = _turn_seconds(episode, room)
    reported = episode.reported
    if reported:
        needed = float(reported.most_with_served - reported.backlog_from)
        if needed <= room:
            return most
        needed += needed * episode.startup_seconds / turn
        if turn < episode.end - episode.start:
            needed = min(needed, _with_chance(room + _most_growth(reported.backlog, turn), _DEVIATIONS))
    else:
        unserved = _unserved_in_a_turn(episode, turn)
        if unserved < 0.5:
            return most
        is_even = episode.rate is not None and episode.rate.period is not None
        if turn < inf:
            needed = _with_chance(room + unserved, _DEVIATIONS_IF_EVEN if is_even else _DEVIATIONS)
        else:
            needed = room + (unserved if is_even else _with_chance(unserved, _DEVIATIONS))
    return ceil(round(needed, 1) / episode.slots)


def _turn_seconds(episode: Episode, room: int) -> float:
    """Returns how long a request takes up its place, by Little's law. It is infinite if none was seen to leave."""
    if episode.left <= 0:
        return inf
    # Matches that began together end together, so up to half of all the places may have been freed early.
    turns = episode.left / room
    return (episode.end - episode.start) / max(turns - 0.5, turns / 2)


def _unserved_in_a_turn(episode: Episode, turn: float) -> float:
    harm = episode.harm
    share = min(1.0, turn / max(episode.end - episode.start, 1e-3))
    unserved = episode.affected * share
    # The rush may have been over before the shortage was, so its own rate counts.
    if unserved and not harm.is_line_proven:
        at_its_rate = episode.guess if harm.projected else episode.usual_rate * episode.seconds
        unserved = max(unserved, (at_its_rate or 0.0) * share)
    if harm.drained and episode.rate:
        # Those who waited were all served in the end, and are taken to have come at the rate before.
        unserved = max(unserved, min(episode.served, episode.rate.a_second * episode.seconds * share))
    return unserved


def _with_chance(mean: float, deviations: float) -> float:
    return mean + deviations * sqrt(mean)


def _most_growth(backlog: Backlog, seconds: float) -> float:
    """Returns the most by which the backlog grew within so many seconds."""
    return max(0.0, *(level - _level_at(backlog, at - seconds) for at, level in backlog))


def _level_at(backlog: Backlog, moment: float) -> float:
    index = bisect_left(backlog, (moment, 0))
    if index == 0:
        return backlog[0][1]
    before, low = backlog[index - 1]
    after, high = backlog[index]
    return low + (high - low) * (moment - before) / (after - before)
