"""STAND-INS for the kubelet and for the controllers of Kruise, OpenKruiseGame and Carrier.

Each follows its original's rules for choosing victims, and none knows about fleetscale's marks or uses its decisions.
All are late and rate-limited: see `autoscaler.sandbox.stand_in`.
"""

from autoscaler.sandbox.stand_in import Pace, name_of
from tests.support.stand_ins.carrier_stand_in import CarrierController, CarrierGame, SquadController
from tests.support.stand_ins.kruise_game_stand_in import KruiseGameController, KruiseGameServers
from tests.support.stand_ins.kruise_stand_in import CloneSetController, StatefulSetController
from tests.support.stand_ins.kubelet_stand_in import Kubelet

__all__ = [
    "CarrierController",
    "CarrierGame",
    "CloneSetController",
    "KruiseGameController",
    "KruiseGameServers",
    "Kubelet",
    "Pace",
    "SquadController",
    "StatefulSetController",
    "name_of",
]
