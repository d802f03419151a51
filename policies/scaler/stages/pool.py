"""Fits the size to what the autoscaler's FleetPool grants. That outranks the autoscaler's minimum."""

from policies.pools.members import Claim
from policies.scaler.draft import Draft
from policies.scaler.hold import floor_of, maximum_of
from policies.scaler.stages.stage import Glance, Stage
from policies.servers import ALLOCATED


def pool(draft: Draft) -> None:
    membership = draft.membership
    autoscaler = draft.autoscaler
    if membership is None or autoscaler.spec.mode != "Apply" or autoscaler.is_agones_kind:
        return
    wanted = draft.size
    # The pool takes nothing from one that is paused or failing. It still limits its growth.
    is_left_alone = bool(autoscaler.paused_directions or draft.recommendation.fault)
    if is_left_alone and wanted <= draft.current:
        return

    strategy = draft.recommendation.strategy
    kept = strategy.view.pinned
    if draft.hold:
        kept = max(kept, floor_of(draft.hold, autoscaler.spec, draft.template))
    may_add = _room_to_repack(draft) if membership.pool.model.spec.repack else 0
    if not is_left_alone:
        members = strategy.snapshot.members
        in_use = max(len(members.pinned), members.states[ALLOCATED])
        draft.claim = Claim(max(0, kept - in_use), max(0, wanted - kept), may_add)

    granted, why = membership.pool.grant(membership.name, kept, wanted, draft.current)
    if is_left_alone:
        granted = min(wanted, max(granted, draft.current))
    draft.size = min(granted, wanted + may_add)
    if draft.size != wanted and why:
        draft.reasons.append(why)
    if granted < wanted:
        draft.bounded = min(draft.bounded, granted)
        draft.pool_limit = why


def _room_to_repack(draft: Draft) -> int:
    """Returns how many servers the target may have beyond its size, if it would be rid of as many afterwards."""
    spec = draft.autoscaler.spec
    rules = spec.behavior.scale_down if spec.behavior else None
    never_shrinks = rules is not None and rules.select_policy == "Disabled"
    if never_shrinks or draft.autoscaler.paused_directions or not draft.recommendation.strategy.empties_nodes():
        return 0
    maximum = maximum_of(spec, draft.template)
    return max(0, maximum.servers - draft.size) if maximum else draft.size


def _ceiling(size: int, glance: Glance) -> int | None:
    """A pool raises a size only while it repacks."""
    if glance.membership and glance.membership.pool.repacker.spares:
        return None
    return size


# While the pool changes any size, the Scaler reuses no step.
STAGE = Stage(pool, ceiling=_ceiling, reusable=True)
