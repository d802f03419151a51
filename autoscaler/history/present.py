"""Describes an autoscaler as its status has it. A controller that sees its servers adds to that."""

from collections.abc import Iterable, Iterator

from autoscaler.history.answers import AutoscalerNow, Trouble, Withheld
from autoscaler.history.last_hour import add_last_hour, rank
from autoscaler.history.quotes import without_quote
from autoscaler.history.releases.describe import release_of
from autoscaler.history.releases.view import ReleaseNow
from autoscaler.reporting.conditions import Status, find_condition
from autoscaler.state.records import AutoscalerRecord
from crds.conditions import OBSERVED_TIME, from_timestamp
from crds.fields.buffers import CapacityPolicy
from crds.fields.shortage import Shortage
from crds.fleetautoscaler import FleetAutoscalerSpec
from policies.model.troubles import WARNING, ObjectKind, trouble_in
from policies.scaler.hold import maximum_of
from policies.wording import counted


def from_status(record: AutoscalerRecord, set_status: Status, shortages: list[Shortage], now: float) -> AutoscalerNow:
    """Describes an autoscaler without seeing its servers. `set_status` is that of the target, if it is our set."""
    status = record.status
    release = release_of(record, set_status)
    troubles = _troubles(record, set_status, release)
    row = AutoscalerNow(
        *record.key,
        current_replicas=status.get("currentReplicas"),
        desired_replicas=status.get("desiredReplicas"),
        limit=_limit_in(status),
        release=release,
        troubles=list(troubles),
        observed_at=from_timestamp(status.get(OBSERVED_TIME)),
    )
    if record.target:
        row.target = f"{record.target.kind}/{record.target.name}"
    if record.model:
        spec = record.model.spec
        maximum = maximum_of(spec, {})
        row.mode = spec.mode
        row.policy = spec.policy.type
        row.max_replicas = maximum.servers if maximum else None
        row.max_capacity = _max_capacity(spec)
    if "observedGeneration" in status:
        row.cordoned = sum(status.get("cordoned", {}).values())
    if hold := record.hold.in_force_at(now):
        row.hold = hold.model_dump(exclude_none=True)
    add_last_hour(row, status, shortages, now)
    if pool := status.get("pool", {}).get("name"):
        row.pool = f"It is in the pool {pool}."
    row.waiting = status.get("waiting")
    row.waits = shown_waits(status.get("waits"))
    return row


def shown_waits(waits: Status | None) -> Status | None:
    """Returns `status.waits` without what is only for the next controller."""
    return {name: value for name, value in waits.items() if name != "checkpoint"} if waits else None


def with_pool(row: AutoscalerNow, name: str, status: Status) -> None:
    """Adds what the status of the autoscaler's pool says."""
    if "servers" not in status:
        return
    headroom = find_condition(status, "HeadroomReady")
    # A refusal may quote the template.
    is_refused = headroom.get("reason") == "Refused"
    sentences = [
        f"The pool {name} has {counted(status['servers'], 'server')} in {counted(status['autoscalers'], 'fleet')}.",
        status.get("reason", ""),
        "Its headroom is refused." if is_refused else headroom.get("message", ""),
    ]
    row.pool = " ".join(filter(None, sentences))
    if severity := trouble_in("FleetPool", headroom).severity:
        trouble = Trouble(severity, "NoHeadroom", headroom.get("message", ""), [headroom["reason"]])
        row.troubles.append(_withhold(trouble, "FleetPool", name, headroom) if is_refused else trouble)


def trouble_first(autoscalers: Iterable[AutoscalerNow]) -> list[AutoscalerNow]:
    return sorted(autoscalers, key=rank)


def _limit_in(status: Status) -> str | None:
    for limit in ("Minimum", "Maximum"):
        if find_condition(status, f"At{limit}").get("status") == "True":
            return limit
    return None


def _max_capacity(spec: FleetAutoscalerSpec) -> int | None:
    """Returns the most slots that the spec allows, if every policy in it counts the same counter or list."""
    blocks = [node.policy.block for node in spec.policy.nodes if not node.children()]
    counting = [block for block in blocks if isinstance(block, CapacityPolicy)]
    is_one_unit = len(counting) == len(blocks) and len({block.key for block in counting}) == 1
    return max(block.max_capacity for block in counting) if is_one_unit else None


def _troubles(record: AutoscalerRecord, set_status: Status, release: ReleaseNow | None) -> Iterator[Trouble]:
    yield from _condition_troubles("FleetAutoscaler", record.key.name, record.status)
    if record.target:
        yield from _condition_troubles("GameServerSet", record.target.name, set_status)
    if release and release.trouble:
        yield Trouble(release.severity, release.trouble, release.message)
    if "scale-up" in record.paused:
        yield Trouble(WARNING, "Paused", "Scale-up is paused.")
    if "observedGeneration" not in record.status:
        yield Trouble(WARNING, "NoStatus", "No controller has reported on it. See watchNamespace and selector.")


def _condition_troubles(kind: ObjectKind, name: str, status: Status) -> Iterator[Trouble]:
    """Leaves out the conditions of a release, whose trouble is told from `status.release`."""
    for condition in status.get("conditions", ()):
        rule = trouble_in(kind, condition)
        if not rule.severity or condition["type"] in ("Released", "ReleaseHealthy"):
            continue
        reason = condition["type"] if rule.is_named_by_type else condition["reason"]
        causes = [condition["reason"]] if rule.is_named_by_type else []
        trouble = Trouble(rule.severity, reason, condition.get("message", ""), causes)
        shown = without_quote(trouble.message) if rule.is_quoted else ""
        is_whole = rule.is_quoted and shown == trouble.message
        yield trouble if is_whole else _withhold(trouble, kind, name, condition, shown)


def _withhold(trouble: Trouble, kind: ObjectKind, name: str, condition: Status, shown: str = "") -> Trouble:
    """Returns the trouble with the place of its message, and only the part of it that may be `shown`."""
    withheld = Withheld(kind, name, condition["type"], condition["reason"])
    opening = f"{shown} The rest" if shown else "The message"
    message = f"{opening} is in the condition {withheld.condition} of the {kind} {name}."
    return Trouble(trouble.severity, trouble.reason, message, trouble.causes, withheld)
