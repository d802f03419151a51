"""Describes a target's servers by node: how many are in each state, and what holds each node that is leaving."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from autoscaler.history.answers import Departure, Holder, NodeNow
from crds.fields.retire import Retire
from crds.fleetautoscaler import TargetId
from crds.labels import DRAIN_REQUESTED_LABEL
from policies.census import Census
from policies.model.leaving import Taints
from policies.model.use import is_in_use, shows_players
from policies.retire.causes import node_state
from policies.retire.plan import has_deadline
from policies.servers import EVERY_KEY, Key, Server
from policies.targets import Target

# A node's totals are always whole. Its servers are named up to these bounds, and then only its fullest is.
_MAX_HOLDERS_OF_NODE = 250
_MAX_HOLDERS = 1000


def leaving_among(names: Collection[str], index: Census, target: TargetId) -> dict[str, Taints]:
    """Returns why each of these nodes is leaving, if it is. It looks at no server but those under a drain."""
    leaving = index.nodes.leaving_for(target)
    found = {name: leaving[name] for name in names if name in leaving} if leaving else {}
    for server in index.members(target).to_drain.values():
        if server.node in names:
            found[server.node] = found.get(server.node, frozenset()) | {DRAIN_REQUESTED_LABEL}
    return found


def nodes_of(
    target_id: TargetId, target: Target | None, index: Census, keys: Collection[Key], rules: Retire | None
) -> list[NodeNow]:
    """Returns the leaving nodes first, by how many servers hold them, and then the others, the fullest first.

    `target` is None if it can't be read. `keys` are the counters and lists that show a server to be in use.
    """
    members = index.members(target_id)
    by_node: defaultdict[str, list[Server]] = defaultdict(list)
    for server in members.live():
        by_node[server.node].append(server)
    leaving = leaving_among(by_node.keys() - {""}, index, target_id)
    nodes = []
    for name, servers in by_node.items():
        node = NodeNow(name, name in leaving, dict(Counter(map(_shown_state, servers))))
        if node.leaving:
            holders = [
                _holder(server, target, keys or EVERY_KEY, _deadline(server, rules, members.to_drain))
                for server in servers
                if _holds_its_node(server, target, keys)
            ]
            others = index.nodes.busy[name] - sum(server.pinned or server.is_kept for server in servers)
            node.departure = _departure(leaving[name], holders, others)
        nodes.append(node)
    nodes.sort(key=_rank)
    _shorten(node.departure for node in nodes if node.departure)
    return nodes


def _shown_state(server: Server) -> str:
    if server.cordon.reason:
        return "Cordoned"
    return "Starting" if server.starting else server.state


def _holds_its_node(server: Server, target: Target | None, keys: Collection[Key]) -> bool:
    in_use = is_in_use(server, target, keys, even_unprotected=True) if target else server.pinned
    return in_use or server.is_kept


def _deadline(server: Server, rules: Retire | None, to_drain: Collection[str]) -> float | None:
    since = server.cordon.since
    if rules is None or since is None or not server.cordon.reason or server.is_kept:
        return None
    return since + rules.deadline_seconds if has_deadline(server, rules, to_drain, has_successor=True) else None


def _holder(server: Server, target: Target | None, keys: Collection[Key], deadline: float | None) -> Holder:
    shown = [key for key in server.usage if target and shows_players(server, key, target, keys)]
    # A match on a server with no slots is joined by nobody, though nothing has closed it.
    has_room = any(usage.free > 0 for usage in server.usage.values())
    return Holder(
        server.name,
        server.state,
        players={key.name: server.usage[key].used for key in shown},
        takes_players=server.takes_players and has_room,
        is_kept=server.is_kept,
        cordon_reason=server.cordon.reason,
        cordoned_at=server.cordon.since,
        deadline=deadline,
    )


def _departure(taints: Taints, holders: list[Holder], held_by_others: int) -> Departure:
    players: Counter[str] = Counter()
    for holder in holders:
        players.update(holder.players)
    return Departure(
        node_state(taints),
        sorted(taints - {DRAIN_REQUESTED_LABEL}),
        holding=len(holders),
        players=dict(players),
        taking_players=sum(holder.takes_players for holder in holders),
        holders=sorted(holders, key=lambda holder: (-sum(holder.players.values()), holder.name)),
        held_by_others=held_by_others,
    )


def _rank(node: NodeNow) -> tuple[bool, int, int, str]:
    holding = node.departure.holding if node.departure else 0
    return not node.leaving, -holding, -sum(node.states.values()), node.name


def _shorten(departures: Iterable[Departure]) -> None:
    left = _MAX_HOLDERS
    for departure in departures:
        del departure.holders[max(1, min(left, _MAX_HOLDERS_OF_NODE)) :]
        left -= len(departure.holders)
