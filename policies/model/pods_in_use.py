"""Decides which pods need a label, against eviction or against claims, and which have lost their match to an exit."""

from collections.abc import Collection

from crds.labels import DRAINING_LABEL, STATE_LABEL
from policies.model.use import occupied_by
from policies.servers import ALLOCATED, KILL, MAINTAINING, RESERVED, WAIT_TO_BE_DELETED, Key, Server
from policies.targets import Target

# The values of the state label that a disruption budget selects by itself. A selector can't ignore case.
CLAIMS = tuple(spelling for state in (ALLOCATED, RESERVED) for spelling in (state, state.lower(), state.upper()))
# The values that the draining label has while an ops-state accounts for it. A hand-off writes another.
OPS_STATES = (KILL, MAINTAINING, WAIT_TO_BE_DELETED)


def needs_in_use_label(server: Server, target: Target, keys: Collection[Key]) -> bool:
    """Whether a pod is in use in a way that its state label does not show, or won't once a claim is taken off."""
    if occupied_by(server, target, keys):
        return True
    return server.pinned and server.labels.get(STATE_LABEL) not in CLAIMS


def draining_label(server: Server) -> str | None:
    """Returns the draining label that a workload's pod should have, by which claims pass over one with an ops-state."""
    present = server.labels.get(DRAINING_LABEL)
    is_somebody_elses = server.cordon.shut or (present is not None and present not in OPS_STATES)
    if is_somebody_elses or server.dying:
        return present
    return server.child.ops_state or None


def exited_in_use(old: Server, new: Server, target: Target, keys: Collection[Key]) -> bool:
    """Whether this change, with none missed before it, is an exit of the game of a pod that was in use."""
    before = old.game.exit
    after = new.game.exit
    if after is None or after.number <= (before.number if before else 0):
        return False
    if old.state == ALLOCATED:
        return not after.before_claim
    return occupied_by(old, target, keys) is not None


def has_ended(server: Server, target: Target, keys: Collection[Key], *, seen_to_exit: bool) -> bool:
    """Whether a pod looks in use only because of what was written on it before its game exited."""
    game_exit = server.game.exit
    if game_exit is None or server.dying:
        return False
    is_occupied = occupied_by(server, target, keys) is not None
    if is_occupied and game_exit.before_counts:
        return False  # The restarted game has players.
    if server.state == ALLOCATED:
        return seen_to_exit or game_exit.after_claim
    return is_occupied and not server.pinned and (seen_to_exit or game_exit.after_counts)
