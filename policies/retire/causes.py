"""Finds the servers that a rule of `retire` wants out of service, and those that can't stay on their node."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from crds.conditions import from_timestamp
from crds.external.node import CORDONED, LOST_TAINTS
from crds.fields.retire import Retire
from crds.labels import DRAIN_REQUESTED_LABEL
from policies.census import Nodes
from policies.model.leaving import is_planned, why_planned
from policies.model.use import is_empty, is_in_use
from policies.retire.memory import RetireMemory
from policies.scale_down.strategy import ScaleDownStrategy
from policies.servers import ALLOCATED, EMPTY, LEAVING_NODE, MAX_AGE, OLD_REVISION, Key, Server
from policies.targets import Target

# When more nodes than this, and more than half of all, seem lost at once, the fault is likelier ours or the network's.
_MAX_LOST_NODES = 2


class CordonCause(NamedTuple):
    """Says why a server should be cordoned: the cordon's reason, and a phrase for people."""

    reason: str
    why: str
    # The server is about to be lost, so its cordon does not wait for a replacement.
    urgent: bool = False


def find_causes(
    rules: Retire, strategy: ScaleDownStrategy[Target], keys: Collection[Key], memory: RetireMemory, now: float
) -> dict[str, CordonCause]:
    """Returns the weightiest cause for each server that has one, cordoned or not, by the server's name."""
    snapshot = strategy.snapshot
    members = snapshot.members
    causes = {}  # Each rule overwrites those before it.
    if rules.empty_timeout:
        empty = CordonCause(EMPTY, f"nobody has been on it for {rules.empty_timeout}")
        for server in members.pinned.values():
            if server.state != ALLOCATED or not is_empty(server, snapshot.target, keys):
                continue
            if server.cordon.reason == EMPTY or now >= empty_since(server, memory) + rules.empty_seconds:
                causes[server.name] = empty
    if rules.max_age:
        old = CordonCause(MAX_AGE, f"it is older than {rules.max_age}")
        created_by = now - rules.max_age_seconds
        for server in members.live():
            if 0 < server.created <= created_by and server.serving:
                causes[server.name] = old
    if rules.old_revisions:
        for server in strategy.outdated_in_use(now):
            causes[server.name] = CordonCause(OLD_REVISION, f"it is on the old revision {server.revision}")
    if snapshot.leaving_nodes or members.to_drain:
        causes |= _on_leaving_nodes(rules, strategy)
    return causes


def empty_since(server: Server, memory: RetireMemory) -> float:
    """Returns the last time at which an empty server is known to have had a player, or been given to one."""
    return max(server.created, from_timestamp(server.last_allocated) or 0, memory.changed_at.get(server.name, 0))


def _on_leaving_nodes(rules: Retire, strategy: ScaleDownStrategy[Target]) -> Iterator[tuple[str, CordonCause]]:
    snapshot = strategy.snapshot
    to_drain = snapshot.members.to_drain
    patient = _patient_taints(snapshot.nodes)
    leaving = snapshot.leaving_nodes
    for server in snapshot.members.live():
        if server.node not in leaving and server.name not in to_drain:
            continue
        taints = snapshot.leaving_taints(server)
        ending = taints - patient
        if not taints or not (rules.leaving_nodes or server.name in to_drain or _goes_anyway(server, ending, strategy)):
            continue
        pressing = {taint for taint in ending if not is_planned(taint)}
        # Unless the rule is asked for, a server that still works is not given up before its replacement is Ready.
        urgent = bool(pressing if rules.leaving_nodes else pressing & LOST_TAINTS)
        if urgent or server.cordon.reason or not strategy.replaces_on_leaving_node(server):
            yield server.name, CordonCause(LEAVING_NODE, f"its node {server.node} {node_state(taints)}", urgent)


def _patient_taints(nodes: Nodes) -> set[str]:
    """Returns the taints that don't mean that a node is about to end."""
    patient = {CORDONED, DRAIN_REQUESTED_LABEL}
    lost = sum(not taints.isdisjoint(LOST_TAINTS) for node, taints in nodes.leaving.items() if node in nodes.live)
    if lost > max(_MAX_LOST_NODES, len(nodes.live) / 2):
        patient |= LOST_TAINTS
    return patient


def _goes_anyway(server: Server, ending: Collection[str], strategy: ScaleDownStrategy[Target]) -> bool:
    """Whether a server is retired without `leavingNodes`: it is idle, or a lobby on a node that will not last."""
    if not is_in_use(server, strategy.snapshot.target, strategy.protected):
        return True
    is_lobby = bool(server.usage) or not server.pinned
    return is_lobby and bool(ending)


def node_state(taints: frozenset[str]) -> str:
    """Says why a node is leaving, as the rest of a sentence about it."""
    if taints & LOST_TAINTS:
        return "is lost"
    if not all(map(is_planned, taints - {CORDONED, DRAIN_REQUESTED_LABEL})):
        return "is being removed"
    if DRAIN_REQUESTED_LABEL in taints:
        return "is being drained"
    return why_planned(taints) or "is cordoned"
