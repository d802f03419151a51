"""Finishes what a deleted set or a withdrawn move has left behind: servers, and marks on a Fleet's GameServerSets.

It rests on direct reads alone, since it also has to work once our CRDs have been deleted.
"""

import asyncio
import logging
from dataclasses import dataclass, field

from autoscaler.controllers.gameserverset.moves.move import MoveMemory
from autoscaler.controllers.gameserverset.moves.withdrawal import marked_sets, withdraw
from autoscaler.controllers.gameserverset.orphans import Orphans, OrphanSweeper
from autoscaler.controllers.gameserverset.revisions import orphan_revisions
from autoscaler.controllers.gameserverset.server_owners import OwnerWriter
from autoscaler.kube.client import Client
from autoscaler.kube.clock import Clock
from autoscaler.kube.conditional import get_if_there
from autoscaler.kube.queue import WorkQueue
from autoscaler.kube.resources import SETS, ObjectKey
from autoscaler.platforms.adapter import ServerKind
from autoscaler.platforms.fleet_sets import is_terminating, marked_by
from autoscaler.platforms.registry import CORDONED_KINDS, OUR_SET, servers_of
from autoscaler.state.cluster import ClusterState
from autoscaler.state.live_read import LiveReader
from autoscaler.state.ownership import Ownership
from autoscaler.state.records import TargetRecord, target_record
from autoscaler.state.sets_by_fleet import named_fleet
from crds.fleetautoscaler import TargetId
from policies.rollout.moving import FILL_SECONDS
from policies.snapshot import SetTarget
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
class _Progress:
    since: float
    move: MoveMemory = field(default_factory=MoveMemory)


class LeftoverController:
    def __init__(
        self, client: Client, cluster: ClusterState, reader: LiveReader, ownership: Ownership, clock: Clock
    ) -> None:
        self._client = client
        self._cluster = cluster
        self._reader = reader
        self._ownership = ownership
        self._clock = clock.now
        self._owners = OwnerWriter(client)
        self._sweeper = OrphanSweeper(client, reader)
        self._queue = WorkQueue(self._reconcile, workers=4, total_workers=16, first_backoff=0.2)
        self._searches = WorkQueue(self._search, workers=1, first_backoff=1, max_backoff=60)
        self._progress: dict[ObjectKey, _Progress] = {}

    async def run(self) -> None:
        await asyncio.gather(self._queue.run(), self._searches.run())

    def search(self) -> None:
        """Looks for what was left while no process led."""
        self._searches.add("")

    def target_changed(self, old: TargetRecord | None, new: TargetRecord | None) -> None:
        record = new or old
        if record is None or record.id != TargetId.our_set(record.id.namespace, record.id.name):
            return
        if _is_going(new) or (old and (old.uid, named_fleet(old)) != (record.uid, named_fleet(new))):
            key = ObjectKey(record.id.namespace, record.id.name)
            self._progress.pop(key, None)
            self._queue.add(key)

    async def _search(self, _: str) -> float | None:
        if not self._ownership.term:
            return None
        namespace = self._cluster.namespace
        for body in await marked_sets(self._client, namespace):
            self._queue.add(ObjectKey(body["metadata"]["namespace"], marked_by(body)))
        owners = set(self._cluster.server_index.owners())
        for kind in CORDONED_KINDS:
            if not self._cluster.has_cached(kind):
                owners |= {server.owner for server in await self._sweeper.labelled(kind, namespace) if server.owner}
        for owner in owners:
            if owner == TargetId.our_set(owner.namespace, owner.name) and _is_going(self._cluster.target(owner)):
                self._queue.add(ObjectKey(owner.namespace, owner.name))
        return _SEARCH_SECONDS

    async def _reconcile(self, key: ObjectKey) -> float | None:
        progress = self._progress.setdefault(key, _Progress(self._clock()))
        again = await self._sync(key, progress) if self._ownership.term else None
        if again is None:
            self._progress.pop(key, None)
        return again

    async def _sync(self, key: ObjectKey, progress: _Progress) -> float | None:
        """Returns the seconds until the next look, or None if nothing is left."""
        waited = self._clock() - progress.since
        body = await get_if_there(self._client, SETS.path(*key))
        if body and is_terminating(body) and "orphan" in body["metadata"].get("finalizers", ()):
            await orphan_revisions(self._client, *key)
        record = target_record(OUR_SET, body) if body else None
        target = record.target if record else None
        if record and not (isinstance(target, SetTarget) and self._ownership.covers(key)):
            return None
        assert target is None or isinstance(target, SetTarget)
        standing = None if target is None or target.deleting else target
        if not await withdraw(self._client, self._reader, self._owners, key, standing, progress.move, self._clock()):
            return _MOVE_SECONDS
        if waited < GRACE_SECONDS:  # A round that was under way may also have marked a set since.
            return GRACE_SECONDS - waited
        kinds = [kind for kind in CORDONED_KINDS if target is None or kind is not servers_of(target)]
        are_left = [await self._wind_down(key, kind, waited) for kind in kinds]
        if any(are_left):
            return min(max(_MIN_POLL_SECONDS, waited / 20), _MAX_POLL_SECONDS)
        if target is None:
            await self._sweeper.delete_revisions(key)
        return None

    async def _wind_down(self, key: ObjectKey, kind: ServerKind, waited: float) -> bool:
        """Returns whether there are servers to look at again."""
        orphans = Orphans(key, kind, await self._sweeper.labelled(kind, *key))
        if not orphans.servers or await self._sweeper.were_asked_to_stay(key):
            return False
        if waited < FILL_SECONDS and await self._sweeper.await_a_fleet(orphans):
            return True
        autoscaler = self._cluster.acting_on(TargetId.our_set(*key))
        rules = autoscaler.model.spec.retire if autoscaler and autoscaler.model else None
        plan = await self._sweeper.wind_down(orphans, self._clock(), rules.remove_labels if rules else None)
        if plan.remove or plan.cordon:
            idle = counted(len(plan.remove), "idle server")
            log.info("The set %s has been deleted: removing %s, and waiting for %d in use", key, idle, len(plan.in_use))
        return True


def _is_going(record: TargetRecord | None) -> bool:
    return record is None or bool(record.target and record.target.deleting)
