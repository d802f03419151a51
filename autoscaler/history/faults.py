"""Keeps the trace of an autoscaler's faults, and of its set's, for an hour after they end.

The trace is in the autoscaler's status, and changes in the same write as its conditions. So it outlasts a takeover,
and can be read with no controller.
"""

from collections.abc import Iterator

from autoscaler.history.quotes import without_quote
from autoscaler.reporting.conditions import Status
from crds.conditions import from_timestamp, to_timestamp
from crds.fields.fault import RecentFault, stored_faults
from policies.model.troubles import ObjectKind, trouble_in
from policies.shortages.figures import spanned

RECENT_SECONDS = 3600
_MAX_KEPT = 10
_MAX_CHARACTERS = 300
# A fault from the first report on is no news if it is over this soon, as its target may come a little later.
_SETUP_SECONDS = 60
_AT_ONCE_SECONDS = 2


def faults_after(old: Status, new: Status, set_status: Status, now: float) -> list[Status]:
    """Returns `status.recentFaults` for a new status. `set_status` is that of the target, if it is our set."""
    present = dict([*_faults_in("FleetAutoscaler", new), *_faults_in("GameServerSet", set_status)])
    if not (present or "recentFaults" in old):
        return []
    if _stays(old.get("recentFaults"), present, now):
        return list(old["recentFaults"])
    faults = {fault.reason: fault for fault in stored_faults(old.get("recentFaults"))}
    first_report = _first_report(old) or 0.0
    for fault in list(faults.values()):
        start = from_timestamp(fault.start) or now
        if fault.end is None and fault.reason not in present:
            ended = {"end": to_timestamp(now), "seconds": fault.seconds + max(0, round(now - start))}
            faults[fault.reason] = fault.model_copy(update=ended)
        is_setup = start <= first_report + _AT_ONCE_SECONDS and now < first_report + _SETUP_SECONDS
        end = faults[fault.reason].end
        if end and (is_setup or end < to_timestamp(now - RECENT_SECONDS)):
            del faults[fault.reason]
    for reason, message in present.items():
        last = faults.get(reason)
        if last is None or last.end:
            again = {"times": last.times + 1, "seconds": last.seconds} if last else {}
            fields = {"reason": reason, "message": message[:_MAX_CHARACTERS], "start": to_timestamp(now)}
            faults[reason] = RecentFault.model_validate(fields | again)
    kept = sorted(faults.values(), key=lambda fault: (fault.end is None, fault.end or "", fault.start))[-_MAX_KEPT:]
    return [fault.model_dump(exclude_none=True) for fault in kept]


def past_in_words(fault: RecentFault) -> str:
    """Describes a fault that has ended."""
    length = spanned(max(1, fault.seconds))
    story = f"came {fault.times} times, for {length} in all" if fault.times > 1 else f"ended after {length}"
    return f"{fault.reason} {story}. {fault.message}".rstrip()


def _first_report(status: Status) -> float | None:
    """Returns when the autoscaler was first reported on. Some of its conditions have hardly changed since."""
    times = (from_timestamp(condition.get("lastTransitionTime")) for condition in status.get("conditions", ()))
    return min(filter(None, times), default=None)


def _faults_in(kind: ObjectKind, status: Status) -> Iterator[tuple[str, str]]:
    """Yields the name of each condition that is trouble, and what may be shown of its message."""
    for condition in status.get("conditions", ()):
        rule = trouble_in(kind, condition)
        if not rule.severity:
            continue
        name = condition["type"] if rule.is_named_by_type else condition["reason"]
        if condition["type"] == "Released":
            name = f"Release{name}"
        elif condition["type"] == "ReleaseHealthy":
            name = "ReleaseUnhealthy"
        yield name, without_quote(condition.get("message", "")) if rule.is_quoted else "Its Event has the message."


def _stays(stored: object, present: dict[str, str], now: float) -> bool:
    """Whether the stored trace still holds. Most writes of status end here."""
    since = to_timestamp(now - RECENT_SECONDS)
    if not isinstance(stored, list):
        return False
    try:
        going_on = {fault["reason"] for fault in stored if "end" not in fault}
        return going_on == present.keys() and all(fault.get("end", since) >= since for fault in stored)
    except (KeyError, TypeError, AttributeError):
        return False
