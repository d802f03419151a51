"""Keeps the demand of each of an autoscaler's Adaptive policies up to date."""

from collections import deque
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from math import inf

import msgspec

from crds.fields.policy import Policy
from crds.fleetautoscaler import FleetAutoscaler
from policies.census import Members
from policies.demand.estimate import Demand
from policies.demand.patience import Promise
from policies.demand.starts import Starts
from policies.model.room import counted_room
from policies.rules.adaptive import key_in
from policies.rules.evaluation import adaptive_in
from policies.servers import ABSENT, ALLOCATED, READY, RESERVED, Key, Server, Usage
from policies.snapshot import Snapshot

# A burst may have been under way for this long when its first report comes.
_FIRST_REPORT_SECONDS = 10.0
# Reports that come back sooner than this unlearn nothing. Otherwise ones that keep lapsing would undo all learning.
_MIN_UNREPORTED_SECONDS = 900.0


class DemandSeen(msgspec.Struct, frozen=True, gc=False):
    """What a change to a server tells of the demand. The key None stands for whole servers."""

    at: float
    requests: Mapping[Key | None, int]
    # The keys in which nothing is free from now on.
    exhausted: Collection[Key | None]
    # How long the server took to start, if it has just become Ready.
    startup_seconds: float | None
    # Slots that players have freed for others. A negative number is of free slots that ended with their server.
    freed: Mapping[Key | None, int]
    # How long it waited for a node, before its start.
    node_wait_seconds: float


@dataclass(slots=True)
class _Checkpoint:
    """Holds the demands as a tick found them, and the last tick that came with no event since."""

    at: float
    demands: dict[str, Demand]
    silent_until: float


class Learner:
    """Time passes for it only at events and ticks, so what it learns does not depend on how often it is asked."""

    def __init__(self) -> None:
        # Both are by the name in the policy, which is empty for whole servers.
        self.demands: dict[str, Demand] = {}
        self.keys: dict[str, Key | None] = {}
        self._starts = Starts()
        # The demands as of the last event, once a tick has counted the silence since as a time without requests.
        self._before_silence: dict[str, Demand] | None = None
        self._checkpoints: deque[_Checkpoint] = deque()
        # What the reports promise, and the unit that they count in.
        self.promise: Promise | None = None
        self._reported_key: Key | None = None
        self._unreported_since = -inf

    def follow(self, autoscaler: FleetAutoscaler, snapshot: Snapshot, now: float) -> None:
        """Matches the demands to the policies, and notes whether anything is free."""
        template = snapshot.target.template
        keys = learned_keys(autoscaler.spec.policy, template)
        if keys != self.keys:
            for name in self.demands.keys() - keys.keys():
                del self.demands[name]
            for name, key in keys.items():
                if name not in self.demands:
                    self.demands[name] = _first_demand(autoscaler, name, key, snapshot.members)
                    self.demands[name].pass_time(now)
            self.keys = keys
            self._before_silence = None
            self._checkpoints.clear()
            self._pass_promise_on()
        exhausted = exhausted_keys(snapshot.members, keys.values())
        for name, key in keys.items():
            self.demands[name].exhausted = key in exhausted
            self.demands[name].slots = template.get(key, ABSENT).free if key else 1

    def follow_reports(self, key: Key | None, promise: Promise | None, now: float) -> None:
        """Takes what the reports promise from now on. As they begin, it unlearns a burst that was taken for a surge."""
        if self.promise and not promise:
            self._unreported_since = now
        elif promise and not self.promise and now >= self._unreported_since + _MIN_UNREPORTED_SECONDS:
            self._unlearn_burst(key, now)
        if bool(promise) != bool(self.promise):
            for demand in self.demands.values():
                demand.pass_time(now)
        self.promise = promise
        self._reported_key = key
        self._pass_promise_on()

    def demand_in(self, key: Key | None) -> Demand | None:
        return next((self.demands[name] for name, other in self.keys.items() if other == key), None)

    def joined_line(self, key: Key | None, number: int, now: float) -> None:
        """Counts requests that a report says have come."""
        demand = self.demand_in(key)
        if demand:
            self._before_silence = None
            demand.pass_time(now)
            demand.requested(number, is_reported=True)

    def _pass_promise_on(self) -> None:
        for name, key in self.keys.items():
            self.demands[name].promise = self.promise if key == self._reported_key else None

    def _unlearn_burst(self, key: Key | None, now: float) -> None:
        self._drop_old_checkpoints(now)
        if not self._checkpoints:
            return
        checkpoint = self._checkpoints[0]
        for name in (name for name, other in self.keys.items() if other == key):
            earlier = self.demands[name].as_it_was(checkpoint.demands[name])
            earlier.pass_time(checkpoint.silent_until)
            earlier.skip_time()
            if earlier.rate < self.demands[name].rate:
                self.demands[name] = earlier
        self._before_silence = None

    def _drop_old_checkpoints(self, now: float) -> None:
        """Leaves as the first the newest one that is from before any burst that has yet to be reported."""
        while len(self._checkpoints) > 1 and self._checkpoints[1].at <= now - _FIRST_REPORT_SECONDS:
            self._checkpoints.popleft()

    def read(
        self, old: Server, new: Server | None, members: Members, now: float, keys: Collection[Key | None]
    ) -> DemandSeen:
        """Returns what a change to one server tells in these keys. `members` are the target's servers after it."""
        start = self._starts.follow(old, new, now)
        return DemandSeen(
            at=now,
            requests=requests_between(old, new, keys),
            exhausted=exhausted_keys(members, keys),
            startup_seconds=start.seconds if start else None,
            freed=freed_between(old, new, keys),
            node_wait_seconds=start.node_wait if start else 0.0,
        )

    def observe(self, seen: DemandSeen) -> None:
        self._before_silence = None
        for name, key in self.keys.items():
            demand = self.demands[name]
            demand.pass_time(seen.at)
            if seen.startup_seconds is not None:
                demand.started(seen.startup_seconds, seen.node_wait_seconds)
            demand.exhausted = key in seen.exhausted
            if requests := seen.requests.get(key):
                demand.requested(requests)
            if key and (freed := seen.freed.get(key)):
                demand.freed(freed)

    def tick(self, now: float) -> None:
        if self._before_silence is None:
            self._before_silence = {name: demand.copy() for name, demand in self.demands.items()}
            self._checkpoints.append(_Checkpoint(now, self._before_silence, now))
            self._drop_old_checkpoints(now)
        else:
            self._checkpoints[-1].silent_until = now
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
        self._checkpoints.clear()
        self._pass_promise_on()
        self.skip_time()


def learned_keys(policy: Policy, template: Mapping[Key, Usage]) -> dict[str, Key | None]:
    """Returns what a policy's Adaptive parts learn about, by the name that they give it."""
    return {block.key or "": key_in(block, template) for block in adaptive_in(policy)}


def _first_demand(autoscaler: FleetAutoscaler, name: str, key: Key | None, members: Members) -> Demand:
    """Starts from the stored status, or else from a guess."""
    for stored in autoscaler.learned():
        if stored.key == name:
            return Demand(stored)
    return Demand.guessed(members.used[key] if key else members.states[ALLOCATED], name)


def exhausted_keys(members: Members, keys: Iterable[Key | None]) -> list[Key | None]:
    """Returns the keys with nothing free. With no server in use either, the buffer has turned nobody away."""
    if members.states[READY] > members.cordoned_states[READY] or not members.states[ALLOCATED]:
        return []
    return [key for key in keys if key is None or counted_room(members, key, allocated_only=True) <= 0]


def requests_between(old: Server, new: Server | None, keys: Iterable[Key | None]) -> dict[Key | None, int]:
    return {key: _requests(old, new, key) for key in keys} if new else {}


def _requests(old: Server, new: Server, key: Key | None) -> int:
    if key is None:
        return int(new.state in (ALLOCATED, RESERVED) and not old.pinned)
    if key not in old.usage:  # A first count comes from the template, not from a player.
        return 0
    return max(0, new.usage.get(key, ABSENT).used - old.usage[key].used)


def freed_between(old: Server, new: Server | None, keys: Iterable[Key | None]) -> dict[Key | None, int]:
    """Returns the slots that a change frees for other players, or as a negative number the free ones that it loses.

    A player who leaves a server that takes nobody new frees nothing. A server in use that ends loses its free slots.
    """
    if not old.takes_players:
        return {}
    return {key: _freed(old, new, key) for key in keys if key and key in old.usage}


def _freed(old: Server, new: Server | None, key: Key) -> int:
    before = old.usage[key]
    if new is None or new.dying or not new.serving:
        # An idle server that goes is a scale-down, which says nothing about demand.
        return -max(0, before.free) if old.pinned or before.used else 0
    if key not in new.usage or not new.takes_players:
        return 0
    after = new.usage[key]
    return max(0, min(before.used - after.used, after.free - max(0, before.free)))
