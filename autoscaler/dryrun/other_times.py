"""Notes that `what-if --at` moves only the clock."""

import shlex

from autoscaler.dryrun.reports import WhatIfReport
from crds.base import API_VERSION
from crds.conditions import to_timestamp


def note_other_time(report: WhatIfReport, at: float, now: float, *, live: bool) -> None:
    """Adds the note to each autoscaler's row, and to the rows of the sets that have none."""
    time = to_timestamp(at)
    source = "today's servers and settings" if live else "the servers and settings in the input"
    note = f"Only the clock is set to {time}: this uses {source}, not those of that time."
    for row in report.decisions:
        command = shlex.join(["fleetscale", "why", row.name, "--at", time, "-n", row.namespace])
        has_record = at < now and row.api_version == API_VERSION
        row.warnings.append(f"{note} For what happened, run `{command}`." if has_record else note)
    noted = {(row.namespace, row.target) for row in report.decisions}
    for set_row in report.sets:
        if (set_row.namespace, f"{set_row.kind}/{set_row.name}") not in noted:
            set_row.warnings.append(note)
