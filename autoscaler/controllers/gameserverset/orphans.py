"""Winds down the servers of a deleted set. The controller does this by itself, and `fleetscale sweep` without one."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import NamedTuple

from autoscaler.controllers.gameserverset.revisions import stored_revisions
from autoscaler.controllers.retire.writer import CordonWriter, Place
from autoscaler.controllers.writes import Write, failures
from autoscaler.kube.client import Client
from autoscaler.kube.conditional import get_if_there
from autoscaler.kube.resources import ApiError, ObjectKey, Outdated
from autoscaler.platforms.adapter import ServerKind
from autoscaler.platforms.agones import AGONES_SERVERS, FLEETS
from autoscaler.platforms.fleet_sets import count_of, is_terminating, replicas_of
from autoscaler.state.live_read import LiveReader
from crds.fleetautoscaler import TargetId
from crds.labels import FLEET_LABEL, OUR_SET_LABEL
from policies.rollout.orphans import OrphanPlan, plan_orphans
from policies.servers import DRAINING, Server


class Orphans(NamedTuple):
    """Holds the servers of one kind that carry the label of a set that has gone."""

    key: ObjectKey
    kind: ServerKind
    servers: list[Server]


class OrphanSweeper:
    def __init__(self, client: Client, reader: LiveReader) -> None:
        self._client = client
        self._reader = reader
        self._writer = CordonWriter(client)

    async def labelled(
        self, kind: ServerKind, namespace: str | None, name: str = "", *, may_be_refused: bool = True
    ) -> list[Server]:
        """Lists the live servers of one set, or of all."""
        selector = f"{OUR_SET_LABEL}={name}" if name else OUR_SET_LABEL
        try:
            found = await self._reader.list_servers(kind, namespace, selector)
        except ApiError as error:
            # The platform is not installed, or the chart has it switched off.
            if not (error.status == 404 or (may_be_refused and error.status == 403)):
                raise
            return []
        return [server for server in found.everyone() if server.owner and not server.dying]

    async def were_asked_to_stay(self, key: ObjectKey) -> bool:
        """Whether the set was deleted with `--cascade=orphan`. Only that leaves its revisions with no owner."""
        revisions = await stored_revisions(self._client, *key)
        return any(not revision.owner_uid for revision in revisions)

    async def await_a_fleet(self, orphans: Orphans) -> bool:
        """Whether a Fleet is to serve the same matchmakers, and has no Ready server yet."""
        if orphans.kind is not AGONES_SERVERS:
            return False
        for name in {server.labels.get(FLEET_LABEL, "") for server in orphans.servers} - {""}:
            fleet = await get_if_there(self._client, FLEETS.path(orphans.key.namespace, name))
            if fleet and not is_terminating(fleet) and replicas_of(fleet) and not count_of(fleet, "readyReplicas"):
                return True
        return False

    async def wind_down(self, orphans: Orphans, now: float, labels: Collection[str] | None = None) -> OrphanPlan:
        """Removes the idle servers and cordons the rest. `labels` are those that matchmakers select by."""
        are_pods = orphans.kind is not AGONES_SERVERS
        if labels is None:
            labels = () if are_pods else (FLEET_LABEL,)
        plan = plan_orphans(TargetId.our_set(*orphans.key), orphans.servers, labels, are_pods=are_pods)
        place = Place(orphans.kind, orphans.key.namespace)
        removals = (self._writer.remove(place, server, whatever_its_use=False) for server in plan.remove)
        cordons = (
            self._writer.cordon(place, server, _reason(server), labels, now, by_user=server.cordon.by_user)
            for server in plan.cordon
        )
        await _all_that_still_apply([*removals, *cordons])
        return plan

    async def delete_revisions(self, key: ObjectKey) -> None:
        """The garbage collector leaves these if the CRD went before it had seen the set go."""
        for revision in await stored_revisions(self._client, *key):
            if revision.owner_uid:
                with suppress(ApiError):
                    await self._client.delete(revision.path, {"preconditions": {"uid": revision.uid}})


def _reason(server: Server) -> str:
    return server.cordon.reason or DRAINING


async def _all_that_still_apply(writes: Iterable[Write]) -> None:
    """A server that has changed is judged again in the next round."""
    for error in await failures(writes):
        if not isinstance(error, Outdated):
            raise error
