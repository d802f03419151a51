"""Applies stabilization windows and rate limits, as the HorizontalPodAutoscaler defines them."""

from crds.fields.behavior import Behavior, RatePolicy, ScalingRules
from policies.rules.buffer import divide_up
from policies.scaler.history import History


def apply_behavior(
    behavior: Behavior | None, wanted: int, current: int, history: History | None, now: float
) -> tuple[int, list[str]]:
    """Returns how far towards `wanted` the size may go now, and the reasons why it may go no further."""
    up = wanted > current
    rules = (behavior.scale_up if up else behavior.scale_down) if behavior and wanted != current else None
    if rules is None:
        return wanted, []
    name = f"behavior.scale{'Up' if up else 'Down'}"
    if rules.select_policy == "Disabled":
        return current, [f"{name} is Disabled, so it stays at {current}."]
    cautious, bold = (min, max) if up else (max, min)
    size, reasons = wanted, []
    if window := rules.stabilization_window_seconds:
        if history is None:
            reasons.append(f"{name} would wait until that has been the answer for {window} s.")
        elif (size := bold(current, cautious(wanted, *history.answers_since(now - window)))) != wanted:
            reasons.append(
                f"{name} holds it at {size}, the {'lowest' if up else 'highest'} answer of the last {window} s."
            )
    limit = _rate_limit(rules, current, history, now, up=up)
    if limit is not None and cautious(size, limit) != size:
        size = limit
        reasons.append(f"The rate policies of {name} allow no {'more' if up else 'fewer'} than {limit} yet.")
    return size, reasons


def _rate_limit(rules: ScalingRules, current: int, history: History | None, now: float, *, up: bool) -> int | None:
    if not rules.policies:
        return None
    cautious, bold = (min, max) if up else (max, min)
    limits = [_allowed(policy, current, history, now, up=up) for policy in rules.policies]
    return bold(current, (bold if rules.select_policy == "Max" else cautious)(limits))


def _allowed(policy: RatePolicy, current: int, history: History | None, now: float, *, up: bool) -> int:
    """Returns the furthest size that one rate policy allows in its current period."""
    period_start = now - policy.period_seconds
    if not up and history and history.last_scaled is not None and history.last_scaled > period_start:
        return current  # An earlier process may have used up this period's allowance.
    start = history.size_at(period_start) if history else current
    if policy.type == "Pods":
        return start + policy.value if up else start - policy.value
    # At least 1 on the way up, or a percentage would keep an empty fleet empty.
    return max(1, divide_up(start * (100 + policy.value), 100)) if up else start * (100 - policy.value) // 100
