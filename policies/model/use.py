"""Tells whether a server is in use.

A server is in use if it is pinned (Allocated, Reserved or unreadable), or if it is occupied. It is occupied when Agones
tracks a player on it, or one of its counters or lists stands above the value that it started with.

The `keys` of these functions say which counters and lists to go by. With `ANY_KEY` among them, all count. With no keys
at all, `protectOccupied` is off, and no server counts as occupied.
"""

from collections.abc import Collection

from policies.servers import ABSENT, ANY_KEY, EVERY_KEY, Key, Server
from policies.targets import Target


def is_in_use(
    server: Server, target: Target, keys: Collection[Key] = EVERY_KEY, *, even_unprotected: bool = False
) -> bool:
    """Whether removing a server could drop players.

    Turning `protectOccupied` off gives up occupied servers to a scale-down only. Whatever else removes a server passes
    `even_unprotected`, and then every counter and list counts if `keys` names none.
    """
    if server.pinned:
        return True
    if even_unprotected and not keys:
        keys = EVERY_KEY
    return occupied_by(server, target, keys) is not None


def occupied_by(server: Server, target: Target, keys: Collection[Key] = EVERY_KEY) -> str | None:
    """Says what occupies a server, such as `counter "players" at 3`. A broken server is lost whatever it holds."""
    if not keys:
        return None
    for key, usage in server.usage.items():
        if usage.used and shows_players(server, key, target, keys):
            return None if server.broken else f"{key} at {usage.used}"
    if server.has_tracked_players and not server.broken:
        return "tracked players"
    return None


def shows_players(server: Server, key: Key, target: Target, keys: Collection[Key]) -> bool:
    """Whether one of a server's counters or lists stands above its start, and is among those to go by."""
    if server.usage[key].used <= target.start_of(server).get(key, ABSENT).used:
        return False
    if key in keys or ANY_KEY in keys:
        return True
    # If the server lacks one of the keys, that may be misspelt or new. Then all of its counters and lists count.
    return not {named.name for named in keys} <= {present.name for present in server.usage}


def is_empty(server: Server, target: Target, keys: Collection[Key]) -> bool:
    """Whether a server shows that nobody is on it, whatever its state. One with none of the `keys` shows nothing."""
    return any(key in keys for key in server.usage) and occupied_by(server, target, keys) is None
