"""The stages that turn a policy's recommendation into a size. Each takes the draft, and may change it with a reason.

To add a rule that applies to an autoscaler as a whole, write a stage and list it in `STAGES`.
"""

from collections.abc import Callable
from dataclasses import dataclass

from crds.fields.hold import Hold
from crds.fleetautoscaler import FleetAutoscaler, FleetAutoscalerSpec
from policies.pools.members import Claim
from policies.pools.pool import Membership
from policies.rules.buffer import clamp
from policies.scaler.behavior import apply_behavior
from policies.scaler.history import History
from policies.scaler.hold import cap_on, floor_of, maximum_of
from policies.scaler.recommendation import Recommendation
from policies.servers import ALLOCATED
from policies.wording import counted


@dataclass(slots=True)
class Draft:
    """A decision on its way through the stages."""

    autoscaler: FleetAutoscaler
    recommendation: Recommendation
    current: int
    now: float
    history: History | None
    # A scale-down stops here, because the caller has seen the target busier than the snapshot shows.
    at_least: int
    size: int
    reasons: list[str]
    # The policy's answer within the autoscaler's own limits.
    bounded: int
    # The answer that the windows of `behavior` look back on. None if the policy gave none.
    recommended: int | None = None
    asleep: bool = False
    # The hold in force, and the floor that it sets once the maximum has had its say.
    hold: Hold | None = None
    floor: int = 0
    # Its place in a FleetPool, what it asks of that, and why it gets less.
    seat: Membership | None = None
    claim: Claim | None = None
    pool_limit: str = ""

    @property
    def in_use(self) -> bool:
        """Whether the target has a reason to stay awake."""
        return self.recommendation.in_use or self.hold is not None


Stage = Callable[[Draft], None]


def bounds(draft: Draft) -> None:
    spec = draft.autoscaler.spec
    draft.size, reasons = clamp(draft.size, spec.min_replicas, spec.max_replicas, prefix="spec.")
    draft.bounded = draft.size
    draft.reasons += reasons


def scale_to_zero(draft: Draft) -> None:
    settings, history = draft.autoscaler.spec.scale_to_zero, draft.history
    if settings is None or draft.in_use:
        return
    seconds = settings.idle_seconds
    if history and history.idle_since is not None and draft.now >= history.idle_since + seconds:
        draft.size, draft.asleep = 0, True
        draft.reasons.append(f"Nothing has been in use for {seconds} s, so scaleToZero makes that 0.")
    else:
        draft.reasons.append(f"Nothing is in use; after {seconds} s of that, scaleToZero makes it 0.")


def keep_on_fault(draft: Draft) -> None:
    """Keeps the size while part of the policy has no answer. What is left then is the recommended size."""
    if (fault := draft.recommendation.fault) and draft.size < draft.current:
        draft.size = draft.current
        draft.reasons.append(f"Held at {draft.current}, because {fault}.")
    draft.recommended = draft.size


def stabilize(draft: Draft) -> None:
    """Applies the windows and rate limits of `behavior`. The autoscaler's own limits outrank those."""
    spec = draft.autoscaler.spec
    size, limits = apply_behavior(spec.behavior, draft.size, draft.current, draft.history, draft.now)
    draft.size, clamped = clamp(size, spec.min_replicas, spec.max_replicas, prefix="spec.")
    draft.reasons += limits + clamped


def pool(draft: Draft) -> None:
    """Fits the size to what the autoscaler's FleetPool grants. That outranks the autoscaler's minimum."""
    if draft.seat is None:
        return
    autoscaler, strategy, wanted = draft.autoscaler, draft.recommendation.strategy, draft.size
    if autoscaler.spec.mode != "Apply" or autoscaler.is_agones_kind:
        return
    # The pool takes nothing from one that is paused or failing. It still limits its growth.
    is_left_alone = bool(autoscaler.paused_directions or draft.recommendation.fault)
    if is_left_alone and wanted <= draft.current:
        return
    spec, snapshot = autoscaler.spec, strategy.snapshot
    kept = max(strategy.view.pinned, floor_of(draft.hold, spec, snapshot.target.template) if draft.hold else 0)
    may_add = _room_to_repack(draft) if draft.seat.pool.model.spec.repack else 0
    if not is_left_alone:
        in_use = max(len(snapshot.members.pinned), snapshot.members.states[ALLOCATED])
        draft.claim = Claim(max(0, kept - in_use), max(0, wanted - kept), may_add)
    size, why = draft.seat.pool.grant(draft.seat.name, kept, wanted, draft.current)
    if is_left_alone:
        size = min(wanted, max(size, draft.current))
    draft.size = min(size, wanted + may_add)
    if draft.size != wanted and why:
        draft.reasons.append(why)
    if size < wanted:
        draft.bounded, draft.pool_limit = min(draft.bounded, size), why


def _room_to_repack(draft: Draft) -> int:
    """Returns how many servers the target may have beyond its size, if it would be rid of as many afterwards."""
    spec, strategy = draft.autoscaler.spec, draft.recommendation.strategy
    rules = spec.behavior.scale_down if spec.behavior else None
    if (
        not strategy.empties_nodes()
        or (rules and rules.select_policy == "Disabled")
        or draft.autoscaler.paused_directions
    ):
        return 0
    most = maximum_of(spec, strategy.snapshot.target.template)
    return max(0, most.servers - draft.size) if most else draft.size


def hold(draft: Draft) -> None:
    """Raises the size to a hold's floor. That is no answer of the policy, so no window of `behavior` remembers it."""
    if draft.hold is None:
        return
    cap = cap_on(draft.hold, draft.autoscaler.spec, draft.recommendation.strategy.snapshot.target.template)
    draft.floor = cap.servers if cap else draft.hold.min
    effect = f"raises {draft.size} to {draft.floor}" if draft.size < draft.floor else "is met"
    draft.reasons.append(f"A {draft.hold.in_words()} {effect}.")
    if cap:
        draft.reasons.append(f"It is not forced, so {cap.setting} caps it at {cap.servers}.")
    draft.size = max(draft.size, draft.floor)


def replace_spent(draft: Draft) -> None:
    """Shrinks a workload by its spent servers, where a maximum leaves no room to replace them first."""
    recommendation = draft.recommendation
    view, answer = recommendation.strategy.view, recommendation.answer
    if not (answer and view.pending_delete) or recommendation.fault:
        return
    if max(draft.bounded, draft.size) >= answer.replicas:
        return
    spent = counted(len(view.pending_delete), "spent server")
    usable = view.size + len(view.draining)
    is_handed_over = any(server.standing.fence_holds for server in view.pending_delete)
    if is_handed_over and draft.current < min(draft.size, usable + len(view.pending_delete)):
        draft.size = draft.current  # Growing before they have gone would call their removal off.
        draft.reasons.append(f"It waits at {draft.size} for {spent} to go.")
    elif draft.size <= draft.current and "scale-up" not in draft.autoscaler.paused_directions:
        draft.size = min(draft.size, max(usable, draft.current - len(view.pending_delete)))
        draft.reasons.append(f"To replace {spent} within the maximum, it first goes to {draft.size}.")


def safety(draft: Draft) -> None:
    """Stops short of any size at which the platform would harm a server in use."""
    strategy, most = draft.recommendation.strategy, draft.autoscaler.spec.max_replicas
    if most is not None and draft.floor > most:
        most = draft.floor
    draft.size, reasons = strategy.safe_size(draft.size, most)
    if draft.at_least and draft.size < (floor := min(draft.at_least, draft.current)):
        draft.size, reasons = strategy.safe_size(floor, most)
        reasons.insert(0, f"Held at {floor}: its servers changed while this was decided.")
    draft.reasons += reasons


def pause(draft: Draft) -> None:
    direction = "scale-up" if draft.size > draft.current else "scale-down"
    if draft.size != draft.current and direction in draft.autoscaler.paused_directions:
        draft.reasons.append(f"It would go to {draft.size}, but {direction} is paused.")
        draft.size = draft.current


def _has_bounds(spec: FleetAutoscalerSpec) -> bool:
    return spec.min_replicas is not None or spec.max_replicas is not None


# In order, each with a test of whether an autoscaler needs it.
STAGES: tuple[tuple[Stage, Callable[[FleetAutoscaler], object]], ...] = (
    (bounds, lambda each: _has_bounds(each.spec)),
    (scale_to_zero, lambda each: each.spec.scale_to_zero),
    (keep_on_fault, lambda _: True),
    (stabilize, lambda each: each.spec.behavior or _has_bounds(each.spec)),
    (pool, lambda _: True),
    (hold, lambda _: True),
    (replace_spent, lambda _: True),
    (safety, lambda _: True),
    (pause, lambda each: each.paused_directions),
)
# A hold needs no answer from the policy. These stages are all that apply then.
HOLD_STAGES: tuple[Stage, ...] = (hold, safety, pause)


def stages_for(autoscaler: FleetAutoscaler) -> list[Stage]:
    return [stage for stage, is_needed in STAGES if is_needed(autoscaler)]
