"""Defines the slim record of one game server, whatever platform it came from."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from crds.fleetautoscaler import TargetId

READY = "Ready"
ALLOCATED = "Allocated"
RESERVED = "Reserved"
SHUTDOWN = "Shutdown"
UNHEALTHY = "Unhealthy"
ERROR = "Error"
# Of pods: one that has run to its end, and one whose containers are being swapped.
EXITED = "Exited"
UPDATING = "Updating"
STARTING = "Starting"
# Ours, for a server that exists but could not be decoded. It may be in use.
UNREADABLE = "Unreadable"

# A server with no status yet has the empty state.
_STARTING_STATES = frozenset({"", "PortAllocation", "Creating", STARTING, "Scheduled", "RequestReady", UPDATING})
_SERVING_STATES = frozenset({READY, ALLOCATED, RESERVED})
_PINNED_STATES = frozenset({ALLOCATED, RESERVED, UNREADABLE})
_BROKEN_STATES = frozenset({UNHEALTHY, ERROR, EXITED})

# The revision of an adopted server whose template had gone with its Fleet.
UNKNOWN_REVISION = "unknown"


class Key(NamedTuple):
    """Names a counter or a list. The two may share a name."""

    kind: str
    name: str

    def __str__(self) -> str:
        return f'{self.kind.lower()} "{self.name}"'


# Among the keys that show a server to be occupied, this stands for all of its counters and lists.
ANY_KEY = Key("Any", "")
EVERY_KEY = (ANY_KEY,)


class Usage(NamedTuple):
    """Holds the count and capacity of a counter or a list. A list's count is its number of values."""

    used: int
    capacity: int

    @property
    def free(self) -> int:
        return self.capacity - self.used


ABSENT = Usage(0, 0)

# The ops-states, by which a game or an operator marks a server.
KILL = "Kill"
WAIT_TO_BE_DELETED = "WaitToBeDeleted"
MAINTAINING = "Maintaining"

# The reasons for a cordon, besides WaitToBeDeleted and Maintaining.
MANUAL = "Manual"
DRAINING = "Draining"
OLD_REVISION = "OldRevision"
LEAVING_NODE = "LeavingNode"
MAX_AGE = "MaxAge"
EMPTY = "Empty"
SURPLUS = "Surplus"
ABORTED = "Aborted"
# A server with one of these cordons stays when it is idle.
KEPT_REASONS = (MANUAL, MAINTAINING)
# A server with one of these is replaced.
RETIRING_REASONS = (OLD_REVISION, LEAVING_NODE, MAX_AGE, EMPTY)
CORDON_REASONS = (*KEPT_REASONS, WAIT_TO_BE_DELETED, DRAINING, *RETIRING_REASONS, SURPLUS, ABORTED)


class Cordon(msgspec.Struct, frozen=True, gc=False):
    """Holds why a server takes no new players, and what was done to keep matchmakers away from it."""

    # Empty if somebody has taken the label off, and the rest has still to be undone.
    reason: str = ""
    since: float | None = None
    # An operator asked for it, so only an operator lifts it.
    by_user: bool = False
    # The keys of the labels that were taken off.
    removed: frozenset[str] = frozenset()
    # It is a pod, and was given the label that claims of pods pass over.
    shut: bool = False

    @property
    def ends_when_idle(self) -> bool:
        """Whether the cordon has the server removed once it is idle. One that follows a mark leaves that to it."""
        if self.by_user:
            return self.reason not in KEPT_REASONS
        return self.reason in RETIRING_REASONS or self.reason == SURPLUS


NO_CORDON = Cordon()


class GameExit(msgspec.Struct, frozen=True, gc=False):
    """Holds the latest exit of the container that runs a pod's game. The kubelet may have restarted it since."""

    # How many exits there have been.
    number: int
    crashed: bool = False
    # Whether it is known to have come after, or before, the pod's claim. If they were close, neither is known.
    after_claim: bool = False
    before_claim: bool = False
    # The same for the last write of a counter or list.
    after_counts: bool = False
    before_counts: bool = False
    container: str = ""
    # In whole seconds, if it is known.
    at: float | None = None
    # The kubelet will not start the game again.
    is_final: bool = False
    # False if it was found only afterwards: by its node, or by a new watch, which finds no match that ended well.
    was_watched: bool = True


class Game(msgspec.Struct, frozen=True, gc=False):
    """Holds what a server's state does not say about its game. `policies.model.match_ends` reads it.

    A GameServer's pod is watched only while a release is judged. A record from a direct read has nothing of that pod.
    """

    exit: GameExit | None = None
    # It runs, but fails its readiness probe.
    is_unready: bool = False
    # It has been unready for too long, in a match.
    has_hung: bool = False
    # We have shut the GameServer down, or somebody has deleted its pod.
    is_removed: bool = False


NO_GAME = Game()


class Child(msgspec.Struct, frozen=True, gc=False):
    """Holds the extra facts that we keep about a server on platforms where we choose the victims."""

    owner_uid: str = ""
    # Its namespace is one of its owners, so it outlives the one in control.
    outlives_owner: bool = False
    deletion_cost: int = 0
    ops_state: str = ""
    open_gates: frozenset[str] = frozenset()
    draining: bool = False
    draining_since: float | None = None
    errored_at: float | None = None
    players: Usage | None = None
    # Annotations that count as unset because they can't be read, in words.
    complaints: tuple[str, ...] = ()
    # Kept only to match against allocationOverflow, which is for Allocated servers, and against inUse.
    labels: Mapping[str, str] = {}
    annotations: Mapping[str, str] = {}
    # For a pod of our set: pods of one shape differ only in their images.
    shape: str = ""


NO_CHILD = Child()


class Standing(msgspec.Struct, frozen=True, gc=False):
    """Holds how another platform's controller would treat a server in a scale-down, and our fence on it."""

    # The controller removes a lower tier first, whatever the costs.
    tier: int = 0
    # Whether, within the tier, a cost that we write would put another server before this one.
    heeds_cost: bool = True
    # It is below the top tier, so the controller would take it before any server that we have given a low cost.
    goes_first: bool = False
    # It has the field that a probe clears. By restoring that, the controller shows that it has seen our fences.
    can_probe: bool = False
    ordinal: int = 0
    # We have marked it as a victim. The record shows the server as it was before that.
    fenced: bool = False
    # Nobody has written over that mark since.
    fence_holds: bool = False
    # The field that a fence overwrites, as its owner wrote it.
    original: str | None = None
    # Why this server keeps the whole workload from shrinking, if it does.
    obstacle: str = ""
    # It runs, but has no address at which players could reach it.
    unreachable: bool = False
    conditions: Mapping[str, str] = {}


NO_STANDING = Standing()


class Server(msgspec.Struct, frozen=True, gc=False):
    """One game server. Its properties go by the server alone; `policies.model` adds what its target knows."""

    name: str
    state: str
    owner: TargetId | None = None
    node: str = ""
    created: float = 0.0
    usage: Mapping[Key, Usage] = {}
    terminating: bool = False
    # Servers made from different versions of the template differ in this.
    revision: str = ""
    # Rises with each change to the server. 0 if it is not known.
    version: int = 0
    child: Child = NO_CHILD
    standing: Standing = NO_STANDING
    cordon: Cordon = NO_CORDON
    # Its labels as they would be without its cordon.
    labels: Mapping[str, str] = {}
    # On a Fleet's server, Maintaining or WaitToBeDeleted.
    mark: str = ""
    # When Agones last allocated it, as written.
    last_allocated: str = ""
    # The counters and lists that it started with, if it says so itself. `Target.start_of` answers for any server.
    start: Mapping[Key, Usage] | None = None
    # Agones's player tracking shows somebody on it.
    has_tracked_players: bool = False
    game: Game = NO_GAME

    @property
    def ops_state(self) -> str:
        """Its ops-state on any platform."""
        return self.child.ops_state or self.mark

    @property
    def is_open(self) -> bool:
        """Whether nothing on the server itself says that it should take no new players.

        A `mark` does not count. No matchmaker heeds one until a cordon has followed it.
        """
        return self.cordon is NO_CORDON and not (self.child.ops_state or self.child.draining)

    @property
    def takes_players(self) -> bool:
        """Whether a new player can be given a free slot of this server."""
        return self.serving and self.is_open and not (self.dying or self.standing.fenced)

    @property
    def is_spare(self) -> bool:
        """Whether it is Ready for a new match."""
        return self.state == READY and self.takes_players

    @property
    def is_kept(self) -> bool:
        """Whether somebody has asked for it to stay, even when it is idle."""
        return self.child.ops_state == MAINTAINING or self.cordon.reason in KEPT_REASONS

    @property
    def dying(self) -> bool:
        return self.terminating or self.state == SHUTDOWN

    @property
    def pinned(self) -> bool:
        """Whether it is or may be in use, so that no scale-down takes it."""
        return self.state in _PINNED_STATES

    @property
    def serving(self) -> bool:
        return self.state in _SERVING_STATES

    @property
    def starting(self) -> bool:
        return self.state in _STARTING_STATES

    @property
    def broken(self) -> bool:
        return self.state in _BROKEN_STATES
