"""Reads the record of a controller in virtual time, through its routes and the commands' own client."""

import asyncio
import json
from random import Random

from aiohttp import web
from aiohttp.test_utils import make_mocked_request

from autoscaler.history.client import Controllers, Shard, When
from autoscaler.kube.resources import ApiError, ObjectKey

KEY = ObjectKey("ns", "scaler")


def routes_of(cluster):
    """Returns a function that gets the body of a path."""
    app = web.Application()
    app.add_routes(cluster.manager.history_routes.routes())

    async def get(path):
        found = await app.router.resolve(make_mocked_request("GET", path))
        try:
            return (await found.handler(make_mocked_request("GET", path, match_info=found))).body
        except web.HTTPException as refusal:
            raise ApiError(refusal.status, json.loads(refusal.text)["message"]) from None

    return get


def controllers_of(cluster):
    async def get(path):
        return json.loads(await routes_of(cluster)(path))

    async def find():
        return [Shard("the controller", get)]

    return Controllers(find)


async def story_of(cluster, seconds=None, key=KEY):
    """By default, it covers all the time since the test began."""
    return await controllers_of(cluster).history(key, When(seconds or asyncio.get_running_loop().time()))


async def play(cluster, seconds, *, gap=1.0, stay=3600.0, at_random=False, batch=1, seed=1):
    """Sends requests for so long, and returns how many were refused. Those that are served leave after `stay`."""
    loop, random, refused = asyncio.get_running_loop(), Random(seed), 0
    end = loop.time() + seconds

    def leave(name):
        if name in cluster.api.objects["gameservers"]:
            cluster.leave(name)

    while (wait := random.expovariate(1 / gap) if at_random else gap) < end - loop.time():
        await asyncio.sleep(wait)
        for _ in range(batch):
            if name := cluster.join():
                loop.call_later(stay * random.uniform(0.5, 1.5), leave, name)
            else:
                refused += 1
    await asyncio.sleep(end - loop.time())
    return refused
