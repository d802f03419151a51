"""Feeds Adaptive policies from the watch stream."""

from crds.fleetautoscaler import FleetAutoscaler
from policies.demand.estimate import Demand
from policies.history import History
from policies.rules.adaptive import key_in
from policies.rules.evaluation import adaptive_in
from policies.servers import ABSENT, ALLOCATED, READY, RESERVED, UPDATING, Key, Server
from policies.snapshot import Snapshot

_LONGEST_START_SECONDS = 3600


def _keys(autoscaler: FleetAutoscaler, snapshot: Snapshot) -> dict[str, Key | None]:
    return {each.key or "": key_in(each, snapshot.target.template) for each in adaptive_in(autoscaler.spec.policy)}


def bring_up_to_date(
    history: History, autoscaler: FleetAutoscaler, snapshot: Snapshot, now: float
) -> dict[str, Key | None]:
    """Before a decision. Picks up from the stored status where there is one. Returns the keys being learned."""
    keys, members = _keys(autoscaler, snapshot), snapshot.members
    for name in history.demands.keys() - keys.keys():
        del history.demands[name]
    for name, key in keys.items():
        if name not in history.demands:
            stored = next((each for each in autoscaler.learned() if each.key == name), None)
            in_use = members.used[key] if key else members.states[ALLOCATED]
            history.demands[name] = Demand(stored) if stored else Demand.guessed(in_use)
        demand = history.demands[name]
        demand.pass_time(now)
        room_in_use = key is not None and members.allocated_capacity[key] > members.allocated_used[key]
        # With none in use either, the fleet is starting or asleep, and nobody has been turned away by the buffer.
        demand.exhausted = not (members.states[READY] or room_in_use) and members.states[ALLOCATED] > 0
    return keys


def learn_from(history: History, keys: dict[str, Key | None], old: Server, new: Server, now: float) -> None:
    for name, key in keys.items():
        demand = history.demands[name]
        demand.pass_time(now)
        # A pod that is Ready again, after an update or a failed probe, says nothing about start-up.
        if old.starting and new.serving and old.state != UPDATING and now - new.created < _LONGEST_START_SECONDS:
            demand.started(now - new.created)
        if requests := _requests(old, new, key):
            demand.requested(requests)


def _requests(old: Server, new: Server, key: Key | None) -> int:
    if key is None:
        return int(new.state in (ALLOCATED, RESERVED) and not old.pinned)
    # A first count comes from the template, not from a player.
    return max(0, new.usage.get(key, ABSENT).used - old.usage[key].used) if key in old.usage else 0
