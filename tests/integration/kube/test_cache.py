import asyncio
from contextlib import contextmanager

import msgspec
from aiohttp import web

from autoscaler.kube.cache import WatchCache, with_header
from autoscaler.kube.client import connect
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import Resource
from autoscaler.sandbox.definitions import create_crds, minimal_crd
from tests.support.cluster import eventually
from tests.support.proxy import proxy_to

CONFIG_MAPS = Resource("v1", "configmaps")


def config_map(name, value="1"):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"value": value}}


@contextmanager
def caching(client, space, resource=CONFIG_MAPS, **options):
    def decode(raw):
        body = msgspec.json.decode(raw)
        return with_header(raw, f"{body['metadata']['name']}={body['data']['value']}")

    changes = []
    cache = WatchCache(
        client, resource, decode, on_change=lambda *pair: changes.append(pair), namespace=space.name, **options
    )
    task = asyncio.create_task(cache.run())
    try:
        yield cache, changes
    finally:
        task.cancel()


async def test_it_lists_in_pages_and_then_follows_changes_even_large_ones(space, monkeypatch):
    monkeypatch.setattr("autoscaler.kube.client.PAGE_SIZE", 2)
    await space.create(*map(config_map, "abcde"))
    with caching(space.client, space) as (cache, changes):
        await eventually(lambda: cache.fresh)
        assert list(cache.records.values()) == ["a=1", "b=1", "c=1", "d=1", "e=1"]
        changes.clear()
        await space.patch(config_map("a"), {"metadata": {"labels": {"not-in": "the-record"}}})
        await space.patch(config_map("b"), {"data": {"value": "2", "padding": "x" * 900_000}})
        await space.delete(config_map("c"))
        await eventually(lambda: changes, [("b=1", "b=2"), ("c=1", None)])


async def test_after_an_expired_version_it_lists_again_and_finds_what_it_missed(plane, space, tmp_path):
    await space.create(config_map("a"), config_map("b"))
    gone = [web.Response(text='{"type": "ERROR", "object": {"code": 410, "message": "too old"}}\n')]
    async with proxy_to(plane, tmp_path / "kubeconfig") as proxy, connect(Credentials(proxy.kubeconfig)) as client:
        with caching(client, space) as (cache, changes):
            await eventually(lambda: cache.fresh)
            proxy.silenced.add("configmaps")
            await space.delete(config_map("a"))
            await space.create(config_map("c"))
            changes.clear()
            proxy.interfere = lambda request: gone.pop() if gone else None
            proxy.cut_watches()
            await eventually(lambda: (changes, cache.fresh), ([(None, "c=1"), ("a=1", None)], True))


async def test_an_optional_kind_is_empty_until_it_is_installed(space):
    with caching(space.client, space, Resource("example.com/v1", "widgets"), empty_on=[404]) as (cache, changes):
        await eventually(lambda: cache.fresh)
        await create_crds(space.client, [minimal_crd("example.com", "Widget", {})])
        await space.create(config_map("a") | {"apiVersion": "example.com/v1", "kind": "Widget"})
        await eventually(lambda: changes, [(None, "a=1")])
