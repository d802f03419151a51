"""Defines the draft of a decision, on which the stages work."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from crds.fields.hold import Hold
from crds.fleetautoscaler import FleetAutoscaler
from policies.decision import Need
from policies.pools.members import Claim
from policies.pools.pool import Membership
from policies.scaler.history import SizeHistory
from policies.scaler.recommendation import Recommendation
from policies.servers import Key, Usage
from policies.waiting.outlook import NO_OUTLOOK, Outlook


@dataclass(slots=True)
class Draft:
    """A decision on its way through the stages."""

    autoscaler: FleetAutoscaler
    recommendation: Recommendation
    # The target's replica count.
    current: int
    now: float
    history: SizeHistory | None
    # The hold in force.
    hold: Hold | None
    # Its place in a FleetPool.
    membership: Membership | None = None
    # A scale-down stops here, because the caller has seen the target busier than the snapshot shows.
    at_least: int = 0
    # Who waits and who is expected, by its FleetDemands.
    outlook: Outlook = NO_OUTLOOK
    # A report or a callout says that players are on their way.
    is_wanted: bool = False

    # The stages fill in the rest. One that changes `size` adds a sentence to `reasons`.
    size: int = 0
    reasons: list[str] = field(default_factory=list)
    # The policy's answer within the autoscaler's own limits.
    bounded: int = 0
    # The answer that the windows of `behavior` look back on. None if the policy gave none.
    recommended: int | None = None
    asleep: bool = False
    # How many servers beyond the view's `pinned` it takes to seat those who wait, with no buffer and no maximum.
    waiting: int = 0
    # How many more it takes for those who are expected.
    expected: int = 0
    # The policy's buffers with room for both, if there are any such.
    needs: tuple[Need, ...] = ()
    # The floor that the hold sets, once the maximum has had its say.
    floor: int = 0
    # What it asks of its pool, and why it gets less.
    claim: Claim | None = None
    pool_limit: str = ""

    @property
    def in_use(self) -> bool:
        """Whether the target has a reason to stay awake."""
        return self.recommendation.in_use or self.is_wanted or self.hold is not None

    @property
    def template(self) -> Mapping[Key, Usage]:
        """The counters and lists of a new server."""
        return self.recommendation.strategy.snapshot.target.template

    @property
    def repacks(self) -> bool:
        """Whether its pool wants nodes emptied."""
        return self.membership is not None and self.membership.pool.model.spec.repack
