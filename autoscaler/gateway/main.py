"""Joins the gateway to its cluster side."""

import asyncio

from autoscaler.gateway.cluster.side import ClusterSide
from autoscaler.gateway.process import Gateway, prepare_for_many_connections
from autoscaler.gateway.settings import Settings


async def run_gateway(settings: Settings) -> None:
    """Serves until cancelled. Raises OSError if a certificate or an address can't be used."""
    prepare_for_many_connections()
    gateway = Gateway(settings)
    cluster = ClusterSide(
        gateway.driver,
        kubeconfig=settings.kubeconfig,
        context=settings.context,
        namespaces=settings.namespaces,
        name=settings.name,
        registry=gateway.metrics.registry,
        demand_tokens=settings.demand_tokens,
        demand_is_open=settings.demand_is_open,
    )
    async with gateway.serving(cluster):
        await asyncio.Future()
