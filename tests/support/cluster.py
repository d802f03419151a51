"""One namespace of a real API server, as tests and benchmarks use it."""

import asyncio
import inspect
import secrets
import time
from collections import Counter
from contextlib import asynccontextmanager

import msgspec

from autoscaler.kube.background import in_background
from autoscaler.kube.cache import WatchCache, with_header
from autoscaler.kube.resources import EVENTS, NAMESPACES, Resource
from autoscaler.platforms.agones import FLEETS, GAMESERVERS
from autoscaler.sandbox.agones_stand_in import state_of
from autoscaler.sandbox.stand_in_cache import LaggingCache


async def eventually(read, expected=True, seconds=30, longest_pause=0.25):
    """Wait until `read()` gives `expected`."""
    deadline, pause = time.monotonic() + seconds, 0.05
    while True:
        value = read()
        value = await value if inspect.isawaitable(value) else value
        if value == expected or time.monotonic() > deadline:
            break
        await asyncio.sleep(pause)
        pause = min(1.3 * pause, longest_pause)
    assert value == expected, f"still {value!r} after {seconds} s, not {expected!r}"


async def steadily(read, expected, seconds=1.0):
    """Check that `read()` gives `expected` throughout."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        value = await read()
        assert value == expected, f"became {value!r}, and should have stayed {expected!r}"
        await asyncio.sleep(0.15)


def resource_of(manifest):
    return Resource(manifest["apiVersion"], manifest["kind"].lower() + "s")


class Space:
    def __init__(self, client, name):
        self.client = client
        self.name = name
        self.resources = {GAMESERVERS: None}

    async def create(self, *manifests):
        for manifest in manifests:
            self.resources[resource_of(manifest)] = None
            await self.client.create(resource_of(manifest).path(self.name), manifest)

    def path(self, manifest, subresource=None):
        return resource_of(manifest).path(self.name, manifest["metadata"]["name"], subresource)

    async def get(self, manifest):
        return await self.client.get(self.path(manifest))

    async def patch(self, manifest, patch, subresource=None):
        return await self.client.patch(self.path(manifest, subresource), patch)

    async def delete(self, manifest):
        await self.client.delete(self.path(manifest))

    async def set_status(self, server_name, **status):
        await self.client.patch(GAMESERVERS.path(self.name, server_name), {"status": status})

    async def replicas(self, name="game", resource=FLEETS):
        return (await self.client.get(resource.path(self.name, name)))["spec"].get("replicas")

    async def servers(self):
        """The live ones, by name."""
        found = await self.client.items(GAMESERVERS.path(self.name))
        live = [s for s in found if state_of(s) != "Shutdown" and "deletionTimestamp" not in s["metadata"]]
        return {server["metadata"]["name"]: server for server in live}

    async def names(self, state=None):
        return {name for name, server in (await self.servers()).items() if state in (None, state_of(server))}

    async def images(self):
        """Live servers, counted by state and image."""
        servers = (await self.servers()).values()
        return dict(
            Counter(f"{state_of(s)} {s['spec']['template']['spec']['containers'][0]['image']}" for s in servers)
        )

    async def annotate(self, server_name, annotations):
        await self.client.patch(GAMESERVERS.path(self.name, server_name), {"metadata": {"annotations": annotations}})

    async def states(self):
        return dict(Counter(map(state_of, (await self.servers()).values())))

    async def status(self, manifest, field=None):
        status = (await self.get(manifest)).get("status", {})
        return status.get(field) if field else status

    async def condition(self, manifest, kind):
        return next((each for each in await self.status(manifest, "conditions") or () if each["type"] == kind), {})

    async def reason(self, manifest, kind="AbleToScale"):
        return (await self.condition(manifest, kind)).get("reason")

    async def events(self, reason):
        """The messages of our Events with this reason."""
        events = await self.client.items(EVENTS.path(self.name))
        return [
            each["message"] for each in events if each.get("reason") == reason and "fleetscale" in str(each["source"])
        ]

    async def event_count(self, reason):
        return len(await self.events(reason))


@asynccontextmanager
async def new_space(client):
    space = Space(client, f"test-{secrets.token_hex(4)}")
    await client.create(NAMESPACES.path(), {"metadata": {"name": space.name}})
    try:
        yield space
    finally:
        # No namespace controller runs here. Owners go first, or they would make more.
        for resource in reversed(space.resources):
            await client.delete(resource.path(space.name))


def follow(client, resource, namespace, on_object):
    """Starts a task that passes on each new or changed object."""

    def decode(raw):
        return with_header(raw, msgspec.json.decode(raw))

    cache = WatchCache(client, resource, decode, on_change=lambda _, new: new and on_object(new), namespace=namespace)
    return asyncio.create_task(cache.run())


@asynccontextmanager
async def following(space, resource, on_object):
    """Passes on each object that there is, and only then enters the block, in which it passes on each change."""

    def on_change(name):
        if name in cache.objects:
            on_object(cache.objects[name])

    cache = LaggingCache(space.client, resource.path(space.name), on_change)
    async with in_background(cache.run()):
        await cache.reaches()
        yield


@asynccontextmanager
async def sizes_of(space, resource):
    """Collects each size that the namespace's one target of this kind takes, however briefly."""
    sizes = []

    def note(target):
        size = target["spec"]["replicas"]
        if sizes[-1:] != [size]:
            sizes.append(size)

    async with following(space, resource, note):
        yield sizes


@asynccontextmanager
async def new_servers(space):
    """Collects the names of servers that are created within the block, however briefly they live."""
    seen = set()
    created = set()

    def note(server):
        name = server["metadata"]["name"]
        if name not in seen:
            seen.add(name)
            created.add(name)

    async with following(space, GAMESERVERS, note):
        created.clear()
        yield created
