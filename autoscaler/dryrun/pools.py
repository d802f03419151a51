"""Sets up the FleetPools of a dry run, and describes them."""

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from autoscaler.dryrun.inputs.inventory import Inventory
from autoscaler.dryrun.launches import Subject, launch_warnings, pool_launches
from autoscaler.dryrun.reports import PoolRow
from autoscaler.dryrun.scalers import NewScalers
from autoscaler.manifests.resources import Parsed
from autoscaler.platforms.placement import placement_in_template
from crds.fleetautoscaler import FleetAutoscaler, TargetId
from crds.fleetpool import FleetPool
from policies.pools.members import Assignment, Candidate, Claim, Member, assign_members
from policies.pools.moves import MoveState, fleet_in_move, stage_of, unsteered_size
from policies.pools.placement import Placement, Repulsion, explain_obstacles
from policies.pools.pool import Membership, Pool
from policies.pools.repack import layout_of, plan_move
from policies.snapshot import Snapshot
from policies.wording import counted, listed

# Returns an autoscaler with its snapshot, and what it asks of its pool, or None if it has no snapshot.
ClaimOf = Callable[[Parsed[FleetAutoscaler], Membership], tuple[Subject, Claim | None] | None]


def pool_warnings(inventory: Inventory, parsed: Parsed[FleetPool]) -> list[str]:
    warnings = list(parsed.warnings)
    if parsed.model is not None:
        members, lost = _assignment(inventory, parsed.model)
        if lost:
            taken = listed([f"{name} is in {other}" for name, other in lost.items()])
            message = f"selects autoscalers that another pool has: {taken}"
            warnings.append(parsed.document.problem(("spec", "selector"), message))
        elif not members and (inventory.live or inventory.autoscalers):
            message = "selects no fleetscale.dev autoscaler of its namespace, by its labels"
            warnings.append(parsed.document.problem(("spec", "selector"), message))
    return [str(warning) for warning in warnings]


class _Eligible(NamedTuple):
    """Holds an autoscaler that a pool can select."""

    parsed: Parsed[FleetAutoscaler]
    candidate: Candidate


def _eligible(inventory: Inventory, namespace: str) -> dict[str, _Eligible]:
    found = {}
    for parsed in inventory.autoscalers:
        shape = parsed.shape
        if parsed.namespace == namespace and shape and not shape.is_agones_kind:
            acts = inventory.acting_on(shape.target) is parsed
            found[parsed.name] = _Eligible(parsed, Candidate(parsed.name, shape.target, shape.metadata.labels, acts))
    return found


def _assignment(inventory: Inventory, pool: FleetPool) -> Assignment:
    namespace = pool.metadata.namespace
    candidates = [eligible.candidate for eligible in _eligible(inventory, namespace).values()]
    pools = [parsed.model for parsed in inventory.pools if parsed.model and parsed.namespace == namespace]
    return assign_members(pools, candidates)[pool.metadata.name]


class DryPools:
    """Asks each member once what it wants, so that every decision afterwards knows of all the others."""

    def __init__(self, inventory: Inventory, claim_of: ClaimOf, scalers: NewScalers) -> None:
        self._inventory = inventory
        self._scalers = scalers
        self._now = scalers.now
        # Both are by namespace and name.
        self._memberships: dict[tuple[str, str], Membership] = {}
        self._pools: dict[tuple[str, str], tuple[Pool, dict[str, Subject]]] = {}
        for parsed in inventory.pools:
            if parsed.model:
                self._add(parsed.model, claim_of)

    def membership_of(self, autoscaler: FleetAutoscaler) -> Membership | None:
        if autoscaler.is_agones_kind:
            return None
        return self._memberships.get((autoscaler.metadata.namespace, autoscaler.metadata.name))

    def _add(self, model: FleetPool, claim_of: ClaimOf) -> None:
        inventory = self._inventory
        namespace = model.metadata.namespace
        eligible = _eligible(inventory, namespace)
        members = {name: Member(is_known=False) for name in _assignment(inventory, model).members}
        targets = {eligible[name].candidate.target for name in members}
        subjects: dict[str, Subject] = {}
        pool = Pool(model)
        for name in members:
            parsed = eligible[name].parsed
            membership = Membership(pool, name)
            self._memberships[namespace, name] = membership
            # What an autoscaler wants does not depend on the others, so they join the pool afterwards.
            answer = claim_of(parsed, membership)
            if answer is None:
                continue
            subjects[name], claim = answer
            snapshot = subjects[name].snapshot
            acts = inventory.acting_on(snapshot.target.id) is parsed
            members[name] = _member(
                snapshot, claim if acts else None, _move_of(inventory, snapshot, targets), self._now
            )
        pool.sync_members(members)
        self._pools[namespace, model.metadata.name] = pool, subjects

    def row(self, parsed: Parsed[FleetPool]) -> PoolRow:
        row = PoolRow(*parsed.identity, warnings=pool_warnings(self._inventory, parsed))
        if parsed.model is None:
            row.error = parsed.error_text
            return row
        spec = parsed.model.spec
        pool, subjects = self._pools[parsed.namespace, parsed.name]
        snapshots = {name: subject.snapshot for name, subject in subjects.items()}
        row.headroom, why, row.headroom_planned = pool.sizer.size(parsed.model, pool.members.values(), self._now)
        row.reasons = [why] if why else []
        row.autoscalers = sorted(pool.members)
        row.max_servers = spec.max_servers
        row.servers = sum(pool.fair_sizes().values())
        row.short = {member.name: member.lacks for member in pool.short(self._now)}
        unknown = [name for name, member in pool.members.items() if not member.is_known]
        if unknown:
            row.warnings.append(f"It shrinks nobody, since nothing is known of the servers of {listed(unknown)}.")
        placements = {name: placement_in_template(snapshot.target) for name, snapshot in snapshots.items()}
        if row.headroom:
            _describe_obstacles(row, parsed.model, placements)
        if spec.repack and not row.short:
            _describe_repack(row, pool, snapshots, placements)
        self._describe_launches(row, pool, subjects)
        return row

    def _describe_launches(self, row: PoolRow, pool: Pool, subjects: Mapping[str, Subject]) -> None:
        spec = pool.model.spec
        applying = {name: subject for name, subject in subjects.items() if subject.autoscaler.spec.mode == "Apply"}
        sizes = {name: member.wanted - member.urgent - member.expected for name, member in pool.members.items()}
        row.launches = list(pool_launches(self._scalers, applying, sizes, spec.max_servers))
        row.warnings += launch_warnings(row.launches, "maxServers")
        if row.launches and not spec.headroom.servers:
            row.warnings.append("Its headroom is 0, so no node is asked for before the servers of expected requests.")


def _describe_obstacles(row: PoolRow, model: FleetPool, placements: Mapping[str, Placement]) -> None:
    obstacles = Repulsion(placements).obstacles(model.spec.headroom)
    if obstacles:
        row.warnings.append(explain_obstacles(obstacles))
    alone = [name for name, own in placements.items() if own.conflicts_with(own) and name not in obstacles]
    if alone:
        row.reasons.append(f"A node holds only one server of {listed(alone)}, so room for each takes another node.")


def _describe_repack(
    row: PoolRow, pool: Pool, snapshots: Mapping[str, Snapshot], placements: Mapping[str, Placement]
) -> None:
    layout = layout_of(snapshots, placements, {})
    densest = max((node.servers for node in layout.values()), default=0)
    move = plan_move(layout, pool.members, densest, row.headroom)
    if move:
        row.repack = move.servers
        row.emptied_nodes = move.nodes
        servers = counted(sum(move.servers.values()), "idle server")
        row.reasons.append(f"It would replace {servers}, to empty {listed(move.nodes)} if the others have room.")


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


def _member(snapshot: Snapshot, claim: Claim | None, move: MoveState | None, now: float) -> Member:
    servers = snapshot.members
    replicas = snapshot.target.replicas
    member = Member(len(servers.pinned), max(replicas, servers.size), claim)
    member.count_idle(servers, replicas, now)
    size = unsteered_size(snapshot.target, servers, move)
    if size is not None:
        member.count_only(size)
    return member
