"""Picks the servers in use that the others can do without.

The emptiest are cordoned as long as the rest keep the buffer, are no fewer than the minimum, and could also seat their
players and half of those on servers that are Surplus already. Without that last test, steady demand would fill the rest
as the cordoned ones emptied, and reopen them.
"""

from collections import Counter
from collections.abc import Sequence
from math import inf

from policies.decision import Need
from policies.retire.buffers import Buffers, open_servers, players_on
from policies.retire.memory import RetireMemory
from policies.servers import ABSENT, ALLOCATED, SURPLUS, Key, Server
from policies.snapshot import Snapshot

# A server that was reopened is left alone for this long.
REST_SECONDS = 600
# Of the players on Surplus servers, the share whom others are expected to replace. Steady demand replaces them all,
# and falling demand fewer. With none, there are three times the writes. With all, a fleet shrinks late.
_REPLACED_SHARE = 0.5


def surplus_servers(
    snapshot: Snapshot, needs: Sequence[Need], memory: RetireMemory, now: float, *, by_node: bool = False
) -> list[Server]:
    """Returns the open servers to cordon. With `by_node`, those on the node with the fewest open servers come first."""
    servers = open_servers(snapshot)
    slot_needs = [need for need in needs if need.key]
    if not slot_needs or any(_is_idle(server, slot_needs) for server in servers):
        return []  # An idle server is the emptiest of all, and a scale-down is the way to be rid of it.
    buffers = Buffers(needs, servers)
    max_chosen = len(servers) - max(1, *(need.least for need in needs))
    excess = _excess_capacity(snapshot, servers, slot_needs)
    cordoned_on = Counter(server.node for server in snapshot.members.cordoned.values())

    def order(server: Server) -> tuple[object, ...]:
        node = (snapshot.nodes.live[server.node] - cordoned_on[server.node], server.node) if by_node else ()
        return node, [players_on(server, need) for need in slot_needs], server.created, server.name

    chosen: list[Server] = []
    for server in sorted(servers, key=order):
        if now < memory.reopened_at.get(server.name, -inf) + REST_SECONDS:
            continue
        for key in excess:
            excess[key] -= server.usage.get(key, ABSENT).capacity
        if len(chosen) >= max_chosen or min(excess.values()) < 0 or not buffers.are_kept_without(server):
            break
        buffers.room.count(server, -1)
        chosen.append(server)
    return chosen


def _is_idle(server: Server, needs: Sequence[Need]) -> bool:
    return server.state != ALLOCATED and not any(players_on(server, need) for need in needs)


def _excess_capacity(snapshot: Snapshot, servers: Sequence[Server], needs: Sequence[Need]) -> dict[Key, float]:
    """Returns, by key, these servers' capacity beyond the largest buffer and the players they may have to seat."""
    members = snapshot.members
    surplus = [server for server in members.cordoned.values() if server.cordon.reason == SURPLUS]
    excess: dict[Key, float] = {}
    for need in needs:
        assert need.key is not None
        not_replaced = (1 - _REPLACED_SHARE) * sum(players_on(server, need) for server in surplus)
        players = members.used[need.key] - not_replaced
        capacity = sum(server.usage.get(need.key, ABSENT).capacity for server in servers)
        excess[need.key] = min(excess.get(need.key, inf), capacity - players - need.spare)
    return excess
