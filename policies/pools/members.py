"""Defines what a pool knows of each of its autoscalers, and decides which pool an autoscaler is in."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from crds.fleetautoscaler import TargetId
from crds.fleetpool import FleetPool
from policies.census import Members
from policies.servers import READY


class Claim(NamedTuple):
    """Holds what an autoscaler's last step asked of its pool."""

    # Servers that the pool leaves alone although they are idle: those with players, a cordon or a hold.
    protected: int
    # The spare servers that it wants.
    need: int
    # How many more its own maximum allows, if a scale-down would take them from the emptiest nodes again. Or else 0.
    may_add: int = 0


@dataclass(slots=True)
class Member:
    """Holds one autoscaler's figures. Its driver keeps them up to date."""

    in_use: int = 0
    # The servers that it has or has asked for, which count towards the budget.
    size: int = 0
    # None if the pool can't steer it: it advises, is paused, or has no answer.
    claim: Claim | None = None
    # False while its figures may be out of date. The budget then shrinks nobody.
    is_known: bool = True
    # Idle servers that have a node, those of them that are Ready, and how many that it has asked for have none.
    placed: int = 0
    ready: int = 0
    missing: int = 0
    # Its target is in a move or is being deleted, and does not follow the size that its autoscaler writes.
    ignores_size: bool = False

    @property
    def kept(self) -> int:
        """The servers that the pool leaves alone."""
        return self.in_use + self.claim.protected if self.claim else max(self.in_use, self.size)

    @property
    def need(self) -> int:
        """The spare servers that it wants besides."""
        return self.claim.need if self.claim else 0

    @property
    def wanted(self) -> int:
        return self.kept + self.need

    def count_only(self, size: int) -> None:
        """Makes it count with so many servers, and ask for no more."""
        self.size = size
        self.claim = None
        self.missing = 0
        self.ignores_size = True

    def count_idle(self, servers: Members, asked_for: int) -> None:
        """Brings `placed`, `ready` and `missing` up to date. A Ready server has a node, whether or not it names one."""
        idle = servers.deletable.values()
        self.placed = sum(1 for server in idle if (server.node or server.serving) and not server.broken)
        self.ready = servers.states[READY]
        self.missing = max(0, asked_for - len(servers.pinned) - self.placed)


def pools_selecting(pools: Iterable[FleetPool], namespace: str, labels: Mapping[str, str]) -> list[FleetPool]:
    """Returns the pools that select an autoscaler. It is in the first, which is the oldest."""

    def age(pool: FleetPool) -> tuple[float, str]:
        created = pool.metadata.creation_timestamp
        return created.timestamp() if created else inf, pool.metadata.name

    present = [pool for pool in pools if pool.metadata.namespace == namespace and not pool.metadata.deletion_timestamp]
    return sorted((pool for pool in present if pool.spec.selector.matches(labels)), key=age)


class Candidate(NamedTuple):
    """Describes an autoscaler that a pool may select."""

    name: str
    target: TargetId
    labels: Mapping[str, str]
    # It is the one that sizes its target.
    acts: bool


class Assignment(NamedTuple):
    """Says which autoscalers are in one pool."""

    members: list[str]
    # Autoscalers that the pool selects, and the other pool that each one's target is in.
    lost: dict[str, str]


def assign_members(pools: Collection[FleetPool], candidates: Iterable[Candidate]) -> dict[str, Assignment]:
    """Returns who is in each pool of one namespace. A target counts once, by the autoscaler that acts if it can."""
    assignments = {pool.metadata.name: Assignment([], {}) for pool in pools}
    pool_of: dict[TargetId, str] = {}
    for name, target, labels, _ in sorted(candidates, key=lambda candidate: (not candidate.acts, candidate.name)):
        for pool in pools_selecting(pools, target.namespace, labels):
            pool_name = pool.metadata.name
            if target not in pool_of:
                pool_of[target] = pool_name
                assignments[pool_name].members.append(name)
            elif pool_of[target] != pool_name:
                assignments[pool_name].lost[name] = pool_of[target]
    return assignments
