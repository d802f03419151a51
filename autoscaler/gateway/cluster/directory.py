"""Finds the autoscalers of one namespace whose new servers would satisfy a request, best first.

1. Those that can grow their target come first. One that is paused or blocked still gets a server when a match ends,
   and its owner needs to see who waits. So it is chosen if there is no other.
2. Then the order of the request's selectors decides.
3. Where one selector matches several, the one that is to serve after a move comes first, and then the first by name.

A maximum does not change the order, since it binds only because of those who wait. See `counting`.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from math import ceil
from typing import NamedTuple

from autoscaler.gateway.cluster.matching import SOME_VALUE, NewServer, Sharing, matches, sharing_of
from autoscaler.gateway.cluster.records import Sizer, Supply, with_labels
from autoscaler.gateway.request import Request, Selector
from autoscaler.kube.resources import ObjectKey
from crds.fleetautoscaler import TargetId
from policies.servers import Key
from policies.waiting.unit import demand_unit

# Agones's SDK puts this before each label that a game sets on its own server.
_SDK_PREFIX = "agones.dev/sdk-"


class Option(NamedTuple):
    """Is one way to satisfy a kind of request."""

    autoscaler: ObjectKey
    target: TargetId
    sharing: Sharing
    # The autoscaler's unit, and how many of those a new server has free. None stands for whole servers.
    unit: Key | None
    units_per_server: int

    def parties(self, requests: int) -> tuple[int, int]:
        """Returns what so many requests of this kind need: how many units on one server, and how many times that."""
        sharing = self.sharing
        if self.unit and self.unit in sharing.slots and sharing.with_other_kinds:
            return sharing.slots[self.unit], requests
        return self.units_per_server, ceil(requests / sharing.requests_per_server)

    def units(self, requests: int) -> int:
        size, number = self.parties(requests)
        return size * number


class _Entry(NamedTuple):
    server: NewServer
    target: TargetId
    autoscaler: ObjectKey | None = None
    unit: Key | None = None


class _Index:
    """Finds entries by their labels, so that a request costs no more where there are many fleets."""

    def __init__(self, entries: Sequence[_Entry]) -> None:
        self._entries = entries
        self._by_label: dict[tuple[str, str], list[_Entry]] = {}
        for entry in entries:
            for label in entry.server.labels.items():
                self._by_label.setdefault(label, []).append(entry)

    def matching(self, selectors: Iterable[Selector]) -> Iterator[_Entry]:
        for selector in selectors:
            having_each = (self._by_label.get(label, ()) for label in selector.labels)
            for entry in min(having_each, key=len, default=self._entries):
                if matches(selector, entry.server):
                    yield entry


class Directory:
    """`earlier` has what a server gets from its template, for the sets whose earlier revision has been read."""

    def __init__(
        self, supplies: Sequence[Supply], sizers: Iterable[Sizer], earlier: Mapping[TargetId, NewServer]
    ) -> None:
        by_target: defaultdict[TargetId | None, list[Sizer]] = defaultdict(list)
        for sizer in sizers:
            by_target[sizer.target].append(sizer)
        superseded = {supply.id if supply.gives_way else supply.partner for supply in supplies if supply.partner}

        growing: list[_Entry] = []
        stuck: list[_Entry] = []
        unscaled: list[_Entry] = []
        for supply in sorted(supplies, key=lambda supply: (supply.id in superseded, supply.id.name, supply.id)):
            servers = list(_servers_of(supply, earlier.get(supply.id)))
            chosen = min(by_target[supply.id], key=_precedence, default=None)
            if chosen is None:
                unscaled += [_Entry(server, supply.id) for server in servers]
            else:
                tier = stuck if chosen.is_paused or chosen.is_blocked else growing
                tier += [_entry(server, supply.id, chosen) for server in servers]
        self._scaled = (_Index(growing), _Index(stuck))
        self._unscaled = _Index(unscaled)

    def options(self, request: Request) -> Iterator[Option]:
        """Yields each autoscaler once."""
        seen = set()
        for index in self._scaled:
            for entry in index.matching(request.selectors):
                if entry.autoscaler and entry.autoscaler not in seen:
                    seen.add(entry.autoscaler)
                    room = max(1, entry.server.usage[entry.unit].free) if entry.unit else 1
                    yield Option(entry.autoscaler, entry.target, sharing_of(request, entry.server), entry.unit, room)

    def has_unscaled_match(self, request: Request) -> bool:
        """Whether a target with no autoscaler of ours makes such servers."""
        return next(self._unscaled.matching(request.selectors), None) is not None


def _precedence(sizer: Sizer) -> tuple[object, ...]:
    """Puts first the autoscaler that sizes the target, as the controller settles a conflict. Advice comes after."""
    return (sizer.is_blocked, sizer.claim is None, sizer.claim or (), sizer.key)


def _servers_of(supply: Supply, earlier: NewServer | None) -> Iterator[NewServer]:
    if supply.server:
        yield supply.server
    if supply.earlier_revision:
        # Until its template has been read, it has at least the labels that we put on.
        yield with_labels(earlier or NewServer({}), supply.earlier_labels)


def _entry(server: NewServer, target: TargetId, sizer: Sizer) -> _Entry:
    if sizer.spec is None:
        return _Entry(server, target, sizer.key)
    server = with_labels(server, _labels_to_come(sizer, server))
    return _Entry(server, target, sizer.key, demand_unit(sizer.spec.policy, server.usage))


def _labels_to_come(sizer: Sizer, server: NewServer) -> dict[str, str]:
    """Returns the labels that a server must get after its start, since `allocatable` asks for them."""
    allocatable = sizer.spec and sizer.spec.allocatable
    if not allocatable:
        return {}
    wanted = dict(allocatable.match_labels or {})
    for requirement in allocatable.match_expressions or ():
        if requirement.operator in ("In", "Exists") and not requirement.holds(server.labels):
            wanted.setdefault(requirement.key, requirement.values[0] if requirement.values else SOME_VALUE)
    return {key: value for key, value in wanted.items() if key not in server.labels or key.startswith(_SDK_PREFIX)}
