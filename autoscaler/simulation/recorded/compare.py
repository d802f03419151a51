"""Sets what really ran beside replays of policies on the same requests."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import replace

import msgspec

from autoscaler.dryrun.inputs.inventory import InputError, Inventory
from autoscaler.kube.resources import AUTOSCALERS
from autoscaler.manifests.resources import Parsed
from autoscaler.simulation.recorded.fetching import Present, RecordedPeriod
from autoscaler.simulation.recorded.recording import Recording, quantity
from autoscaler.simulation.recorded.verdict import USUAL_ERROR, Verdict, Yardstick
from autoscaler.simulation.results import Run, Series, SimulationReport
from autoscaler.simulation.simulate import Progress, Scenario, simulate_each
from crds.conditions import from_timestamp, to_timestamp
from crds.fleetautoscaler import FleetAutoscaler
from crds.fleetpool import FleetPool
from policies.wording import lasted

ACTUAL = "actual"
_FEW_REQUESTS, _DAY = 100, 86_400
Autoscaler = Parsed[FleetAutoscaler]


class Comparison(msgspec.Struct):
    # Its first run is what really ran.
    report: SimulationReport
    # The replay of the policy that ran, and the share by which its server-hours are above the real ones.
    check: Run | None
    error: float | None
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
    recording, own = past.recording, present.autoscaler
    if own is None and others is None:
        raise InputError(f"the policy of {recording.key} is not known, because {present.missing}; give one with -f")
    if others and not others.autoscalers:
        raise InputError(*others.manifests.problems, "there is no FleetAutoscaler in the files of -f")
    given = [_aimed_at(each, own) for each in others.autoscalers] if others else []
    ran, doubt = _what_ran(past, present)
    chosen, hidden = [own, *given] if own else given, [ran] if ran and ran is not own else []
    inventory = present.inventory if own else others or present.inventory
    if others and others.pools:
        inventory = Inventory(replace(inventory.manifests, pools=[_beside(each, own) for each in others.pools]))
    scenario = replace(scenario, best_buffer=scenario.best_buffer is not False)
    report = simulate_each([*chosen, *hidden], inventory, recording, scenario, progress)
    check = report.runs.pop() if hidden else report.runs[0] if ran else None
    if check and check.error:
        doubt, check = f"the policy that ran can't be replayed: {check.error}", None
    actual = _actual(past, report, scenario, ran.model.spec.policy.type if ran and ran.model else "")
    replays, report.errors = report.runs, list(others.manifests.problems) if others else []
    report.runs = [actual, *replays]
    report.baseline, bill = ACTUAL, scenario.bill(recording.played)
    for run in report.runs:
        # A real node may hold other fleets' servers too, so nodes are best compared between replays.
        bill.fill_in(run, None if run is actual else check or actual, None if run is actual else report.best_buffer)
    if check:
        report.notes.append("Savings are counted against the replay of what ran, which has the same model of nodes.")
    _name_apart(report.runs, recording.key.namespace)
    yardstick = Yardstick(actual, check, recording.misses_not_replayed)
    pool = own.shape.pool_in_status if own and own.shape else None
    report.notes += [
        *[f"Its own policy is not replayed, because {present.missing}."] * (own is None),
        *[f"Its pool {pool} is not replayed, since this record has none of the other fleets."] * bool(pool),
        *["There was a release, whose extra servers a replay does not have."] * bool(_marks(past, "Release")),
        _of_the_check(yardstick, ran, doubt, is_lobby=recording.played[0].slots > 1),
    ]
    verdicts = [yardstick.judge(run) for run in replays if run.error is None and run is not check]
    played = [run.error is None for run in replays]
    ok = any(played) and all(played[bool(own) :]) and not report.errors
    return Comparison(report, check, yardstick.error, verdicts, _answer(recording, yardstick, verdicts, replays), ok)


def _aimed_at(other: Autoscaler, own: Autoscaler | None) -> Autoscaler:
    if not (other.model and own and own.shape):
        return other
    target = {"fleet_name": own.shape.spec.fleet_name, "scale_target_ref": own.shape.spec.scale_target_ref}
    metadata = other.model.metadata.model_copy(update={"namespace": own.namespace})
    spec = other.model.spec.model_copy(update=target)
    return replace(other, model=other.model.model_copy(update={"metadata": metadata, "spec": spec}))


def _beside(pool: Parsed[FleetPool], own: Autoscaler | None) -> Parsed[FleetPool]:
    if not (pool.model and own):
        return pool
    metadata = pool.model.metadata.model_copy(update={"namespace": own.namespace})
    return replace(pool, model=pool.model.model_copy(update={"metadata": metadata}))


def _marks(past: RecordedPeriod, *kinds: str) -> list[str]:
    """Returns the times of these marks within the recording."""
    start = past.recording.periods[0].start
    return [each.time for each in past.marks if each.kind in kinds and (from_timestamp(each.time) or 0) + 1 > start]


def _what_ran(past: RecordedPeriod, present: Present) -> tuple[Autoscaler | None, str]:
    """Returns the autoscaler that sized the target throughout, as far as can be told, or else why there is none."""
    own, periods = present.autoscaler, past.recording.periods
    if own is None or own.shape is None:
        return None, "the policy that ran is not known"
    acting = present.inventory.acting_on(own.shape.target)
    if acting is None or acting.shape is None:
        return None, "no autoscaler that can be read sizes the target"
    model, created = acting.shape, acting.shape.metadata.creation_timestamp
    if created and created.timestamp() > periods[0].start:
        return None, f"the autoscaler that sizes the target is there only since {to_timestamp(created.timestamp())}"
    if acting is own and (changes := _marks(past, "Spec", "Hold")):
        return None, f"its spec, a pause or a hold changed in this time, last at {changes[-1]}"
    if not model.is_agones_kind and (model.paused_directions or model.hold_at(periods[-1].end)):
        return None, "it is paused or held, which a replay is not"
    return acting, ""


def _actual(past: RecordedPeriod, report: SimulationReport, scenario: Scenario, policy: str) -> Run:
    recording, timeline = past.recording, past.timeline
    periods, unobserved = recording.periods, set(report.unobserved)
    spans = [span for each in periods for span in each.spans]

    def hours(name: str, slots: int = 1) -> float:
        return round(float(sum(getattr(each, name) for each in spans)) / slots / 3600, scenario.config.hour_digits)

    def level(values: Sequence[float | None]) -> list[float]:
        return [0.0 if index in unobserved else value or 0.0 for index, value in enumerate(values)]

    size, in_use, starting = (level(each) for each in (timeline.size, timeline.in_use, timeline.starting))
    spare = [round(max(0.0, a - b - c), 2) for a, b, c in zip(size, in_use, starting, strict=True)]
    missed = [0] * len(report.times)
    for at, _ in (each for requests in recording.unseen.requests for each in requests):
        missed[bisect_right(report.times, at) - 1] += 1
    return Run(
        AUTOSCALERS.api_version,
        "FleetAutoscaler",
        recording.key.namespace,
        ACTUAL,
        policy=policy,
        requests=sum(len(each.arrivals) for each in recording.played),
        missed=sum(missed),
        idle_server_hours=hours("ready_seconds"),
        server_hours=hours("server_seconds"),
        floor_server_hours=hours("demand_seconds", spans[0].slots),
        node_hours=hours("node_seconds"),
        floor_node_hours=hours("demand_seconds", spans[0].slots * scenario.config.servers_per_node),
        created=sum(len(each.startups) + each.cancelled for each in periods),
        removed=sum(each.removed for each in periods),
        series=Series(size, spare, missed),
    )


def _name_apart(runs: Sequence[Run], namespace: str) -> None:
    """Numbers the runs that have an earlier one's name, as an edited copy of the autoscaler has."""
    names: set[str] = set()
    for place, run in enumerate(runs, 1):
        run.namespace, run.name = namespace, f"{run.name} #{place}" if run.name in names else run.name
        names.add(run.name)


def _of_the_check(yardstick: Yardstick, ran: Autoscaler | None, doubt: str, *, is_lobby: bool) -> str:
    check, error = yardstick.check, yardstick.error
    if check is None or error is None or ran is None:
        return f"The replay's own error is taken to be {USUAL_ERROR:.0%}. It can't be measured, because {doubt}."
    whose = "Agones's autoscaler" if ran.shape and ran.shape.is_agones_kind else "the autoscaler"
    found = (
        f"What ran was {whose} {ran.name}. Its replay is off by {error:+.1%} in server-hours, and turns away "
        f"{check.missed:,} against {yardstick.actual.missed:,}. That is the replay's own error."
    )
    hint = ", or the other --matchmaker" * is_lobby
    large = f" It is large: its policy may have changed, or a replay lacks something. Try a shorter --since{hint}."
    return found + large * (abs(error) > USUAL_ERROR)


def _answer(recording: Recording, yardstick: Yardstick, verdicts: Sequence[Verdict], replays: list[Run]) -> list[str]:
    requests, length = yardstick.actual.requests, lasted(round(recording.seconds))
    if not verdicts:
        if yardstick.check in replays:
            return ["This policy is the one that ran, so it would have done the same. To try another, give it with -f."]
        return ["There is no answer, because no policy could be replayed. To try another, give it with -f."]
    caution = []
    if requests < _FEW_REQUESTS or recording.seconds < 0.9 * _DAY:
        caution = [f"With {quantity(requests, 'request')} in {length}, this is little to go by."]
    return [*caution, *(each.sentence for each in verdicts)]
