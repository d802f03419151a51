"""Keeps a Pool for each FleetPool, with its autoscalers and their figures, on a standby and in every shard too."""

from contextlib import suppress

from pydantic import ValidationError

from autoscaler.controllers.fleetautoscaler.recommender import Recommender
from autoscaler.controllers.fleetautoscaler.replicas import Replicas
from autoscaler.kube.clock import monotonic
from autoscaler.kube.resources import ObjectKey
from autoscaler.platforms.registry import unsupported
from autoscaler.state.cluster import ClusterState
from autoscaler.state.ownership import Ownership
from autoscaler.state.pool_records import PoolRecord
from autoscaler.state.records import AutoscalerRecord, TargetRecord
from crds.fleetautoscaler import TargetId
from crds.fleetpool import PoolMembership
from policies.model.changes import Change
from policies.pools.members import Candidate, Claim, Member, seat_autoscalers
from policies.pools.moves import MoveState, fleet_in_move, stage_of, unsteered_size
from policies.pools.pool import Membership, Pool
from policies.snapshot import Snapshot

# After a start, an autoscaler that was in a pool waits so long for the pools to be listed.
_TIMEOUT_SECONDS = 5.0


class Memberships:
    def __init__(
        self, cluster: ClusterState, ownership: Ownership, recommender: Recommender, replicas: Replicas
    ) -> None:
        self._cluster, self._ownership, self._recommender, self._replicas = cluster, ownership, recommender, replicas
        self.pools: dict[ObjectKey, Pool] = {}
        # By pool: the autoscalers that it selects and that are in another, with that one's name.
        self.lost: dict[ObjectKey, dict[str, str]] = {}
        self._changed_namespaces: set[str] = set()
        self._waits_until = monotonic() + _TIMEOUT_SECONDS

    def pool_changed(self, old: PoolRecord | None, new: PoolRecord | None) -> None:
        """A pool whose spec is not valid goes on with its last valid one, which only limits growth."""
        if old and not (new and new.uid == old.uid and not new.deleting):
            self.pools.pop(old.key, None)
            self.lost.pop(old.key, None)
        if new and new.model and not new.deleting:
            self.pools.setdefault(new.key, Pool(new.model)).model = new.model
        elif new and new.key in self.pools:
            self.pools[new.key].stand_down()
        if record := new or old:
            self._changed_namespaces.add(record.key.namespace)
            self.settle()

    def autoscaler_changed(self, old: AutoscalerRecord | None, new: AutoscalerRecord | None) -> None:
        if old and new and _seated_by(old) == _seated_by(new):
            self.count(new.key)
        elif self.pools and (record := new or old):
            self._changed_namespaces.add(record.key.namespace)

    def servers_changed(self, target: TargetId, change: Change) -> None:
        if self._recommender.seats and change in (Change.OTHER, Change.CORDON):
            for key in self._cluster.autoscalers_of(target):
                self.count(key)

    def must_wait(self, record: AutoscalerRecord) -> bool:
        """Whether a step now could take an autoscaler past a budget that has yet to be read."""
        return "pool" in record.status and not self._cluster.pools.fresh and monotonic() < self._waits_until

    def settle(self) -> None:
        """Seats the autoscalers anew where any has changed. Call it before a step, or a look at a pool."""
        while self._changed_namespaces:
            self._seat(self._changed_namespaces.pop())

    def _seat(self, namespace: str) -> None:
        cluster, seats = self._cluster, self._recommender.seats
        pools = {key.name: pool for key, pool in self.pools.items() if key.namespace == namespace}
        records = [each for key, each in cluster.autoscalers.records.items() if key.namespace == namespace]
        candidates = (
            Candidate(each.key.name, each.target, dict(each.labels), cluster.acting_on(each.target) == each)
            for each in records
            if each.target and not (each.deleting or unsupported(each.target))
        )
        wanted: dict[ObjectKey, Membership] = {}
        for name, (members, lost) in seat_autoscalers([each.model for each in pools.values()], candidates).items():
            pool, self.lost[ObjectKey(namespace, name)] = pools[name], lost
            pool.members = {each: pool.members.get(each) or Member(is_known=False) for each in members}
            wanted |= {ObjectKey(namespace, each): Membership(pool, each) for each in members}
        for key in {*wanted, *(each for each in seats if each.namespace == namespace)}:
            if seats.get(key) != wanted.get(key):
                self._recommender.seat(key, wanted.get(key))
                cluster.enqueue_target({record.target} if (record := cluster.autoscalers.records.get(key)) else set())
            self.count(key)

    def count(self, key: ObjectKey, *, idle_too: bool = False) -> None:
        """Brings a member's figures up to date. Only `idle_too` takes a look at each idle server."""
        seat, record, cluster = (
            self._recommender.seats.get(key),
            self._cluster.autoscalers.records.get(key),
            self._cluster,
        )
        if not (seat and record and record.target and not unsupported(record.target)):
            return
        member, found = seat.pool.members[seat.name], self._replicas.target(record.target)
        servers, is_fresh = cluster.server_index.members(record.target), cluster.fresh_for(record.target)
        asked_for = replicas = found.target.replicas if found and found.target else 0
        member.claim, member.is_known = None, is_fresh and not (found and found.target is None)
        if not is_fresh:
            replicas = max(replicas, record.status.get("desiredReplicas", 0))
        elif found and found.target and record.model and cluster.acting_on(record.target) == record:
            scaler = self._recommender.scalers.get(key)
            if not self._ownership.covers(key):
                member.claim = _stored_claim(record, seat)
            elif scaler and scaler.last_decision:
                # Its growth may still be on its way to the API server.
                replicas, member.claim = max(replicas, scaler.last_decision.desired), scaler.claim
                asked_for = min(asked_for, scaler.last_decision.desired)
                member.is_known &= not scaler.is_newly_seated
            else:
                member.is_known = False
        member.in_use, member.holding = len(servers.pinned), max(replicas, servers.size)
        if idle_too:
            member.count_idle(servers, asked_for)
        member.ignores_size = False
        if is_fresh and found and found.target:
            size = unsteered_size(found.target, servers, self._move_of(found, seat.pool))
            if size is not None:
                member.count_only(size)
        seat.pool.member_changed(seat.name)

    def _move_of(self, record: TargetRecord, pool: Pool) -> MoveState | None:
        fleet = record.target and fleet_in_move(record.target)
        if not (record.target and fleet):
            return None
        return MoveState(
            fleet_exists=self._cluster.target(fleet) is not None,
            fleet_is_autoscaled=bool(self._cluster.claims_on(fleet)),
            fleet_is_member=any(other is pool for _, other in self.pools_of(fleet)),
            stage=stage_of(record.target, record.status),
        )

    def pools_of(self, target: TargetId) -> list[tuple[ObjectKey, Pool]]:
        seats = filter(None, map(self._recommender.seats.get, self._cluster.autoscalers_of(target)))
        return [(ObjectKey(target.namespace, each.pool.model.metadata.name), each.pool) for each in seats]

    def sees_members(self, key: ObjectKey) -> bool:
        return all(self._cluster.fresh_for(each.target) for each in self._records(key))

    def _records(self, key: ObjectKey) -> list[AutoscalerRecord]:
        records = self._cluster.autoscalers.records
        return [found for name in self.pools[key].members if (found := records.get(ObjectKey(key.namespace, name)))]

    def snapshots(self, key: ObjectKey) -> dict[str, Snapshot]:
        """Returns those of a pool's members whose target can be read. Use them at once."""
        found = ((each.key.name, self._replicas.target(each.target)) for each in self._records(key) if each.target)
        return {name: self._cluster.snapshot(each.target) for name, each in found if each and each.target}


def _seated_by(record: AutoscalerRecord) -> object:
    """Returns the parts of an autoscaler that decide which pool it, or a rival for its target, is in."""
    return record.uid, record.target, record.labels, record.claim, record.deleting


def _stored_claim(record: AutoscalerRecord, seat: Membership) -> Claim | None:
    """Returns what an autoscaler of another shard asks for, as its status has it."""
    with suppress(ValidationError):
        stored = PoolMembership.model_validate(record.status.get("pool"))
        if stored.name == seat.pool.model.metadata.name and stored.spare_wanted is not None:
            return Claim(stored.protected, stored.spare_wanted)
    return None
