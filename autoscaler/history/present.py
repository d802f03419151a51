"""Describes an autoscaler as its status has it. A controller that sees its servers adds to that."""

from collections.abc import Iterable, Iterator
from typing import Any

from autoscaler.history.answers import AutoscalerNow, ReleaseNow, Trouble
from autoscaler.reporting.conditions import Status, find_condition
from autoscaler.state.records import AutoscalerRecord
from crds.conditions import from_timestamp
from crds.fields.buffers import CapacityPolicy
from crds.fields.shortage import Shortage
from crds.fleetautoscaler import FleetAutoscalerSpec
from policies.scaler.hold import maximum_of
from policies.wording import counted, lasted

# A shortage that ended so recently still counts as trouble.
_RECENT_SECONDS = 3600
# The conditions that mean trouble. The other messages may quote a template or a callout's address, and are left out.
_TROUBLES = {
    ("AbleToScale", "False"): 2,
    ("Starved", "True"): 2,
    ("AtMaximum", "True"): 1,
    ("Conflict", "True"): 1,
    ("Degraded", "True"): 1,
    ("CordonIgnored", "True"): 1,
    ("MissingPermission", "True"): 1,
    ("AbleToCreate", "False"): 2,
    ("TemplateValid", "False"): 1,
}
_QUOTED = ("Starved", "AtMaximum", "Conflict", "CordonIgnored", "MissingPermission")
_QUOTED_REASONS = (
    "NothingScales",
    "MaximumIsZero",
    "ReplacementsLeaving",
    "CannotSeeNodes",
    "CannotSeeDrift",
    "CannotTaintNodes",
    "NoRoomToMove",
)


def from_status(record: AutoscalerRecord, set_status: Status, shortages: list[Shortage], now: float) -> AutoscalerNow:
    """`set_status` is that of the target, if it is our set."""
    status, spec, hold = record.status, record.model and record.model.spec, record.hold.in_force_at(now)
    limit = next((each for each in ("Minimum", "Maximum") if _holds(status, f"At{each}")), None)
    release: dict[str, Any] = set_status.get("release", {})
    troubles = [*_of_shortages(shortages, now), *_of_conditions(status), *_of_conditions(set_status)]
    if release.get("phase") in ("Aborted", "Stalled"):
        troubles.append(Trouble(1, f"Release{release['phase']}", "`fleetscale release status` says why."))
    if "scale-up" in record.paused:
        troubles.append(Trouble(1, "Paused", "Scale-up is paused."))
    if "observedGeneration" not in status:
        troubles.append(Trouble(1, "NoStatus", "No controller has reported on it. See watchNamespace and selector."))
    return AutoscalerNow(
        *record.key,
        target=f"{record.target.kind}/{record.target.name}" if record.target else "",
        mode=spec.mode if spec else "",
        policy=spec.policy.type if spec else "",
        current_replicas=status.get("currentReplicas"),
        desired_replicas=status.get("desiredReplicas"),
        cordoned=sum(status.get("cordoned", {}).values()) if "observedGeneration" in status else None,
        limit=limit,
        max_replicas=maximum.servers if spec and (maximum := maximum_of(spec, {})) else None,
        max_capacity=_max_capacity(spec) if spec else None,
        release=ReleaseNow(release.get("phase", ""), release.get("revision", "")) if release else None,
        hold=hold.model_dump(exclude_none=True) if hold else None,
        last_shortage=shortages[-1].model_dump() if shortages else None,
        pool=f"It is in the pool {name}." if (name := status.get("pool", {}).get("name")) else "",
        troubles=sorted(troubles, key=lambda each: -each.severity),
    )


def with_pool(row: AutoscalerNow, name: str, status: Status) -> None:
    """Adds what the status of the autoscaler's pool says."""
    if "servers" not in status:
        return
    held, headroom = find_condition(status, "HeadroomReady"), status.get("reason", "")
    size = f"{counted(status['servers'], 'server')} in {counted(status['autoscalers'], 'fleet')}"
    # A refusal may quote the template.
    state = held.get("message", "") if held.get("reason") != "Refused" else "Its headroom is refused."
    row.pool = " ".join(filter(None, [f"The pool {name} has {size}.", headroom, state]))
    if held.get("status") == "False" and held["reason"] != "WaitingForNodes":
        row.troubles.append(Trouble(1, "NoHeadroom", f"`kubectl describe fleetpool {name}` has more."))


def trouble_first(autoscalers: Iterable[AutoscalerNow]) -> list[AutoscalerNow]:
    def rank(each: AutoscalerNow) -> tuple[object, ...]:
        is_out = bool(each.last_shortage and each.last_shortage["ongoing"])
        return not is_out, -max((trouble.severity for trouble in each.troubles), default=0), each.namespace, each.name

    return sorted(autoscalers, key=rank)


def _max_capacity(spec: FleetAutoscalerSpec) -> int | None:
    blocks = [node.policy.block for node in spec.policy.nodes if not node.children()]
    counting = [each for each in blocks if isinstance(each, CapacityPolicy)]
    is_one_unit = len(counting) == len(blocks) and len({each.key for each in counting}) == 1
    return max(each.max_capacity for each in counting) if is_one_unit else None


def _holds(status: Status, kind: str) -> bool:
    return find_condition(status, kind).get("status") == "True"


def _of_shortages(shortages: list[Shortage], now: float) -> Iterator[Trouble]:
    for each in shortages[-1:]:
        ago = max(0.0, now - (from_timestamp(each.end) or 0))
        if each.ongoing:
            yield Trouble(2, "NothingFree", f"{each.cause}: {each.explanation}")
        elif ago < _RECENT_SECONDS:
            yield Trouble(1, "RanOut", f"{lasted(ago)} ago, {each.cause}: {each.explanation}")


def _of_conditions(status: Status) -> Iterator[Trouble]:
    for each in status.get("conditions", ()):
        if severity := _TROUBLES.get((each["type"], each["status"])):
            kind, reason = each["type"], each["reason"]
            is_quoted = kind in _QUOTED or reason in _QUOTED_REASONS
            message = each.get("message", "") if is_quoted else f"`kubectl describe` has more, under {kind}."
            yield Trouble(1 if reason == "Yielding" else severity, kind if kind in _QUOTED else reason, message)
