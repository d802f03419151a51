"""Builds a FleetPool's status."""

from collections.abc import Mapping

from autoscaler.controllers.pool.rooms import Readiness
from autoscaler.reporting.conditions import Status, condition
from autoscaler.state.pool_records import PoolRecord
from crds.conditions import Condition
from crds.fleetpool import AUTO, FleetPoolStatus, ShortMember
from policies.pools.pool import Pool
from policies.wording import counted, listed

_MAX_SHORT = 20


def invalid_status(record: PoolRecord, pool: Pool | None, old: Status) -> Status:
    """Returns the status of a pool whose spec is not valid. `pool` has the last valid one, if one was seen.

    What `Auto` headroom has learned is kept, for when the spec is mended.
    """
    effect = "It limits nobody" if pool is None else "Its last valid spec only limits growth"
    active = condition("Active", False, "InvalidSpec", f"{effect}, and its headroom stays: {record.error}")
    kept = {field: old[field] for field in ("headroom", "headroomPlanned", "learned") if field in old}
    return kept | {"observedGeneration": record.generation, "conditions": [active.model_dump(exclude_none=True)]}


def status_of(
    record: PoolRecord, pool: Pool, lost: Mapping[str, str], readiness: Readiness | None, placed: int, now: float
) -> Status:
    spec = pool.model.spec
    members = pool.members.values()
    short = pool.short(now)
    conditions = [_active(pool), _short(pool, short), _conflict(lost)]
    if spec.headroom.servers and readiness:
        conditions.append(condition("HeadroomReady", *readiness))
    if spec.repack:
        conditions.append(_repacking(pool))
    has_learned = spec.headroom.servers == AUTO or "learned" in record.status
    status = FleetPoolStatus.model_construct(
        observed_generation=record.generation,
        autoscalers=len(members),
        servers=sum(member.size for member in members),
        in_use=sum(member.in_use for member in members),
        headroom=pool.headroom.servers,
        headroom_planned=pool.headroom.planned or None,
        headroom_ready=placed if spec.headroom.servers and spec.headroom.method == "Placeholders" else None,
        reason=pool.headroom.why or None,
        short=short[:_MAX_SHORT] or None,
        learned=pool.sizer.learned() if has_learned else None,
        conditions=conditions,
    )
    return status.model_dump(exclude_none=True)


def _active(pool: Pool) -> Condition:
    if not pool.members:
        return condition("Active", False, "NoAutoscaler", "No autoscaler of this namespace is in it.")
    unknown = sorted(name for name, member in pool.members.items() if not member.is_known)
    if unknown:
        return condition("Active", False, "MemberUnknown", f"It shrinks nobody until it sees {listed(unknown)}.")
    return condition("Active", True, "Ready")


def _short(pool: Pool, short: list[ShortMember]) -> Condition:
    if not short:
        return condition("Short", False, "Supplied")
    reason = "NoRoom" if any(member.reason == "NoRoom" for member in short) else "MaxServers"
    shortfalls = [f"{member.name} lacks {member.lacks}" for member in short]
    sentences = [f"{listed(shortfalls)}."]
    if preemptors := pool.preemption.preemptors:
        sentences.append(
            f"Spare servers of {listed(sorted(pool.preemption.ceilings))} make room for {listed(preemptors)}."
        )
    urgent = pool.urgent_preemption
    if urgent.ceilings:
        whose = listed(urgent.preemptors)
        sentences.append(
            f"Spare servers of {listed(sorted(urgent.ceilings))} make room for those who wait for {whose}."
        )
    names = [member.name for member in short]
    failed = [name for name in names if pool.preemption.has_failed(name) or urgent.has_failed(name)]
    if failed:
        sentences.append(f"Making room did not help {listed(failed)}; the condition Starved may say why.")
    return condition("Short", True, reason, " ".join(sentences))


def _conflict(lost: Mapping[str, str]) -> Condition:
    if not lost:
        return condition("Conflict", False, "NoConflict")
    taken = listed([f"{name} is in {other}" for name, other in sorted(lost.items())])
    return condition("Conflict", True, "SecondPool", f"It selects autoscalers that another pool has: {taken}.")


def _repacking(pool: Pool) -> Condition:
    if move := pool.repacker.move:
        servers = counted(sum(move.servers.values()), "idle server")
        return condition("Repacking", True, "Replacing", f"Replacing {servers}, to empty {listed(move.nodes)}.")
    if pool.repacker.has_failed:
        return condition(
            "Repacking", False, "NoGain", "The last try emptied no node. It waits for the nodes to change."
        )
    return condition("Repacking", False, "Idle")
