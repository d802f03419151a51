"""Describes which nodes a member's servers can use, beyond having room for them."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from crds.fields.retire import LabelSelector
from crds.fleetpool import Headroom


class HostPort(NamedTuple):
    number: int
    protocol: str


@dataclass(frozen=True)
class AntiAffinity:
    """Holds one required term, which keeps a server off every node that has a pod with matching labels."""

    digest: str
    selector: LabelSelector = field(compare=False)
    # As written in a pod's spec.
    term: Mapping[str, Any] = field(compare=False)


class Placement(NamedTuple):
    """Holds the scheduling rules of one member's servers."""

    # Those of its pods.
    labels: frozenset[tuple[str, str]] = frozenset()
    # The ones that are the same for every server.
    host_ports: frozenset[HostPort] = frozenset()
    anti_affinity: tuple[AntiAffinity, ...] = ()
    # What it requires of a node, and the taints that it tolerates, each as a text to compare.
    node_rules: frozenset[str] = frozenset()
    tolerations: frozenset[str] = frozenset()
    # Why there is no telling where its next server can go, if so. It goes on from "its servers".
    obstacle: str = ""

    def repels(self, other: "Placement") -> bool:
        return any(rule.selector.matches(dict(other.labels)) for rule in self.anti_affinity)

    def conflicts_with(self, other: "Placement") -> bool:
        """Whether a server of each can't share a node."""
        return bool(self.host_ports & other.host_ports) or self.repels(other) or other.repels(self)

    def can_join(self, other: "Placement") -> bool:
        """Whether a node that suits the other's servers is sure to suit these."""
        return self.node_rules <= other.node_rules and self.tolerations >= other.tolerations


class Repulsion:
    """Works out whose servers each anti-affinity in a pool selects. It takes the placements by member."""

    def __init__(self, placements: Mapping[str, Placement]) -> None:
        self._placements = placements
        self._with_label: dict[tuple[str, str], set[str]] = defaultdict(set)
        self._owners: dict[AntiAffinity, set[str]] = defaultdict(set)
        for name, placement in placements.items():
            for label in placement.labels:
                self._with_label[label].add(name)
            for rule in placement.anti_affinity:
                self._owners[rule].add(name)
        self._selected = {rule: self._select(rule.selector) for rule in self._owners}
        # By member: the rules that select its servers.
        self.selecting: dict[str, list[AntiAffinity]] = {name: [] for name in placements}
        for rule, names in self._selected.items():
            for name in names:
                self.selecting[name].append(rule)

    def _select(self, selector: LabelSelector) -> set[str]:
        """Only the members that have one of its required labels are tried, so that a large pool takes linear time."""
        required = [[label] for label in (selector.match_labels or {}).items()]
        for test in selector.match_expressions or ():
            if test.operator == "In":
                required.append([(test.key, value) for value in test.values or ()])
        candidates: Collection[str] = self._placements
        if required:
            rarest = min(required, key=lambda labels: sum(len(self._with_label[label]) for label in labels))
            candidates = [name for label in rarest for name in self._with_label[label]]
        return {name for name in candidates if selector.matches(dict(self._placements[name].labels))}

    def obstacles(self, headroom: Headroom) -> dict[str, str]:
        """Returns the members for which no room can be held, each with the reason, to go on from "its servers"."""
        found = {name: placement.obstacle for name, placement in self._placements.items() if placement.obstacle}
        if headroom.method == "Placeholders":
            # A placeholder would need the same rule. Some versions of kube-scheduler don't retry a pod when it has
            # preempted one whose anti-affinity kept it out, so the server would wait for up to five minutes.
            why = "have a required anti-affinity, which needs headroom.method: CapacityBuffer"
            found = {name: why for names in self._owners.values() for name in names} | found
        # By a rule that selects a member, and that member's own rules: an owner of the first that they don't select.
        one_sided: dict[tuple[AntiAffinity, tuple[AntiAffinity, ...]], str | None] = {}
        for name, rules in self.selecting.items():
            own = self._placements[name].anti_affinity
            for rule in rules:
                if (rule, own) not in one_sided:
                    avoided = (self._selected[own_rule] for own_rule in own)
                    one_sided[rule, own] = min(self._owners[rule].difference(*avoided), default=None)
                if other := one_sided[rule, own]:
                    found.setdefault(name, f"are kept off nodes by an anti-affinity of {other} that they don't return")
        return found


def explain_obstacles(obstacles: Mapping[str, str]) -> str:
    name = min(obstacles)
    others = f" Nor can any for {len(obstacles) - 1} more of its autoscalers." if len(obstacles) > 1 else ""
    return f"No room that {name} is sure to use can be held, since its servers {obstacles[name]}.{others}"
