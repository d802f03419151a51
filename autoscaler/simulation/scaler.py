"""Drives a Scaler in virtual time, and plays the part of the controllers that carry its steps out."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Protocol

from autoscaler.simulation.cordonable_fleet import CordonableFleet
from autoscaler.simulation.fleet import VirtualFleet
from crds.fleetautoscaler import FleetAutoscaler
from policies.decision import Fault, PolicyError
from policies.demand.learning import learned_keys
from policies.retire.plan import RetirePlan
from policies.scale_down.strategies import strategy_for
from policies.scaler import events
from policies.scaler.lazy_scaler import LazyScaler
from policies.servers import Key
from policies.targets import Target
from policies.waiting.report import Report
from policies.waiting.unit import demand_unit

MAX_IDLE = 100_000
_NONE: Mapping[Key | None, int] = {}


def check_size(idle: int) -> None:
    if idle > MAX_IDLE:
        raise PolicyError(f"it asks for {idle:,} spare servers, and a simulation takes at most {MAX_IDLE:,}")


class Timer(Protocol):
    @property
    def wake_at(self) -> float:
        """When to step again, if nothing more happens."""


class VirtualScaler:
    """Sizes one fleet. It raises PolicyError if the policy has no answer for this target."""

    def __init__(
        self, autoscaler: FleetAutoscaler, target: Target, fleet: VirtualFleet, now: float, spread: float = 0.0
    ) -> None:
        self._fleet = fleet
        self._target_of_size = cache(lambda replicas: replace(target, replicas=replicas, deleting=False))
        self._resize(target.replicas)
        snapshot = fleet.snapshot(self._target)
        # Whether lost servers are replaced up to the replica count, whatever the autoscaler wants by now.
        self._refills = bool(strategy_for(snapshot).size_to_create(1, 0))

        self.scaler = LazyScaler(autoscaler, now, spread=spread, ticks_only=autoscaler.is_agones_kind)
        self.scaler.preview(snapshot, now)  # It learns nothing until it has seen the target.
        self._follows_changes = self.scaler.status.follows_changes
        self._unit = demand_unit(autoscaler.spec.policy, target.template)
        self._count_requests_in(list(learned_keys(autoscaler.spec.policy, target.template).values()))
        # Whether its pool wants nodes emptied, for which cordons go by how full the nodes are.
        self.repacks = False
        # It is kept up to date once there has been a report.
        self.last_served_at = now

    def _count_requests_in(self, keys: list[Key | None]) -> None:
        self._learned_keys = keys
        self._request_for_server: Mapping[Key | None, int] = dict.fromkeys(keys, 1)
        self._request_for_slot: Mapping[Key | None, int] = dict.fromkeys(filter(None, keys), 1)
        # If not, `observe` need not be called.
        self.observes = bool(keys) or self._follows_changes

    @property
    def timer(self) -> Timer:
        return self.scaler

    def wanted(self, now: float) -> int:
        """Returns the size that the policy asks for, as if no window or rate limit held it back."""
        decision = self.scaler.preview(self._fleet.snapshot(self._target), now).decision
        self._check(decision.failures)
        if decision.active and decision.recommended is not None:
            return decision.recommended
        return max(self.replicas, self._fleet.size)

    def observe(
        self, now: float, *, joined: bool = False, allocated: bool = False, freed: int = 0, started: float | None = None
    ) -> None:
        """Tells the Scaler of a change: a player `joined` and so `allocated` a server, `freed` slots, or a start."""
        if self._learned_keys:
            fleet = self._fleet
            requests = _NONE
            if joined:
                self.last_served_at = now
                requests = self._request_for_server if allocated else self._request_for_slot
            exhausted: list[Key | None] | tuple[None, ...] = ()
            if fleet.allocated and not fleet.ready:
                exhausted = self._learned_keys if fleet.exhausted else (None,)
            slots = dict.fromkeys(self._request_for_slot, freed) if freed else _NONE
            self.scaler.observe(events.DemandSeen(now, requests, exhausted, started, slots, fleet.last_wait))
        if self._follows_changes:
            self.scaler.observe(events.ServersChanged(now))

    def report(self, now: float, name: str, report: Report) -> None:
        """Tells the Scaler of a FleetDemand. From then on it is also told who is served, under any policy."""
        if self._unit not in self._learned_keys:
            self._count_requests_in([*self._learned_keys, self._unit])
        self._fleet.eased = False
        self.scaler.observe(events.DemandReported(now, name, report))

    def step(self, now: float, is_follow_up: bool = False) -> bool:
        """Resizes the fleet, after a change or at the Scaler's `wake_at`. Returns whether callouts are due."""
        fleet = self._fleet
        step = None
        if now >= self.scaler.wake_at:
            if self.repacks:
                fleet.count_nodes()
            step = self.scaler.step_lazily(self._snapshot, now)
        elif not fleet.eased:
            # A set replaces a lost server only if the autoscaler still wants it, so that counts as growth too.
            size = self.replicas if self._refills or fleet.size > self.replicas else fleet.size
            step = self.scaler.step_lazily(self._snapshot, now, size)
        if step is None:
            if self._refills and fleet.size < self.replicas:
                self._fill(self.replicas, now)
            return False

        if step.failures:
            self._check(step.failures)
        is_resized = step.desired > self.replicas or (step.tick and step.desired < self.replicas)
        if is_resized:
            self._resize(step.desired)
        if step.tick:
            self._remove_surplus(now)
        has_cordoned = step.retirement is not None and self._retire(step.retirement, now)
        size = self.replicas if self._refills else step.desired
        # After a cordon, the follow-up step says how many servers a set needs.
        if fleet.size < size and (self._refills or not has_cordoned):
            self._fill(size, now)

        # The controller also steps again, when it sees its own writes. Otherwise that would change nothing.
        if (has_cordoned or (is_resized and self._follows_changes)) and not is_follow_up:
            self.scaler.observe(events.StepWanted())
            self.step(now, is_follow_up=True)
        return step.callouts_due

    def _check(self, failures: tuple[Fault, ...]) -> None:
        """A callout may answer the next time. Any other policy would fail for the rest of the run."""
        if failures and not self.scaler.status.calls_out:
            raise PolicyError(*failures[0])

    def _resize(self, replicas: int) -> None:
        self.replicas = replicas
        self._target: Target = self._target_of_size(replicas)
        self._snapshot = self._fleet.live_snapshot(self._target)

    def _remove_surplus(self, now: float) -> None:
        fleet = self._fleet
        if fleet.size > max(self.replicas, fleet.allocated):
            for victim in strategy_for(fleet.snapshot(self._target)).victims(self.replicas):
                fleet.remove(victim, now)
            self.observe(now)

    def _fill(self, size: int, now: float) -> None:
        fleet = self._fleet
        if size > MAX_IDLE:
            check_size(size - fleet.allocated)
        while fleet.size < size:
            fleet.create(now)

    def _retire(self, plan: RetirePlan, now: float) -> bool:
        """Carries out a plan of cordons. Returns whether there was anything to do."""
        if not plan.has_writes:
            return False
        fleet = self._fleet
        assert isinstance(fleet, CordonableFleet)
        for cordoning in (*plan.cordon, *plan.mark):
            if fleet.members.named(cordoning.server.name):
                fleet.cordon(cordoning.server.name, cordoning.reason, now)
        for server, _ in plan.uncordon:
            fleet.uncordon(server.name)
            reopened = fleet.members.named(server.name)
            self.scaler.observe(events.ServerUpdated(now, server, reopened, fleet.members, self._target))
        for server, _ in plan.remove:
            fleet.remove(server, now)
        self.scaler.observe(events.ServersChanged(now))
        self.observe(now)
        return True
