"""Works out the fewest servers that seat those who wait beside those who play, with no buffer."""

from collections import Counter
from dataclasses import replace

from policies.model.capacity_view import CapacityView
from policies.rules.arithmetic import divide_up
from policies.rules.capacity import servers_for_free
from policies.servers import ABSENT, RESERVED, Key
from policies.snapshot import Snapshot
from policies.waiting.outlook import Outlook


def in_use(view: CapacityView) -> int:
    """Returns the servers that can't take a new match: those that are Allocated, Reserved, occupied or cordoned."""
    return max(view.allocated, view.pinned - view.unranked)


def overdue(outlook: Outlook, snapshot: Snapshot) -> int:
    """Returns how many servers are overdue, besides those that the view counts as full already."""
    return sum(name not in snapshot.excluded for name in outlook.overdue) if outlook.overdue else 0


def size_to_seat(number: int, outlook: Outlook, view: CapacityView, snapshot: Snapshot) -> int:
    """Returns the size at which `number` more, in the outlook's unit, have room."""
    key = outlook.unit
    hung = overdue(outlook, snapshot) if number else 0
    if key is None:
        return in_use(view) + hung + number
    if not number or view.template.get(key, ABSENT).free <= 0:
        return in_use(view)
    useless = outlook.passed_over + _reserved_room(snapshot, key) + hung * view.template[key].free
    size, _ = servers_for_free(view, key, number + useless)
    return max(size, _size_for_parties(outlook, key, view, snapshot)) if outlook.parties else size


def as_if_seated(view: CapacityView, key: Key | None, number: int, servers: int) -> CapacityView:
    """Returns the view that a policy would have once `number` more had been seated, on so many more `servers`."""
    # A policy that counts the pinned servers takes `unranked` off them, so lowering that has it count these too.
    seated = replace(view, allocated=view.allocated + servers, unranked=view.unranked - servers)
    if key is None:
        return seated
    used = {**view.used, key: view.used.get(key, 0) + number}
    allocated_used = {**view.allocated_used, key: view.allocated_used.get(key, 0) + number}
    return replace(seated, used=used, allocated_used=allocated_used)


def without_room(size: int, outlook: Outlook, view: CapacityView, snapshot: Snapshot) -> int:
    """Returns how many of those who wait have no room at a size that is too small for all of them."""
    key = outlook.unit
    size -= overdue(outlook, snapshot)
    if key is None:
        room = size - in_use(view)
    else:
        room = view.total(key).free - outlook.passed_over + (size - view.size) * view.template[key].free
    fewest = outlook.parties[-1].players if outlook.parties else 1
    return min(outlook.waiting, max(fewest, outlook.waiting - room))


def _reserved_room(snapshot: Snapshot, key: Key) -> int:
    """Policies count the slots of Reserved servers as spare, but no request can have them."""
    if RESERVED not in snapshot.members.states:
        return 0
    reserved = (server for server in snapshot.members.pinned.values() if server.state == RESERVED)
    return sum(server.usage.get(key, ABSENT).free for server in reserved if snapshot.is_open(server))


def _size_for_parties(outlook: Outlook, key: Key, view: CapacityView, snapshot: Snapshot) -> int:
    """Seats the largest parties first, each on the fullest server with room. The rest need empty servers."""
    per_server = view.template[key].free
    empty = {server.name for server in view.order if server.usage.get(key, ABSENT).free >= per_server}
    # How many servers have each number of free slots.
    rooms = Counter(
        server.usage.get(key, ABSENT).free
        for server in snapshot.members.live()
        if server.name not in empty and server.serving and server.state != RESERVED and snapshot.is_open(server)
    )
    needed = 0
    for players, requests in outlook.parties:
        for free in sorted(free for free in rooms if free >= players):
            requests = _fill(rooms, free, players, requests)
        if requests and players <= per_server:  # No new server could seat a larger party.
            added = divide_up(requests, per_server // players)
            needed += added
            rooms[per_server] += added
            _fill(rooms, per_server, players, requests)
    return view.size - len(empty) + overdue(outlook, snapshot) + needed if needed else 0


def _fill(rooms: Counter[int], free: int, players: int, requests: int) -> int:
    """Seats parties on the servers with so many slots `free`. Returns how many of the parties are left."""
    per_server = free // players
    filled = min(rooms[free], requests // per_server)
    rooms[free] -= filled
    rooms[free % players] += filled
    requests -= filled * per_server
    if requests and rooms[free]:
        rooms[free] -= 1
        rooms[free - requests * players] += 1
        return 0
    return requests
