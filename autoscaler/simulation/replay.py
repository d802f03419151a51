"""Plays one workload against one autoscaler, event by event."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from heapq import heappop, heappush
from itertools import islice
from math import inf
from typing import Any, NamedTuple

from autoscaler.simulation.fleet import VirtualFleet
from autoscaler.simulation.matchmaker import Matchmaker
from autoscaler.simulation.results import Run, Series
from autoscaler.simulation.retiring import RecordedFleet, RetiringScaler
from autoscaler.simulation.scaler import VirtualScaler
from autoscaler.simulation.workload import Opening, StartupTimes, Workload
from crds.fleetautoscaler import FleetAutoscaler
from policies.snapshot import Target

MOST_INTERVALS = 720


@dataclass(frozen=True)
class SimulationConfig:
    startup_seconds: float = 60.0
    servers_per_node: int = 16
    matchmaker: Matchmaker = Matchmaker.pack
    # Where start-ups vary. Then `startup_seconds` is the usual one.
    startup_times: StartupTimes | None = None
    # The decimals of a run's hours.
    hour_digits: int = 3


class Carried(NamedTuple):
    """Holds what a replay takes over from the one before a gap: the autoscaler's status, and its idle servers."""

    status: dict[str, Any] | None = None
    idle: int = 0


def interval_edges(*workloads: Workload) -> list[float]:
    start, end = workloads[0].start, workloads[-1].end
    count = max(1, min(MOST_INTERVALS, int(end - start)))
    return [start + (end - start) * index / count for index in range(count)] + [end]


class Replay:
    """Plays one run. It raises PolicyError if the policy has no answer for this target."""

    def __init__(
        self,
        autoscaler: FleetAutoscaler,
        target: Target,
        workload: Workload,
        config: SimulationConfig,
        carried: Carried | None = None,
    ) -> None:
        self._autoscaler, self._workload, self._config = autoscaler, workload, config
        self._carried = carried or Carried()
        self._retires = autoscaler.spec.retire is not None and not autoscaler.is_agones_kind
        self._fleet = (partial(RecordedFleet, target.template) if self._retires else VirtualFleet)(
            slots=workload.slots,
            startup_seconds=config.startup_seconds,
            servers_per_node=config.servers_per_node,
            matchmaker=config.matchmaker,
            startup_times=config.startup_times,
        )
        self._departures: list[tuple[float, int]] = [(inf, 0)]
        self._now, self._arrived = workload.start, 0
        # The whole stays of all who have been seated, in seconds.
        self._stays = sum(leaves_at - workload.start for leaves_at in workload.running)
        self._scaler = self._start_warm(target)

    def carry_on(self) -> Carried:
        learned = [each.model_dump() for each in self._scaler.scaler.learner.learned()]
        return Carried({"adaptive": learned}, self._fleet.size - self._fleet.allocated)

    def run(self, on_interval: Callable[[], object] = lambda: None, edges: Sequence[float] = ()) -> Run:
        fleet, metadata, series = self._fleet, self._autoscaler.metadata, Series()
        warm, edges, digits = fleet.created, edges or interval_edges(self._workload), self._config.hour_digits
        ready = size = nodes = 0.0
        for edge in edges[1:]:
            length = edge - self._now
            ready_seconds, server_seconds, node_seconds, missed = self._play_until(edge)
            ready, size, nodes = ready + ready_seconds, size + server_seconds, nodes + node_seconds
            series.spare.append(round(ready_seconds / length, 2))
            series.size.append(round(server_seconds / length, 2))
            series.missed.append(missed)
            on_interval()
        playing = self._stays - sum(leaves_at - self._now for leaves_at, _ in self._departures if leaves_at < inf)
        run = Run(
            self._autoscaler.api_version,
            self._autoscaler.kind,
            metadata.namespace,
            metadata.name,
            policy=self._autoscaler.spec.policy.type,
            requests=self._arrived,
            missed=sum(series.missed),
            idle_server_hours=round(ready / 3600, digits),
            server_hours=round(size / 3600, digits),
            floor_server_hours=round(playing / self._workload.slots / 3600, digits),
            node_hours=round(nodes / 3600, digits),
            created=fleet.created - warm,
            removed=fleet.removed,
            series=series,
        )
        if isinstance(fleet, RecordedFleet):
            run.cordons, run.uncordons, run.dropped = fleet.cordons, fleet.uncordons, fleet.dropped
        return run

    def _start_warm(self, target: Target) -> VirtualScaler:
        """Seats those who are already playing, and adds the spare servers that the policy wants for them."""
        fleet, now = self._fleet, self._now
        # No pause, Advise mode or stored status of a live autoscaler has any place in a replay.
        metadata = self._autoscaler.metadata.model_copy(update={"annotations": {}})
        spec = self._autoscaler.spec.model_copy(update={"mode": "Apply"})
        status, opening = self._carried.status, self._workload.opening or Opening(target.replicas, 0, ())
        autoscaler = self._autoscaler.model_copy(update={"metadata": metadata, "spec": spec, "status": status})

        def started_at(replicas: int) -> VirtualScaler:
            driver = RetiringScaler if self._retires else VirtualScaler
            scaler = driver(autoscaler, replace(target, replicas=replicas), fleet, now)
            scaler.observe(now, started=self._config.startup_seconds)  # It would have seen the warm servers start.
            return scaler

        def add_ready_server() -> None:
            fleet.create(self._now)
            fleet.finish_start()

        running = iter(self._workload.running)
        for players in opening.seating:
            add_ready_server()
            server = fleet.seat(players)
            for leaves_at in islice(running, players):
                heappush(self._departures, (leaves_at, server))
        for leaves_at in running:
            if fleet.exhausted:
                add_ready_server()
            heappush(self._departures, (leaves_at, fleet.join() or 0))
        wanted = started_at(opening.size).wanted(now)
        if self._carried.idle:
            wanted = max(wanted, fleet.size + self._carried.idle)
        while fleet.size < wanted - opening.starting:
            add_ready_server()
        # As many are still starting as really were, or every gap in a record would hand the policy a full buffer.
        for index in range(starting := wanted - fleet.size):
            fleet.create(now - self._config.startup_seconds * (1 - (index + 0.5) / starting))
        while fleet.next_ready_at < now:
            fleet.finish_start()
        return started_at(wanted)

    def _play_until(self, edge: float) -> tuple[float, float, float, int]:
        fleet, scaler, departures, arrivals = self._fleet, self._scaler, self._departures, self._workload.arrivals
        last_arrival, sees_events, moves_wake = len(arrivals), scaler.sees_events, scaler.moves_wake
        ready_seconds = server_seconds = node_seconds = 0.0
        missed, before, wake_at = 0, self._now, scaler.scaler.wake_at
        while True:
            arrival = arrivals[self._arrived] if self._arrived < last_arrival else inf
            departure, started = departures[0][0], fleet.next_ready_at
            # The earliest of these comes next. A call of `min` would slow the whole run by several percent.
            now = wake_at if wake_at > before else before
            now = arrival if arrival < now else now
            now = departure if departure < now else now
            now = started if started < now else now
            now = edge if edge < now else now
            elapsed, before = now - before, now
            ready_seconds += elapsed * fleet.ready
            server_seconds += elapsed * fleet.size
            node_seconds += elapsed * fleet.nodes
            if now == edge:
                self._now = now
                return ready_seconds, server_seconds, node_seconds, missed
            if now == arrival and fleet.exhausted:  # Nobody sees a refused request, so nothing reacts to it.
                missed += 1
                self._arrived += 1
                continue
            if now == arrival:
                allocated, stay = fleet.allocated, self._workload.stays[self._arrived]
                heappush(departures, (now + stay, fleet.join() or 0))
                self._stays += stay
                self._arrived += 1
                if sees_events:
                    scaler.observe(now, joined=True, allocated=fleet.allocated > allocated)
            elif now == departure:
                freed = fleet.leave(heappop(departures)[1])
                if sees_events:
                    scaler.observe(now, freed=freed)
            elif now == started:
                if not (fleet.finish_start() and sees_events):
                    continue  # Only what is learned from it can change a decision.
                scaler.observe(now, started=fleet.last_startup)
            if now < wake_at and not moves_wake:
                scaler.step_between_ticks(now)
            else:
                scaler.step(now)
                wake_at = scaler.scaler.wake_at
