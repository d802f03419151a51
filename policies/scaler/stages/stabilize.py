"""Applies the stabilization windows and rate limits of `behavior`, as the HorizontalPodAutoscaler defines them."""

from crds.fields.behavior import RatePolicy, ScalingRules
from crds.fleetautoscaler import FleetAutoscaler
from policies.rules.arithmetic import clamp, divide_up
from policies.scaler.draft import Draft
from policies.scaler.stages.bounds import has_bounds
from policies.scaler.stages.stage import Stage, no_growth


def stabilize(draft: Draft) -> None:
    spec = draft.autoscaler.spec
    if spec.behavior and draft.size != draft.current:
        is_up = draft.size > draft.current
        rules = spec.behavior.scale_up if is_up else spec.behavior.scale_down
        if rules:
            _apply_rules(draft, rules, is_up=is_up)
    # The autoscaler's own limits outrank `behavior`, and the stages before it.
    draft.size, reasons = clamp(draft.size, spec.min_replicas, spec.max_replicas, prefix="spec.")
    draft.reasons += reasons


def _apply_rules(draft: Draft, rules: ScalingRules, *, is_up: bool) -> None:
    name = "behavior.scaleUp" if is_up else "behavior.scaleDown"
    if rules.select_policy == "Disabled":
        draft.size = draft.current
        draft.reasons.append(f"{name} is Disabled, so it stays at {draft.current}.")
        return
    cautious, bold = (min, max) if is_up else (max, min)

    window = rules.stabilization_window_seconds
    if window and draft.history is None:
        draft.reasons.append(f"{name} would wait until that has been the answer for {window} s.")
    elif window and draft.history:
        answers = draft.history.answers_since(draft.now - window)
        size = bold(draft.current, cautious(draft.size, *answers))
        if size != draft.size:
            draft.size = size
            which = "lowest" if is_up else "highest"
            draft.reasons.append(f"{name} holds it at {size}, the {which} answer of the last {window} s.")

    if rules.policies:
        select = bold if rules.select_policy == "Max" else cautious
        limit = bold(draft.current, select(_rate_limit(policy, draft, is_up=is_up) for policy in rules.policies))
        if cautious(draft.size, limit) != draft.size:
            draft.size = limit
            which = "more" if is_up else "fewer"
            draft.reasons.append(f"The rate policies of {name} allow no {which} than {limit} yet.")


def _rate_limit(policy: RatePolicy, draft: Draft, *, is_up: bool) -> int:
    """Returns the furthest size that one rate policy allows in its current period."""
    history = draft.history
    period_start = draft.now - policy.period_seconds
    if not is_up and history and history.last_scaled is not None and history.last_scaled > period_start:
        return draft.current  # An earlier process may have used up this period's allowance.
    start = history.size_at(period_start) if history else draft.current
    if policy.type == "Pods":
        return start + policy.value if is_up else start - policy.value
    if is_up:  # At least 1, or a percentage would keep an empty fleet empty.
        return max(1, divide_up(start * (100 + policy.value), 100))
    return start * (100 - policy.value) // 100


def _is_needed(autoscaler: FleetAutoscaler) -> bool:
    return autoscaler.spec.behavior is not None or has_bounds(autoscaler)


STAGE = Stage(stabilize, _is_needed, ceiling=no_growth, reusable=True)
