"""Finishes what a deleted set or a withdrawn move has left behind: servers, and marks on a Fleet's GameServerSets.

It rests on direct reads alone, since it also has to work once our CRDs have been deleted.
"""

import logging
from dataclasses import dataclass, field
from functools import partial

from autoscaler.context import Context
from autoscaler.controllers.gameserverset.lookup import key_of, set_in
from autoscaler.controllers.gameserverset.moves.fleet_api import FleetApi
from autoscaler.controllers.gameserverset.moves.memory import FleetSetsMemory
from autoscaler.controllers.gameserverset.moves.withdrawal import withdraw
from autoscaler.controllers.gameserverset.orphans import (
    find_orphans,
    is_fleet_starting,
    sets_with_marks,
    sets_with_servers,
    wind_down,
)
from autoscaler.controllers.gameserverset.revisions import delete_owned_revisions, orphan_revisions, were_orphaned
from autoscaler.controllers.leftovers import SearchJob
from autoscaler.kube.conditional import get_if_there
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import SETS, ObjectKey
from autoscaler.platforms.adapter import ServerKind
from autoscaler.platforms.fleet_sets import is_terminating
from autoscaler.platforms.registry import CORDONED_KINDS, OUR_SET, is_managed_by_us, servers_of
from autoscaler.state.events import Controller
from autoscaler.state.records import TargetRecord, target_record
from autoscaler.state.server_writer import ServerWriter
from crds.fleetautoscaler import TargetId
from policies.rollout.moving import FILL_SECONDS
from policies.wording import counted

log = logging.getLogger(__name__)
# A set that is deleted and made again within this time, as by a forced sync, finds its servers as they were.
GRACE_SECONDS = 10.0
_MOVE_SECONDS = 0.5
_MIN_POLL_SECONDS = 2.0
_MAX_POLL_SECONDS = 10.0
# An API server that is starting refuses a list for a moment, which looks as if there were nothing to find.
_SEARCH_SECONDS = 600.0


@dataclass
class _WindDown:
    since: float
    fleet_sets: FleetSetsMemory = field(default_factory=FleetSetsMemory)


class DeletedSetController(Controller):
    def __init__(self, context: Context) -> None:
        self._client = context.client
        self._cluster = context.cluster
        self._ownership = context.sets.ownership
        self._now = context.clock.now
        self._api = FleetApi(context.client, context.reader, ServerWriter(context.client, context.clock.now))
        self._queue = WorkQueue(self._reconcile, workers=4, total_workers=16, first_backoff=0.2)
        self._under_way: dict[ObjectKey, _WindDown] = {}

    async def run(self) -> None:
        await self._queue.run()

    def target_changed(self, old: TargetRecord | None, new: TargetRecord | None) -> None:
        record = new or old
        if record is None or not is_managed_by_us(record.id):
            return
        is_replaced = old is not None and old.uid != record.uid
        names_another_fleet = old is not None and _named_fleet(old) != _named_fleet(new)
        if _is_going(new) or is_replaced or names_another_fleet:
            key = key_of(record.id)
            self._under_way.pop(key, None)
            self._queue.add(key)

    def searches(self) -> list[SearchJob]:
        find_servers = [partial(self._find_servers, kind) for kind in CORDONED_KINDS]
        return [SearchJob("what deleted sets have left", [self._find_marks, *find_servers], _SEARCH_SECONDS)]

    async def _find_marks(self) -> None:
        for key in await sets_with_marks(self._api, self._cluster.namespace):
            self._queue.add(key)

    async def _find_servers(self, kind: ServerKind) -> None:
        if self._cluster.has_cached(kind):
            keys = {key_of(owner) for owner in self._cluster.server_index.owners() if is_managed_by_us(owner)}
        else:
            keys = await sets_with_servers(self._api.reader, kind, self._cluster.namespace)
        for key in keys:
            if _is_going(self._cluster.target(TargetId.our_set(*key))):
                self._queue.add(key)

    async def _reconcile(self, key: ObjectKey) -> float | None:
        progress = self._under_way.setdefault(key, _WindDown(self._now()))
        again = await self._sync(key, progress) if self._ownership.term else None
        if again is None:
            self._under_way.pop(key, None)
        return again

    async def _sync(self, key: ObjectKey, progress: _WindDown) -> float | None:
        """Returns the seconds until the next pass, or None if nothing is left."""
        waited = self._now() - progress.since
        body = await get_if_there(self._client, SETS.path(*key))
        target = None
        if body:
            if is_terminating(body) and "orphan" in body["metadata"].get("finalizers", ()):
                await orphan_revisions(self._client, *key)
            target = set_in(target_record(OUR_SET, body))
            if target is None or not self._ownership.covers(key):
                return None

        staying = None if target is None or target.deleting else target
        if not await withdraw(self._api, key, staying, progress.fleet_sets, self._now()):
            return _MOVE_SECONDS
        if waited < GRACE_SECONDS:  # A round that was under way may also have marked a set since.
            return GRACE_SECONDS - waited

        # A new set of the same name takes over the servers of its own kind.
        kinds = [kind for kind in CORDONED_KINDS if target is None or kind is not servers_of(target)]
        are_left = [await self._wind_down(key, kind, waited) for kind in kinds]
        if any(are_left):
            return min(max(_MIN_POLL_SECONDS, waited / 20), _MAX_POLL_SECONDS)
        if target is None:
            await delete_owned_revisions(self._client, *key)
        return None

    async def _wind_down(self, key: ObjectKey, kind: ServerKind, waited: float) -> bool:
        """Returns whether there are servers to come back to."""
        orphans = await find_orphans(self._api.reader, key, kind)
        if not orphans.servers or await were_orphaned(self._client, *key):
            return False
        if waited < FILL_SECONDS and await is_fleet_starting(self._client, orphans):
            return True
        autoscaler = self._cluster.acting_on(TargetId.our_set(*key))
        rules = autoscaler.model.spec.retire if autoscaler and autoscaler.model else None
        plan = await wind_down(self._api.writer, orphans, rules.remove_labels if rules else None)
        if plan.remove or plan.cordon:
            idle = counted(len(plan.remove), "idle server")
            log.info("The set %s has been deleted: removing %s, and waiting for %d in use", key, idle, len(plan.in_use))
        return True


def _is_going(record: TargetRecord | None) -> bool:
    return record is None or bool(record.target and record.target.deleting)


def _named_fleet(record: TargetRecord | None) -> TargetId | None:
    return record.target.named_fleet if record and record.target else None
