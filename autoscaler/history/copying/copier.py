"""Fills the gaps in this pod's record from its peers, the latest time first."""

import asyncio
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

from autoscaler.history.bounds import KEEP_SECONDS
from autoscaler.history.copying.excerpts import held_times, lacking_times
from autoscaler.history.copying.intervals import difference, intersection, union
from autoscaler.history.copying.merging import merge_excerpt
from autoscaler.history.copying.messages import Excerpt, Offer
from autoscaler.history.copying.peers import CopyPeer, Peers, is_this_pod, protocol_of
from autoscaler.history.copying.query_peer import Get, QueryPeer
from autoscaler.history.levels import Interval
from autoscaler.history.store import Store
from autoscaler.kube.endpoints import PodEndpoint
from autoscaler.kube.resources import ClusterError, ObjectKey

log = logging.getLogger(__name__)
_FOR_EVER = float("inf")


@dataclass
class PeerState:
    """Holds what is known of one peer."""

    endpoint: PodEndpoint
    protocol: CopyPeer | QueryPeer
    # Both are as of the last round.
    offer: Offer | None = None
    failure: str = ""
    # It has given all that it has of these times.
    fetched: list[Interval] = field(default_factory=list)
    logged_failure: str = ""


class Copier:
    def __init__(self, peers: Peers, store: Store) -> None:
        self._peers = peers
        self._store = store
        self._sources: dict[ObjectKey, PeerState] = {}
        # The times of which the record has the leader's account.
        self._led: list[Interval] = []
        self._leading_since: float | None = None
        self.has_copied = False

    def note_leading(self, is_leading: bool) -> None:
        now = time.time()
        self._led = self._led_until(now)
        self._leading_since = now if is_leading else None

    def _led_until(self, now: float) -> list[Interval]:
        present_term = [] if self._leading_since is None else [(self._leading_since, now)]
        return intersection(self._led + present_term, [(now - KEEP_SECONDS, _FOR_EVER)])

    async def offer(self) -> Offer:
        """Says which times this pod can give. Raises Unavailable."""
        held = await self._store.read(held_times)
        now = time.time()
        return Offer(now, held, intersection(held, self._led_until(now)), self.has_copied)

    async def copy(self, endpoints: Sequence[PodEndpoint], until: float) -> list[PeerState]:
        """Takes what these pods have of the time before `until`, and returns how each fared. Raises Unavailable."""
        known = self._sources
        self._sources = {}
        for endpoint in endpoints:
            if not is_this_pod(endpoint):
                source = known.get(endpoint.pod) or PeerState(endpoint, protocol_of(endpoint))
                source.endpoint = endpoint
                self._sources[endpoint.pod] = source
        # Whole blocks come far sooner than the answers to queries.
        sources = sorted(self._sources.values(), key=lambda source: isinstance(source.protocol, QueryPeer))
        await asyncio.gather(*map(self._ask_for_offer, sources))
        for only_led in (True, False):
            for source in sources:
                await self._take(source, until, only_led)
        for source in sources:
            _log_failure(source)
        return sources

    async def _ask_for_offer(self, source: PeerState) -> None:
        source.offer = None
        source.failure = ""
        try:
            async with self._peers.connect(source.endpoint) as get:
                source.offer = await source.protocol.offer(get)
        except ClusterError as error:
            source.failure = str(error)

    async def _take(self, source: PeerState, until: float, only_led: bool) -> None:
        if source.offer is None:
            return
        lacking = await self._store.read(partial(lacking_times, start=until - KEEP_SECONDS, end=until))
        offered = source.offer.led if only_led else source.offer.held
        wanted = difference(intersection(lacking, offered), source.fetched)
        if not wanted:
            return
        try:
            async with self._peers.connect(source.endpoint) as get:
                for start, end in reversed(wanted):
                    await self._fetch(source, get, (start, end), only_led)
        except ClusterError as error:
            source.failure = str(error)

    async def _fetch(self, source: PeerState, get: Get, wanted: Interval, is_led: bool) -> None:
        start, end = wanted
        while start < end:
            excerpt = await source.protocol.excerpt(get, start, end)
            if not start <= excerpt.start < excerpt.end == end:
                raise ClusterError("it gave another time than was asked for")
            await self._merge(excerpt)
            source.fetched = union([*source.fetched, (excerpt.start, end)])
            if is_led:
                self._led = union([*self._led, (excerpt.start, end)])
            end = excerpt.start

    async def _merge(self, excerpt: Excerpt) -> None:
        await self._store.change(lambda db, max_bytes: merge_excerpt(db, excerpt, time.time(), max_bytes))


def _log_failure(source: PeerState) -> None:
    """Logs each failure once. That of a pod that is only starting or stopping is no news."""
    if source.endpoint.is_ready and not source.endpoint.is_terminating and source.failure != source.logged_failure:
        source.logged_failure = source.failure
        if source.failure:
            log.warning("Can't copy the record from the pod %s: %s", source.endpoint.pod.name, source.failure)
