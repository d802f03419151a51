"""Defines what a pool knows of each of its autoscalers, and decides which pool an autoscaler is in."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from math import inf
from typing import NamedTuple

from crds.fleetautoscaler import TargetId
from crds.fleetpool import FleetPool, PoolMembership
from policies.census import Members
from policies.servers import READY

# A server usually has a node by this age. Its creation time is cut to the second.
_SCHEDULING_SECONDS = 4.0


class Claim(NamedTuple):
    """Holds what an autoscaler's last step asked of its pool."""

    # Servers that the pool leaves alone although they are idle: those with players, a cordon or a hold.
    protected: int
    # The idle servers that it wants besides.
    need: int
    # How many more its own maximum allows, if a scale-down would take them from the emptiest nodes again. Or else 0.
    may_add: int = 0
    # The idle servers that its waiting players need. So many of them are `held`, and the rest are part of `need`.
    waiting: int = 0
    held: int = 0
    # The part of `need` that is for expected requests.
    expected: int = 0
    # The size that a Schedule or expected requests will bring within a node's boot, if that is more than today's.
    planned: int = 0
    # If it keeps no spare server: the share of its requests that may find no room on the nodes. Or else 0.
    allowed_misses: float = 0.0

    def stored(self) -> dict[str, float]:
        """Returns its fields of `status.pool`, from which other shards read it."""
        optional = {
            "waiting": self.waiting,
            "held": self.held,
            "expected": self.expected,
            "planned": self.planned,
            "allowedMisses": self.allowed_misses,
        }
        present = {field: value for field, value in optional.items() if value}
        return {"protected": self.protected, "spareWanted": self.need, **present}

    @classmethod
    def from_stored(cls, stored: PoolMembership) -> "Claim | None":
        if stored.spare_wanted is None:
            return None
        return cls(
            stored.protected,
            stored.spare_wanted,
            waiting=stored.waiting,
            held=stored.held,
            expected=stored.expected,
            planned=stored.planned,
            allowed_misses=stored.allowed_misses,
        )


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
    # The missing servers are all new. A busy fleet always has some of those, even with room to spare.
    is_being_scheduled: bool = False

    @property
    def kept(self) -> int:
        """The servers that the pool leaves alone."""
        return self.in_use + self.claim.protected if self.claim else max(self.in_use, self.size)

    @property
    def need(self) -> int:
        """The idle servers that it wants besides."""
        return self.claim.need if self.claim else 0

    @property
    def urgent(self) -> int:
        """The part of `need` that players wait for."""
        return self.claim.waiting - self.claim.held if self.claim else 0

    @property
    def expected(self) -> int:
        """The part of `need` that is for expected requests."""
        return min(self.claim.expected, self.need - self.urgent) if self.claim else 0

    @property
    def spare(self) -> int:
        """The idle servers that it wants, and that nobody waits or is expected for."""
        claim = self.claim
        if claim is None:
            return max(0, self.size - self.in_use)
        spare = claim.protected + claim.need - claim.waiting - claim.expected
        return spare if spare > 0 else 0

    @property
    def planned(self) -> int:
        """The further servers that it will ask for within a node's boot."""
        return max(0, self.claim.planned - max(self.wanted, self.size)) if self.claim and self.claim.planned else 0

    @property
    def usable(self) -> int:
        """The idle servers that have a node, and that a player could get or the pool could take."""
        return max(0, self.placed - self.claim.protected + self.claim.held) if self.claim else 0

    @property
    def unplaced(self) -> int:
        """The servers that players wait for, and that it has asked for, but that have no node."""
        if not (self.missing and self.claim):
            return 0
        return max(0, min(self.missing, self.claim.waiting - self.usable))

    @property
    def wanted(self) -> int:
        claim = self.claim
        return self.in_use + claim.protected + claim.need if claim else self.kept

    def count_only(self, size: int) -> None:
        """Makes it count with so many servers, and ask for no more."""
        self.size = size
        self.claim = None
        self.missing = 0
        self.ignores_size = True

    def count_idle(self, servers: Members, asked_for: int, now: float) -> None:
        """Brings the figures on idle servers up to date. A Ready server has a node, whether or not it names one."""
        idle = servers.deletable.values()
        self.placed = sum(1 for server in idle if (server.node or server.serving) and not server.broken)
        self.ready = servers.states[READY]
        self.missing = max(0, asked_for - len(servers.pinned) - self.placed)
        self.is_being_scheduled = False
        if self.missing:
            # If none exists yet, as under a full quota, it goes by whether any is still being made.
            pending = [server.created for server in idle if not (server.node or server.serving or server.broken)]
            since = min(pending) if pending else max((server.created for server in idle), default=-inf)
            self.is_being_scheduled = abs(now - since) < _SCHEDULING_SECONDS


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
