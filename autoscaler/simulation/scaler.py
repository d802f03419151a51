"""An autoscaler and its target's reconciler, acting on a virtual fleet through the real decision code."""

from dataclasses import replace
from math import inf

from autoscaler.simulation.fleet import VirtualFleet
from crds.fleetautoscaler import FleetAutoscaler
from policies.decision import Decision, PolicyError
from policies.demand import Demand
from policies.engine import decide, pace
from policies.history import History
from policies.rollout.plan import plan_set, size_to_create
from policies.rules.adaptive import spare_needed
from policies.rules.evaluation import adaptive_in, next_change
from policies.scale_down.agones import agones_order
from policies.snapshot import SetTarget, Target, is_set


class VirtualScaler:
    """A week is half a million events but only a few thousand situations, so each one's answer is kept."""

    def __init__(self, autoscaler: FleetAutoscaler, target: Target, fleet: VirtualFleet, start: float) -> None:
        self._spec = spec = autoscaler.spec
        self._paced = bool(spec.behavior or spec.scale_to_zero)
        unpaced = spec.model_copy(update={"behavior": None, "scale_to_zero": None})
        metadata = autoscaler.metadata.model_copy(update={"annotations": {}})
        self._autoscaler = autoscaler.model_copy(update={"spec": unpaced, "metadata": metadata})
        self._target = replace(target, replicas=0, deleting=False)
        self._fleet = fleet
        self._is_set = isinstance(target, SetTarget)
        self._ticks_only = autoscaler.is_agones_kind
        self._sync_seconds = autoscaler.sync_seconds
        self._adaptive = adaptive_in(spec.policy)
        self._answers: dict[tuple[int, ...], Decision] = {}
        self._history = History(0)
        self.demands: list[tuple[Demand, bool]] = []  # Each with whether it counts players, not servers.
        self.replicas = target.replicas
        self._next_sync = start
        self._next_edge = next_change(spec.policy, start) or inf

    @property
    def next_tick(self) -> float:
        return self._next_sync if self._ticks_only else min(self._next_sync, self._next_edge)

    def warm_up(self, now: float, startup_seconds: float) -> None:
        """Take up the policy's answer for those who are playing, as if it had been running before."""
        fleet = self._fleet
        for key in dict.fromkeys(policy.key or "" for policy in self._adaptive):
            demand = self._history.demands[key] = Demand.guessed(fleet.playing if key else fleet.allocated)
            demand.started(startup_seconds)  # It would have seen the warm servers start.
            self.demands.append((demand, bool(key)))
        decision = self._answer(now)
        self.replicas = decision.desired if decision.active else max(self.replicas, fleet.size)
        demands, self._history = self._history.demands, History(self.replicas)
        self._history.demands = demands

    def tick(self, now: float) -> None:
        if now >= self._next_sync:
            self._next_sync += self._sync_seconds
        if now >= self._next_edge:
            self._answers.clear()
            self._next_edge = next_change(self._spec.policy, now) or inf
        self.replicas = self._desired(now)
        if self._fleet.size > max(self.replicas, self._fleet.allocated):
            self._shrink(now)
        self._fill(self.replicas, now)

    def react(self, now: float) -> None:
        """To a change in the fleet."""
        if self._ticks_only:
            self._fill(self.replicas, now)
            return
        desired = self._desired(now)
        if desired > self.replicas:
            self.replicas = desired
        self._fill(size_to_create(self.replicas, desired if self._is_set else None), now)

    def _fill(self, size: int, now: float) -> None:
        while self._fleet.size < size:
            self._fleet.create(now)

    def _shrink(self, now: float) -> None:
        snapshot = self._fleet.snapshot(replace(self._target, replicas=self.replicas))
        if is_set(snapshot):
            victims = [victim.server for victim in plan_set(snapshot, now).victims]
        else:
            victims = agones_order(snapshot)[: self._fleet.size - self.replicas]
        for victim in victims:
            self._fleet.remove(victim)

    def _desired(self, now: float) -> int:
        decision = self._answer(now)
        wanted = decision.desired if decision.active else self.replicas
        if not self._paced:
            return wanted
        history = self._history
        history.note_size(self.replicas, now)
        in_use = decision.in_use if decision.active else bool(self._fleet.allocated)
        paced = pace(self._spec, wanted, self.replicas, history, now, in_use=in_use)
        history.note(paced.recommended, self._spec.behavior, now, in_use=in_use)
        return paced.size

    def _answer(self, now: float) -> Decision:
        fleet, demands = self._fleet, self._history.demands
        situation = (
            fleet.allocated,
            fleet.playing,
            *[spare_needed(each, demands[each.key or ""]) for each in self._adaptive],
        )
        decision = self._answers.get(situation)
        if decision is None:
            decision = decide(self._autoscaler, fleet.in_use_only(self._target), now, history=self._history)
            if decision.faults:
                raise PolicyError(decision.faults[0])
            if len(self._answers) > 200_000:
                self._answers.clear()
            self._answers[situation] = decision
        return decision
