"""Tells what `protectOccupied` means for a whole target: whom it counts, and what is lost or misnamed without it."""

from collections.abc import Collection, Iterable

from policies.model.use import occupied_by
from policies.servers import ABSENT, ALLOCATED, EVERY_KEY, KILL, RESERVED, Key, Server
from policies.snapshot import Snapshot
from policies.targets import Target
from policies.wording import counted, listed


def players_outside_allocated(snapshot: Snapshot, keys: Iterable[Key]) -> dict[Key, int]:
    """Returns, by key, how far the servers that are not Allocated stand above their start, in total."""
    members = snapshot.members
    players = {key: 0 for key in keys if members.most_players_outside_allocated(key) > 0}
    if not players:
        return players
    servers = members.live() if members.states[RESERVED] else members.deletable.values()
    for server in servers:
        if server.state == ALLOCATED or server.broken:
            continue
        start = snapshot.target.start_of(server)
        for key in players:
            players[key] += max(0, server.usage.get(key, ABSENT).used - start.get(key, ABSENT).used)
    return players


def unknown_names(names: Iterable[str], snapshot: Snapshot) -> list[str]:
    """Returns the names that no server has as a counter or list, and that the template lacks too."""
    members = snapshot.members
    if not members.size:
        return []
    on_servers = [key for key, capacity in members.capacity.items() if capacity or members.used[key]]
    known = {key.name for key in (*snapshot.target.template, *on_servers)}
    return [name for name in names if name not in known]


def players_dropped(victims: Iterable[Server], target: Target, keys: Collection[Key]) -> tuple[str, ...]:
    """Warns of occupied victims, which there can be only where protection is off."""
    dropped = []
    for server in victims:
        occupant = occupied_by(server, target, keys or EVERY_KEY)
        if occupant and server.child.ops_state != KILL:
            dropped.append(f"{server.name} ({occupant})")
    if not dropped:
        return ()
    return (
        f"This drops the players on {counted(len(dropped), 'occupied server')}: {listed(dropped)}. "
        "A fleetscale.dev/v1 autoscaler spares them, unless protectOccupied is false.",
    )
