"""Takes the first step of a new Scaler, with the callouts' replies that a dry run assumes or fetches."""

from collections.abc import Mapping, Sequence

from autoscaler.dryrun.answers import Assumed, assumed_replies
from autoscaler.dryrun.demands import reports_for
from autoscaler.dryrun.inputs.inventory import Inventory
from crds.fields.policy import Node
from crds.fleetautoscaler import FleetAutoscaler
from policies.decision import Decision
from policies.pools.members import Claim
from policies.pools.pool import Membership
from policies.retire.plan import RetirePlan
from policies.rules.replies import Question, Replies
from policies.scaler import events
from policies.scaler.scaler import Scaler
from policies.snapshot import Snapshot
from policies.waiting.report import Ramp, Report


class NewScalers:
    """Stands for a controller that has just started.

    `answers` stand in for callouts. Only with `call` are the others made, and only to `allowed_hosts` if there are any.
    Where a method takes `waiting`, that stands in for what the autoscaler's FleetDemands say of who waits.
    """

    def __init__(
        self,
        inventory: Inventory,
        now: float,
        *,
        answers: Mapping[str, Assumed],
        call: bool,
        allowed_hosts: Sequence[str],
    ) -> None:
        self.now = now
        self._inventory = inventory
        self._answers = answers
        self._call = call
        self._allowed_hosts = allowed_hosts
        # By autoscaler and spec. One in a pool is stepped twice, and its callouts are made once.
        self._fetched: dict[tuple[str, ...], Replies] = {}

    def claim(
        self,
        autoscaler: FleetAutoscaler,
        snapshot: Snapshot,
        membership: Membership,
        waiting: int | None,
        *,
        may_call: bool,
    ) -> Claim | None:
        """Returns what an autoscaler asks of its pool."""
        scaler, _ = self._start(autoscaler, snapshot, membership, waiting, call=self._call and may_call)
        scaler.step(snapshot, self.now)
        return scaler.status.claim

    def decide(
        self, autoscaler: FleetAutoscaler, snapshot: Snapshot, membership: Membership | None, waiting: int | None
    ) -> tuple[Decision, RetirePlan, list[str]]:
        """Returns the decision and the cordons of an autoscaler's first tick, and notes on its callouts and pool."""
        scaler, notes = self._start(autoscaler, snapshot, membership, waiting, call=self._call)
        pool = autoscaler.pool_in_status
        if membership is None and pool:
            notes.append(
                f"Its status puts it in the FleetPool {pool}. None that was read selects it, so none limits it."
            )
        step = scaler.step(snapshot, self.now)
        assert step is not None  # A new Scaler is always due.
        assert step.decision is not None
        decision = step.decision
        for node in decision.unanswered:
            flag = f"--answer {node.name}=N" if node.name else "--answer N"
            notes.append(f"The answer of {node.label} is missing: assume one with {flag}, or ask it with --call.")
        if not (decision.unanswered or decision.error):
            notes += decision.faults
        if step.retirement is None:
            return decision, RetirePlan(), notes
        # The step's own plan is not a tick's if a callout is still to be answered.
        return decision, scaler.preview(snapshot, self.now, tick=True).retirement, notes

    def decide_later(self, autoscaler: FleetAutoscaler, snapshot: Snapshot, moment: float, requests: int) -> Decision:
        """Returns the decision at another time, outside any pool, with so many requests due. It makes no callout."""
        scaler = Scaler(autoscaler, moment)
        if requests:
            scaler.observe(events.DemandReported(moment, "", Report(expected=(Ramp(moment, requests),))))
        if scaler.status.calls_out:
            assumed, _ = assumed_replies(autoscaler.spec.policy, self._answers)
            replies = {**self._fetched.get(_key_of(autoscaler), {}), **assumed}
            scaler.observe(events.Replied(moment, replies, Question.about(snapshot)))
        return scaler.preview(snapshot, moment).decision

    def _start(
        self,
        autoscaler: FleetAutoscaler,
        snapshot: Snapshot,
        membership: Membership | None,
        waiting: int | None,
        *,
        call: bool,
    ) -> tuple[Scaler, list[str]]:
        """Returns a new Scaler that has its reports and its replies, and a note on each reply that was assumed."""
        assumed, notes = assumed_replies(autoscaler.spec.policy, self._answers)
        scaler = Scaler(autoscaler, self.now)
        scaler.observe(events.PoolChanged(membership))
        for name, report in reports_for(self._inventory, autoscaler, self.now, waiting).items():
            scaler.observe(events.DemandReported(self.now, name, report))
        fetched = self._fetch(scaler, autoscaler, snapshot, assumed) if call and scaler.status.calls_out else {}
        if scaler.status.calls_out:
            scaler.observe(events.Replied(self.now, {**fetched, **assumed}, Question.about(snapshot)))
        return scaler, notes

    def _fetch(self, scaler: Scaler, autoscaler: FleetAutoscaler, snapshot: Snapshot, assumed: Replies) -> Replies:
        """Makes the callouts whose replies are not assumed."""

        def unanswered(so_far: Replies) -> Sequence[Node]:
            return scaler.unanswered(snapshot, self.now, {**so_far, **assumed})

        if not unanswered({}):
            return {}
        from autoscaler.dryrun.calls import call_out

        key = _key_of(autoscaler)
        if key not in self._fetched:
            self._fetched[key] = call_out(self._inventory, snapshot, unanswered, self._allowed_hosts)
        return self._fetched[key]


def _key_of(autoscaler: FleetAutoscaler) -> tuple[str, ...]:
    metadata = autoscaler.metadata
    return autoscaler.api_version, metadata.namespace, metadata.name, autoscaler.spec.model_dump_json()
