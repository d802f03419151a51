"""Prints `fleetscale why`."""

from typing import Any

import msgspec

from autoscaler.cli.output.terminal import labelled, say
from autoscaler.cli.output.times import between, clock, zone
from autoscaler.history.answers import DecisionThen, History, MarkThen
from autoscaler.kube.resources import ObjectKey
from policies.wording import counted

_MAX_SHOWN = 10


def why_json(key: ObjectKey, history: History, nearby: list[dict[str, Any]]) -> dict[str, Any]:
    """Leaves out the routes' codes, which are no part of this command's output."""
    marks = [MarkThen(mark.time, mark.kind, mark.text) for mark in history.marks]
    shown = msgspec.structs.replace(history, marks=marks, problem=msgspec.UNSET)
    return {**key._asdict(), **msgspec.to_builtins(shown), "nearby": nearby}


def show_why(key: ObjectKey, story: History, nearby: list[dict[str, Any]], moment: float | None, since: str) -> None:
    shortages, when = story.shortages, f"in the last {since}" if moment is None else f"at {clock(moment)}"
    if shortages:
        misses = round(sum(each["estimatedMisses"] for each in shortages))
        harm = f", and turned away about {counted(misses, 'request')}" * (misses > 0)
        say(f"{key} ran out {'once' if len(shortages) == 1 else f'{len(shortages)} times'} {when}{harm}.", bold=True)
    elif story.unobserved:
        say(f"No shortage of {key} is on record {when}, but not all of that time was observed.", bold=True)
    else:
        say(f"{key} always had room {when}." if moment is None else f"{key} had room {when}.", bold=True)
    for each in shortages:
        say()
        say(f"  {_sentence(each)} ({each['cause']})", colour="red" if each.get("ongoing") else None)
    say()
    labelled("Nearby", _latest([f"{between(e['start'], e['end'])}, {e['cause']}" for e in nearby]))
    labelled("Unseen", _latest([f"{between(each.start, each.end)} was not observed." for each in story.unobserved]))
    labelled("Changes", _latest([f"{clock(each.time)}  {each.text}" for each in story.marks]))
    labelled("Decided", _latest(list(map(_decision, story.decisions))))
    labelled("Note", story.notes, colour="yellow")
    say(f"  Times are {zone()}.")


def _sentence(shortage: dict[str, Any]) -> str:
    start, text = shortage["start"], shortage["explanation"]
    when = f"Since {clock(start)}" if shortage.get("ongoing") else between(start, shortage["end"])
    return f"{when}, {text[:1].lower()}{text[1:]}"


def _decision(each: DecisionThen) -> str:
    if each.current_replicas == each.desired_replicas:
        return f"{clock(each.time)}  Stay at {each.current_replicas}. {each.reason}"
    unapplied = " (not applied)" * (not each.applied)
    return f"{clock(each.time)}  {each.current_replicas} to {each.desired_replicas}{unapplied}. {each.reason}"


def _latest(lines: list[str]) -> list[str]:
    earlier = len(lines) - _MAX_SHOWN
    return [f"({earlier} earlier; -o json has them)", *lines[-_MAX_SHOWN:]] if earlier > 0 else lines
