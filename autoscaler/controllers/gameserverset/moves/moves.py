"""Runs the round of adoption or of handing back that a set's spec calls for."""

from autoscaler.controllers.gameserverset.moves.adoption import Adoption
from autoscaler.controllers.gameserverset.moves.hand_back import HandBack
from autoscaler.controllers.gameserverset.moves.move import Move
from autoscaler.controllers.gameserverset.moves.round import Round
from autoscaler.kube.resources import ApiError, ClusterError, Outdated
from autoscaler.platforms.permissions import setting_for, with_remedy
from autoscaler.platforms.refusal import Refused
from autoscaler.reporting.conditions import condition, find_condition
from crds.conditions import Condition

_RETRY_SECONDS = 0.1
_REFUSED_SECONDS = 2.0


async def run_round(this: Round) -> Move:
    """A round that fails is tried again. The set goes on serving meanwhile, as the last round left it."""
    kind = "Adopted" if this.target.spec.adopt_from else "HandedBack"
    if find_condition(this.status, kind).get("status") != "False":  # What is there is left from another move.
        this.status = {key: value for key, value in this.status.items() if key != "spareWhileMoving"}
    direction = Adoption(this) if this.target.spec.adopt_from else HandBack(this)
    try:
        return await direction.run()
    except (ClusterError, Outdated, Refused) as error:
        again = _RETRY_SECONDS if isinstance(error, Outdated) else _REFUSED_SECONDS
        return direction.under_way(_after_failure(kind, this, error), again)


def _after_failure(kind: str, this: Round, error: Exception) -> Condition:
    if isinstance(error, Refused) or (isinstance(error, ApiError) and error.status in (400, 403, 422)):
        return condition(kind, False, "Refused", with_remedy(str(error), setting_for(this.target.id, this.target)))
    last = find_condition(this.status, kind)
    # A sync takes WaitingForAutoscaler for leave to prune the Fleet, so that stands only while it is known to hold.
    if last.get("status") == "False" and last["reason"] != "WaitingForAutoscaler":
        return condition(kind, False, last["reason"], last.get("message", ""))
    reason = "Adopting" if kind == "Adopted" else "WaitingForFleet"
    return condition(kind, False, reason, "A request failed, and is being tried again.")
