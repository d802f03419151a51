"""What a driver can tell a Scaler. Times are seconds since 1970, by the driver's own clock."""

from dataclasses import dataclass

from crds.fleetautoscaler import FleetAutoscaler
from policies.census import Members
from policies.demand.learning import DemandSeen as DemandSeen
from policies.pools.pool import Membership
from policies.rules.replies import Question, Replies
from policies.servers import Server
from policies.targets import Target
from policies.waiting.report import Report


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
class ServerUpdated:
    """Tells how one server has changed or gone, for Adaptive, `retire` and `allocatable`.

    A driver that keeps no record of each server sends `DemandSeen` instead.
    """

    at: float
    old: Server
    new: Server | None
    # The target's servers after the change.
    members: Members
    # None if it can't be read.
    target: Target | None
    # The change happened while the watch was broken.
    late: bool = False


@dataclass(slots=True)
class DemandReported:
    """A FleetDemand for this autoscaler is new or has changed, or with None has gone. `name` is the object's."""

    at: float
    name: str
    report: Report | None
    # It was found in a list, or kept from before this Scaler began. So it may have been written long before `at`.
    late: bool = False


@dataclass(slots=True)
class PoolChanged:
    """The autoscaler has joined a FleetPool, or with None left it."""

    membership: Membership | None


@dataclass(slots=True)
class TookOver:
    """This process now acts for the autoscaler. As a standby it may have missed the size before a window opened."""

    # As it is stored.
    status: object


@dataclass(slots=True)
class TimePassed:
    """The time of a tick has come while the driver can't step, so the tick stays due and the next is planned."""

    at: float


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
    | ServerUpdated
    | DemandSeen
    | DemandReported
    | PoolChanged
    | TookOver
    | TimePassed
    | Replied
    | EventsMissed
    | UncordonFailed
    | Resumed
    | StepWanted
    | TickWanted
    | ScaleDownFailed
)
