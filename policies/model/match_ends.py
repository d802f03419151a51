"""Tells whether the match on a server goes on, and if not, how it ended.

A server's state does not always say. A GameServer stays Allocated when its game dies beside another container, and a
claimed pod stays claimed when its game hangs. `Server.game` has what the pod shows of that.

An exit with code 0 is how many games end a match, so it counts as finished. Only the match's length can show otherwise.
"""

from enum import Enum, auto
from typing import NamedTuple

from policies.model.use import occupied_by
from policies.servers import ALLOCATED, ERROR, SHUTDOWN, UNHEALTHY, UNREADABLE, GameExit, Server
from policies.targets import Target


class Ending(Enum):
    FINISHED = auto()  # The game shut down, exited with code 0, or became free again.
    BROKE = auto()  # It crashed, hung or became Unhealthy.
    REMOVED = auto()  # Somebody deleted the server or its pod, or we did. The match might have gone on.
    UNSEEN = auto()  # It ended while nobody watched, at a time that says nothing.


class MatchStart(NamedTuple):
    at: float
    # How often the server's game had exited by then.
    exits: int = 0

    @classmethod
    def on(cls, server: Server, at: float) -> "MatchStart":
        return cls(at, server.game.exit.number if server.game.exit else 0)


def has_match(server: Server, target: Target) -> bool:
    """Whether a server shows a match. Unlike `is_in_use`, this leaves out one that only may have one.

    It can stay true after `ending_of` has given the match's end. The next match begins only once it has been false.
    """
    if server.dying or not (server.serving or server.game.is_unready):
        return False
    return server.state == ALLOCATED or occupied_by(server, target) is not None


def ending_of(server: Server | None, target: Target, start: MatchStart) -> Ending | None:
    """Returns how the match that began at `start` has ended, or None if it goes on. `server` is None if it has gone."""
    if server is None or server.game.is_removed:
        return Ending.REMOVED
    if server.terminating and server.state != SHUTDOWN:
        return Ending.REMOVED  # However its game takes the signal to stop.
    game_exit = server.game.exit
    if game_exit and not _ends_the_match(game_exit, start):
        game_exit = None
    if game_exit and not game_exit.was_watched:
        return Ending.UNSEEN
    if server.state in (UNHEALTHY, ERROR) or server.game.has_hung:
        return Ending.BROKE
    if game_exit:
        return Ending.BROKE if game_exit.crashed else Ending.FINISHED
    if server.state == UNREADABLE or has_match(server, target):
        return None
    return Ending.FINISHED


def _ends_the_match(game_exit: GameExit, start: MatchStart) -> bool:
    if game_exit.is_final:
        return True  # Even if it came first: the players were sent to a server with no game.
    if game_exit.number <= start.exits or game_exit.before_claim:
        return False
    # An exit can be reported late, and its time is rounded down to a second.
    return game_exit.at is None or game_exit.at + 1 > start.at
