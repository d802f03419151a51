"""Adds up an autoscaler's reports."""

from policies.waiting.report import Report


class Ledger:
    def __init__(self) -> None:
        self.reports: dict[str, Report] = {}

    def report(self, name: str, report: Report | None) -> None:
        if report is None:
            self.reports.pop(name, None)
        else:
            self.reports[name] = report
