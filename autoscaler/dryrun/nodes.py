"""Says what becomes of a target's drifted nodes, and warns where new servers would land on nodes that it leaves."""

from collections.abc import Iterator

from autoscaler.dryrun.inputs.inventory import Inventory
from autoscaler.platforms.placement import REQUIRED, objects_in, pod_in_template
from autoscaler.platforms.templates import part
from crds.external.node import NO_SCHEDULE
from crds.fields.leave_nodes import LeaveNodesWith
from policies.snapshot import Snapshot, Target
from policies.wording import listed


def node_notes(inventory: Inventory, snapshot: Snapshot) -> list[str]:
    plan = inventory.drift
    if snapshot.target.id not in plan.affected:
        return []
    used = {server.node for server in snapshot.members.live()}
    closing = sorted(name for name in used if (taint := plan.taints.get(name)) and taint.effect == NO_SCHEDULE)
    notes = []
    if closing:
        notes.append(f"Drifted, and to be tainted and emptied now, given taintDriftedNodes: {listed(closing)}.")
    waiting: dict[str, list[str]] = {}
    for name in sorted(used & plan.waiting.keys()):
        waiting.setdefault(plan.waiting[name], []).append(name)
    return notes + [f"Drifted, and to be emptied later, as {why}: {listed(names)}." for why, names in waiting.items()]


def landing_warnings(named: LeaveNodesWith | None, target: Target | None) -> Iterator[str]:
    """Yields a warning for each named taint or label that would not keep the target's new servers away."""
    pod = pod_in_template(target) if target else None
    if named is None or target is None or pod is None:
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
