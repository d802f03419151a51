"""Chooses the scale-down strategy for a target. This is the one table that goes by its kind."""

from collections.abc import Collection
from typing import Any

from crds.fields.scale_down import ScaleDown
from policies.scale_down.fleet import FleetStrategy
from policies.scale_down.gameserverset import SetStrategy
from policies.scale_down.strategy import ScaleDownStrategy
from policies.scale_down.workload import WorkloadStrategy
from policies.servers import EVERY_KEY, Key
from policies.snapshot import Snapshot
from policies.targets import FleetTarget, SetTarget, Target, Workload

_STRATEGIES: dict[type[Target], type[ScaleDownStrategy[Any]]] = {
    Target: FleetStrategy,
    FleetTarget: FleetStrategy,
    SetTarget: SetStrategy,
    Workload: WorkloadStrategy,
}
_DEFAULTS = ScaleDown()


def strategy_for(
    snapshot: Snapshot, protected: Collection[Key] = EVERY_KEY, settings: ScaleDown = _DEFAULTS
) -> ScaleDownStrategy[Target]:
    return _STRATEGIES[type(snapshot.target)](snapshot, protected, settings)
