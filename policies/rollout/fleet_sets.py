"""Decides what a move does with each of a Fleet's GameServerSets.

A Fleet's servers belong to its sets, so a move protects them by marking those. The marks are all that a move
remembers: any process can read them, and finish or undo it.
"""

from enum import Enum, auto
from typing import NamedTuple


class Purpose(Enum):
    """Says what our set wants of a Fleet at present."""

    # To adopt its servers, once no autoscaler sizes it.
    WAIT = auto()
    TAKE = auto()
    GIVE = auto()
    # The move is over or withdrawn, or our set has gone.
    NONE = auto()


class Mark(Enum):
    """Says how a move has marked a set."""

    NONE = auto()
    # The namespace is a second owner of the set, so it outlives its Fleet.
    KEPT = auto()
    # It also has our finalizer, so it outlives its own deletion, and it puts no overflow marks on servers.
    HELD = auto()


class FleetSetStep(Enum):
    """Says what to do with a set next. KEEP and HOLD give it the marks KEPT and HELD."""

    LEAVE = auto()
    KEEP = auto()
    HOLD = auto()
    # Go on holding it, and put the Fleet in control of it.
    ATTACH = auto()
    # Hold and delete it, so that it starts no more servers. Take those that it has, and then let it go.
    EMPTY = auto()
    UNMARK = auto()


class FleetSet(NamedTuple):
    """Holds what `step_for` needs to know of one of Agones's GameServerSets."""

    name: str
    mark: Mark
    # It is being deleted, or its Fleet is. Its servers would go with it.
    is_doomed: bool
    # It has the Fleet's template.
    is_active: bool
    # It has no servers, will start none, and adds none to the Fleet's counts.
    is_blank: bool
    # Its status and the Fleet's count its servers in use. Until then, Agones may delete it as empty.
    is_counted: bool
    # It has more matches than replicas, so Agones would mark some as overflow.
    is_overflowing: bool
    # A hand-back has made it, for the servers that have another template than the Fleet.
    is_for_old_servers: bool
    # The Fleet is not in control of it yet, and would no longer delete it as empty: its status counts its matches.
    can_be_attached: bool


def step_for(fleet_set: FleetSet, purpose: Purpose) -> FleetSetStep:
    is_marked = fleet_set.mark is not Mark.NONE
    if purpose is Purpose.TAKE and not fleet_set.is_blank:
        return FleetSetStep.EMPTY
    if fleet_set.is_doomed:
        return FleetSetStep.EMPTY if is_marked else FleetSetStep.LEAVE
    if fleet_set.mark is Mark.HELD and fleet_set.can_be_attached:
        return FleetSetStep.ATTACH
    if purpose is Purpose.GIVE and (fleet_set.is_active or fleet_set.is_for_old_servers):
        return FleetSetStep.HOLD
    if fleet_set.mark is Mark.HELD and (fleet_set.is_overflowing or not fleet_set.is_counted):
        return FleetSetStep.HOLD
    if purpose is Purpose.WAIT:
        return FleetSetStep.KEEP
    return FleetSetStep.UNMARK if is_marked else FleetSetStep.LEAVE
