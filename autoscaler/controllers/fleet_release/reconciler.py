"""Makes one pass over the release of an autoscaler's Fleet: it judges, reports, and then rolls back if it should."""

from dataclasses import replace
from math import inf
from typing import Any

from autoscaler.context import Context
from autoscaler.controllers.fleet_release.agones_sets import refresh_sets
from autoscaler.controllers.fleet_release.reservations import Reservations
from autoscaler.controllers.fleet_release.roll_back import RollBacks, mark_on
from autoscaler.controllers.fleetautoscaler.reports import AutoscalerReports
from autoscaler.kube.resources import ObjectKey
from autoscaler.platforms.fleet_templates import fleet_revision
from autoscaler.platforms.registry import AGONES_FLEET, find_platform
from autoscaler.platforms.templates import part
from autoscaler.state.autoscalers import AutoscalerState
from autoscaler.state.fleet_watch import FleetWatch
from autoscaler.state.records import TargetRecord
from crds.conditions import from_timestamp, to_timestamp
from crds.fields.abort_on import Outcomes
from crds.fields.fleet_release import FleetRelease, FleetReleaseRules
from crds.fleetautoscaler import TargetId
from policies.census import Members
from policies.fleet_release.fleet import FleetFacts, last_apply
from policies.fleet_release.messages import describe
from policies.fleet_release.phases import comparison_of, follow_fleet, follow_verdict
from policies.fleet_release.roll_back import shows_joins
from policies.snapshot import Snapshot
from policies.verdict.judge import MAX_PROOF_SECONDS, Verdict, judge_matches
from policies.verdict.log import MatchLog
from policies.verdict.rules import Rules, report_seconds

# How often a release is looked at and its figures are written: while people are likely to follow it, and afterwards.
_ACTIVE_SECONDS = 5.0
_QUIET_SECONDS = 30.0
_DEFAULT_RULES = FleetReleaseRules()


def is_fleet(target: TargetId) -> bool:
    return find_platform(target) is AGONES_FLEET


class FleetReleaseReconciler:
    def __init__(self, context: Context) -> None:
        self._client = context.client
        self._cluster = context.cluster
        self._clock = context.clock
        self._ownership = context.autoscalers.ownership
        self._reports = AutoscalerReports(context)
        self._roll_backs = RollBacks(context)
        self._reservations = Reservations(context)

    async def reconcile(self, key: ObjectKey) -> float | None:
        state = self._cluster.states.get(key)
        watch = self._watch_of(state) if state else None
        if state and state.record.deleting and self._ownership.acts_on(key):
            await self._roll_backs.drop_templates(state)
        fleet = self._present_fleet(state, watch) if state and watch else None
        if not (state and watch and fleet):
            return None
        if self._needs_sets(watch, fleet):
            await refresh_sets(self._client, watch, fleet, self._members(watch), self._clock.now())
            fleet = self._present_fleet(state, watch)
            if fleet is None:
                return None
        verdict = self._judge(state, watch, fleet)

        before = (watch.obstacle, watch.refusal)
        written = await self._roll_backs.sync(state, watch, fleet)
        has_news = before != (watch.obstacle, watch.refusal)
        fleet = written or self._present_fleet(state, watch)
        has_reserved = False
        if fleet and fleet.target and state.fleet_watch is watch:
            if written or has_news:
                verdict = self._judge(state, watch, fleet, must_report=True)
            has_reserved = await self._reservations.sync(state, watch, fleet.target)
        return self._seconds_to_next(state, watch, verdict, has_reserved=has_reserved)

    def watch_games(self, fleet_id: TargetId) -> None:
        """Has the Fleet's pods watched for as long as any of its autoscalers judges matches, or is about to."""
        fleet = self._cluster.target(fleet_id)
        if fleet is None or fleet.target is None:
            return
        releases = (state.fleet_watch.release for state in self._cluster.states.of(fleet_id) if state.fleet_watch)
        is_judged = any(release and (release.is_judged or release.starting_since) for release in releases)
        self._cluster.games.watch(fleet.target, is_judged=is_judged)

    def _watch_of(self, state: AutoscalerState) -> FleetWatch | None:
        """Begins or ends the watch, as needed. A new one goes on from the stored status."""
        record = state.record
        if record.target is None or not is_fleet(record.target):
            return None
        fleet = self._cluster.target(record.target)
        if fleet is None or record.deleting or not self._ownership.acts_on(state.key):
            state.fleet_watch = None
            self.watch_games(record.target)
        elif state.fleet_watch is None or state.fleet_watch.uid != fleet.uid:
            stored = FleetRelease.from_status(record.status, fleet.uid)
            sets = dict(stored.sets) if stored else {}
            joined_at = from_timestamp(stored and stored.players_on_ready_at) or -inf
            state.fleet_watch = FleetWatch(
                fleet=fleet.id, uid=fleet.uid, release=stored, revisions=sets, joined_at=joined_at
            )
        return state.fleet_watch

    def _present_fleet(self, state: AutoscalerState, watch: FleetWatch) -> TargetRecord | None:
        """Returns the cached Fleet if it can be judged. Whatever keeps it from that ends with an event."""
        fleet = self._cluster.target(watch.fleet)
        if state.is_dropped or state.fleet_watch is not watch or not self._cluster.fresh_for(watch.fleet):
            return None
        if fleet is None or fleet.target is None or fleet.uid != watch.uid or self._cluster.unavailable(watch.fleet):
            return None
        return fleet if fleet.generation >= watch.written_generation else None

    def _members(self, watch: FleetWatch) -> Members:
        return self._cluster.server_index.members(watch.fleet)

    def _needs_sets(self, watch: FleetWatch, fleet: TargetRecord) -> bool:
        members = self._members(watch)
        pause = _QUIET_SECONDS if watch.list_fault else _ACTIVE_SECONDS
        is_recent = 0 <= self._clock.now() - watch.listed_at < pause
        if members.revisions.keys() - watch.revisions.keys():
            return not (watch.list_fault and is_recent)
        # Only its set shows that Agones tries to make servers from a template, and fails.
        release = watch.release
        if release is None or release.phase != "Verifying" or is_recent or not (fleet.target and fleet.target.replicas):
            return False
        return all(watch.revisions[name] != release.revision for name in members.revisions)

    def _judge(
        self, state: AutoscalerState, watch: FleetWatch, fleet: TargetRecord, *, must_report: bool = False
    ) -> Verdict | None:
        """Brings the release up to date, and reports it if that is due. Returns the verdict, if one was needed."""
        assert fleet.target is not None
        now = self._clock.now()
        record = state.record
        template: Any = fleet.target.whole_template
        snapshot = self._cluster.snapshot(fleet.target)
        facts = FleetFacts(
            uid=fleet.uid,
            revision=fleet_revision(template),
            members=self._members(watch),
            revisions=watch.revisions,
            listed=watch.listed if fleet.target.replicas else (),
            roll_back_mark=mark_on(fleet.target),
            is_as_we_wrote_it=0 < watch.written_generation == fleet.generation,
            last_apply=last_apply(fleet.target.annotations),
        )
        rules = (record.model.spec.release if record.model else None) or _DEFAULT_RULES
        before = watch.release if watch.log else None
        release = follow_fleet(watch.release, facts, rules, record.promote_request, now)
        log = self._log_for(state, watch, release, snapshot)
        watch.release = release
        self.watch_games(fleet.id)
        verdict = None
        breaks = 0
        if release.is_judged:
            matches = log.matches(now)
            delay = report_seconds(part(template, "spec", "health"))
            verdict = judge_matches(matches, Rules(report_seconds=delay), now)
            if self._cluster.games.is_behind(fleet.id):  # A dead game may still look like a long match.
                verdict = verdict._replace(is_proven=False)
            release = follow_verdict(release, verdict, now)
            breaks = matches.new.counts.broken

        watch.revisions = dict(release.sets)
        known = watch.templates | {release.revision: template}
        watch.templates = {
            name: known[name] for name in (release.revision, release.last_good_revision) if name in known
        }
        if shows_joins(snapshot, record.protected):
            watch.note_join(now)
        joined_at = to_timestamp(watch.joined_at) if watch.joined_at > -inf else None
        next_step = self._roll_backs.next_step(state, watch, release, snapshot)
        message = " ".join(filter(None, [describe(release, verdict), next_step, watch.list_fault]))
        watch.release = release.model_copy(update={"message": message, "players_on_ready_at": joined_at})
        self.watch_games(fleet.id)

        if release.number and (before is None or before.has_failed != release.has_failed):
            state.release_changed()
            self._cluster.enqueue_target([fleet.id])
        is_news = before is None or _gist(before) != _gist(watch.release) or breaks != watch.reported_breaks
        has_figures = release.is_under_way and not 0 <= now - watch.reported_at < _period(release, now)
        if must_report or is_news or has_figures:
            watch.reported_at = now
            watch.reported_breaks = breaks
            self._reports.report_release(state)
        return verdict

    def _log_for(
        self, state: AutoscalerState, watch: FleetWatch, release: FleetRelease, snapshot: Snapshot
    ) -> MatchLog:
        now = self._clock.now()
        if watch.log:
            watch.log.follow(snapshot, comparison_of(release), now)
            return watch.log
        stored = Outcomes.from_status(state.record.status) if watch.release else Outcomes()
        known = (server for server in snapshot.members.live() if server.revision in watch.revisions)
        members = Members(map(watch.by_revision, known))
        watch.log = MatchLog(replace(snapshot, members=members), comparison_of(release), stored, now)
        return watch.log

    def _seconds_to_next(
        self, state: AutoscalerState, watch: FleetWatch, verdict: Verdict | None, *, has_reserved: bool
    ) -> float | None:
        now = self._clock.now()
        release = watch.release
        times = [self._roll_backs.retry_at(state, watch)]
        if release and release.is_under_way:
            times.append(now + _period(release, now))
        if has_reserved:  # No event tells of a Reserved server's counts.
            times.append(now + _QUIET_SECONDS)
        if watch.list_fault:
            times.append(now + _QUIET_SECONDS)
        elif self._members(watch).revisions.keys() - watch.revisions.keys():  # It came during this pass.
            times.append(now)
        if verdict and watch.log:
            times += [verdict.proven_at or inf, watch.log.settles_at or inf]
        return None if min(times) == inf else max(0.01, min(times) - now)


def _period(release: FleetRelease, now: float) -> float:
    """On a Fleet where nobody plays, a release stays unproven for ever, so only a recent one counts as active."""
    is_recent = now < (from_timestamp(release.started_at) or 0) + MAX_PROOF_SECONDS
    is_open = release.phase in ("Verifying", "Progressing", "Unhealthy")
    return _ACTIVE_SECONDS if is_recent and is_open else _QUIET_SECONDS


def _gist(release: FleetRelease) -> FleetRelease:
    """Leaves out what is no reason for a write: the sets, and a sentence whose figures change all the time."""
    message = "" if release.phase == "Progressing" else release.message
    return release.model_copy(update={"sets": {}, "message": message})
