"""Reports each step of an autoscaler: in its status, in Events and in its counts of decisions."""

from math import inf

from autoscaler.context import Context
from autoscaler.controllers.fleetautoscaler.demand_status import demand_conditions
from autoscaler.controllers.fleetautoscaler.outcome import Outcome
from autoscaler.controllers.fleetautoscaler.release_status import latest_outcomes, with_release
from autoscaler.controllers.fleetautoscaler.status import scaler_fields, status_of
from autoscaler.history.recorder.status import gist
from autoscaler.kube.resources import ObjectKey
from autoscaler.platforms.registry import find_platform, platform_of
from autoscaler.reporting.conditions import Status, changed_conditions, find_condition, with_transition_times
from autoscaler.reporting.permissions import missing_permission
from autoscaler.state.autoscalers import AutoscalerState, ReportNotes
from autoscaler.state.records import AutoscalerRecord
from crds.conditions import to_timestamp
from policies.decision import Decision
from policies.model.troubles import trouble_in
from policies.retire.findings import ServerWarning, findings
from policies.scale_down.strategies import strategy_for
from policies.snapshot import Snapshot
from policies.wording import listed

# How often a target's servers are searched for something to warn of.
_SEARCH_SECONDS = 60
# How soon the same warning is given again.
_REPEAT_SECONDS = 3600
# Figures that follow every report of demand are worth a write only this often.
_FIGURES_SECONDS = 5.0
RESULTS = ("up", "down", "none", "blocked")


class AutoscalerReports:
    """Remembers nothing itself, so each user may make its own."""

    def __init__(self, context: Context) -> None:
        self._cluster = context.cluster
        self._clock = context.clock
        self._reporter = context.autoscalers.reporter
        self._recorder = context.recorder

    def report(self, record: AutoscalerRecord, outcome: Outcome, *, always: bool, scaled: bool = False) -> None:
        """Updates an autoscaler's status, and sends Events for a resize and for new problems.

        `record` is the autoscaler as it was when the decision was made. Unless `always` is set, nothing is sent unless
        a condition, the applied policy, a cordon or a shortage has changed. Otherwise each player would cost a write.
        """
        key = record.key
        now = self._clock.now()
        state = self._cluster.states.get(key)
        old = self._reporter.status(key)
        last_scale_time = to_timestamp(now) if scaled else old.get("lastScaleTime")
        new = status_of(record, outcome, last_scale_time, state.notes if state else None, now)
        new["conditions"] += self._missing_permission(record)
        if state:
            target = self._cluster.target(record.target) if record.target else None
            conditions = demand_conditions(state, outcome.decision, target, self._cluster.demands, now)
            new["conditions"] += [condition.model_dump(exclude_none=True) for condition in conditions]
        scaler = state.scaler_if_started if state else None
        new |= scaler_fields(scaler.status if scaler else None, old)
        if always:
            self._recorder.decided(record, outcome.decision, outcome.problem, final=True, applied=scaled)
        new = self._with_release(record, self._with_shortages(record, new), old)
        changed = changed_conditions(new, old)
        is_due = bool(always or changed or _news(new) != _news(old))
        if state and _demand_figures(new) != _demand_figures(old):
            is_due = _take_turn_for_figures(state.notes, now, is_due=is_due)
        if not is_due:
            return

        self._write(record, new, old)
        result = "blocked" if outcome.blocker else "none"
        if scaled and outcome.decision:
            result = "up" if outcome.grows else "down"
            self._report_resize(record, outcome.decision, result, new["reason"])
        if always and state:
            state.decisions[result] += 1
        self._warn_of_conditions(key, changed)

    def report_shortages(self, record: AutoscalerRecord) -> None:
        """Brings the shortages, the waits and Starved up to date. It takes no step, which could change a decision."""
        old = self._reporter.status(record.key)
        if "observedGeneration" not in old:  # The first report is yet to come.
            return
        new = self._with_release(record, self._with_shortages(record, old), old)
        self._write(record, new, old)
        self._warn_of_conditions(record.key, changed_conditions(new, old))

    def report_release(self, state: AutoscalerState) -> None:
        """Brings the release of a Fleet up to date, with the matches that it is judged by."""
        old = self._reporter.status(state.key)
        if "observedGeneration" not in old:  # The first report is yet to come, and will have it.
            return
        new = self._with_release(state.record, old, old)
        new.pop("outcomes", None)
        self._write(state.record, new | latest_outcomes(state.fleet_watch, self._clock.now()), old)
        self._warn_of_conditions(state.key, changed_conditions(new, old))

    def warn_of_findings(self, state: AutoscalerState, snapshot: Snapshot) -> None:
        """Searches the servers for what keeps `retire` from working, and warns of each finding that is not recent."""
        now = self._clock.now()
        notes = state.notes
        record = state.record
        if record.model is None or now < notes.searched_at + _SEARCH_SECONDS:
            return
        notes.searched_at = now
        found = list(findings(record.model.spec, strategy_for(snapshot, record.protected), now))
        if hidden := self._cluster.revisions_hidden(snapshot.target.id):
            found.append(ServerWarning("RevisionsUnknown", hidden))
        for reason, message in found:
            if now >= notes.warned_at.get(reason, -inf) + _REPEAT_SECONDS:
                notes.warned_at[reason] = now
                self._reporter.event(state.key, reason, message, warning=True)

    def _missing_permission(self, record: AutoscalerRecord) -> list[Status]:
        if not (record.model and record.target and find_platform(record.target)):
            return []
        cached = self._cluster.target(record.target)
        if cached is None or cached.target is None:
            return []
        return missing_permission(self._cluster, cached.target, record.model.spec.retire)

    def _with_shortages(self, record: AutoscalerRecord, status: Status) -> Status:
        shortages, starved = self._recorder.status_of(record)
        others = [condition for condition in status["conditions"] if condition["type"] != starved.type]
        status = status | {"conditions": [*others, starved.model_dump(exclude_none=True)]}
        if shortages:
            status["shortages"] = shortages
        status.pop("waits", None)
        if waits := self._recorder.waits_of(record):
            status["waits"] = waits
        return status

    def _with_release(self, record: AutoscalerRecord, status: Status, old: Status) -> Status:
        state = self._cluster.states.get(record.key)
        watch = state.fleet_watch if state else None
        if watch is None and "release" not in old:
            return status
        target = self._cluster.target(record.target) if record.target and find_platform(record.target) else None
        return with_release(status, old, watch, target.uid if target else None)

    def _write(self, record: AutoscalerRecord, new: Status, old: Status) -> None:
        key = record.key
        for event in self._recorder.announcements(record, new, old):
            self._reporter.event(key, event.reason, event.message, warning=event.is_warning)
        new = self._recorder.with_faults(record, new, old)
        now = self._clock.now()
        state = self._cluster.states.get(key)
        outcomes = latest_outcomes(state.fleet_watch, now) if state and "release" in new else None
        self._reporter.set_status(key, with_transition_times(new, old, to_timestamp(now)), incidental=outcomes)

    def _warn_of_conditions(self, key: ObjectKey, changed: list[Status]) -> None:
        for condition in changed:
            if trouble_in("FleetAutoscaler", condition).warns:
                self._reporter.event(key, condition["reason"], condition["message"], warning=True)

    def _report_resize(self, record: AutoscalerRecord, decision: Decision, direction: str, why: str) -> None:
        message = f"Scaled {record.target} from {decision.current} to {decision.desired}. {why}"
        if record.target and platform_of(record.target).hand_off and decision.victims:
            message += f" Handed over {listed([server.name for server in decision.victims], 20)}."
        self._reporter.event(record.key, f"Scaled{direction.title()}", message)
        for warning in decision.warnings:
            self._reporter.event(record.key, "ScaleWarning", warning, warning=True)


def _demand_figures(status: Status) -> tuple[object, ...]:
    """Those in `pool` tell other shards who waits here."""
    pool = status.get("pool", {})
    return status.get("waiting"), status.get("expected"), pool.get("waiting"), pool.get("planned")


def _take_turn_for_figures(notes: ReportNotes, now: float, *, is_due: bool) -> bool:
    """Returns whether new figures of demand are written now. If not, it plans the report that will write them."""
    if is_due or not 0 <= now - notes.figures_at < _FIGURES_SECONDS:
        notes.figures_at = now
        return True
    notes.report_at = min(notes.report_at, notes.figures_at + _FIGURES_SECONDS)
    return False


def _news(status: Status) -> tuple[object, ...]:
    """Returns the parts of a status, other than its conditions' reasons, whose change is worth a write."""
    return (
        sorted(status.get("windDown", ())),
        status.get("lastAppliedPolicy"),
        status.get("cordoned"),
        gist(status.get("shortages", [])),
        find_condition(status, "Starved").get("message"),
        status.get("pool", {}).get("name"),
        len(status.get("conditions", ())),
    )
