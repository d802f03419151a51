"""Deletes the FleetDemands of replicas and matchmakers that have stopped. Any replica does this for all of them."""

import asyncio
import logging
import random
from contextlib import suppress

from autoscaler.gateway.cluster.objects import DemandRecord, explained
from autoscaler.gateway.cluster.records import AutoscalerRecord
from autoscaler.gateway.cluster.watches import Watches
from autoscaler.kube.client import Client
from autoscaler.kube.clock import Clock
from autoscaler.kube.conditional import delete_version
from autoscaler.kube.resources import AUTOSCALERS, DEMANDS, ClusterError, Outdated

log = logging.getLogger(__name__)
_PERIOD_SECONDS = 60
# How long an object stays once it reports nothing.
KEEP_SECONDS = 300
# How long its totals wait for a controller to see them.
KEEP_UNSEEN_SECONDS = 24 * 3600


def is_spent(demand: DemandRecord, autoscaler: AutoscalerRecord | None, now: float) -> bool:
    """Whether an object can go without any loss."""
    if autoscaler is None:  # The garbage collector has usually come first.
        return now > demand.lapses_at
    if now < max(demand.lapses_at, demand.expects_until) + KEEP_SECONDS:
        return False
    is_seen = autoscaler.observed_at > demand.lapses_at
    return not demand.is_gateways or is_seen or now > demand.lapses_at + KEEP_UNSEEN_SECONDS


async def clean_up_forever(client: Client, watches: Watches, clock: Clock) -> None:
    spent_before: set[DemandRecord] = set()
    while True:
        await asyncio.sleep(_PERIOD_SECONDS * random.uniform(0.8, 1.2))
        spent = {
            demand
            for demand in watches.demands()
            if watches.is_fresh(demand.key.namespace, AUTOSCALERS, DEMANDS)
            and is_spent(demand, watches.autoscaler(demand.autoscaler), clock.now())
        }
        try:
            # Only at the second sight. After an outage, the reporters have to get the time to renew.
            for demand in spent & spent_before:
                with suppress(Outdated):
                    await delete_version(client, DEMANDS.path(*demand.key), demand.version)
        except ClusterError as error:
            log.warning("Can't delete the FleetDemands that have lapsed: %s", explained(error))
        spent_before = spent
