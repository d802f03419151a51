"""Defines the things that an autoscaler sizes: an Agones Fleet, our GameServerSet, or another controller's workload.

General code takes a `Target`, and asks it what it needs to know. Only a platform's own code takes one of the kinds.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import ClassVar, NamedTuple, Self

from crds.external.fleet import Priority as FleetPriority
from crds.fields.release import Release
from crds.fields.scale_down import Criterion, SetPriority
from crds.fleetautoscaler import TargetId
from crds.gameserverset import GameServerSetSpec
from crds.labels import FLEET_LABEL, OUR_SET_LABEL, REVISION_LABEL
from policies.census import Members
from policies.model.leaving import Taints
from policies.model.ordinals import Ordinals
from policies.rollout.templates import closest_template
from policies.servers import ABSENT, Key, Server, Usage


class KeyPriority(NamedTuple):
    """Orders servers for removal by their free slots in one counter or list."""

    key: Key
    descending: bool = False


def read_priorities(priorities: Iterable[FleetPriority | SetPriority]) -> tuple[KeyPriority, ...]:
    return tuple(
        KeyPriority(Key(priority.type, priority.key), descending=priority.order == "Descending")
        for priority in priorities
        if priority.type
    )


@dataclass(frozen=True)
class Target:
    """Describes something with a replica count, and its rules for which servers go.

    A plain one, as a program makes for `decide`, is sized like an Agones Fleet that has only ever had one template.
    """

    # Whether our controller creates and removes its servers.
    is_managed_by_us: ClassVar[bool] = False

    id: TargetId
    replicas: int
    # The counters and lists that a new server starts with.
    template: Mapping[Key, Usage] = field(default_factory=dict)
    packed: bool = True
    priorities: tuple[KeyPriority, ...] = ()
    deleting: bool = False
    labels: Mapping[str, object] = field(default_factory=dict)
    annotations: Mapping[str, object] = field(default_factory=dict)
    # Taints that its servers would be scheduled onto regardless; "" stands for all.
    tolerated: frozenset[str] = frozenset()
    # The labels in its template, and those of its allocationOverflow.
    template_labels: Mapping[str, str] = field(default_factory=dict)
    overflow_labels: Mapping[str, str] = field(default_factory=dict)
    # Its template as written, where nothing else shows that it has changed.
    whole_template: object = None
    # By revision, the counters and lists that servers started with, for those that don't say so themselves.
    starts: Mapping[str, Mapping[Key, Usage]] = field(default_factory=dict)

    def start_of(self, server: Server) -> Mapping[Key, Usage]:
        """Returns the counters and lists that a server started with. If that is unknown, every count starts at 0."""
        if server.start is not None:
            return server.start
        if server.revision in self.starts:
            return self.starts[server.revision]
        return self.template if self.is_from_template(server) else {}

    def is_from_template(self, server: Server) -> bool:
        """Whether a server can be taken to have started with the counts of the present template."""
        return server.revision in (self.serving_revision, "")

    @property
    def serving_revision(self) -> str:
        """The revision that its servers should have, or "" if that is not known."""
        return ""

    @property
    def leave_nodes_with(self) -> Taints:
        """The taints and labels that its own spec names as signs of a leaving node."""
        return frozenset()

    @property
    def named_fleet(self) -> TargetId | None:
        """The Fleet that it adopts, has adopted, or hands its servers back to."""
        return None

    @property
    def adopting_from(self) -> TargetId | None:
        """The Fleet whose servers it has yet to take."""
        return None

    @property
    def handing_back_to(self) -> TargetId | None:
        return None

    @property
    def current_release(self) -> Release | None:
        """Its release, if we are the ones who release its template."""
        return None

    def resized(self, replicas: int) -> Self:
        """Returns the target as it is just after a write of its replicas."""
        return replace(self, replicas=replicas)

    def is_removing(self, server: Server) -> bool:
        """Whether its own controller is already removing a server that is still live."""
        return False

    @property
    def matchmaker_labels(self) -> tuple[str, ...]:
        """The labels that a cordon takes off, unless `retire.removeLabels` names others."""
        return (FLEET_LABEL,)

    @property
    def is_claimed_by_label(self) -> bool:
        """Whether its matchmakers keep to our convention for pods, and so pass over one labelled as draining."""
        return False

    def server_labels(self) -> dict[str, str]:
        """Returns the labels that a new server has, as far as they can be known."""
        return {**self.template_labels, FLEET_LABEL: self.id.name}

    def outdated(self, server: Server) -> bool:
        """Whether a server is known to be from another template than it should be."""
        return False

    @property
    def quarantined(self) -> Collection[str]:
        """The revisions whose release was aborted."""
        return ()

    def quarantines(self, server: Server) -> bool:
        return server.revision in self.quarantined

    def cordons(self, server: Server) -> bool:
        """Whether a server has to be cordoned because its revision was aborted."""
        return False

    def with_capacities_of(self, servers: Members) -> Self:
        """Returns the target with the counters and lists that its next server will really have."""
        return self

    @property
    def tracks_players(self) -> bool:
        """Whether its status reports Agones's player tracking, even with no player."""
        return False

    def own_servers(self, servers: Members) -> Members:
        """Returns the servers that count as its own, among those that name it as their owner."""
        return servers.with_blanks_as(self.template)

    def with_surroundings(self, *, name_taken: bool, child_sets: Iterable["ChildSet"]) -> Self:
        """Returns the target with what it needs to know of other objects."""
        return self


@dataclass(frozen=True, kw_only=True)
class FleetTarget(Target):
    """Describes an Agones Fleet. Agones chooses the victims, and removes them."""

    # The name of the GameServerSet that has its template, if that is known.
    active_set: str = ""

    @property
    def serving_revision(self) -> str:
        return self.active_set

    def outdated(self, server: Server) -> bool:
        return bool(self.active_set) and server.revision not in (self.active_set, "")

    def with_surroundings(self, *, name_taken: bool, child_sets: Iterable["ChildSet"]) -> Self:
        """Returns the Fleet with its active set, which is the one whose template is closest to its own."""
        # Where two are as close, one that has replicas is likelier to be the active one, and then the newest.
        ranked = sorted(child_sets, key=lambda child: (child.replicas > 0, child.created, child.name), reverse=True)
        if len(ranked) < 2:
            return self
        digests = {child.name: child.template for child in ranked}
        return replace(self, active_set=closest_template(self.whole_template, digests))


@dataclass(frozen=True, kw_only=True)
class SetTarget(Target):
    """Describes one of our GameServerSets, where we choose the victims and remove them."""

    is_managed_by_us = True

    uid: str
    spec: GameServerSetSpec
    release: Release
    approval: str = ""
    undo_request: str = ""
    abort_request: str = ""
    retry_request: str = ""
    promote_request: str = ""
    pause_request: str = ""
    # It has yet to take a Fleet's servers, so those that it has don't show what it needs.
    adopting: bool = False
    # Pods of this shape can be updated in place. Empty if none can.
    shape: str = ""
    # An Agones Fleet has the same name.
    name_taken: bool = False
    # The label that its GameServers go by during a move, once that is known. A move that waits must not change it.
    settled_label: str = ""

    @property
    def revision(self) -> str:
        """The revision of its template."""
        return self.spec.template.revision

    @property
    def is_aborted(self) -> bool:
        return self.release.phase == "Aborted" and self.release.revision == self.revision

    @property
    def serving_revision(self) -> str:
        """The revision that its servers should have: its template's, unless that was aborted."""
        return self.release.last_good_revision if self.is_aborted else self.revision

    @property
    def leave_nodes_with(self) -> Taints:
        return self.spec.leave_nodes_with.signs if self.spec.leave_nodes_with else frozenset()

    @property
    def named_fleet(self) -> TargetId | None:
        return TargetId.fleet(self.id.namespace, self.spec.fleet) if self.spec.fleet else None

    @property
    def adopting_from(self) -> TargetId | None:
        return self.named_fleet if self.adopting else None

    @property
    def handing_back_to(self) -> TargetId | None:
        return self.named_fleet if self.spec.hand_back_to else None

    @property
    def is_in_move(self) -> bool:
        """Whether it has yet to take a Fleet's servers, or is to give its own to one."""
        return self.adopting or self.spec.hand_back_to is not None

    @property
    def current_release(self) -> Release:
        return self.release

    @property
    def fleet_label(self) -> str:
        """The name by which matchmakers ask for its GameServers."""
        return self.settled_label or self.spec.fleet or self.id.name

    @property
    def quarantined(self) -> Collection[str]:
        if not self.release.quarantined:
            return ()
        return [revision for revision in self.release.quarantined if revision != self.serving_revision]

    def is_from_template(self, server: Server) -> bool:
        return server.revision in (self.revision, "")

    def cordons(self, server: Server) -> bool:
        # The servers of the release that was just aborted stay open until their replacements are Ready.
        is_stopgap = self.release.awaits_replacements and server.revision == self.release.revision
        return self.quarantines(server) and not is_stopgap

    def with_capacities_of(self, servers: Members) -> Self:
        """An aborted template says nothing of the servers that are made instead, so this goes by one of those."""
        if not self.is_aborted:
            return self
        everyone = chain(servers.deletable.values(), servers.pinned.values())
        with_counts = (server for server in everyone if server.serving or (server.state and server.usage))
        good = next((server for server in with_counts if server.revision == self.serving_revision), None)
        if good is None:
            return self
        if good.start is not None:
            return replace(self, template=good.start)
        # The aborted template may start fuller than a good server is, or can be.
        empty = {
            key: Usage(min(self.template.get(key, ABSENT).used, usage.used), usage.capacity)
            for key, usage in good.usage.items()
        }
        return replace(self, template=empty)

    @property
    def tracks_players(self) -> bool:
        return self.spec.template.spec.get("players") is not None

    @property
    def matchmaker_labels(self) -> tuple[str, ...]:
        return () if self.is_claimed_by_label else (FLEET_LABEL,)

    @property
    def is_claimed_by_label(self) -> bool:
        return self.spec.server_kind == "Pod"

    def server_labels(self) -> dict[str, str]:
        labels = dict(self.template_labels)
        if not self.is_claimed_by_label:
            labels[FLEET_LABEL] = self.fleet_label
        return labels | {OUR_SET_LABEL: self.id.name, REVISION_LABEL: self.serving_revision}

    def own_servers(self, servers: Members) -> Members:
        return super().own_servers(servers).owned_by(self.uid)

    def with_surroundings(self, *, name_taken: bool, child_sets: Iterable["ChildSet"]) -> Self:
        name_taken = name_taken and self.spec.server_kind == "GameServer" and not self.spec.fleet
        return self if name_taken == self.name_taken else replace(self, name_taken=name_taken)

    def outdated(self, server: Server) -> bool:
        return server.revision not in (self.serving_revision, "")


@dataclass(frozen=True, kw_only=True)
class ChildSet:
    """Describes the object through which a workload's controller runs its servers, such as a ReplicaSet."""

    name: str
    owner: TargetId
    owner_uid: str = ""
    replicas: int
    reserved: Ordinals = field(default_factory=Ordinals)
    counts_draining: bool = True
    created: float = 0.0
    generation: int = 0
    # From its status: the last generation that its controller has finished a pass on, and the servers that it saw.
    observed_generation: int = 0
    reported: int = 0
    # Of a Fleet's set: the digest of its template.
    template: frozenset[int] = frozenset()
    # Of a workload's set: the revision of its servers, and the counters and lists that they start with.
    revision: str = ""
    start: Mapping[Key, Usage] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Workload(Target):
    """Describes another controller's set of servers. We choose the victims, and that controller removes them."""

    selector: str
    # Whether it can be told which servers to remove. If not, its choice has to be predicted.
    exact: bool = False
    # Servers that its spec already says must go.
    named: frozenset[str] = frozenset()
    reserved: Ordinals = field(default_factory=Ordinals)
    # Its servers are numbered, and readiness plays no part in its order.
    numbered: bool = False
    default_order: tuple[Criterion, ...] = ()
    counts_draining: bool = True
    shows_use: bool = True
    # An OpenKruiseGame probe that may use the opsState None to mean that players are on.
    idle_probe: str = ""
    # Why it can't be scaled at all.
    refusal: str = ""
    # From its status: how many servers its controller sees, and whether that has seen the current spec.
    reported: int = 0
    observed: bool = True
    has_status: bool = True
    generation: int = 0
    observed_generation: int = 0
    # Its controller says that it tries to create servers, and is refused.
    creation_refused: bool = False
    uid: str = ""
    # Newest first. Empty where the platform has none, or they can't be seen.
    child_sets: tuple[ChildSet, ...] = ()
    # Its status says that every server has the present template.
    rolled_out: bool = False

    def is_from_template(self, server: Server) -> bool:
        return self.rolled_out or server.owner is None  # An assumed or simulated server has no owner.

    def resized(self, replicas: int) -> Self:
        return replace(self, replicas=replicas, observed=False)

    def is_removing(self, server: Server) -> bool:
        return server.child.draining or self.has_given_up(server)

    def has_given_up(self, server: Server) -> bool:
        """Whether the workload's spec already says that this server must go."""
        return server.name in self.named or self.reserved.has(server.standing.ordinal)

    def with_surroundings(self, *, name_taken: bool, child_sets: Iterable[ChildSet]) -> Self:
        """Returns the workload with its child sets, and with the `counts_draining` of the newest that has replicas.

        Carrier copies `excludeConstraints` to a set only when it creates one, so the set's value is what counts.
        """
        ours = (child for child in child_sets if not self.uid or child.owner_uid in (self.uid, ""))
        newest_first = tuple(sorted(ours, key=lambda child: (child.created, child.name), reverse=True))
        if not newest_first:
            return self
        active = next((child for child in newest_first if child.replicas), newest_first[0])
        starts = {child.revision: child.start for child in newest_first if child.revision}
        return replace(self, child_sets=newest_first, counts_draining=active.counts_draining, starts=starts)
