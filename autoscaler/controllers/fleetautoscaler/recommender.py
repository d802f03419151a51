"""Decides for each autoscaler with what only a running controller has: its history and its callouts' last replies."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import msgspec

from autoscaler.callouts.rounds import Replies, one_round, scale_request
from autoscaler.callouts.secrets import read_secret
from autoscaler.kube.client import Client
from autoscaler.kube.resources import ObjectKey
from autoscaler.state.cluster import ClusterState
from autoscaler.state.records import AutoscalerRecord, TargetRecord
from crds.adaptive import Learned
from crds.conditions import from_timestamp
from crds.fleetautoscaler import TargetId
from policies.decision import Decision
from policies.demand.learning import bring_up_to_date, learn_from
from policies.engine import decide
from policies.history import History
from policies.replies import Failure, Load
from policies.rules.evaluation import callouts_in
from policies.servers import Key, Server
from policies.snapshot import Snapshot
from policies.state.changes import may_need_scale_up
from webhooks.callouts import Caller
from webhooks.http import Http
from webhooks.review import FleetStatus

# An older reply can hold or grow a target, but not shrink it.
_REPLY_SECONDS = 10.0


@dataclass
class _Question:
    """What the callouts were told when they gave their last replies."""

    status: FleetStatus
    load: Load
    # Whether that came from a direct read, and not from the cache.
    direct: bool
    expires: float


@dataclass
class _State:
    caller: Caller
    history: History | None = None
    replies: Replies = field(default_factory=dict)
    question: _Question | None = None
    # What its Adaptive policies learn about, by key.
    learning: dict[str, Key | None] = field(default_factory=dict)
    round: asyncio.Task[None] | None = None

    def drop_replies(self) -> None:
        """Also the one on its way: it answers a spec that no longer stands, perhaps about another target."""
        if self.round:
            self.round.cancel()
        self.replies, self.question, self.round = {}, None, None


class Recommender:
    def __init__(
        self, client: Client, cluster: ClusterState, http: Http, clock: Callable[[], float] = time.time
    ) -> None:
        self._client = client
        self._cluster = cluster
        self._http = http
        self._clock = clock
        # Told each callout's type, its seconds, and whether it gave an answer.
        self.on_callout: Callable[[str, float, bool], object] = lambda *_: None
        self._states: dict[ObjectKey, _State] = {}
        cluster.on_autoscaler.append(self._autoscaler_changed)
        cluster.on_server.append(self._server_changed)
        cluster.on_fresh.append(self._skip_the_outage)
        cluster.on_gap.append(self.note_gap)

    def _server_changed(self, old: Server, new: Server | None) -> None:
        """What a fresh list brings happened at unknown times, and would look like a surge."""
        for key in self._cluster.autoscalers_of(old.owner) if old.owner else ():
            state = self._states.get(key)
            if new and state and state.history and state.learning and self._cluster.fresh_for(old.owner):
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

    def decide(
        self, record: AutoscalerRecord, snapshot: Snapshot, *, remember: bool = False, at_least: int = 0
    ) -> Decision:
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
        decision = decide(model, snapshot, now, state.replies, history, at_least=at_least)
        if remember:
            history.note(decision.recommended, model.spec.behavior, now, in_use=decision.in_use)
        return decision

    def may_need_scale_up(self, size: int, record: AutoscalerRecord, snapshot: Snapshot) -> bool:
        state, now = self._states[record.key], self._clock()
        if record.model is None or state.history is None:
            return True
        if state.learning:
            bring_up_to_date(state.history, record.model, snapshot, now)
        return may_need_scale_up(size, record.model.spec, snapshot, now, state.replies, state.history.demands)

    def start_over(self, key: ObjectKey) -> None:
        """For one that we have stopped following, whose history would have a gap."""
        state = self._states[key]
        state.drop_replies()
        state.history = None

    def note_gap(self, target: TargetId) -> None:
        for key in self._cluster.autoscalers_of(target):
            if history := self._states[key].history:
                history.note_gap(self._clock())

    def reply_margin(self, record: AutoscalerRecord, direct: Snapshot) -> int | None:
        """How many servers a scale-down must keep beyond the replies, for demand that came after they were asked.

        None if the replies can't be used to shrink at all: they are old, or answer a cache that has proved wrong.
        """
        state, model = self._states[record.key], record.model
        question = state.question
        if question is None or model is None:
            return 0
        if self._clock() >= question.expires:
            return None
        # Prometheus is told nothing about the servers.
        told = (node.path for node in callouts_in(model.spec.policy) if node.policy.type != "Prometheus")
        if all(path not in state.replies or isinstance(state.replies[path], Failure) for path in told):
            return 0
        if not question.direct and question.status != scale_request(direct, None).status:
            return None
        return question.load.rise(direct)

    def expire_replies(self, key: ObjectKey) -> None:
        """After a failed scale-down, since the callouts may have changed their minds by the next try."""
        if (state := self._states.get(key)) and state.question:
            state.question.expires = 0.0

    def is_asking(self, key: ObjectKey) -> bool:
        state = self._states.get(key)
        return bool(state and state.round and not state.round.done())

    async def replied(self, key: ObjectKey) -> None:
        """Waits for the callouts that are under way."""
        if (state := self._states.get(key)) and state.round:
            await asyncio.wait([state.round])

    def ask(
        self, record: AutoscalerRecord, target: TargetRecord, then: Callable[[], object], direct: Snapshot | None = None
    ) -> None:
        """Make the callouts in the background, unless that is under way. Until `then`, the last replies stand.

        They are told what the cache shows, unless a `direct` read is given.
        """
        model, state, judged = record.model, self._states[record.key], target.target
        assert model is not None
        assert judged is not None

        async def run() -> None:
            snapshot = direct or self._cluster.snapshot(judged)
            request, load = scale_request(snapshot, target.status), Load.of(snapshot)
            state.replies = await one_round(
                state.caller,
                request,
                lambda replies: decide(model, self._cluster.snapshot(judged), self._clock(), replies).unanswered,
                state.replies,
                self.on_callout,
            )
            status = msgspec.structs.replace(request.status, allocations=0)
            state.question = _Question(status, load, direct is not None, self._clock() + _REPLY_SECONDS)
            then()

        if not self.is_asking(record.key):
            state.round = asyncio.create_task(run())

    def close(self) -> None:
        for state in self._states.values():
            state.drop_replies()
