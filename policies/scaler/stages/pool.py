"""Fits the size to what the autoscaler's FleetPool grants. That outranks the autoscaler's minimum."""

from policies.pools.members import Claim
from policies.rules.evaluation import adaptive_in
from policies.scaler.draft import Draft
from policies.scaler.hold import floor_of, maximum_of
from policies.scaler.stages.stage import Glance, Stage
from policies.servers import ALLOCATED

# For a buffer of 0, which names no target of success. It is the default of Adaptive's.
_ALLOWED_MISSES = 0.001


def pool(draft: Draft) -> None:
    membership = draft.membership
    autoscaler = draft.autoscaler
    if membership is None or autoscaler.spec.mode != "Apply" or autoscaler.is_agones_kind:
        return
    wanted = draft.size
    # The pool takes nothing from one that is paused or failing. It still limits its growth.
    is_left_alone = bool(autoscaler.paused_directions or draft.recommendation.fault)
    if is_left_alone and wanted <= draft.current and not draft.waiting:
        return

    strategy = draft.recommendation.strategy
    kept = pinned = strategy.view.pinned
    if draft.hold:
        kept = max(kept, floor_of(draft.hold, autoscaler.spec, draft.template))
    waiting = _for_waiting(draft, max(wanted, kept), pinned) if draft.waiting else 0
    if is_left_alone and waiting:
        # Its players still come before the others' spare servers.
        kept = max(kept, draft.current)
    held = min(waiting, kept - pinned)
    may_add = _room_to_repack(draft) if membership.pool.model.spec.repack else 0
    if waiting or not is_left_alone:
        members = strategy.snapshot.members
        in_use = max(len(members.pinned), members.states[ALLOCATED])
        need = max(0, wanted - kept)
        draft.claim = Claim(
            max(0, kept - in_use),
            need,
            may_add,
            waiting=waiting,
            held=held,
            allowed_misses=_allowed_misses(draft),
        )

    granted, why = membership.pool.grant(membership.name, kept, wanted, draft.current, waiting - held)
    if is_left_alone:
        granted = min(wanted, max(granted, draft.current))
    draft.size = min(granted, wanted + may_add)
    if draft.size != wanted and why:
        draft.reasons.append(why)
    if granted < wanted:
        draft.bounded = min(draft.bounded, granted)
        draft.pool_limit = why


def _for_waiting(draft: Draft, size: int, pinned: int) -> int:
    """Returns the idle servers that its waiting players need, as far as its own limits let it have them."""
    if "scale-up" in draft.autoscaler.paused_directions:
        size = min(size, draft.current)
    return max(0, min(draft.waiting, size - pinned))


def _allowed_misses(draft: Draft) -> float:
    """Returns the share of requests that may find no room on the nodes, if it keeps no spare server. Or else 0."""
    answer = draft.recommendation.answer
    if draft.asleep or answer is None or not answer.needs or any(need.spare for need in answer.needs):
        return 0.0
    if not draft.autoscaler.spec.policy.starts_on_demand:  # It is a percent buffer with nothing in use.
        return 0.0
    policies = adaptive_in(draft.autoscaler.spec.policy)
    return min((policy.allowed_misses for policy in policies), default=_ALLOWED_MISSES)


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
STAGE = Stage(pool, ceiling=_ceiling, is_occasional=True, reusable=True)
