"""Divides a set's slots between the old and the new revision.

A slot is a place for an idle server: the size, less the servers in use. Until a new revision has had a Ready server,
it gets only a few trial slots. After that, its `Trial` says how many it may have.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from policies.rollout.batches import Spare, is_shared, scaled, spare_share, updated_share
from policies.rollout.trial import Trial
from policies.rules.arithmetic import divide_up
from policies.targets import SetTarget
from policies.uptake.log import Uptake
from policies.verdict.matches import MIN_WHOLE


@dataclass
class RevisionSlots:
    # How many idle servers to create up to, and how many to remove down to.
    total: int
    max_idle: int
    # Empty slots are filled from the new revision until it has `new`. Old servers are removed to make room for it only
    # until it has `claimed`.
    new: int
    claimed: int
    # How many servers the set lacks, which is negative if it has too many, and how many it may have beyond its size.
    missing: int
    surge: int
    # The new revision has yet to give a Ready server, so it has only the `trial` slots.
    is_unproven: bool
    trial: int = 0
    # While a trial limits the new revision: its idle servers beyond `max_new` go, those in `reserve` last. Those in
    # `renew` are started afresh, and `max_unavailable` narrows the strategy's.
    max_new: int | None = None
    reserve: Collection[str] = ()
    renew: Collection[str] = ()
    max_unavailable: int | None = None
    # The order in which to replace old servers, by name, if not that of their removal.
    replace_first: Sequence[str] = ()


def allot_slots(
    target: SetTarget, spare: Spare, *, wanted: int, pinned: int, trial: Trial | None, is_on_demand: bool
) -> RevisionSlots:
    """Returns the slots for one pass.

    `wanted` is the size to create up to. It may be below `replicas`, the size to remove down to. `pinned` servers are
    not idle. A set that `is_on_demand` has slots only for players who wait.
    """
    strategy = target.spec.strategy
    release = target.release
    is_asleep = not (wanted or target.is_in_move)
    # Recreate takes a revision untried, until it has stalled. Then the last good one fills the buffer again.
    is_trusted = release.proven or (strategy.type == "Recreate" and release.phase != "Stalled" and not is_asleep)
    share = updated_share(strategy, release, wanted)
    new = spare_share(strategy, release, wanted, spare.slots)
    is_split = is_shared(strategy, release, wanted)
    if is_on_demand and is_split:  # Every slot becomes a match, so the matches count towards the share.
        most = share if release.paused_percent is None else max(1, min(share, wanted * release.paused_percent // 100))
        new = max(0, min(new, most - spare.pinned_updated))
    slots = RevisionSlots(
        total=spare.slots,
        max_idle=max(0, target.replicas - pinned),
        new=new,
        claimed=0 if release.paused_by else max(0, min(share - spare.pinned_updated, new)),
        missing=wanted - pinned - spare.old - spare.new,
        surge=scaled(strategy.rolling_update.max_surge, wanted) if strategy.type == "RollingUpdate" else 0,
        is_unproven=bool(release.from_revision) and not is_trusted,
    )
    head_start = _head_start(target, spare, min(wanted + slots.surge - pinned, share), trial)

    if target.name_taken:
        slots.new = slots.claimed = 0
    elif slots.is_unproven:
        if is_on_demand or is_asleep:  # It has no slot to lend, and has to try the revision even while it is empty.
            slots.surge = max(1, slots.surge)
            head_start = max(1, head_start)
        _give_trial_slots(slots, head_start, trial)
    elif trial and not (head_start and is_on_demand):
        _limit_to_trial(slots, spare, trial, is_paused=bool(release.paused_by), is_on_demand=is_on_demand)
    elif head_start:
        slots.total = slots.new = slots.claimed = head_start
        slots.max_idle = max(slots.max_idle, head_start)
    elif slots.total and is_split and not is_on_demand:
        _keep_one_of_each(slots, spare, is_paused=bool(release.paused_by))
    return slots


def _head_start(target: SetTarget, spare: Spare, limit: int, trial: Trial | None) -> int:
    """Returns how many new servers start in the surge. With every server in use, a release has no slot to start in."""
    if spare.slots or spare.pinned_updated or limit <= 0:
        return 0
    if target.release.paused_by or trial:
        return 1
    if target.release.phase == "Paused":  # Its batch has been ready, so it needs no more.
        return min(limit, max(1, spare.new))
    return limit


def _give_trial_slots(slots: RevisionSlots, head_start: int, trial: Trial | None) -> None:
    """Gives an unproven revision a few slots in the surge, and none of the usual ones."""
    limit = slots.surge
    if trial and not trial.gave_way:
        limit = min(limit, trial.room + trial.uptake.extra + _most_in_reserve(slots))
    slots.trial = min(max(limit, 1), slots.new + head_start)
    slots.new = slots.claimed = 0
    if not slots.surge:  # Then the trial has to borrow a slot.
        slots.total -= slots.trial
        slots.max_idle -= slots.trial


def _limit_to_trial(slots: RevisionSlots, spare: Spare, trial: Trial, *, is_paused: bool, is_on_demand: bool) -> None:
    """Gives the new revision the slots that its trial has room for, and fills the rest of the buffer from the old.

    Old servers stay on offer throughout, since only their being taken shows that the limit refuses nobody.
    """
    buffer = slots.total
    uptake = trial.uptake
    few = 0 if is_on_demand or is_paused else min(slots.surge, MIN_WHOLE)
    if uptake.has_old_seats and buffer < few:  # Those seats fill the buffer, but not for every player.
        slots.new = few
    elif not buffer:  # At a maximum or a pool's budget, only the first servers start, in the surge.
        slots.new = max(0, few - spare.pinned_updated)
    room = slots.new
    if not trial.gave_way:
        room = trial.room - spare.pinned_updated
        _limit_new(slots, spare, room, uptake)
    # A new server stands about where the one that it replaces stood: in front to be tried, or behind for the reserve.
    slots.replace_first = uptake.old_in_order[::-1] if uptake.seeks_reserve else uptake.old_in_order
    if uptake.stale_old:
        slots.renew = [*slots.renew, uptake.stale_old]

    if slots.surge:
        # New servers beyond the room may go again at any moment, so they are no part of the buffer.
        old = buffer - max(0, min(slots.new, room))
        if not is_on_demand:
            old = max(old, divide_up(buffer, 2))
        elif trial.gave_way:
            old = max(old, spare.old, 1)
        slots.total = min(slots.new + old, buffer + slots.surge)
        slots.max_idle = max(slots.max_idle, slots.total)
    else:  # Each old server takes a new one's slot, so few stay once the new ones are in demand.
        is_in_demand = trial.gave_way or uptake.extra > buffer // 2
        slots.new = min(slots.new, buffer - (min(1, buffer // 4) if is_in_demand else buffer // 2))
    slots.new = min(slots.new, slots.total)
    slots.claimed = min(slots.new, spare.new) if is_paused else slots.new
    if not (trial.gave_way or uptake.extra or uptake.seeks_reserve):
        slots.max_unavailable = 0


def _limit_new(slots: RevisionSlots, spare: Spare, room: int, uptake: Uptake) -> None:
    """Allows `room` idle new servers, and those on which no match is at stake."""
    most_in_reserve = _most_in_reserve(slots)
    slots.reserve = uptake.sheltered[:most_in_reserve]
    in_reserve = most_in_reserve if uptake.seeks_reserve else len(slots.reserve)
    slots.max_new = max(0, room + uptake.extra + in_reserve)
    slots.new = min(slots.new, slots.max_new)
    if spare.new >= slots.max_new:  # Those that hold one of the trial's places and get no match try elsewhere.
        slots.renew = [name for name in uptake.passed_over if name not in slots.reserve]


def _most_in_reserve(slots: RevisionSlots) -> int:
    return min(slots.new * 2 // 3, slots.surge) if slots.surge else slots.new // 3


def _keep_one_of_each(slots: RevisionSlots, spare: Spare, *, is_paused: bool) -> None:
    """Where one revision fills every slot, gives the other one slot in the surge."""
    if not slots.surge:
        if slots.total == 1 and not is_paused:  # Then the two have to take turns.
            slots.new = slots.claimed
        return
    if spare.new >= slots.total and spare.old <= 1:
        slots.new = slots.total
    elif spare.old >= slots.total and spare.new <= 1 and not slots.claimed:
        slots.new = 1
    else:
        return
    slots.total += 1
    if spare.old and spare.new:  # Otherwise a server in that slot is of the wrong revision, and has to go.
        slots.max_idle = max(slots.max_idle, slots.total)
