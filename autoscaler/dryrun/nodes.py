"""Warns about a target's nodes: those that drifted, those that its new servers should avoid, and a lack of any."""

from collections.abc import Iterator
from typing import Any

from autoscaler.dryrun.inputs.inventory import Inventory
from autoscaler.manifests.resources import Parsed
from autoscaler.platforms.placement import REQUIRED, objects_in, pod_in_template
from autoscaler.platforms.templates import part
from crds.external.node import NO_SCHEDULE
from crds.fields.leave_nodes import LeaveNodesWith
from crds.fleetautoscaler import TargetId
from policies.snapshot import Snapshot, Target
from policies.wording import counted, lasted, listed

# A new node usually takes less than this.
_NO_NODE_SECONDS = 300


def stuck_warnings(snapshot: Snapshot, now: float) -> list[str]:
    """Warns of servers that a decision counts as on their way, though they have long had no node."""
    starting = (server for server in snapshot.members.live() if server.starting)
    stuck = [server for server in starting if not server.node and 0 < server.created < now - _NO_NODE_SECONDS]
    if not stuck:
        return []
    waited = lasted(now - min(server.created for server in stuck))
    names = listed(sorted(server.name for server in stuck))
    return [
        f"{counted(len(stuck), 'server')} that can take no player had no node after up to {waited}: {names}. "
        "A larger size would not help. The Events of their pods say why; add nodes, or keep room on them."
    ]


def node_notes(inventory: Inventory, snapshot: Snapshot) -> list[str]:
    """Says which of the target's nodes have drifted, and when they would be emptied."""
    plan = inventory.drift
    if snapshot.target.id not in plan.affected:
        return []
    closing = []
    waiting: dict[str, list[str]] = {}
    for node in sorted({server.node for server in snapshot.members.live()}):
        taint = plan.taints.get(node)
        if taint and taint.effect == NO_SCHEDULE:
            closing.append(node)
        if node in plan.waiting:
            waiting.setdefault(plan.waiting[node], []).append(node)
    notes = []
    if closing:
        notes.append(f"Drifted, and to be tainted and emptied now, given taintDriftedNodes: {listed(closing)}.")
    for why, nodes in waiting.items():
        notes.append(f"Drifted, and to be emptied later, as {why}: {listed(nodes)}.")
    return notes


def landing_warnings(inventory: Inventory, parsed: Parsed[Any], target_id: TargetId) -> list[str]:
    """Warns of each taint or label in an object's `leaveNodesWith` that would not keep new servers away."""
    named = parsed.model.spec.leave_nodes_with if parsed.model else None
    target = inventory.target(target_id) if named else None
    if named is None or target is None:
        return []
    return [str(parsed.document.problem(("spec", "leaveNodesWith"), why)) for why in _ways_back(named, target)]


def _ways_back(named: LeaveNodesWith, target: Target) -> Iterator[str]:
    pod = pod_in_template(target)
    if pod is None:
        return
    for entry in named.taints or ():
        if not target.tolerated.isdisjoint(("", entry.partition("=")[0])):
            yield f"the template tolerates {entry}, so replacements may land on such nodes again"
    for entry in named.labels or ():
        key, has_value, value = entry.partition("=")
        if not _avoids(pod["spec"], key, value if has_value else None):
            test = f"operator: NotIn, values: ['{value}']" if has_value else "operator: DoesNotExist"
            yield (
                f"replacements may land on nodes with {entry} again; give the template a required node affinity with "
                f"{{key: {key}, {test}}}"
            )


def _avoids(pod_spec: object, key: str, value: str | None) -> bool:
    """Whether a pod can't be scheduled onto a node with this label. A `value` of None stands for any."""
    if value is not None and part(pod_spec, "nodeSelector", key) not in (None, value):
        return True
    terms = objects_in(pod_spec, "affinity", "nodeAffinity", REQUIRED, "nodeSelectorTerms")
    return bool(terms) and all(_term_avoids(term, key, value) for term in terms)


def _term_avoids(term: object, key: str, value: str | None) -> bool:
    for test in objects_in(term, "matchExpressions"):
        if test.get("key") != key:
            continue
        if test.get("operator") == "DoesNotExist":
            return True
        is_listed = isinstance(test.get("values"), list) and value in test["values"]
        if value is not None and test.get("operator") == ("NotIn" if is_listed else "In"):
            return True
    return False
