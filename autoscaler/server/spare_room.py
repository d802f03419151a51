"""Judges the room that a target has for new requests, in the unit that its policy keeps spare."""

from collections.abc import Iterable, Iterator, Mapping

from crds.adaptive import AdaptivePolicy
from crds.buffers import BufferPolicy, CapacityPolicy
from crds.policy import Node, Policy
from policies.demand.learning import takes_players
from policies.rules.adaptive import key_in
from policies.rules.schedule import applies
from policies.servers import ABSENT, ALLOCATED, READY, Key, Server, Usage
from policies.snapshot import Snapshot

# Units other than a counter or list. The second is for a target whose policy does not say what a request takes.
SERVERS, ANYTHING = Key("Server", ""), Key("Any", "")


def spare_room(snapshot: Snapshot, policies: Iterable[Policy], now: float) -> Iterator[tuple[Key, int]]:
    """Yields each unit that the policies keep spare at this time, and how much of it a request could get."""
    template = snapshot.target.template
    units = {unit for policy in policies for unit in _units(policy.nodes[0], template, now)}
    for unit in sorted(units):
        yield unit, spare_servers(snapshot) if unit == SERVERS else _free_slots(snapshot, unit)
    if not units:
        yield ANYTHING, spare_servers(snapshot) + sum(_free_slots(snapshot, key) for key in template)


def _withheld(snapshot: Snapshot, state: str) -> list[Server]:
    """Returns the servers in a state that take no new players, or that the matchmaker can't reach."""
    members, unreachable = snapshot.members, snapshot.excluded
    suspects = (members.named(name) for name in {*members.steered, *members.cordoned, *unreachable})
    return [s for s in suspects if s and s.state == state and (s.name in unreachable or not takes_players(s))]


def spare_servers(snapshot: Snapshot) -> int:
    return snapshot.members.states[READY] - len(_withheld(snapshot, READY))


def _free_slots(snapshot: Snapshot, key: Key) -> int:
    """Counts the slots that can be had now, which leaves out those of starting, Reserved and withheld servers."""
    members = snapshot.members
    ready = (each for each in members.deletable.values() if each.state == READY and takes_players(each))
    in_use = members.allocated_capacity[key] - members.allocated_used[key]
    in_use -= sum(each.usage.get(key, ABSENT).free for each in _withheld(snapshot, ALLOCATED))
    idle = sum(max(0, each.usage.get(key, ABSENT).free) for each in ready if each.name not in snapshot.excluded)
    return max(0, in_use) + idle


def _units(node: Node, template: Mapping[Key, Server, Usage], now: float) -> list[Key]:
    """Returns the units of the parts of a policy that apply now. A callout has none, so a Chain's fallback tells."""
    kind, block = node.policy.type, node.policy.block
    if isinstance(block, BufferPolicy):
        return [SERVERS]
    if isinstance(block, CapacityPolicy | AdaptivePolicy):
        key = Key(kind, block.key) if isinstance(block, CapacityPolicy) else key_in(block, template)
        return [SERVERS] if key is None else [key] if key in template else []
    if kind == "Schedule" and not applies(block, now):
        return []
    of_children = [_units(child, template, now) for child in node.children()]
    return next(filter(None, of_children), []) if kind == "Chain" else [unit for each in of_children for unit in each]
