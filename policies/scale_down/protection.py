"""Finds the servers that hold players without being Allocated, and keeps a Fleet's scale-down away from them."""

from collections.abc import Collection, Iterable, Sequence

from policies.scale_down.agones import agones_rank
from policies.servers import ABSENT, KILL, UNHEALTHY, Key, Server
from policies.snapshot import Snapshot, Target, is_set, is_workload
from policies.wording import counted, listed


def occupancy(server: Server, target: Target, keys: Collection[Key]) -> str | None:
    """What occupies a server, in words, or None. A broken server is lost whatever it holds."""
    for key in () if server.broken else keys:
        used = server.usage.get(key, ABSENT).used
        if used > target.template.get(key, ABSENT).used:
            return f"{key} at {used}"
    return None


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


def order_doubt(snapshot: Snapshot) -> str | None:
    """Why Agones may not follow the order that we predict, or None if it will."""
    if is_set(snapshot) or is_workload(snapshot):
        return None
    if len(snapshot.members.revisions) > 1:
        return "the Fleet is mid-rollout"
    if not snapshot.sees_all_namespaces:
        return "servers in other namespaces can't be seen"
    return None


def protective_floor(snapshot: Snapshot, order: Sequence[Server], keys: Collection[Key]) -> tuple[int, str]:
    """The lowest replica count at which Agones spares every occupied server, and why."""
    for first in order:
        if held := occupancy(first, snapshot.target, keys):
            break
    else:
        return 0, ""
    if doubt := order_doubt(snapshot):
        return snapshot.target.replicas, (
            f"{first.name} is occupied ({held}), and Agones's order is only approximate because {doubt}"
        )
    # Only these are sure to go before it: a tie may fall either way, and an Error server may linger.
    rank = agones_rank(first, snapshot)
    ahead = sum(server.state == UNHEALTHY or agones_rank(server, snapshot) < rank for server in order)
    return snapshot.members.size - ahead, f"Agones could remove {first.name} next, which is occupied ({held})"
