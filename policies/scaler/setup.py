"""Works out, once for each spec, what a Scaler would otherwise work out at every step."""

from crds.fleetautoscaler import FleetAutoscaler
from policies.rules.evaluation import adaptive_in, callouts_in, schedules_in
from policies.scaler.recommendation import known_keys
from policies.scaler.results import ScalerStatus
from policies.scaler.reuse import KeptAnswers
from policies.scaler.shortcut import Shortcut
from policies.scaler.stages import stages_for


class Setup:
    def __init__(self, autoscaler: FleetAutoscaler, status: ScalerStatus) -> None:
        spec = autoscaler.spec
        self.autoscaler = autoscaler
        self.stages = stages_for(autoscaler)
        self.shortcut = Shortcut(autoscaler, self.stages, status)
        self.kept = KeptAnswers(autoscaler, self.stages)
        self.learns = bool(adaptive_in(spec.policy))
        # The shortest maxWait, and the share of requests that may wait longer.
        adaptive = adaptive_in(spec.policy)
        goals = [(policy.max_wait_seconds, policy.allowed_misses) for policy in adaptive if policy.max_wait_seconds]
        self.wait_goal = min(goals, default=None)
        self.has_schedules = bool(schedules_in(spec.policy))
        self.calls_out = bool(callouts_in(spec.policy))
        self.winds_down = autoscaler.winds_down
        self.keeps_history = bool(spec.behavior or spec.scale_to_zero)
        # The counters and lists by which `retire` tells when a server became empty.
        self.retire_keys = known_keys(autoscaler) if spec.retire else None
        self.follows_servers = self.learns or bool(spec.retire or spec.allocatable)
        # Whether the Scaler has seen the target under this spec.
        self.has_started = False

    @property
    def shrinks_by_history(self) -> bool:
        spec = self.autoscaler.spec
        rules = spec.behavior.scale_down if spec.behavior else None
        has_window = bool(rules and rules.stabilization_window_seconds)
        return has_window or spec.scale_to_zero is not None or self.learns
