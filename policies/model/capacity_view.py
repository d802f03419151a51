"""Presents a target's servers to the policies: totals over all of them, and the removable ones in deletion order."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from policies.model.room import counted_room
from policies.servers import ALLOCATED, Key, Server, Usage
from policies.snapshot import Snapshot
from policies.wording import counted, listed


@dataclass(frozen=True)
class CapacityView:
    """Holds all that a policy knows of the servers, whatever their platform."""

    size: int
    allocated: int
    # The servers that a scale-down may remove, first to go first.
    order: Sequence[Server]
    template: Mapping[Key, Usage]
    used: Mapping[Key, int]
    capacity: Mapping[Key, int]
    allocated_used: Mapping[Key, int]
    # How these figures differ from a plain count of the servers.
    notes: tuple[str, ...] = ()
    # Servers that are not counted above, but still take up one of the target's replicas. They are the first to go.
    draining: Sequence[Server] = ()
    pending_delete: Sequence[Server] = ()
    # Servers outside `order`, and so counted as pinned, that are not known to be busy.
    unranked: int = 0
    # How many of the servers that are counted above have a cordon.
    cordoned: int = 0
    # How many of `allocated` are not Allocated, but count so because they take no players.
    closed_idle: int = 0
    # The players on servers that are not Allocated: how far those stand above their start. Agones counts none.
    unallocated_used: Mapping[Key, int] = field(default_factory=dict)

    @property
    def pinned(self) -> int:
        """The number of servers that no scale-down may remove."""
        return self.size - len(self.order)

    def total(self, key: Key) -> Usage:
        return Usage(self.used.get(key, 0), self.capacity.get(key, 0))


def plain_view(snapshot: Snapshot, order: Sequence[Server], unranked: int = 0) -> CapacityView:
    """Returns a view that counts every live server as it is."""
    members = snapshot.members
    return CapacityView(
        size=members.size,
        allocated=members.states[ALLOCATED],
        order=order,
        template=snapshot.target.template,
        used=members.used,
        capacity=members.capacity,
        allocated_used=members.allocated_used,
        unranked=unranked,
    )


def totals_view(snapshot: Snapshot, unranked: int, excluded: Iterable[Server]) -> CapacityView:
    """Returns a view with no order, from running totals. Cordoned and `excluded` servers count as full."""
    members = snapshot.members
    view = plain_view(snapshot, (), unranked)
    if members.used.items() != members.allocated_used.items():
        players = {key: members.most_players_outside_allocated(key) for key in members.used}
        view = replace(view, unallocated_used=players)
    if not (members.cordoned or excluded):
        return view
    used = {key: members.capacity[key] - counted_room(members, key) for key in members.used}
    closed_idle = len(members.cordoned) - members.cordoned_states[ALLOCATED]
    closed_idle += _count_as_full(excluded, used)
    return replace(
        view,
        used=used,
        allocated=view.allocated + closed_idle,
        closed_idle=closed_idle,
        unranked=max(0, unranked - closed_idle),
        cordoned=len(members.cordoned),
    )


def adjusted_view(
    snapshot: Snapshot,
    order: Sequence[Server],
    *,
    closed: Sequence[Server],
    gone: Sequence[Server] = (),
    occupied: Sequence[Server] = (),
    unranked: int = 0,
) -> CapacityView:
    """Returns a view in which `gone` servers are left out, and `closed` ones count as Allocated and full."""
    members = snapshot.members
    used = Counter(members.used)
    capacity = Counter(members.capacity)
    allocated_used = Counter(members.allocated_used)
    allocated = members.states[ALLOCATED]
    for server in gone:
        is_allocated = server.state == ALLOCATED
        allocated -= is_allocated
        for key, usage in server.usage.items():
            used[key] -= usage.used
            capacity[key] -= usage.capacity
            allocated_used[key] -= usage.used if is_allocated else 0
    closed_idle = _count_as_full(closed, used)
    return CapacityView(
        size=members.size - len(gone),
        allocated=allocated + closed_idle,
        closed_idle=closed_idle,
        order=order,
        template=snapshot.target.template,
        used=used,
        capacity=capacity,
        allocated_used=allocated_used,
        notes=tuple(_notes(gone, closed, occupied)),
        unranked=unranked,
        cordoned=sum(bool(server.cordon.reason) for server in closed),
    )


def _count_as_full(servers: Iterable[Server], used: dict[Key, int]) -> int:
    """Adds the servers' free slots to `used`. Returns how many of them are not Allocated."""
    not_allocated = 0
    for server in servers:
        not_allocated += server.state != ALLOCATED
        for key, usage in server.usage.items():
            used[key] += usage.free
    return not_allocated


def _notes(gone: Sequence[Server], closed: Sequence[Server], occupied: Sequence[Server]) -> Iterator[str]:
    if gone:
        yield f"Left out: {counted(len(gone), 'server')} broken, draining, unreachable or marked for removal."
    marked = sum(bool(server.child.ops_state) for server in closed)
    if marked:
        yield f"Counted as Allocated and full: {counted(marked, 'server')} marked Maintaining or WaitToBeDeleted."
    reasons = [server.cordon.reason for server in closed if server.cordon.reason and not server.child.ops_state]
    if reasons:
        cordoned = counted(len(reasons), "server")
        yield f"Counted as Allocated and full: {cordoned} cordoned ({listed(sorted(set(reasons)))})."
    if occupied:
        yield f"protectOccupied spares {counted(len(occupied), 'server')}."
