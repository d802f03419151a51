"""Gathers the evidence that a set's release is judged by: how its servers fare in use, and what its gate answers."""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import replace
from math import inf

from pydantic import ValidationError

from autoscaler.reporting.conditions import Status
from crds.fields.abort_on import Gate, Outcomes
from policies.rollout.evidence import Evidence, GateAnswer
from policies.rollout.judge import GATE_INTERVAL_SECONDS, gate_of, is_watched
from policies.rollout.plan import SetPlan
from policies.rollout.use_log import UseLog
from policies.servers import Server
from policies.snapshot import SetSnapshot
from webhooks.client.callouts import Caller
from webhooks.client.errors import CalloutError
from webhooks.client.partial import PartialNumber


class ReleaseWatch:
    """Watches one set from its first pass on. `on_answer` is called when the gate has answered, or failed to."""

    def __init__(
        self,
        snapshot: SetSnapshot,
        status: Status,
        clock: Callable[[], float],
        caller: Caller,
        on_answer: Callable[[], object],
    ) -> None:
        self._clock = clock
        self._caller = caller
        self._on_answer = on_answer
        try:
            stored = Outcomes.model_validate(status.get("outcomes", {}))
        except ValidationError:
            stored = Outcomes()
        self.uses = UseLog(snapshot, stored, clock())
        # The number of the release and the gate that are being asked about.
        self._question: tuple[int, Gate] | None = None
        self._asking: asyncio.Task[None] | None = None
        self._answer: GateAnswer | None = None

    def evidence(self, snapshot: SetSnapshot, stored: Collection[str]) -> Evidence:
        gate = snapshot.target.spec.strategy.abort_on.prometheus
        answer = self._answer if self._question == (snapshot.target.release.number, gate) else None
        return self.uses.evidence(self._clock(), answer, stored)

    def note_broken(self, cached: SetSnapshot) -> None:
        """Notes the cache's broken servers. No handler is told of a break that our own request saw first."""
        for server in cached.members.deletable.values():
            if self._has_unnoted_break(server):
                self.uses.observe(server.name, server, self._clock())

    def without_unnoted(self, plan: SetPlan) -> SetPlan:
        """Puts off the removal of servers whose break only a live read has shown. It would never be counted."""
        return replace(plan, remove=[victim for victim in plan.remove if not self._has_unnoted_break(victim.server)])

    def _has_unnoted_break(self, server: Server) -> bool:
        return server.broken and self.uses.is_in_use(server.name)

    def follow(self, snapshot: SetSnapshot) -> float:
        """Takes note of the release as it now stands, and asks the gate if it is due. Returns when to call again."""
        release = snapshot.target.release
        now = self._clock()
        self.uses.follow(snapshot, now)
        gate = gate_of(snapshot.target.spec.strategy.abort_on, release)
        question = (release.number, gate) if gate else None
        if question != self._question:
            self.close()
            self._question = question
            self._answer = None
        ask_at = self._ask_if_due(gate, release.revision, now) if gate else inf
        return min(ask_at, self.uses.settles_at or inf)

    def _ask_if_due(self, gate: Gate, revision: str, now: float) -> float:
        """Returns when the next question is due. That time comes even if a query hangs, as the last answer ages."""
        due = self._answer.asked_at + GATE_INTERVAL_SECONDS if self._answer else now
        if now < due:
            return due
        if not self._asking:
            self._asking = asyncio.create_task(self._ask(gate, revision))
        return now + GATE_INTERVAL_SECONDS

    def outcomes(self, snapshot: SetSnapshot) -> Outcomes | None:
        """Returns the counts for status, while they matter."""
        target = snapshot.target
        matter = is_watched(target.spec.strategy.abort_on, target.release) or target.is_aborted
        return self.uses.outcomes() if matter else None

    def close(self) -> None:
        if self._asking:
            self._asking.cancel()
            self._asking = None

    async def _ask(self, gate: Gate, revision: str) -> None:
        asked_at = self._clock()
        try:
            for field, message in gate.mistakes():
                raise CalloutError(f"{field} {message}")
            query = gate.query.replace("$revision", revision)
            result = await self._caller.query(gate.model_copy(update={"query": query}))
            if isinstance(result, PartialNumber):
                raise CalloutError(result.partial)
            answer = GateAnswer(asked_at, float(result))
        except Exception as error:  # Whatever a reply provokes must stay with this set.
            fault = str(error) if isinstance(error, CalloutError) else f"unexpected {type(error).__name__}"
            answer = GateAnswer(asked_at, fault=fault.rstrip("."))
        self._answer = answer
        self._asking = None
        self._on_answer()
