"""Finds the servers that hold players without being Allocated.

A server is occupied when Agones tracks a player on it, or one of its counters or lists stands above the value that it
started with. The `keys` of these functions say which counters and lists to go by. With `ANY_KEY` among them, all
count. With no keys at all, protection is off.
"""

from collections.abc import Collection, Iterable

from policies.servers import ABSENT, ALLOCATED, ANY_KEY, EVERY_KEY, KILL, RESERVED, Key, Server
from policies.snapshot import Snapshot, Target
from policies.wording import counted, listed


def occupancy(server: Server, target: Target, keys: Collection[Key] = EVERY_KEY) -> str | None:
    """Says what occupies a server, if anything does. A broken server is lost whatever it holds."""
    if not keys:
        return None
    for key, usage in server.usage.items():
        if usage.used and usage.used > target.start_of(server).get(key, ABSENT).used and _counts(key, keys, server):
            return None if server.broken else f"{key} at {usage.used}"
    return "tracked players" if server.has_tracked_players and not server.broken else None


def _counts(key: Key, keys: Collection[Key], server: Server) -> bool:
    """Whether a key shows players. All do on a server that lacks one of the `keys`, which may be misspelt or new."""
    if key in keys or ANY_KEY in keys:
        return True
    return not {named.name for named in keys} <= {present.name for present in server.usage}


def has_players(server: Server, target: Target, keys: Collection[Key]) -> bool:
    """Whether a server is occupied. With no `keys`, any may show that."""
    return occupancy(server, target, keys or EVERY_KEY) is not None


def is_empty(server: Server, target: Target, keys: Collection[Key]) -> bool:
    """Whether a server shows that nobody is on it. One that has none of the named `keys` shows nothing."""
    return any(key in keys for key in server.usage) and occupancy(server, target, keys) is None


def players_outside_allocated(snapshot: Snapshot, keys: Iterable[Key]) -> dict[Key, int]:
    """Returns, by key, how far the servers that are not Allocated stand above their start, in total."""
    members, target = snapshot.members, snapshot.target
    allocated, at_start = members.allocated_used, members.unallocated_start
    players = {key: 0 for key in keys if members.used[key] > allocated[key] + at_start[key]}
    if not players:
        return players
    for server in members.live() if members.states[RESERVED] else members.deletable.values():
        if server.state == ALLOCATED or server.broken:
            continue
        start = target.start_of(server)
        for key in players:
            players[key] += max(0, server.usage.get(key, ABSENT).used - start.get(key, ABSENT).used)
    return players


def unknown_names(names: Iterable[str], snapshot: Snapshot) -> list[str]:
    """Returns the names that no server has as a counter or list, and that the template lacks too."""
    members = snapshot.members
    on_servers = [key for key, capacity in members.capacity.items() if capacity or members.used[key]]
    known = {key.name for key in (*snapshot.target.template, *on_servers)}
    return [name for name in names if name not in known] if members.size else []


def players_dropped(victims: Iterable[Server], target: Target, keys: Collection[Key]) -> tuple[str, ...]:
    """Warns of occupied victims, which there can be only where protection is off."""
    dropped = [
        f"{server.name} ({held})"
        for server in victims
        if server.child.ops_state != KILL and (held := occupancy(server, target, keys or EVERY_KEY))
    ]
    if not dropped:
        return ()
    return (
        f"This drops the players on {counted(len(dropped), 'occupied server')}: {listed(dropped)}. "
        "A fleetscale.dev/v1 autoscaler spares them, unless protectOccupied is false.",
    )
