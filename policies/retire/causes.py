"""Finds the servers that a rule of `retire` wants out of service, and those that the matchmaker can't reach."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from crds.conditions import from_timestamp
from crds.external.node import CORDONED, LOST_TAINTS
from crds.retire import LabelSelector, Retire
from policies.retire.memory import RetireMemory
from policies.scale_down.protection import is_empty
from policies.scale_down.strategy import ScaleDownStrategy
from policies.servers import ALLOCATED, EMPTY, LEAVING_NODE, MAX_AGE, OLD_REVISION, READY, Key, Server
from policies.snapshot import Snapshot, Target

# When more nodes than this, and more than half of all, seem lost at once, the fault is likelier ours or the network's.
_MOST_LOST_NODES = 2


class Cause(NamedTuple):
    reason: str
    why: str
    # The server is about to be lost, so its cordon does not wait for a replacement.
    urgent: bool = False


def find_causes(
    rules: Retire, strategy: ScaleDownStrategy[Target], keys: Collection[Key], memory: RetireMemory, now: float
) -> dict[str, Cause]:
    """Returns the weightiest cause for each server that has one, cordoned or not, by the server's name."""
    snapshot, causes = strategy.snapshot, {}
    members, target = snapshot.members, snapshot.target
    if rules.empty_timeout:
        empty = Cause(EMPTY, f"nobody has been on it for {rules.empty_timeout}")
        for server in members.pinned.values():
            if server.state != ALLOCATED or not is_empty(server, target, keys):
                continue
            if server.cordon.reason == EMPTY or now >= empty_since(server, memory) + rules.empty_seconds:
                causes[server.name] = empty
    if rules.max_age:
        old, born_by = Cause(MAX_AGE, f"it is older than {rules.max_age}"), now - rules.max_age_seconds
        causes |= {each.name: old for each in members.live() if 0 < each.created <= born_by and each.serving}
    if rules.old_revisions:
        for server in strategy.outdated_in_use(now):
            causes[server.name] = Cause(OLD_REVISION, f"it is on the old revision {server.revision}")
    if rules.leaving_nodes and snapshot.nodes.leaving:
        causes |= _on_leaving_nodes(strategy)
    return causes


def empty_since(server: Server, memory: RetireMemory) -> float:
    """Returns the last time at which an empty server is known to have had a player, or been given to one."""
    return max(server.created, from_timestamp(server.last_allocated) or 0, memory.changed_at.get(server.name, 0))


def _on_leaving_nodes(strategy: ScaleDownStrategy[Target]) -> Iterator[tuple[str, Cause]]:
    snapshot = strategy.snapshot
    nodes = snapshot.nodes
    lost = sum(not taints.isdisjoint(LOST_TAINTS) for node, taints in nodes.leaving.items() if node in nodes.live)
    patient = {CORDONED, *(LOST_TAINTS if lost > max(_MOST_LOST_NODES, len(nodes.live) / 2) else ())}
    for server in snapshot.members.live():
        if server.node in nodes.leaving and (taints := snapshot.leaving_taints(server)):
            urgent = not taints <= patient
            if urgent or server.cordon.reason or not strategy.replaces_on_leaving_node(server):
                state = "cordoned" if taints == {CORDONED} else "being removed" if taints - LOST_TAINTS else "lost"
                yield server.name, Cause(LEAVING_NODE, f"its node {server.node} is {state}", urgent)


def outside(selector: LabelSelector, snapshot: Snapshot) -> list[Server]:
    """Returns the serving servers that the matchmaker's selector leaves out, and that are worth replacing.

    Idle ones are not, while nothing shows that a new server would match. The target would grow without end.
    """
    verdicts: dict[int, bool] = {}  # Most servers share one mapping of labels.
    found, any_ready = [], False
    for server in snapshot.members.live():
        if (matches := verdicts.get(id(server.labels))) is None:
            matches = verdicts[id(server.labels)] = selector.matches(server.labels)
        if matches:
            any_ready = any_ready or server.state == READY
        elif server.serving and server.labels:  # A dry run's assumed servers have no labels.
            found.append(server)
    new_ones_match = any_ready or selector.matches(snapshot.target.server_labels())
    return found if new_ones_match else [each for each in found if each.pinned]
