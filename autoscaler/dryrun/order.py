"""The order in which each Fleet's or set's servers would go."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from autoscaler.dryrun.inputs.inventory import Inventory
from autoscaler.dryrun.inputs.workloads import is_bystander
from autoscaler.dryrun.removals import complaints_of
from autoscaler.dryrun.reports import OrderReport, OrderRow
from autoscaler.platforms.registry import servers_of
from crds.fleetautoscaler import TargetId
from crds.manifests.resources import Parsed
from policies.rollout.plan import plan_set, with_release
from policies.rollout.roles import classify
from policies.scale_down.agones import agones_order, agones_reason
from policies.scale_down.protection import order_doubt
from policies.scale_down.set_order import Orderer
from policies.scale_down.workload import WorkloadOrderer
from policies.servers import Server
from policies.snapshot import is_set, is_workload


def order(inventory: Inventory, name: str | None = None) -> OrderReport:
    """For every Fleet and set, or those called `name`: the servers that a scale-down may take, first to go first."""
    worth_a_row = [
        each
        for target, each in inventory.targets.items()
        if name or target in inventory.targets_with_servers or not is_bystander(target, inventory.autoscaled)
    ]
    chosen = {id(each) for each in inventory.select(worth_a_row, name, "Fleet or set")}
    rows = [_row(inventory, target, each) for target, each in inventory.targets.items() if id(each) in chosen]
    return OrderReport(rows, list(inventory.problems))


def _row(inventory: Inventory, target_id: TargetId, parsed: Parsed[Any]) -> OrderRow:
    row = OrderRow(parsed.api_version, parsed.kind, parsed.namespace, parsed.name)
    target = inventory.target(target_id)
    if target is None:
        row.error = "; ".join(map(str, parsed.errors))
        return row
    snapshot = inventory.snapshot(target)
    reason: Callable[[Server], str]
    if is_set(snapshot):
        protected = inventory.protected_on(target_id)
        roles, release = classify(snapshot, protected), plan_set(snapshot, time.time(), protected=protected).release
        orderer = Orderer(with_release(snapshot, release), roles.idle, roles.finished)
        candidates, reason = orderer.order(), orderer.reason
    elif is_workload(snapshot):
        ranker = WorkloadOrderer(snapshot, inventory.protected_on(target_id), inventory.scale_down_on(target_id))
        view = ranker.capacity_view()
        candidates, reason = [*view.pending_delete, *view.order], ranker.reason
    else:
        candidates = [each for each in agones_order(snapshot) if not each.broken]
        reason = partial(agones_reason, snapshot=snapshot)
    row.order = [server.name for server in candidates]
    row.reasons = {server.name: reason(server) for server in candidates}
    row.nodes = {server.name: server.node for server in candidates}
    row.warnings = [str(warning) for warning in parsed.warnings]
    row.warnings += complaints_of(snapshot)
    hides_use = is_workload(snapshot) and (snapshot.target.idle_probe or not snapshot.target.shows_use)
    if hides_use and not inventory.names_use(target_id):
        row.warnings.append("No autoscaler sets inUse, so servers that are in use may be among these.")
    if not inventory.live and target_id not in inventory.targets_with_servers:
        row.warnings.append(f"The input has none of this {parsed.kind}'s {servers_of(target).kind}s.")
    if doubt := order_doubt(snapshot):
        row.warnings.append(f"This order is only approximate, because {doubt}.")
    return row
