"""Sends a policy to the arithmetic for its type."""

from crds.buffers import BufferPolicy, CapacityPolicy
from crds.policy import Policy
from policies.buffer import buffer_answer
from policies.capacity import capacity_answer
from policies.decision import Answer
from policies.lineup import Lineup
from policies.servers import Key


def evaluate(policy: Policy, lineup: Lineup) -> Answer:
    """Raises PolicyError if the policy has no answer."""
    match policy.block:
        case BufferPolicy() as block:
            return buffer_answer(block, lineup)
        case CapacityPolicy() as block:
            return capacity_answer(block, Key(policy.type, block.key), lineup)
    raise AssertionError(f"no arithmetic for {policy.type}")


def keys_named(policy: Policy) -> list[Key]:
    """The counters and lists that the policy in use looks at."""
    block = policy.block
    return [Key(policy.type, block.key)] if isinstance(block, CapacityPolicy) else []
