"""Reports what each autoscaler would do on its next tick, and why."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from autoscaler.dryrun.answers import Assumed, check_answers
from autoscaler.dryrun.assumptions import AssumedTotal, CannotAssume, Overrides
from autoscaler.dryrun.changes import with_changes
from autoscaler.dryrun.demands import demand_row, naming_any, report_notes
from autoscaler.dryrun.inputs.inventory import InputError, Inventory, target_as_written
from autoscaler.dryrun.launches import Subject, autoscaler_launches, launch_warnings, subject_of
from autoscaler.dryrun.nodes import node_notes, stuck_warnings
from autoscaler.dryrun.other_times import note_other_time
from autoscaler.dryrun.pools import DryPools
from autoscaler.dryrun.releases import judged_release
from autoscaler.dryrun.removals import complaints_of, describe_cordons, describe_removals
from autoscaler.dryrun.reports import DecisionRow, DemandRow, PoolRow, SetRow, UpcomingWindow, WhatIfReport
from autoscaler.dryrun.scalers import NewScalers
from autoscaler.dryrun.sets import SetPlanner, set_id
from autoscaler.dryrun.situation import situation
from autoscaler.dryrun.validate import warnings_for
from autoscaler.manifests.resources import Parsed
from autoscaler.platforms.registry import is_managed_by_us
from crds.conditions import LAST_TIME, to_timestamp
from crds.fleetautoscaler import FleetAutoscaler, TargetId
from crds.fleetdemand import MAX_REQUESTS
from crds.gameserverset import GameServerSet
from policies.decision import Decision
from policies.pools.members import Claim
from policies.pools.pool import Membership
from policies.retire.findings import findings
from policies.retire.plan import RetirePlan
from policies.rules.evaluation import schedules_in
from policies.rules.schedule import upcoming
from policies.scale_down.strategies import strategy_for
from policies.scaler.recommendation import protected_keys
from policies.snapshot import Snapshot

_WINDOWS_SHOWN = 3


def what_if(
    inventory: Inventory,
    name: str | None = None,
    *,
    changes: Mapping[str, object] | None = None,
    allocated: int | None = None,
    counts: Mapping[str, int] | None = None,
    capacities: Mapping[str, int] | None = None,
    waiting: int | None = None,
    at: datetime | None = None,
    answers: Mapping[str, Assumed] | None = None,
    call: bool = False,
    allowed_hosts: Sequence[str] = (),
) -> WhatIfReport:
    """Decides for every autoscaler and plans for every set, or only for those called `name`.

    `changes` maps paths in the spec to new values. These are assumed of the target: `allocated` servers,
    `counts` in total on those servers, and `capacities` for each server. So many requests are `waiting`, in place of
    those that its FleetDemands report. `at` is the time, by default now.

    `answers` stand in for callouts, by the id of their entry or "*" for all. Only with `call` are the others made,
    and then only to `allowed_hosts`, if there are any.
    """
    overrides = Overrides(allocated, counts or {}, capacities or {}, waiting)
    if min(allocated or 0, 0, *overrides.counts.values(), *overrides.capacities.values()) < 0:
        raise InputError("allocated servers, counts and capacities can't be negative")
    if waiting is not None and not 0 <= waiting <= MAX_REQUESTS:
        raise InputError(f"from 0 to {MAX_REQUESTS:,} requests can be waiting, not {waiting}")
    now = (at or datetime.now(UTC)).timestamp()
    scalers = NewScalers(inventory, now, answers=answers or {}, call=call, allowed_hosts=allowed_hosts)
    dry_run = _DryRun(inventory, scalers, name, overrides, changes or {})
    if answers:
        changed = [with_changes(parsed, changes or {}) for parsed in inventory.autoscalers]
        models = [parsed.model for parsed in (*inventory.autoscalers, *changed) if parsed.model]
        check_answers(answers, [model.spec.policy for model in models])

    decisions = dry_run.decision_rows()
    report = WhatIfReport(decisions, dry_run.set_rows(), list(inventory.problems), dry_run.pool_rows(decisions))
    report.demands = dry_run.demand_rows(decisions)
    if name is None:
        for target in inventory.visible(inventory.foreign_targets):
            report.errors += target.errors
    if at:
        note_other_time(report, now, datetime.now(UTC).timestamp(), live=inventory.live)
    return report


class _DryRun:
    """Makes the rows of one report. The overrides and the changes apply only to the objects that `name` picks."""

    def __init__(
        self,
        inventory: Inventory,
        scalers: NewScalers,
        name: str | None,
        overrides: Overrides,
        changes: Mapping[str, object],
    ) -> None:
        self._inventory = inventory
        self._scalers = scalers
        self._now = scalers.now
        self._name = name
        self._overrides = overrides
        self._changes = changes
        objects: list[Parsed[Any]] = [*inventory.autoscalers, *inventory.sets]
        self._chosen = {id(parsed) for parsed in inventory.select(objects, name, "FleetAutoscaler or set")}
        self._assumed = AssumedTotal()
        self._set_planner = SetPlanner(inventory, self._assumed, self._now)
        self._autoscaled_sets: dict[TargetId, SetRow] = {}
        self._pools = DryPools(inventory, self._claim_of, scalers)

    def decision_rows(self) -> list[DecisionRow]:
        rows = []
        for parsed in self._inventory.autoscalers:
            if id(parsed) not in self._chosen:
                continue
            row = self._decision_row(parsed)
            if self._changes:
                before = row
                row = self._decision_row(with_changes(parsed, self._changes))
                row.before = before
            rows.append(row)
        return rows

    def set_rows(self) -> list[SetRow]:
        """Returns the rows of the chosen sets, and of any set whose autoscaler has decided."""
        chosen = [parsed for parsed in self._inventory.sets if id(parsed) in self._chosen]
        rows = {set_id(parsed): self._set_row(parsed) for parsed in chosen}
        return list((rows | self._autoscaled_sets).values())

    def pool_rows(self, decisions: list[DecisionRow]) -> list[PoolRow]:
        """Returns the rows of all pools or, if objects were picked by name, of those that have these autoscalers."""
        rows = [self._pools.row(parsed) for parsed in self._inventory.visible(self._inventory.pools)]
        if self._name is None:
            return rows
        shown = {(decision.namespace, decision.name) for decision in decisions}
        return [row for row in rows if any((row.namespace, member) in shown for member in row.autoscalers)]

    def demand_rows(self, decisions: list[DecisionRow]) -> list[DemandRow]:
        """Returns the rows of all FleetDemands or, if objects were picked by name, of those that name them."""
        demands = self._inventory.visible(self._inventory.demands)
        if self._name is not None:
            demands = naming_any(demands, {(decision.namespace, decision.name) for decision in decisions})
        return [demand_row(self._inventory, parsed, self._now) for parsed in demands]

    def _claim_of(self, parsed: Parsed[FleetAutoscaler], membership: Membership) -> tuple[Subject, Claim | None] | None:
        is_chosen = id(parsed) in self._chosen
        if is_chosen and self._changes:
            parsed = with_changes(parsed, self._changes)
        if parsed.model is None:
            return None
        overrides = self._overrides if is_chosen else Overrides()
        try:
            snapshot, _ = situation(self._inventory, parsed.model, overrides)
        except CannotAssume:
            return None
        self._assumed.add(snapshot)
        claim = self._scalers.claim(parsed.model, snapshot, membership, overrides.waiting, may_call=is_chosen)
        return subject_of(self._inventory, parsed.model, snapshot), claim

    def _set_row(self, parsed: Parsed[GameServerSet]) -> SetRow:
        target = set_id(parsed)
        acting = self._inventory.acting_on(target)
        if acting and target not in self._autoscaled_sets:
            self._decision_row(acting)  # The name has picked the set alone.
        return self._autoscaled_sets.get(target) or self._set_planner.alone(parsed, self._overrides)

    def _decision_row(self, parsed: Parsed[FleetAutoscaler]) -> DecisionRow:
        inventory = self._inventory
        autoscaler = parsed.model
        if autoscaler is None:
            return self._failed_row(parsed, target_as_written(parsed), parsed.error_text)
        try:
            snapshot, assumed = situation(inventory, autoscaler, self._overrides)
        except CannotAssume as error:
            return self._failed_row(parsed, autoscaler.target, str(error))
        self._assumed.add(snapshot)
        membership = self._pools.membership_of(autoscaler)
        waiting = self._overrides.waiting
        decision, retirement, notes = self._scalers.decide(autoscaler, snapshot, membership, waiting)
        conflict = inventory.conflict(autoscaler)
        in_charge = autoscaler.spec.mode == "Apply" and not (conflict and conflict.yields)
        if not in_charge:
            retirement = RetirePlan()

        row = _row_of(parsed, autoscaler.target, decision)
        row.acts = in_charge and (not decision.error or decision.desired > decision.current)
        row.release = judged_release(inventory, autoscaler)
        row.windows = _windows(autoscaler, self._now)
        row.launches = list(autoscaler_launches(self._scalers, subject_of(inventory, autoscaler, snapshot)))
        row.warnings = [
            *assumed,
            *report_notes(inventory, autoscaler, waiting),
            *launch_warnings(row.launches, "its maximum"),
            *notes,
            *warnings_for(inventory, parsed, self._now, is_reported=waiting is not None),
            *stuck_warnings(snapshot, self._now),
            *node_notes(inventory, snapshot),
            *decision.warnings,
        ]
        self._describe_servers(row, autoscaler, snapshot, retirement)
        if autoscaler.spec.mode == "Advise":
            row.warnings.append("In Advise mode this is reported, and never written to the target.")
        if in_charge and is_managed_by_us(autoscaler.target):  # It gets a row of its own, for our whole plan.
            planned = self._set_planner.autoscaled(snapshot, autoscaler, decision.desired, retirement, assumed)
            self._autoscaled_sets[autoscaler.target] = planned
        return row

    def _describe_servers(
        self, row: DecisionRow, autoscaler: FleetAutoscaler, snapshot: Snapshot, retirement: RetirePlan
    ) -> None:
        """Adds the servers that go or are cordoned at the row's size, and the warnings about them."""
        protected = protected_keys(autoscaler)
        strategy = strategy_for(snapshot, protected, autoscaler.spec.scale_down)
        row.warnings += [finding.message for finding in findings(autoscaler.spec, strategy, self._now)]
        if retirement.delay:
            row.reasons.append(retirement.delay[1])
        describe_cordons(row, retirement)
        if not is_managed_by_us(autoscaler.target):  # Then they are in the target's own row.
            row.warnings += complaints_of(snapshot)
        victims = () if row.error else strategy.removals(row.desired_replicas, self._now)
        describe_removals(row, [*victims, *retirement.remove], snapshot, protected)
        caveat = strategy.order_caveat() if victims and row.remove else None
        if caveat:
            row.warnings.append(f"Which servers go is only approximate, because {caveat}.")

    def _failed_row(self, parsed: Parsed[FleetAutoscaler], target_id: TargetId | None, error: str) -> DecisionRow:
        target = self._inventory.target(target_id) if target_id else None
        replicas = target.replicas if target else 0
        return DecisionRow(
            *parsed.identity,
            target=f"{target_id.kind}/{target_id.name}" if target_id else "",
            current_replicas=replicas,
            desired_replicas=replicas,
            unclamped_replicas=replicas,
            error=error,
        )


def _row_of(parsed: Parsed[FleetAutoscaler], target: TargetId, decision: Decision) -> DecisionRow:
    return DecisionRow(
        *parsed.identity,
        target=f"{target.kind}/{target.name}",
        current_replicas=decision.current,
        desired_replicas=decision.desired,
        unclamped_replicas=decision.unclamped,
        limit=decision.limit,
        limited=bool(decision.limit),
        active=decision.active,
        applied_policy=decision.applied_policy,
        reasons=list(decision.reasons),
        error=decision.error,
        waiting=decision.outlook.waiting if decision.outlook.is_reported else None,
        expected=decision.outlook.expected,
        unit=decision.outlook.unit.name if decision.outlook.unit else None,
    )


def _windows(autoscaler: FleetAutoscaler, now: float) -> list[UpcomingWindow]:
    return [
        UpcomingWindow(node.label, _window_edge(start), _window_edge(end))
        for node, schedule in schedules_in(autoscaler.spec.policy)
        for start, end in upcoming(schedule, now, _WINDOWS_SHOWN)
    ]


def _window_edge(time: float) -> str | None:
    return to_timestamp(time) if 0 <= time <= LAST_TIME else None
