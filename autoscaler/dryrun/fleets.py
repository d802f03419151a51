"""Describes the cordons that would be written, and tells a Fleet's revisions apart where the input does not."""

from dataclasses import replace

from autoscaler.dryrun.assumptions import is_assumed
from autoscaler.dryrun.reports import CordonChange, DecisionRow, SetRow
from policies.retire.plan import RetirePlan
from policies.snapshot import Snapshot
from policies.targets import FleetTarget


def describe_cordons(row: DecisionRow | SetRow, plan: RetirePlan) -> None:
    cordons = [each for each in (*plan.cordon, *plan.mark) if not is_assumed(each.server)]
    row.cordon, row.uncordon = [each.server.name for each in cordons], [each.server.name for each in plan.uncordon]
    row.cordons = [CordonChange(each.server.name, each.reason, each.why) for each in cordons]
    row.uncordons = [CordonChange(server.name, server.cordon.reason, why) for server, why in plan.uncordon]


def with_guessed_revision(snapshot: Snapshot) -> tuple[Snapshot, list[str]]:
    """Returns a Fleet's snapshot with the likeliest of its servers' revisions as the current one, and a note."""
    target, members = snapshot.target, snapshot.members
    if not isinstance(target, FleetTarget) or target.active_set or len(members.revisions.keys() - {""}) < 2:
        return snapshot, []
    likeliest = max(
        (each for each in members.live() if each.revision),
        key=lambda each: (target.template_labels.items() <= each.labels.items(), each.created, not each.pinned),
    )
    note = f"Assumed that {likeliest.revision} is the current revision, as the Fleet's GameServerSets are not at hand."
    return replace(snapshot, target=replace(target, active_set=likeliest.revision)), [note]
