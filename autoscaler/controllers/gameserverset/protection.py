"""Sees to it that each of a set's servers has both its owners: the set, and the namespace by which it outlives that.

A new server gets them when it is created. This catches those that are older, and those that a deleted set left.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

from autoscaler.controllers.gameserverset.moves.fleet_api import namespace_reference
from autoscaler.kube.client import Client, Json
from autoscaler.kube.conditional import is_refusal
from autoscaler.kube.resources import ApiError, Outdated
from autoscaler.platforms.children import owner_reference
from autoscaler.platforms.owners import own_patch
from autoscaler.state.server_writer import ServerWriter, place_of
from policies.servers import Server
from policies.snapshot import SetSnapshot
from policies.targets import SetTarget

# Between so many servers, the set has a pass.
_BATCH_SIZE = 64
_NEXT_BATCH_SECONDS = 0.05
_RETRY_SECONDS = 10.0


@dataclass
class Protection:
    """Protects one set's servers. A refusal does not stop the set, since players need servers all the same."""

    # The reference to the namespace, once that has been read.
    namespace: Json | None = None
    # Why some servers lack that owner, if they do, for the set's status.
    refusal: str = ""
    _retry_at: float = -inf

    async def read_namespace(self, client: Client, name: str, now: Callable[[], float]) -> None:
        if self.namespace or now() < self._retry_at:
            return
        try:
            self.namespace = await namespace_reference(client, name)
        except ApiError as error:
            self._note_refusal(error, now())

    async def protect(self, writer: ServerWriter, snapshot: SetSnapshot, now: Callable[[], float]) -> float:
        """Patches a batch of the servers that need it, those in use first. Returns when to come back, or inf."""
        if self.namespace is None or now() < self._retry_at:
            return self._retry_at if self.refusal else inf
        target = snapshot.target
        lacking = [server for server in snapshot.members.live() if _lacks_an_owner(server, target)]
        if target.deleting or not lacking:
            was_refused = bool(self.refusal)
            self.refusal = ""
            return now() if was_refused else inf  # The next pass puts status right.
        owners = [owner_reference(target), self.namespace]
        batch = lacking[:_BATCH_SIZE]
        try:
            version = await writer.set_owners(place_of(target), batch, lambda _, metadata: own_patch(metadata, owners))
        except Outdated:
            return now() + _NEXT_BATCH_SECONDS
        except ApiError as error:
            self._note_refusal(error, now())
            return now()
        return now() + _NEXT_BATCH_SECONDS if version else inf

    def _note_refusal(self, error: ApiError, now: float) -> None:
        if not is_refusal(error):
            raise error
        self.refusal = str(error)
        self._retry_at = now + _RETRY_SECONDS


def _lacks_an_owner(server: Server, target: SetTarget) -> bool:
    if not server.version:  # It is still being created.
        return False
    return not server.child.outlives_owner or server.child.owner_uid != target.uid
