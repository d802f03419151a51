"""Finds an autoscaler's target in the inventory, and makes a snapshot of it from whatever there is."""

from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from autoscaler.dryrun.assumptions import CannotAssume, Overrides, apply_overrides, from_manifest, from_status
from autoscaler.dryrun.cordons import with_guessed_revision
from autoscaler.dryrun.inputs.inventory import Inventory
from autoscaler.manifests.resources import Parsed
from autoscaler.platforms.registry import servers_of, unsupported
from crds.external.fleet import FleetStatus
from crds.fleetautoscaler import FleetAutoscaler, TargetId
from policies.census import Members
from policies.handoff.in_use import with_use
from policies.rules.evaluation import keys_named
from policies.servers import Key, Usage
from policies.snapshot import Snapshot, Target, is_set, is_workload
from policies.targets import FleetTarget
from policies.wording import counted


def situation(inventory: Inventory, autoscaler: FleetAutoscaler, overrides: Overrides) -> tuple[Snapshot, list[str]]:
    """Returns a snapshot of the autoscaler's target, and notes on what was assumed for it. Raises CannotAssume."""
    if why := unsupported(autoscaler.target):
        raise CannotAssume(why)
    parsed, target = inventory.targets.get(autoscaler.target), inventory.target(autoscaler.target)
    keys = keys_named(autoscaler.spec.policy, target.template if target else {})
    if parsed is None:
        return _without_a_fleet(inventory, autoscaler.target, overrides, keys)
    if target is None:
        raise CannotAssume(f"{autoscaler.target} is not valid: {'; '.join(map(str, parsed.errors))}")
    snapshot, notes = filled_in(inventory, target, autoscaler)
    if sign := autoscaler.spec.in_use:  # The inventory has not seen one that --set brings.
        members = Members(with_use(each, [sign]) for each in snapshot.members.live())
        members.dying = snapshot.members.dying
        snapshot = replace(snapshot, members=members)
    if autoscaler.spec.retire and autoscaler.spec.retire.old_revisions:
        snapshot, guessed = with_guessed_revision(snapshot)
        notes += guessed
    snapshot, overridden = apply_overrides(snapshot, overrides, keys)
    return snapshot, notes + overridden


def _status(parsed: Parsed[Any]) -> FleetStatus | None:
    """Reads a target's status as a Fleet's, or returns None if it is not one. Our set's status has the same fields."""
    status = parsed.document.body.get("status")
    if isinstance(status, dict) and status.keys() == {"conditions"}:  # The CRD's default: no controller has seen it.
        return None
    try:
        return FleetStatus.model_validate(status)
    except ValidationError:
        return None


def filled_in(
    inventory: Inventory, target: Target, autoscaler: FleetAutoscaler | None = None
) -> tuple[Snapshot, list[str]]:
    """Returns a snapshot of the target, with assumed servers if the input has none, and notes that say so."""
    snapshot, status = inventory.snapshot(target, autoscaler), _status(inventory.targets[target.id])
    if inventory.live:
        return snapshot, []
    if is_workload(snapshot):  # Its status can't say how many are in use. A hand-off checks it against the servers.
        if target.id in inventory.targets_with_servers or not target.replicas:
            return snapshot, []
        return replace(snapshot, members=from_manifest(target)[0]), [
            f"Assumed {counted(target.replicas, 'Ready server')} like the template, as the input has none of the "
            f"{target.id.kind}'s {servers_of(target).kind}s."
        ]
    if target.id not in inventory.targets_with_servers:
        if is_set(snapshot) and not status:  # What matters about a set's manifest is what applying it creates.
            return snapshot, ["Assumed no servers, as the input has neither the set's status nor its GameServers."]
        members, note = from_status(target, status) if status else from_manifest(target)
        return replace(snapshot, members=members), [note] if members.size or not status else []
    if status and status.replicas != snapshot.members.size:
        return snapshot, [
            f"Counted the {counted(snapshot.members.size, 'live server')} in the input, although the "
            f"{target.id.kind}'s status says {status.replicas}. If the input leaves some out, this answer is wrong."
        ]
    return snapshot, []


def _without_a_fleet(
    inventory: Inventory, target: TargetId, overrides: Overrides, keys: list[Key]
) -> tuple[Snapshot, list[str]]:
    missing = f"{target} is not in the {'cluster' if inventory.live else 'input'}"
    namesakes = inventory.namesakes(target)
    is_fleet = target == TargetId.fleet(target.namespace, target.name)
    if is_fleet and not inventory.live and (servers := inventory.server_index.members(target).live()):
        capacities = {key: Usage(0, usage.capacity) for each in servers for key, usage in each.usage.items()}
        fleet = FleetTarget(target, len(servers), capacities)
        snapshot, notes = apply_overrides(inventory.snapshot(fleet), overrides, keys)
        return snapshot, [f"Assumed a Packed Fleet of its {counted(len(servers), 'server')}, as {missing}.", *notes]
    if overrides.allocated is None and not overrides.counts:
        raise CannotAssume(f"{missing}; {namesakes or 'add it, or suppose one with --allocated N'}")
    for key in keys:
        if key.name not in overrides.capacities:
            raise CannotAssume(
                f"{missing}, so one server's capacity in the {key} is unknown; add the Fleet, or give it with "
                f"--capacity {key.name}=N"
            )
    empty = Snapshot(Target(target, 0, dict.fromkeys(keys, Usage(0, 0))), Members())
    snapshot, notes = apply_overrides(empty, overrides, keys)
    note = f"Assumed a Fleet with no idle servers, as {missing}" + (f"; {namesakes}" if namesakes else ".")
    return replace(snapshot, target=replace(snapshot.target, replicas=snapshot.members.size)), [note, *notes]
