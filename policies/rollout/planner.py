"""Chooses which idle servers go and how many are created, to reach the size, release a revision or leave a node."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

from policies.model.room import busy_share
from policies.rollout.backfills import Backfills, starting_among
from policies.rollout.batches import scaled
from policies.rollout.slots import RevisionSlots
from policies.servers import READY, UNREADABLE, Server
from policies.snapshot import SetSnapshot

_RENEWED = "the allocator passes it over, so it tells the trial nothing"
_PAST_THE_LIMIT = "beyond the trial's limit"


@dataclass(frozen=True)
class Choice:
    """Holds what becomes of a set's idle servers."""

    # Each victim, and the cause of its going.
    victims: Sequence[tuple[Server, str]]
    # Those that fill a slot. A server that waits to be replaced does not.
    staying: Sequence[Server]
    # How many servers an unproven revision has.
    on_trial: int
    # A server is being moved off its node, which takes a surge of one even if the set has none.
    is_evacuating: bool


class RolloutPlanner:
    """Brings a set's idle servers into line with its `slots`."""

    def __init__(self, snapshot: SetSnapshot, slots: RevisionSlots, backfills: Backfills) -> None:
        self._snapshot = snapshot
        self._target = snapshot.target
        self._slots = slots
        self._backfills = backfills

    def choose(self, order: Sequence[Server]) -> Choice:
        """Chooses the victims among all the idle servers, which come in their order of removal."""
        slots = self._slots
        on_trial = [server for server in order if slots.is_unproven and server.revision == self._target.revision]
        beyond_trial = on_trial[: max(0, len(on_trial) - slots.trial)]
        idle = _without(order, on_trial)

        abandoned = [server for server in idle if self._is_abandoned(server)]
        idle = _without(idle, abandoned)

        withdrawn = self._withdrawn(idle)
        idle = _without(idle, [server for server, _ in withdrawn])

        surplus = [] if self._snapshot.members.states[UNREADABLE] else self._surplus(idle, len(on_trial))
        idle = _without(idle, surplus)

        unwanted = self._unwanted(idle)
        by_cause = (
            (beyond_trial, "surplus"),
            (abandoned, "its release was abandoned"),
            (surplus, "surplus"),
            (self._replaceable(idle, unwanted), "replaced"),
        )
        return Choice(
            victims=withdrawn + [(server, cause) for servers, cause in by_cause for server in servers],
            staying=_without(idle, unwanted),
            on_trial=len(on_trial),
            is_evacuating=any(map(self._is_on_leaving_node, unwanted)),
        )

    def creations(self, choice: Choice, removed: int) -> dict[str, int]:
        """Returns how many servers to create, by revision, if only `removed` of the victims go in this pass."""
        target = self._target
        slots = self._slots
        if target.name_taken:
            return {}
        room = slots.missing + removed + max(slots.surge, choice.is_evacuating)
        total = max(0, min(slots.total - len(choice.staying), room))
        if slots.is_unproven:
            old = total
            new = max(0, min(slots.trial - choice.on_trial, room - total))
        else:
            lacking = slots.new - sum(not target.outdated(server) for server in choice.staying)
            new = max(0, min(lacking, total)) if target.release.from_revision else total
            old = total - new
        by_revision = ((target.release.from_revision, old), (target.serving_revision, new))
        return {revision: number for revision, number in by_revision if number}

    def _is_on_leaving_node(self, server: Server) -> bool:
        return bool(self._snapshot.leaving_taints(server))

    def _is_abandoned(self, server: Server) -> bool:
        """Whether a server is left from an abandoned release and not Ready. It could use up the surge for good."""
        return (
            server.state != READY
            and self._target.outdated(server)
            and server.revision != self._target.release.from_revision
        )

    def _withdrawn(self, idle: Sequence[Server]) -> list[tuple[Server, str]]:
        """Returns the servers that a trial has no room for or starts afresh, as long as half the buffer stays Ready."""
        slots = self._slots
        causes = {server.name: _RENEWED for server in idle if server.name in slots.renew}
        if slots.max_new is not None:
            new = [server for server in idle if not (self._target.outdated(server) or server.name in causes)]
            new.sort(key=lambda server: server.name in slots.reserve)
            causes |= {server.name: _PAST_THE_LIMIT for server in new[: max(0, len(new) - slots.max_new)]}
        if not causes:
            return []
        ready = sum(server.is_spare for server in idle)
        going = []
        for server in idle:
            if server.name in causes and not (server.is_spare and 2 * (ready - 1) < slots.total):
                ready -= server.is_spare
                going.append((server, causes[server.name]))
        return going

    def _unwanted(self, idle: Sequence[Server]) -> list[Server]:
        """Returns the idle servers to replace: those on a leaving node, and outdated ones beyond their share."""
        if self._target.name_taken:
            return []
        leaving = [server for server in idle if self._is_on_leaving_node(server)]
        if not self._slots.claimed:
            return leaving
        old = [server for server in _without(idle, leaving) if self._target.outdated(server)]
        if self._slots.replace_first:
            places = {name: place for place, name in enumerate(self._slots.replace_first)}
            old.sort(key=lambda server: places.get(server.name, len(places)))
        old_share = self._slots.total - self._slots.claimed
        return leaving + old[: max(0, len(old) - old_share)]

    def _surplus(self, idle: Sequence[Server], on_trial: int) -> list[Server]:
        """Returns the idle servers beyond the size. Those that are starting as replacements are surge, and stay."""
        slots = self._slots
        unwanted = self._unwanted(idle)
        surge = max(slots.surge, any(map(self._is_on_leaving_node, unwanted)))
        if slots.surge:
            surge -= min(on_trial, slots.trial)
        starting = [server for server in _without(idle, unwanted) if server.state != READY]
        starting.sort(key=lambda server: not self._target.outdated(server))
        starting.reverse()  # The likeliest replacements: those of the new revision that would be removed last.
        replacements = starting[: max(0, min(surge, len(unwanted)))]
        rest = _without(idle, replacements)
        return rest[: max(0, len(rest) - slots.max_idle)]

    def _replaceable(self, idle: Sequence[Server], unwanted: Sequence[Server]) -> list[Server]:
        """Returns as many of the `unwanted` servers as can go without leaving too few Ready."""
        ready = sum(server.state == READY and not server.child.draining for server in idle)
        # An unwanted server that is still starting will be Ready sooner than its replacement.
        nearly_ready = sum(server.state != READY for server in unwanted)
        total = self._slots.total
        backfills = self._backfills
        in_release = total - self._max_unavailable(ready)
        if backfills.are_old_passed_over:  # Otherwise requests use up the old servers anyway.
            in_release -= starting_among(idle, backfills.for_new)
        # Leaving a node is never urgent enough to cost a Ready server that the set would have otherwise.
        in_evacuation = max(total - starting_among(idle, backfills.names), ceil(total * busy_share(total)))
        going = []
        for server in unwanted:
            min_ready = in_evacuation if self._is_on_leaving_node(server) else in_release
            if server.child.draining:
                going.append(server)
            elif server.state == READY and ready > min_ready:
                ready -= 1
                going.append(server)
            elif server.state != READY and ready + nearly_ready > min_ready:
                nearly_ready -= 1
                going.append(server)
        return going

    def _max_unavailable(self, ready: int) -> int:
        strategy = self._target.spec.strategy
        if strategy.type == "Recreate":
            return self._slots.total
        allowed = scaled(strategy.rolling_update.max_unavailable, min(ready, self._slots.total), round_up=False)
        if self._slots.max_unavailable is not None:
            allowed = min(allowed, self._slots.max_unavailable)
        return max(allowed, 0 if self._slots.surge else 1)  # With neither, the release could never move.


def _without(servers: Sequence[Server], others: Sequence[Server]) -> list[Server]:
    if not others:
        return list(servers)
    names = {server.name for server in others}
    return [server for server in servers if server.name not in names]
