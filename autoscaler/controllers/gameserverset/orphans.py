"""Winds down the servers of a deleted set. The controller does this by itself, and `fleetscale sweep` without one."""

from collections.abc import Collection
from typing import NamedTuple

from autoscaler.controllers.gameserverset.moves.fleet_api import FleetApi
from autoscaler.kube.client import Client
from autoscaler.kube.conditional import get_if_there, write_unchanged
from autoscaler.kube.resources import ObjectKey
from autoscaler.platforms.adapter import ServerKind
from autoscaler.platforms.agones import FLEETS
from autoscaler.platforms.fleet_sets import count_of, is_terminating, marked_by, replicas_of
from autoscaler.state.live_read import LiveReader
from autoscaler.state.server_writer import Place, ServerWriter
from crds.fleetautoscaler import TargetId
from crds.labels import FLEET_LABEL, OUR_SET_LABEL
from policies.rollout.orphans import OrphanPlan, plan_orphans
from policies.servers import DRAINING, Server


class Orphans(NamedTuple):
    """Holds the servers of one kind that carry the label of a set that has gone."""

    key: ObjectKey
    kind: ServerKind
    servers: list[Server]


async def sets_with_marks(api: FleetApi, namespace: str | None) -> set[ObjectKey]:
    """Returns our sets, deleted or not, that have marked one of Agones's."""
    return {ObjectKey(body["metadata"]["namespace"], marked_by(body)) for body in await api.marked_sets(namespace)}


async def sets_with_servers(reader: LiveReader, kind: ServerKind, namespace: str | None) -> set[ObjectKey]:
    """Returns our sets, deleted or not, whose label is on a live server of this kind."""
    servers = await reader.live_servers(kind, namespace, OUR_SET_LABEL, empty_on=(404,))
    return {ObjectKey(server.owner.namespace, server.owner.name) for server in servers if server.owner}


async def find_orphans(reader: LiveReader, key: ObjectKey, kind: ServerKind) -> Orphans:
    servers = await reader.live_servers(kind, key.namespace, f"{OUR_SET_LABEL}={key.name}", empty_on=(403, 404))
    return Orphans(key, kind, [server for server in servers if server.owner])


async def is_fleet_starting(client: Client, orphans: Orphans) -> bool:
    """Whether a Fleet is to serve the same matchmakers as these servers, and has no Ready server yet."""
    if FLEET_LABEL not in orphans.kind.matchmaker_labels:
        return False
    names = {server.labels.get(FLEET_LABEL, "") for server in orphans.servers} - {""}
    for name in names:
        fleet = await get_if_there(client, FLEETS.path(orphans.key.namespace, name))
        if fleet and not is_terminating(fleet) and replicas_of(fleet) and not count_of(fleet, "readyReplicas"):
            return True
    return False


async def wind_down(writer: ServerWriter, orphans: Orphans, labels: Collection[str] | None = None) -> OrphanPlan:
    """Removes the idle servers and cordons the rest. `labels` are those that matchmakers select by, if not the usual.

    A server that has changed meanwhile is left for the next round to judge.
    """
    kind = orphans.kind
    if labels is None:
        labels = kind.matchmaker_labels
    plan = plan_orphans(TargetId.our_set(*orphans.key), orphans.servers, labels, are_pods=kind.are_plain_pods)
    place = Place(kind, orphans.key.namespace)
    writes = [writer.recheck_and_remove(place, server) for server in plan.remove]
    for server in plan.cordon:
        reason = server.cordon.reason or DRAINING
        writes.append(writer.cordon(place, server, reason, labels, by_user=server.cordon.by_user))
    await write_unchanged(writes)
    return plan
