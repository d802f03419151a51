"""Makes the keeper's PersistentVolumeClaim, and keeps it as the chart's values ask.

Were it one of the chart's objects, a claim that never binds would fail `helm --wait`, and a size or class that the
cluster refuses would fail the upgrade. Here either costs only a note.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from typing import NamedTuple

from autoscaler.history.store import Store
from autoscaler.kube.client import Client, Json
from autoscaler.kube.conditional import delete_version, get_if_there
from autoscaler.kube.quantities import quantity
from autoscaler.kube.resources import ClusterError, ObjectKey, Outdated, Resource
from crds.conditions import from_timestamp, to_timestamp

log = logging.getLogger(__name__)
CLAIMS = Resource("v1", "persistentvolumeclaims")
# Of several claims of one release, the chart gives the keeper the one with the latest time here.
IN_USE_ANNOTATION = "fleetscale.dev/used-at"
_SYNC_SECONDS = 30
# A new claim has this long to bind before that is worth a note.
_BINDING_SECONDS = 120


class ClaimSettings(NamedTuple):
    key: ObjectKey
    size: str
    # Empty for the cluster's default.
    storage_class: str = ""


class ClaimController:
    def __init__(self, client: Client, settings: ClaimSettings, store: Store) -> None:
        self._client = client
        self._settings = settings
        self._store = store
        self._path = CLAIMS.path(*settings.key)
        self._is_marked = False

    async def run(self, is_leading: Callable[[], bool]) -> None:
        """Syncs while this process leads, so that replicas of two versions don't undo each other's work."""
        while True:
            if not is_leading():
                await asyncio.sleep(0.5)
                continue
            try:
                self._report(await self.sync())
            except Outdated:
                await asyncio.sleep(1)
                continue
            except ClusterError as error:
                self._report(f"can't be set up: {error}")
            await asyncio.sleep(_SYNC_SECONDS)

    async def sync(self) -> str:
        """Returns what is wrong with the claim, if anything. Raises Outdated if it has to be synced again."""
        claim = await get_if_there(self._client, self._path)
        if claim is None:
            claim = await self._client.create(CLAIMS.path(self._settings.key.namespace), self._manifest())
        if "deletionTimestamp" in claim["metadata"]:
            return "is being deleted; delete the keeper's pod too, and a new one is made"
        if not self._is_marked:
            mark = {IN_USE_ANNOTATION: to_timestamp(time.time())}
            claim = await self._client.patch(self._path, {"metadata": {"annotations": mark}})
            self._is_marked = True
        return await (self._sync_bound(claim) if claim["spec"].get("volumeName") else self._sync_unbound(claim))

    async def _sync_unbound(self, claim: Json) -> str:
        if self._has_other_class(claim) or self._missing_bytes(claim):
            # It holds nothing yet, and its spec can't be changed.
            await delete_version(self._client, self._path, claim["metadata"]["resourceVersion"])
            self._is_marked = False
            raise Outdated
        age = time.time() - (from_timestamp(claim["metadata"]["creationTimestamp"]) or 0)
        return "has no volume, so only the replicas hold the record" if age > _BINDING_SECONDS else ""

    async def _sync_bound(self, claim: Json) -> str:
        if self._missing_bytes(claim) > 0:
            await self._client.patch(self._path, {"spec": {"resources": self._manifest()["spec"]["resources"]}})
        if self._has_other_class(claim):
            return "keeps its StorageClass; to change that, delete it and the keeper's pod while a replica runs"
        return ""

    def _has_other_class(self, claim: Json) -> bool:
        return self._settings.storage_class not in ("", claim["spec"].get("storageClassName"))

    def _missing_bytes(self, claim: Json) -> float:
        """Returns how much more the settings ask for than the claim does, which may be negative."""
        requested = quantity(claim["spec"]["resources"]["requests"]["storage"]) or 0
        return round((quantity(self._settings.size) or requested) - requested)

    def _manifest(self) -> Json:
        spec: Json = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": self._settings.size}}}
        if self._settings.storage_class:
            spec["storageClassName"] = self._settings.storage_class
        metadata = {"name": self._settings.key.name, "labels": {"app.kubernetes.io/name": "fleetscale"}}
        return {"metadata": metadata, "spec": spec}

    def _report(self, problem: str) -> None:
        remark = f"The keeper's claim {self._settings.key} {problem}." if problem else ""
        if remark and remark != self._store.remarks.get("claim"):
            log.warning("%s", remark)
        self._store.remarks["claim"] = remark
