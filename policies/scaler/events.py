"""What a driver can tell a Scaler. Times are seconds since 1970, by the driver's own clock."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from crds.fleetautoscaler import FleetAutoscaler
from policies.pools.pool import Membership
from policies.rules.replies import Question, Replies
from policies.servers import Key


@dataclass(slots=True)
class SpecChanged:
    """The autoscaler has a new spec, pause, hold or wake request. It is None while its spec is not valid."""

    at: float
    autoscaler: FleetAutoscaler | None
    # False if only annotations changed, so that the callouts' replies still stand.
    new_generation: bool = True


@dataclass(slots=True)
class ServersChanged:
    """A server of the target has changed."""

    at: float


@dataclass(slots=True)
class DemandSeen:
    """What a change to a server tells Adaptive policies. The key None stands for whole servers."""

    at: float
    requests: Mapping[Key | None, int]
    # The keys in which nothing is free from now on.
    exhausted: Collection[Key | None]
    # How long the server took to start, if it has just become Ready.
    startup_seconds: float | None = None
    # Slots that players have freed for others. A negative number is of free slots that ended with their server.
    freed: Mapping[Key | None, int] = field(default_factory=dict)
    # How long it waited for a node, before its start.
    node_wait_seconds: float = 0.0


@dataclass(slots=True)
class PoolChanged:
    """The autoscaler has joined a FleetPool, or with None left it."""

    seat: Membership | None


@dataclass(slots=True)
class Replied:
    """A round of callouts has ended."""

    at: float
    replies: Replies
    question: Question


@dataclass(slots=True)
class EventsMissed:
    """Changes to the servers have come late or not at all, so the recent past is not known."""

    at: float


@dataclass(slots=True)
class UncordonFailed:
    """A Surplus server could not be reopened, so new servers have to bring the room."""

    at: float


class Resumed:
    """The servers can be watched again, after a time in which they could not."""


class StepWanted:
    """Something other than a server has changed that a decision depends on, such as the target."""


class TickWanted:
    """A tick has to be made again, because it failed or another process has led since."""


class ScaleDownFailed:
    """A write failed. The callouts may have changed their minds by the next try."""


Event = (
    SpecChanged
    | ServersChanged
    | DemandSeen
    | PoolChanged
    | Replied
    | EventsMissed
    | UncordonFailed
    | Resumed
    | StepWanted
    | TickWanted
    | ScaleDownFailed
)
