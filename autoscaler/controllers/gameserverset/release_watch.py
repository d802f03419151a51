"""Gathers the evidence that a set's release is judged by: its servers' starts, its matches, and its gate's answers."""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import replace
from math import inf

from autoscaler.context import Context
from autoscaler.controllers.gameserverset.creation_backoff import CreationBackoffs
from autoscaler.controllers.gameserverset.lookup import key_of
from autoscaler.controllers.gameserverset.start_watch import StartWatch
from crds.fields.abort_on import Gate, Outcomes
from policies.rollout.backfills import BackfillLog
from policies.rollout.evidence import NO_START_REPORT, Evidence, GateAnswer, comparison_of
from policies.rollout.judge import GATE_INTERVAL_SECONDS, gate_of, is_watched
from policies.rollout.plan import SetPlan
from policies.rollout.start_failure import StartReport
from policies.servers import Key, Server
from policies.snapshot import SetSnapshot
from policies.targets import SetTarget
from policies.uptake.log import UptakeLog
from policies.verdict.log import MatchLog
from webhooks.client.errors import CalloutError
from webhooks.client.partial import PartialNumber

_REFUSED = "The API server refuses its servers, and the condition AbleToCreate says why."


class ReleaseWatch:
    """Watches one set from its first pass on. `on_news` is called when a question has been answered, or has failed."""

    def __init__(self, context: Context, snapshot: SetSnapshot, on_news: Callable[[], object]) -> None:
        target = snapshot.target
        self._set_id = target.id
        self._client = context.client
        self._games = context.cluster.games
        self._clock = context.clock.now
        self._caller = context.caller_for(target.id.namespace)
        self._on_news = on_news
        stored = Outcomes.from_status(context.sets.reporter.status(key_of(target.id)))
        self._log = MatchLog(snapshot, comparison_of(target.release), stored, self._clock())
        # The release that the log follows, and whether the set has shown no match to judge it by.
        self._number = target.release.number
        self._has_no_players = False
        # Until the revision has had a Ready server.
        self._starts: StartWatch | None = None
        # During a trial.
        self._uptake: UptakeLog | None = None
        # While idle servers are replaced: in a release, or since the last plan moves some off their nodes.
        self._backfills: BackfillLog | None = None
        self.is_evacuating = False
        # The number of the release and the gate that are being asked about.
        self._question: tuple[int, Gate] | None = None
        self._asking: asyncio.Task[None] | None = None
        self._answer: GateAnswer | None = None
        self._watch_games(snapshot)

    def observe(self, name: str, server: Server | None, *, late: bool) -> None:
        """Takes a server as it is now, or None if it is no longer the set's."""
        self._log.observe(name, server, self._clock(), late=late)

    def note_start(self, old: Server, new: Server | None) -> None:
        if self._starts:
            self._starts.note_start(old, new)

    def follow_backfills(self, cached: SetSnapshot) -> None:
        """Notes why servers start. It is not for a direct read, after which the cache would go back."""
        if not self.is_evacuating and (cached.target.release.is_released or cached.target.is_aborted):
            self._backfills = None
            return
        self._backfills = self._backfills or BackfillLog()
        self._backfills.follow(cached)

    def follow_uptake(self, cached: SetSnapshot, waiting: int, seats: Collection[Key]) -> None:
        """Notes which servers have been taken. It is not for a direct read either."""
        release = cached.target.release
        now = self._clock()
        if self._uptake is None:
            starts = self._log.matches(now).latest_starts
            self._uptake = UptakeLog(starts, now, has_given_way=bool(release.trial_gave_way))
        self._uptake.follow(cached, now, waiting=waiting, seats=seats)

    def evidence(
        self, snapshot: SetSnapshot, stored: Collection[str], backoffs: CreationBackoffs, waiting: int
    ) -> Evidence:
        target = snapshot.target
        now = self._clock()
        is_asked = self._question == (self._number, target.spec.strategy.abort_on.prometheus)
        answer = self._answer if is_asked else None
        start = self._start_report(target, backoffs)
        evidence = Evidence(self._number, start=start, gate=answer, stored=stored, waiting=waiting)
        if self._uptake:
            evidence = replace(evidence, uptake=self._uptake.uptake)
        if self._backfills:
            evidence = replace(evidence, backfills=self._backfills.backfills)
        if not _is_watched(target):
            return evidence
        evidence = evidence.with_verdict(
            self._log.matches(now), target, now, is_behind=self._games.is_behind(target.id)
        )
        self._has_no_players = evidence.shows_no_players
        return evidence

    def _start_report(self, target: SetTarget, backoffs: CreationBackoffs) -> StartReport:
        if self._starts is None:
            return NO_START_REPORT
        if backoffs.is_refused(target.release.revision):
            return replace(self._starts.report, words=_REFUSED)
        return self._starts.report

    def note_broken(self, cached: SetSnapshot) -> None:
        """Notes the cache's broken servers. No handler is told of a break that our own request saw first."""
        for server in cached.members.deletable.values():
            if self._has_unnoted_break(server):
                self.observe(server.name, server, late=False)

    def without_unnoted(self, plan: SetPlan) -> SetPlan:
        """Puts off the removal of servers whose break only a live read has shown. It would never be counted."""
        return replace(plan, remove=[victim for victim in plan.remove if not self._has_unnoted_break(victim.server)])

    def _has_unnoted_break(self, server: Server) -> bool:
        return server.broken and self._log.is_in_use(server.name)

    def follow(self, snapshot: SetSnapshot) -> float:
        """Takes note of the release as it now stands, and asks what is due to be asked. Returns when to call again."""
        release = snapshot.target.release
        now = self._clock()
        self._log.follow(snapshot, comparison_of(release), now)
        if not release.on_trial or release.number != self._number:
            self._uptake = None
        if release.number != self._number:
            self._backfills = None
        self._watch_games(snapshot)
        read_at = self._follow_starts(snapshot)
        ask_at = self._follow_gate(snapshot.target, now)
        # The pass that began a release had no evidence about it, and an empty set may get no other event.
        judge_at = now if release.number != self._number and _is_watched(snapshot.target) else inf
        self._number = release.number
        return min(read_at, ask_at, judge_at, self._log.settles_at or inf)

    def _watch_games(self, snapshot: SetSnapshot) -> None:
        """Has pods watched while matches are judged. A released revision can wait for months for its first."""
        target = snapshot.target
        is_recent = target.release.from_revision or target.release.watched_until
        has_players = snapshot.members.size and not self._has_no_players
        self._games.watch(target, is_judged=_is_watched(target) and bool(is_recent or has_players))

    def _follow_starts(self, snapshot: SetSnapshot) -> float:
        release = snapshot.target.release
        is_starting = not release.proven and release.phase != "Aborted"
        if not is_starting or release.number != self._number:
            self._stop_reading()
        if not is_starting:
            return inf
        if self._starts is None:
            self._starts = StartWatch(release.revision, self._client, self._clock, self._on_news)
        return self._starts.follow(snapshot)

    def _follow_gate(self, target: SetTarget, now: float) -> float:
        release = target.release
        gate = gate_of(target.spec.strategy.abort_on, release)
        question = (release.number, gate) if gate else None
        if question != self._question:
            self._stop_asking()
            self._question = question
            self._answer = None
        return self._ask_if_due(gate, release.revision, now) if gate else inf

    def _ask_if_due(self, gate: Gate, revision: str, now: float) -> float:
        """Returns when the next question is due. That time comes even if a query hangs, as the last answer ages."""
        due = self._answer.asked_at + GATE_INTERVAL_SECONDS if self._answer else now
        if now < due:
            return due
        if not self._asking:
            self._asking = asyncio.create_task(self._ask(gate, revision))
        return now + GATE_INTERVAL_SECONDS

    def outcomes(self, snapshot: SetSnapshot) -> Outcomes | None:
        """Returns what status keeps of the matches. An aborted release goes on showing its evidence."""
        target = snapshot.target
        return self._log.outcomes(self._clock(), in_release=_is_watched(target) or target.is_aborted)

    def close(self) -> None:
        self._games.forget(self._set_id)
        self._stop_reading()
        self._stop_asking()

    def _stop_reading(self) -> None:
        if self._starts:
            self._starts.close()
            self._starts = None

    def _stop_asking(self) -> None:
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
        self._on_news()


def _is_watched(target: SetTarget) -> bool:
    return is_watched(target.spec.strategy.abort_on, target.release)
