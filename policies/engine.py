"""Makes one decision for a program that has no cluster, and keeps its own history if it wants any.

The controller, the dry run and the simulator use `policies.scaler.scaler.Scaler`, which takes the same steps and
remembers what it has seen.
"""

from collections.abc import Mapping

from crds.fields.wind_down import stored_wind_down
from crds.fleetautoscaler import FleetAutoscaler
from policies.decision import Decision
from policies.demand import Demand
from policies.rules.replies import Replies
from policies.scaler.draft import Draft
from policies.scaler.history import SizeHistory
from policies.scaler.recommendation import recommend
from policies.scaler.results import to_decision
from policies.scaler.stages import run_stages, stages_for
from policies.snapshot import Snapshot


def decide(
    autoscaler: FleetAutoscaler,
    snapshot: Snapshot,
    now: float,
    replies: Replies | None = None,
    history: SizeHistory | None = None,
    demands: Mapping[str, Demand] | None = None,
    *,
    at_least: int = 0,
) -> Decision:
    """Returns the size that a tick would give the target, why, and which servers that removes.

    `demands` is what Adaptive policies have learned. A scale-down stops at `at_least`, which is for a caller that has
    seen the target busier than this snapshot shows.
    """
    recommendation = recommend(autoscaler, snapshot, now, replies or {}, demands or {})
    draft = Draft(autoscaler, recommendation, snapshot.target.replicas, now, history, autoscaler.hold_at(now))
    draft.at_least = at_least
    run_stages(draft, stages_for(autoscaler), stored_wind_down(autoscaler.status))
    return to_decision(draft)
