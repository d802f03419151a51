"""Reports each step of an autoscaler: in its status, in Events and in its counts of decisions."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from math import inf

from autoscaler.controllers.fleetautoscaler.hold_reports import HoldReports
from autoscaler.controllers.fleetautoscaler.recommender import Recommender
from autoscaler.controllers.fleetautoscaler.status import Outcome, status_of
from autoscaler.history.recorder.recorder import Recorder
from autoscaler.history.recorder.status import gist
from autoscaler.kube.clock import Clock
from autoscaler.kube.resources import ObjectKey
from autoscaler.platforms.registry import platform_of
from autoscaler.reporting.conditions import Status, changed_conditions, find_condition, with_transition_times
from autoscaler.reporting.reporter import Reporter
from autoscaler.state.records import AutoscalerRecord
from crds.conditions import to_timestamp
from crds.fields.wind_down import stored_wind_down
from policies.decision import Decision
from policies.retire.findings import Finding
from policies.retire.plan import RetirePlan
from policies.wording import listed

# The conditions that are worth a Warning Event, with the status at which they are.
_ALARMING = {
    ("AbleToScale", "False"),
    ("AtMaximum", "True"),
    ("Conflict", "True"),
    ("Degraded", "True"),
    ("Starved", "True"),
    ("CordonIgnored", "True"),
    ("MissingPermission", "True"),
}
_ERROR_SHOWN_SECONDS = 300
# How often a target's servers are looked through for warnings, and how soon the same warning is given again.
_FINDINGS_SECONDS, _REPEAT_SECONDS = 60, 3600
RESULTS = ("up", "down", "none", "blocked")


class AutoscalerReports:
    def __init__(self, reporter: Reporter, recommender: Recommender, recorder: Recorder, clock: Clock) -> None:
        self.reporter = reporter
        self.recorder = recorder
        self.holds = HoldReports(reporter, recommender, clock)
        self._clock = clock
        # Each autoscaler's last internal error, and until when it is shown.
        self._internal_errors: dict[ObjectKey, tuple[str, float]] = {}
        # The same for the last allocation of a cordoned server.
        self._ignored_cordons: dict[ObjectKey, tuple[str, float]] = {}
        # By autoscaler: the last step's plan of cordons, and when each kind of warning was given. "" is the last look.
        self._plans: dict[ObjectKey, RetirePlan | None] = {}
        self._warned_at: dict[ObjectKey, dict[str, float]] = {}
        # Ticks and resizes, by their result.
        self.decisions: dict[ObjectKey, Counter[str]] = {}
        self._recommender = recommender

    def track(self, record: AutoscalerRecord) -> None:
        self.reporter.track(record.key, record.uid, record.status)
        self.decisions[record.key] = Counter()
        if scaler := self._recommender.scalers.get(record.key):
            scaler.take_over(record.status)

    def forget(self, key: ObjectKey) -> None:
        self.reporter.forget(key)
        self.holds.forget(key)
        self.decisions.pop(key, None)
        for by_key in (self._internal_errors, self._ignored_cordons, self._plans, self._warned_at):
            by_key.pop(key, None)

    def note_plan(self, key: ObjectKey, plan: RetirePlan | None) -> None:
        self._plans[key] = plan

    def note_ignored_cordon(self, key: ObjectKey, message: str) -> None:
        self._ignored_cordons[key] = message, self._clock.now() + _ERROR_SHOWN_SECONDS

    def warn(self, key: ObjectKey, find: Callable[[], Iterable[Finding]]) -> None:
        """Sends a Warning Event for each finding that has not had one lately. It calls `find` once a minute at most."""
        now, warned_at = self._clock.now(), self._warned_at.setdefault(key, {})
        if now < warned_at.get("", -inf) + _FINDINGS_SECONDS:
            return
        warned_at[""] = now
        for reason, message in find():
            if now >= warned_at.get(reason, -inf) + _REPEAT_SECONDS:
                warned_at[reason] = now
                self.reporter.event(key, reason, message, warning=True)

    def note_internal_error(self, key: ObjectKey, error: Exception) -> None:
        self._internal_errors[key] = repr(error), self._clock.now() + _ERROR_SHOWN_SECONDS

    def report(self, record: AutoscalerRecord, outcome: Outcome, *, always: bool, scaled: bool = False) -> None:
        """Updates an autoscaler's status, and sends Events for a resize and for new problems.

        Unless `always` is set, it does so only if a condition, the applied policy, a cordon or a shortage has
        changed. Otherwise each player would cost a write.
        """
        key, decision, now = record.key, outcome.decision, to_timestamp(self._clock.now())
        error, ignored = self._recent(self._internal_errors, key), self._recent(self._ignored_cordons, key)
        if error or ignored or self._plans.get(key) is not None:
            outcome = replace(outcome, internal_error=error, cordon_ignored=ignored, retirement=self._plans.get(key))
        old = self.reporter.status(key)
        new = status_of(record, outcome, now if scaled else old.get("lastScaleTime"))
        new["conditions"] += self._recommender.missing_permission(record)
        scaler = self._recommender.scalers.get(key)
        # Until it has decided once, what is stored still stands.
        learned = scaler.learner.learned() if scaler and scaler.last_decision else None
        if adaptive := old.get("adaptive") if learned is None else [each.model_dump() for each in learned]:
            new["adaptive"] = adaptive
        if scaler and scaler.seat:
            asked = {"protected": scaler.claim.protected, "spareWanted": scaler.claim.need} if scaler.claim else {}
            new["pool"] = {"name": scaler.seat.pool.model.metadata.name} | asked
        if wind_down := scaler.wind_down if scaler and scaler.last_decision else stored_wind_down(old):
            new["windDown"] = wind_down.model_dump(exclude_none=True)
        if "hold" in old:
            new["hold"] = old["hold"]
        if always:
            self.recorder.decided(record, decision, outcome.problem, final=True, applied=scaled)
        new = self._with_shortages(record, new)
        changed = changed_conditions(new, old)
        if not (always or changed or _news(new) != _news(old)):
            return
        self._write(key, new, old)
        result = "blocked" if outcome.blocker else "none"
        if scaled and decision:
            result = "up" if decision.desired > decision.current else "down"
            self._report_scale(record, decision, result, new["reason"])
        if always and key in self.decisions:
            self.decisions[key][result] += 1
        self._warn_of(key, changed)

    def shortages_changed(self, record: AutoscalerRecord) -> None:
        """Brings the shortages and Starved up to date. It takes no step, which could change a decision."""
        old = self.reporter.status(record.key)
        if "observedGeneration" in old:  # Otherwise the first report is yet to come.
            new = self._with_shortages(record, old)
            self._write(record.key, new, old)
            self._warn_of(record.key, changed_conditions(new, old))

    def _with_shortages(self, record: AutoscalerRecord, status: Status) -> Status:
        shortages, starved = self.recorder.status_of(record)
        others = (each for each in status["conditions"] if each["type"] != starved.type)
        conditions = [*others, starved.model_dump(exclude_none=True)]
        return status | {"conditions": conditions} | ({"shortages": shortages} if shortages else {})

    def _write(self, key: ObjectKey, new: Status, old: Status) -> None:
        known = {(each["start"], each["cause"]) for each in old.get("shortages", ())}
        for each in new.get("shortages", ()):
            if (each["start"], each["cause"]) not in known:
                self.reporter.event(key, "RanOut", f"{each['cause']}: {each['explanation']}", warning=True)
        self.reporter.set_status(key, with_transition_times(new, old, to_timestamp(self._clock.now())))

    def _warn_of(self, key: ObjectKey, changed: list[Status]) -> None:
        for each in changed:
            if (each["type"], each["status"]) in _ALARMING:
                self.reporter.event(key, each["reason"], each["message"], warning=True)

    def _recent(self, messages: dict[ObjectKey, tuple[str, float]], key: ObjectKey) -> str | None:
        message, until = messages.get(key, (None, 0.0))
        return message if self._clock.now() < until else None

    def _report_scale(self, record: AutoscalerRecord, decision: Decision, direction: str, why: str) -> None:
        message = f"Scaled {record.target} from {decision.current} to {decision.desired}. {why}"
        if record.target and platform_of(record.target).hand_off and decision.victims:
            message += f" Handed over {listed([server.name for server in decision.victims], 20)}."
        self.reporter.event(record.key, f"Scaled{direction.title()}", message)
        for warning in decision.warnings:
            self.reporter.event(record.key, "ScaleWarning", warning, warning=True)


def _news(status: Status) -> tuple[object, ...]:
    """Returns the parts of a status, other than its conditions' reasons, whose change is worth a write."""
    starved = find_condition(status, "Starved").get("message")
    pool, shortages = status.get("pool", {}).get("name"), gist(status.get("shortages", []))
    earlier_sizes = sorted(status.get("windDown", ()))
    return earlier_sizes, status.get("lastAppliedPolicy"), status.get("cordoned"), shortages, starved, pool
