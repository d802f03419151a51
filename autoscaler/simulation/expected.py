"""Takes the requests that the input's FleetDemands expect. They warn an autoscaler, and add nothing to the trace."""

from collections.abc import Iterator, Sequence

from autoscaler.dryrun.demands import counting_for
from autoscaler.dryrun.inputs.inventory import InputError, Inventory
from autoscaler.simulation.workload import SimulatedWorkload
from crds.conditions import to_timestamp
from crds.fleetautoscaler import FleetAutoscaler
from policies.waiting.report import Ramp, report_of


def expected_by(inventory: Inventory, autoscaler: FleetAutoscaler) -> list[Ramp]:
    """Raises InputError if any FleetDemand is not valid, since it can't be told whose that is."""
    problems = [problem for parsed in inventory.demands for problem in parsed.errors]
    if problems:
        raise InputError(*problems)
    return [ramp for spec in counting_for(inventory, autoscaler).values() for ramp in report_of(spec).expected]


def expected_notes(ramps: Sequence[Ramp], workloads: Sequence[SimulatedWorkload]) -> Iterator[str]:
    """Says what became of an autoscaler's expected requests."""
    start = workloads[0].start
    end = workloads[-1].end
    outside = [ramp for ramp in ramps if ramp.at > end or ramp.at + ramp.over < start]
    if len(outside) < len(ramps):
        requests = sum(ramp.requests for ramp in ramps) - sum(ramp.requests for ramp in outside)
        yield f"A FleetDemand tells it to expect {requests:,} requests. They come only if the trace has them."
    if outside:
        yield (
            f"The {sum(ramp.requests for ramp in outside):,} requests that a FleetDemand expects from "
            f"{to_timestamp(min(ramp.at for ramp in outside))} are outside the time that is played, "
            f"{to_timestamp(start)} to {to_timestamp(end)}."
        )


def unused_demand_notes(inventory: Inventory) -> Iterator[str]:
    """Says what a simulation leaves out of the input's FleetDemands."""
    specs = {parsed.identity: parsed.model.spec for parsed in inventory.visible(inventory.demands) if parsed.model}
    if not inventory.live and any(spec.waiting for spec in specs.values()):
        yield "A FleetDemand's waiting is of one moment, so it is not played. With --wait, the run has its own line."
    for (_, _, namespace, name), spec in specs.items():
        if spec.expected and (namespace, spec.autoscaler) not in inventory.our_autoscalers:
            yield (
                f"The FleetDemand {name} is not played: {namespace} has no autoscaler of fleetscale's kind "
                f"called {spec.autoscaler}."
            )
