"""Tells a game that has hung from one that fails its readiness probe on purpose, to leave a Service while it plays."""

from collections.abc import Iterable
from itertools import islice

from policies.servers import ALLOCATED, SHUTDOWN, Server

# A restart of the kubelet makes a container unready until its next probe, which by default is within 10 s.
HANG_SECONDS = 15.0
_MAX_COMPARED = 100


def may_have_players(server: Server) -> bool:
    if server.dying or server.broken:
        return False
    return server.state == ALLOCATED or any(usage.used for usage in server.usage.values())


def was_alive(server: Server) -> bool:
    """Whether a game that is no longer unready in a match has got out of that by itself, and so had not hung."""
    game = server.game
    if game.is_removed or (server.terminating and server.state != SHUTDOWN):
        return False
    if server.broken:
        return game.exit is not None and not game.exit.crashed
    return game.exit is None or not game.exit.crashed


def is_usual_to_be_unready(others: Iterable[Server], *, last_was_alive: bool) -> bool:
    """Whether a target's games are unready in a match as a rule. `others` are its servers that are not in doubt."""
    playing = list(islice(filter(may_have_players, others), _MAX_COMPARED))
    if not playing:
        return last_was_alive
    return 2 * sum(server.game.is_unready for server in playing) >= len(playing)
