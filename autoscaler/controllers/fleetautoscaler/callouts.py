"""Makes each autoscaler's callouts in the background, and tells its Scaler the replies."""

import asyncio
from collections.abc import Callable, Sequence

from autoscaler.callouts.rounds import OnCallout, one_round, scale_request
from autoscaler.kube.clock import Clock
from autoscaler.state.autoscalers import AutoscalerState, CalloutRound
from autoscaler.state.cluster import ClusterState
from autoscaler.state.debug import debug
from autoscaler.state.records import AutoscalerRecord, TargetRecord
from crds.fields.policy import Node
from policies.rules.replies import Question, Replies
from policies.scaler import events
from policies.snapshot import Snapshot
from webhooks.client.callouts import Caller


class Callouts:
    """Runs at most one round of callouts for each autoscaler. Until a round ends, the last replies stand."""

    def __init__(
        self, cluster: ClusterState, clock: Clock, caller_for: Callable[[str], Caller], on_callout: OnCallout
    ) -> None:
        self._cluster = cluster
        self._clock = clock
        self._caller_for = caller_for
        self._on_callout = on_callout

    def ask(self, record: AutoscalerRecord, target: TargetRecord, live: Snapshot | None = None) -> asyncio.Task[None]:
        """Returns the round under way, or starts one. A round about a `live` read replaces one about the cache.

        The caller must have seen that the autoscaler still exists.
        """
        state = self._cluster.states[record.key]
        current = state.callout_round
        if current and not current.task.done() and (current.is_live or live is None):
            return current.task
        state.cancel_callouts()
        task = asyncio.create_task(self._run_round(state, target, live))
        state.callout_round = CalloutRound(task, is_live=live is not None)
        return task

    async def _run_round(self, state: AutoscalerState, record: TargetRecord, live: Snapshot | None) -> None:
        target = record.target
        assert target is not None
        scaler = state.scaler
        if state.caller is None:
            state.caller = self._caller_for(state.key.namespace)
        snapshot = live or self._cluster.snapshot(target)
        question = Question.about(snapshot, live=live is not None)

        def unanswered(so_far: Replies) -> Sequence[Node]:
            return scaler.unanswered(self._cluster.snapshot(target), self._clock.now(), so_far)

        debug(state.key, "making its callouts, about %s", "a live read" if live else "the cache")
        replies = await one_round(
            state.caller,
            scale_request(snapshot.target, question, record.status),
            unanswered,
            scaler.status.replies,
            self._on_callout,
        )
        debug(state.key, "its callouts replied %s", list(replies.values()))
        scaler.observe(events.Replied(self._clock.now(), replies, question))
        self._cluster.enqueue_target([target.id])  # A set needs a pass too, as the answer limits what it creates.
