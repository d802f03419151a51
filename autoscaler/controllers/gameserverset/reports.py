"""Publishes a set's status, and sends an Event for each change that an operator should hear of."""

from collections.abc import Callable

from autoscaler.controllers.gameserverset.memory import SetMemory
from autoscaler.controllers.gameserverset.status import blocked_status, is_held_by_gate
from autoscaler.kube.resources import ObjectKey
from autoscaler.reporting.conditions import Status, changed_conditions, with_transition_times
from autoscaler.reporting.reporter import Reporter
from autoscaler.state.records import TargetRecord
from crds.conditions import to_timestamp
from policies.model.totals import totals
from policies.snapshot import SetSnapshot, Snapshot

_ALARMING = (
    "NameTakenByFleet",
    "CreationRefused",
    "ServersFailing",
    "InvalidSpec",
    "RevisionNotStored",
    "Stalled",
    "PlatformUnavailable",
    "Refused",
    "OwnerRefused",
    "BadTemplate",
)


class SetReports:
    def __init__(self, reporter: Reporter, clock: Callable[[], float]) -> None:
        self._reporter = reporter
        self._clock = clock

    def publish(self, key: ObjectKey, status: Status) -> None:
        old = self._reporter.status(key)
        self._reporter.set_status(key, with_transition_times(status, old, to_timestamp(self._clock())))
        for each in changed_conditions(status, old):
            if each["reason"] in _ALARMING or (each["type"], each["status"]) == ("Degraded", "True"):
                self._reporter.event(key, each["reason"], each["message"], warning=True)
            elif each["type"] in ("Adopted", "HandedBack"):
                self._reporter.event(key, each["reason"], each["message"])
            elif each["type"] == "Released" and (status["release"]["number"] > 1 or each["reason"] == "Aborted"):
                is_bad = each["reason"] == "Aborted" or is_held_by_gate(status)
                self._reporter.event(key, f"Release{each['reason']}", each["message"], warning=is_bad)

    def publish_counts(self, key: ObjectKey, snapshot: Snapshot) -> None:
        """Brings the counts of servers up to date, in a status that a pass has made."""
        old = self._reporter.status(key)
        if "readyReplicas" in old:
            rest = {field: value for field, value in old.items() if field != "cordoned"}
            self._reporter.set_status(key, rest | totals(snapshot))

    def block(self, key: ObjectKey, record: TargetRecord, reason: str, message: str) -> None:
        """Reports why the set gets no pass."""
        self.publish(key, blocked_status(self._reporter.status(key), record.generation, reason, message))

    def warn_of_annotations(self, key: ObjectKey, snapshot: SetSnapshot, memory: SetMemory) -> None:
        steered = snapshot.members.steered.values()
        complaints = {f"{server.name}: {each}." for server in steered for each in server.child.complaints}
        for complaint in sorted(complaints - memory.complaints):
            self._reporter.event(key, "UnreadableAnnotation", complaint, warning=True)
        memory.complaints = complaints
