"""A target's servers as the arithmetic sees them: some that stay, and the rest in the order that they go."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from policies.ordering import agones_order
from policies.servers import ALLOCATED, Key, Server, Usage
from policies.snapshot import Snapshot


@dataclass(frozen=True)
class Lineup:
    size: int
    allocated: int
    order: Sequence[Server]
    template: Mapping[Key, Usage]
    used: Mapping[Key, int]
    capacity: Mapping[Key, int]
    allocated_used: Mapping[Key, int]
    # How these figures differ from a plain count of the servers.
    notes: tuple[str, ...] = ()

    @property
    def pinned(self) -> int:
        return self.size - len(self.order)

    def total(self, key: Key) -> Usage:
        return Usage(self.used.get(key, 0), self.capacity.get(key, 0))


def line_up(snapshot: Snapshot) -> Lineup:
    members = snapshot.members
    return Lineup(
        size=members.size,
        allocated=members.states[ALLOCATED],
        order=agones_order(snapshot),
        template=snapshot.target.template,
        used=members.used,
        capacity=members.capacity,
        allocated_used=members.allocated_used,
    )
