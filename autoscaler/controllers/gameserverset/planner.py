"""Gathers all that a set's plan depends on, and asks `plan_set` for it: on the cache, or on a direct read."""

import asyncio
from collections.abc import Collection
from dataclasses import replace
from functools import partial

from autoscaler.context import Context
from autoscaler.controllers.gameserverset.lookup import as_set_snapshot, identity_of, key_of
from autoscaler.controllers.gameserverset.memory import SetMemory
from autoscaler.controllers.gameserverset.moves.round import RoundResult
from autoscaler.platforms.starts import with_stored_starts
from autoscaler.state.records import TargetRecord
from autoscaler.state.validator import Premise, Validator
from crds.fleetautoscaler import TargetId
from policies.rollout.moving import label_in_move, usual_sizes, with_replicas
from policies.rollout.plan import SetPlan, plan_set, with_release
from policies.rules.evaluation import keys_named
from policies.servers import EVERY_KEY, Key
from policies.snapshot import SetSnapshot


class PassPlanner:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._cluster = context.cluster
        self._validator = Validator(context.cluster, context.reader)

    def plan(
        self,
        snapshot: SetSnapshot,
        memory: SetMemory,
        move: RoundResult | None,
        protected: Collection[Key] = (),
        *,
        is_live: bool = False,
    ) -> tuple[SetSnapshot, SetPlan]:
        """Returns the plan, and the snapshot that it is for. `protected` adds to the keys that spare a server."""
        snapshot = with_release(snapshot, memory.release or snapshot.target.release)
        snapshot = with_stored_starts(snapshot, memory.templates)
        if move:
            snapshot = self._with_fleet_label(snapshot)
        if memory.watch is None or (move and move.waits):
            return snapshot, SetPlan(snapshot.target.release)

        autoscaler = self._cluster.states.acting_on(snapshot.target.id)
        model = autoscaler.record.model if autoscaler else None
        decision = autoscaler.preview(snapshot) if autoscaler and model else None
        keys = {*protected, *(autoscaler.record.protected if autoscaler else EVERY_KEY)}
        waiting = decision.outlook.waiting if decision else 0
        if not is_live:
            memory.watch.follow_backfills(snapshot)
        if snapshot.target.release.on_trial and not is_live:
            seats = keys_named(model.spec.policy, snapshot.target.template) if model else ()
            memory.watch.follow_uptake(snapshot, waiting, seats)
        if move and move.sizes:
            sizes = move.sizes(snapshot, decision)
            keys.update(EVERY_KEY)  # The autoscaler may be the one that is going, or the one that is to come.
        else:
            sizes = usual_sizes(snapshot, decision)
        snapshot = with_replicas(snapshot, sizes.remove_down_to)
        plan = plan_set(
            snapshot,
            self._context.clock.now(),
            protected=keys,
            autoscaled_to=sizes.create_up_to,
            evidence=memory.watch.evidence(snapshot, memory.templates, memory.backoffs, waiting),
            autoscaler=model.spec if model else None,
        )
        memory.watch.is_evacuating = plan.is_evacuating
        return snapshot, memory.watch.without_unnoted(plan)

    async def plan_live(
        self, judged: TargetRecord, memory: SetMemory, move: RoundResult | None
    ) -> tuple[TargetRecord, SetSnapshot, SetPlan]:
        """Plans again on a direct read. A conditional removal guards its own server, but not the count of the rest.

        A set must go on starting servers while the watch of autoscalers is behind. So its autoscaler is no part of the
        premise: that is read too, and whatever either copy protects is spared.
        """
        premise = Premise(
            target=judged,
            relies_on=identity_of,
            in_charge=self._cluster.acting_on(judged.id),
            is_ours=partial(self._context.sets.ownership.acts_on, key_of(judged.id)),
        )
        servers, protected = await asyncio.gather(
            self._validator.list_servers(judged), self._context.reader.protected_keys(judged.id)
        )
        validated = await self._validator.validate(premise, servers)
        snapshot, plan = self.plan(as_set_snapshot(validated.live.snapshot), memory, move, protected, is_live=True)
        return validated.live.record, snapshot, plan

    def _with_fleet_label(self, snapshot: SetSnapshot) -> SetSnapshot:
        target = snapshot.target
        stored = self._context.sets.reporter.status(key_of(target.id)).get("fleetLabel", "")
        fleet = self._cluster.target(TargetId.fleet(target.id.namespace, target.spec.fleet))
        label = label_in_move(snapshot, stored, fleet_exists=fleet is not None)
        return replace(snapshot, target=replace(target, settled_label=label))
