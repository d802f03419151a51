"""Made-up reports of simulations, for the tests of their page."""

from datetime import UTC, datetime

from autoscaler.simulation.results import Run, Series, SimulationReport

START = datetime(2026, 3, 2, tzinfo=UTC).timestamp()
YEAR = 365 * 86_400


def run(name, count=10, scale=1, namespace="default", **fields):
    values = [scale * index for index in range(count)]
    series = None if "error" in fields else Series([2 * each for each in values], [each / 2 for each in values], values)
    return Run("fleetscale.dev/v1", "FleetAutoscaler", namespace, name, series=series, **fields)


def report(runs, count=10, span=600, scale=1, **fields):
    times = [START + index * span / count for index in range(count)]
    return SimulationReport(runs, times=times, demand=[scale * index for index in range(count)], **fields)
