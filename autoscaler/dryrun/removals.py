"""Fills in a row's servers: those that would be removed or cordoned, and the nodes that this would free."""

from collections.abc import Collection, Iterable, Sequence

from autoscaler.dryrun.assumptions import is_assumed
from autoscaler.dryrun.reports import CordonChange, DecisionRow, Removal, SetRow
from policies.decision import Victim
from policies.model.use import is_in_use
from policies.retire.plan import RetirePlan
from policies.servers import Key, Server
from policies.snapshot import Snapshot


def real_names(servers: Iterable[Server]) -> list[str]:
    """Returns the names of the servers that are in the input, and not assumed."""
    return [server.name for server in servers if not is_assumed(server)]


def describe_removals(
    row: DecisionRow | SetRow, victims: Sequence[Victim], snapshot: Snapshot, protected: Collection[Key]
) -> None:
    # A rule and a scale-down may both want a server gone.
    going = {victim.server.name: victim for victim in victims if not is_assumed(victim.server)}
    row.remove = list(going)
    row.removals = [Removal(server.name, server.state, server.node, reason) for server, reason in going.values()]
    row.freed_nodes = snapshot.nodes.freed_by(victim.server for victim in going.values())
    staying = [
        server
        for server in snapshot.members.live()
        if server.node and not snapshot.nodes.busy[server.node] and server.name not in going
    ]
    nodes_in_use = {server.node for server in staying if is_in_use(server, snapshot.target, protected)}
    row.idle_nodes = sorted({server.node for server in staying} - nodes_in_use)


def describe_cordons(row: DecisionRow | SetRow, plan: RetirePlan) -> None:
    row.cordons = [
        CordonChange(cordon.server.name, cordon.reason, cordon.why)
        for cordon in (*plan.cordon, *plan.mark)
        if not is_assumed(cordon.server)
    ]
    row.uncordons = [CordonChange(server.name, server.cordon.reason, why) for server, why in plan.uncordon]
    row.cordon = [change.name for change in row.cordons]
    row.uncordon = [change.name for change in row.uncordons]


def complaints_of(snapshot: Snapshot) -> list[str]:
    """Returns a warning for each annotation of a server that can't be read."""
    servers = snapshot.members.steered.values()
    return sorted(f"{server.name}: {complaint}" for server in servers for complaint in server.child.complaints)
