"""Our set's servers as the policies' arithmetic sees them."""

from collections import Counter
from collections.abc import Collection

from policies.lineup import Lineup
from policies.servers import ALLOCATED, Key
from policies.sets.order import Orderer
from policies.sets.roles import sort_out
from policies.snapshot import SetSnapshot
from policies.wording import counted


def line_up_set(snapshot: SetSnapshot, protected: Collection[Key]) -> Lineup:
    members, roles = snapshot.members, sort_out(snapshot, protected)
    gone = [*roles.finished, *(server for server in roles.idle if server.child.draining)]
    used, capacity, allocated_used = Counter(members.used), Counter(members.capacity), Counter(members.allocated_used)
    allocated = members.states[ALLOCATED]
    for server in gone:
        allocated -= server.state == ALLOCATED
        for key, usage in server.usage.items():
            used[key] -= usage.used
            capacity[key] -= usage.capacity
            allocated_used[key] -= usage.used if server.state == ALLOCATED else 0
    for server in roles.withdrawn:
        allocated += server.state != ALLOCATED
        for key, usage in server.usage.items():
            used[key] += usage.free
    notes = (
        (gone, "Left out: {} broken, draining or marked for removal."),
        (roles.withdrawn, "Counted as Allocated and full: {} marked Maintaining or WaitToBeDeleted."),
        (roles.protected, "protectOccupied spares {}."),
    )
    order = Orderer(snapshot, roles.idle, roles.finished).order()
    return Lineup(
        size=members.size - len(gone),
        allocated=allocated,
        order=[server for server in order if not server.child.draining],
        template=snapshot.target.template,
        used=used,
        capacity=capacity,
        allocated_used=allocated_used,
        notes=tuple(text.format(counted(len(servers), "server")) for servers, text in notes if servers),
    )
