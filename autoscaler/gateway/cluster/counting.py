"""Turns the requests that wait for one autoscaler into `waiting`, for it and for those that they would fall back on."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping

from autoscaler.gateway.cluster.directory import Option
from autoscaler.gateway.request import Request
from autoscaler.kube.resources import ObjectKey

# How many wait, by the units that each needs on one server.
Parties = Counter[int]


def units_in(parties: Parties) -> int:
    return sum(size * number for size, number in parties.items())


def count_waiting(
    autoscaler: ObjectKey,
    requests: Mapping[Request, int],
    options_for: Callable[[Request], Iterable[Option]],
    servers_left: Callable[[Option], int | None],
) -> dict[ObjectKey, Parties]:
    """Returns who waits for each autoscaler. `servers_left` is how many more its maximum allows, if that binds.

    Say 80 wait for fleet A or else B, and A's maximum leaves it 30. Then A is told of 80, and B of 50. If A were told
    of only 30, its maximum would cease to bind, and the 50 would go back and forth.
    """
    waiting: defaultdict[ObjectKey, Parties] = defaultdict(Counter)
    for request, number in requests.items():
        for rank, option in enumerate(options_for(request)):
            if rank == 0 and option.autoscaler != autoscaler:
                break  # The line is about to move these to that autoscaler, which would then count them twice.
            taken = units_in(waiting[option.autoscaler])
            size, parties = option.parties(number)
            waiting[option.autoscaler][size] += parties
            left = servers_left(option)
            if left is None:
                break
            room = max(0, left * option.units_per_server - taken)
            number -= room * option.sharing.requests_per_server // option.units_per_server
            if number <= 0:
                break
    return dict(waiting)


def without_heads(requests: Mapping[Request, int], queues: int) -> Mapping[Request, int]:
    """Leaves out the requests that matchmakers have counted in their own `queues`.

    One that allocates a ticket at a time has one request here, which is also the first in its queue. If there are more
    requests than queues, some are another's, and we can't tell which. Then all count: a server too many strands nobody.
    """
    return {} if sum(requests.values()) <= queues else requests
