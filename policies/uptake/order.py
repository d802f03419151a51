"""Learns the order in which a set's spare servers are taken, and says how likely a new one is to be next."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from policies.census import Nodes
from policies.servers import Server

# How often a pick breaks the order all the same: the allocator's cache lags, and so does ours.
_SLIPS = 0.04
# No order is ever ruled out for good, since matchmakers change.
_MIN_WEIGHT = 0.002
_RULED_OUT = 0.03


class Spare(NamedTuple):
    """Holds a spare server as an allocator sees it. `allocated` and `ready` count the servers on its node."""

    name: str
    is_new: bool
    created: float
    allocated: int
    ready: int


# Among servers with the same key, any is as likely to be taken.
SortKey = Callable[[Spare], Any]
_ORDERS: dict[str, SortKey] = {
    "Packed": lambda spare: (-spare.allocated, -spare.ready, spare.name),
    "Packed with priorities": lambda spare: (-spare.allocated, -spare.ready),
    "Distributed": lambda spare: 0,
    # A matchmaker that claims pods has an order of its own.
    "by name": lambda spare: spare.name,
    "oldest first": lambda spare: spare.created,
    "newest first": lambda spare: -spare.created,
}
# Packed is the default of a GameServerAllocation. That names break its ties is believed only once it has been seen.
_FIRST_WEIGHTS = dict.fromkeys(_ORDERS, 0.08) | {"Packed": 0.25, "Packed with priorities": 0.35, "Distributed": 0.16}


def as_spares(servers: Sequence[Server], just_taken: Sequence[Server], nodes: Nodes, revision: str) -> list[Spare]:
    """Describes servers as they stood before those that were `just_taken` went into use."""
    taken_on = Counter(server.node for server in just_taken if server.pinned)
    spares = []
    for server in servers:
        allocated = nodes.busy[server.node] - taken_on[server.node]
        ready = nodes.fullness[server.node] - allocated
        spares.append(Spare(server.name, server.revision == revision, server.created, allocated, ready))
    return spares


class AllocationOrder:
    """Holds how likely each order is to be the allocator's."""

    def __init__(self) -> None:
        self._weights = dict(_FIRST_WEIGHTS)

    def fixed_keys(self, least: float = _RULED_OUT) -> list[SortKey]:
        """Returns the keys of the orders with `least` weight or more, the likeliest first, unless one is random."""
        possible = [name for name, weight in self._weights.items() if weight >= least]
        possible.sort(key=self._weights.__getitem__, reverse=True)
        return [] if "Distributed" in possible else [_ORDERS[name] for name in possible]

    def learn(self, taken: Spare, others: Sequence[Spare]) -> None:
        """Goes by the server's place within its own revision, which says the same whatever revision was asked for."""
        rivals = [taken, *(spare for spare in others if spare.is_new == taken.is_new)]
        chances = self._chances(rivals, lambda spare: spare is taken)
        total = sum(chances.values())
        self._weights = {name: max(_MIN_WEIGHT, chance / total) for name, chance in chances.items()}

    def chance_of_new(self, spares: Sequence[Spare]) -> float:
        """Returns the chance that a request which takes either revision gets a new server."""
        return sum(self._chances(spares, lambda spare: spare.is_new).values()) / sum(self._weights.values())

    def _chances(self, spares: Sequence[Spare], is_meant: Callable[[Spare], bool]) -> dict[str, float]:
        """Returns for each order its weight, times the chance that it picks one of the servers that are meant."""
        share = sum(map(is_meant, spares)) / len(spares)
        chances = {}
        for name, key in _ORDERS.items():
            least = min(map(key, spares))
            first = [spare for spare in spares if key(spare) == least]
            in_order = sum(map(is_meant, first)) / len(first)
            chances[name] = self._weights[name] * ((1 - _SLIPS) * in_order + _SLIPS * share)
        return chances
