"""The order in which each Fleet's servers would go."""

from autoscaler.dryrun.inventory import Inventory
from autoscaler.dryrun.reports import OrderReport, OrderRow
from autoscaler.dryrun.situation import observed
from autoscaler.platforms.agones import read_fleet
from crds.fleet import Fleet
from crds.manifests.resources import Parsed
from policies.ordering import agones_order, agones_reason
from policies.protection import order_doubt


def order(inventory: Inventory, name: str | None = None) -> OrderReport:
    """For every Fleet, or those called `name`: the servers that a scale-down may take, first to go first."""
    fleets = inventory.select(inventory.fleets.values(), name, "Fleet")
    return OrderReport([_row(inventory, fleet) for fleet in fleets], list(inventory.manifests.problems))


def _row(inventory: Inventory, fleet: Parsed[Fleet]) -> OrderRow:
    row = OrderRow(fleet.api_version, fleet.kind, fleet.namespace, fleet.name)
    if fleet.model is None:
        row.error = "; ".join(map(str, fleet.errors))
        return row
    snapshot = observed(inventory, read_fleet(fleet.model))
    candidates = [server for server in agones_order(snapshot) if not server.broken]
    row.order = [server.name for server in candidates]
    row.reasons = {server.name: agones_reason(server, snapshot) for server in candidates}
    row.nodes = {server.name: server.node for server in candidates}
    row.warnings = [str(warning) for warning in fleet.warnings]
    if not inventory.live and snapshot.target.id not in inventory.targets_with_servers:
        row.warnings.append("The input has none of this Fleet's GameServers.")
    if doubt := order_doubt(snapshot):
        row.warnings.append(f"This order is only approximate, because {doubt}.")
    return row
