"""Presents a target's servers to the policies: totals over all of them, and the removable ones in deletion order."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from policies.servers import ALLOCATED, Key, Server, Usage
from policies.snapshot import Snapshot
from policies.wording import counted, listed


@dataclass(frozen=True)
class CapacityView:
    size: int
    allocated: int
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
    # The players on servers that are not Allocated: how far those stand above their start. Agones counts none.
    unallocated_used: Mapping[Key, int] = field(default_factory=dict)

    @property
    def pinned(self) -> int:
        """The number of servers that no scale-down may remove."""
        return self.size - len(self.order)

    def total(self, key: Key) -> Usage:
        return Usage(self.used.get(key, 0), self.capacity.get(key, 0))


def plain_view(snapshot: Snapshot, order: Sequence[Server], unranked: int = 0) -> CapacityView:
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
    members, view = snapshot.members, plain_view(snapshot, (), unranked)
    if members.used.items() != members.allocated_used.items():
        view = replace(view, unallocated_used=_most_outside_allocated(snapshot))
    if not (members.cordoned or excluded):
        return view
    used = {key: total + members.cordoned_free[key] for key, total in members.used.items()}
    idle = len(members.cordoned) - members.cordoned_states[ALLOCATED]
    for server in excluded:
        idle += server.state != ALLOCATED
        for key, usage in server.usage.items():
            used[key] += usage.free
    return replace(
        view,
        used=used,
        allocated=view.allocated + idle,
        unranked=max(0, unranked - idle),
        cordoned=len(members.cordoned),
    )


def _most_outside_allocated(snapshot: Snapshot) -> dict[Key, int]:
    """Returns the most players that the servers that are not Allocated can hold, going by the totals."""
    members = snapshot.members
    allocated, start = members.allocated_used, members.unallocated_start
    return {key: used - allocated[key] - start[key] for key, used in members.used.items()}


def adjusted_view(
    snapshot: Snapshot,
    order: Sequence[Server],
    *,
    gone: Sequence[Server],
    unallocatable: Sequence[Server],
    protected: Sequence[Server],
    unranked: int = 0,
) -> CapacityView:
    """Returns a view in which `gone` are left out, and `unallocatable` stay but take nobody new."""
    members = snapshot.members
    used, capacity, allocated_used = Counter(members.used), Counter(members.capacity), Counter(members.allocated_used)
    allocated = members.states[ALLOCATED]
    for server in gone:
        allocated -= server.state == ALLOCATED
        for key, usage in server.usage.items():
            used[key] -= usage.used
            capacity[key] -= usage.capacity
            allocated_used[key] -= usage.used if server.state == ALLOCATED else 0
    for server in unallocatable:
        allocated += server.state != ALLOCATED
        for key, usage in server.usage.items():
            used[key] += usage.free
    marked = [each for each in unallocatable if each.child.ops_state]
    cordoned = [each for each in unallocatable if each.cordon.reason and not each.child.ops_state]
    reasons = listed(sorted({each.cordon.reason for each in cordoned}))
    notes = (
        (gone, "Left out: {} broken, draining, unreachable or marked for removal."),
        (marked, "Counted as Allocated and full: {} marked Maintaining or WaitToBeDeleted."),
        (cordoned, f"Counted as Allocated and full: {{}} cordoned ({reasons})."),
        (protected, "protectOccupied spares {}."),
    )
    return CapacityView(
        size=members.size - len(gone),
        allocated=allocated,
        order=order,
        template=snapshot.target.template,
        used=used,
        capacity=capacity,
        allocated_used=allocated_used,
        notes=tuple(text.format(counted(len(servers), "server")) for servers, text in notes if servers),
        unranked=unranked,
        cordoned=sum(bool(each.cordon.reason) for each in unallocatable),
    )
