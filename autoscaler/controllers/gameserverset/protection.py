"""Sees to it that each of a set's servers has both its owners: the set, and the namespace by which it outlives that.

A new server gets them when it is created. This catches those that are older, and those that a deleted set left.
"""

from collections.abc import Callable

from autoscaler.controllers.gameserverset.memory import SetMemory
from autoscaler.controllers.gameserverset.server_owners import OwnerWriter
from autoscaler.kube.resources import ApiError, Outdated
from autoscaler.platforms.children import owner_reference
from autoscaler.platforms.owners import own_patch
from autoscaler.platforms.registry import servers_of
from policies.snapshot import Snapshot, is_set

# Between so many servers, the set has a pass.
_AT_ONCE = 64
_NEXT_SECONDS = 0.05
_RETRY_SECONDS = 10.0
_REFUSALS = (400, 403, 422)


class Protector:
    """A refusal does not stop the set, since players need servers all the same. Its status says what is at stake."""

    def __init__(self, owners: OwnerWriter, clock: Callable[[], float]) -> None:
        self._owners = owners
        self._clock = clock

    async def read_namespace(self, namespace: str, memory: SetMemory) -> None:
        if memory.namespace or self._clock() < memory.protect_at:
            return
        try:
            memory.namespace = await self._owners.namespace_reference(namespace)
        except ApiError as error:
            self._note_refusal(error, memory)

    async def protect(self, snapshot: Snapshot, memory: SetMemory) -> float | None:
        """Patches some of the servers that need it, those in use first. Returns when to come back, if at all."""
        assert is_set(snapshot)
        if memory.namespace is None or self._clock() < memory.protect_at:
            return memory.protect_at
        lacking = [
            server
            for server in snapshot.members.live()
            # One with no version is still being created.
            if server.version and not (server.child.outlives_owner and server.child.owner_uid == snapshot.target.uid)
        ]
        if snapshot.target.deleting or not lacking:
            was_refused = bool(memory.unprotected)
            memory.unprotected = ""
            return self._clock() if was_refused else None
        owners = [owner_reference(snapshot.target), memory.namespace]
        try:
            newest = await self._owners.patch_all(
                servers_of(snapshot.target), lacking[:_AT_ONCE], lambda _, metadata: own_patch(metadata, owners)
            )
        except Outdated:
            return self._clock() + _NEXT_SECONDS
        except ApiError as error:
            self._note_refusal(error, memory)
            return self._clock()
        return self._clock() + _NEXT_SECONDS if newest else None

    def _note_refusal(self, error: ApiError, memory: SetMemory) -> None:
        if error.status not in _REFUSALS:
            raise error
        memory.unprotected = str(error)
        memory.protect_at = self._clock() + _RETRY_SECONDS
