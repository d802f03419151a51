"""Turns runs into a bill: the cost of a month, and what each saves against another."""

from collections.abc import Sequence
from typing import NamedTuple

from autoscaler.simulation.results import BestBuffer, Run, Saving
from autoscaler.simulation.workload import SimulatedWorkload

MONTH_HOURS = 730


class Bill(NamedTuple):
    # How long the runs are.
    hours: float
    server_hour_price: float | None
    node_hour_price: float | None

    @classmethod
    def of(cls, workloads: Sequence[SimulatedWorkload], server_price: float | None, node_price: float | None) -> "Bill":
        return cls(sum(workload.end - workload.start for workload in workloads) / 3600, server_price, node_price)

    def cost(self, run: Run) -> float | None:
        if self.server_hour_price is None and self.node_hour_price is None:
            return None
        return run.server_hours * (self.server_hour_price or 0) + run.node_hours * (self.node_hour_price or 0)

    def _monthly(self, amount: float) -> float:
        return round(amount * MONTH_HOURS / self.hours, 2)

    def saving(self, run: Run, other: Run | None) -> Saving | None:
        if other is None or other is run or other.error or run.error:
            return None
        node_hours = self._monthly(other.node_hours - run.node_hours)
        ours = self.cost(run)
        theirs = self.cost(other)
        if ours is None or theirs is None:
            return Saving(_share_saved(run.node_hours, other.node_hours), node_hours, None)
        return Saving(_share_saved(ours, theirs), node_hours, self._monthly(theirs - ours))

    def fill_in(self, run: Run, baseline: Run | None = None, best: BestBuffer | None = None) -> None:
        """Gives a run its cost, and what it saves against the baseline and the best buffer."""
        cost = self.cost(run)
        if run.error is None and cost is not None:
            run.cost = round(cost, 2)
            run.cost_per_month = self._monthly(cost)
        run.saving = self.saving(run, baseline)
        run.saving_against_best_buffer = self.saving(run, best.run if best else None)


def _share_saved(ours: float, theirs: float) -> float:
    return round(1 - ours / theirs, 4) if theirs else 0.0
