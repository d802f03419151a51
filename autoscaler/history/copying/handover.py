"""Hands the record from the replicas that go to those that come. Scaling and the election never wait for any of it.

In an upgrade, a new replica is not ready until it has copied, so the Deployment keeps the old one until then. After an
eviction it is the other way round: the old one has stopped scaling, and stays only until a new one has copied.
"""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from itertools import count

from autoscaler.history.copying.copier import Copier, PeerState
from autoscaler.history.copying.peers import CopyPeer, Peers, is_lasting_replica, is_this_pod, protocol_of
from autoscaler.history.database import Unavailable
from autoscaler.history.journal import Journal
from autoscaler.kube.backoff import backoff
from autoscaler.kube.clock import monotonic
from autoscaler.kube.endpoints import PodEndpoint
from autoscaler.kube.resources import ApiError, ClusterError, ObjectKey

log = logging.getLogger(__name__)
# Two replicas that each wait this long still fit in the five minutes of `helm --wait`.
MAX_UNREADY_SECONDS = 100.0
# This fits in the 30 s that a pod has to stop.
MAX_LINGER_SECONDS = 22.0
# The record begins when the caches are synced, or else when a replica would lead without some of them.
_SYNC_SECONDS = 30.0
# By then, the peers have written the time before our own record, and we have written any shortage that goes on.
_OVERLAP_SECONDS = 1.5
# A pod that is being deleted shows as such in its Service within this time.
_LISTING_LAG_SECONDS = 1.5
_POLL_SECONDS = 0.5


class Handover:
    def __init__(self, peers: Peers, journal: Journal) -> None:
        self.copier = Copier(peers, journal.store)
        self._peers = peers
        self._journal = journal
        # Whether another replica is ready, and so keeps answering webhooks. Until they are listed, one may be.
        self._is_another_ready = True
        self._unready_until = float("inf")
        # These have nothing more to give.
        self._exhausted: set[ObjectKey] = set()
        self._last_complaint = ""
        journal.pause()

    @property
    def holds_up_readiness(self) -> bool:
        return self._is_another_ready and not self.copier.has_copied and monotonic() < self._unready_until

    async def run(self, is_synced: Callable[[], bool]) -> None:
        """Copies until cancelled, since the keeper may come long after us."""
        give_up_at = monotonic() + _SYNC_SECONDS
        while not is_synced() and monotonic() < give_up_at:
            await asyncio.sleep(0.02)
        until = self._journal.resume()
        began = monotonic()
        self._unready_until = began + MAX_UNREADY_SECONDS
        for rounds in count(1):
            try:
                await self._copy_round(until, began)
            except (ClusterError, Unavailable) as error:
                self._complain(error)
            except Exception:  # Not even a fault of ours may stop the controller.
                log.exception("Can't copy the record")
            finally:
                self._journal.store.remarks.pop("copy", None)
            is_awaited = not self.copier.has_copied and monotonic() < self._unready_until
            await asyncio.sleep(backoff(rounds, first=1, most=2 if is_awaited else 30))

    async def _copy_round(self, until: float, began: float) -> None:
        others = [endpoint for endpoint in await self._peers.find() if not is_this_pod(endpoint)]
        self._is_another_ready = any(map(_is_serving, others))
        endpoints = [endpoint for endpoint in others if endpoint.pod not in self._exhausted]
        sources = []
        if endpoints:
            if not self.copier.has_copied:
                self._journal.store.remarks["copy"] = "This replica is new, and is still copying the earlier record."
            await asyncio.sleep(began + _OVERLAP_SECONDS - monotonic())
            await self._journal.catch_up(wholly=True)
            sources = await self.copier.copy(endpoints, until)
        self._exhausted &= {endpoint.pod for endpoint in others}
        self._exhausted |= {source.endpoint.pod for source in sources if _has_given_all(source, until)}
        if self.copier.has_copied or any(source.failure and _is_serving(source.endpoint) for source in sources):
            return
        self.copier.has_copied = True
        if any(source.fetched for source in sources):
            log.info("Copied the earlier record, in %.1f s", monotonic() - began)

    def _complain(self, error: Exception) -> None:
        if isinstance(error, ApiError) and error.status == 403:  # No wait would help.
            self._is_another_ready = False
        if str(error) != self._last_complaint:
            log.warning("Can't copy the record: %s", error)
            self._last_complaint = str(error)

    async def linger(self) -> None:
        """Returns once a replica that stays has copied the record, or at once unless this pod is being deleted."""
        self._journal.pause()
        self.copier.note_leading(False)
        listed_by = monotonic() + _LISTING_LAG_SECONDS
        with suppress(TimeoutError, ClusterError):
            async with asyncio.timeout(MAX_LINGER_SECONDS):
                while await self._is_needed(listed_by):
                    await asyncio.sleep(_POLL_SECONDS)

    async def _is_needed(self, listed_by: float) -> bool:
        endpoints = await asyncio.wait_for(self._peers.find(), 2)
        ours = next(filter(is_this_pod, endpoints), None)
        if ours is None or (not ours.is_terminating and monotonic() > listed_by):
            return False
        heirs = [endpoint for endpoint in endpoints if endpoint != ours and is_lasting_replica(endpoint)]
        return not any(await asyncio.gather(*map(self._is_done_copying, heirs)))

    async def _is_done_copying(self, endpoint: PodEndpoint) -> bool:
        protocol = protocol_of(endpoint)
        if not isinstance(protocol, CopyPeer):  # It will never ask.
            return True
        with suppress(ClusterError):
            async with self._peers.connect(endpoint) as get:
                return (await protocol.offer(get)).has_copied
        return False


def _is_serving(endpoint: PodEndpoint) -> bool:
    return endpoint.is_ready and is_lasting_replica(endpoint)


def _has_given_all(source: PeerState, until: float) -> bool:
    offer = source.offer
    return offer is not None and not source.failure and offer.has_copied and offer.now >= until
