"""Keeps answers for a driver that meets the same situations over and over.

A simulated week is half a million events, but only a few thousand situations. Its driver passes a `LazySnapshot`, so
that no snapshot is made for a situation that has been seen. Each rule and stage declares whether it allows this.
"""

from collections.abc import Collection, Hashable, Mapping
from typing import NamedTuple, Protocol

from crds.fleetautoscaler import FleetAutoscaler
from policies.demand import Demand
from policies.pools.members import Claim
from policies.rules.evaluation import leaves_of
from policies.scaler.recommendation import Recommendation
from policies.scaler.results import Step
from policies.scaler.stages.stage import Stage
from policies.snapshot import Snapshot

_MAX_KEPT = 200_000


class LazySnapshot(Protocol):
    """Stands for a target whose idle servers are all like its template, and which has no cordons."""

    replicas: int

    def usage(self) -> Hashable:
        """Returns a value that is the same whenever the totals of the servers in use are."""

    def in_use_only(self) -> Snapshot:
        """Returns a new snapshot with those totals, and no idle server."""

    def whole(self) -> Snapshot:
        """Returns a new snapshot with the idle servers too."""


class KeptSize(NamedTuple):
    step: Step
    claim: Claim | None


class KeptAnswers:
    """Serves one spec. The Scaler has it forget whenever replies come, or a schedule or a hold begins or ends."""

    def __init__(self, autoscaler: FleetAutoscaler, stages: Collection[Stage]) -> None:
        leaves = leaves_of(autoscaler.spec.policy)
        self._is_allowed = all(rule.reusable for _, rule in leaves) and all(stage.reusable for stage in stages)
        self._dependencies = [(rule.depends_on, node.policy.block) for node, rule in leaves if rule.depends_on]
        self.recommendations: dict[Hashable, Recommendation] = {}
        # Steps between ticks, by situation and replica count.
        self.steps: dict[tuple[Hashable, int], Step] = {}
        # The same while there are reports, by the outlook too. These serve ticks as well.
        self.sizes: dict[Hashable, KeptSize] = {}

    def situation(self, servers: LazySnapshot, demands: Mapping[str, Demand]) -> Hashable | None:
        """Returns a value that is the same whenever the recommendation is, or None if none can be reused now."""
        if not self._is_allowed:
            return None
        situation = servers.usage()
        if not self._dependencies:
            return situation
        for depends_on, block in self._dependencies:
            value = depends_on(block, demands, servers.replicas)
            if value is None:
                return None
            situation = situation, value
        return situation

    def keep_recommendation(self, situation: Hashable, recommendation: Recommendation) -> None:
        if len(self.recommendations) > _MAX_KEPT:
            self.recommendations.clear()
        self.recommendations[situation] = recommendation

    def keep_step(self, situation: Hashable, replicas: int, step: Step) -> None:
        if len(self.steps) > _MAX_KEPT:
            self.steps.clear()
        self.steps[situation, replicas] = step

    def keep_size(self, key: Hashable, size: KeptSize) -> None:
        if len(self.sizes) > _MAX_KEPT:
            self.sizes.clear()
        self.sizes[key] = size

    def forget(self) -> None:
        self.recommendations.clear()
        self.steps.clear()
        self.sizes.clear()
