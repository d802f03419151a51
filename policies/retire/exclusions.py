"""Finds the servers that an autoscaler counts as full although they have no cordon.

Some are about to be cordoned. The others are only of no use to the matchmaker, and nothing is written to them.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from crds.fields.retire import LabelSelector, Retire
from crds.fleetautoscaler import FleetAutoscaler
from policies.retire.causes import CordonCause, find_causes
from policies.retire.memory import RetireMemory
from policies.scale_down.strategy import ScaleDownStrategy
from policies.servers import ALLOCATED, READY, Key, Server
from policies.snapshot import Snapshot
from policies.targets import Target
from policies.wording import counted, listed

STUCK_SECONDS = 900
_DEFAULT_RULES = Retire()


@dataclass(frozen=True)
class Exclusions:
    """Holds the servers that count as full, by why they do."""

    rules: Retire | None
    # Why servers are to be cordoned, by name.
    causes: Mapping[str, CordonCause]
    # The names of a Fleet's servers that have an ops-state.
    marked: Collection[str]
    # The names of the others, by a phrase that says what they are.
    unusable: Mapping[str, set[str]]

    @property
    def names(self) -> set[str]:
        return {*self.causes, *self.marked}.union(*self.unusable.values())

    def notes(self, snapshot: Snapshot) -> tuple[str, ...]:
        """Returns sentences on how the count differs from what the servers show."""
        cordoned = snapshot.members.cordoned.keys()
        retiring = self.causes.keys() - cordoned
        reasons = listed(sorted({self.causes[name].reason for name in retiring}))
        groups = {f"to be cordoned ({reasons})": retiring}
        groups |= {phrase: names - cordoned - retiring for phrase, names in self.unusable.items()}
        notes = [
            f"Counted as Allocated and full: {counted(len(names), 'server')} {phrase}."
            for phrase, names in groups.items()
            if names
        ]
        if snapshot.reopening:
            notes.append(f"Counted as open: {counted(len(snapshot.reopening), 'server')} to be uncordoned.")
        return tuple(notes)


def rules_of(autoscaler: FleetAutoscaler) -> Retire | None:
    """Returns the rules in force. One that only advises has none, and nor has Agones's own kind."""
    if autoscaler.spec.mode != "Apply" or autoscaler.is_agones_kind:
        return None
    rules = autoscaler.spec.retire or _DEFAULT_RULES
    if rules.old_revisions and autoscaler.has_failed_release:  # It would send every player to the bad revision.
        return rules.model_copy(update={"old_revisions": False})
    return rules


def may_exclude(autoscaler: FleetAutoscaler, snapshot: Snapshot, now: float) -> bool:
    """Tells cheaply whether any server might be excluded. For most autoscalers, at most times, none is."""
    members = snapshot.members
    return bool(
        autoscaler.spec.retire
        or autoscaler.spec.allocatable
        or members.marked
        or members.to_drain
        or snapshot.leaving_nodes
        or snapshot.target.overflow_labels
        or (len(members.deletable) > members.states[READY] and long_starting(snapshot, now))
    )


def find_exclusions(
    autoscaler: FleetAutoscaler,
    strategy: ScaleDownStrategy[Target],
    keys: Collection[Key],
    memory: RetireMemory,
    now: float,
) -> Exclusions:
    spec = autoscaler.spec
    snapshot = strategy.snapshot
    rules = rules_of(autoscaler) if strategy.writes_cordons else None
    unusable: dict[str, list[Server]] = {}
    if spec.allocatable:
        unusable["outside allocatable"] = outside(spec.allocatable, snapshot)
    elif snapshot.target.overflow_labels and spec.has_policy_key and not autoscaler.is_agones_kind:
        unusable["relabelled by allocationOverflow"] = _overflowed(snapshot)
    may_sleep = spec.scale_to_zero and not snapshot.members.pinned  # One that counts as Allocated would prevent that.
    if rules and autoscaler.protects_occupied and not (rules.start_timeout or may_sleep):
        unusable["stuck starting"] = overtaken(snapshot, now)
    return Exclusions(
        rules,
        causes=find_causes(rules, strategy, keys, memory, now) if rules else {},
        marked=snapshot.members.marked if rules else (),
        unusable={phrase: {server.name for server in servers} for phrase, servers in unusable.items()},
    )


def outside(selector: LabelSelector, snapshot: Snapshot) -> list[Server]:
    """Returns the serving servers that the matchmaker's selector leaves out, and that are worth replacing.

    Idle ones are not, while nothing shows that a new server would match. The target would grow without end.
    """
    verdicts: dict[int, bool] = {}  # Most servers share one mapping of labels.
    found = []
    any_ready = False
    for server in snapshot.members.live():
        matches = verdicts.get(id(server.labels))
        if matches is None:
            matches = verdicts[id(server.labels)] = selector.matches(server.labels)
        if matches:
            any_ready = any_ready or server.state == READY
        elif server.serving and server.labels:  # A dry run's assumed servers have no labels.
            found.append(server)
    new_ones_match = any_ready or selector.matches(snapshot.target.server_labels())
    return found if new_ones_match else [server for server in found if server.pinned]


def _overflowed(snapshot: Snapshot) -> list[Server]:
    """Returns the lobbies that allocationOverflow has relabelled, which is how a matchmaker is told to pass by."""
    marks = snapshot.target.overflow_labels.items()
    if marks <= snapshot.target.server_labels().items():  # Then they tell no server from another.
        return []
    in_use = snapshot.members.pinned.values()
    return [
        server for server in in_use if server.state == ALLOCATED and server.usage and marks <= server.labels.items()
    ]


def long_starting(snapshot: Snapshot, now: float) -> list[Server]:
    """Returns the servers that are on a node, and not Ready long after their creation."""
    idle = snapshot.members.deletable.values()
    return [server for server in idle if 0 < server.created < now - STUCK_SECONDS and server.starting and server.node]


def overtaken(snapshot: Snapshot, now: float) -> list[Server]:
    """Returns the long-starting servers whose revision has a younger one that works. So they are stuck, not slow."""
    suspects = long_starting(snapshot, now)
    if not suspects:
        return []
    youngest: dict[str, float] = {}
    for server in snapshot.members.live():
        if server.serving:
            youngest[server.revision] = max(server.created, youngest.get(server.revision, 0))
    return [server for server in suspects if server.created < youngest.get(server.revision, 0)]
