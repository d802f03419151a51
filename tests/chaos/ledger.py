"""The ledger of claims. It judges each by what the API server holds, and asks fleetscale nothing.

Every way of losing a server is permanent. So one direct read at the end of a match finds any loss during it, even
one that happened while no watch was open.
"""

import asyncio
from dataclasses import dataclass

from autoscaler.kube.resources import PODS, ApiError, ClusterError
from autoscaler.sandbox.stand_in import is_terminating, name_of
from tests.chaos.report import Loss
from tests.support.stand_ins.carrier_stand_in import is_out_of_service
from tests.support.stand_ins.workload_stand_in import annotations_of, controller_of

# Written with each claim, so that a claim whose answer was lost can still be recognised.
MATCH = "example.com/match"


def annotation(server, key):
    return annotations_of(server).get(key)


def way_out(server):
    """How a server or pod is on its way out, or None if it is not."""
    if is_terminating(server):
        return "terminating"
    if is_out_of_service(server):
        return "out of service"
    state = server.get("status", {}).get("state")
    return state if state in ("Shutdown", "Exited", "Failed", "Unhealthy") else None


def _fate(found, uid):
    if found is None:
        return "deleted"
    return "replaced" if uid not in (None, found["metadata"]["uid"]) else way_out(found)


async def until_answered(request):
    """Repeats a request through an outage of the API server. Returns None if the object is not there."""
    while True:
        try:
            return await request()
        except ApiError as error:
            # An API server that has just started may refuse requests, or not know a custom resource yet.
            if error.status == 404 and '" not found' in str(error):
                return None
            if error.status in (400, 409, 422):
                raise
        except ClusterError:
            pass
        await asyncio.sleep(0.3)


@dataclass(frozen=True)
class Claim:
    match: str
    name: str
    uid: str | None
    # On OpenKruiseGame, the pod that owned the GameServer when it was claimed.
    pod_uid: str | None


class Ledger:
    """`circumstances` says what is going on, for the report of a loss."""

    def __init__(self, game, report, note, circumstances=str):
        self._game, self._report, self._note = game, report, note
        self._circumstances = circumstances

    def open(self, match, server):
        """Enter a claim that has been won."""
        owner = controller_of(server)
        self._report.counts["claims won"] += 1
        pod_uid = owner["uid"] if owner.get("kind") == "Pod" else None
        return Claim(match, name_of(server), server["metadata"].get("uid"), pod_uid)

    async def close(self, claim):
        """Judge a claim as its match ends. Returns whether it still has its server."""
        how = _fate(await self.read(self._game.platform.servers, claim.name), claim.uid)
        if not how and claim.pod_uid and (fate := _fate(await self.read(PODS, claim.name), claim.pod_uid)):
            how = f"pod {fate}"
        if how:
            self._report.losses.append(Loss(claim.name, how, self._circumstances()))
            self._note(f"LOST {claim.name} in match {claim.match}: {how}")
        return not how

    def read(self, resource, name):
        space = self._game.space
        return until_answered(lambda: space.client.get(resource.path(space.name, name)))
