"""Picks the servers in use that the others can do without."""

from collections import Counter
from collections.abc import Sequence
from math import inf

from policies.decision import Need
from policies.retire.memory import RetireMemory
from policies.retire.room import Room, open_servers, players_on
from policies.servers import ABSENT, ALLOCATED, SURPLUS, Server
from policies.snapshot import Snapshot

# A server that was reopened is left alone for this long.
REST_SECONDS = 600
# Of the players on Surplus servers, the share whom others are expected to replace. Steady demand replaces them all,
# and falling demand fewer. With none, there are three times the writes. With all, a fleet shrinks late.
_REPLACED_SHARE = 0.5


def surplus_servers(
    snapshot: Snapshot, needs: Sequence[Need], memory: RetireMemory, now: float, *, by_node: bool = False
) -> list[Server]:
    """Returns the emptiest open servers, as long as the rest keep the buffer and can take over their players.

    Without the second test, steady demand would fill the rest as the cordoned ones emptied, and reopen them.
    With `by_node`, those on the node with the fewest open servers come first.
    """
    servers, slots = open_servers(snapshot), [need for need in needs if need.key]
    if not slots or any(each.state != ALLOCATED and not any(players_on(each, n) for n in slots) for each in servers):
        return []  # An idle server is the emptiest of all, and a scale-down is the way to be rid of it.
    room, chosen = Room(needs, servers), list[Server]()
    most = len(servers) - max(1, *(need.least for need in needs))
    excess = {need.key: _excess(snapshot, servers, need) for need in sorted(slots, key=lambda each: each.spare)}
    closed = Counter(each.node for each in snapshot.members.cordoned.values())

    def order(server: Server) -> tuple[object, ...]:
        node = (snapshot.nodes.live[server.node] - closed[server.node], server.node) if by_node else ()
        return node, [players_on(server, need) for need in slots], server.created, server.name

    for server in sorted(servers, key=order):
        if now < memory.reopened_at.get(server.name, -inf) + REST_SECONDS:
            continue
        excess = {key: left - server.usage.get(key, ABSENT).capacity for key, left in excess.items() if key}
        if len(chosen) >= most or min(excess.values()) < 0 or not room.holds(without=server):
            break
        room.count(server, -1)
        chosen.append(server)
    return chosen


def _excess(snapshot: Snapshot, servers: Sequence[Server], need: Need) -> float:
    """Returns the capacity of these open servers beyond the buffer and the players that they may have to seat."""
    assert need.key is not None
    members = snapshot.members
    on_surplus = sum(players_on(each, need) for each in members.cordoned.values() if each.cordon.reason == SURPLUS)
    players = members.used[need.key] - (1 - _REPLACED_SHARE) * on_surplus
    return sum(each.usage.get(need.key, ABSENT).capacity for each in servers) - players - need.spare
