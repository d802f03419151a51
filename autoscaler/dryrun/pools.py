"""Sets up the FleetPools of a dry run, and describes them."""

from collections.abc import Callable, Collection, Iterator

from autoscaler.dryrun.inputs.inventory import Inventory
from autoscaler.dryrun.reports import PoolRow
from autoscaler.manifests.resources import Parsed
from autoscaler.platforms.placement import placement_in_template
from crds.fleetautoscaler import FleetAutoscaler, TargetId
from crds.fleetpool import FleetPool
from policies.pools.members import Candidate, Claim, Member, Seated, seat_autoscalers
from policies.pools.moves import MoveState, fleet_in_move, stage_of, unsteered_size
from policies.pools.placement import Repulsion, explain_obstacles
from policies.pools.pool import Membership, Pool
from policies.pools.repack import layout_of, plan_move
from policies.snapshot import Snapshot
from policies.wording import counted, listed

# Returns an autoscaler's snapshot and what it asks of this seat, or None if it has no snapshot.
Ask = Callable[[Parsed[FleetAutoscaler], Membership], tuple[Snapshot, Claim | None] | None]


def _ours(inventory: Inventory, namespace: str) -> dict[str, Parsed[FleetAutoscaler]]:
    found = (each for each in inventory.autoscalers if each.namespace == namespace and each.shape)
    return {each.name: each for each in found if each.shape and not each.shape.is_agones_kind}


def seated_in(inventory: Inventory, pool: FleetPool) -> Seated:
    namespace = pool.metadata.namespace
    candidates = [
        Candidate(name, each.shape.target, each.shape.metadata.labels, inventory.acting_on(each.shape.target) is each)
        for name, each in _ours(inventory, namespace).items()
        if each.shape
    ]
    pools = [each.model for each in inventory.pools if each.model and each.namespace == namespace]
    return seat_autoscalers(pools, candidates)[pool.metadata.name]


def pool_warnings(inventory: Inventory, parsed: Parsed[FleetPool]) -> Iterator[str]:
    yield from map(str, parsed.warnings)
    if parsed.model is None:
        return
    members, lost = seated_in(inventory, parsed.model)
    problem = parsed.document.problem
    if lost:
        taken = listed([f"{name} is in {other}" for name, other in lost.items()])
        yield str(problem(("spec", "selector"), f"selects autoscalers that another pool has: {taken}"))
    elif not members and (inventory.live or inventory.autoscalers):
        yield str(problem(("spec", "selector"), "selects no fleetscale.dev autoscaler of its namespace, by its labels"))


class DryPools:
    """Asks each member once what it wants, so that every decision afterwards knows of all the others."""

    def __init__(self, inventory: Inventory, ask: Ask, now: float) -> None:
        self._inventory, self._now = inventory, now
        self.seats: dict[tuple[str, str], Membership] = {}
        self._pools: dict[tuple[str, str], tuple[Pool, dict[str, Snapshot]]] = {}
        for model in filter(None, (each.model for each in inventory.pools)):
            self._add(model, ask)

    def _add(self, model: FleetPool, ask: Ask) -> None:
        inventory = self._inventory
        namespace = model.metadata.namespace
        autoscalers = _ours(inventory, namespace)
        members = {name: Member(is_known=False) for name in seated_in(inventory, model).members}
        targets = {shape.target for name in members if (shape := autoscalers[name].shape)}
        snapshots: dict[str, Snapshot] = {}
        pool = Pool(model)
        for name in members:
            self.seats[namespace, name] = Membership(pool, name)
            # What an autoscaler wants does not depend on the others, so they join the pool afterwards.
            if answer := ask(autoscalers[name], self.seats[namespace, name]):
                snapshots[name], claim = answer
                acts = inventory.acting_on(snapshots[name].target.id) is autoscalers[name]
                move = _move_of(inventory, snapshots[name], targets)
                members[name] = _member(snapshots[name], claim if acts else None, move)
        pool.members = members
        self._pools[namespace, model.metadata.name] = pool, snapshots

    def row(self, parsed: Parsed[FleetPool]) -> PoolRow:
        row = PoolRow(parsed.api_version, parsed.kind, parsed.namespace, parsed.name)
        row.warnings = list(pool_warnings(self._inventory, parsed))
        if parsed.model is None:
            row.error = "; ".join(map(str, parsed.errors))
            return row
        (pool, snapshots), spec = self._pools[parsed.namespace, parsed.name], parsed.model.spec
        row.headroom, why = pool.sizer.size(parsed.model, pool.members.values(), self._now)
        row.autoscalers, row.max_servers, row.reasons = sorted(pool.members), spec.max_servers, [why] * bool(why)
        row.servers = sum(pool.fair_sizes().values())
        row.short = {each.name: each.lacks for each in pool.short(self._now)}
        if unknown := [name for name, each in pool.members.items() if not each.is_known]:
            row.warnings.append(f"It shrinks nobody, since nothing is known of the servers of {listed(unknown)}.")
        placements = {name: placement_in_template(snapshot.target) for name, snapshot in snapshots.items()}
        obstacles = Repulsion(placements).obstacles(spec.headroom) if row.headroom else {}
        if obstacles:
            row.warnings.append(explain_obstacles(obstacles))
        alone = [name for name, own in placements.items() if own.conflicts_with(own) and name not in obstacles]
        if alone and row.headroom:
            row.reasons.append(f"A node holds only one server of {listed(alone)}, so room for each takes another node.")
        layout = layout_of(snapshots, placements, {})
        densest = max((each.servers for each in layout.values()), default=0)
        if spec.repack and not row.short and (move := plan_move(layout, pool.members, densest, row.headroom)):
            row.repack, row.emptied_nodes = move.servers, move.nodes
            servers = counted(sum(move.servers.values()), "idle server")
            row.reasons.append(f"It would replace {servers}, to empty {listed(move.nodes)} if the others have room.")
        return row


def _move_of(inventory: Inventory, snapshot: Snapshot, members: Collection[TargetId]) -> MoveState | None:
    target = snapshot.target
    fleet = fleet_in_move(target)
    if fleet is None:
        return None
    return MoveState(
        fleet_exists=fleet in inventory.targets,
        fleet_is_autoscaled=inventory.acting_on(fleet) is not None,
        fleet_is_member=fleet in members,
        stage=stage_of(target, inventory.targets[target.id].document.body.get("status")),
    )


def _member(snapshot: Snapshot, claim: Claim | None, move: MoveState | None) -> Member:
    servers, replicas = snapshot.members, snapshot.target.replicas
    member = Member(len(servers.pinned), max(replicas, servers.size), claim)
    member.count_idle(servers, replicas)
    size = unsteered_size(snapshot.target, servers, move)
    if size is not None:
        member.count_only(size)
    return member
