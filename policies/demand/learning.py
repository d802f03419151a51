"""Keeps the demand of each of an autoscaler's Adaptive policies up to date."""

from collections.abc import Collection, Iterable, Mapping

from crds.fields.adaptive import Learned
from crds.fleetautoscaler import FleetAutoscaler
from policies.census import Members
from policies.demand.estimate import Demand
from policies.demand.starts import Starts, startup_seconds
from policies.rules.adaptive import key_in
from policies.rules.evaluation import adaptive_in
from policies.servers import ABSENT, ALLOCATED, READY, RESERVED, Key, Server
from policies.snapshot import Snapshot

__all__ = ["Learner", "exhausted_keys", "freed_between", "requests_between", "startup_seconds", "takes_players"]


class Learner:
    """Time passes for it only at events and ticks, so what it learns does not depend on how often it is asked."""

    def __init__(self) -> None:
        # Both are by the name in the policy, which is empty for whole servers.
        self.demands: dict[str, Demand] = {}
        self.keys: dict[str, Key | None] = {}
        self.starts = Starts()
        # The demands as of the last event, once a tick has counted the silence since as a time without requests.
        self._before_silence: dict[str, Demand] | None = None

    def follow(self, autoscaler: FleetAutoscaler, snapshot: Snapshot, now: float) -> None:
        """Matches the demands to the policies. A new one starts from the stored status, or else from a guess."""
        members, template = snapshot.members, snapshot.target.template
        keys = {each.key or "": key_in(each, template) for each in adaptive_in(autoscaler.spec.policy)}
        if keys != self.keys:
            for name in self.demands.keys() - keys.keys():
                del self.demands[name]
            for name in (each for each in keys if each not in self.demands):
                stored, key = next((each for each in autoscaler.learned() if each.key == name), None), keys[name]
                in_use = members.used[key] if key else members.states[ALLOCATED]
                self.demands[name] = Demand(stored) if stored else Demand.guessed(in_use, name)
                self.demands[name].pass_time(now)
            self.keys, self._before_silence = keys, None
        exhausted = exhausted_keys(members, keys.values())
        for name, key in keys.items():
            self.demands[name].exhausted = key in exhausted
            self.demands[name].slots = template.get(key, ABSENT).free if key else 1

    def observe(
        self,
        now: float,
        requests: Mapping[Key | None, int],
        exhausted: Collection[Key | None],
        startup: float | None,
        freed: Mapping[Key | None, int],
        node_wait: float = 0.0,
    ) -> None:
        self._before_silence = None
        for name, key in self.keys.items():
            demand = self.demands[name]
            demand.pass_time(now)
            if startup is not None:
                demand.started(startup, node_wait)
            demand.exhausted = key in exhausted
            if number := requests.get(key):
                demand.requested(number)
            if key and (number := freed.get(key)):
                demand.freed(number)

    def tick(self, now: float) -> None:
        if self._before_silence is None:
            self._before_silence = {name: demand.copy() for name, demand in self.demands.items()}
        for demand in self.demands.values():
            demand.pass_time(now)

    def skip_time(self) -> None:
        """Leaves the time since the last event or tick out of the rates, as it was not observed."""
        for demand in self.demands.values():
            demand.skip_time()

    def forget_silence(self) -> None:
        """Leaves out all the time since the last event, in which there turn out to have been requests."""
        self.demands.update(self._before_silence or {})
        self._before_silence = None
        self.skip_time()

    def learned(self) -> list[Learned]:
        return [demand.learned(name) for name, demand in self.demands.items()]


def exhausted_keys(members: Members, keys: Iterable[Key | None]) -> list[Key | None]:
    """Returns the keys with nothing free. With no server in use either, the buffer has turned nobody away."""
    if members.states[READY] > members.cordoned_states[READY] or not members.states[ALLOCATED]:
        return []
    capacity, used, closed = members.allocated_capacity, members.allocated_used, members.cordoned_allocated_free
    return [key for key in keys if key is None or capacity[key] - used[key] <= closed[key]]


def requests_between(old: Server, new: Server | None, keys: Iterable[Key | None]) -> dict[Key | None, int]:
    return {key: _requests(old, new, key) for key in keys} if new else {}


def _requests(old: Server, new: Server, key: Key | None) -> int:
    if key is None:
        return int(new.state in (ALLOCATED, RESERVED) and not old.pinned)
    # A first count comes from the template, not from a player.
    return max(0, new.usage.get(key, ABSENT).used - old.usage[key].used) if key in old.usage else 0


def takes_players(server: Server) -> bool:
    """Whether a new player can be given a free slot of this server."""
    return server.serving and server.is_open and not (server.dying or server.standing.fenced)


def freed_between(old: Server, new: Server | None, keys: Iterable[Key | None]) -> dict[Key | None, int]:
    """Returns the slots that a change frees for other players, or as a negative number the free ones that it loses."""
    return {key: _freed(old, new, key) for key in keys if key and key in old.usage} if takes_players(old) else {}


def _freed(old: Server, new: Server | None, key: Key) -> int:
    before = old.usage[key]
    if new is None or new.dying or not new.serving:
        # An idle server that goes is a scale-down, which says nothing about demand.
        return -max(0, before.free) if old.pinned or before.used else 0
    if key not in new.usage or not takes_players(new):
        return 0
    after = new.usage[key]
    return max(0, min(before.used - after.used, after.free - max(0, before.free)))
