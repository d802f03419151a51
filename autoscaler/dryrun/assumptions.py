"""Fills in the servers that the input leaves out, and says what it assumed."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import msgspec

from autoscaler.dryrun.inputs.inventory import InputError
from crds.external.fleet import Aggregate, FleetStatus
from crds.fleetautoscaler import TargetId
from policies.census import Members
from policies.rules.arithmetic import divide_up
from policies.scale_down.strategies import strategy_for
from policies.servers import ABSENT, ALLOCATED, READY, RESERVED, Key, Server, Usage
from policies.snapshot import Snapshot, Target
from policies.wording import counted, listed

MAX_ASSUMED_SERVERS = 200_000
MAX_ASSUMED_IN_ALL = 300_000
# No real name can start like this.
_ASSUMED = "(assumed)"


class CannotAssume(Exception):
    """No sensible fleet fits the input and the user's overrides."""


@dataclass(frozen=True)
class Overrides:
    """Holds what the user asks a dry run to assume about the target's servers, and about who waits for them."""

    allocated: int | None = None
    counts: Mapping[str, int] = field(default_factory=dict)
    capacities: Mapping[str, int] = field(default_factory=dict)
    waiting: int | None = None


def is_assumed(server: Server) -> bool:
    return server.name.startswith(_ASSUMED)


class AssumedTotal:
    """Counts the assumed servers of all of a dry run's targets."""

    def __init__(self) -> None:
        self._by_target: dict[TargetId, int] = {}
        self._total = 0

    def add(self, snapshot: Snapshot) -> None:
        """Counts a snapshot's servers in place of its target's earlier ones. Raises InputError past the limit."""
        number = sum(map(is_assumed, snapshot.members.live()))
        self._total += number - self._by_target.get(snapshot.target.id, 0)
        self._by_target[snapshot.target.id] = number
        if self._total > MAX_ASSUMED_IN_ALL:
            raise InputError(f"that takes over {MAX_ASSUMED_IN_ALL:,} assumed servers in all; pick a fleet by NAME")


def _invent(state: str, number: int, usage: Mapping[Key, Usage], batch: str = "") -> list[Server]:
    if number > MAX_ASSUMED_SERVERS:
        raise CannotAssume(f"that takes {number:,} assumed servers, and the limit is {MAX_ASSUMED_SERVERS:,}")
    return [Server(f"{_ASSUMED} {batch}{state} {index:06}", state, usage=usage) for index in range(number)]


def _shares(total: int, parts: int) -> Iterator[int]:
    """Splits `total` into whole parts that are as even as possible, with the larger ones last."""
    return ((total + index) // parts for index in range(parts))


def _spread(servers: list[Server], totals: Mapping[Key, Usage]) -> list[Server]:
    """Returns the servers with each total shared out evenly among them."""
    usages: list[dict[Key, Usage]] = [dict(server.usage) for server in servers]
    for key, total in totals.items():
        shares = zip(_shares(total.used, len(servers)), _shares(total.capacity, len(servers)), strict=True)
        for usage, share in zip(usages, shares, strict=True):
            usage[key] = Usage(*share)
    return [msgspec.structs.replace(server, usage=usage) for server, usage in zip(servers, usages, strict=True)]


def from_status(target: Target, status: FleetStatus) -> tuple[Members, str]:
    """Returns assumed servers that add up to a target's status, and a note that says so."""
    aggregates: dict[Key, Aggregate] = {Key("Counter", name): total for name, total in status.counters.items()}
    aggregates |= {Key("List", name): total for name, total in status.lists.items()}
    on_allocated = {}
    on_others = {}
    for key, total in aggregates.items():
        on_allocated[key] = Usage(total.allocated_count, total.allocated_capacity)
        used = max(0, total.count - total.allocated_count)
        on_others[key] = Usage(used, max(0, total.capacity - total.allocated_capacity))
    reserved = status.reserved_replicas
    idle = max(status.ready_replicas, status.replicas - status.allocated_replicas - reserved)
    allocated = _spread(_invent(ALLOCATED, status.allocated_replicas, target.template), on_allocated)
    others = _spread(_invent(RESERVED, reserved, target.template) + _invent(READY, idle, target.template), on_others)
    evenly = ", with counts spread evenly" if aggregates else ""
    note = (
        f"Assumed from the {target.id.kind}'s status: {len(allocated)} Allocated, {reserved} Reserved and {idle} idle"
        f"{evenly}. Add its GameServers to the input to see which would go."
    )
    return Members(allocated + others), note


def like_the_template(target: Target) -> Members:
    """Returns as many assumed Ready servers as the target has replicas."""
    return Members(_invent(READY, target.replicas, target.template))


def _resolve_key(name: str, target: Target, preferred: list[Key]) -> Key:
    """Returns the counter or list of this name. If there are both, the one in `preferred` is meant."""
    for key in (*preferred, *target.template):
        if key.name == name:
            return key
    known = listed([str(key) for key in target.template]) or "none"
    raise CannotAssume(f'the server template has no counter or list "{name}"; it has {known}')


def apply_overrides(snapshot: Snapshot, overrides: Overrides, keys: list[Key]) -> tuple[Snapshot, list[str]]:
    """Returns the snapshot with the overrides applied, and a note on each. `keys` are those that the policy reads."""
    notes = []
    for name, capacity in overrides.capacities.items():
        key = _resolve_key(name, snapshot.target, keys)
        snapshot = _with_capacity(snapshot, key, capacity)
        notes.append(f"Assumed a capacity of {capacity} in the {key} of every server.")
    counts = {_resolve_key(name, snapshot.target, keys): count for name, count in overrides.counts.items()}
    allocated = overrides.allocated
    if allocated is None and counts:
        allocated = max(_servers_to_hold(snapshot, key, count) for key, count in counts.items())
    if allocated is not None:
        snapshot = _with_allocated(snapshot, allocated)
        notes.append(f"Assumed {counted(allocated, 'Allocated server')}.")
    for key, count in counts.items():
        snapshot = _with_count(snapshot, key, count)
        notes.append(f"Assumed a total of {count} in the {key} of the Allocated servers.")
    if overrides.allocated:
        notes += [
            f"Assumed that allocating leaves the {key} as it is; set it with --count {key.name}=N."
            for key in keys
            if key not in counts
        ]
    return snapshot, notes


def _changed(snapshot: Snapshot, servers: list[Server]) -> Snapshot:
    """Returns the snapshot with these servers added or replaced.

    Node totals stay right, since Ready and Allocated count alike there and assumed servers have no node.
    """
    everyone = {server.name: server for server in (*snapshot.members.live(), *servers)}
    return replace(snapshot, members=Members(everyone.values()))


def _allocated(snapshot: Snapshot) -> list[Server]:
    allocated = [server for server in snapshot.members.pinned.values() if server.state == ALLOCATED]
    return sorted(allocated, key=lambda server: server.name)


def _with_capacity(snapshot: Snapshot, key: Key, capacity: int) -> Snapshot:
    def resized(usage: Mapping[Key, Usage]) -> dict[Key, Usage]:
        return {**usage, key: Usage(min(usage.get(key, ABSENT).used, capacity), capacity)}

    servers = [msgspec.structs.replace(server, usage=resized(server.usage)) for server in snapshot.members.live()]
    target = replace(snapshot.target, template=resized(snapshot.target.template))
    return replace(_changed(snapshot, servers), target=target)


def _servers_to_hold(snapshot: Snapshot, key: Key, count: int) -> int:
    shortfall = max(0, count - snapshot.members.allocated_capacity[key])
    capacity = snapshot.target.template.get(key, ABSENT).capacity
    missing = divide_up(shortfall, capacity) if capacity else 0
    return snapshot.members.states[ALLOCATED] + missing


def _with_allocated(snapshot: Snapshot, wanted: int) -> Snapshot:
    allocated = _allocated(snapshot)
    template = snapshot.target.template
    released = [msgspec.structs.replace(server, state=READY, usage=template) for server in allocated[wanted:]]
    # Packed allocation fills the fullest nodes, which are the last to be emptied.
    order = strategy_for(snapshot).view.order
    idle = [server for server in reversed(order) if not server.broken]
    missing = max(0, wanted - len(allocated))
    taken = [msgspec.structs.replace(server, state=ALLOCATED) for server in idle[:missing]]
    added = _invent(ALLOCATED, missing - len(taken), template, "new ")
    return _changed(snapshot, released + taken + added)


def _with_count(snapshot: Snapshot, key: Key, count: int) -> Snapshot:
    room = snapshot.members.allocated_capacity[key]
    if count > room:
        raise CannotAssume(f"the Allocated servers have room for {room} in the {key}, not {count}; raise --allocated")
    filled = []
    for server in _allocated(snapshot):
        capacity = server.usage.get(key, ABSENT).capacity
        used = min(capacity, count)
        count -= used
        filled.append(msgspec.structs.replace(server, usage={**server.usage, key: Usage(used, capacity)}))
    return _changed(snapshot, filled)
