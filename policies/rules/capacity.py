"""The Counter and List policies: the fewest servers that leave enough capacity free."""

from collections.abc import Mapping

from crds.base import INT32_MAX
from crds.fields.buffers import CapacityPolicy
from crds.fields.policy import Node
from policies.decision import Answer, Need, PolicyError
from policies.model.capacity_view import CapacityView
from policies.rules.arithmetic import divide_up
from policies.rules.buffer import spare_wanted
from policies.rules.rule import PolicyInputs, PolicyRule
from policies.servers import ABSENT, Key, Usage
from policies.wording import counted, listed


class _Sizes:
    """Predicts one key's usage at any size, by removing servers in deletion order or adding copies of the template."""

    def __init__(self, view: CapacityView, key: Key, *, on_demand: bool = False) -> None:
        # With no buffer at all it may go to no servers. Otherwise it keeps one, as Agones does.
        self.fewest = 0 if on_demand else 1
        self.current = view.size
        self.pinned = view.pinned
        self.template = view.template[key]
        self.today = view.total(key)
        # By the number of servers removed.
        self._shrunk = [self.today]
        for server in view.order:
            last = self._shrunk[-1]
            gone = server.usage.get(key, ABSENT)
            self._shrunk.append(Usage(last.used - gone.used, last.capacity - gone.capacity))

    def at(self, size: int) -> Usage:
        if size <= self.current:
            return self._shrunk[self.current - size]
        added = size - self.current
        return Usage(self.today.used + added * self.template.used, self.today.capacity + added * self.template.capacity)

    def is_stuck(self, buffer: int) -> bool:
        """Whether free capacity is short of `buffer`, and more servers would bring none."""
        return self.today.free < buffer and self.template.free <= 0

    def smallest(self, buffer: int, min_capacity: int = 0, max_capacity: int | None = None) -> int:
        """Returns the first size with `buffer` free and `min_capacity` in all, or the last within `max_capacity`."""
        is_stuck = self.is_stuck(buffer)
        for size in range(max(self.pinned, self.fewest), self.current):
            usage = self.at(size)
            if not is_stuck and usage.free >= buffer and usage.capacity >= min_capacity:
                return size
            if max_capacity is not None and self.at(size + 1).capacity > max_capacity:
                return size

        today = self.today
        added = 0
        if today.free < buffer and not is_stuck:
            added = divide_up(buffer - today.free, self.template.free)
        if today.capacity < min_capacity:
            added = max(added, divide_up(min_capacity - today.capacity, self.template.capacity))
        if max_capacity is not None and self.template.capacity:
            added = min(added, max(0, (max_capacity - today.capacity) // self.template.capacity))
        # Even above the maximum, a fleet keeps one server unless it is empty and has no minimum.
        fewest = self.fewest if self.current or min_capacity else 0
        return max(fewest, self.current + added)

    def as_reported(self, size: int, buffer: int, min_capacity: int) -> int:
        """Returns the figure that Agones gives for a size: 1 for an idle percent buffer, though pinned servers stay."""
        is_idle = buffer == 0 and self.fewest and size == self.pinned > 0
        return 1 if is_idle and self.template.capacity >= min_capacity else size


def answer(node: Node, inputs: PolicyInputs) -> Answer:
    policy: CapacityPolicy = node.policy.block
    key = Key(node.policy.type, policy.key)
    view = inputs.view
    if key not in view.template:
        present = listed([str(other) for other in view.template]) or "no counters or lists"
        raise PolicyError(f"the server template has no {key}; it has {present}")

    elsewhere = view.unallocated_used.get(key, 0)
    buffer, arithmetic = spare_wanted(policy, view.allocated_used.get(key, 0) + elsewhere)
    if elsewhere and arithmetic:
        arithmetic.insert(0, f"The {elsewhere} on servers that are not Allocated count as allocated.")
    sizes = _Sizes(view, key, on_demand=policy.buffer_size == 0)
    _check_reachable(sizes, key, buffer, policy)

    wish = sizes.smallest(buffer)
    size = sizes.smallest(buffer, policy.min_capacity, policy.max_capacity)
    today = sizes.today
    reasons = [
        f"The {key} stands at {today.used} of {today.capacity} on {counted(view.size, 'server')}: {today.free} free.",
        *arithmetic,
        _explain_wish(sizes, wish, buffer),
        *_explain_limit(sizes, wish, size, policy),
    ]
    reported = sizes.as_reported(size, buffer, policy.min_capacity)
    if reported != size:
        reasons.append(f"As nothing is in use, the answer is 1; the {size} Allocated or Reserved servers stay.")
    per_server = max(1, sizes.template.capacity)
    need = Need(key, buffer, divide_up(policy.min_capacity, per_server), policy.max_capacity // per_server)
    unclamped = sizes.as_reported(wish, buffer, 0)
    most = min(view.size + (policy.max_capacity - today.capacity) // per_server, INT32_MAX)
    return Answer(min(reported, INT32_MAX), unclamped, key.kind, tuple(reasons), needs=(need,), most=most)


def servers_for_free(view: CapacityView, key: Key, free: int) -> tuple[int, str]:
    """Returns the fewest servers that leave `free` capacity, and why. The template must have room in `key`."""
    sizes = _Sizes(view, key, on_demand=not free)
    size = sizes.smallest(free)
    return size, _explain_wish(sizes, size, free)


def _check_reachable(sizes: _Sizes, key: Key, buffer: int, policy: CapacityPolicy) -> None:
    today = sizes.today
    if sizes.is_stuck(buffer) and policy.min_capacity <= today.capacity <= policy.max_capacity:
        raise PolicyError(
            f"only {today.free} of the {key} is free and the buffer is {buffer}, but more servers would not help",
            f"the template starts at {sizes.template.used} of {sizes.template.capacity}",
        )
    if today.capacity < policy.min_capacity and sizes.template.capacity == 0:
        raise PolicyError(f"minCapacity {policy.min_capacity} can't be reached", f"the template's {key} has capacity 0")


def _explain_wish(sizes: _Sizes, wish: int, buffer: int) -> str:
    if sizes.is_stuck(buffer):
        return f"New servers bring nothing free, so the buffer of {buffer} can't be met."
    free = sizes.at(wish).free
    change = wish - sizes.current
    if change > 0:
        return (
            f"A buffer of {buffer} takes {counted(change, 'more server')} with {sizes.template.free} free "
            f"each: {wish} in all, {free} free."
        )
    action = f"Removing the first {-change} in deletion order leaves" if change else "That is"
    if wish > max(sizes.pinned, sizes.fewest):
        why_not_fewer = f"one fewer would leave {sizes.at(wish - 1).free}"
    elif sizes.pinned:
        why_not_fewer = "none of them can be removed"
    else:
        why_not_fewer = "the policy goes no lower"
    return f"{action} {counted(wish, 'server')} with {free} free, for a buffer of {buffer}; {why_not_fewer}."


def _explain_limit(sizes: _Sizes, wish: int, size: int, policy: CapacityPolicy) -> list[str]:
    capacity = sizes.at(size).capacity
    reasons = []
    if size > wish:
        reasons.append(f"minCapacity {policy.min_capacity} raises {wish} to {size} (capacity {capacity}).")
    if size < wish or capacity < policy.min_capacity:
        reasons.append(
            f"maxCapacity {policy.max_capacity} stops it at {size} (capacity {capacity}): "
            f"one more would make {sizes.at(size + 1).capacity}."
        )
    return reasons


def _keys(node: Node, template: Mapping[Key, Usage] | None) -> list[Key]:
    return [Key(node.policy.type, node.policy.block.key)]


RULE = PolicyRule(answer, _keys, grows_by_totals=True, reusable=True)
