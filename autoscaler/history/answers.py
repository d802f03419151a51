"""Defines the JSON that the history routes answer with. Times are seconds since 1970, unless they are strings.

Notes and texts are for people. Whatever a program acts on has a code, which is left out where it does not apply.
"""

from typing import Any

import msgspec
from msgspec import UNSET, UnsetType

from autoscaler.history.entries import ServerEvent
from autoscaler.history.releases.view import ReleaseNow

ROOT = "/history/v1/autoscalers"
MAX_SECONDS = 15 * 86_400
MAX_POINTS = 720
MAX_SHORTAGES = 500
MAX_DECISIONS = 200
MAX_MARKS = 200
# A page of demand ends with the block that takes it past this many events or samples.
PAGE_EVENTS = 100_000
NOT_OURS = "This controller no longer acts on the autoscaler, so its record has ended."

# The problems of an answer. The controller no longer acts on the autoscaler.
ENDED = "Ended"
# The answer is empty because the record can't be read, and not because nothing happened.
UNREADABLE = "Unreadable"
# No controller was reached, so the reader has made the answer from the autoscaler's status.
FROM_STATUS = "FromStatus"
# The reason of the mark before which the record is of another target.
RETARGETED = "Retargeted"
# The reason of the mark of a release that was aborted, stalled, found unhealthy or rolled back.
RELEASE_FAILED = "ReleaseFailed"
# The reason of a 404 from a controller that serves the routes.
UNKNOWN_AUTOSCALER = "UnknownAutoscaler"


class _Struct(msgspec.Struct, rename="camel"):
    pass


class Withheld(_Struct):
    """Names a condition whose message the record leaves out, since it may quote a template or an address."""

    # The object that has it, in the autoscaler's namespace.
    kind: str
    name: str
    condition: str
    reason: str


class Trouble(_Struct):
    # 2 while players are turned away or nothing can be scaled, and otherwise 1.
    severity: int
    reason: str
    message: str = ""
    # The codes behind the reason, such as the causes of its shortages.
    causes: list[str] = []
    # Where the real message is, for a reader who may get that object.
    withheld: Withheld | UnsetType = UNSET


class AutoscalerNow(_Struct):
    """Describes an autoscaler at present. A figure is None where it is not known."""

    namespace: str
    name: str
    target: str = ""
    mode: str = ""
    policy: str = ""
    current_replicas: int | None = None
    desired_replicas: int | None = None
    in_use: int | None = None
    # What a request could get now, in `unit`: "servers", or the name of the counter or list whose slots they are.
    spare: int | None = None
    unit: str = "servers"
    starting: int | None = None
    cordoned: int | None = None
    # Minimum or Maximum while one binds.
    limit: str | None = None
    # The most that its spec allows at any time of day: in servers, and in slots if every policy counts those.
    max_replicas: int | None = None
    max_capacity: int | None = None
    release: ReleaseNow | None = None
    # As in status.
    hold: dict[str, Any] | None = None
    last_shortage: dict[str, Any] | None = None
    # Of those that go on or ended in the last hour: the worst, and how many there are.
    worst_shortage: dict[str, Any] | None = None
    shortages_last_hour: int = 0
    # Those of the present decision.
    reasons: list[str] = []
    # The worst first.
    troubles: list[Trouble] = []
    # The figures come from a controller that sees the servers now, and not from status.
    live: bool = False
    # When a controller last worked out its status.
    observed_at: float | None = None
    # How many of its nodes are leaving, and the names of the first few.
    leaving_nodes: int = 0
    leaving_node_names: list[str] = []
    # Its FleetPool, in sentences.
    pool: str = ""
    # Where demand is reported: how many wait now, for how long the first has, and the figures of `status.waits`.
    waiting: int | None = None
    waiting_seconds: int | None = None
    waits: dict[str, Any] | None = None


class Overview(_Struct):
    now: float
    # Trouble first.
    autoscalers: list[AutoscalerNow]
    # What is missing or wrong with the record, in sentences.
    notes: list[str] = []


class Holder(_Struct):
    """Describes a server that keeps a leaving node from being emptied."""

    name: str
    state: str
    # What is on it, by the name of each counter or list that stands above its start.
    players: dict[str, int] = {}
    takes_players: bool = False
    # It stays even when it is idle, because somebody has asked for that.
    is_kept: bool = False
    cordon_reason: str = ""
    cordoned_at: float | None = None
    # When `retire.deadline` removes it, with its players.
    deadline: float | None = None


class Departure(_Struct):
    """Says why a node is leaving, and what holds it."""

    # The rest of a sentence about the node, such as "is being drained", and the taints or labels which say so.
    why: str
    signs: list[str] = []
    # The totals of all that hold it, of which `holders` may list only the fullest.
    holding: int = 0
    players: dict[str, int] = {}
    taking_players: int = 0
    holders: list[Holder] = []
    # How many servers of other targets are Allocated, Reserved or kept on it.
    held_by_others: int = 0


class NodeNow(_Struct):
    # Empty for the servers that have no node.
    name: str
    leaving: bool
    # How many servers are in each state. A cordoned one counts under "Cordoned" alone.
    states: dict[str, int]
    departure: Departure | None = None


class Detail(_Struct):
    now: float
    autoscaler: AutoscalerNow
    # Those that are leaving first, and then the fullest.
    nodes: list[NodeNow] = []
    notes: list[str] = []
    problem: str | UnsetType = UNSET


class Gap(_Struct):
    start: str
    end: str


class DecisionThen(_Struct):
    time: str
    current_replicas: int
    desired_replicas: int
    applied: bool
    reason: str


class MarkThen(_Struct):
    time: str
    # Release, Hold, Spec or Fault.
    kind: str
    text: str
    reason: str | UnsetType = UNSET


class History(_Struct):
    """Holds what happened in a range of time, each list oldest first. Where there is too much, the latest is kept."""

    # Each is a `crds.fields.shortage.Shortage`. One that the range cuts has `inRange`, the Figures of its part inside.
    shortages: list[dict[str, Any]] = []
    decisions: list[DecisionThen] = []
    marks: list[MarkThen] = []
    unobserved: list[Gap] = []
    notes: list[str] = []
    problem: str | UnsetType = UNSET
    # A `crds.fields.waits.WaitFigures` of the whole range, if any request in it was counted.
    waits: dict[str, Any] | UnsetType = UNSET
    # There was no shortage, and yet at times nothing was free: by plan, or since it was asleep or new.
    had_no_room: bool | UnsetType = UNSET
    # There was no shortage, but the record does not show that there was always room.
    is_partial: bool | UnsetType = UNSET
    # If there were too many shortages to list: the Figures of the others, and under `shortages` their number.
    omitted: dict[str, Any] | UnsetType = UNSET
    # The mark of a release that had failed before the range, and still stood at its start.
    failed_before: MarkThen | UnsetType = UNSET


class Timeline(_Struct):
    """Holds a value for each interval of `step` seconds from `start` on: a mean, or None if it was not observed."""

    start: float
    step: float
    unit: str = "servers"
    # In servers.
    size: list[float | None] = []
    in_use: list[float | None] = []
    starting: list[float | None] = []
    cordoned: list[float | None] = []
    replicas: list[float | None] = []
    # In `unit`. The last is the interval's lowest value, not its mean.
    demand: list[float | None] = []
    spare: list[float | None] = []
    least_spare: list[float | None] = []
    # Totals of the interval.
    requests: list[float | None] = []
    estimated_misses: list[float | None] = []
    notes: list[str] = []
    problem: str | UnsetType = UNSET
    # If demand was reported in the range: each interval's longest line, in `unit`, and its longest wait.
    most_waiting: list[float | None] | UnsetType = UNSET
    longest_wait_seconds: list[float | None] | UnsetType = UNSET
    # The requests of each interval that found no room. These and the misses add up to the shortages' Figures.
    affected: list[float | None] = []


class Observed(_Struct):
    """Holds a time in which every request was seen, and the totals over it.

    The events from the millisecond of its start on are its own, and none of them is counted in `demand`.
    """

    start: float
    end: float
    slots: int
    key: str
    # The matches or players that were being served at its start, and the servers that there were.
    demand: int
    size: int
    in_use: int
    ready: int
    server_seconds: float
    ready_seconds: float
    node_seconds: float
    demand_seconds: float
    # The most servers that its nodes held on average, or 0 if none had a node.
    servers_per_node: int = 0


class DemandPage(_Struct):
    """Holds the requests and start-ups of a range, up to `next`. A span that goes on there is cut in two."""

    observed: list[Observed] = []
    events: list[ServerEvent] = msgspec.field(default_factory=list, name="happenings")
    # Those that overlap the page, as in a History, with none left out.
    shortages: list[dict[str, Any]] = []
    # The `start` to ask for next, or None if this is the last page.
    next: float | None = None
    notes: list[str] = []
    problem: str | UnsetType = UNSET


# The answers about one autoscaler.
RecordAnswer = Detail | History | Timeline | DemandPage
