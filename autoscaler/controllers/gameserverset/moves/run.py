"""Runs the rounds of the adoption or the hand-back that a set's spec calls for."""

from autoscaler.controllers.gameserverset.moves.adoption import AdoptionRound
from autoscaler.controllers.gameserverset.moves.fleet_sets import FleetTaken
from autoscaler.controllers.gameserverset.moves.hand_back import HandBackRound
from autoscaler.controllers.gameserverset.moves.memory import AdoptionMemory, FleetSetsMemory, HandBackMemory
from autoscaler.controllers.gameserverset.moves.round import Round, RoundResult
from autoscaler.kube.conditional import is_refusal
from autoscaler.kube.resources import ClusterError, Outdated
from autoscaler.platforms.permissions import setting_for, with_remedy
from autoscaler.reporting.conditions import condition, find_condition
from crds.conditions import Condition
from crds.gameserverset import GameServerSetSpec

_RETRY_SECONDS = 0.1
_REFUSED_SECONDS = 2.0


class Mover:
    """Carries out one move. A spec that asks for another needs a new Mover."""

    def __init__(self, spec: GameServerSetSpec) -> None:
        self._asked_for = (spec.adopt_from, spec.hand_back_to)
        self._memory = AdoptionMemory() if spec.adopt_from else HandBackMemory()
        self.fleet_sets = FleetSetsMemory()

    def is_for(self, spec: GameServerSetSpec) -> bool:
        return self._asked_for == (spec.adopt_from, spec.hand_back_to)

    async def run_round(self, this: Round) -> RoundResult:
        """A round that fails is tried again. The set goes on serving meanwhile, as the last round left it."""
        direction: AdoptionRound | HandBackRound
        if isinstance(self._memory, AdoptionMemory):
            direction = AdoptionRound(this, self._memory)
        else:
            direction = HandBackRound(this, self._memory)
        try:
            return await direction.run()
        except (ClusterError, Outdated, FleetTaken) as error:
            again = _RETRY_SECONDS if isinstance(error, Outdated) else _REFUSED_SECONDS
            return direction.under_way(_after_failure(direction, this, error), again)


def _after_failure(direction: AdoptionRound | HandBackRound, this: Round, error: Exception) -> Condition:
    kind = direction.CONDITION
    if isinstance(error, FleetTaken) or is_refusal(error):
        return condition(kind, False, "Refused", with_remedy(str(error), setting_for(this.target.id, this.target)))
    last = find_condition(this.status, kind)
    # A sync takes WaitingForAutoscaler for leave to prune the Fleet, so that stands only while it is known to hold.
    if last.get("status") == "False" and last["reason"] != "WaitingForAutoscaler":
        return condition(kind, False, last["reason"], last.get("message", ""))
    return condition(kind, False, direction.FIRST_REASON, "A request failed, and is being tried again.")
