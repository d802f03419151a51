"""Tests a request's selectors on a server that is yet to be made, as Agones's allocator would once it is Ready."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from autoscaler.gateway.request import CounterFilter, Expression, ListFilter, Request, Selector
from policies.servers import ABSENT, Key, Usage

# The value of a label that a new server will have, where we can't know what it will be. No real value equals it.
SOME_VALUE = "?"


@dataclass(frozen=True, slots=True)
class NewServer:
    """What a selector can see of a server that has just become Ready."""

    labels: Mapping[str, str]
    usage: Mapping[Key, Usage] = field(default_factory=dict)
    # The values that its lists start with, by the list's name.
    values: Mapping[str, frozenset[str]] = field(default_factory=dict)


class Sharing(NamedTuple):
    """Says how requests of one kind share a new server."""

    requests_per_server: int = 1
    # The slots that each takes, in the counters and lists that it names.
    slots: Mapping[Key, int] = {}
    # Whether requests of other kinds can use the rest of that server.
    with_other_kinds: bool = False


def matches(selector: Selector, server: NewServer) -> bool:
    return (
        not selector.allocated
        and all(server.labels.get(key) == value for key, value in selector.labels)
        and all(_holds(expression, server.labels) for expression in selector.expressions)
        and all(_counter_fits(counter, server) for counter in selector.counters)
        and all(_list_fits(wanted, server) for wanted in selector.lists)
    )


def sharing_of(request: Request, server: NewServer) -> Sharing:
    """A request takes a whole server, unless it would also join the lobby that an earlier one has opened there."""
    lobby = next((selector for selector in request.selectors if _may_join(selector, server)), None)
    if lobby is None:
        return Sharing()
    asked = {key: least for key, least in _slots_asked(lobby) if least > 0}
    added = {key: amount for key, amount in _slots_added(request) if amount > 0}
    slots = {key: amount for key, amount in (asked | added).items() if key in server.usage}
    if not slots:
        return Sharing()
    # With 10 free, parties of 4 join while at least 4 are left: at 10 and at 6.
    fitting = min((server.usage[key].free - max(size, asked.get(key, 0))) // size + 1 for key, size in slots.items())
    if fitting <= 1:
        return Sharing()
    # A label that no new server has is put on at allocation, such as a map, and keeps the other kinds out.
    is_open = all(key in server.labels for key, _ in lobby.labels)
    return Sharing(fitting, slots, is_open)


def _holds(expression: Expression, labels: Mapping[str, str]) -> bool:
    if expression.operator in ("In", "NotIn"):
        found = labels.get(expression.key) in expression.values
    else:
        found = expression.key in labels
    return found == (expression.operator in ("In", "Exists"))


def _within(number: int, least: int, most: int) -> bool:
    return least <= number and (not most or number <= most)


def _counter_fits(counter: CounterFilter, server: NewServer) -> bool:
    usage = server.usage.get(Key("Counter", counter.name))
    return (
        usage is not None
        and _within(usage.free, counter.min_available, counter.max_available)
        and _within(usage.used, counter.min_count, counter.max_count)
    )


def _list_fits(wanted: ListFilter, server: NewServer) -> bool:
    usage = server.usage.get(Key("List", wanted.name))
    return (
        usage is not None
        and _within(usage.free, wanted.min_available, wanted.max_available)
        and (not wanted.contains or wanted.contains in server.values.get(wanted.name, ()))
    )


def _may_join(selector: Selector, server: NewServer) -> bool:
    """Whether a selector may match this server once it is Allocated, and has whatever labels that adds."""
    known = server.labels
    return (
        selector.allocated
        and all(known.get(key, value) == value for key, value in selector.labels)
        and all(_holds(expression, known) for expression in selector.expressions if expression.key in known)
        and all(server.usage.get(key, ABSENT).free >= least for key, least in _slots_asked(selector))
        # It looks for one player's server, which a new one is not.
        and not any(wanted.contains for wanted in selector.lists)
    )


def _slots_asked(selector: Selector) -> Iterator[tuple[Key, int]]:
    for counter in selector.counters:
        yield Key("Counter", counter.name), counter.min_available
    for wanted in selector.lists:
        yield Key("List", wanted.name), wanted.min_available


def _slots_added(request: Request) -> Iterator[tuple[Key, int]]:
    for action in request.counters:
        yield Key("Counter", action.name), action.added
    for action in request.lists:
        yield Key("List", action.name), action.added
