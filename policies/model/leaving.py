"""Tells which servers have to leave their node, and notices when replacing them does not help.

A node is leaving for every target if it has a built-in taint, and for some if it has a taint or label that they name.
Below, both count as the node's "taints".

Pods may tolerate more than their template says, as when a webhook adds tolerations. Each replacement then lands on a
leaving node and would be replaced in turn. So once a new server has landed on a node that was leaving before the server
existed, that node's taints are waived for its target. They count again when the node changes, or when enough new
servers in a row have landed on nodes that stay.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from crds.external.node import DRIFT_TAINT, LOST_TAINTS, NodeState
from crds.fields.leave_nodes import is_label_sign, is_named_sign
from crds.fleetautoscaler import TargetId
from crds.labels import DRAIN_REQUESTED_LABEL
from policies.servers import Server
from policies.wording import listed

REPLACEMENTS_LEAVING = "ReplacementsLeaving"
Taints = frozenset[str]
_NO_TAINTS: Taints = frozenset()
# How many good landings in a row end a waiver. It doubles after each failed attempt, so that cordons don't come and go.
_FIRST_LANDINGS_TO_RESUME = 3


class NodeTrouble(NamedTuple):
    """Says why servers stay on nodes that they should leave, as a condition's reason and message."""

    reason: str
    message: str


def is_planned(taint: str) -> bool:
    """Whether it means that the node is to be emptied, but that nothing will take it away before then."""
    return taint == DRIFT_TAINT or is_named_sign(taint)


def why_planned(taints: Taints) -> str:
    """Says, as the rest of a sentence about the node, why it is to be emptied. Empty if it is for no such cause."""
    named = sorted(filter(is_named_sign, taints))
    if named:
        return f"has the {named[0]}"
    return "has drifted" if DRIFT_TAINT in taints else ""


def leaving_in_words(taints: Taints) -> str:
    """Says why a server on a leaving node is among the first to go."""
    return f"its node {why_planned(taints) or 'is cordoned or being removed'}"


def with_node(leaving: Mapping[str, Taints], name: str, taints: Taints) -> Mapping[str, Taints]:
    """Returns the leaving nodes with one node's taints set. The old mapping stays as it is, for those who keep it."""
    if leaving.get(name, _NO_TAINTS) == taints:
        return leaving
    changed = {**leaving, name: taints}
    if not taints:
        del changed[name]
    return changed


def leaving_taints_of(node: NodeState | None, named: Collection[str]) -> Taints:
    """Returns why a node is leaving, for a target that names these signs. This alone decides what a leaving node is."""
    return node.removal_taints.union(filter(node.shows, named)) if node else _NO_TAINTS


def _heeded(taints: Taints, tolerated: Collection[str]) -> Taints:
    """Leaves out what the template tolerates, unless the node is lost, and so serves nobody, or a user has named it."""
    return frozenset(
        taint
        for taint in taints
        if taint in LOST_TAINTS or is_named_sign(taint) or not ("" in tolerated or taint in tolerated)
    )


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
    """Follows where new servers land. `leaving_for` returns the taints of the nodes that are leaving for a target."""

    def __init__(self, leaving_for: Callable[[TargetId], Mapping[str, Taints]]) -> None:
        self._leaving_for = leaving_for
        # For each server that has no node yet, the nodes that were leaving when it appeared.
        self._unplaced: dict[tuple[TargetId, str], Mapping[str, Taints]] = {}
        self._waivers: dict[TargetId, _Waiver] = {}

    def taints_of(self, server: Server, target: TargetId, tolerated: Collection[str]) -> Taints:
        """Returns why a server has to leave its node: the node's taints that count, and a drain's label."""
        taints = self._leaving_for(target).get(server.node, _NO_TAINTS)
        if taints:
            taints = _heeded(taints, tolerated).difference(*self._waived(target).values())
        return taints | {DRAIN_REQUESTED_LABEL} if DRAIN_REQUESTED_LABEL in server.labels else taints

    def why_stopped(self, target: TargetId, tolerated: Collection[str]) -> NodeTrouble | None:
        """Says why the target's servers are not moved off leaving nodes, if that is not its template's choice."""
        waived = {node: taints for node, taints in self._waived(target).items() if _heeded(taints, tolerated)}
        if not waived:
            return None
        taints = sorted(_NO_TAINTS.union(*waived.values()))
        remedy = "Check what their pods tolerate, and that those taints have the effect NoSchedule."
        if any(map(is_label_sign, taints)):
            remedy = "Give the template a required node affinity that rules out such nodes."
        return NodeTrouble(
            REPLACEMENTS_LEAVING,
            f"New servers land on nodes that are leaving too, such as {min(waived)}, so servers on nodes with "
            f"{listed(taints)} are not replaced. {remedy}",
        )

    def follow(self, old: Server | None, new: Server | None) -> None:
        """Takes a change to a server that had no node, or did not exist."""
        leaving_before = self._unplaced.pop((old.owner, old.name), None) if old and old.owner else None
        if new is None or new.owner is None:
            return
        leaving = self._leaving_for(new.owner)
        if old is None and not new.node and leaving:
            leaving_before = leaving
        if leaving_before is None:
            return
        if not new.node:
            self._unplaced[new.owner, new.name] = leaving_before
        elif new.node not in leaving:
            self._note_good_landing(new.owner)
        elif leaving[new.node] == leaving_before.get(new.node):
            self._note_bad_landing(new.owner, new.node)

    def _waived(self, target: TargetId) -> Mapping[str, Taints]:
        """Returns, by node, the taints that don't count for a target at present."""
        waiver = self._waivers.get(target)
        return {} if waiver is None or waiver.is_lifted else self._unchanged(target)

    def _unchanged(self, target: TargetId) -> dict[str, Taints]:
        """Returns the entries of a target's waiver whose nodes have not changed since."""
        leaving = self._leaving_for(target)
        return {
            node: taints for node, taints in self._waivers[target].taints_by_node.items() if leaving.get(node) is taints
        }

    def forget_ended_waivers(self) -> None:
        """Drops the waivers whose nodes have all changed or gone. Call it after a change to the leaving nodes."""
        self._waivers = {target: waiver for target, waiver in self._waivers.items() if self._unchanged(target)}

    def _note_good_landing(self, target: TargetId) -> None:
        if target in self._waivers:
            self._waivers[target].good_landings += 1

    def _note_bad_landing(self, target: TargetId, node: str) -> None:
        waiver = self._waivers.setdefault(target, _Waiver())
        if waiver.is_lifted:
            waiver.landings_to_resume *= 2
        waiver.good_landings = 0
        taints = self._leaving_for(target)[node]
        # One node for each combination of taints is evidence enough.
        others = {name: found for name, found in self._unchanged(target).items() if found != taints}
        waiver.taints_by_node = others | {node: taints}
