"""Reports demand to a virtual cluster, and counts what the controller writes."""

import asyncio
from collections import Counter
from unittest import mock

from prometheus_client.parser import text_string_to_metric_families

from tests.support.manifests import demand
from tests.support.virtual_time import settle


async def report(cluster, waiting, name="line", autoscaler="scaler", **spec):
    """Writes a FleetDemand as of now, and lets the controller see it. The status stays, as behind a subresource."""
    manifest = demand(name, autoscaler, **{"at": cluster.clock.now(), "waiting": waiting} | spec)
    stored = cluster.api.objects["fleetdemands"].get(name, {})
    cluster.api.put("fleetdemands", manifest | {"status": stored.get("status", {})})
    await settle()


async def keep_reporting(cluster, waiting, seconds, **settings):
    for _ in range(seconds):
        await report(cluster, waiting, **settings)
        await asyncio.sleep(1)


def accepted(cluster, name="line"):
    (condition,) = cluster.api.objects["fleetdemands"][name]["status"]["conditions"]
    return condition


def count_writes(cluster):
    """Returns a Counter that from now on counts the controller's patches, by plural and subresource."""
    writes = Counter()
    patch = cluster.api.patch

    async def counting(path, body):
        *_, plural, _, subresource = path.split("/")
        writes[f"{plural}/{subresource}"] += 1
        return await patch(path, body)

    cluster.api.patch = counting
    return writes


def event_reasons(cluster):
    return Counter(event["reason"] for event in cluster.api.objects["events"].values())


async def series(cluster, name):
    """Returns the values of one series on the metrics page, by the values of their labels."""
    # Virtual time would run ahead of a thread.
    with mock.patch("asyncio.to_thread", mock.AsyncMock(side_effect=lambda work, *arguments: work(*arguments))):
        page = await cluster.manager.exporter.page()
    samples = (sample for family in text_string_to_metric_families(page.decode()) for sample in family.samples)
    return {tuple(sample.labels.values()): sample.value for sample in samples if sample.name == name}
