"""Reports the order in which a scale-down would remove each target's servers."""

import time
from typing import Any

from autoscaler.dryrun.inputs.inventory import Inventory
from autoscaler.dryrun.inputs.workloads import is_bystander
from autoscaler.dryrun.removals import complaints_of
from autoscaler.dryrun.reports import OrderReport, OrderRow
from autoscaler.manifests.resources import Parsed
from autoscaler.platforms.registry import servers_of
from crds.fleetautoscaler import TargetId
from policies.scale_down.strategies import strategy_for


def order(inventory: Inventory, name: str | None = None) -> OrderReport:
    """Lists the servers that a scale-down may take, first to go first, for every target or those called `name`."""
    worth_a_row = [
        parsed
        for target, parsed in inventory.targets.items()
        if name or target in inventory.targets_with_servers or not is_bystander(target, inventory.autoscaled)
    ]
    chosen = {id(parsed) for parsed in inventory.select(worth_a_row, name, "Fleet or set")}
    rows = [_row(inventory, target, parsed) for target, parsed in inventory.targets.items() if id(parsed) in chosen]
    return OrderReport(rows, list(inventory.problems))


def _row(inventory: Inventory, target_id: TargetId, parsed: Parsed[Any]) -> OrderRow:
    row = OrderRow(*parsed.identity)
    target = inventory.target(target_id)
    if target is None:
        row.error = parsed.error_text
        return row
    snapshot = inventory.snapshot(target)
    strategy = strategy_for(snapshot, inventory.protected_on(target_id), inventory.scale_down_on(target_id))
    candidates = strategy.candidates(time.time())
    row.order = [server.name for server, _ in candidates]
    row.reasons = {server.name: reason for server, reason in candidates}
    row.nodes = {server.name: server.node for server, _ in candidates}
    cordoned = sorted(snapshot.members.cordoned.items())
    row.cordoned = {name: server.cordon.reason for name, server in cordoned if server.cordon.reason}
    row.warnings = [str(warning) for warning in parsed.warnings]
    row.warnings += complaints_of(snapshot)
    if strategy.hides_use() and not inventory.names_use(target_id):
        row.warnings.append("No autoscaler sets inUse, so servers that are in use may be among these.")
    if not inventory.live and target_id not in inventory.targets_with_servers:
        row.warnings.append(f"The input has none of this {parsed.kind}'s {servers_of(target).kind}s.")
    if caveat := strategy.order_caveat():
        row.warnings.append(f"This order is only approximate, because {caveat}.")
    return row
