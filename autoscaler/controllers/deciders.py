"""Decides for each autoscaler with what only a running controller has: its history and its callouts' last replies."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

from autoscaler.callouts.rounds import Replies, one_round, scale_request
from autoscaler.callouts.secrets import read_secret
from autoscaler.controllers.learning import bring_up_to_date, learn_from
from autoscaler.controllers.records import AutoscalerRecord, TargetRecord
from autoscaler.controllers.view import ClusterView
from autoscaler.kube.client import Client
from autoscaler.kube.resources import ObjectKey
from crds.adaptive import Learned
from crds.conditions import from_timestamp
from policies.decision import Decision
from policies.engine import decide
from policies.glance import could_exceed
from policies.history import History
from policies.servers import Key, Server
from policies.snapshot import Snapshot
from webhooks.callouts import Caller
from webhooks.http import Http


@dataclass
class _State:
    caller: Caller
    history: History | None = None
    replies: Replies = field(default_factory=dict)
    # What its Adaptive policies learn about, by key.
    learning: dict[str, Key | None] = field(default_factory=dict)
    round: asyncio.Task[None] | None = None

    def drop_replies(self) -> None:
        """Also the one on its way: it answers a spec that no longer stands, perhaps about another target."""
        if self.round:
            self.round.cancel()
        self.replies, self.round = {}, None


class Deciders:
    def __init__(self, client: Client, view: ClusterView, http: Http, clock: Callable[[], float] = time.time) -> None:
        self._client = client
        self._view = view
        self._http = http
        self._clock = clock
        # Told each callout's type, its seconds, and whether it gave an answer.
        self.on_callout: Callable[[str, float, bool], object] = lambda *_: None
        self._states: dict[ObjectKey, _State] = {}
        view.on_autoscaler.append(self._autoscaler_changed)
        view.on_server.append(self._server_changed)
        view.on_fresh.append(self._skip_the_outage)

    def _server_changed(self, old: Server, new: Server | None) -> None:
        """What a fresh list brings happened at unknown times, and would look like a surge."""
        for key in self._view.autoscalers_of(old.owner) if old.owner else ():
            state = self._states.get(key)
            if new and state and state.history and state.learning and self._view.fresh_for(old.owner):
                learn_from(state.history, state.learning, old, new, self._clock())

    def _skip_the_outage(self) -> None:
        for state in self._states.values():
            for demand in state.history.demands.values() if state.history else ():
                demand.skip_time()

    def learned(self, key: ObjectKey) -> list[Learned] | None:
        """None until it has decided once, when what is stored still stands."""
        history = self._states[key].history if key in self._states else None
        return [demand.learned(name) for name, demand in history.demands.items()] if history else None

    def _autoscaler_changed(self, old: AutoscalerRecord | None, new: AutoscalerRecord | None) -> None:
        if old and (new is None or new.uid != old.uid):
            self._states.pop(old.key).drop_replies()
            old = None
        if new is None:
            return
        if old is None:
            self._states[new.key] = _State(Caller(self._http, partial(read_secret, self._client, new.key.namespace)))
            return
        state = self._states[new.key]
        if new.generation != old.generation:
            state.drop_replies()
            if new.model:
                state.caller.keep_plugins_of(new.model.spec.policy)
        if new.target != old.target:
            state.history = None
        elif state.history and new.wake_request != old.wake_request:
            state.history.wake()

    def decide(self, record: AutoscalerRecord, snapshot: Snapshot, *, remember: bool = False) -> Decision:
        """Only the autoscaler's own pass should `remember`, so that the history has one view of the size."""
        model, state, now = record.model, self._states[record.key], self._clock()
        assert model is not None
        size = snapshot.target.replicas
        history = state.history = state.history or History(
            size, last_scaled=from_timestamp(record.status.get("lastScaleTime")), asleep=model.was_asleep
        )
        state.learning = bring_up_to_date(history, model, snapshot, now)
        if remember:
            history.note_size(size, now)
        decision = decide(model, snapshot, now, state.replies, history)
        if remember:
            history.note(decision.recommended, model.spec.behavior, now, in_use=decision.in_use)
        return decision

    def could_exceed(self, size: int, record: AutoscalerRecord, snapshot: Snapshot) -> bool:
        state, now = self._states[record.key], self._clock()
        if record.model is None or state.history is None:
            return True
        if state.learning:
            bring_up_to_date(state.history, record.model, snapshot, now)
        return could_exceed(size, record.model.spec, snapshot, now, state.replies, state.history.demands)

    def start_over(self, key: ObjectKey) -> None:
        """For one that we have stopped following, whose history would have a gap."""
        state = self._states[key]
        state.drop_replies()
        state.history = None

    def ask(self, record: AutoscalerRecord, target: TargetRecord, then: Callable[[], object]) -> None:
        """Make the callouts in the background, unless that is under way. Until `then`, the last replies stand."""
        model, state, judged = record.model, self._states[record.key], target.target
        assert model is not None
        assert judged is not None

        async def run() -> None:
            state.replies = await one_round(
                state.caller,
                scale_request(self._view.snapshot(judged), target.status),
                lambda replies: decide(model, self._view.snapshot(judged), self._clock(), replies).unanswered,
                state.replies,
                self.on_callout,
            )
            then()

        if state.round is None or state.round.done():
            state.round = asyncio.create_task(run())

    def close(self) -> None:
        for state in self._states.values():
            state.drop_replies()
