"""Defines what a stage declares about itself."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from crds.fields.hold import Hold
from crds.fleetautoscaler import FleetAutoscaler
from policies.decision import Answer
from policies.model.capacity_view import CapacityView
from policies.pools.pool import Membership
from policies.rules.rule import PolicyInputs
from policies.scaler.draft import Draft
from policies.snapshot import Snapshot
from policies.waiting.outlook import Outlook


class Glance(NamedTuple):
    """Holds what is known about a target without looking at its servers one by one."""

    autoscaler: FleetAutoscaler
    # The running totals. Its `order` is empty.
    view: CapacityView
    now: float
    hold: Hold | None
    membership: Membership | None
    outlook: Outlook
    # Only its totals may be read.
    snapshot: Snapshot
    # What the policy was asked with that view, and what it answered.
    inputs: PolicyInputs
    answer: Answer | None


Ceiling = Callable[[int, Glance], int | None]


def no_growth(size: int, glance: Glance) -> int:
    """The `ceiling` of a stage that never asks for more than it is given, or than the target has."""
    return size


def _always(autoscaler: FleetAutoscaler) -> bool:
    return True


@dataclass(frozen=True)
class Stage:
    """Describes one stage. Only `apply` is required: the defaults of the rest are safe, but slow."""

    apply: Callable[[Draft], None]
    is_needed: Callable[[FleetAutoscaler], bool] = _always
    # Whether it also runs when the policy has no answer and only a hold sets the size.
    runs_without_answer: bool = False
    # It always runs, and may give the draft an answer where the policy has none. Such a stage comes first.
    may_answer: bool = False
    # Returns the most that it could make of a draft of this size or less, or None if only a whole step can tell. A
    # player who leaves must not raise that. Without a ceiling, every change to a server costs a whole step.
    ceiling: Ceiling | None = None
    # Its ceiling matters only under a hold, in a pool, or while anybody may wait or is expected.
    is_occasional: bool = False
    # A simulation can reuse its result: idle servers play no part, and the time only through `history` or `hold`.
    reusable: bool = False
