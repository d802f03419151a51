"""Gives servers in use to a Fleet, each to the set in which Agones will treat it rightly.

Agones takes every server of its active set to have the Fleet's template, and would use it again after its match. So
those of another template go to a set with no replicas.
"""

import asyncio

from autoscaler.controllers.gameserverset.moves.fleet_api import LiveFleet, name_of
from autoscaler.controllers.gameserverset.moves.round import Round
from autoscaler.kube.client import Json
from autoscaler.kube.clock import monotonic
from autoscaler.platforms.agones import FLEET_SETS
from autoscaler.platforms.fleet_sets import (
    controlled_by,
    has_template,
    is_attached,
    is_for_old_servers,
    is_terminating,
    set_for_old_servers,
)
from autoscaler.platforms.owners import hand_back_patch, reference_to
from policies.rollout.fleet_sets import Purpose
from policies.servers import Server

_ATTACH_SECONDS = 2.0
_POLL_SECONDS = 0.1


async def give(this: Round, live: LiveFleet, servers: list[Server], active: Json) -> None:
    """Gives the servers to the `active` set, or to the one for old servers. The holds on both must have settled."""
    revisions = {server.revision for server in servers}
    current = {revision for revision in revisions if has_template(active, this.templates.get(revision))}
    await _give_to(this, live, active, [server for server in servers if server.revision in current])
    if revisions == current:
        return
    old_set = await _ensure_old_set(this, live)
    await _give_to(this, live, old_set, [server for server in servers if server.revision not in current])
    if not is_attached(old_set):
        await _attach(this, name_of(old_set))


async def _give_to(this: Round, live: LiveFleet, fleet_set: Json, servers: list[Server]) -> None:
    owner = reference_to(FLEET_SETS.api_version, "GameServerSet", fleet_set)

    def patch_for(_: Server, metadata: Json) -> Json | None:
        return hand_back_patch(metadata, owner, this.fleet.name, keeps_revision=is_for_old_servers(fleet_set))

    version = await this.api.writer.set_owners(live.place, servers, patch_for)
    await this.wait_for_cache(version)


async def _ensure_old_set(this: Round, live: LiveFleet) -> Json:
    assert live.body is not None
    for body in controlled_by(live.body, live.sets):
        if is_for_old_servers(body) and not is_terminating(body):
            return body
    body = set_for_old_servers(live.body, this.target.id.name, await this.namespace_reference())
    return await this.api.client.create(FLEET_SETS.path(this.fleet.namespace), body)


async def _attach(this: Round, name: str) -> None:
    """Waits a moment for the Fleet to get the set. Until then it would start a server for each of those matches."""
    deadline = monotonic() + _ATTACH_SECONDS
    while monotonic() < deadline:
        await asyncio.sleep(_POLL_SECONDS)
        live = await this.read_fleet()
        if all(is_attached(body) for body in live.sets if name_of(body) == name):
            return
        await this.sync(live, Purpose.GIVE)
