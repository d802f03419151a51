"""The FleetAutoscaler controller: it grows a target on the event, and shrinks it on the tick."""

import asyncio
import time
from dataclasses import replace

from autoscaler.controllers.autoscaler_status import Outcome, status_of
from autoscaler.controllers.conditions import changed_conditions, timestamp, with_transition_times
from autoscaler.controllers.deciders import Deciders
from autoscaler.controllers.hand_offs import HandOffs
from autoscaler.controllers.recheck import read_again
from autoscaler.controllers.records import AutoscalerRecord, TargetRecord
from autoscaler.controllers.replicas import Replicas
from autoscaler.controllers.reporter import Reporter
from autoscaler.controllers.ticks import Ticks
from autoscaler.controllers.view import ClusterView
from autoscaler.kube.client import Client
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import AUTOSCALERS, ApiError, ObjectKey, Outdated
from autoscaler.platforms.registry import platform_of, unsupported
from crds.fleetautoscaler import DEFAULT_SYNC_SECONDS, TargetId
from policies.conflicts import conflict_for
from policies.decision import Decision
from policies.evaluation import callouts_in, next_change
from policies.snapshot import is_workload
from policies.wording import listed
from policies.workloads.use import refusal

# The conditions that are worth a Warning Event, with the status at which they are.
_ALARMING = {("AbleToScale", "False"), ("AtMaximum", "True"), ("Conflict", "True"), ("Degraded", "True")}


class AutoscalerController:
    def __init__(self, client: Client, view: ClusterView, deciders: Deciders, namespace: str | None = None) -> None:
        self._client = client
        self._view = view
        self._deciders = deciders
        # Those whose callouts have answered, so that their tick can go ahead.
        self._answered: set[ObjectKey] = set()
        self._queue = WorkQueue(self._reconcile)
        self._ticks = Ticks(self._queue.add)
        self._replicas = Replicas(client, view)
        self._hand_offs = HandOffs(client, view, self._replicas, namespace)
        self._reporter = Reporter(client, AUTOSCALERS, "FleetAutoscaler")
        view.on_autoscaler.append(self._autoscaler_changed)
        view.on_stirred.append(self._wake_autoscalers_of)
        view.on_fresh.append(self._wake_all)

    async def run(self) -> None:
        with self._ticks.running():
            self._hand_offs.look_for_leftovers()
            await asyncio.gather(self._queue.run(), self._reporter.run(), self._hand_offs.run())

    def _wake_all(self) -> None:
        for key in self._view.autoscalers.records:
            self._queue.add(key)

    def _wake_autoscalers_of(self, target: TargetId) -> None:
        for key in self._view.autoscalers_of(target):
            self._queue.add(key)

    def _autoscaler_changed(self, old: AutoscalerRecord | None, new: AutoscalerRecord | None) -> None:
        if old:
            self._answered.discard(old.key)
        if old and not new:
            self._ticks.stop(old.key)
            self._reporter.forget(old.key)
        if not new:
            return
        if old is None or old.uid != new.uid:
            self._reporter.track(new.key, new.uid, new.status)
        if new.target and (old is None or old.claim is None or old.paused or old.target != new.target):
            # Until now the count was somebody else's to set.
            self._replicas.forget_other_writer(new.target)
        self._ticks.restart(new.key, new.model.sync_seconds if new.model else DEFAULT_SYNC_SECONDS)

    async def _reconcile(self, key: ObjectKey) -> float | None:
        record = self._view.autoscalers.records.get(key)
        if record is None or record.deleting or not self._view.fresh_for(record.target):
            return None
        with self._ticks.take(key) as due:
            outcome, target = self._assess(record)
            if due and record.model and (edge := next_change(record.model.spec.policy, time.time())):
                self._ticks.also_at(key, edge)
            tick = self._tick_may_go_ahead(record, outcome, target, due=due)
            decision = outcome.decision
            if decision and decision.unanswered and decision.desired <= decision.current:
                return None  # The first replies are on their way, and there is nothing to say until then.
            if target and decision and record.claim and outcome.blocker is None:
                if (wait := await self._act(record, target, outcome, tick=tick)) is not None:
                    self._ticks.keep_due(key)
                    return wait
            else:
                # Nothing to write. Advice follows the timing that Apply would have.
                advised = self._reporter.status(key).get("desiredReplicas", 0)
                self._report(record, outcome, always=tick or bool(decision and decision.desired > advised))
            if tick:
                self._answered.discard(key)
        return None

    def _tick_may_go_ahead(
        self, record: AutoscalerRecord, outcome: Outcome, target: TargetRecord | None, *, due: bool
    ) -> bool:
        """A tick with callouts starts them, and comes again when they have answered. Growth does not wait."""
        if not (record.model and target and outcome.decision and callouts_in(record.model.spec.policy)):
            return due
        if not outcome.decision.unanswered and (record.key in self._answered or not due):
            return due

        def answered() -> None:
            self._answered.add(record.key)
            self._ticks.make_due(record.key)
            self._view.stir({record.target})  # A set creates only what the answer allows.

        self._deciders.ask(record, target, answered)
        return False

    async def _act(
        self, record: AutoscalerRecord, target: TargetRecord, outcome: Outcome, *, tick: bool
    ) -> float | None:
        """Returns None, or the seconds after which a hand-off can go on. Its tick is not over until then."""
        decision = outcome.decision
        assert decision is not None
        try:
            if decision.desired < decision.current and tick:
                if wait := self._hand_offs.settling(target.id):
                    return wait
                decision, done = await self._shrink(record, target, decision)
                if not done:
                    return self._hand_offs.settling(target.id)
            elif decision.desired > decision.current:
                await self._replicas.write(target, decision.desired)
        except ApiError as error:
            self._report(record, replace(outcome, blocker=("ScaleFailed", str(error))), always=True)
            raise
        self._hand_offs.give_up(target.id)
        scaled = decision.desired > decision.current or (decision.desired < decision.current and tick)
        self._report(record, replace(outcome, decision=decision), always=tick or scaled, scaled=scaled)
        return None

    def _assess(self, record: AutoscalerRecord) -> tuple[Outcome, TargetRecord | None]:
        """Decide from the caches."""
        if record.model is None or record.target is None:
            return Outcome(blocker=("InvalidSpec", record.error)), None
        if why := unsupported(record.target):
            return Outcome(blocker=("UnsupportedTarget", why)), None
        if why := self._view.unavailable(record.target):
            return Outcome(blocker=("PlatformUnavailable", why)), None
        target = self._replicas.target(record.target)
        if target is None:
            return Outcome(blocker=("TargetNotFound", f"{record.target} does not exist.")), None
        if target.target is None:
            return Outcome(blocker=("TargetUnreadable", f"{record.target}: {target.error}")), None
        snapshot = self._view.snapshot(target.target)
        decision = self._deciders.decide(record, snapshot, remember=True)
        conflict = record.claim and conflict_for(record.claim, self._view.claims_on(record.target))
        blocker = None
        if target.target.deleting:
            blocker = "TargetDeleting", f"{record.target} is being deleted."
        elif decision.error:
            blocker = refusal(record.model.spec, target.target) or ("PolicyFailed", decision.error)
        elif conflict and conflict.yields:
            blocker = "Yielding", conflict.message
        other_writer = self._replicas.other_writer(record.target) if record.claim and not record.paused else None
        return Outcome(decision, snapshot.members.size, blocker, conflict, other_writer), target

    async def _shrink(self, record: AutoscalerRecord, target: TargetRecord, cached: Decision) -> tuple[Decision, bool]:
        """To the largest of the answers from before, during and after a direct read. Also says if it is done."""
        async with self._hand_offs.lock(target.id):
            reading = await read_again(self._client, self._view, record, target)
            if not self._view.fresh_for(target.id) or self._view.autoscalers.records.get(record.key) != record:
                raise Outdated
            direct, (outcome, _) = self._deciders.decide(record, reading.snapshot), self._assess(record)
            if outcome.blocker or outcome.decision is None:
                raise Outdated
            decision = max(direct, cached, outcome.decision, key=lambda each: each.desired)
            if decision.desired < decision.current and is_workload(reading.snapshot):
                if decision is not direct:  # Only the direct answer is known to be safe for these servers.
                    raise Outdated
                return decision, await self._hand_offs.advance(reading, decision.victims, decision.desired)
            if decision.desired != decision.current:
                await self._replicas.write(target, decision.desired)
            return decision, True

    def _report(self, record: AutoscalerRecord, outcome: Outcome, *, always: bool, scaled: bool = False) -> None:
        """Between ticks, status changes only with a scale or a condition; else each player would cost a write."""
        key, decision, now = record.key, outcome.decision, timestamp()
        old = self._reporter.status(key)
        new = status_of(record, outcome, now if scaled else old.get("lastScaleTime"))
        learned = self._deciders.learned(key)
        if adaptive := old.get("adaptive") if learned is None else [each.model_dump() for each in learned]:
            new["adaptive"] = adaptive
        changed = changed_conditions(new, old)
        if not (always or changed or new["lastAppliedPolicy"] != old.get("lastAppliedPolicy")):
            return
        self._reporter.set_status(key, with_transition_times(new, old, now))
        if scaled and decision:
            reason = "ScaledUp" if decision.desired > decision.current else "ScaledDown"
            message = f"Scaled {record.target} from {decision.current} to {decision.desired}. {new['reason']}"
            if record.target and platform_of(record.target).hand_off and decision.victims:
                message += f" Handed over {listed([server.name for server in decision.victims], 20)}."
            self._reporter.event(key, reason, message)
            for warning in decision.warnings:
                self._reporter.event(key, "ScaleWarning", warning, warning=True)
        for each in changed:
            if (each["type"], each["status"]) in _ALARMING:
                self._reporter.event(key, each["reason"], each["message"], warning=True)
