"""Chooses which idle servers go and how many are created, to reach the size, release a revision or leave a node."""

from collections.abc import Sequence

from policies.rollout.batches import is_shared, scaled, spare_share, updated_share
from policies.rollout.trial import MAX_AT_STAKE
from policies.scale_down.set_order import on_leaving_node
from policies.servers import READY, UNREADABLE, Server
from policies.snapshot import SetSnapshot


class RolloutPlanner:
    """Chooses a set's `victims`, and counts its `creations`.

    It counts in slots: the idle servers wanted, once those in use are taken off the size. Until a new revision has had
    a Ready server, it gets only a few trial slots.

    `wanted` is the size to create up to. It may be below `replicas`, the size to remove down to. `order` holds every
    idle server, and `pinned_updated` of the `pinned` others are on the current template. During a trial, the new
    revision has `trial_room` for more servers.
    """

    def __init__(
        self,
        snapshot: SetSnapshot,
        order: Sequence[Server],
        *,
        wanted: int,
        pinned: int,
        pinned_updated: int,
        trial_room: int | None = None,
    ) -> None:
        self._snapshot = snapshot
        self._target = target = snapshot.target
        strategy, release = target.spec.strategy, target.release
        self._recreate = strategy.type == "Recreate"
        self._surge = scaled(strategy.rolling_update.max_surge, wanted) if strategy.type == "RollingUpdate" else 0
        # Recreate takes a revision untried, until it has stalled. Then the last good one fills the buffer again.
        is_trusted = release.proven or (self._recreate and release.phase != "Stalled")
        self._unproven = bool(release.from_revision) and not is_trusted
        self._room = wanted - pinned - len(order)

        share = updated_share(strategy, release, wanted)
        self._slots = max(0, wanted - pinned)
        # Empty slots are filled from the new revision until it has `_new_slots`. Old servers are removed to make room
        # for it only until it has `_claimed_slots`.
        self._new_slots = spare_share(strategy, release, wanted, self._slots)
        self._claimed_slots = 0 if release.paused_by else max(0, min(share - pinned_updated, self._new_slots))
        # With every server in use there is no slot for a release to start in, so it starts in the surge.
        head_start = 0 if self._slots or pinned_updated else max(0, min(wanted + self._surge - pinned, share))
        new_idle = sum(not target.outdated(each) for each in order)
        if release.paused_by or trial_room is not None:
            head_start = min(head_start, 1)
        elif release.phase == "Paused":  # Its batch has been ready, so it needs no more.
            head_start = min(head_start, max(1, new_idle))
        self._most_idle = max(0, target.replicas - pinned)
        self._trial_slots = 0
        if target.name_taken:
            self._new_slots = self._claimed_slots = 0
        elif self._unproven:
            most = max(self._surge, 1) if trial_room is None else max(min(self._surge, MAX_AT_STAKE // 2), 1)
            self._trial_slots = min(most, self._new_slots + head_start)
            self._new_slots = self._claimed_slots = 0
            if not self._surge:  # Then the trial has to borrow a slot.
                self._slots -= self._trial_slots
                self._most_idle -= self._trial_slots
        elif head_start:
            self._slots = self._new_slots = self._claimed_slots = head_start
            self._most_idle = max(self._most_idle, head_start)
        elif trial_room is not None:
            self._limit_to_trial(new_idle, trial_room)
        elif self._slots and is_shared(strategy, release, wanted):
            self._keep_one_of_each(len(order) - new_idle, new_idle)

        # Each victim, and the cause of its going.
        self.victims: list[tuple[Server, str]] = []
        self._idle = list(order)
        self._trial = [each for each in order if self._unproven and each.revision == target.revision]
        self._set_aside(self._trial)
        self._take(self._trial[: max(0, len(self._trial) - self._trial_slots)], "surplus")
        self._take([each for each in self._idle if self._abandoned(each)], "its release was abandoned")
        if not snapshot.members.states[UNREADABLE]:
            self._take(self._surplus(), "surplus")
        unwanted = self._unwanted()
        self._evacuating = any(on_leaving_node(each, snapshot) for each in unwanted)
        self._take(self._replaceable(unwanted), "replaced")
        self._set_aside(unwanted)

    def _limit_to_trial(self, new_idle: int, room: int) -> None:
        """Lets new servers take only slots that fall empty, and at most half of them.

        A server that replaces a used one lands on a busy node, where the allocator picks first. A batch of them would
        land on an empty node, and never be tried.
        """
        self._new_slots = min(self._new_slots, new_idle + room, max(1, self._slots // 2))
        # Where servers are used again and again, no slot falls empty.
        self._claimed_slots = min(self._claimed_slots, self._new_slots, new_idle + (room == MAX_AT_STAKE))

    def _keep_one_of_each(self, old_idle: int, new_idle: int) -> None:
        """Where one revision fills every slot, gives the other one slot in the surge."""
        if not self._surge:
            if self._slots == 1 and not self._target.release.paused_by:  # Then the two have to take turns.
                self._new_slots = self._claimed_slots
            return
        if new_idle >= self._slots and old_idle <= 1:
            self._new_slots = self._slots
        elif old_idle >= self._slots and new_idle <= 1 and not self._claimed_slots:
            self._new_slots = 1
        else:
            return
        self._slots += 1
        if old_idle and new_idle:  # Otherwise a server in that slot is of the wrong revision, and has to go.
            self._most_idle = max(self._most_idle, self._slots)

    def creations(self, removed: int) -> dict[str, int]:
        """Returns how many servers to create, by revision, if only `removed` of the victims go in this pass."""
        target = self._target
        if target.name_taken:
            return {}
        room = self._room + removed + max(self._surge, self._evacuating)
        total = max(0, min(self._slots - len(self._idle), room))
        if self._unproven:
            new, old = max(0, min(self._trial_slots - len(self._trial), room - total)), total
        else:
            missing = self._new_slots - sum(not target.outdated(each) for each in self._idle)
            new = max(0, min(missing, total)) if target.release.from_revision else total
            old = total - new
        by_revision = ((target.release.from_revision, old), (target.serving_revision, new))
        return {revision: number for revision, number in by_revision if number}

    def _set_aside(self, servers: Sequence[Server]) -> None:
        names = {server.name for server in servers}
        self._idle = [server for server in self._idle if server.name not in names]

    def _take(self, servers: Sequence[Server], cause: str) -> None:
        self.victims += [(server, cause) for server in servers]
        self._set_aside(servers)

    def _abandoned(self, server: Server) -> bool:
        """Whether a server is left from an abandoned release and not Ready. It could use up the surge for good."""
        return (
            server.state != READY
            and self._target.outdated(server)
            and server.revision != self._target.release.from_revision
        )

    def _unwanted(self) -> list[Server]:
        """Returns the idle servers to replace: those on a leaving node, and outdated ones beyond their share."""
        if self._target.name_taken:
            return []
        leaving = {each.name: each for each in self._idle if on_leaving_node(each, self._snapshot)}
        old = [each for each in self._idle if self._target.outdated(each) and each.name not in leaving]
        excess = len(old) - (self._slots - self._claimed_slots) if self._claimed_slots else 0
        return [*leaving.values(), *old[: max(0, excess)]]

    def _surplus(self) -> list[Server]:
        """Returns the idle servers beyond the size. Those that are starting as replacements are surge, and stay."""
        unwanted = self._unwanted()
        names = {each.name for each in unwanted}
        warming = [each for each in self._idle if each.state != READY and each.name not in names]
        warming.sort(key=lambda each: not self._target.outdated(each))
        limit = max(self._surge, any(on_leaving_node(each, self._snapshot) for each in unwanted))
        trial = min(len(self._trial), self._trial_slots) if self._surge else 0
        surge = {each.name for each in warming[::-1][: max(0, min(limit - trial, len(unwanted)))]}
        rest = [each for each in self._idle if each.name not in surge]
        return rest[: max(0, len(rest) - self._most_idle)]

    def _replaceable(self, unwanted: list[Server]) -> list[Server]:
        """Returns as many of the `unwanted` servers as can go without leaving too few Ready."""
        ready = sum(each.state == READY and not each.child.draining for each in self._idle)
        # An unwanted server that is still starting will be Ready sooner than its replacement.
        nearly_ready = sum(each.state != READY for each in unwanted)
        budget = scaled(
            self._target.spec.strategy.rolling_update.max_unavailable, min(ready, self._slots), round_up=False
        )
        budget = self._slots if self._recreate else max(budget, not self._surge)
        going = []
        for server in unwanted:
            # Leaving a node is never urgent enough to cost a Ready server.
            floor = self._slots - (0 if on_leaving_node(server, self._snapshot) else budget)
            if server.child.draining:
                going.append(server)
            elif server.state == READY and ready > floor:
                ready -= 1
                going.append(server)
            elif server.state != READY and ready + nearly_ready > floor:
                nearly_ready -= 1
                going.append(server)
        return going
