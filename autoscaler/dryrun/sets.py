"""Describes what a set with `adoptFrom` or `handBackTo` would do first."""

from autoscaler.dryrun.assumptions import is_assumed
from autoscaler.dryrun.inputs.inventory import Inventory
from autoscaler.dryrun.reports import SetRow
from crds.fleetautoscaler import TargetId
from policies.rollout.moving import fleet_servers, to_hand_back
from policies.snapshot import SetSnapshot


def describe_move(row: SetRow, snapshot: SetSnapshot, inventory: Inventory) -> SetRow:
    """Returns the row with the move in place of its plan, if the set would move servers before anything else."""
    spec, fleet_id = snapshot.target.spec, TargetId.fleet(row.namespace, snapshot.target.spec.fleet)
    fleet = inventory.target(fleet_id) if spec.fleet else None
    namesake = TargetId.fleet(row.namespace, row.name)
    theirs = fleet_servers(inventory.server_index.members(fleet_id).live())
    if spec.adopt_from and (theirs or (fleet and fleet.replicas)):
        row.adopt = [each.name for each in theirs]
        note = f"It takes over the servers of Fleet {spec.fleet}, and scales that to 0."
        if fleet and (acting := inventory.acting_on(fleet_id)):
            note += f" It waits until the autoscaler {acting.name} no longer sizes that Fleet."
    elif snapshot.target.adopting and not (fleet or snapshot.members.size) and inventory.target(namesake):
        note = (
            f"There is no Fleet {spec.fleet}, but there is a Fleet {row.name}. It waits until adoptFrom is corrected."
        )
    elif spec.hand_back_to and fleet:
        row.hand_back = [each.name for each in to_hand_back(snapshot) if not is_assumed(each)]
        note = f"It gives Fleet {spec.fleet} its servers in use, and removes the rest once the Fleet's are Ready."
    else:
        missing = spec.hand_back_to or (snapshot.target.adopting and not fleet)
        row.warnings += [f"The input has no Fleet {spec.fleet}, so no server changes owner."] * bool(missing)
        return row
    row.create, row.remove, row.removals, row.drain, row.freed_nodes = 0, [], [], [], []
    row.warnings.append(note)
    return row
