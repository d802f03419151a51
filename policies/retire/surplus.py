"""Picks the servers in use that the others can do without."""

from collections.abc import Sequence
from math import inf

from policies.decision import Need
from policies.retire.memory import RetireMemory
from policies.retire.room import Room, open_servers, players_on
from policies.servers import ABSENT, ALLOCATED, Server
from policies.snapshot import Snapshot

# A server that was reopened is left alone for this long.
REST_SECONDS = 600


def surplus_servers(snapshot: Snapshot, needs: Sequence[Need], memory: RetireMemory, now: float) -> list[Server]:
    """Returns the emptiest open servers, as long as the rest keep the buffer and could seat everybody who is playing.

    Without the second test, steady demand would fill the rest as the cordoned ones emptied, and reopen them.
    """
    servers, slots = open_servers(snapshot), [need for need in needs if need.key]
    if not slots or any(each.state != ALLOCATED and not any(players_on(each, n) for n in slots) for each in servers):
        return []  # An idle server is the emptiest of all, and a scale-down is the way to be rid of it.
    room, chosen = Room(needs, servers), list[Server]()
    most = len(servers) - max(1, *(need.least for need in needs))
    # The capacity that is open beyond all the players and the buffer.
    excess = {
        key: sum(each.usage.get(key, ABSENT).capacity for each in servers) - snapshot.members.used[key] - need.spare
        for need in sorted(slots, key=lambda each: each.spare)
        if (key := need.key)
    }
    for server in sorted(
        servers, key=lambda each: ([players_on(each, need) for need in slots], each.created, each.name)
    ):
        if now < memory.reopened_at.get(server.name, -inf) + REST_SECONDS:
            continue
        excess = {key: left - server.usage.get(key, ABSENT).capacity for key, left in excess.items()}
        if len(chosen) >= most or min(excess.values()) < 0 or not room.holds(without=server):
            break
        room.count(server, -1)
        chosen.append(server)
    return chosen
