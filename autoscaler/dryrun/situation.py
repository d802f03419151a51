"""Finds an autoscaler's target in the inventory, and makes a snapshot of it from whatever there is."""

from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from autoscaler.dryrun.assumptions import CannotAssume, Overrides, apply_overrides, from_status, like_the_template
from autoscaler.dryrun.fleets import supposed_fleet, with_guessed_revision
from autoscaler.dryrun.inputs.inventory import Inventory
from autoscaler.manifests.resources import Parsed
from autoscaler.platforms.registry import platform_of, servers_of, unsupported
from crds.external.fleet import FleetStatus
from crds.fleetautoscaler import FleetAutoscaler
from policies.census import Members
from policies.handoff.in_use import with_use
from policies.rules.evaluation import keys_named
from policies.snapshot import Snapshot, Target
from policies.wording import counted


def situation(inventory: Inventory, autoscaler: FleetAutoscaler, overrides: Overrides) -> tuple[Snapshot, list[str]]:
    """Returns a snapshot of the autoscaler's target, and notes on what was assumed for it. Raises CannotAssume."""
    if why := unsupported(autoscaler.target):
        raise CannotAssume(why)
    spec = autoscaler.spec
    parsed = inventory.targets.get(autoscaler.target)
    target = inventory.target(autoscaler.target)
    keys = keys_named(spec.policy, target.template if target else {})
    if parsed is None:
        return supposed_fleet(inventory, autoscaler.target, overrides, keys)
    if target is None:
        raise CannotAssume(f"{autoscaler.target} is not valid: {parsed.error_text}")
    snapshot, notes = filled_in(inventory, target, autoscaler)
    if spec.in_use:  # The inventory has not seen one that --set brings.
        members = Members(with_use(server, [spec.in_use]) for server in snapshot.members.live())
        members.dying = snapshot.members.dying
        snapshot = replace(snapshot, members=members)
    if spec.retire and spec.retire.old_revisions:
        snapshot, guessed = with_guessed_revision(snapshot)
        notes += guessed
    snapshot, overridden = apply_overrides(snapshot, overrides, keys)
    return snapshot, notes + overridden


def filled_in(
    inventory: Inventory, target: Target, autoscaler: FleetAutoscaler | None = None
) -> tuple[Snapshot, list[str]]:
    """Returns a snapshot of the target, with assumed servers if the input has none, and notes that say so."""
    snapshot = inventory.snapshot(target, autoscaler)
    if inventory.live:
        return snapshot, []
    platform = platform_of(target.id)
    # Any other status can't say how many are in use. A hand-off checks it against the servers.
    status = _status(inventory.targets[target.id]) if platform.status_shows_use else None
    if target.id in inventory.targets_with_servers:
        return snapshot, _disagreement(snapshot, status)
    if status:
        members, note = from_status(target, status)
        return replace(snapshot, members=members), [note] if members.size else []
    if platform.is_managed_by_us:  # What matters about its manifest is what applying it creates.
        return snapshot, ["Assumed no servers, as the input has neither the set's status nor its GameServers."]

    kind = target.id.kind
    servers = f"{servers_of(target).kind}s"
    if platform.status_shows_use:
        why = f"the {kind} has no status and the input has none of its {servers}"
    elif target.replicas:
        why = f"the input has none of the {kind}'s {servers}"
    else:
        return snapshot, []
    note = f"Assumed {counted(target.replicas, 'Ready server')} like the template, as {why}."
    return replace(snapshot, members=like_the_template(target)), [note]


def _status(parsed: Parsed[Any]) -> FleetStatus | None:
    """Reads a target's status as a Fleet's, or returns None if it is not one. Our set's status has the same fields."""
    status = parsed.document.body.get("status")
    if isinstance(status, dict) and status.keys() == {"conditions"}:  # The CRD's default: no controller has seen it.
        return None
    try:
        return FleetStatus.model_validate(status)
    except ValidationError:
        return None


def _disagreement(snapshot: Snapshot, status: FleetStatus | None) -> list[str]:
    if status is None or status.replicas == snapshot.members.size:
        return []
    kind = snapshot.target.id.kind
    return [
        f"Counted the {counted(snapshot.members.size, 'live server')} in the input, although the "
        f"{kind}'s status says {status.replicas}. If the input leaves some out, this answer is wrong."
    ]
