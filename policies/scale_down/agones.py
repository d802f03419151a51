"""The order in which Agones removes a Fleet's servers."""

from collections.abc import Iterable, Sequence

from policies.servers import Server
from policies.snapshot import Priority, Snapshot

Rank = tuple[object, ...]


def priority_rank(server: Server, priorities: Iterable[Priority]) -> Rank:
    """By free capacity of each key. A server without the key goes last, in either direction."""
    return tuple(
        (1, 0) if (usage := server.usage.get(key)) is None else (0, -usage.free if descending else usage.free)
        for key, descending in priorities
    )


def agones_rank(server: Server, snapshot: Snapshot) -> Rank:
    """Lower goes first. Between equal ranks, which only Distributed has, Agones's choice is arbitrary."""
    priorities = priority_rank(server, snapshot.target.priorities)
    if not snapshot.target.packed:
        return priorities, server.created
    return snapshot.nodes.fullness[server.node], server.node, not server.starting, priorities, server.name


def agones_order(snapshot: Snapshot) -> list[Server]:
    """Every deletable server, first to go first."""
    return sorted(snapshot.members.deletable.values(), key=lambda s: (agones_rank(s, snapshot), s.name))


def agones_victims(order: Sequence[Server], surplus: int) -> tuple[Server, ...]:
    """Broken servers go wherever they stand in the order, so they are the first of any surplus."""
    return tuple(sorted(order, key=lambda server: not server.broken)[:surplus]) if surplus > 0 else ()


def priority_reasons(server: Server, priorities: Iterable[Priority]) -> list[str]:
    return [
        f"has no {key}"
        if key not in server.usage
        else f"{server.usage[key].free} free in {key} ({'most' if descending else 'least'} first)"
        for key, descending in priorities
    ]


def agones_reason(server: Server, snapshot: Snapshot) -> str:
    """The facts that gave a server its place, most important first."""
    priorities = priority_reasons(server, snapshot.target.priorities)
    if not snapshot.target.packed:
        return "; ".join([*priorities, "oldest first"])
    place = "on no node yet"
    if server.node:
        place = f"its node has {snapshot.nodes.fullness[server.node]} Ready or Allocated (emptiest first)"
    return "; ".join([place, *(["not yet Ready"] if server.starting else []), *priorities])
