"""Computes the Counter and List policies' answer: the fewest servers that leave enough capacity free."""

from crds.base import INT32_MAX
from crds.fields.buffers import CapacityPolicy
from policies.decision import Answer, Need, PolicyError
from policies.model.capacity_view import CapacityView
from policies.rules.buffer import divide_up, spare_wanted
from policies.servers import ABSENT, Key, Usage
from policies.wording import counted, listed


class _Sizes:
    """Predicts one key's usage at any size, by removing servers in deletion order or adding copies of the template."""

    def __init__(self, view: CapacityView, key: Key) -> None:
        self.now = view.size
        self.pinned = view.pinned
        self.template = view.template[key]
        self._shrunk = [view.total(key)]
        for server in view.order:
            last, gone = self._shrunk[-1], server.usage.get(key, ABSENT)
            self._shrunk.append(Usage(last.used - gone.used, last.capacity - gone.capacity))

    def at(self, size: int) -> Usage:
        if size <= self.now:
            return self._shrunk[self.now - size]
        today, added = self._shrunk[0], size - self.now
        return Usage(today.used + added * self.template.used, today.capacity + added * self.template.capacity)

    def stuck(self, buffer: int) -> bool:
        """Whether free capacity is short of `buffer`, and more servers would bring none."""
        return self.at(self.now).free < buffer and self.template.free <= 0

    def smallest(self, buffer: int, least: int = 0, most: int | None = None) -> int:
        """Returns the first size with `buffer` free and a capacity of `least`, or the last within `most`."""
        stuck = self.stuck(buffer)
        for size in range(max(self.pinned, 1), self.now):
            usage = self.at(size)
            if not stuck and usage.free >= buffer and usage.capacity >= least:
                return size
            if most is not None and self.at(size + 1).capacity > most:
                return size
        today, template = self.at(self.now), self.template
        # Even above `most`, a fleet keeps one server unless it is empty and has no minimum.
        floor = 1 if self.now or least else 0
        added = 0
        if today.free < buffer and not stuck:
            added = divide_up(buffer - today.free, template.free)
        if today.capacity < least:
            added = max(added, divide_up(least - today.capacity, template.capacity))
        if most is not None and template.capacity:
            added = min(added, max(0, (most - today.capacity) // template.capacity))
        return max(floor, self.now + added)


def capacity_answer(policy: CapacityPolicy, key: Key, view: CapacityView) -> Answer:
    if key not in view.template:
        present = listed([str(other) for other in view.template]) or "no counters or lists"
        raise PolicyError(f"the server template has no {key}; it has {present}")
    sizes = _Sizes(view, key)
    elsewhere = view.unallocated_used.get(key, 0)
    buffer, arithmetic = spare_wanted(policy, view.allocated_used.get(key, 0) + elsewhere)
    if elsewhere and arithmetic:
        arithmetic.insert(0, f"The {elsewhere} on servers that are not Allocated count as allocated.")
    least, most = policy.min_capacity, policy.max_capacity
    _check_reachable(sizes, key, buffer, least, most)

    def reported(size: int, least: int) -> int:
        # Agones's figure for an idle percent buffer. The pinned servers keep running all the same.
        return 1 if buffer == 0 and size == sizes.pinned > 0 and sizes.template.capacity >= least else size

    wish, size = sizes.smallest(buffer), sizes.smallest(buffer, least, most)
    today = sizes.at(sizes.now)
    reasons = [
        f"The {key} stands at {today.used} of {today.capacity} on {counted(sizes.now, 'server')}: {today.free} free.",
        *arithmetic,
        _explain_wish(sizes, wish, buffer),
        *_explain_limit(sizes, wish, size, policy),
    ]
    replicas = min(reported(size, least), INT32_MAX)
    if reported(size, least) != size:
        reasons.append(f"As nothing is in use, the answer is 1; the {size} Allocated or Reserved servers stay.")
    each = max(1, sizes.template.capacity)
    need = Need(key, buffer, divide_up(least, each), most // each)
    return Answer(replicas, reported(wish, 0), key.kind, tuple(reasons), needs=(need,))


def servers_for_free(view: CapacityView, key: Key, free: int) -> tuple[int, str]:
    """Returns the fewest servers that leave `free` capacity, and why. The template must have room in `key`."""
    sizes = _Sizes(view, key)
    size = sizes.smallest(free)
    return size, _explain_wish(sizes, size, free)


def _check_reachable(sizes: _Sizes, key: Key, buffer: int, least: int, most: int) -> None:
    today, template = sizes.at(sizes.now), sizes.template
    if sizes.stuck(buffer) and least <= today.capacity <= most:
        raise PolicyError(
            f"only {today.free} of the {key} is free and the buffer is {buffer}, but more servers would not "
            f"help: the template starts at {template.used} of {template.capacity}"
        )
    if today.capacity < least and template.capacity == 0:
        raise PolicyError(f"minCapacity {least} can't be reached: the template's {key} has capacity 0")


def _explain_wish(sizes: _Sizes, wish: int, buffer: int) -> str:
    if sizes.stuck(buffer):
        return f"New servers bring nothing free, so the buffer of {buffer} can't be met."
    free, change = sizes.at(wish).free, wish - sizes.now
    if change > 0:
        return (
            f"A buffer of {buffer} takes {counted(change, 'more server')} with {sizes.template.free} free "
            f"each: {wish} in all, {free} free."
        )
    action = f"Removing the first {-change} in deletion order leaves" if change else "That is"
    if wish > max(sizes.pinned, 1):
        why_not_fewer = f"one fewer would leave {sizes.at(wish - 1).free}"
    else:
        why_not_fewer = "none of them can be removed" if sizes.pinned else "the policy goes no lower"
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
