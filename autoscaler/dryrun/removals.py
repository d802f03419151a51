"""Describes the servers that would be removed, and the nodes that this would free."""

from collections.abc import Collection, Sequence

from autoscaler.dryrun.assumptions import is_assumed
from autoscaler.dryrun.cordons import describe_cordons
from autoscaler.dryrun.reports import DecisionRow, Removal, SetRow
from crds.base import API_VERSION
from policies.decision import Victim
from policies.model.totals import totals
from policies.model.use import is_in_use
from policies.retire.plan import RetirePlan
from policies.rollout.plan import NAME_TAKEN, SetPlan
from policies.servers import Key
from policies.snapshot import SetSnapshot, Snapshot


def describe_removals(
    row: DecisionRow | SetRow, victims: Sequence[Victim], snapshot: Snapshot, protected: Collection[Key]
) -> None:
    by_name = {each.server.name: each for each in victims}  # A rule and a scale-down may both want one gone.
    named = [victim for victim in by_name.values() if not is_assumed(victim.server)]
    row.remove = [server.name for server, _ in named]
    row.removals = [Removal(server.name, server.state, server.node, reason) for server, reason in named]
    row.freed_nodes = snapshot.nodes.freed_by(server for server, _ in named)
    going = set(row.remove)
    staying = [
        server
        for server in snapshot.members.live()
        if server.node and not snapshot.nodes.busy[server.node] and server.name not in going
    ]
    in_use = {s.node for s in staying if is_in_use(s, snapshot.target, protected)}
    row.idle_nodes = sorted({s.node for s in staying} - in_use)


def complaints_of(snapshot: Snapshot) -> list[str]:
    return sorted(f"{s.name}: {each}" for s in snapshot.members.steered.values() for each in s.child.complaints)


def set_row(
    snapshot: SetSnapshot, plan: SetPlan, retirement: RetirePlan, protected: Collection[Key], notes: list[str]
) -> SetRow:
    target = snapshot.target
    row = SetRow(
        API_VERSION,
        target.id.kind,
        target.id.namespace,
        target.id.name,
        replicas=target.replicas,
        create=sum(plan.create.values()),
        update=[server.name for server, _ in plan.update if not is_assumed(server)],
        drain=[server.name for server, _ in plan.drain if not is_assumed(server)],
        undrain=sorted(server.name for server in plan.undrain),
        overflow=[server.name for server in plan.overflow if not is_assumed(server)],
        status=totals(snapshot),
        release=plan.release.model_dump(include={"revision", "phase", "message", "batch", "batches"}),
        warnings=[*notes, *[NAME_TAKEN] * target.name_taken, *complaints_of(snapshot)],
    )
    describe_removals(row, [*retirement.remove, *plan.remove], snapshot, protected)
    describe_cordons(row, retirement)
    return row
