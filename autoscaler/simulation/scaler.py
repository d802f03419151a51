"""Drives a Scaler in virtual time, and plays the part of its target's own controller."""

from collections.abc import Hashable, Mapping
from dataclasses import replace

from autoscaler.simulation.fleet import VirtualFleet
from crds.fleetautoscaler import FleetAutoscaler
from policies.decision import PolicyError
from policies.rules.buffer import clamp
from policies.scale_down.strategies import strategy_for
from policies.scaler import events
from policies.scaler.machine import Scaler
from policies.scaler.recommendation import Recommendation
from policies.servers import Key
from policies.snapshot import Target

_MAX_KEPT = 200_000
_NO_REQUESTS: Mapping[Key | None, int] = {}
MAX_IDLE = 100_000


def check_size(idle: int) -> None:
    if idle > MAX_IDLE:
        raise PolicyError(f"it asks for {idle:,} spare servers, and a simulation takes at most {MAX_IDLE:,}")


class VirtualScaler:
    """A week is half a million events but only a few thousand situations, so each one's recommendation is kept."""

    def __init__(
        self, autoscaler: FleetAutoscaler, target: Target, fleet: VirtualFleet, now: float, spread: float = 0.0
    ) -> None:
        self.replicas = target.replicas
        self._target = replace(target, deleting=False)
        self._fleet, self._spec = fleet, autoscaler.spec
        # Whether a pool may give it another size than it wants.
        self.is_steered = False
        self._recommendations: dict[Hashable, Recommendation] = {}
        # The replica count after a step between ticks, and the size up to which servers are then created.
        self._growth: dict[Hashable, tuple[int, int]] = {}
        # Agones's own autoscaler acts on its ticks alone.
        self._ticks_only = autoscaler.is_agones_kind
        self.scaler = Scaler(autoscaler, now, spread=spread, on_edges=not self._ticks_only)
        self.scaler.prepare(fleet.in_use_only(self._target), now)
        keys = list(self.scaler.learner.keys.values())
        self.sees_events = bool(keys) or self.scaler.keeps_history
        # Whether a change to a server can move the Scaler's `wake_at`.
        self.moves_wake = self.scaler.keeps_history
        self._needs_every_step = self._ticks_only or self.scaler.keeps_history or self.scaler.calls_out
        self._keys, self._guesses = keys, bool(keys)
        self._requests_for_a_server: Mapping[Key | None, int] = dict.fromkeys(keys, 1)
        self._requests_for_a_slot: Mapping[Key | None, int] = dict.fromkeys(filter(None, keys), 1)
        self.observe(now)

    def wanted(self, now: float) -> int:
        """Returns the size that the policy asks for, as if no window or rate limit held it back."""
        recommendation, spec = self._recommend(now), self._spec
        if recommendation.answer is None:
            return max(self.replicas, self._fleet.size)
        return clamp(recommendation.answer.replicas, spec.min_replicas, spec.max_replicas)[0]

    def observe(
        self, now: float, *, joined: bool = False, allocated: bool = False, freed: int = 0, started: float | None = None
    ) -> None:
        """Tells the Scaler of a change: a player `joined` and so `allocated` a server, `freed` slots, or a start."""
        fleet, scaler = self._fleet, self.scaler
        if self._keys:
            requests = (
                self._requests_for_a_server if allocated else self._requests_for_a_slot if joined else _NO_REQUESTS
            )
            exhausted = () if fleet.ready or not fleet.allocated else self._keys if fleet.exhausted else (None,)
            slots = dict.fromkeys(self._requests_for_a_slot, freed) if freed else _NO_REQUESTS
            scaler.learner.observe(now, requests, exhausted, started, slots, fleet.last_wait)
        if scaler.keeps_history:
            scaler.observe(events.ServersChanged(now))

    def step(self, now: float) -> bool:
        """Resizes the fleet, after a change or at the Scaler's `wake_at`. Returns whether callouts are due."""
        scaler, fleet = self.scaler, self._fleet
        due = scaler.take_tick(now)
        if self._ticks_only and not due:
            self._fill(self.replicas, now)
            return False
        recommendation = self._recommend(now)
        desired = scaler.resize(recommendation, self.replicas, now).size
        tick, callouts_due = scaler.tick_or_callouts(recommendation, due=due)
        if desired > self.replicas or (tick and desired != self.replicas):
            self.replicas = desired
            if scaler.keeps_history:  # The controller also steps again, when it sees its own write.
                scaler.resize(self._recommend(now), desired, now)
        if tick and fleet.size > max(self.replicas, fleet.allocated):
            snapshot = fleet.snapshot(replace(self._target, replicas=self.replicas))
            for victim in strategy_for(snapshot).victims(self.replicas):
                fleet.remove(victim, now)
            self.observe(now)
        if fleet.size < self.replicas:
            self._fill(recommendation.strategy.size_to_create(self.replicas, desired), now)
        return callouts_due

    def step_between_ticks(self, now: float) -> None:
        """Does what `step` does before the Scaler's `wake_at`, but reuses the outcome where nothing is remembered."""
        if self._guesses or self._needs_every_step or self.is_steered:
            self.step(now)
            return
        fleet = self._fleet
        situation = fleet.allocated, fleet.playing, self.replicas, self.scaler.fingerprint()
        if (sizes := self._growth.get(situation)) is None:
            recommendation = self._recommend(now)
            desired = self.scaler.resize(recommendation, self.replicas, now).size
            replicas = max(desired, self.replicas)
            if len(self._growth) > _MAX_KEPT:
                self._growth.clear()
            sizes = self._growth[situation] = replicas, recommendation.strategy.size_to_create(replicas, desired)
        self.replicas, size = sizes
        if fleet.size < size:
            self._fill(size, now)

    def _fill(self, size: int, now: float) -> None:
        if size > MAX_IDLE:
            check_size(size - self._fleet.allocated)
        while self._fleet.size < size:
            self._fleet.create(now)

    def _recommend(self, now: float) -> Recommendation:
        fleet, scaler = self._fleet, self.scaler
        if self._guesses:  # Until it has measured something, Adaptive holds the size, which counts idle servers too.
            self._guesses = any(each.only_guessed for each in scaler.learner.demands.values())
        if self._guesses:
            return scaler.recommend(fleet.snapshot(replace(self._target, replicas=self.replicas)), now)
        # Only a callout's answer can depend on the replica count.
        situation = fleet.allocated, fleet.playing, scaler.calls_out and self.replicas, scaler.fingerprint()
        recommendation = self._recommendations.get(situation)
        if recommendation is None:
            recommendation = scaler.recommend(fleet.in_use_only(replace(self._target, replicas=self.replicas)), now)
            if recommendation.faults and not scaler.calls_out:
                raise PolicyError(recommendation.faults[0])
            if len(self._recommendations) > _MAX_KEPT:
                self._recommendations.clear()
            self._recommendations[situation] = recommendation
        return recommendation
