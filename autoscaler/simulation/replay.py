"""Plays one workload against one autoscaler, event by event."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from heapq import heappop, heappush
from itertools import islice
from math import inf
from typing import Any, NamedTuple

from autoscaler.simulation import reporter
from autoscaler.simulation.cordonable_fleet import CordonableFleet
from autoscaler.simulation.fleet import VirtualFleet
from autoscaler.simulation.line import Line, Patience
from autoscaler.simulation.matchmaker import Matchmaker
from autoscaler.simulation.nodes import SCAN_SECONDS
from autoscaler.simulation.pool import VirtualPool, nodes_for
from autoscaler.simulation.resting_scaler import RestingScaler, can_rest
from autoscaler.simulation.results import Run, Series
from autoscaler.simulation.scaler import Timer, VirtualScaler, check_size
from autoscaler.simulation.waits import WaitCounts
from autoscaler.simulation.workload import Opening, SimulatedWorkload, StartupTimes
from crds.fleetautoscaler import FleetAutoscaler
from crds.fleetpool import FleetPool
from policies.targets import Target
from policies.waiting.report import Ramp, Report

MAX_INTERVALS = 720
_WARM_STARTS = 20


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
    # How long a request may wait for a server before it is missed. With None, it is refused at once.
    wait_seconds: float | None = None
    # Whether a missed request leaves the line, and whether our autoscalers are told who waits.
    gives_up: bool = False
    reports_demand: bool = True
    # The autoscaler of each fleet, where they are not all alike. It is set for each run.
    fleet_autoscalers: Sequence[FleetAutoscaler] = ()
    # The requests that the autoscaler is told to expect. It is set for each run.
    expected: Sequence[Ramp] = ()

    def tells_who_waits(self, autoscaler: FleetAutoscaler) -> bool:
        return self.wait_seconds is not None and self.reports_demand and not autoscaler.is_agones_kind


class Carried(NamedTuple):
    """Holds what a replay takes over from the one before a gap: the autoscaler's status, and its idle servers."""

    status: dict[str, Any] | None = None
    idle: int = 0
    pool_status: dict[str, Any] | None = None
    # The waits so far, to which it adds its own.
    waits: WaitCounts | None = None


def interval_edges(*workloads: SimulatedWorkload) -> list[float]:
    """Divides the time of a report evenly, for its series."""
    start = workloads[0].start
    end = workloads[-1].end
    count = max(1, min(MAX_INTERVALS, int(end - start)))
    return [start + (end - start) * index / count for index in range(count)] + [end]


class _Played(NamedTuple):
    ready_seconds: float
    server_seconds: float
    missed: int


class Replay:
    """Plays one run, of as many copies of the autoscaler as the workload has fleets.

    It raises PolicyError if the policy has no answer for this target.
    """

    def __init__(
        self,
        autoscaler: FleetAutoscaler,
        target: Target,
        workload: SimulatedWorkload,
        config: SimulationConfig,
        carried: Carried | None = None,
    ) -> None:
        self._autoscaler = autoscaler
        self._workload = workload
        self._config = config
        self._carried = carried or Carried()
        self._now = workload.start
        self._arrived = 0
        # When each player leaves, from which server, and of which fleet. The first entry never comes.
        self._departures: list[tuple[float, int, int]] = [(inf, 0, 0)]
        # The whole stays of all who have been seated, in seconds.
        self._stays = sum(leaves_at - workload.start for leaves_at in workload.running)

        self._nodes = nodes_for(config.pool)(
            config.servers_per_node, config.node_startup_seconds, config.node_idle_seconds, spreads=not target.packed
        )
        self._fleets = [self._new_fleet(target, index) for index in range(workload.fleets)]
        self._scalers = [self._start_warm(fleet, target) for fleet in self._fleets]
        self._waits = self._carried.waits or WaitCounts()
        self._lines = self._new_lines()
        self._pool = self._start_pool(config.pool) if config.pool else None
        self._scan_at = inf if self._nodes.is_instant and not self._pool else self._now
        self._nodes.begin(self._now)

    def carry_on(self) -> Carried:
        """Returns what the replay after a gap takes over."""
        fleet = self._fleets[0]
        status = self._scalers[0].scaler.status
        stored: dict[str, Any] = {"adaptive": [demand.model_dump() for demand in status.learned()]}
        if status.startup:
            stored["startup"] = status.startup.model_dump()
        pool_status = {"learned": self._pool.pool.sizer.learned().model_dump()} if self._pool else None
        return Carried(stored, fleet.size - fleet.allocated, pool_status, self._waits)

    def run(self, on_interval: Callable[[], object] = lambda: None, edges: Sequence[float] = ()) -> Run:
        """It ends early, with the figures so far, once more requests are missed than the config's `most_missed`."""
        warm_servers = sum(fleet.created for fleet in self._fleets)
        series = Series()
        ready_seconds = server_seconds = 0.0
        missed = 0
        for edge in (edges or interval_edges(self._workload))[1:]:
            length = edge - self._now
            paid = self._nodes.seconds
            played = self._play_until(edge)
            self._nodes.pay_until(edge)
            ready_seconds += played.ready_seconds
            server_seconds += played.server_seconds
            missed += played.missed
            series.spare.append(round(played.ready_seconds / length, 2))
            series.size.append(round(played.server_seconds / length, 2))
            series.nodes.append(round((self._nodes.seconds - paid) / length, 2))
            series.missed.append(played.missed)
            on_interval()
            if missed > self._config.most_missed:
                break
        for line in self._lines:
            line.close(self._now)
        return self._summed_up(_Played(ready_seconds, server_seconds, missed), series, warm_servers)

    def _summed_up(self, played: _Played, series: Series, warm_servers: int) -> Run:
        config = self._config
        fleets = self._fleets
        yet_to_play = sum(leaves_at - self._now for leaves_at, _, _ in self._departures if leaves_at < inf)
        floor_hours = (self._stays - yet_to_play) / self._workload.slots / 3600
        return Run(
            self._autoscaler.api_version,
            self._autoscaler.kind,
            self._autoscaler.metadata.namespace,
            self._autoscaler.metadata.name,
            policy=self._autoscaler.spec.policy.type,
            requests=self._arrived,
            missed=played.missed,
            idle_server_hours=round(played.ready_seconds / 3600, config.hour_digits),
            server_hours=round(played.server_seconds / 3600, config.hour_digits),
            floor_server_hours=round(floor_hours, config.hour_digits),
            node_hours=round(self._nodes.seconds / 3600, config.hour_digits),
            floor_node_hours=round(floor_hours / config.servers_per_node, config.hour_digits),
            created=sum(fleet.created for fleet in fleets) - warm_servers,
            removed=sum(fleet.removed for fleet in fleets),
            cordons=sum(fleet.cordons for fleet in fleets),
            uncordons=sum(fleet.uncordons for fleet in fleets),
            dropped=sum(fleet.dropped for fleet in fleets),
            pool=config.pool.metadata.name if config.pool else None,
            series=series,
            wait_seconds=self._waits.figures(self._arrived) if self._lines else None,
        )

    def _new_fleet(self, target: Target, index: int) -> VirtualFleet:
        retires = self._autoscaler.spec.retire is not None and not self._autoscaler.is_agones_kind
        make_fleet = partial(CordonableFleet, target.template) if retires else VirtualFleet
        fleet = make_fleet(
            slots=self._workload.slots,
            startup_seconds=self._config.startup_seconds,
            matchmaker=self._config.matchmaker,
            startup_times=self._config.startup_times,
            nodes=self._nodes,
            packed=target.packed,
        )
        fleet.index = index
        return fleet

    def _start_warm(self, fleet: VirtualFleet, target: Target) -> VirtualScaler:
        """Seats those who are already playing, and adds the spare servers that the policy wants for them."""
        now = self._now
        fleets = self._workload.fleets
        opening = self._workload.opening or Opening(target.replicas, 0, ())
        self._seat_running(fleet, opening)

        wanted = self._new_scaler(fleet, target, opening.size).wanted(now)
        if self._carried.idle:
            wanted = max(wanted, fleet.size + self._carried.idle)
        budget = self._config.pool.spec.max_servers if self._config.pool else None
        if budget:
            wanted = max(fleet.size, min(wanted, int(self._workload.part_of(budget, fleet.index))))
        check_size((wanted - fleet.allocated) * fleets)

        while fleet.size < wanted - opening.starting:
            self._add_ready_server(fleet)
        # As many are still starting as really were, or every gap in a record would hand the policy a full buffer.
        starting = wanted - fleet.size
        for index in range(starting):
            fleet.create(now - self._config.startup_seconds * (1 - (index + 0.5) / starting))
        while self._nodes.due and self._nodes.due[0][0] < now:
            fleet.finish_start()
        return self._new_scaler(fleet, target, wanted)

    def _seat_running(self, fleet: VirtualFleet, opening: Opening) -> None:
        running = iter(self._workload.running_on(fleet.index))
        for players in opening.players_by_server:
            self._add_ready_server(fleet)
            server = fleet.seat(players)
            for leaves_at in islice(running, players):
                heappush(self._departures, (leaves_at, server, fleet.index))
        for leaves_at in running:
            if fleet.exhausted:
                self._add_ready_server(fleet)
            heappush(self._departures, (leaves_at, fleet.join() or 0, fleet.index))

    def _add_ready_server(self, fleet: VirtualFleet) -> None:
        fleet.create(self._now)
        fleet.finish_start()

    def _new_scaler(self, fleet: VirtualFleet, target: Target, replicas: int) -> VirtualScaler:
        # No pause, Advise mode or stored status of a live autoscaler has any place in a replay.
        own = self._config.fleet_autoscalers
        autoscaler = own[fleet.index] if own else self._autoscaler
        metadata = autoscaler.metadata.model_copy(update={"annotations": {}})
        spec = autoscaler.spec.model_copy(update={"mode": "Apply"})
        changes = {"metadata": metadata, "spec": spec, "status": self._carried.status or self._warm_status()}
        autoscaler = autoscaler.model_copy(update=changes)
        spread = fleet.index / self._workload.fleets
        driver = RestingScaler if self._rests(autoscaler) else VirtualScaler
        opening = self._workload.opening
        since = opening.last_tick(autoscaler, self._now) if opening else self._now
        scaler = driver(autoscaler, replace(target, replicas=replicas), fleet, since, spread)
        if self._config.tells_who_waits(autoscaler):
            scaler.report(self._now, reporter.NAME, reporter.renewed_report(0, self._now))
        if self._config.expected:
            scaler.report(self._now, "expected", Report(expected=tuple(self._expected_by(fleet))))
        scaler.observe(self._now, started=self._config.startup_seconds)  # It would have seen the warm servers start.
        return scaler

    def _warm_status(self) -> dict[str, Any] | None:
        """An autoscaler that has run for a while knows that start-ups don't vary, if they don't."""
        config = self._config
        if config.startup_times or not config.tells_who_waits(self._autoscaler):
            return None
        return {"startup": {"seconds": config.startup_seconds, "starts": _WARM_STARTS}}

    def _expected_by(self, fleet: VirtualFleet) -> Iterator[Ramp]:
        """The fleets share those who are expected as they do the demand."""
        for ramp in self._config.expected:
            yield ramp._replace(requests=len(self._workload.range_of(ramp.requests, fleet.index)))

    def _rests(self, autoscaler: FleetAutoscaler) -> bool:
        """Leaving out idle ticks pays only if there are more ticks than changes."""
        workload = self._workload
        ticks = (workload.end - workload.start) * workload.fleets / autoscaler.sync_seconds
        return can_rest(autoscaler) and ticks > 2 * len(workload.arrivals)

    def _new_lines(self) -> list[Line]:
        """Returns a line for each fleet, or none if requests don't wait."""
        config = self._config
        if config.wait_seconds is None:
            return []
        patience = Patience(config.wait_seconds, config.gives_up)
        is_told = config.tells_who_waits(self._autoscaler)
        heard = reporter.LastHeard(self._now)
        lines = []
        for fleet, driver in zip(self._fleets, self._scalers, strict=True):
            gateway = reporter.VirtualReporter(driver, heard, self._now) if is_told else None
            lines.append(Line(fleet, driver, gateway, patience, self._waits, partial(self._seat, fleet, driver)))
        return lines

    def _seat(self, fleet: VirtualFleet, driver: VirtualScaler, stay: float, now: float) -> None:
        """Serves a request that has waited. `_play_until` does the same for the others, without a call."""
        allocated = fleet.allocated
        heappush(self._departures, (now + stay, fleet.join() or 0, fleet.index))
        self._stays += stay
        if driver.observes:
            driver.observe(now, joined=True, allocated=fleet.allocated > allocated)

    def _start_pool(self, model: FleetPool) -> VirtualPool:
        model = model.model_copy(update={"status": self._carried.pool_status})
        pool = VirtualPool(model, self._nodes, self._fleets, self._scalers)
        pool.pool.sizer.growth.nodes.note(self._config.node_startup_seconds, -inf)  # It would have seen nodes come.
        pool.reconcile(self._now)
        return pool

    def _scan(self, now: float) -> None:
        self._scan_at = now + SCAN_SECONDS
        if self._pool:
            for index in self._pool.reconcile(now):
                if self._lines:  # Its scaler's step may have moved its timer, or lifted a cordon.
                    self._lines[index].step(now)
        self._nodes.scan(now)

    def _play_until(self, edge: float) -> _Played:  # noqa: C901 (a call for each event is slow)
        """Plays each event before `edge`: an arrival, a departure, a start, a scan of the nodes, or a timer."""
        fleets = self._fleets
        drivers = self._scalers
        lines = self._lines
        # What is stepped for each fleet, and what says when.
        steppers: Sequence[Line | VirtualScaler] = lines or drivers
        timers: Sequence[Timer] = lines or [driver.timer for driver in drivers]
        nodes = self._nodes
        starts = nodes.due
        departures = self._departures
        arrivals = self._workload.arrivals
        stays = self._workload.stays
        asked = self._workload.asked
        last_arrival = len(arrivals)
        observes = drivers[0].observes
        budgeted = self._pool if self._pool and self._pool.pool.model.spec.max_servers else None

        before = self._now
        arrived = self._arrived
        wakes = [timer.wake_at for timer in timers]
        wake_at = min(wakes)
        # The totals over the fleets. The fleet that an event changes is taken out of them, and put back afterwards.
        ready = sum(fleet.ready for fleet in fleets)
        size = sum(fleet.size for fleet in fleets)
        ready_seconds = server_seconds = 0.0
        missed = 0
        while True:
            arrival = arrivals[arrived] if arrived < last_arrival else inf
            departure = departures[0][0]
            start = starts[0][0] if starts else inf
            # The earliest of these comes next. A call of `min` would slow the whole run by several percent.
            now = wake_at if wake_at > before else before
            now = arrival if arrival < now else now
            now = departure if departure < now else now
            now = start if start < now else now
            now = self._scan_at if self._scan_at < now else now
            now = edge if edge < now else now
            elapsed = now - before
            before = now
            ready_seconds += elapsed * ready
            server_seconds += elapsed * size

            if now == edge:
                self._now = now
                self._arrived = arrived
                missed += sum(line.take_missed(now) for line in lines)
                return _Played(ready_seconds, server_seconds, missed)
            if now == arrival:
                index = asked[arrived] if asked else 0
                stay = stays[arrived]
                arrived += 1
                fleet = fleets[index]
                if not fleet.exhausted:
                    ready -= fleet.ready
                    size -= fleet.size
                    allocated = fleet.allocated
                    heappush(departures, (now + stay, fleet.join() or 0, index))
                    self._stays += stay
                    if observes:
                        drivers[index].observe(now, joined=True, allocated=fleet.allocated > allocated)
                elif lines:
                    size -= fleet.size
                    lines[index].join(stay, now)
                else:  # Nobody sees a refused request, so nothing reacts to it.
                    missed += 1
                    continue
            elif now == departure:
                _, server, index = heappop(departures)
                fleet = fleets[index]
                ready -= fleet.ready
                size -= fleet.size
                freed = fleet.leave(server, now)
                if observes:
                    drivers[index].observe(now, freed=freed)
            elif now == start:
                fleet = starts[0][2]
                if not fleet.finish_start():
                    continue
                ready += 1
                if not (observes or (lines and lines[fleet.index].length)):
                    continue  # Only what is learned from it, or a request that takes it, can change a decision.
                index = fleet.index
                ready -= fleet.ready
                size -= fleet.size
                drivers[index].observe(now, started=fleet.last_startup)
            elif now == self._scan_at:
                self._scan(now)
                if self._pool:  # It may have stepped any of them.
                    wakes = [timer.wake_at for timer in timers]
                    wake_at = min(wakes)
                    ready = sum(fleet.ready for fleet in fleets)
                    size = sum(fleet.size for fleet in fleets)
                continue
            else:
                index = wakes.index(wake_at)
                fleet = fleets[index]
                ready -= fleet.ready
                size -= fleet.size

            steppers[index].step(now)
            next_wake = timers[index].wake_at
            if next_wake != wakes[index]:
                wakes[index] = next_wake
                wake_at = min(wakes)
            ready += fleet.ready
            size += fleet.size
            if nodes.waiting and nodes.free:
                nodes.place_waiting(now)
            if budgeted:
                budgeted.count(str(index))
