"""Sets what really ran beside replays of policies on the same requests."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace

import msgspec

from autoscaler.dryrun.inputs.inventory import InputError, Inventory
from autoscaler.kube.resources import AUTOSCALERS
from autoscaler.manifests.resources import Parsed
from autoscaler.simulation.figures import quantity
from autoscaler.simulation.recorded.fetching import Present, RecordedPeriod
from autoscaler.simulation.recorded.recording import Recording
from autoscaler.simulation.recorded.verdict import USUAL_ERROR, Verdict, Yardstick, waits_against
from autoscaler.simulation.results import Run, Series, SimulationReport
from autoscaler.simulation.simulate import Progress, Scenario, simulate_each
from crds.conditions import from_timestamp, to_timestamp
from crds.fleetautoscaler import FleetAutoscaler
from crds.fleetpool import FleetPool
from policies.wording import lasted

ACTUAL = "actual"
_FEW_REQUESTS = 100
_DAY = 86_400
Autoscaler = Parsed[FleetAutoscaler]


class Comparison(msgspec.Struct):
    # Its first run is what really ran.
    report: SimulationReport
    # The replay of the policy that ran, and the share by which its server-hours are above the real ones.
    check: Run | None
    error: float | None
    # Whether that replay is close to what really ran, in server-hours and in waits. None if there is none.
    check_passed: bool | None
    verdicts: list[Verdict]
    # The last words, which include the verdicts'.
    answer: list[str]
    # Something was replayed, and so was all that the user gave.
    ok: bool


def compare(
    past: RecordedPeriod,
    present: Present,
    others: Inventory | None,
    scenario: Scenario,
    progress: Progress = lambda _: None,
) -> Comparison:
    """Replays the autoscaler's own policy, and each of `others` on its target. Raises InputError."""
    recording = past.recording
    own = present.autoscaler
    if own is None and others is None:
        raise InputError(f"the policy of {recording.key} is not known, because {present.missing}; give one with -f")
    if others and not others.autoscalers:
        raise InputError(*others.manifests.problems, "there is no FleetAutoscaler in the files of -f")
    if scenario.best_buffer is None:
        # An unreported line came only as fast as it was served, so a buffer that is fitted to it would be too small.
        scenario = replace(scenario, best_buffer=not recording.has_unreported_line)
    ran, doubt = _what_ran(past, present)
    report, check = _replay(recording, present, others, ran, scenario, progress)
    if check and check.error:
        doubt = f"the policy that ran can't be replayed: {check.error}"
        check = None

    replays = report.runs
    actual = _actual(past, report, scenario, ran.model.spec.policy.type if ran and ran.model else "")
    report.runs = [actual, *replays]
    report.errors = list(others.manifests.problems) if others else []
    report.baseline = ACTUAL
    bill = scenario.bill(recording.played)
    bill.fill_in(actual)
    for run in replays:
        # A real node may hold other fleets' servers too, so nodes are best compared between replays.
        bill.fill_in(run, check or actual, report.best_buffer)
    _name_apart(report.runs, recording.key.namespace)

    yardstick = Yardstick(
        actual,
        check,
        inevitable=recording.misses_not_replayed,
        drained=recording.unseen.drained,
        has_blind_time=recording.has_blind_time,
        is_lower_bound=recording.unseen.is_lower_bound,
        waits_in_order=recording.counted.wait_seconds(actual.requests, in_order=True),
    )
    if check:
        report.notes.append("Savings are counted against the replay of what ran, which has the same model of nodes.")
    report.notes += _not_replayed(past, present)
    report.notes.append(_of_the_check(yardstick, ran, doubt, is_lobby=recording.played[0].slots > 1))
    verdicts = [yardstick.judge(run) for run in replays if run.error is None and run is not check]
    given = replays[1:] if own else replays
    ok = any(run.error is None for run in replays) and all(run.error is None for run in given) and not report.errors
    answer = _answer(recording, yardstick, verdicts, replays)
    return Comparison(report, check, yardstick.error, yardstick.has_passed, verdicts, answer, ok)


def _replay(
    recording: Recording,
    present: Present,
    others: Inventory | None,
    ran: Autoscaler | None,
    scenario: Scenario,
    progress: Progress,
) -> tuple[SimulationReport, Run | None]:
    """Returns the replays of the autoscaler's own policy and then of the others, and the replay of what ran."""
    own = present.autoscaler
    chosen = [own] if own else []
    inventory = present.inventory
    if others:
        chosen += [_aimed_at(other, own) for other in others.autoscalers]
        if own is None:
            inventory = others
        if others.pools:
            pools = [_beside(pool, own) for pool in others.pools]
            inventory = Inventory(replace(inventory.manifests, pools=pools))
    was_told = recording.counted.is_reported
    if ran and scenario.config.reports_demand != was_told:  # A reporter is tried out, or the lack of one.
        as_it_ran = replace(scenario, best_buffer=False, config=replace(scenario.config, reports_demand=was_told))
        (check,) = simulate_each([ran], inventory, recording, as_it_ran, lambda _: None).runs
        return simulate_each(chosen, inventory, recording, scenario, progress), check
    if ran is None or ran is own:
        report = simulate_each(chosen, inventory, recording, scenario, progress)
        return report, report.runs[0] if ran else None
    # Another autoscaler sized the target. It is replayed too, but gets no row.
    report = simulate_each([*chosen, ran], inventory, recording, scenario, progress)
    return report, report.runs.pop()


def _not_replayed(past: RecordedPeriod, present: Present) -> Iterator[str]:
    own = present.autoscaler
    if own is None:
        yield f"Its own policy is not replayed, because {present.missing}."
    elif own.shape and own.shape.pool_in_status:
        yield f"Its pool {own.shape.pool_in_status} is not replayed, since this record has none of the other fleets."
    if _marks(past, "Release"):
        yield "There was a release, whose extra servers a replay does not have."


def _aimed_at(other: Autoscaler, own: Autoscaler | None) -> Autoscaler:
    """Returns another autoscaler as if it had the target of our own."""
    if not (other.model and own and own.shape):
        return other
    target = {"fleet_name": own.shape.spec.fleet_name, "scale_target_ref": own.shape.spec.scale_target_ref}
    metadata = other.model.metadata.model_copy(update={"namespace": own.namespace})
    spec = other.model.spec.model_copy(update=target)
    return replace(other, model=other.model.model_copy(update={"metadata": metadata, "spec": spec}))


def _beside(pool: Parsed[FleetPool], own: Autoscaler | None) -> Parsed[FleetPool]:
    """Returns a pool as if it were in the namespace of our own autoscaler."""
    if not (pool.model and own):
        return pool
    metadata = pool.model.metadata.model_copy(update={"namespace": own.namespace})
    return replace(pool, model=pool.model.model_copy(update={"metadata": metadata}))


def _marks(past: RecordedPeriod, *kinds: str) -> list[str]:
    """Returns the times of these marks within the recording."""
    start = past.recording.periods[0].start
    return [mark.time for mark in past.marks if mark.kind in kinds and (from_timestamp(mark.time) or 0) + 1 > start]


def _what_ran(past: RecordedPeriod, present: Present) -> tuple[Autoscaler | None, str]:
    """Returns the autoscaler that sized the target throughout, as far as can be told, or else why there is none."""
    own = present.autoscaler
    periods = past.recording.periods
    if own is None or own.shape is None:
        return None, "the policy that ran is not known"
    acting = present.inventory.acting_on(own.shape.target)
    if acting is None or acting.shape is None:
        return None, "no autoscaler that can be read sizes the target"
    model = acting.shape
    created = model.metadata.creation_timestamp
    if created and created.timestamp() > periods[0].start:
        return None, f"the autoscaler that sizes the target is there only since {to_timestamp(created.timestamp())}"
    changes = _marks(past, "Spec", "Hold")
    if acting is own and changes:
        return None, f"its spec, a pause or a hold changed in this time, last at {changes[-1]}"
    if not model.is_agones_kind and (model.paused_directions or model.hold_at(periods[-1].end)):
        return None, "it is paused or held, which a replay is not"
    return acting, ""


def _actual(past: RecordedPeriod, report: SimulationReport, scenario: Scenario, policy: str) -> Run:
    """Returns what really ran, in the form of a run."""
    recording = past.recording
    periods = recording.periods
    spans = [span for period in periods for span in period.spans]
    unobserved = set(report.unobserved)

    def hours(name: str, slots: int = 1) -> float:
        return round(float(sum(getattr(span, name) for span in spans)) / slots / 3600, scenario.config.hour_digits)

    def level(values: Sequence[float | None]) -> list[float]:
        return [0.0 if index in unobserved else value or 0.0 for index, value in enumerate(values)]

    size = level(past.timeline.size)
    levels = zip(size, level(past.timeline.in_use), level(past.timeline.starting), strict=True)
    spare = [round(max(0.0, servers - in_use - starting), 2) for servers, in_use, starting in levels]
    missed = [0] * len(report.times)
    estimated = (at for requests in recording.unseen.requests for at, _ in requests)
    for at in (*estimated, *recording.counted.missed(scenario.config.wait_seconds)):
        missed[bisect_right(report.times, at) - 1] += 1
    requests = sum(len(workload.arrivals) for workload in recording.played)
    return Run(
        AUTOSCALERS.api_version,
        "FleetAutoscaler",
        recording.key.namespace,
        ACTUAL,
        policy=policy,
        requests=requests,
        missed=sum(missed),
        idle_server_hours=hours("ready_seconds"),
        server_hours=hours("server_seconds"),
        floor_server_hours=hours("demand_seconds", spans[0].slots),
        node_hours=hours("node_seconds"),
        floor_node_hours=hours("demand_seconds", spans[0].slots * scenario.config.servers_per_node),
        created=sum(len(period.startups) + period.cancelled for period in periods),
        removed=sum(len(period.removals) for period in periods),
        series=Series(size, spare, missed),
        wait_seconds=recording.counted.wait_seconds(requests),
    )


def _name_apart(runs: Sequence[Run], namespace: str) -> None:
    """Numbers the runs that have an earlier one's name, as an edited copy of the autoscaler has."""
    names: set[str] = set()
    for place, run in enumerate(runs, 1):
        run.namespace = namespace
        if run.name in names:
            run.name = f"{run.name} #{place}"
        names.add(run.name)


def _of_the_check(yardstick: Yardstick, ran: Autoscaler | None, doubt: str, *, is_lobby: bool) -> str:
    """Says how far off the replay of what ran is, or why that is not known."""
    check = yardstick.check
    error = yardstick.error
    if check is None or error is None or ran is None:
        return f"The replay's own error is taken to be {USUAL_ERROR:.0%}. It can't be measured, because {doubt}."
    whose = "Agones's autoscaler" if ran.shape and ran.shape.is_agones_kind else "the autoscaler"
    actual = yardstick.actual
    found = (
        f"What ran was {whose} {ran.name}. Its replay is off by {error:+.1%} in server-hours, and turns away "
        f"{check.missed:,} against {yardstick.real_misses}."
    )
    if check.wait_seconds and actual.wait_seconds:
        found += f" Its waits are {waits_against(check.wait_seconds, actual.wait_seconds)}."
    found += " That is the replay's own error."
    if yardstick.has_passed:
        if yardstick.drained:
            return f"{found} It says nothing of waits, since the real ones are not known."
        return found
    hint = ", or the other --matchmaker" if is_lobby else ""
    advice = f"Try a shorter --since{hint}."
    return f"{found} It is large: its policy may have changed, or a replay lacks something. {advice}"


def _answer(recording: Recording, yardstick: Yardstick, verdicts: Sequence[Verdict], replays: list[Run]) -> list[str]:
    caution = []
    if yardstick.has_passed is False:
        caution.append("The replay of the policy that ran is far from what really happened, so don't rely on replays.")
    if not verdicts:
        if yardstick.check in replays:
            same = "This policy is the one that ran, so it would have done the same. To try another, give it with -f."
            return [*caution, same]
        return ["There is no answer, because no policy could be replayed. To try another, give it with -f."]
    requests = yardstick.actual.requests
    length = lasted(round(recording.seconds))
    if requests < _FEW_REQUESTS or recording.seconds < 0.9 * _DAY:
        caution.append(f"With {quantity(requests, 'request')} in {length}, this is little to go by.")
    return [*caution, *(verdict.sentence for verdict in verdicts)]
