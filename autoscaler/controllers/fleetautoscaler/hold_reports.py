"""Keeps `status.hold` up to date, and sends the Events about holds."""

from autoscaler.controllers.fleetautoscaler.recommender import Recommender
from autoscaler.kube.clock import Clock
from autoscaler.kube.resources import ObjectKey
from autoscaler.reporting.reporter import Reporter
from autoscaler.state.records import AutoscalerRecord
from crds.fields.hold import MAX_HOURS, Hold, in_force, stored_hold


class HoldReports:
    """Stores a hold apart from the rest of the status, which may wait for a callout or for a scale-down."""

    def __init__(self, reporter: Reporter, recommender: Recommender, clock: Clock) -> None:
        self._reporter = reporter
        self._recommender = recommender
        self._clock = clock
        # What was last said about each autoscaler's unreadable annotation.
        self._errors: dict[ObjectKey, str] = {}

    def forget(self, key: ObjectKey) -> None:
        self._errors.pop(key, None)

    def report(self, record: AutoscalerRecord) -> None:
        key, now = record.key, self._clock.now()
        if not self._reporter.tracks(key):
            return
        self._warn_once(key, record.hold.problem_at(now))
        # A hold outlasts a spec that is not valid for a while, which a Scaler is told nothing about.
        hold = self._recommender.scaler(record).hold_at(now) if record.model else record.hold.in_force_at(now)
        status = self._reporter.status(key)
        if hold == (old := stored_hold(status)):
            return
        rest = {name: value for name, value in status.items() if name != "hold"}
        self._reporter.set_status(key, rest | ({"hold": hold.model_dump(exclude_none=True)} if hold else {}))
        if old:
            self._reporter.event(key, "HoldEnded", f"The {old.in_words()} {_ending(old, hold, now)}.")
        if hold:
            self._reporter.event(key, "HoldStarted", f"A {hold.in_words()} has begun.")

    def _warn_once(self, key: ObjectKey, error: str) -> None:
        if not error:
            self.forget(key)
        elif error != self._errors.get(key):
            self._errors[key] = error
            self._reporter.event(key, "HoldUnreadable", error, warning=True)


def _ending(old: Hold, new: Hold | None, now: float) -> str:
    if old.is_too_long(now):
        return f"is longer than the {MAX_HOURS}h that a hold may last"
    if not in_force(old, now):
        return "has expired"
    return "was replaced" if new else "was released"
