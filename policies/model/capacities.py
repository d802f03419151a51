"""Finds the capacity that a new server will really have, where the game sets its own as it starts."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain

import msgspec

from policies.census import Members
from policies.model.capacity_view import CapacityView
from policies.servers import ABSENT, READY, Key, Server, Usage
from policies.snapshot import Snapshot
from policies.targets import Target

# A game may set its capacity just after it reports Ready. Until a server is this old, it may have yet to do so.
_SETTING_UP_SECONDS = 120.0


def agreed_capacities(snapshot: Snapshot, keys: Iterable[Key], now: float) -> dict[Key, int]:
    """Returns, by key, a capacity other than the template's that all the template's running servers have."""
    agreed = {}
    for key in keys:
        written = snapshot.target.template.get(key)
        if written is None or snapshot.members.capacity[key] == snapshot.members.size * written.capacity:
            continue
        capacity = _agreed_capacity(snapshot, key, written.capacity, now)
        if capacity is not None and capacity > written.used:
            agreed[key] = capacity
    return agreed


def _agreed_capacity(snapshot: Snapshot, key: Key, written: int, now: float) -> int | None:
    agreed = None
    has_newcomers = False
    for server in chain(snapshot.members.pinned.values(), snapshot.members.deletable.values()):
        if not (server.serving and _is_like_template(server, snapshot.target, key)):
            continue
        capacity = server.usage.get(key, ABSENT).capacity
        if capacity == written and _may_be_setting_up(server, now):
            has_newcomers = True
        elif capacity == written or agreed not in (None, capacity):
            return None
        else:
            agreed = capacity
    # It may be the allocation that lowers a capacity. New servers then do bring the template's.
    if agreed is not None and has_newcomers and agreed < written:
        return None
    return agreed


def _is_like_template(server: Server, target: Target, key: Key) -> bool:
    """Whether a server was made with the template's capacity, and so shows what becomes of that."""
    start = target.starts.get(server.revision) if server.start is None else server.start
    if start is not None and start.get(key, ABSENT).capacity != target.template[key].capacity:
        return False
    return not target.outdated(server)


def _may_be_setting_up(server: Server, now: float) -> bool:
    return server.starting or (server.state == READY and now < server.created + _SETTING_UP_SECONDS)


def _template_with(template: Mapping[Key, Usage], capacities: Mapping[Key, int]) -> dict[Key, Usage]:
    return {key: Usage(usage.used, capacities.get(key, usage.capacity)) for key, usage in template.items()}


def with_template_capacities(snapshot: Snapshot, capacities: Mapping[Key, int]) -> Snapshot:
    """Returns the snapshot with these capacities in its template."""
    template = _template_with(snapshot.target.template, capacities)
    return replace(snapshot, target=replace(snapshot.target, template=template))


def _yet_to_set(snapshot: Snapshot, key: Key, now: float) -> list[Server]:
    """Returns the new servers that still have the template's capacity."""
    written = snapshot.target.template.get(key, ABSENT).capacity
    new = (server for server in snapshot.members.deletable.values() if _may_be_setting_up(server, now))
    return [server for server in new if key in server.usage and server.usage[key].capacity == written]


def with_capacities(snapshot: Snapshot, capacities: Mapping[Key, int], now: float) -> Snapshot:
    """Returns the snapshot with these capacities in its template, and on the servers that have yet to set theirs."""
    changed: dict[str, Server] = {}
    for key, capacity in capacities.items():
        for server in _yet_to_set(snapshot, key, now):
            usage = {**changed.get(server.name, server).usage, key: Usage(server.usage[key].used, capacity)}
            changed[server.name] = msgspec.structs.replace(server, usage=usage)
    if changed:
        members = Members(changed.get(server.name, server) for server in snapshot.members.live())
        members.dying = snapshot.members.dying
        snapshot = replace(snapshot, members=members)
    return with_template_capacities(snapshot, capacities)


def view_with_capacities(
    view: CapacityView, snapshot: Snapshot, capacities: Mapping[Key, int], now: float
) -> CapacityView:
    """Does for a view of the totals what `with_capacities` does. It looks at servers only while some are starting."""
    totals = dict(view.capacity)
    if len(snapshot.members.deletable) > snapshot.members.states[READY]:
        for key in capacities.keys() & totals.keys():
            gain = capacities[key] - view.template.get(key, ABSENT).capacity
            totals[key] += gain * len(_yet_to_set(snapshot, key, now))
    return replace(view, template=_template_with(view.template, capacities), capacity=totals)
