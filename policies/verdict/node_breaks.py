"""Tells the breaks of a game from those of its node.

A node that loses all its servers at once has failed. If it had only one match, or they all began together, a crash
looks the same. That counts as one break, and is taken back if the node is soon seen to be lost.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from crds.external.node import LOST_TAINTS
from policies.census import Nodes
from policies.verdict.record import Match

# The servers of a node that fails break within this of each other. A break is judged once it has passed.
TOGETHER_SECONDS = 0.5
# Agones can take seconds to mark all the servers of a full node. So a node that has lost so many in that first moment,
# and not only the target's own in use, gets this much longer to show whether it has failed.
_MANY_SERVERS = 3
_FAILING_SECONDS = 3.0
# One fault of the game may be reported at one moment for matches that began this far apart.
_SAME_AGE_SECONDS = 10.0
# Kubernetes taints a node after 50 s of silence.
_SIGN_SECONDS = 60.0
_MAX_RECENT = 100
# So many nodes that are each left empty by a break are no longer given the benefit of the doubt.
_MAX_DOUBTFUL = 4


class Break(NamedTuple):
    match: Match
    at: float
    node: str


@dataclass
class _Breaks:
    """Holds the matches that have just broken on one node."""

    settles_at: float
    # The node's Ready and Allocated servers just before the first break, whoever owns them.
    fullness_before: int
    broken: list[Break] = field(default_factory=list)
    node_is_leaving: bool = False
    node_is_empty: bool = False
    is_put_off: bool = False

    def may_be_the_nodes(self, fullness: int) -> bool:
        """Whether the node has lost so many servers, and not only these, that it may be failing."""
        lost = self.fullness_before - fullness
        return lost >= _MANY_SERVERS and lost > len(self.broken)

    @property
    def node_has_failed(self) -> bool:
        """Whether it lost all at once its servers, with matches of different ages."""
        starts = [broken.match.start.at for broken in self.broken]
        return self.node_is_empty and max(starts) - min(starts) > _SAME_AGE_SECONDS


class NodeBreaks:
    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._by_node: dict[str, _Breaks] = {}
        # The latest that count against the game, on nodes that are watched and may yet be seen to be lost.
        self._recent: deque[Break] = deque(maxlen=_MAX_RECENT)

    @property
    def settles_at(self) -> float | None:
        moments = [breaks.settles_at for breaks in self._by_node.values()]
        moments += [broken.at + _SIGN_SECONDS for broken in self._doubtful()]
        return min(moments, default=None)

    def unsettled(self, revision: str) -> int:
        return sum(broken.match.revision == revision for breaks in self._by_node.values() for broken in breaks.broken)

    def doubtful_numbers(self, revision: str) -> tuple[int, ...]:
        """Returns the matches that count as broken, but on a node that has shown no life since."""
        return tuple(broken.match.number for broken in self._doubtful() if broken.match.revision == revision)

    def _doubtful(self) -> list[Break]:
        # A node on which a later match has broken was alive.
        latest = {broken.node: broken.match.start.at for broken in self._recent}
        silent = [
            broken
            for broken in self._recent
            if not self._nodes.fullness[broken.node] and latest[broken.node] < broken.at
        ]
        return silent if len({broken.node for broken in silent}) < _MAX_DOUBTFUL else []

    def note(self, node: str, match: Match | None, now: float) -> None:
        """Takes note of a broken server, and of its match if it had one."""
        if match:
            first = _Breaks(now + TOGETHER_SECONDS, fullness_before=self._nodes.fullness[node] + 1)
            self._by_node.setdefault(node, first).broken.append(Break(match, now, node))
        if node in self._by_node:
            self._check(node, self._by_node[node])

    def settle(self, now: float) -> Iterator[tuple[Break, bool]]:
        """Yields each break that is old enough, and whether it counts against the game."""
        for node, breaks in list(self._by_node.items()):
            if now < breaks.settles_at:
                continue
            self._check(node, breaks)  # Nobody says when another owner's servers break.
            is_decided = breaks.is_put_off or breaks.node_is_empty
            if not is_decided and breaks.may_be_the_nodes(self._nodes.fullness[node]):
                breaks.settles_at = now + _FAILING_SECONDS
                breaks.is_put_off = True
                continue
            del self._by_node[node]
            are_the_nodes = breaks.node_is_leaving or breaks.node_has_failed
            counted = set()
            for broken in breaks.broken:
                is_the_nodes = are_the_nodes or (breaks.node_is_empty and broken.match.revision in counted)
                counted.add(broken.match.revision)
                if not is_the_nodes and node in self._nodes.by_name:
                    self._recent.append(broken)
                yield broken, not is_the_nodes

    def take_back(self, now: float) -> Iterator[Break]:
        """Yields each break that was counted against the game, and whose node has since been seen to be lost.

        If the node was cordoned first, the break stands. A node autoscaler removes a node that a crash has emptied.
        """
        for broken in list(self._recent):
            taints = self._nodes.leaving.get(broken.node, ())
            is_lost = broken.node not in self._nodes.by_name or not LOST_TAINTS.isdisjoint(taints)
            if is_lost or taints or now >= broken.at + _SIGN_SECONDS:
                self._recent.remove(broken)
            if is_lost:
                yield broken

    def _check(self, node: str, breaks: _Breaks) -> None:
        breaks.node_is_leaving |= node in self._nodes.leaving or node in self._nodes.deleted
        breaks.node_is_empty |= bool(node) and not self._nodes.fullness[node]
