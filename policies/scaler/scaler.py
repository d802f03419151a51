"""The Scaler: all that one autoscaler remembers, and the operations on it."""

from collections.abc import Collection, Mapping, Sequence
from math import floor, inf

from crds.conditions import from_timestamp
from crds.fields.policy import Node
from crds.fields.startup import stored_startup
from crds.fields.wind_down import stored_wind_down
from crds.fleetautoscaler import FleetAutoscaler
from policies.decision import Decision
from policies.model.capacities import with_template_capacities
from policies.retire.demands import demands_of, needs_plan
from policies.retire.memory import RetireMemory
from policies.retire.plan import RetirePlan, plan_retirement
from policies.rules.replies import Replies
from policies.scaler import events
from policies.scaler.callout_memory import CalloutMemory
from policies.scaler.demand_feed import DemandFeed
from policies.scaler.draft import Draft
from policies.scaler.history import SizeHistory
from policies.scaler.hold_latch import HoldLatch
from policies.scaler.last_round import REPLY_SECONDS, LastRound
from policies.scaler.look_ahead import LookAhead
from policies.scaler.recommendation import Recommendation, recommend
from policies.scaler.results import Preview, ScalerStatus, Step, to_decision
from policies.scaler.setup import Setup
from policies.scaler.stages import run_stages
from policies.scaler.ticks import Ticks
from policies.scaler.wind_down import after_step, way_back
from policies.servers import Key
from policies.snapshot import Snapshot
from policies.waiting.startup import StartupTime
from policies.waiting.tracker import WaitingTracker

# A change that calls for no growth is still decided on within this time, so that conditions follow it.
REFRESH_SECONDS = 5.0
_UNCORDON_RETRY_SECONDS = 30.0


class Scaler:
    """One autoscaler as a state machine.

    Its driver calls `observe` when something happens, and `step` when a server has changed and at `wake_at`. Its
    other methods are questions, and add nothing to its history. `status` has what can be reported.

    `spread` is a number from 0 to 1 that sets its timing apart from other autoscalers'. With `ticks_only` it decides
    once in each sync period and at no other time, as Agones's own autoscaler does.
    """

    def __init__(
        self, autoscaler: FleetAutoscaler | None, now: float, *, spread: float = 0.0, ticks_only: bool = False
    ) -> None:
        self._spread = spread
        self._ticks_only = ticks_only
        self._feed = DemandFeed(WaitingTracker(now))
        self._callouts = CalloutMemory()
        self._look_ahead = LookAhead()
        self.status = ScalerStatus(demands=self._feed.learner.demands)
        # When the next step is needed, if nothing more happens.
        self.wake_at = -inf

        # The first is None while the spec is not valid.
        self._setup: Setup | None = None
        self._last_valid: Setup | None = None
        self._history: SizeHistory | None = None
        self._hold_latch = HoldLatch()
        self._retire_memory = RetireMemory()
        self._last_round: LastRound | None = None
        # The callouts have answered, so the tick that asked them can go ahead.
        self._has_new_replies = False
        # From the last step: the capacities that it went by in place of the template's, and the servers that it counted
        # as cordoned although they were not.
        self._capacities: Mapping[Key, int] = {}
        self._excluded: Collection[str] = ()
        # Besides the ticks: when a step is needed for a change that has been seen, and for any other cause.
        self._refresh_at = inf
        self._timer = inf
        self.observe(events.SpecChanged(now, autoscaler))

    def observe(self, event: events.Event) -> None:
        """Takes note of something that has happened. That may bring `wake_at` forward."""
        if type(event) is events.DemandSeen:  # It is by far the commonest, and moves no timer.
            self._feed.seen(event)
            return
        match event:
            case events.ServersChanged():
                self._servers_changed(event.at)
            case events.ServerUpdated():
                self._server_updated(event)
            case events.DemandReported():
                self._demand_reported(event)
            case events.SpecChanged():
                self._spec_changed(event)
            case events.Replied():
                self._replied(event)
            case events.PoolChanged():
                self._pool_changed(event)
            case events.TookOver():
                self.status.wind_down = stored_wind_down(event.status) or self.status.wind_down
            case events.StepWanted():
                self._timer = -inf
            case events.TickWanted():
                self._ticks.due = True
            case _:
                self._observe_trouble(event)
        self._reschedule()

    def step(
        self,
        snapshot: Snapshot | None,
        now: float,
        *,
        changed_at: float | None = None,
        size: int | None = None,
    ) -> Step | None:
        """Decides, and remembers the answer. Returns None if no step is due and the target surely need not grow.

        Pass no snapshot while the target can't be read. `changed_at` is when the servers first changed since the last
        step, and saves observing that. `size` is what growth is measured against, if not the replica count.
        """
        if changed_at is not None:
            self._servers_changed(changed_at)
            self._reschedule()
        setup = self._setup
        if snapshot is None or setup is None:
            return self._step_without_decision(now)
        is_early = now < self.wake_at
        if is_early and self._ticks_only:
            return None
        if size is None:
            size = snapshot.target.replicas
        if (
            is_early
            and not self.may_need_more(snapshot, now, than=size)
            and not self._outlook_needs_step(snapshot, now)
        ):
            return None

        self._follow(setup, snapshot, now)
        is_due = self._take_tick(setup, now)
        draft = self._resize(setup, self._recommend(setup, snapshot, now), snapshot.target.replicas, now)
        tick, callouts_due = self._tick_or_callouts(setup, draft, is_due)
        decision = self.status.decision = to_decision(draft)
        retirement = self._plan_cordons(draft, tick=tick)
        self._reschedule()
        return Step(draft.size, tick, callouts_due, decision.failures, decision, retirement)

    def preview(self, snapshot: Snapshot, now: float, *, tick: bool | None = None) -> Preview:
        """Returns what a step would decide. The spec must be valid.

        If `tick` is given, it also plans the cordons, as a tick or as a step between ticks would.
        """
        draft = self._trial(snapshot, now)
        retirement = RetirePlan() if tick is None else self._retirement(draft, tick=tick)
        return Preview(to_decision(draft), retirement)

    def unanswered(self, snapshot: Snapshot, now: float, replies: Replies) -> Sequence[Node]:
        """Returns the callouts that a round still has to make, once it has these replies. The spec must be valid."""
        assert self._setup is not None
        return recommend(self._setup.autoscaler, snapshot, now, replies, self.status.demands).unanswered

    def recheck(self, live: Snapshot, now: float, *, at_least: int) -> Decision | None:
        """Decides a scale-down again on a live read, going no lower than `at_least`. The spec must be valid.

        Returns None if the callouts have to be asked again first, about the servers that were read.
        """
        assert self._setup is not None
        margin = self._last_round.margin(self._setup.autoscaler.spec.policy, live, now) if self._last_round else 0
        if margin is None:
            return None
        return to_decision(self._trial(live, now, at_least=at_least + margin))

    def may_need_more(self, snapshot: Snapshot, now: float, *, than: int) -> bool:
        """Tells cheaply whether a step could ask for more than so many servers. False is certain, and True is not."""
        setup = self._setup
        status = self.status
        if setup is None or self._history is None:
            return True
        if status.wind_down and status.decision and status.decision.winds_down:
            return True
        self._follow(setup, snapshot, now)
        status.hold = self._hold_latch.in_force_at(now)
        outlook = self._feed.outlook(now)
        return setup.shortcut.may_need_more(than, snapshot, now, self._excluded, self._capacities, outlook)

    # The other kinds of step.

    def _step_without_decision(self, now: float) -> Step:
        self._ticks.advance(now)
        tick = self._ticks.take() or self._has_new_replies
        self._has_new_replies = False
        self._refresh_at = self._timer = inf
        self.status.outlook = self._feed.outlook(now)
        self.status.hold = self._hold_latch.in_force_at(now)
        self._reschedule()
        return Step(0, tick)

    def _trial(self, snapshot: Snapshot, now: float, *, at_least: int = 0) -> Draft:
        setup = self._setup
        assert setup is not None
        self._follow(setup, snapshot, now)
        recommendation = self._recommend(setup, snapshot, now)
        return self._draft(setup, recommendation, snapshot.target.replicas, now, at_least)

    # The parts of a step, in order.

    def _follow(self, setup: Setup, snapshot: Snapshot, now: float) -> None:
        """Starts the history and the learning from the stored status if need be, and shows the learner the servers."""
        autoscaler = setup.autoscaler
        if self._feed.tracker.is_active or not setup.has_started:
            self._feed.follow(autoscaler, snapshot, now)
        if not setup.has_started:
            setup.has_started = True
            if self._history is None:
                stored = autoscaler.status if isinstance(autoscaler.status, dict) else {}
                last_scaled = from_timestamp(stored.get("lastScaleTime"))
                size = snapshot.target.replicas
                self._history = SizeHistory(size, last_scaled=last_scaled, asleep=autoscaler.was_asleep)
            if self._retire_memory.watching_since == inf:
                self._retire_memory.watching_since = now
        if setup.learns or self._feed.learner.keys:
            if self._capacities:
                snapshot = with_template_capacities(snapshot, self._capacities)
            self._feed.learner.follow(autoscaler, snapshot, now)

    def _outlook_needs_step(self, snapshot: Snapshot, now: float) -> bool:
        """Whether a new outlook matters at once, though it calls for no more replicas. If not, it is decided on soon.

        A pool has to know who waits, and a set may have to start a server that its replica count has room for.
        """
        if self._feed.outlook(now) is self.status.outlook:
            return False
        if self.status.membership or snapshot.members.size < snapshot.target.replicas:
            return True
        self._servers_changed(now)
        self._reschedule()
        return False

    def _take_tick(self, setup: Setup, now: float) -> bool:
        self._advance_ticks(now)
        is_due = self._ticks.take()
        if not is_due:
            return False
        if setup.learns:
            self._feed.learner.tick(now)
        tracker = self._feed.tracker
        if tracker.is_active:
            tracker.tick(now)
        elif self.status.follows_servers and not setup.follows_servers:
            self._update_follows_servers()
        if tracker.is_active or setup.wait_goal or self.status.startup:
            self.status.startup = tracker.startup.to_store()
        return True

    def _advance_ticks(self, now: float) -> None:
        if self._ticks.advance(now) and self._setup:
            self._setup.kept.forget()

    def _recommend(self, setup: Setup, snapshot: Snapshot, now: float) -> Recommendation:
        replies = self.status.replies
        outlook = self._feed.outlook(now)
        return recommend(setup.autoscaler, snapshot, now, replies, self.status.demands, self._retire_memory, outlook)

    def _draft(
        self, setup: Setup, recommendation: Recommendation, current: int, now: float, at_least: int = 0
    ) -> Draft:
        status = self.status
        hold = status.hold = self._hold_latch.in_force_at(now)
        draft = Draft(setup.autoscaler, recommendation, current, now, self._history, hold, status.membership, at_least)
        draft.outlook = self._feed.outlook(now)
        draft.is_wanted = self._callouts.asks_for_more
        run_stages(draft, setup.stages, status.wind_down)
        return draft

    def _resize(self, setup: Setup, recommendation: Recommendation, current: int, now: float) -> Draft:
        """Takes a recommendation through the stages, and remembers the result."""
        if setup.keeps_history and self._history:
            self._history.note_size(current, now)
        draft = self._draft(setup, recommendation, current, now)
        status = self.status
        status.claim = draft.claim
        status.is_new_member = False
        self._capacities = draft.recommendation.capacities
        self._timer = inf
        status.outlook = draft.outlook
        if now >= self._refresh_at or not setup.keeps_history:
            self._refresh_at = inf
        if setup.keeps_history:
            self._add_to_history(draft)
        if status.membership and (setup.has_schedules or self._feed.tracker.expected.ramps):
            status.claim = self._look_ahead.claim(draft, status.membership.pool.horizon, self._feed.tracker)
            self._timer = min(self._timer, self._look_ahead.replan_at)
        if setup.winds_down:
            earlier = status.wind_down
            status.wind_down = after_step(earlier, draft)
            if status.wind_down is not earlier and way_back(status.wind_down) != way_back(earlier):
                setup.kept.forget()
        return draft

    def _add_to_history(self, draft: Draft) -> None:
        """Records a step's answer, and sets the timer for when the history alone will change the size."""
        history = self._history
        assert history is not None
        spec = draft.autoscaler.spec
        if draft.recommended is None and draft.recommendation.failures and not (draft.current or draft.size):
            return  # A callout that has yet to answer, as after a restart, is no reason for an empty target to wake.
        # Short of growth, a change is recorded at the end of its second, however often a driver steps before that.
        if self._refresh_at == inf or draft.size > draft.current:
            history.note(draft.recommended, spec.behavior, draft.now, in_use=draft.in_use)
        elif draft.in_use:
            history.wake()
        if draft.recommended is not None and draft.size < draft.recommended:
            self._timer = self._next_second(draft.now)  # Growth that is held back must not wait for a tick.
        elif spec.scale_to_zero and history.idle_since is not None and not draft.asleep:
            self._timer = max(history.idle_since + spec.scale_to_zero.idle_seconds, self._next_second(draft.now))

    def _tick_or_callouts(self, setup: Setup, draft: Draft, is_due: bool) -> tuple[bool, bool]:
        """Returns whether this step is a tick, and whether callouts are due. A tick with callouts waits for them."""
        has_new_replies = self._has_new_replies
        self._has_new_replies = False
        if not setup.calls_out:
            return is_due, False
        lacks_replies = bool(draft.recommendation.unanswered)
        return has_new_replies and not lacks_replies, is_due or lacks_replies

    def _plan_cordons(self, draft: Draft, *, tick: bool) -> RetirePlan | None:
        self._excluded = draft.recommendation.strategy.snapshot.excluded
        if not needs_plan(draft):
            return None
        self._retire_memory.note_retiring(draft.recommendation.causes, draft.now)
        plan = self._retirement(draft, tick=tick)
        self._timer = min(self._timer, plan.wake_at)
        return plan

    def _retirement(self, draft: Draft, *, tick: bool) -> RetirePlan:
        strategy = draft.recommendation.strategy
        return plan_retirement(strategy, demands_of(draft, tick=tick), self._retire_memory, draft.now)

    def _reschedule(self) -> None:
        next_tick_at = self.status.next_tick_at = self._ticks.next_at
        if self._ticks.due or self._has_new_replies:
            self.wake_at = -inf
        else:
            self.wake_at = min(next_tick_at, self._refresh_at, self._timer, self._feed.tracker.changes_at)

    def _next_second(self, now: float) -> float:
        """Each autoscaler's seconds begin at its own `spread`, so that they don't all step at one moment."""
        return floor(now - self._spread + 1e-6) + 1 + self._spread

    # Events.

    def _servers_changed(self, now: float) -> None:
        setup = self._setup
        if setup and not setup.shortcut.is_usable:
            self._timer = -inf
        if self._refresh_at == inf:
            self._refresh_at = self._next_second(now) if setup and setup.keeps_history else now + REFRESH_SECONDS

    def _server_updated(self, event: events.ServerUpdated) -> None:
        old = event.old
        new = event.new
        if self._setup:
            keys = self._setup.retire_keys
            if keys is not None and event.target:
                self._retire_memory.server_changed(old, new, event.target, keys, event.at)
            selector = self._setup.autoscaler.spec.allocatable
            differs = new and (new.labels is not old.labels or new.state != old.state)
            if selector and new and differs and not selector.matches(new.labels):
                self._timer = -inf  # The running totals know nothing of labels.
        self._feed.server_updated(event)

    def _demand_reported(self, event: events.DemandReported) -> None:
        ramps = self._feed.tracker.expected.ramps
        outlook = self._feed.reported(event)
        self._update_follows_servers()
        if self._feed.tracker.expected.ramps != ramps:
            self._look_ahead = LookAhead()
            self._timer = -inf
        elif outlook is not self.status.outlook and self.status.follows_changes:
            self._servers_changed(event.at)

    def _spec_changed(self, event: events.SpecChanged) -> None:
        autoscaler = event.autoscaler
        old = self._last_valid
        new = self._setup = Setup(autoscaler, self.status) if autoscaler else None
        self._last_valid = new or old
        self._forget_what_no_longer_applies(old, new, event.at)
        if event.new_generation:
            self.status.replies = {}
            self._last_round = None
        self._has_new_replies = False
        self._refresh_at = inf
        self._look_ahead = LookAhead()
        if new:
            self._feed.tracker.set_goal(new.wait_goal)

        if autoscaler:
            self._hold_latch.follow(autoscaler.hold_sources, event.at)
        hold_ends_at = self._hold_latch.hold.ends_at if self._hold_latch.hold else inf
        on_edges = not self._ticks_only
        self._ticks = Ticks(autoscaler, event.at, self._spread, on_edges=on_edges, hold_ends_at=hold_ends_at)

        status = self.status
        status.hold = self._hold_latch.in_force_at(event.at)
        status.calls_out = bool(new and new.calls_out)
        status.shrinks_by_history = bool(new and new.shrinks_by_history)
        status.follows_changes = bool(new and (new.keeps_history or not new.shortcut.is_usable))
        self._update_follows_servers()

    def _update_follows_servers(self) -> None:
        """While the spec is not valid, the learning goes on."""
        follows = (
            self._feed.learner.keys or self._feed.tracker.is_active or (self._setup and self._setup.follows_servers)
        )
        self.status.follows_servers = bool(follows)

    def _forget_what_no_longer_applies(self, old: Setup | None, new: Setup | None, now: float) -> None:
        if old is None:
            self.status.wind_down = stored_wind_down(new.autoscaler.status) if new else None
            self._retire_memory = RetireMemory()
            if new:
                self._feed.tracker.startup = StartupTime.from_status(new.autoscaler)
                self.status.startup = stored_startup(new.autoscaler.status)
            return
        if not old.keeps_history:
            self._history = None  # It has not been kept up to date.
        if new is None:
            self._retire_memory = RetireMemory()
            return
        is_retargeted = old.autoscaler.target != new.autoscaler.target
        if is_retargeted or not new.winds_down:
            self.status.wind_down = None
        if is_retargeted or old.retire_keys != new.retire_keys:
            self._retire_memory = RetireMemory()
        if is_retargeted or not new.calls_out:
            self._callouts = CalloutMemory()
        if is_retargeted:
            self._history = None
            self._feed = DemandFeed(self._feed.tracker.for_another_target(now))
            self.status.demands = self._feed.learner.demands
            self.status.startup = None
        elif self._history and old.autoscaler.wake_request != new.autoscaler.wake_request:
            self._history.wake()

    def _replied(self, event: events.Replied) -> None:
        self.status.replies = event.replies
        self._last_round = LastRound(event.question, event.replies, event.at + REPLY_SECONDS)
        self._has_new_replies = True
        if self._setup:
            self._setup.kept.forget()
            waits = bool(self._feed.outlook(event.at).at_most)
            self._callouts.note(self._setup.autoscaler, event.question, event.replies, event.at, anybody_waits=waits)
            self._feed.tracker.set_callout_spare(self._callouts.usual_spare)

    def _pool_changed(self, event: events.PoolChanged) -> None:
        self.status.membership = event.membership
        self.status.claim = None
        self.status.is_new_member = True
        if self._setup:
            self._setup.kept.sizes.clear()
        self._look_ahead = LookAhead()
        self._timer = -inf

    def _observe_trouble(self, event: events.Event) -> None:
        match event:
            case events.EventsMissed():
                self._feed.learner.forget_silence()
                self._retire_memory.watching_since = event.at
                if self._history:
                    self._history.note_gap(event.at)
            case events.Resumed():
                self._feed.learner.skip_time()
            case events.TimePassed():
                self._advance_ticks(event.at)
            case events.UncordonFailed():
                self._retire_memory.cannot_reopen_until = event.at + _UNCORDON_RETRY_SECONDS
            case events.ScaleDownFailed() if self._last_round:
                self._last_round = self._last_round._replace(expires_at=0.0)
