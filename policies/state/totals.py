"""Adds up a target's status as Agones does."""

from typing import Any

from crds.base import INT64_MAX
from policies.servers import ALLOCATED, READY, RESERVED
from policies.snapshot import Snapshot


def totals(snapshot: Snapshot) -> dict[str, Any]:
    members = snapshot.members
    status: dict[str, Any] = {
        "replicas": members.size,
        "readyReplicas": members.states[READY],
        "reservedReplicas": members.states[RESERVED],
        "allocatedReplicas": members.states[ALLOCATED],
        "shutdownReplicas": members.dying,
    }
    sums = {
        "allocatedCount": members.allocated_used,
        "allocatedCapacity": members.allocated_capacity,
        "count": members.used,
        "capacity": members.capacity,
    }
    for key in sorted({*snapshot.target.template, *members.capacity}):
        by_name = status.setdefault("counters" if key.kind == "Counter" else "lists", {})
        by_name[key.name] = {name: min(by_key[key], INT64_MAX) for name, by_key in sums.items()}
    if any(members.players) or snapshot.target.tracks_players:
        status["players"] = {"count": members.players.used, "capacity": members.players.capacity}
    return status
