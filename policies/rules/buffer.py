"""The Buffer policy: the Allocated servers, plus so many spare. Other policies share its `spare_wanted`."""

from crds.fields.buffers import Buffered, BufferPolicy
from crds.fields.policy import Node
from policies.decision import Answer, Need
from policies.rules.arithmetic import clamp, divide_up
from policies.rules.rule import PolicyInputs, PolicyRule


def answer(node: Node, inputs: PolicyInputs) -> Answer:
    """Reserved servers are part of the buffer, as Agones documents."""
    policy: BufferPolicy = node.policy.block
    allocated = inputs.view.allocated
    spare, reasons = spare_wanted(policy, allocated)
    wish = allocated + spare
    closed = inputs.view.closed_idle
    taken = f"{allocated - closed} Allocated + {closed} closed to players" if closed else f"{allocated} Allocated"
    reasons.append(f"{taken} + a buffer of {spare} = {wish}.")
    replicas, limits = clamp(wish, policy.min_replicas, policy.max_replicas)
    need = Need(None, spare, policy.min_replicas or 0, policy.max_replicas)
    return Answer(replicas, wish, "Buffer", (*reasons, *limits), needs=(need,), most=policy.max_replicas)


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


RULE = PolicyRule(answer, grows_by_totals=True, reusable=True)
