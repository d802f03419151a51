"""Defines a Recording: the part of one autoscaler's record that can be replayed, as a simulation's Source."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from heapq import merge

from autoscaler.dryrun.inputs.inventory import InputError, Inventory
from autoscaler.history.levels import Interval, gaps_between
from autoscaler.kube.resources import ObjectKey
from autoscaler.simulation.figures import quantity
from autoscaler.simulation.matchmaker import Matchmaker
from autoscaler.simulation.recorded.counted import Counted, count_requests
from autoscaler.simulation.recorded.period import Period
from autoscaler.simulation.recorded.startups import RecordedStartups
from autoscaler.simulation.recorded.unseen import Unseen, estimate, with_lines_undone
from autoscaler.simulation.recorded.workloads import split, workload_of
from autoscaler.simulation.replay import MAX_INTERVALS, SimulationConfig
from autoscaler.simulation.simulate import Pairs, Scenario, Source, target_for
from autoscaler.simulation.workload import SimulatedWorkload
from crds.conditions import to_timestamp
from crds.fields.shortage import Shortage
from crds.fleetautoscaler import FleetAutoscaler
from policies.decision import PolicyError
from policies.rules.evaluation import keys_named
from policies.servers import Usage
from policies.shortages.aftermath import DRAIN_SECONDS
from policies.shortages.losses import CONFIDENCE
from policies.targets import Target
from policies.wording import lasted, listed

# In less time than this between two gaps, no policy has done anything yet.
MIN_PERIOD_SECONDS = 5
# No policy would have prevented these, and a replay has none of them.
_NOT_REPLAYED = "Unschedulable", "CreationRefused", "ServersFailing", "Cordoned", "Paused"


@dataclass(frozen=True)
class Recording:
    key: ObjectKey
    periods: Sequence[Period]
    unseen: Unseen
    counted: Counted
    played: Sequence[SimulatedWorkload]
    # What was left out, in sentences.
    notes: Sequence[str]
    # A buffer is to be fitted to it, so where the record leaves doubt, it has the harder case.
    is_for_tuning: bool = False

    @property
    def seconds(self) -> float:
        return sum(period.end - period.start for period in self.periods)

    @property
    def misses_not_replayed(self) -> int:
        """How many of the estimated misses had a cause that a replay does not have."""
        return sum(self.unseen.by_cause[cause] for cause in _NOT_REPLAYED)

    @property
    def has_blind_time(self) -> bool:
        """Whether requests may have found no server that are in no run, or are in it later than they came."""
        return bool(self.unseen.drained or self.unseen.unknown_seconds or self.unseen.left_out)

    @property
    def has_unreported_line(self) -> bool:
        """Whether those who found no server mostly waited, with no reporter to say since when."""
        return self.unseen.drained > self.unseen.by_cause.total()

    def scenario(self) -> Scenario:
        """Returns the scenario that is most like what was recorded."""
        periods = self.periods
        plain = SimulationConfig()
        startups = [startup for period in periods for startup in period.startups]
        times = RecordedStartups(startups) if startups else None
        opened = sum(period.opened for period in periods)
        opened_early = sum(period.opened_early for period in periods)
        spans = [span for period in periods for span in period.spans]
        config = SimulationConfig(
            startup_seconds=times.usual if times else plain.startup_seconds,
            servers_per_node=max(span.servers_per_node for span in spans) or plain.servers_per_node,
            matchmaker=Matchmaker.spread if 2 * opened_early > opened else Matchmaker.pack,
            startup_times=times,
            hour_digits=5,
            wait_seconds=self._patience(),
            gives_up=bool(self.counted.waits.gave_up) and not self.is_for_tuning,
            reports_demand=self.counted.is_reported,
        )
        requests = sum(len(period.arrivals) for period in periods)
        stay = sum(span.demand_seconds for span in spans) / max(1, requests)
        return Scenario(match_seconds=max(1.0, stay), config=config)

    def _patience(self) -> float | None:
        """Returns how long a replayed request may wait, or None if nothing shows that clients wait at all."""
        if self.is_for_tuning:  # That players have had to wait is no reason to plan for them to.
            return 0.0 if self.counted.is_reported else None
        if self.counted.is_reported:
            return self.counted.patience
        # Those who drained came just as a real server did, and must not be missed if the replay's comes a little later.
        return DRAIN_SECONDS if self.has_unreported_line else None

    def target_for(
        self, inventory: Inventory, autoscaler: FleetAutoscaler, scenario: Scenario
    ) -> tuple[Target, list[str]]:
        name, slots = self.periods[0].unit
        target, notes = target_for(inventory, autoscaler, replace(scenario, players_per_server=slots))
        read = {key.name for key in keys_named(autoscaler.spec.policy, target.template)}
        if read and name not in read:
            what = f"the counter or list {name}" if name else "whole servers"
            raise PolicyError(f"it reads {listed(sorted(read))}, but the record of {self.key} counts {what}")
        template = {
            key: Usage(usage.used, usage.used + slots) if key.name == name else usage
            for key, usage in target.template.items()
        }
        if template != target.template:
            notes.append(f"Gave each server room for {slots} in {name}, as in the record.")
        return replace(target, template=template), notes

    def workloads(self, pairs: Pairs, scenario: Scenario) -> Sequence[SimulatedWorkload]:
        return self.played

    def split(self, share: float) -> tuple[Source, Source]:
        first, rest = split(self.played, share)
        return replace(self, played=first), replace(self, played=rest)

    def describe(self, workloads: Sequence[SimulatedWorkload], scenario: Scenario) -> list[str]:
        name, slots = self.periods[0].unit
        config = scenario.config
        seen = sum(len(period.arrivals) for period in self.periods) + len(self.counted.unserved)
        what = f"one of a server's {slots} places in {name}" if name else "a server"
        notes = [
            f"The record of {self.key} from {to_timestamp(self.periods[0].start)} to "
            f"{to_timestamp(self.periods[-1].end)} has {quantity(seen, 'request')} for {what}, with their real stays.",
            *self.notes,
            *self._of_waits(config),
            *self._of_unseen(),
        ]
        if config.startup_times:
            notes.append(f"Start-up times are those of {config.startup_times}.")
        else:
            given = any(period.startups for period in self.periods)
            why = "" if given else " No real one was seen to start, so set that with --startup."
            notes.append(f"A server starts in {config.startup_seconds:g} s.{why}")
        lobbies = f" A player joins the {config.matchmaker.choice}." if slots > 1 else ""
        return [*notes, f"A node holds {quantity(config.servers_per_node, 'server')}.{lobbies}"]

    def _of_waits(self, config: SimulationConfig) -> Iterator[str]:
        counted = self.counted
        if not counted.is_reported:
            return
        how = "derived from the line's length and the allocations" if counted.is_derived else "counted"
        yield f"Demand was reported, so each request comes when it really came, and its real wait is {how}."
        if counted.unserved:
            yield f"Of those, {len(counted.unserved):,} gave up or still waited, and borrow another's stay."
        if self.is_for_tuning and not config.wait_seconds:
            yield "The target is for requests that are served at once. To let them wait, give --wait."
        elif config.wait_seconds == counted.patience and not self.is_for_tuning:
            shown = "those who gave up" if counted.waits.gave_up else "the longest real wait"
            yield f"The patience of {counted.patience:g} s goes by {shown}. Set another with --wait."

    def _of_unseen(self) -> Iterator[str]:
        unseen = self.unseen
        estimated = unseen.by_cause.total()
        if unseen.shortages:
            how = f"as a lower bound with {CONFIDENCE} confidence" if unseen.is_lower_bound else "from their rate"
            yield (
                f"Requests can't be seen while nothing is free. For {quantity(unseen.shortages, 'shortage')}, "
                f"{quantity(estimated, 'request')} more {'is' if estimated == 1 else 'are'} estimated {how}."
            )
        if self.misses_not_replayed:
            causes = ", ".join(cause for cause in _NOT_REPLAYED if unseen.by_cause[cause])
            yield (
                f"Of those, {self.misses_not_replayed:,} were turned away for a cause that no policy would have "
                f"prevented: {causes}. A replay has no such trouble, and may serve them."
            )
        if unseen.drained:
            when = "when they were served, so a replay's waits and misses are only lower bounds"
            if self.is_for_tuning:
                when = "at the rate before their shortage, which may be faster than they came"
            yield (
                f"{quantity(unseen.drained, 'request')} took the room as soon as it came, and had probably waited. "
                f"They are replayed {when}. The gateway or a FleetDemand would tell when they came."
            )
        if unseen.unknown_seconds or unseen.left_out:
            length = f"For {lasted(unseen.unknown_seconds)}" if unseen.unknown_seconds else "At times"
            yield (
                f"{length} nothing was free and nothing shows who came, so how many left in all is not known. "
                "If your clients never retry, `compare --no-retries` adds an estimate of them."
            )


def make_recording(
    key: ObjectKey,
    asked: Interval,
    periods: Sequence[Period],
    shortages: Sequence[Shortage],
    seed: int = 0,
    *,
    no_retries: bool = False,
    for_tuning: bool = False,
) -> Recording:
    """Keeps the periods that can be replayed together, and says what that leaves out. Raises InputError if none can."""
    length = lasted(round(asked[1] - asked[0]))
    if not periods:
        raise InputError(
            f"nothing is recorded of {key} in the last {length}; check that `fleetscale status` shows its servers, "
            "and that the controller keeps its record through a restart, with --history"
        )
    usable = [period for period in periods if period.end - period.start >= MIN_PERIOD_SECONDS]
    if not usable:
        raise InputError(f"the record of {key} is too short: a replay needs {MIN_PERIOD_SECONDS} s without a gap")
    unit = usable[-1].unit
    kept = [period for period in usable if period.unit == unit]
    unseen = estimate(kept, shortages, seed, no_retries=no_retries, for_tuning=for_tuning)
    counted = count_requests(kept, seed)
    seen = counted.requests
    if for_tuning and unseen.drained:
        seen = [with_lines_undone(period, real, shortages) for period, real in zip(kept, seen, strict=True)]
    step = max(1.0, (kept[-1].end - kept[0].start) / MAX_INTERVALS / 2)
    workloads = [
        workload_of(period, merge(real, estimated), step)
        for period, real, estimated in zip(kept, seen, unseen.requests, strict=True)
    ]

    notes = []
    if kept[0].start - asked[0] >= 1:
        notes.append(f"It goes back only {lasted(round(asked[1] - kept[0].start))}, not {length}.")
    unused = sum(period.end - period.start for period in usable if period.unit != unit)
    if unused:
        notes.append(f"For {lasted(round(unused))} it counted another unit or capacity, so that time is not used.")
    return Recording(key, kept, unseen, counted, workloads, [*notes, *_gap_notes(kept, asked[1])], for_tuning)


def _gap_notes(periods: Sequence[Period], until: float) -> list[str]:
    gaps = gaps_between(((period.start, period.end) for period in periods), periods[0].start, until)
    gaps = [(start, end) for start, end in gaps if end - start >= 1]
    if not gaps:
        return []
    seconds = sum(end - start for start, end in gaps)
    start, end = max(gaps, key=lambda gap: gap[1] - gap[0])
    which = "the longest " if len(gaps) > 1 else ""
    return [
        f"Left out of every run, and empty in the charts: {lasted(round(seconds))} in {quantity(len(gaps), 'gap')} of "
        f"the record, {which}from {to_timestamp(start)} to {to_timestamp(end)}."
    ]
