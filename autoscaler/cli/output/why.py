"""Prints `fleetscale why`."""

from collections.abc import Iterable
from typing import Any

import msgspec

from autoscaler.cli.output.release import failures_in_words, show_releases
from autoscaler.cli.output.terminal import labelled, say
from autoscaler.cli.output.times import between, clock, zone
from autoscaler.history.answers import RELEASE_FAILED, DecisionThen, History, MarkThen
from autoscaler.history.entries import FAULT_MARK
from autoscaler.history.releases.past import NO_RELEASES, Releases
from autoscaler.history.summary import (
    always_had_room,
    count_of,
    gave_up_otherwise,
    omitted_in_words,
    share_in_words,
    total_of,
)
from autoscaler.kube.resources import ObjectKey
from crds.fields.waits import WaitFigures
from policies.shortages.explanation import has_open_line, waits_in_words
from policies.shortages.figures import worst_first

_MAX_SHOWN = 10


def why_json(
    key: ObjectKey, history: History, nearby: list[dict[str, Any]], releases: Releases = NO_RELEASES
) -> dict[str, Any]:
    """Leaves out the routes' codes, which are no part of this command's output."""
    marks = [MarkThen(mark.time, mark.kind, mark.text) for mark in history.marks]
    shown = msgspec.structs.replace(history, marks=marks, problem=msgspec.UNSET, failed_before=msgspec.UNSET)
    report = {**key._asdict(), **msgspec.to_builtins(shown), "nearby": nearby}
    return report if releases == NO_RELEASES else report | {"releases": msgspec.to_builtins(releases)}


def show_why(
    key: ObjectKey,
    history: History,
    nearby: list[dict[str, Any]],
    moment: float | None,
    since: str,
    releases: Releases = NO_RELEASES,
) -> None:
    """Prints what happened at `moment`, or without one in the last `since`."""
    say(_headline(key, history, moment, since), bold=True)
    if failures := failures_in_words(releases):
        say(failures, colour="red", bold=True)
    if history.waits is not msgspec.UNSET:
        say(waits_in_words(WaitFigures.model_validate(history.waits), some_still_wait=has_open_line(history.shortages)))
    if history.shortages and (others := gave_up_otherwise(history)):
        say(f"Of those who gave up, {others} did so outside a shortage.")
    for shortage in worst_first(history.shortages):
        say()
        say(f"  {_sentence(shortage)} ({shortage['cause']})", colour="red" if shortage.get("ongoing") else None)
        if share := share_in_words(shortage, history):
            say(f"    {share}")
    say()
    if omitted := omitted_in_words(history):
        say(f"  {omitted}")
    show_releases(releases)
    labelled("Nearby", _latest([f"{between(other['start'], other['end'])}, {other['cause']}" for other in nearby]))
    labelled("Unseen", _latest([f"{between(gap.start, gap.end)} was not observed." for gap in history.unobserved]))
    labelled("Faults", _marks(mark for mark in history.marks if mark.kind == FAULT_MARK))
    changes = (mark for mark in history.marks if mark.kind != FAULT_MARK and mark.reason != RELEASE_FAILED)
    labelled("Changes", _marks(changes))
    labelled("Decided", _latest([_decision(decision) for decision in history.decisions]))
    labelled("Note", history.notes, colour="yellow")
    say(f"  Times are {zone()}.")


def _headline(key: ObjectKey, history: History, moment: float | None, since: str) -> str:
    when = f"in the last {since}" if moment is None else f"at {clock(moment)}"
    if count := count_of(history):
        times = "once" if count == 1 else f"{count} times"
        return f"{key} ran out {times} {when}: {total_of(history).in_words()}."
    if always_had_room(history):
        return f"{key} always had room {when}." if moment is None else f"{key} had room {when}."
    if history.unobserved:
        return f"No shortage of {key} is on record {when}, but not all of that time was observed."
    if history.had_no_room:
        return f"{key} had no shortage {when}, but at times nothing was free: by plan, or it was asleep or new."
    return f"{key} had no shortage {when}."


def _sentence(shortage: dict[str, Any]) -> str:
    start = shortage["start"]
    text = shortage["explanation"]
    when = f"Since {clock(start)}" if shortage.get("ongoing") else between(start, shortage["end"])
    return f"{when}, {text[:1].lower()}{text[1:]}"


def _marks(marks: Iterable[MarkThen]) -> list[str]:
    return _latest([f"{clock(mark.time)}  {mark.text}" for mark in marks])


def _decision(decision: DecisionThen) -> str:
    change = f"{decision.current_replicas} to {decision.desired_replicas}"
    if decision.current_replicas == decision.desired_replicas:
        change = f"Stay at {decision.current_replicas}"
    elif not decision.applied:
        change += " (not applied)"
    return f"{clock(decision.time)}  {change}. {decision.reason}"


def _latest(lines: list[str]) -> list[str]:
    earlier = len(lines) - _MAX_SHOWN
    return [f"({earlier} earlier; -o json has them)", *lines[-_MAX_SHOWN:]] if earlier > 0 else lines
