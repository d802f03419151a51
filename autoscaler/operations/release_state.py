"""Defines how a release stands for `release status`, in terms that fit a set and a Fleet alike."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, NamedTuple

from autoscaler.history.releases.view import ReleaseNow
from crds.fields.abort_on import Outcomes
from crds.fleetautoscaler import TargetId
from policies.wording import lasted

UNSEEN_MESSAGE = "The controller has yet to see it."
CHECK_CONTROLLER = "Check that `fleetscale run` is running, and that its watchNamespace and selector take this in."


class Stage(Enum):
    # Status is about an earlier template, or comes from before an operator's request.
    UNSEEN = auto()
    MOVING = auto()
    PAUSED = auto()
    # It is aborted, stalled, unhealthy or rolled back.
    FAILED = auto()
    # A first template counts as released at once, but none of its servers has been Ready.
    UNTRIED = auto()
    # Nothing starts a server of it, as in a Fleet that has scaled to zero.
    ASLEEP = auto()
    # Every idle server is new, and only matches are missing.
    UNPROVEN = auto()
    RELEASED = auto()


class RevisionRow(NamedTuple):
    number: int
    hash: str
    role: str


@dataclass(frozen=True, kw_only=True)
class ReleaseState:
    target: TargetId
    # That of the template which the target has now.
    revision: str
    stage: Stage
    view: ReleaseNow
    # The fields of `status.release`, and the counts of servers, as `-o json` has them.
    fields: dict[str, Any]
    servers: str
    in_use: int
    # None unless status has the matches of this release.
    outcomes: Outcomes | None
    # When a controller last worked out the status, and at what age that is too long ago.
    observed_at: float | None
    stale_seconds: float
    # Its window has yet to pass.
    is_watched: bool
    # How long a first Ready server may take, and the trial's length if the spec sets one.
    deadline_seconds: float
    trial_seconds: float = 0.0
    batch: int = 1
    # These may quote a template or an address, which the view may not.
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    revisions: list[RevisionRow] = field(default_factory=list)


def stale_warning(seconds: float) -> str:
    return f"No controller has renewed the status for {lasted(seconds)}, so none may be working. {CHECK_CONTROLLER}"
