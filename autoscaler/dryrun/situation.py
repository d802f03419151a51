"""Finds an autoscaler's target in the inventory, and makes a snapshot of it from whatever there is."""

from dataclasses import replace

from autoscaler.dryrun.assumptions import CannotAssume, Supposition, from_manifest, from_status, suppose
from autoscaler.dryrun.inventory import Inventory
from autoscaler.platforms.agones import read_fleet, unsupported
from crds.fleet import Fleet
from crds.fleetautoscaler import FleetAutoscaler, TargetId
from policies.census import Members
from policies.evaluation import keys_named
from policies.servers import Key, Usage
from policies.snapshot import Snapshot, Target
from policies.wording import counted


def observed(inventory: Inventory, target: Target) -> Snapshot:
    census = inventory.census
    return Snapshot(target, census.members(target.id), census.nodes, inventory.sees_all_namespaces)


def situation(
    inventory: Inventory, autoscaler: FleetAutoscaler, supposition: Supposition
) -> tuple[Snapshot, list[str]]:
    """The snapshot, and what was assumed for it. Raises CannotAssume."""
    if why := unsupported(autoscaler.target):
        raise CannotAssume(why)
    keys = keys_named(autoscaler.spec.policy)
    fleet = inventory.fleets.get(autoscaler.target)
    if fleet is None:
        return _without_a_fleet(inventory, autoscaler.target, supposition, keys)
    if fleet.model is None:
        raise CannotAssume(f"{autoscaler.target} is not valid: {'; '.join(map(str, fleet.errors))}")
    snapshot, notes = _of_fleet(inventory, fleet.model)
    snapshot, supposed = suppose(snapshot, supposition, keys)
    return snapshot, notes + supposed


def _of_fleet(inventory: Inventory, fleet: Fleet) -> tuple[Snapshot, list[str]]:
    target, status = read_fleet(fleet), fleet.status
    if inventory.live:
        return observed(inventory, target), []
    if target.id not in inventory.targets_with_servers:
        snapshot, note = from_status(target, status) if status else from_manifest(target)
        return snapshot, [note] if snapshot.members.size or not status else []
    snapshot = observed(inventory, target)
    if status and status.replicas != snapshot.members.size:
        return snapshot, [
            f"Counted the {counted(snapshot.members.size, 'live server')} in the input, although the Fleet's "
            f"status says {status.replicas}. If the input leaves some out, this answer is wrong."
        ]
    return snapshot, []


def _without_a_fleet(
    inventory: Inventory, target: TargetId, supposition: Supposition, keys: list[Key]
) -> tuple[Snapshot, list[str]]:
    missing = f"{target} is not in the {'cluster' if inventory.live else 'input'}"
    namesakes = inventory.namesakes(target)
    if supposition.allocated is None and not supposition.counts:
        raise CannotAssume(f"{missing}; {namesakes or 'add it, or suppose one with --allocated N'}")
    for key in keys:
        if key.name not in supposition.capacities:
            raise CannotAssume(
                f"{missing}, so one server's capacity in the {key} is unknown; add the Fleet, or give it with "
                f"--capacity {key.name}=N"
            )
    empty = Snapshot(Target(target, 0, dict.fromkeys(keys, Usage(0, 0))), Members())
    snapshot, notes = suppose(empty, supposition, keys)
    note = f"Assumed a Fleet with no idle servers, as {missing}" + (f"; {namesakes}" if namesakes else ".")
    return replace(snapshot, target=replace(snapshot.target, replicas=snapshot.members.size)), [note, *notes]
