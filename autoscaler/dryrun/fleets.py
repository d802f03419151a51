"""Makes the assumptions that are about a Fleet: that there is one, and which of its revisions is the current one."""

from dataclasses import replace

from autoscaler.dryrun.assumptions import CannotAssume, Overrides, apply_overrides
from autoscaler.dryrun.inputs.inventory import Inventory
from crds.fleetautoscaler import TargetId
from policies.census import Members
from policies.servers import Key, Server, Usage
from policies.snapshot import Snapshot
from policies.targets import FleetTarget
from policies.wording import counted


def supposed_fleet(
    inventory: Inventory, target: TargetId, overrides: Overrides, keys: list[Key]
) -> tuple[Snapshot, list[str]]:
    """Returns a snapshot of a Fleet in place of a missing target, and notes that say so. Raises CannotAssume.

    `keys` are the counters and lists that the policy reads.
    """
    missing = f"{target} is not in the {'cluster' if inventory.live else 'input'}"
    is_fleet = target == TargetId.fleet(target.namespace, target.name)
    servers = inventory.server_index.members(target).live() if is_fleet and not inventory.live else []
    if servers:
        capacities = {key: Usage(0, usage.capacity) for server in servers for key, usage in server.usage.items()}
        fleet = FleetTarget(target, len(servers), capacities)
        snapshot, notes = apply_overrides(inventory.snapshot(fleet), overrides, keys)
        return snapshot, [f"Assumed a Packed Fleet of its {counted(len(servers), 'server')}, as {missing}.", *notes]

    hint = inventory.namesakes(target)
    if overrides.allocated is None and not overrides.counts:
        raise CannotAssume(f"{missing}; {hint or 'add it, or suppose one with --allocated N'}")
    for key in keys:
        if key.name not in overrides.capacities:
            raise CannotAssume(
                f"{missing}, so one server's capacity in the {key} is unknown; add the Fleet, or give it with "
                f"--capacity {key.name}=N"
            )
    empty = FleetTarget(target, 0, dict.fromkeys(keys, Usage(0, 0)))
    snapshot, notes = apply_overrides(Snapshot(empty, Members()), overrides, keys)
    snapshot = replace(snapshot, target=snapshot.target.resized(snapshot.members.size))
    note = f"Assumed a Fleet with no idle servers, as {missing}"
    note += f"; {hint}" if hint else "."
    return snapshot, [note, *notes]


def with_guessed_revision(snapshot: Snapshot) -> tuple[Snapshot, list[str]]:
    """Returns a Fleet's snapshot with the likeliest of its servers' revisions as the current one, and a note."""
    fleet = snapshot.target
    if not isinstance(fleet, FleetTarget) or fleet.active_set or len(snapshot.members.revisions.keys() - {""}) < 2:
        return snapshot, []

    def likelihood(server: Server) -> tuple[bool, float, bool]:
        has_template_labels = fleet.template_labels.items() <= server.labels.items()
        return has_template_labels, server.created, not server.pinned

    revision = max((server for server in snapshot.members.live() if server.revision), key=likelihood).revision
    note = f"Assumed that {revision} is the current revision, as the Fleet's GameServerSets are not at hand."
    return replace(snapshot, target=replace(fleet, active_set=revision)), [note]
