"""Offers the autoscalers' states by record, to the controllers that do not hold a state yet."""

from autoscaler.context import Context
from autoscaler.controllers.fleetautoscaler.outcome import Outcome, TargetLookup, find_target, outcome_of
from autoscaler.kube.resources import ObjectKey, Outdated
from autoscaler.state.autoscalers import AutoscalerState, Scaler, spread_of
from autoscaler.state.records import AutoscalerRecord
from crds.fleetautoscaler import TargetId
from policies.decision import Decision
from policies.scaler import events
from policies.snapshot import Snapshot

__all__ = ["Recommender", "spread_of"]


class Recommender:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._states = context.cluster.states

    def _state(self, record: AutoscalerRecord) -> AutoscalerState:
        if state := self._states.get(record.key):
            return state
        raise Outdated

    def scaler(self, record: AutoscalerRecord) -> Scaler:
        return self._state(record).scaler

    def observe(self, key: ObjectKey, event: events.Event) -> None:
        if state := self._states.get(key):
            state.observe(event)

    def events_missed(self, target: TargetId) -> None:
        self._states.events_missed(target)

    def subject(self, record: AutoscalerRecord) -> TargetLookup:
        return find_target(self._context, record)

    def preview(self, record: AutoscalerRecord, snapshot: Snapshot, *, at_least: int = 0) -> Decision:
        return self._state(record).preview(snapshot, at_least=at_least)

    def may_need_scale_up(self, size: int, record: AutoscalerRecord, snapshot: Snapshot) -> bool:
        return self._state(record).may_need_scale_up(size, snapshot)

    def outcome(self, record: AutoscalerRecord, subject: TargetLookup, decision: Decision | None) -> Outcome:
        return outcome_of(self._context, record, subject, decision)
