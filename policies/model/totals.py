"""Adds up a target's status as Agones does."""

from dataclasses import replace
from typing import Any

import msgspec

from crds.base import INT64_MAX
from policies.census import Members
from policies.servers import ALLOCATED, NO_CORDON, READY, RESERVED, Server, Usage
from policies.snapshot import Snapshot


def totals_for_callouts(snapshot: Snapshot) -> dict[str, Any]:
    """Returns the totals with each cordoned server as Allocated and full, so that no callout counts it as spare."""
    members = snapshot.members
    if not members.cordoned:
        return totals(snapshot)
    shown = Members(_as_full(server) if server.name in members.cordoned else server for server in members.live())
    shown.dying = members.dying
    return totals(replace(snapshot, members=shown))


def _as_full(server: Server) -> Server:
    usage = {key: Usage(capacity, capacity) for key, (_, capacity) in server.usage.items()}
    return msgspec.structs.replace(server, state=ALLOCATED, usage=usage, cordon=NO_CORDON)


def totals(snapshot: Snapshot) -> dict[str, Any]:
    """Returns the counts of servers, and the sums of their counters and lists, under a Fleet's field names."""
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
    if members.cordon_reasons:
        status["cordoned"] = dict(sorted(members.cordon_reasons.items()))
    if any(members.players) or snapshot.target.tracks_players:
        status["players"] = {"count": members.players.used, "capacity": members.players.capacity}
    return status
