"""Reports what each autoscaler would do on its next tick, and why."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

import msgspec

from autoscaler.dryrun.answers import Assumed, assumed_replies, check_answers
from autoscaler.dryrun.assumptions import AssumedTotal, CannotAssume, Overrides, apply_overrides
from autoscaler.dryrun.changes import with_changes
from autoscaler.dryrun.cordons import describe_cordons
from autoscaler.dryrun.inputs.inventory import InputError, Inventory
from autoscaler.dryrun.moves import describe_move
from autoscaler.dryrun.nodes import node_notes
from autoscaler.dryrun.other_times import note_other_time
from autoscaler.dryrun.pools import DryPools
from autoscaler.dryrun.removals import complaints_of, describe_removals, set_row
from autoscaler.dryrun.reports import DecisionRow, SetRow, UpcomingWindow, WhatIfReport
from autoscaler.dryrun.situation import filled_in, situation
from autoscaler.dryrun.stuck import stuck_warnings
from autoscaler.dryrun.validate import set_landing_warnings, warnings_for
from autoscaler.manifests.resources import Parsed
from crds.conditions import LAST_TIME, to_timestamp
from crds.fields.policy import Node
from crds.fleetautoscaler import FleetAutoscaler, TargetId
from crds.gameserverset import GameServerSet
from policies.decision import Decision
from policies.pools.members import Claim
from policies.pools.pool import Membership
from policies.retire.findings import findings
from policies.retire.memory import RetireMemory
from policies.retire.plan import Demands, RetirePlan, plan_retirement
from policies.rollout.plan import plan_set
from policies.rules.evaluation import schedules_in
from policies.rules.replies import Question, Replies
from policies.rules.schedule import upcoming
from policies.scale_down.protection import players_dropped
from policies.scale_down.strategies import strategy_for
from policies.scaler import events
from policies.scaler.machine import Scaler
from policies.scaler.recommendation import protected_keys
from policies.snapshot import Snapshot, is_set

_WINDOWS_SHOWN = 3


def what_if(
    inventory: Inventory,
    name: str | None = None,
    *,
    changes: Mapping[str, object] | None = None,
    allocated: int | None = None,
    counts: Mapping[str, int] | None = None,
    capacities: Mapping[str, int] | None = None,
    at: datetime | None = None,
    answers: Mapping[str, Assumed] | None = None,
    call: bool = False,
    allowed_hosts: Sequence[str] = (),
) -> WhatIfReport:
    """Decides for every autoscaler and plans for every set, or only for those called `name`.

    `changes` maps paths in the spec to new values. These are assumed of the target: `allocated` servers,
    `counts` in total on those servers, and `capacities` for each server. `at` is the time, by default now.

    `answers` stand in for callouts, by the id of their entry or "*" for all. Only with `call` are the others made,
    and then only to `allowed_hosts`, if there are any.
    """
    overrides = Overrides(allocated, counts or {}, capacities or {})
    if min(allocated or 0, 0, *overrides.counts.values(), *overrides.capacities.values()) < 0:
        raise InputError("allocated servers, counts and capacities can't be negative")
    dry_run = _DryRun(inventory, overrides, (at or datetime.now(UTC)).timestamp(), answers or {}, call, allowed_hosts)
    chosen: list[Parsed[Any]] = inventory.select(
        [*inventory.autoscalers, *inventory.sets], name, "FleetAutoscaler or set"
    )
    dry_run.seat_autoscalers(chosen, changes or {})
    if answers:
        variants = (*inventory.autoscalers, *(with_changes(each, changes or {}) for each in inventory.autoscalers))
        check_answers(answers, [each.model.spec.policy for each in variants if each.model])
    rows = []
    for parsed in (each for each in chosen if each.kind == "FleetAutoscaler"):
        row = dry_run.decision(parsed)
        if changes:
            before, row = row, dry_run.decision(with_changes(parsed, changes))
            row.before = before
        rows.append(row)
    sets = dry_run.set_rows([each for each in chosen if each.kind == "GameServerSet"])
    targets = inventory.select([*inventory.manifests.fleets, *inventory.workloads], None, "") if name is None else []
    report = WhatIfReport(rows, sets, [*inventory.problems, *(error for each in targets for error in each.errors)])
    pools = map(dry_run.pools.row, inventory.select(inventory.pools, None, ""))
    shown = {(each.namespace, each.name) for each in rows}
    report.pools = [
        row for row in pools if name is None or any((row.namespace, each) in shown for each in row.autoscalers)
    ]
    if at:
        note_other_time(report, at.timestamp(), datetime.now(UTC).timestamp(), live=inventory.live)
    return report


@dataclass
class _DryRun:
    _inventory: Inventory
    _overrides: Overrides
    _now: float
    _answers: Mapping[str, Assumed]
    _call: bool
    _allowed_hosts: Sequence[str]
    _autoscaled_sets: dict[TargetId, SetRow] = field(default_factory=dict)
    _assumed: AssumedTotal = field(default_factory=AssumedTotal)
    # By autoscaler and spec. One in a pool is stepped twice, and its callouts are asked once.
    _called: dict[tuple[str, ...], Replies] = field(default_factory=dict)
    pools: DryPools = field(init=False)

    def seat_autoscalers(self, chosen: Sequence[Parsed[Any]], changes: Mapping[str, object]) -> None:
        """The assumptions and the changes are of the chosen autoscalers alone."""
        chosen_ids = set(map(id, chosen))

        def ask(parsed: Parsed[FleetAutoscaler], seat: Membership) -> tuple[Snapshot, Claim | None] | None:
            is_chosen = id(parsed) in chosen_ids
            if not (model := (with_changes(parsed, changes) if is_chosen and changes else parsed).model):
                return None
            try:
                snapshot, _ = situation(self._inventory, model, self._overrides if is_chosen else Overrides())
            except CannotAssume:
                return None
            scaler, _ = self._scaler(model, snapshot, seat, call=self._call and is_chosen)
            scaler.step(snapshot, self._now)
            return snapshot, scaler.claim

        self.pools = DryPools(self._inventory, ask, self._now)

    def _scaler(
        self, autoscaler: FleetAutoscaler, snapshot: Snapshot, seat: Membership | None, *, call: bool
    ) -> tuple[Scaler, list[str]]:
        """Returns a new Scaler that has its replies, as in a controller that has just started."""
        self._assumed.add(snapshot)
        replies, notes = assumed_replies(autoscaler.spec.policy, self._answers)
        scaler, now = Scaler(autoscaler, self._now), self._now
        scaler.observe(events.PoolChanged(seat))
        if call and scaler.unanswered(snapshot, now, replies):
            from autoscaler.dryrun.calls import call_out

            def unanswered(so_far: Replies) -> Sequence[Node]:
                return scaler.unanswered(snapshot, now, {**so_far, **replies})

            metadata = autoscaler.metadata
            key = autoscaler.api_version, metadata.namespace, metadata.name, autoscaler.spec.model_dump_json()
            if key not in self._called:
                self._called[key] = call_out(self._inventory, snapshot, unanswered, self._allowed_hosts)
            replies = {**self._called[key], **replies}
        if scaler.calls_out:
            scaler.observe(events.Replied(now, replies, Question.about(snapshot)))
        return scaler, notes

    def _decide(self, autoscaler: FleetAutoscaler, snapshot: Snapshot) -> tuple[Decision, RetirePlan, list[str]]:
        key, now = (autoscaler.metadata.namespace, autoscaler.metadata.name), self._now
        seat = None if autoscaler.is_agones_kind else self.pools.seats.get(key)
        scaler, notes = self._scaler(autoscaler, snapshot, seat, call=self._call)
        if seat is None and (pool := autoscaler.pool_in_status):
            notes.append(
                f"Its status puts it in the FleetPool {pool}. None that was read selects it, so none limits it."
            )
        decision = scaler.step(snapshot, now).decision
        assert decision is not None
        for node in decision.unanswered:
            flag = f"--answer {node.name}=N" if node.name else "--answer N"
            notes.append(f"The answer of {node.label} is missing: assume one with {flag}, or ask it with --call.")
        notes += [fault for fault in decision.faults if not (decision.unanswered or decision.error)]
        return decision, scaler.retirement(snapshot, now, tick=True), notes

    def decision(self, parsed: Parsed[FleetAutoscaler]) -> DecisionRow:
        inventory, autoscaler = self._inventory, parsed.model
        row = DecisionRow(parsed.api_version, parsed.kind, parsed.namespace, parsed.name)
        if autoscaler is None:
            return _failed(row, inventory, _target_as_written(parsed), "; ".join(map(str, parsed.errors)))
        try:
            snapshot, assumed = situation(inventory, autoscaler, self._overrides)
        except CannotAssume as error:
            return _failed(row, inventory, autoscaler.target, str(error))
        decision, retirement, notes = self._decide(autoscaler, snapshot)
        conflict = inventory.conflict(autoscaler)
        in_charge = autoscaler.spec.mode == "Apply" and not (conflict and conflict.yields)
        row.acts = in_charge and (not decision.error or decision.desired > decision.current)
        retirement = retirement if in_charge else RetirePlan()
        row.warnings = [*assumed, *notes, *warnings_for(inventory, parsed, self._now)]
        row.warnings += stuck_warnings(snapshot, self._now)
        row.warnings += node_notes(inventory, snapshot)
        row.windows = _windows(autoscaler, self._now)
        _describe(row, decision, snapshot)
        protected = protected_keys(autoscaler)
        strategy = strategy_for(snapshot, protected, autoscaler.spec.scale_down)
        row.warnings += [each.message for each in findings(autoscaler.spec, strategy, self._now)]
        row.reasons += [retirement.holdup[1]] if retirement.holdup else []
        describe_cordons(row, retirement)
        if is_set(snapshot):  # It gets a row of its own, for the whole plan at the new size.
            resized = replace(snapshot, target=replace(snapshot.target, replicas=decision.desired))
            if in_charge:
                plan = plan_set(resized, self._now, protected=protected, autoscaler=autoscaler.spec)
                planned = set_row(resized, plan, retirement, protected, assumed)
                self._autoscaled_sets[autoscaler.target] = describe_move(planned, resized, inventory)
        else:
            row.warnings += complaints_of(snapshot)
        victims = () if decision.error else strategy.removals(decision.desired, self._now)
        describe_removals(row, [*victims, *retirement.remove], snapshot, protected)
        if victims and row.remove and (caveat := strategy.order_caveat()):
            row.warnings.append(f"Which servers go is only approximate, because {caveat}.")
        if autoscaler.spec.mode == "Advise":
            row.warnings.append("In Advise mode this is reported, and never written to the target.")
        return row

    def set_rows(self, sets: list[Parsed[GameServerSet]]) -> list[SetRow]:
        """Returns the rows of `sets`, and of any set whose autoscaler has been asked."""
        rows = {}
        for parsed in sets:
            target_id = TargetId.our_set(parsed.namespace, parsed.name)
            if target_id not in self._autoscaled_sets and (acting := self._inventory.acting_on(target_id)):
                self.decision(acting)  # NAME picked the set alone.
            rows[target_id] = self._autoscaled_sets.get(target_id) or self._set_alone(target_id, parsed)
        return list((rows | self._autoscaled_sets).values())

    def _set_alone(self, target_id: TargetId, parsed: Parsed[GameServerSet]) -> SetRow:
        failed = SetRow(parsed.api_version, parsed.kind, parsed.namespace, parsed.name)
        target = self._inventory.target(target_id)
        if target is None:
            return msgspec.structs.replace(failed, error="; ".join(map(str, parsed.errors)))
        try:
            snapshot, assumed = filled_in(self._inventory, target)
            snapshot, overridden = apply_overrides(snapshot, self._overrides, [])
        except CannotAssume as error:
            return msgspec.structs.replace(failed, error=str(error))
        assert is_set(snapshot)
        self._assumed.add(snapshot)
        protected = self._inventory.protected_on(target_id)
        plan = plan_set(snapshot, self._now, protected=protected)
        dropped = players_dropped((each.server for each in plan.victims), target, protected)
        retirement = plan_retirement(strategy_for(snapshot), Demands(), RetireMemory(), self._now)
        notes = [*assumed, *overridden, *map(str, parsed.warnings), *dropped, *stuck_warnings(snapshot, self._now)]
        notes += node_notes(self._inventory, snapshot)
        notes += set_landing_warnings(self._inventory, parsed)
        return describe_move(set_row(snapshot, plan, retirement, protected, notes), snapshot, self._inventory)


def _describe(row: DecisionRow, decision: Decision, snapshot: Snapshot) -> None:
    row.target = f"{snapshot.target.id.kind}/{snapshot.target.id.name}"
    row.current_replicas, row.desired_replicas = decision.current, decision.desired
    row.unclamped_replicas, row.limit, row.limited = decision.unclamped, decision.limit, bool(decision.limit)
    row.applied_policy, row.reasons, row.error = decision.applied_policy, list(decision.reasons), decision.error
    row.active = decision.active
    row.warnings += decision.warnings


def _windows(autoscaler: FleetAutoscaler, now: float) -> list[UpcomingWindow]:
    return [
        UpcomingWindow(node.label, *(to_timestamp(edge) if 0 <= edge <= LAST_TIME else None for edge in window))
        for node, schedule in schedules_in(autoscaler.spec.policy)
        for window in upcoming(schedule, now, _WINDOWS_SHOWN)
    ]


def _target_as_written(parsed: Parsed[FleetAutoscaler]) -> TargetId | None:
    spec = parsed.document.body.get("spec")
    name = spec.get("fleetName") if isinstance(spec, dict) else None
    return TargetId.fleet(parsed.namespace, name) if isinstance(name, str) else None


def _failed(row: DecisionRow, inventory: Inventory, target: TargetId | None, error: str) -> DecisionRow:
    found = inventory.target(target) if target else None
    replicas = found.replicas if found else 0
    row.current_replicas = row.desired_replicas = row.unclamped_replicas = replicas
    row.target = f"{target.kind}/{target.name}" if target else ""
    row.error = error
    return row
