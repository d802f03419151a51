"""Gives the general records and snapshots of the cluster state the types of our set."""

from autoscaler.kube.resources import ObjectKey
from autoscaler.state.cluster import ClusterState
from autoscaler.state.records import TargetRecord
from crds.fleetautoscaler import TargetId
from policies.snapshot import SetSnapshot, Snapshot, is_set
from policies.targets import SetTarget


def key_of(target: TargetId) -> ObjectKey:
    return ObjectKey(target.namespace, target.name)


def set_in(record: TargetRecord | None) -> SetTarget | None:
    """Returns the set in a record, or None if it has gone or is not valid."""
    return record.target if record and isinstance(record.target, SetTarget) else None


def as_set_snapshot(snapshot: Snapshot) -> SetSnapshot:
    assert is_set(snapshot)
    return snapshot


def cached_snapshot(cluster: ClusterState, target: SetTarget) -> SetSnapshot:
    return as_set_snapshot(cluster.snapshot(target))


def identity_of(record: TargetRecord | None) -> object:
    """Returns what must stay the same while a pass waits for the API server. Its size may change."""
    target = set_in(record)
    return target and (target.uid, target.revision, target.spec.adopt_from, target.spec.hand_back_to)
