"""Makes and drops each autoscaler's state, and records the cluster's events in it before any controller is told."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from autoscaler.kube.clock import Clock
from autoscaler.kube.resources import ObjectKey
from autoscaler.state.autoscalers import AutoscalerState, Notice
from autoscaler.state.debug import debug, debugging
from autoscaler.state.events import EventHandler
from autoscaler.state.records import AutoscalerRecord, NativeAutoscaler, TargetRecord
from crds.fleetautoscaler import TargetId
from policies.census import Census
from policies.model.changes import Change
from policies.model.conflicts import WriterClaim
from policies.scaler import events
from policies.servers import Server


class AutoscalerStates(EventHandler):
    """Finds the states by key and by target, and says which autoscaler may write to a target."""

    def __init__(
        self,
        cached: Mapping[ObjectKey, AutoscalerRecord],
        servers: Census,
        find_target: Callable[[TargetId], TargetRecord | None],
        clock: Clock,
    ) -> None:
        self._cached = cached
        self._servers = servers
        self._find_target = find_target
        self._clock = clock
        self._by_key: dict[ObjectKey, AutoscalerState] = {}
        self._by_target: dict[TargetId, tuple[AutoscalerState, ...]] = {}
        self._natives: dict[TargetId, set[NativeAutoscaler]] = {}

    def __iter__(self) -> Iterator[AutoscalerState]:
        return iter(self._by_key.values())

    def __getitem__(self, key: ObjectKey) -> AutoscalerState:
        return self._by_key[key]

    def get(self, key: ObjectKey) -> AutoscalerState | None:
        return self._by_key.get(key)

    def of(self, target: TargetId) -> tuple[AutoscalerState, ...]:
        return self._by_target.get(target, ())

    def claims_on(self, target: TargetId) -> list[WriterClaim]:
        """Returns the claims of all who would write to a target: our autoscalers, and its platform's own."""
        claims = [state.record.claim for state in self.of(target)]
        return [*filter(None, claims), *(native.claim for native in self.natives_of(target))]

    def natives_of(self, target: TargetId) -> Iterable[NativeAutoscaler]:
        return self._natives.get(target, ())

    def acting_on(self, target: TargetId) -> AutoscalerState | None:
        """Returns our autoscaler that may write to a target, or None if there is none or it yields to Agones's."""
        claims = self.claims_on(target)
        if not claims:
            return None
        first = min(claims)
        return next((state for state in self.of(target) if state.record.claim == first), None)

    def update(self, old: AutoscalerRecord | None, new: AutoscalerRecord | None) -> None:
        """Follows a change in the cache. This alone makes and drops states."""
        if old:
            state = self._by_key[old.key]
            self._unindex(state, old.target)
            if new is None or new.uid != old.uid:
                del self._by_key[old.key]
                state.drop(old)
        if new:
            if new.key not in self._by_key:
                self._by_key[new.key] = AutoscalerState(new.key, self._cached, self._clock)
            if new.target:
                self._by_target[new.target] = (*self.of(new.target), self._by_key[new.key])

    def _unindex(self, state: AutoscalerState, target: TargetId | None) -> None:
        if target is None:
            return
        self._by_target[target] = tuple(other for other in self.of(target) if other is not state)
        if not self._by_target[target]:
            del self._by_target[target]

    def update_native(self, old: NativeAutoscaler | None, new: NativeAutoscaler | None) -> None:
        """Follows a change to one of a platform's own autoscalers."""
        if old:
            self._natives[old.target].discard(old)
            if not self._natives[old.target]:
                del self._natives[old.target]
        if new:
            self._natives.setdefault(new.target, set()).add(new)

    def autoscaler_changed(self, old: AutoscalerRecord | None, new: AutoscalerRecord | None) -> None:
        if old and new and old.uid == new.uid:
            self._by_key[new.key].record_changed(new_generation=new.generation != old.generation)

    def cache_synced(self) -> None:
        for state in self:
            state.observe(events.Resumed())

    def events_missed(self, target: TargetId) -> None:
        for state in self.of(target):
            debug(state.key, "events were missed, so its windows start anew")
            state.observe(events.EventsMissed(self._clock.now()))

    def handler_failed(self, target: TargetId, error: Exception) -> None:
        for state in self.of(target):
            state.notes.internal_error = Notice(repr(error), self._clock.now())

    def server_changed(self, target: TargetId, old: Server | None, new: Server | None, change: Change) -> None:
        for state in self.of(target):
            scaler = state.scaler_if_started
            if scaler is None:
                continue
            if change is Change.CORDON:
                scaler.observe(events.StepWanted())
            elif change is Change.EASED:  # No pass follows until the Scaler wakes, so it has to know now.
                scaler.observe(events.ServersChanged(state.changed_at or self._clock.now()))
            elif state.changed_at is None:
                state.changed_at = self._clock.now()

    def server_observed(self, old: Server, new: Server | None, late: bool) -> None:
        assert old.owner is not None
        for state in self.of(old.owner):
            if debugging():
                debug(state.key, "server %s was %s, and is %s", old.name, _describe(old), _describe(new))
            scaler = state.scaler_if_started
            # Start-ups are measured even where nothing needs them yet, since a FleetDemand may come at any time.
            if scaler and (scaler.status.follows_servers or old.starting):
                record = self._find_target(old.owner)
                target = record.target if record else None
                members = self._servers.members(old.owner)
                scaler.observe(events.ServerUpdated(self._clock.now(), old, new, members, target, late))


def _describe(server: Server | None) -> str:
    if server is None:
        return "gone"
    parts = ["terminating" if server.terminating else server.state or "new"]
    if server.cordon.reason:
        parts.append(f"cordoned ({server.cordon.reason})")
    parts += [f"{key.name} {used}/{capacity}" for key, (used, capacity) in server.usage.items()]
    return ", ".join(parts)
