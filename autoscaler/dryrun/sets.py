"""Describes what the controller would do next to one of our sets, and warns about likely mistakes in one."""

from collections.abc import Collection
from dataclasses import replace

from autoscaler.dryrun.assumptions import AssumedTotal, CannotAssume, Overrides, apply_overrides
from autoscaler.dryrun.inputs.inventory import Inventory
from autoscaler.dryrun.nodes import landing_warnings, node_notes, stuck_warnings
from autoscaler.dryrun.releases import first_evidence, planned_release, trial_cautions
from autoscaler.dryrun.removals import complaints_of, describe_cordons, describe_removals, real_names
from autoscaler.dryrun.reports import SetRow
from autoscaler.dryrun.situation import filled_in
from autoscaler.manifests.resources import Parsed
from crds.base import API_VERSION
from crds.fleetautoscaler import FleetAutoscaler, TargetId
from crds.gameserverset import GameServerSet
from policies.model.totals import totals
from policies.retire.memory import RetireMemory
from policies.retire.plan import Demands, RetirePlan, plan_retirement
from policies.rollout.moving import fleet_servers, to_hand_back
from policies.rollout.plan import NAME_TAKEN, SetPlan, plan_set
from policies.scale_down.protection import players_dropped
from policies.scale_down.strategies import strategy_for
from policies.scaler.recommendation import protected_keys
from policies.servers import Key
from policies.snapshot import SetSnapshot, Snapshot, is_set


def set_id(parsed: Parsed[GameServerSet]) -> TargetId:
    return TargetId.our_set(parsed.namespace, parsed.name)


class SetPlanner:
    """Makes the rows of a dry run's sets."""

    def __init__(self, inventory: Inventory, assumed: AssumedTotal, now: float) -> None:
        self._inventory = inventory
        self._assumed = assumed
        self._now = now

    def autoscaled(
        self, snapshot: Snapshot, autoscaler: FleetAutoscaler, size: int, retirement: RetirePlan, notes: list[str]
    ) -> SetRow:
        """Plans for a set at the size that its autoscaler has chosen."""
        resized = _as_set(replace(snapshot, target=snapshot.target.resized(size)))
        protected = protected_keys(autoscaler)
        evidence = first_evidence(resized.target)
        plan = plan_set(resized, self._now, protected=protected, evidence=evidence, autoscaler=autoscaler.spec)
        return self._row(resized, plan, retirement, protected, notes)

    def alone(self, parsed: Parsed[GameServerSet], overrides: Overrides) -> SetRow:
        """Plans for a set at its own size."""
        inventory = self._inventory
        target = inventory.target(set_id(parsed))
        if target is None:
            return SetRow(*parsed.identity, error=parsed.error_text)
        try:
            found, assumed = filled_in(inventory, target)
            found, overridden = apply_overrides(found, overrides, [])
        except CannotAssume as error:
            return SetRow(*parsed.identity, error=str(error))
        snapshot = _as_set(found)
        self._assumed.add(snapshot)
        protected = inventory.protected_on(target.id)
        plan = plan_set(snapshot, self._now, protected=protected, evidence=first_evidence(snapshot.target))
        retirement = plan_retirement(strategy_for(snapshot), Demands(), RetireMemory(), self._now)
        notes = [
            *assumed,
            *overridden,
            *map(str, parsed.warnings),
            *players_dropped((victim.server for victim in plan.victims), target, protected),
            *stuck_warnings(snapshot, self._now),
            *node_notes(inventory, snapshot),
            *landing_warnings(inventory, parsed, target.id),
        ]
        return self._row(snapshot, plan, retirement, protected, notes)

    def _row(
        self, snapshot: SetSnapshot, plan: SetPlan, retirement: RetirePlan, protected: Collection[Key], notes: list[str]
    ) -> SetRow:
        target = snapshot.target
        row = SetRow(
            API_VERSION,
            target.id.kind,
            target.id.namespace,
            target.id.name,
            replicas=target.replicas,
            create=sum(plan.create.values()),
            update=real_names(server for server, _ in plan.update),
            drain=real_names(server for server, _ in plan.drain),
            undrain=sorted(server.name for server in plan.undrain),
            overflow=real_names(plan.overflow),
            status=totals(snapshot),
            release=planned_release(self._inventory, target, plan.release),
            warnings=list(notes),
        )
        if target.name_taken:
            row.warnings.append(NAME_TAKEN)
        row.warnings += complaints_of(snapshot)
        describe_removals(row, [*retirement.remove, *plan.remove], snapshot, protected)
        describe_cordons(row, retirement)
        _describe_move(row, snapshot, self._inventory)
        return row


def _as_set(snapshot: Snapshot) -> SetSnapshot:
    assert is_set(snapshot)
    return snapshot


def _describe_move(row: SetRow, snapshot: SetSnapshot, inventory: Inventory) -> None:
    """Puts a move in place of the row's plan, if the set would move servers before anything else."""
    target = snapshot.target
    fleet_id = target.named_fleet
    if fleet_id is None:
        return
    fleet = inventory.target(fleet_id)
    theirs = fleet_servers(inventory.server_index.members(fleet_id).live())
    has_nothing = not (fleet or snapshot.members.size)
    if target.spec.adopt_from and (theirs or (fleet and fleet.replicas)):
        row.adopt = [server.name for server in theirs]
        note = f"It takes over the servers of Fleet {fleet_id.name}, and scales that to 0."
        acting = inventory.acting_on(fleet_id)
        if fleet and acting:
            note += f" It waits until the autoscaler {acting.name} no longer sizes that Fleet."
    elif target.adopting and has_nothing and inventory.target(TargetId.fleet(row.namespace, row.name)):
        note = f"There is no Fleet {fleet_id.name}, but there is a Fleet {row.name}."
        note += " It waits until adoptFrom is corrected."
    elif target.spec.hand_back_to and fleet:
        row.hand_back = real_names(to_hand_back(snapshot))
        note = f"It gives Fleet {fleet_id.name} its servers in use, and removes the rest once the Fleet's are Ready."
    else:
        if not fleet and (target.spec.hand_back_to or target.adopting):
            row.warnings.append(f"The input has no Fleet {fleet_id.name}, so no server changes owner.")
        return
    row.create = 0
    row.remove = []
    row.removals = []
    row.drain = []
    row.freed_nodes = []
    row.warnings.append(note)


def set_warnings(inventory: Inventory, parsed: Parsed[GameServerSet]) -> list[str]:
    """Returns the warnings about a set that `validate` shows."""
    warnings = [str(warning) for warning in parsed.warnings]
    has_pods = parsed.model is not None and parsed.model.spec.server_kind == "Pod"
    fleet = parsed.typed.spec.fleet if parsed.typed else ""
    has_namesake = TargetId.fleet(parsed.namespace, parsed.name) in inventory.targets
    # A set may share its name with the Fleet that it exchanges servers with.
    if has_namesake and not has_pods and fleet != parsed.name:
        warnings.append(NAME_TAKEN)
    if parsed.model:
        warnings += [str(parsed.document.problem(*caution)) for caution in trial_cautions(parsed.model)]
    warnings += _shared_fleet_warnings(inventory, parsed)
    warnings += landing_warnings(inventory, parsed, set_id(parsed))
    return warnings


def _shared_fleet_warnings(inventory: Inventory, parsed: Parsed[GameServerSet]) -> list[str]:
    """Warns if other sets name the Fleet that this one adopts from or hands back to."""
    if parsed.typed is None or not parsed.typed.spec.fleet:
        return []
    spec = parsed.typed.spec
    neighbours = (
        other for other in inventory.sets if other.namespace == parsed.namespace and other.name != parsed.name
    )
    rivals = [other.name for other in neighbours if other.typed and other.typed.spec.fleet == spec.fleet]
    if not rivals:
        return []
    field = "adoptFrom" if spec.adopt_from else "handBackTo"
    message = (
        f"{spec.fleet} is also named by the set {', '.join(rivals[:5])}, so they would compete for the Fleet's size "
        "and its servers; name it in one set only"
    )
    return [str(parsed.document.problem(("spec", field, "fleet"), message))]
