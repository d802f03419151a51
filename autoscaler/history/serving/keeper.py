"""Runs the keeper: a pod that holds a copy of the record on a volume, for when every replica has been lost."""

import asyncio
import logging
import shutil
import time
from collections.abc import Sequence
from pathlib import Path

from aiohttp import web

from autoscaler.history.copying.copier import Copier
from autoscaler.history.copying.peers import Peers
from autoscaler.history.database import Unavailable
from autoscaler.history.serving.copies import copy_routes
from autoscaler.history.store import Store
from autoscaler.history.writing import end_last_run
from autoscaler.kube.client import connect
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import ClusterError, ObjectKey
from webhooks.listener import listening

log = logging.getLogger(__name__)
COPY_SECONDS = 30.0
# The leader has written everything older than this, even if its clock is a little behind ours.
_SETTLED_SECONDS = 2.0
# The rest of the volume is for SQLite's journal and the file system.
_SHARE_OF_VOLUME = 0.8


async def run_keeper(
    credentials: Credentials, file: Path, max_mib: int, listen: tuple[str, int], services: Sequence[ObjectKey]
) -> None:
    """Runs until cancelled. Raises ClusterError or OSError if it can't start."""
    volume_mib = shutil.disk_usage(file.parent).total >> 20
    store = Store(file, max(1, min(max_mib, int(volume_mib * _SHARE_OF_VOLUME))))
    async with connect(credentials, retry=False) as client:
        peers = Peers(client, services)
        copier = Copier(peers, store)
        app = web.Application()
        app.add_routes(copy_routes(copier, store))
        try:
            async with listening(app, *listen, shutdown_seconds=0.5):
                log.info("Keeping a copy of the record in %s", file)
                await _keep_copying(peers, copier, store)
        finally:
            await store.close()


async def _keep_copying(peers: Peers, copier: Copier, store: Store) -> None:
    last_complaint = ""
    while True:
        try:
            # The file may be one that a controller has written.
            await store.change(lambda db, _: end_last_run(db))
            await copier.copy(await peers.find(), time.time() - _SETTLED_SECONDS)
            copier.has_copied = True
            last_complaint = ""
        except (ClusterError, Unavailable) as error:
            if str(error) != last_complaint:
                log.warning("Can't copy the record: %s", error)
            last_complaint = str(error)
        await asyncio.sleep(COPY_SECONDS)
