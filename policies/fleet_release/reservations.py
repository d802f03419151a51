"""Keeps a roll-back from dropping a player who joins a Ready server once the good template is back.

Agones then removes the bad revision's Ready servers, whatever their counters say. It spares only those that are
Allocated or Reserved. So such a server is made Reserved while it has players, and labelled to show that this was us.
"""

from collections.abc import Collection, Mapping
from enum import Enum, auto

from crds.fields.fleet_release import FleetRelease
from crds.labels import RESERVED_LABEL
from policies.model.use import occupied_by
from policies.servers import EVERY_KEY, READY, RESERVED, Key, Server
from policies.targets import Target


class Step(Enum):
    RESERVE = auto()
    MAKE_READY = auto()  # It is empty again, so Agones may have it.
    UNLABEL = auto()  # Its state is no longer the one that we set.


def is_being_replaced(server: Server, release: FleetRelease, revisions: Mapping[str, str]) -> bool:
    """Whether Agones is to remove this server because of a roll-back. `revisions` has that of each known set."""
    if release.phase != "RolledBack" or server.state != READY:
        return False
    return revisions.get(server.revision, release.revision) != release.revision


def step_for(server: Server, target: Target, keys: Collection[Key], *, is_replaced: bool) -> Step | None:
    is_labelled = RESERVED_LABEL in server.labels
    if server.dying or not (is_replaced or is_labelled):
        return None
    has_players = occupied_by(server, target, keys or EVERY_KEY) is not None
    if is_replaced and has_players:
        return Step.RESERVE
    if not is_labelled:
        return None
    if server.state != RESERVED:
        return Step.UNLABEL
    return None if has_players else Step.MAKE_READY
