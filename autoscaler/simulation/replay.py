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
from autoscaler.simulation.nodes import SCAN_SECONDS
from autoscaler.simulation.pool import VirtualPool, nodes_for
from autoscaler.simulation.results import Run, Series
from autoscaler.simulation.retiring import RecordedFleet, RetiringScaler
from autoscaler.simulation.scaler import VirtualScaler, check_size
from autoscaler.simulation.workload import Opening, StartupTimes, Workload
from crds.fleetautoscaler import FleetAutoscaler
from crds.fleetpool import FleetPool
from policies.snapshot import Target

MAX_INTERVALS = 720


@dataclass(frozen=True)
class SimulationConfig:
    startup_seconds: float = 60.0
    servers_per_node: int = 16
    matchmaker: Matchmaker = Matchmaker.pack
    # Where start-ups vary. Then `startup_seconds` is the usual one.
    startup_times: StartupTimes | None = None
    # The decimals of a run's hours.
    hour_digits: int = 3
    # How long a node takes to come, and how long one stays that is not needed.
    node_startup_seconds: float = 0.0
    node_idle_seconds: float = 0.0
    # The pool that the autoscaler is in. It is set for each run.
    pool: FleetPool | None = None
    # A search needs no more of a run once it has missed more requests than this.
    most_missed: float = inf


class Carried(NamedTuple):
    """Holds what a replay takes over from the one before a gap: the autoscaler's status, and its idle servers."""

    status: dict[str, Any] | None = None
    idle: int = 0
    pool_status: dict[str, Any] | None = None


def interval_edges(*workloads: Workload) -> list[float]:
    start, end = workloads[0].start, workloads[-1].end
    count = max(1, min(MAX_INTERVALS, int(end - start)))
    return [start + (end - start) * index / count for index in range(count)] + [end]


class Replay:
    """Plays one run, of as many copies of the autoscaler as the workload has fleets.

    It raises PolicyError if the policy has no answer for this target.
    """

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
        waits = config.node_startup_seconds, config.node_idle_seconds
        self._nodes = nodes = nodes_for(config.pool)(config.servers_per_node, *waits, spreads=not target.packed)
        self._fleets = [
            (partial(RecordedFleet, target.template) if self._retires else VirtualFleet)(
                slots=workload.slots,
                startup_seconds=config.startup_seconds,
                matchmaker=config.matchmaker,
                startup_times=config.startup_times,
                nodes=nodes,
                packed=target.packed,
            )
            for _ in range(workload.fleets)
        ]
        # When each player leaves, from which server, and of which fleet.
        self._departures: list[tuple[float, int, int]] = [(inf, 0, 0)]
        self._now, self._arrived = workload.start, 0
        # The whole stays of all who have been seated, in seconds.
        self._stays = sum(leaves_at - workload.start for leaves_at in workload.running)
        for index, fleet in enumerate(self._fleets):
            fleet.index = index
        self._scalers = [self._start_warm(fleet, target) for fleet in self._fleets]
        self._pool = self._start_pool(config.pool) if config.pool else None
        self._scan_at = inf if nodes.is_instant and not self._pool else self._now
        nodes.begin(self._now)

    def carry_on(self) -> Carried:
        learned = [each.model_dump() for each in self._scalers[0].scaler.learner.learned()]
        pool = {"learned": self._pool.pool.sizer.growth.learned().model_dump()} if self._pool else None
        return Carried({"adaptive": learned}, self._fleets[0].size - self._fleets[0].allocated, pool)

    def run(self, on_interval: Callable[[], object] = lambda: None, edges: Sequence[float] = ()) -> Run:
        """It ends early, with the figures so far, once more requests are missed than the config's `most_missed`."""
        fleets, metadata, series, config = self._fleets, self._autoscaler.metadata, Series(), self._config
        warm, edges = sum(each.created for each in fleets), edges or interval_edges(self._workload)
        ready = size = all_missed = 0.0
        for edge in edges[1:]:
            length, paid = edge - self._now, self._nodes.seconds
            ready_seconds, server_seconds, missed = self._play_until(edge)
            self._nodes.pay_until(edge)
            ready, size, all_missed = ready + ready_seconds, size + server_seconds, all_missed + missed
            series.spare.append(round(ready_seconds / length, 2))
            series.size.append(round(server_seconds / length, 2))
            series.nodes.append(round((self._nodes.seconds - paid) / length, 2))
            series.missed.append(missed)
            on_interval()
            if all_missed > config.most_missed:
                break
        playing = self._stays - sum(leaves_at - self._now for leaves_at, *_ in self._departures if leaves_at < inf)
        floor, digits = playing / self._workload.slots / 3600, config.hour_digits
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
            floor_server_hours=round(floor, digits),
            node_hours=round(self._nodes.seconds / 3600, digits),
            floor_node_hours=round(floor / config.servers_per_node, digits),
            created=sum(each.created for each in fleets) - warm,
            removed=sum(each.removed for each in fleets),
            pool=config.pool.metadata.name if config.pool else None,
            series=series,
        )
        for fleet in (each for each in fleets if isinstance(each, RecordedFleet)):
            run.cordons, run.uncordons = run.cordons + fleet.cordons, run.uncordons + fleet.uncordons
            run.dropped += fleet.dropped
        return run

    def _start_warm(self, fleet: VirtualFleet, target: Target) -> VirtualScaler:
        """Seats those who are already playing, and adds the spare servers that the policy wants for them."""
        now, workload, due = self._now, self._workload, self._nodes.due
        # No pause, Advise mode or stored status of a live autoscaler has any place in a replay.
        metadata = self._autoscaler.metadata.model_copy(update={"annotations": {}})
        spec = self._autoscaler.spec.model_copy(update={"mode": "Apply"})
        status, opening = self._carried.status, workload.opening or Opening(target.replicas, 0, ())
        autoscaler = self._autoscaler.model_copy(update={"metadata": metadata, "spec": spec, "status": status})

        def started_at(replicas: int) -> VirtualScaler:
            driver = RetiringScaler if self._retires else VirtualScaler
            scaler = driver(autoscaler, replace(target, replicas=replicas), fleet, now, fleet.index / workload.fleets)
            scaler.observe(now, started=self._config.startup_seconds)  # It would have seen the warm servers start.
            return scaler

        def add_ready_server() -> None:
            fleet.create(self._now)
            fleet.finish_start()

        running = iter(workload.running[fleet.index :: workload.fleets])
        for players in opening.memberships:
            add_ready_server()
            server = fleet.seat(players)
            for leaves_at in islice(running, players):
                heappush(self._departures, (leaves_at, server, fleet.index))
        for leaves_at in running:
            if fleet.exhausted:
                add_ready_server()
            heappush(self._departures, (leaves_at, fleet.join() or 0, fleet.index))
        wanted = started_at(opening.size).wanted(now)
        if self._carried.idle:
            wanted = max(wanted, fleet.size + self._carried.idle)
        if self._config.pool and (most := self._config.pool.spec.max_servers):
            wanted = max(fleet.size, min(wanted, most // workload.fleets))
        check_size((wanted - fleet.allocated) * workload.fleets)
        while fleet.size < wanted - opening.starting:
            add_ready_server()
        # As many are still starting as really were, or every gap in a record would hand the policy a full buffer.
        for index in range(starting := wanted - fleet.size):
            fleet.create(now - self._config.startup_seconds * (1 - (index + 0.5) / starting))
        while due and due[0][0] < now:
            fleet.finish_start()
        return started_at(wanted)

    def _start_pool(self, model: FleetPool) -> VirtualPool:
        model = model.model_copy(update={"status": self._carried.pool_status})
        pool = VirtualPool(model, self._nodes, self._fleets, self._scalers)
        pool.pool.sizer.growth.nodes.note(self._config.node_startup_seconds, -inf)  # It would have seen nodes come.
        pool.look(self._now)
        return pool

    def _scan(self, now: float) -> None:
        self._scan_at = now + SCAN_SECONDS
        if self._pool:
            self._pool.look(now)
        self._nodes.scan(now)

    def _play_until(self, edge: float) -> tuple[float, float, int]:  # noqa: C901 (a call for each event is slow)
        """Returns the seconds of Ready servers and of all servers, and the requests missed."""
        fleets, scalers, departures, nodes = self._fleets, self._scalers, self._departures, self._nodes
        due = nodes.due
        arrivals, stays, asked = self._workload.arrivals, self._workload.stays, self._workload.asked
        last_arrival, sees_events, moves_wake = len(arrivals), scalers[0].sees_events, scalers[0].moves_wake
        budgeted = self._pool if self._config.pool and self._config.pool.spec.max_servers else None
        ready_seconds = server_seconds = 0.0
        missed, before, arrived, wakes = 0, self._now, self._arrived, [each.scaler.wake_at for each in scalers]
        ready, size, wake_at = sum(each.ready for each in fleets), sum(each.size for each in fleets), min(wakes)
        while True:
            arrival = arrivals[arrived] if arrived < last_arrival else inf
            departure, started = departures[0][0], due[0][0] if due else inf
            # The earliest of these comes next. A call of `min` would slow the whole run by several percent.
            now = wake_at if wake_at > before else before
            now = arrival if arrival < now else now
            now = departure if departure < now else now
            now = started if started < now else now
            now = self._scan_at if self._scan_at < now else now
            now = edge if edge < now else now
            elapsed, before = now - before, now
            ready_seconds += elapsed * ready
            server_seconds += elapsed * size
            if now == edge:
                self._now, self._arrived = now, arrived
                return ready_seconds, server_seconds, missed
            if now == arrival:
                index = asked[arrived] if asked else 0
                fleet, scaler = fleets[index], scalers[index]
                arrived += 1
                if fleet.exhausted:  # Nobody sees a refused request, so nothing reacts to it.
                    missed += 1
                    continue
                ready, size, allocated = ready - fleet.ready, size - fleet.size, fleet.allocated
                heappush(departures, (now + stays[arrived - 1], fleet.join() or 0, index))
                self._stays += stays[arrived - 1]
                if sees_events:
                    scaler.observe(now, joined=True, allocated=fleet.allocated > allocated)
            elif now == departure:
                _, server, index = heappop(departures)
                fleet, scaler = fleets[index], scalers[index]
                ready, size = ready - fleet.ready, size - fleet.size
                freed = fleet.leave(server, now)
                if sees_events:
                    scaler.observe(now, freed=freed)
            elif now == started:
                fleet = due[0][2]
                ready += (has_started := fleet.finish_start())
                if not (has_started and sees_events):
                    continue  # Only what is learned from it can change a decision.
                ready, size, scaler = ready - fleet.ready, size - fleet.size, scalers[index := fleet.index]
                scaler.observe(now, started=fleet.last_startup)
            elif now == self._scan_at:
                self._scan(now)
                if self._pool:  # It may have stepped any of them.
                    wake_at = min(wakes := [each.scaler.wake_at for each in scalers])
                    ready, size = sum(each.ready for each in fleets), sum(each.size for each in fleets)
                continue
            else:
                fleet, scaler = fleets[index := wakes.index(wake_at)], scalers[index]
                ready, size = ready - fleet.ready, size - fleet.size
            if now < wakes[index] and not moves_wake:
                scaler.step_between_ticks(now)
            else:
                scaler.step(now)
                wakes[index] = scaler.scaler.wake_at
                wake_at = min(wakes)
            ready, size = ready + fleet.ready, size + fleet.size
            if nodes.waiting and nodes.free:
                nodes.place_waiting(now)
            if budgeted:
                budgeted.count(str(index))
