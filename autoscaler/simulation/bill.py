"""Turns runs into a bill: the cost of a month, and what each saves against another."""

from collections.abc import Sequence
from typing import NamedTuple

from autoscaler.simulation.results import BestBuffer, Run, Saving
from autoscaler.simulation.workload import Workload

MONTH_HOURS = 730


class Bill(NamedTuple):
    # How long the runs are.
    hours: float
    server_hour_price: float | None
    node_hour_price: float | None

    @classmethod
    def of(cls, workloads: Sequence[Workload], server_price: float | None, node_price: float | None) -> "Bill":
        return cls(sum(each.end - each.start for each in workloads) / 3600, server_price, node_price)

    def cost(self, run: Run) -> float | None:
        if self.server_hour_price is None and self.node_hour_price is None:
            return None
        return run.server_hours * (self.server_hour_price or 0) + run.node_hours * (self.node_hour_price or 0)

    def _monthly(self, amount: float) -> float:
        return round(amount * MONTH_HOURS / self.hours, 2)

    def saving(self, run: Run, other: Run | None) -> Saving | None:
        if other is None or other is run or other.error or run.error:
            return None
        ours, theirs, nodes = self.cost(run), self.cost(other), self._monthly(other.node_hours - run.node_hours)
        if ours is None or theirs is None:
            return Saving(round(1 - run.node_hours / other.node_hours, 4) if other.node_hours else 0.0, nodes, None)
        return Saving(round(1 - ours / theirs, 4) if theirs else 0.0, nodes, self._monthly(theirs - ours))

    def fill_in(self, run: Run, baseline: Run | None = None, best: BestBuffer | None = None) -> None:
        if run.error is None and (cost := self.cost(run)) is not None:
            run.cost, run.cost_per_month = round(cost, 2), self._monthly(cost)
        run.saving, run.saving_against_best_buffer = (
            self.saving(run, baseline),
            self.saving(run, best.run if best else None),
        )
