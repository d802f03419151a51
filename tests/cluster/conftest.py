"""Tests on real nodes: `make test-cluster`. Anywhere else, none of them is collected unless it is named."""

import os

if "FLEETSCALE_CLUSTER_BASE" in os.environ:
    from tests.cluster.support.fixtures import *  # noqa: F403

    collect_ignore = ["harness"]
else:
    collect_ignore_glob = ["*"]


def pytest_terminal_summary(terminalreporter):
    reports = [report for found in terminalreporter.stats.values() for report in found]
    ledgers = [
        value for report in reports for name, value in getattr(report, "user_properties", ()) if name == "matches"
    ]
    if ledgers:
        played, lost, unexcused = map(sum, zip(*ledgers, strict=True))
        terminalreporter.write_line(
            f"Bots played {played} matches. They lost {lost}, of which {unexcused} had no excuse."
        )
