"""Keeps `status.hold` up to date, and sends the Events about holds."""

from autoscaler.reporting.reporter import Reporter
from autoscaler.state.autoscalers import AutoscalerState
from crds.fields.hold import MAX_HOURS, Hold, in_force, stored_hold


def report_hold(reporter: Reporter, state: AutoscalerState, now: float) -> None:
    """Stores a hold apart from the rest of the status, which may wait for a callout or for a scale-down."""
    if not state.term:
        return
    key = state.key
    record = state.record
    error = record.hold.problem_at(now)
    if error and error != state.notes.hold_error:
        reporter.event(key, "HoldUnreadable", error, warning=True)
    state.notes.hold_error = error

    # A hold outlasts a spec that is not valid for a while, which a Scaler is told nothing about.
    hold = state.scaler.status.hold if record.model else record.hold.in_force_at(now)
    old = stored_hold(reporter.status(key))
    if hold == old:
        return
    status = {name: value for name, value in reporter.status(key).items() if name != "hold"}
    if hold:
        status["hold"] = hold.model_dump(exclude_none=True)
    reporter.set_status(key, status)
    if old:
        reporter.event(key, "HoldEnded", f"The {old.in_words()} {_how_it_ended(old, hold, now)}.")
    if hold:
        reporter.event(key, "HoldStarted", f"A {hold.in_words()} has begun.")


def _how_it_ended(old: Hold, new: Hold | None, now: float) -> str:
    if old.is_too_long(now):
        return f"is longer than the {MAX_HOURS}h that a hold may last"
    if not in_force(old, now):
        return "has expired"
    return "was replaced" if new else "was released"
