"""Computes the Buffer policy's answer. Other policies share its buffer arithmetic."""

from crds.fields.buffers import Buffered, BufferPolicy
from policies.decision import Answer, Need
from policies.model.capacity_view import CapacityView


def divide_up(numerator: int, denominator: int) -> int:
    return -(-numerator // denominator)


def spare_wanted(policy: Buffered, allocated: int) -> tuple[int, list[str]]:
    """Returns how much to keep spare, and how that was worked out.

    A percentage is of the whole: 20% with 400 allocated is 100 spare, because 100 is 20% of 500.
    """
    if isinstance(policy.buffer_size, int):
        return policy.buffer_size, []
    percent = int(policy.buffer_size.removesuffix("%"))
    spare = divide_up(100 * allocated, 100 - percent) - allocated
    reasons = [
        f"A {percent}% buffer over {allocated} allocated is "
        f"ceil({allocated} * 100 / {100 - percent}) - {allocated} = {spare}."
    ]
    if policy.min_buffer is not None and spare < policy.min_buffer:
        return policy.min_buffer, [*reasons, f"minBuffer raises the buffer to {policy.min_buffer}."]
    if policy.max_buffer is not None and spare > policy.max_buffer:
        return policy.max_buffer, [*reasons, f"maxBuffer cuts the buffer to {policy.max_buffer}."]
    return spare, reasons


def clamp(replicas: int, low: int | None, high: int | None, *, prefix: str = "") -> tuple[int, list[str]]:
    if high is not None and replicas > high:
        return high, [f"{prefix}maxReplicas cuts {replicas} to {high}."]
    if low is not None and replicas < low:
        return low, [f"{prefix}minReplicas raises {replicas} to {low}."]
    return replicas, []


def buffer_answer(policy: BufferPolicy, view: CapacityView) -> Answer:
    """Returns the Allocated servers plus the buffer. Reserved ones are part of the buffer, as Agones documents."""
    spare, reasons = spare_wanted(policy, view.allocated)
    wish = view.allocated + spare
    reasons.append(f"{view.allocated} Allocated + a buffer of {spare} = {wish}.")
    replicas, limits = clamp(wish, policy.min_replicas, policy.max_replicas)
    need = Need(None, spare, policy.min_replicas or 0, policy.max_replicas)
    return Answer(replicas, wish, "Buffer", (*reasons, *limits), needs=(need,))
