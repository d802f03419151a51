"""Decides what becomes of the servers of a set that has been deleted."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from crds.fleetautoscaler import TargetId
from policies.model.use import is_in_use
from policies.servers import Server
from policies.targets import Target


class OrphanPlan(NamedTuple):
    remove: list[Server]
    # A lobby would never empty while matchmakers still fill it.
    cordon: list[Server]
    in_use: list[Server]


def plan_orphans(
    deleted: TargetId, servers: Iterable[Server], labels: Collection[str], *, are_pods: bool
) -> OrphanPlan:
    """Servers in use play on, and lose the `labels` that matchmakers select by. The rest go."""
    target = Target(deleted, replicas=0)
    plan = OrphanPlan(remove=[], cordon=[], in_use=[])
    for server in servers:
        if server.dying:
            continue
        if not is_in_use(server, target):
            plan.remove.append(server)
            continue
        plan.in_use.append(server)
        can_be_found = any(key in server.labels and key not in server.cordon.removed for key in labels)
        can_be_claimed = are_pods and not (server.cordon.shut or server.child.draining)
        if can_be_found or can_be_claimed:
            plan.cordon.append(server)
    return plan
