"""Tells the breaks of a game from those of its node. A node that loses all its servers at once has had one break."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from policies.census import Nodes
from policies.verdict.record import Match

# The servers of a node that fails break within this of each other. A break is judged once it has passed.
TOGETHER_SECONDS = 0.5
# Agones can take seconds to mark all the servers of a full node. So a node that has lost so many in that first moment,
# and not only the target's own in use, gets this much longer to show whether it has failed.
_MANY_SERVERS = 3
_FAILING_SECONDS = 3.0


@dataclass
class _Breaks:
    """Holds the matches that have just broken on one node."""

    settles_at: float
    # The node's Ready and Allocated servers just before the first break, whoever owns them.
    fullness_before: int
    matches: list[tuple[Match, float]] = field(default_factory=list)  # Each with when it broke.
    node_is_leaving: bool = False
    node_is_empty: bool = False
    is_put_off: bool = False

    def may_be_the_nodes(self, fullness: int) -> bool:
        """Whether the node has lost so many servers, and not only these, that it may be failing."""
        lost = self.fullness_before - fullness
        return lost >= _MANY_SERVERS and lost > len(self.matches)


class NodeBreaks:
    def __init__(self, nodes: Nodes) -> None:
        self._nodes = nodes
        self._by_node: dict[str, _Breaks] = {}

    @property
    def settles_at(self) -> float | None:
        return min((breaks.settles_at for breaks in self._by_node.values()), default=None)

    def unsettled(self, revision: str) -> int:
        return sum(match.revision == revision for breaks in self._by_node.values() for match, _ in breaks.matches)

    def note(self, node: str, match: Match | None, now: float) -> None:
        """Takes note of a broken server, and of its match if it had one."""
        if match:
            first = _Breaks(now + TOGETHER_SECONDS, fullness_before=self._nodes.fullness[node] + 1)
            self._by_node.setdefault(node, first).matches.append((match, now))
        if node in self._by_node:
            self._check(node, self._by_node[node])

    def settle(self, now: float) -> Iterator[tuple[Match, float, bool]]:
        """Yields each break that is old enough: its match, when it broke, and whether it counts against the game."""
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
            counted = set()
            for match, broke_at in breaks.matches:
                is_the_nodes = breaks.node_is_leaving or (breaks.node_is_empty and match.revision in counted)
                counted.add(match.revision)
                yield match, broke_at, not is_the_nodes

    def _check(self, node: str, breaks: _Breaks) -> None:
        breaks.node_is_leaving |= node in self._nodes.leaving or node in self._nodes.deleted
        breaks.node_is_empty |= bool(node) and not self._nodes.fullness[node]
