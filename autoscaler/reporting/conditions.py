"""Builds status conditions, and compares them with the ones already stored."""

from typing import Any

from crds.conditions import Condition
from crds.parsing.text import printable

Status = dict[str, Any]


def condition(kind: str, is_true: bool, reason: str, message: str = "") -> Condition:
    message = printable(message)
    return Condition.model_construct(type=kind, status="True" if is_true else "False", reason=reason, message=message)


def _by_type(status: Status) -> dict[str, Status]:
    return {entry["type"]: entry for entry in status.get("conditions", ())}


def find_condition(status: Status, kind: str) -> Status:
    """Returns the condition of this type, or {} if there is none."""
    return _by_type(status).get(kind, {})


def with_transition_times(new: Status, old: Status, now: str) -> Status:
    """Stamps each condition. It keeps its time for as long as its status stays the same."""
    before = _by_type(old)

    def stamped(current: Status) -> Status:
        last = before.get(current["type"], {})
        since = last.get("lastTransitionTime") if last.get("status") == current["status"] else None
        return current | {"lastTransitionTime": since or now}

    return new | {"conditions": [stamped(entry) for entry in new["conditions"]]}


def changed_conditions(new: Status, old: Status) -> list[Status]:
    """Returns the conditions whose status or reason has changed. A new message alone does not count."""
    before = {kind: (entry["status"], entry["reason"]) for kind, entry in _by_type(old).items()}
    return [entry for entry in new["conditions"] if before.get(entry["type"]) != (entry["status"], entry["reason"])]
