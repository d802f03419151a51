"""Keeps a Pool for each FleetPool, with its autoscalers and their figures, on a standby and in every shard too."""

from contextlib import suppress

from pydantic import ValidationError

from autoscaler.context import Context
from autoscaler.kube.clock import monotonic
from autoscaler.kube.resources import ObjectKey
from autoscaler.platforms.registry import find_platform
from autoscaler.state.autoscalers import AutoscalerState
from autoscaler.state.events import Controller
from autoscaler.state.pool_records import PoolRecord
from autoscaler.state.records import AutoscalerRecord, TargetRecord
from crds.fleetautoscaler import TargetId
from crds.fleetpool import PoolMembership
from policies.model.changes import Change
from policies.pools.members import Candidate, Claim, Member, assign_members
from policies.pools.moves import MoveState, fleet_in_move, stage_of, unsteered_size
from policies.pools.pool import Membership, Pool
from policies.servers import Server
from policies.snapshot import Snapshot

# After a start, an autoscaler that was in a pool waits so long for the pools to be listed.
_TIMEOUT_SECONDS = 5.0


class Memberships(Controller):
    def __init__(self, context: Context) -> None:
        self._cluster = context.cluster
        self._clock = context.clock
        self._states = context.cluster.states
        self._ownership = context.autoscalers.ownership
        self._replicas = context.replicas
        self.pools: dict[ObjectKey, Pool] = {}
        # By pool: the autoscalers that it selects and that are in another, with that one's name.
        self.lost: dict[ObjectKey, dict[str, str]] = {}
        self._changed_namespaces: set[str] = set()
        self._waits_until = monotonic() + _TIMEOUT_SECONDS

    def pool_changed(self, old: PoolRecord | None, new: PoolRecord | None) -> None:
        """A pool whose spec is not valid goes on with its last valid one, which only limits growth."""
        if old and (new is None or new.uid != old.uid or new.deleting):
            self.pools.pop(old.key, None)
            self.lost.pop(old.key, None)
        if new and new.model and not new.deleting:
            self.pools.setdefault(new.key, Pool(new.model)).model = new.model
        elif new and new.key in self.pools:
            self.pools[new.key].stand_down()
        if record := new or old:
            self._changed_namespaces.add(record.key.namespace)
            self.sync_members()

    def autoscaler_changed(self, old: AutoscalerRecord | None, new: AutoscalerRecord | None) -> None:
        if old and new and _membership_basis(old) == _membership_basis(new):
            self.update_member(self._states[new.key])
        elif self.pools and (record := new or old):
            self._changed_namespaces.add(record.key.namespace)

    def server_changed(self, target: TargetId, old: Server | None, new: Server | None, change: Change) -> None:
        if self.pools and change in (Change.OTHER, Change.CORDON):
            for state in self._states.of(target):
                self.update_member(state)

    def must_wait(self, record: AutoscalerRecord) -> bool:
        """Whether a step now could take an autoscaler past a budget that has yet to be read."""
        return "pool" in record.status and not self._cluster.pools.fresh and monotonic() < self._waits_until

    def sync_members(self) -> None:
        """Works out again who is in which pool, where anything has changed. Call it before a step or a pool's pass."""
        while self._changed_namespaces:
            self._sync_namespace(self._changed_namespaces.pop())

    def _sync_namespace(self, namespace: str) -> None:
        pools = {key.name: pool for key, pool in self.pools.items() if key.namespace == namespace}
        states = [state for state in self._states if state.key.namespace == namespace]
        candidates = filter(None, map(self._as_candidate, states))
        assignments = assign_members([pool.model for pool in pools.values()], candidates)
        wanted: dict[str, Membership] = {}
        for pool_name, (names, lost) in assignments.items():
            pool = pools[pool_name]
            self.lost[ObjectKey(namespace, pool_name)] = lost
            pool.sync_members({name: pool.members.get(name) or Member(is_known=False) for name in names})
            wanted |= {name: Membership(pool, name) for name in names}
        for state in states:
            membership = wanted.get(state.key.name)
            if state.membership != membership:
                state.set_membership(membership)
                self._cluster.enqueue_target([state.record.target])
            self.update_member(state)

    def _as_candidate(self, state: AutoscalerState) -> Candidate | None:
        record = state.record
        if record.deleting or record.target is None or not find_platform(record.target):
            return None
        acts = self._states.acting_on(record.target) is state
        return Candidate(state.key.name, record.target, dict(record.labels), acts)

    def update_member(self, state: AutoscalerState, *, idle_too: bool = False) -> None:
        """Brings an autoscaler's figures in its pool up to date. Only `idle_too` goes through its idle servers."""
        membership = state.membership
        if membership is None:
            return
        record = state.record
        if record.target is None or not find_platform(record.target):
            return
        member = membership.pool.members[membership.name]
        found = self._replicas.target(record.target)
        target = found.target if found else None
        servers = self._cluster.server_index.members(record.target)
        is_fresh = self._cluster.fresh_for(record.target)
        is_unreadable = found is not None and target is None

        member.claim = None
        member.is_known = is_fresh and not is_unreadable
        asked_for = replicas = target.replicas if target else 0
        if not is_fresh:
            replicas = max(replicas, record.status.get("desiredReplicas", 0))
        elif target and record.model and self._states.acting_on(record.target) is state:
            scaler = state.scaler_if_started
            if not self._ownership.covers(state.key):
                member.claim = _stored_claim(record, membership)
            elif scaler and scaler.status.decision:
                # Its growth may still be on its way to the API server.
                replicas = max(replicas, scaler.status.decision.desired)
                asked_for = min(asked_for, scaler.status.decision.desired)
                member.claim = scaler.status.claim
                member.is_known &= not scaler.status.is_new_member
            else:
                member.is_known = False

        member.in_use = len(servers.pinned)
        member.size = max(replicas, servers.size)
        if idle_too:
            member.count_idle(servers, asked_for, self._clock.now())
        member.ignores_size = False
        if is_fresh and found and target:
            size = unsteered_size(target, servers, self._move_of(found, membership.pool))
            if size is not None:
                member.count_only(size)
        membership.pool.member_changed(membership.name)

    def _move_of(self, record: TargetRecord, pool: Pool) -> MoveState | None:
        fleet = record.target and fleet_in_move(record.target)
        if not (record.target and fleet):
            return None
        return MoveState(
            fleet_exists=self._cluster.target(fleet) is not None,
            fleet_is_autoscaled=bool(self._states.claims_on(fleet)),
            fleet_is_member=pool in self.pools_of(fleet),
            stage=stage_of(record.target, record.status),
        )

    def pools_of(self, target: TargetId) -> list[Pool]:
        return [state.membership.pool for state in self._states.of(target) if state.membership]

    def members_of(self, key: ObjectKey) -> list[AutoscalerState]:
        states = (self._states.get(ObjectKey(key.namespace, name)) for name in self.pools[key].members)
        return list(filter(None, states))

    def sees_members(self, key: ObjectKey) -> bool:
        return all(self._cluster.fresh_for(state.record.target) for state in self.members_of(key))

    def snapshots(self, key: ObjectKey) -> dict[str, Snapshot]:
        """Returns a snapshot for each of a pool's members whose target can be read. Use them at once."""
        snapshots = {}
        for state in self.members_of(key):
            target = state.record.target
            found = self._replicas.target(target) if target else None
            if found and found.target:
                snapshots[state.key.name] = self._cluster.snapshot(found.target)
        return snapshots


def _membership_basis(record: AutoscalerRecord) -> object:
    """Returns the parts of an autoscaler that decide which pool it, or a rival for its target, is in."""
    return record.uid, record.target, record.labels, record.claim, record.deleting


def _stored_claim(record: AutoscalerRecord, membership: Membership) -> Claim | None:
    """Returns what an autoscaler of another shard asks for, as its status has it."""
    with suppress(ValidationError):
        stored = PoolMembership.model_validate(record.status.get("pool"))
        if stored.name == membership.pool.model.metadata.name:
            return Claim.from_stored(stored)
    return None
