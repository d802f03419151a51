"""Decides the sizes of a Fleet's GameServerSets for the STAND-IN, by the rules of Agones's Fleet controller.

Like the original, it goes by each set's status, and never looks at a server.
"""

from dataclasses import dataclass


@dataclass
class SetCounts:
    """One GameServerSet: `wanted` is its `spec.replicas`, and the rest is its status."""

    wanted: int = 0
    replicas: int = 0
    ready: int = 0
    reserved: int = 0
    allocated: int = 0
    shutdown: int = 0

    @classmethod
    def of(cls, fleet_set):
        status = fleet_set.get("status", {})
        states = (status.get(f"{state}Replicas", 0) for state in ("ready", "reserved", "allocated", "shutdown"))
        return cls(fleet_set["spec"].get("replicas", 0), status.get("replicas", 0), *states)

    @property
    def healthy(self):
        return self.ready + self.reserved + self.allocated


def roll(fleet, active, old_sets):
    """Sets `wanted` on the set with the Fleet's template, and on the Fleet's other sets."""
    size = fleet["spec"].get("replicas", 0)
    strategy = fleet["spec"].get("strategy", {})
    if not any(old.wanted for old in old_sets):
        active.wanted = max(0, size - sum(old.allocated + old.reserved for old in old_sets))
    elif strategy.get("type") == "Recreate":
        for old in old_sets:
            old.wanted = 0
        active.wanted = max(0, size - sum(old.allocated for old in old_sets))
    else:
        limits = {"maxSurge": "25%", "maxUnavailable": "25%"} | strategy.get("rollingUpdate", {})
        grown = _grown(size, _share(limits["maxSurge"], size, round_up=True), active, old_sets)
        _shrink_old(fleet, limits["maxUnavailable"], active, old_sets)
        active.wanted = grown


def _share(limit, total, *, round_up):
    if isinstance(limit, int):
        return limit
    return (int(limit.removesuffix("%")) * total + (99 if round_up else 0)) // 100


def _grown(size, surge, active, old_sets):
    """The active set's next size. As in Agones it can be negative, which the API server then refuses."""
    if active.wanted != active.replicas:
        return active.wanted
    if size == 0:
        return 0
    room = size - sum(old.allocated for old in old_sets)
    if active.wanted >= room:
        return room
    within_surge = size + surge - sum(old.replicas for old in old_sets)
    return max(0, min(active.wanted + surge, within_surge, room))


def _shrink_old(fleet, max_unavailable, active, old_sets):
    size = fleet["spec"].get("replicas", 0)
    reported_ready = fleet.get("status", {}).get("readyReplicas", 0)
    unavailable = min(size, _share(max_unavailable, reported_ready, round_up=False) or 1)
    removable = active.ready + sum(old.ready for old in old_sets) - min(size, reported_ready - unavailable)
    starting = active.wanted - active.healthy - active.shutdown
    unhealthy_allowance = removable - starting
    if unhealthy_allowance <= 0:
        return
    for old in old_sets:
        step = max(0, min(unhealthy_allowance, old.wanted - old.healthy))
        old.wanted -= step
        unhealthy_allowance -= step
    for old in old_sets:
        if not old.wanted:
            continue
        if removable <= 0 or old.wanted != old.replicas:
            return
        if not old.shutdown:
            step = min(old.wanted, removable)
            old.wanted = 0 if old.replicas == old.allocated else old.wanted - step
            removable -= step
