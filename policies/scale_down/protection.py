"""Finds the servers that hold players without being Allocated."""

from collections.abc import Collection, Iterable

from policies.servers import ABSENT, KILL, Key, Server
from policies.snapshot import Target
from policies.wording import counted, listed


def occupancy(server: Server, target: Target, keys: Collection[Key]) -> str | None:
    """Says what occupies a server, if anything does. A broken server is lost whatever it holds."""
    for key in () if server.broken else keys:
        used = server.usage.get(key, ABSENT).used
        if used > target.template.get(key, ABSENT).used:
            return f"{key} at {used}"
    return None


def has_players(server: Server, target: Target, keys: Collection[Key]) -> bool:
    """Whether a server is occupied. With no `keys`, as when its autoscaler has just gone, any may show that."""
    return occupancy(server, target, keys or server.usage) is not None


def is_empty(server: Server, target: Target, keys: Collection[Key]) -> bool:
    """Whether a server shows that nobody is on it. One that has none of the `keys` shows nothing."""
    shown = False
    for key in keys:
        if usage := server.usage.get(key):
            if usage.used > target.template.get(key, ABSENT).used:
                return False
            shown = True
    return shown


def players_dropped(victims: Iterable[Server], target: Target, named: Collection[Key]) -> tuple[str, ...]:
    """Warns of victims with any counter or list in use. `named` are the keys that the autoscaler knows of."""
    known, unknown = [], []
    for server in victims:
        if held := occupancy(server, target, named):
            known.append(f"{server.name} ({held})")
        elif server.child.ops_state != KILL and (held := occupancy(server, target, server.usage)):
            unknown.append(f"{server.name} ({held})")
    advice = (
        (known, "drops", "A fleetscale.dev/v1 autoscaler spares them, unless protectOccupied is false."),
        (unknown, "may drop", "To spare them, name the counter or list in scaleDown.occupiedKeys."),
    )
    return tuple(
        f"This {verb} the players on {counted(len(servers), 'occupied server')}: {listed(servers)}. {remedy}"
        for servers, verb, remedy in advice
        if servers
    )
