"""What each autoscaler would do on its next tick, and why."""

from collections.abc import Mapping

from autoscaler.dryrun.assumptions import CannotAssume, Supposition, is_assumed
from autoscaler.dryrun.changes import with_changes
from autoscaler.dryrun.inventory import InputError, Inventory
from autoscaler.dryrun.reports import DecisionRow, Removal, WhatIfReport
from autoscaler.dryrun.situation import situation
from autoscaler.dryrun.validate import warnings_for
from crds.fleetautoscaler import FleetAutoscaler, TargetId
from crds.manifests.resources import Parsed
from policies.decision import Decision
from policies.engine import decide
from policies.ordering import agones_reason
from policies.protection import order_doubt
from policies.snapshot import Snapshot


def what_if(
    inventory: Inventory,
    name: str | None = None,
    *,
    changes: Mapping[str, object] | None = None,
    allocated: int | None = None,
    counts: Mapping[str, int] | None = None,
    capacities: Mapping[str, int] | None = None,
) -> WhatIfReport:
    """Decide for every autoscaler, or for those called `name`.

    `changes` maps paths in the spec to new values. The rest is supposed of the target: `allocated` servers,
    `counts` in total on those servers, and `capacities` for each server.
    """
    supposition = Supposition(allocated, counts or {}, capacities or {})
    if min(allocated or 0, 0, *supposition.counts.values(), *supposition.capacities.values()) < 0:
        raise InputError("allocated servers, counts and capacities can't be negative")
    rows = []
    for parsed in inventory.select(inventory.autoscalers, name, "FleetAutoscaler"):
        row = _row(inventory, parsed, supposition)
        if changes:
            before, row = row, _row(inventory, with_changes(parsed, changes), supposition)
            row.before = before
        rows.append(row)
    bad_fleets = inventory.select(inventory.fleets.values(), None, "Fleet") if name is None else []
    errors = [*inventory.manifests.problems, *(error for fleet in bad_fleets for error in fleet.errors)]
    return WhatIfReport(rows, errors=errors)


def _row(inventory: Inventory, parsed: Parsed[FleetAutoscaler], supposition: Supposition) -> DecisionRow:
    row = DecisionRow(parsed.api_version, parsed.kind, parsed.namespace, parsed.name)
    autoscaler = parsed.model
    if autoscaler is None:
        return _failed(row, inventory, _target_as_written(parsed), "; ".join(map(str, parsed.errors)))
    try:
        snapshot, assumed = situation(inventory, autoscaler, supposition)
    except CannotAssume as error:
        return _failed(row, inventory, autoscaler.target, str(error))
    decision = decide(autoscaler, snapshot)
    conflict = inventory.conflict(autoscaler)
    row.acts = autoscaler.spec.mode == "Apply" and not (decision.error or (conflict and conflict.yields))
    row.warnings = [*assumed, *warnings_for(inventory, parsed)]
    _describe(row, decision, snapshot)
    if autoscaler.spec.mode == "Advise":
        row.warnings.append("In Advise mode this is reported, and never written to the target.")
    return row


def _describe(row: DecisionRow, decision: Decision, snapshot: Snapshot) -> None:
    row.target = f"{snapshot.target.id.kind}/{snapshot.target.id.name}"
    row.current_replicas, row.desired_replicas = decision.current, decision.desired
    row.unclamped_replicas, row.limit, row.limited = decision.unclamped, decision.limit, bool(decision.limit)
    row.applied_policy, row.reasons, row.error = (
        decision.applied_policy,
        list(decision.reasons),
        decision.error,
    )
    row.warnings += decision.warnings
    named = [server for server in decision.victims if not is_assumed(server)]
    row.remove = [server.name for server in named]
    row.removals = [
        Removal(s.name, s.state, s.node, "goes in any case" if s.broken else agones_reason(s, snapshot)) for s in named
    ]
    row.freed_nodes = snapshot.nodes.freed_by(named)
    if named and (doubt := order_doubt(snapshot)):
        row.warnings.append(f"Which servers go is only approximate, because {doubt}.")


def _target_as_written(parsed: Parsed[FleetAutoscaler]) -> TargetId | None:
    spec = parsed.document.body.get("spec")
    name = spec.get("fleetName") if isinstance(spec, dict) else None
    return TargetId.fleet(parsed.namespace, name) if isinstance(name, str) else None


def _failed(row: DecisionRow, inventory: Inventory, target: TargetId | None, error: str) -> DecisionRow:
    fleet = inventory.fleets.get(target) if target else None
    replicas = (fleet.model.spec.replicas or 0) if fleet and fleet.model else 0
    row.current_replicas = row.desired_replicas = row.unclamped_replicas = replicas
    row.target = f"{target.kind}/{target.name}" if target else ""
    row.error = error
    return row
