"""Plans which of a target's servers are cordoned, uncordoned and removed now. The controller carries the plan out."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import NamedTuple

from crds.fields.retire import Retire
from policies.decision import Need, Victim
from policies.model.leaving import NodeTrouble
from policies.model.use import is_empty, is_in_use
from policies.retire.causes import CordonCause, empty_since
from policies.retire.memory import RetireMemory
from policies.retire.pacing import WAVE_SECONDS, Pacer
from policies.retire.surplus import surplus_servers
from policies.scale_down.strategy import ScaleDownStrategy
from policies.servers import (
    ABORTED,
    ALLOCATED,
    DRAINING,
    KEPT_REASONS,
    KILL,
    LEAVING_NODE,
    MAINTAINING,
    NO_CORDON,
    OLD_REVISION,
    RETIRING_REASONS,
    SURPLUS,
    UNREADABLE,
    Key,
    Server,
)
from policies.targets import Target
from policies.wording import counted

# A player who was given a server just before its cordon has this long to show up.
_ARRIVAL_SECONDS = 30


class Cordoning(NamedTuple):
    """Says which cordon a server gets. It may have one already, for another reason or with its labels still on."""

    server: Server
    reason: str
    why: str
    remove_labels: Collection[str]


@dataclass
class RetirePlan:
    # Cordons that a rule asks for. Like the removals, they cost room, and so have to rest on a live read.
    cordon: list[Cordoning] = field(default_factory=list)
    # Cordons that only follow what a server or its owner has asked for, or that change a reason.
    mark: list[Cordoning] = field(default_factory=list)
    uncordon: list[Victim] = field(default_factory=list)
    remove: list[Victim] = field(default_factory=list)
    # The names of those removals that are past their deadline, and so go with their players.
    overdue: set[str] = field(default_factory=set)
    # Why servers that are counted as full are not cordoned yet, as a condition's reason and message.
    delay: tuple[str, str] | None = None
    # Why servers stay on leaving nodes, where replacing them does not help or can't be done.
    stopped: NodeTrouble | None = None
    # When time alone will change the plan.
    wake_at: float = inf

    @property
    def has_writes(self) -> bool:
        return bool(self.cordon or self.mark or self.uncordon or self.remove)


@dataclass(frozen=True)
class Demands:
    """Holds what an autoscaler brings to the plan. The defaults are for a target that has none."""

    rules: Retire | None = None
    causes: Mapping[str, CordonCause] = field(default_factory=dict)
    # None while the policy has no full answer. Then only an urgent cause gets a cordon.
    needs: Sequence[Need] | None = None
    keys: Collection[Key] = ()
    # The target has all the servers that it may have, and the policy wants more.
    at_maximum: bool = False
    # Every server that the policy asks for exists.
    is_filled: bool = False
    # Surplus servers are picked only on a tick, like the victims of a scale-down.
    tick: bool = False
    # Its pool wants Surplus to empty nodes.
    repacks: bool = False
    # No rule cordons or removes anything.
    paused: bool = False


def plan_retirement(
    strategy: ScaleDownStrategy[Target], demands: Demands, memory: RetireMemory, now: float
) -> RetirePlan:
    if not strategy.writes_cordons:
        snapshot = strategy.snapshot
        return RetirePlan(stopped=snapshot.nodes.troubles.get(snapshot.target.id))
    return _Planner(strategy, demands, memory, now).plan()


class _Planner:
    def __init__(self, strategy: ScaleDownStrategy[Target], demands: Demands, memory: RetireMemory, now: float) -> None:
        self._strategy = strategy
        self._snapshot = strategy.snapshot
        self._demands = demands
        self._rules = demands.rules
        self._memory = memory
        self._now = now
        given = self._rules.remove_labels if self._rules else None
        self._labels = self._snapshot.target.matchmaker_labels if given is None else tuple(given)
        self._plan = RetirePlan()

    def plan(self) -> RetirePlan:
        members = self._snapshot.members
        aborted = {server.name: server for server in self._snapshot.quarantined_but_open() if not server.broken}
        marked = members.marked if self._rules else {}
        for server in (members.cordoned | members.steered | aborted | marked).values():
            if server.ops_state != KILL and server.state != UNREADABLE:
                self._sync_cordon(server)
        if self._rules:
            self._plan.stopped = self._snapshot.node_trouble()
            self._follow_rules(self._rules)
        return self._plan

    @cached_property
    def _is_proven(self) -> bool:
        return self._strategy.is_proven()

    def _sync_cordon(self, server: Server) -> None:
        """Brings a cordoned or marked server's cordon up to date, or removes the server if it is time."""
        cordon = server.cordon
        wanted = self._wanted(server)
        if wanted is None:
            if cordon is not NO_CORDON:
                needed = server.name in self._snapshot.reopening
                why = "the buffer needs its room" if needed else f"{cordon.reason or 'its cordon'} no longer applies"
                self._plan.uncordon.append(Victim(server, why))
            return
        if wanted.reason != cordon.reason or cordon.since is None or not self._has_labels_off(server):
            self._plan.mark.append(Cordoning(server, wanted.reason, wanted.why, self._labels))
        elif wanted.reason not in KEPT_REASONS and not (self._demands.paused or server.broken):
            self._remove_if_due(server, cordon.since)

    def _wanted(self, server: Server) -> CordonCause | None:
        """Returns why a cordoned or marked server should be cordoned, or None if it should be open."""
        cordon = server.cordon
        rules = self._rules
        if cordon.by_user:
            return CordonCause(cordon.reason, "an operator cordoned it")
        if self._snapshot.target.cordons(server) and server.ops_state != MAINTAINING:
            return CordonCause(ABORTED, f"its revision {server.revision} was aborted")
        if server.ops_state and (rules or server.child.ops_state):
            return CordonCause(server.ops_state, f"it is marked {server.ops_state}")
        if server.child.draining and server.child.draining_since is not None:
            return CordonCause(DRAINING, "it waits for its drain gates")
        if rules is None or cordon.reason not in (*RETIRING_REASONS, SURPLUS):
            return None
        cause = self._demands.causes.get(server.name)
        if cordon.reason != SURPLUS:
            return cause
        if cause and (cause.reason != OLD_REVISION or self._is_proven):
            return cause
        stays = rules.surplus and server.name not in self._snapshot.reopening
        return CordonCause(SURPLUS, "the other servers keep the buffer") if stays else None

    def _has_labels_off(self, server: Server) -> bool:
        cordon = server.cordon
        is_shut = cordon.shut or server.child.draining or not self._snapshot.target.is_claimed_by_label
        return is_shut and cordon.removed == {key for key in self._labels if key in server.labels}

    def _remove_if_due(self, server: Server, since: float) -> None:
        """Removes a cordoned server that is idle, has been empty for long enough, or is past its deadline."""
        rules = self._rules
        target = self._snapshot.target
        keys = self._demands.keys
        cordoned = f"cordoned for {server.cordon.reason}"
        if not is_in_use(server, target, keys, even_unprotected=True):
            if not target.is_managed_by_us:  # Otherwise the set's own plan removes it.
                self._plan.remove.append(Victim(server, f"{cordoned}, and not in use"))
            return
        if rules is None:
            return
        if rules.empty_timeout and server.state == ALLOCATED and is_empty(server, target, keys):
            # This process must have watched it stay empty all the time, so a restart or a gap delays the removal.
            watched_empty = max(empty_since(server, self._memory), self._memory.watching_since)
            last_arrival = since + min(rules.empty_seconds, _ARRIVAL_SECONDS)
            if self._has_come(max(watched_empty + rules.empty_seconds, last_arrival)):
                self._plan.remove.append(Victim(server, f"{cordoned}, and empty for {rules.empty_timeout}"))
                return
        to_drain = self._snapshot.members.to_drain
        may_drop = rules.deadline and has_deadline(server, rules, to_drain, has_successor=self._is_proven)
        if may_drop and self._has_come(since + rules.deadline_seconds):
            why = f"{cordoned}, and still in use at its deadline of {rules.deadline}, which drops its players"
            self._plan.remove.append(Victim(server, why))
            self._plan.overdue.add(server.name)

    def _follow_rules(self, rules: Retire) -> None:
        snapshot = self._snapshot
        demands = self._demands
        plan = self._plan
        waiting = {name: cause for name, cause in demands.causes.items() if self._awaits_cordon(name)}
        if demands.paused:
            self._note_delay(len(waiting), "Paused", "the autoscaler is paused, or its target is being deleted")
            return
        if snapshot.members.states[UNREADABLE]:
            self._note_delay(len(waiting), "ServerUnreadable", "a server could not be read")
            return
        if waiting:
            self._pace(waiting)
        elif rules.surplus and demands.tick and demands.needs and not plan.uncordon:
            for server in surplus_servers(snapshot, demands.needs, self._memory, self._now, by_node=demands.repacks):
                plan.cordon.append(Cordoning(server, SURPLUS, "the other servers keep the buffer", self._labels))
        if rules.old_revisions and not waiting and not self._is_proven:  # A set names no cause until then.
            old = [server for server in snapshot.members.pinned.values() if snapshot.target.outdated(server)]
            still_open = sum(server.is_open for server in old)
            self._note_delay(still_open, "WaitingForReplacement", "the release has yet to prove the new revision")
        if rules.start_timeout:
            self._remove_stuck(rules)

    def _awaits_cordon(self, name: str) -> bool:
        server = self._snapshot.members.named(name)
        if server is None or server.broken:
            return False
        return server.is_open and not self._snapshot.target.quarantines(server)

    def _note_delay(self, servers: int, reason: str, why: str) -> None:
        if servers:
            self._plan.delay = reason, f"{counted(servers, 'server')} to cordon later: {why}."

    def _pace(self, waiting: dict[str, CordonCause]) -> None:
        demands = self._demands
        pacer = Pacer(
            self._snapshot,
            demands.needs or (),
            self._memory,
            self._now,
            at_maximum=demands.at_maximum,
            is_filled=demands.is_filled,
            is_proven=self._is_proven,
        )
        has_answer = demands.needs is not None
        wave = pacer.next_wave({name: cause for name, cause in waiting.items() if cause.urgent or has_answer})
        for server in wave.cordon:
            cause = waiting.pop(server.name)
            self._plan.cordon.append(Cordoning(server, cause.reason, cause.why, self._labels))
        if waiting:
            reason, why = wave.delay or ("NoAnswer", "the policy has no answer")
            self._note_delay(len(waiting), reason, why)
            self._wake_at(self._now + WAVE_SECONDS / 3)

    def _remove_stuck(self, rules: Retire) -> None:
        snapshot = self._snapshot
        for server in snapshot.members.deletable.values():
            if not (server.starting and server.node and server.is_open):
                continue
            since = max(server.created, self._memory.changed_at.get(server.name, 0))
            is_idle = not is_in_use(server, snapshot.target, self._demands.keys, even_unprotected=True)
            if since and is_idle and self._has_come(since + rules.start_seconds):
                self._plan.remove.append(Victim(server, f"not Ready after {rules.start_timeout} on {server.node}"))

    def _has_come(self, moment: float) -> bool:
        """Returns whether a moment has come. If not, the plan asks to be made again then."""
        if self._now < moment:
            self._wake_at(moment)
        return self._now >= moment

    def _wake_at(self, moment: float) -> None:
        self._plan.wake_at = min(self._plan.wake_at, moment)


def has_deadline(server: Server, rules: Retire, to_drain: Collection[str], *, has_successor: bool) -> bool:
    """Whether `deadline` may drop a cordoned server's players: its owner wants it gone, and its successor works."""
    cordon = server.cordon
    if not rules.deadline:
        return False
    if cordon.reason == OLD_REVISION:
        return has_successor
    if cordon.reason == LEAVING_NODE:
        return rules.leaving_nodes or cordon.by_user or server.name in to_drain
    return cordon.reason != SURPLUS
