"""Publishes a set's status, and sends an Event for each change that an operator should hear of."""

from autoscaler.context import Context
from autoscaler.controllers.gameserverset.lookup import key_of
from autoscaler.controllers.gameserverset.memory import SetMemory
from autoscaler.controllers.gameserverset.moves.round import RoundResult
from autoscaler.controllers.gameserverset.status import blocked_status, is_held_by_gate, set_status
from autoscaler.kube.resources import ObjectKey
from autoscaler.platforms.permissions import setting_for, with_remedy
from autoscaler.reporting.conditions import Status, changed_conditions, with_transition_times
from autoscaler.reporting.permissions import missing_permission
from autoscaler.state.records import TargetRecord
from crds.conditions import to_timestamp
from crds.fields.abort_on import Outcomes
from crds.fleetautoscaler import TargetId
from policies.model.totals import totals
from policies.model.troubles import trouble_in
from policies.snapshot import SetSnapshot


class SetReports:
    def __init__(self, context: Context) -> None:
        self._cluster = context.cluster
        self._clock = context.clock
        self._ownership = context.sets.ownership
        self._reporter = context.sets.reporter

    def report_pass(
        self,
        record: TargetRecord,
        snapshot: SetSnapshot,
        memory: SetMemory,
        outcomes: Outcomes | None,
        move: RoundResult | None,
    ) -> None:
        """Reports how the set stands. `snapshot` has the release that the pass has come to."""
        key = key_of(record.id)
        failing = memory.backoffs.failing()
        status = set_status(snapshot, record.generation, failing, outcomes, move, memory.protection.refusal)
        status["conditions"] += missing_permission(self._cluster, snapshot.target)
        self._publish(key, status)
        self._warn_of_annotations(key, snapshot, memory)

    def report_blocked(self, record: TargetRecord, reason: str, message: str) -> None:
        """Reports why the set gets no pass."""
        key = key_of(record.id)
        self._publish(key, blocked_status(self._reporter.status(key), record.generation, reason, message))

    def report_refusal(self, record: TargetRecord, reason: str, refusal: str) -> None:
        """Does the same for a refusal by the API server, with the chart's setting that would mend it."""
        self.report_blocked(record, reason, with_remedy(refusal, setting_for(record.id, record.target)))

    def publish_counts(self, key: ObjectKey) -> None:
        """Keeps status from claiming spare servers that have gone, while a pass waits or is put off."""
        record = self._cluster.target(TargetId.our_set(*key))
        if not (record and record.target and self._ownership.acts_on(key) and self._cluster.fresh_for(record.id)):
            return
        old = self._reporter.status(key)
        if "readyReplicas" in old:  # A pass has made it.
            rest = {field: value for field, value in old.items() if field != "cordoned"}
            self._reporter.set_status(key, rest | totals(self._cluster.snapshot(record.target)))

    def _publish(self, key: ObjectKey, status: Status) -> None:
        old = self._reporter.status(key)
        self._reporter.set_status(key, with_transition_times(status, old, to_timestamp(self._clock.now())))
        for changed in changed_conditions(status, old):
            self._announce(key, changed, status)

    def _announce(self, key: ObjectKey, changed: Status, status: Status) -> None:
        """Sends the Event for a condition that has changed, if there is one for it."""
        reason = changed["reason"]
        warns = trouble_in("GameServerSet", changed).warns
        if changed["type"] == "Released" and reason != "Stalled":  # The Event of a stall has no prefix.
            if warns or status["release"]["number"] > 1:
                warning = warns or is_held_by_gate(status)
                self._reporter.event(key, f"Release{reason}", changed["message"], warning=warning)
        elif warns or changed["type"] in ("Adopted", "HandedBack"):
            self._reporter.event(key, reason, changed["message"], warning=warns)

    def _warn_of_annotations(self, key: ObjectKey, snapshot: SetSnapshot, memory: SetMemory) -> None:
        complaints = set()
        for server in snapshot.members.steered.values():
            for complaint in server.child.complaints:
                complaints.add(f"{server.name}: {complaint}.")
        for complaint in sorted(complaints - memory.complaints):
            self._reporter.event(key, "UnreadableAnnotation", complaint, warning=True)
        memory.complaints = complaints
