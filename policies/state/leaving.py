"""Tells which servers have to leave their node, and notices when replacing them does not help.

Pods may tolerate more than their template says, as when a webhook adds tolerations. Each replacement then lands on a
leaving node and would be replaced in turn. So once a new server has landed on a node that was leaving before the server
existed, that node's taints are waived for its target. They count again when the node changes, or when enough new
servers in a row have landed on nodes that stay.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from crds.external.node import LOST_TAINTS
from crds.fleetautoscaler import TargetId
from crds.labels import DRAIN_REQUESTED_LABEL
from policies.servers import Server
from policies.wording import listed

Taints = frozenset[str]
_NO_TAINTS: Taints = frozenset()
# It doubles each time that replacing has been taken up in vain, so that cordons don't come and go.
_FIRST_LANDINGS_TO_RESUME = 3


@dataclass
class _Waiver:
    """Holds the taints that have not kept one target's new servers away."""

    # By node. A node's taints are a new object after each change, which ends its entry here.
    taints_by_node: dict[str, Taints] = field(default_factory=dict)
    good_landings: int = 0
    landings_to_resume: int = _FIRST_LANDINGS_TO_RESUME

    @property
    def is_lifted(self) -> bool:
        return self.good_landings >= self.landings_to_resume


class Departures:
    """Follows where new servers land. `leaving` holds the taints of the leaving nodes, and its owner updates it."""

    def __init__(self, leaving: Mapping[str, Taints]) -> None:
        self._leaving = leaving
        self._leaving_copy: Mapping[str, Taints] = {}
        # For each server that has no node yet, the nodes that were leaving when it appeared.
        self._unplaced: dict[tuple[TargetId, str], Mapping[str, Taints]] = {}
        self._waivers: dict[TargetId, _Waiver] = {}

    def taints_of(self, server: Server, target: TargetId, tolerated: Collection[str]) -> Taints:
        """Returns why a server has to leave its node: the node's taints that count, and a drain's label.

        One that the template tolerates does not count, unless the node is lost, and so serves nobody.
        """
        taints = self._leaving.get(server.node, _NO_TAINTS)
        if taints:
            heeded = _NO_TAINTS if "" in tolerated else taints.difference(tolerated)
            taints = (heeded | (taints & LOST_TAINTS)).difference(*self._waived(target).values())
        return taints | {DRAIN_REQUESTED_LABEL} if DRAIN_REQUESTED_LABEL in server.labels else taints

    def why_stopped(self, target: TargetId, tolerated: Collection[str]) -> str | None:
        """Says why the target's servers are not moved off leaving nodes, if that is not its template's choice."""
        waived = {
            node: taints
            for node, taints in self._waived(target).items()
            if taints & LOST_TAINTS or ("" not in tolerated and taints.difference(tolerated))
        }
        if not waived:
            return None
        taints = listed(sorted(_NO_TAINTS.union(*waived.values())))
        return (
            f"New servers land on nodes that are leaving too, such as {min(waived)}, so servers on nodes with {taints} "
            "are not replaced. Check what their pods tolerate, and that those taints have the effect NoSchedule."
        )

    def follow(self, old: Server | None, new: Server | None) -> None:
        """Takes a change to a server that had no node, or did not exist."""
        leaving_before = self._unplaced.pop((old.owner, old.name), None) if old and old.owner else None
        if new is None or new.owner is None:
            return
        if old is None and not new.node and self._leaving:
            leaving_before = self._copy_of_leaving()
        if leaving_before is None:
            return
        if not new.node:
            self._unplaced[new.owner, new.name] = leaving_before
        elif new.node not in self._leaving:
            self._note_good_landing(new.owner)
        elif self._leaving[new.node] == leaving_before.get(new.node):
            self._note_bad_landing(new.owner, new.node)

    def _waived(self, target: TargetId) -> Mapping[str, Taints]:
        waiver = self._waivers.get(target)
        return {} if waiver is None or waiver.is_lifted else self._unchanged(waiver)

    def _unchanged(self, waiver: _Waiver) -> dict[str, Taints]:
        return {node: taints for node, taints in waiver.taints_by_node.items() if self._leaving.get(node) is taints}

    def _copy_of_leaving(self) -> Mapping[str, Taints]:
        """Returns one copy for all the servers that appear between two changes to the nodes."""
        if self._leaving_copy != self._leaving:
            self._leaving_copy = dict(self._leaving)
            self._waivers = {target: waiver for target, waiver in self._waivers.items() if self._unchanged(waiver)}
        return self._leaving_copy

    def _note_good_landing(self, target: TargetId) -> None:
        if target in self._waivers:
            self._waivers[target].good_landings += 1

    def _note_bad_landing(self, target: TargetId, node: str) -> None:
        waiver = self._waivers.setdefault(target, _Waiver())
        if waiver.is_lifted:
            waiver.landings_to_resume *= 2
        waiver.good_landings = 0
        taints = self._leaving[node]
        # One node for each combination of taints is evidence enough.
        others = {name: found for name, found in self._unchanged(waiver).items() if found != taints}
        waiver.taints_by_node = others | {node: taints}
