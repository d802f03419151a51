"""Makes each autoscaler's callouts in the background, and tells its Scaler the replies."""

import asyncio
from collections.abc import Callable

from autoscaler.callouts.rounds import OnCallout, one_round, scale_request
from autoscaler.controllers.fleetautoscaler.recommender import Recommender
from autoscaler.kube.clock import Clock
from autoscaler.kube.resources import ObjectKey
from autoscaler.reporting.debug import debug
from autoscaler.state.cluster import ClusterState
from autoscaler.state.records import AutoscalerRecord, TargetRecord
from policies.rules.replies import Question
from policies.scaler import events
from policies.snapshot import Snapshot
from webhooks.client.callouts import Caller


class Callouts:
    """Runs at most one round of callouts for each autoscaler. Until a round ends, the last replies stand."""

    def __init__(
        self,
        cluster: ClusterState,
        recommender: Recommender,
        clock: Clock,
        caller_for: Callable[[str], Caller],
        on_callout: OnCallout,
    ) -> None:
        """`caller_for` makes a Caller that reads the Secrets of the namespace that it is given."""
        self._cluster = cluster
        self._recommender = recommender
        self._clock = clock
        self._caller_for = caller_for
        self._on_callout = on_callout
        self._callers: dict[ObjectKey, Caller] = {}
        # Each autoscaler's latest round, and whether that asks about a live read.
        self._rounds: dict[ObjectKey, tuple[asyncio.Task[None], bool]] = {}

    def ask(self, record: AutoscalerRecord, target: TargetRecord, live: Snapshot | None = None) -> asyncio.Task[None]:
        """Returns the round under way, or starts one. A round about a `live` read replaces one about the cache."""
        task, is_live = self._rounds.get(record.key, (None, False))
        if task is None or task.done() or (live and not is_live):
            self._cancel(record.key)
            task = asyncio.create_task(self._round(record, target, live))
            self._rounds[record.key] = task, live is not None
        return task

    def autoscaler_changed(self, old: AutoscalerRecord | None, new: AutoscalerRecord | None) -> None:
        """Cancels the round under way if the autoscaler is gone or its spec has changed."""
        if old and (new is None or new.uid != old.uid):
            self.forget(old.key)
        elif old and new and new.generation != old.generation:
            self._cancel(new.key)
            if new.model and new.key in self._callers:
                self._callers[new.key].keep_plugins_of(new.model.spec.policy)

    def forget(self, key: ObjectKey) -> None:
        self._cancel(key)
        if caller := self._callers.pop(key, None):
            caller.close()

    def close(self) -> None:
        for key in {*self._rounds, *self._callers}:
            self.forget(key)

    def _cancel(self, key: ObjectKey) -> None:
        if key in self._rounds:
            self._rounds.pop(key)[0].cancel()

    async def _round(self, record: AutoscalerRecord, target: TargetRecord, live: Snapshot | None) -> None:
        key, judged, scaler = record.key, target.target, self._recommender.scaler(record)
        assert judged is not None
        if key not in self._callers:
            self._callers[key] = self._caller_for(key.namespace)
        snapshot = live or self._cluster.snapshot(judged)
        question = Question.about(snapshot, live=live is not None)
        debug(key, "making its callouts, about %s", "a live read" if live else "the cache")
        replies = await one_round(
            self._callers[key],
            scale_request(snapshot.target, question, target.status),
            lambda so_far: scaler.unanswered(self._cluster.snapshot(judged), self._clock.now(), so_far),
            scaler.replies,
            self._on_callout,
        )
        debug(key, "its callouts replied %s", list(replies.values()))
        scaler.observe(events.Replied(self._clock.now(), replies, question))
        self._cluster.enqueue_target({judged.id})  # A set needs a pass too, as the answer limits what it creates.
