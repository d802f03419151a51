"""Chooses the Allocated servers that get the labels and annotations of a set's `allocationOverflow`."""

from collections.abc import Collection, Mapping

from policies.rollout.batches import updated_share
from policies.rollout.release import updated_counts
from policies.scale_down.set_order import Orderer
from policies.servers import ALLOCATED, Server
from policies.snapshot import SetSnapshot


def overflowing(snapshot: SetSnapshot, going: Collection[str]) -> list[Server]:
    """Returns the Allocated servers that lack the marks, and are beyond `replicas` or the old revision's share."""
    target = snapshot.target
    members = snapshot.members
    marks = target.spec.allocation_overflow
    if marks is None:
        return []
    has_outdated = target.release.is_moving and updated_counts(target, members).live < members.size
    if not (has_outdated or members.states[ALLOCATED] > target.replicas):
        return []

    allocated = [server for server in members.pinned.values() if server.state == ALLOCATED and server.name not in going]
    unmarked = [
        server
        for server in allocated
        if not (_includes(server.labels, marks.labels) and _includes(server.child.annotations, marks.annotations))
    ]
    rank = Orderer(snapshot, allocated).rank
    unmarked.sort(key=lambda server: (not target.outdated(server), rank(server)))

    excess = len(unmarked) - target.replicas
    if has_outdated:
        old_share = target.replicas - updated_share(target.spec.strategy, target.release, target.replicas)
        excess = max(excess, sum(map(target.outdated, unmarked)) - old_share)
    return unmarked[: max(0, excess)]


def _includes(present: Mapping[str, str], wanted: Mapping[str, str] | None) -> bool:
    return (wanted or {}).items() <= present.items()
