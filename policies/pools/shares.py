"""Shares a number of servers out by need."""

from collections.abc import Collection, Mapping
from heapq import heapify, heapreplace


def share_out(total: int, needs: Mapping[str, int], favoured: Collection[str] = ()) -> dict[str, int]:
    """Gives everyone who needs any one server, and shares the rest in proportion. Nobody gets more than it needs.

    A larger total never gives anyone fewer. If there is not one for each, the `favoured` come first.
    """
    if total >= sum(needs.values()):
        return dict(needs)
    shares = dict.fromkeys(needs, 0)
    needy = [name for name in needs if needs[name]]
    if total <= len(needy):
        needy.sort(key=lambda name: (name not in favoured, -needs[name], name))
        return shares | dict.fromkeys(needy[: max(0, total)], 1)
    # Each server goes to whoever has the least part of its need. The loop starts from what is sure to be given.
    all_needs = sum(needs.values())
    shares |= {name: max(1, needs[name] * (total - len(needy)) // all_needs) for name in needy}
    queue = [(shares[name] / needs[name], -needs[name], name) for name in needy]
    heapify(queue)
    for _ in range(total - sum(shares.values())):
        name = queue[0][-1]
        shares[name] += 1
        heapreplace(queue, (shares[name] / needs[name], -needs[name], name))
    return shares
