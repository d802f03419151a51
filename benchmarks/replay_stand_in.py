"""This STAND-IN for the API server replays prepared bytes, at a size that a real one would take too long to fill.

`python -m benchmarks.replay_stand_in PORT FLEETS [SERVERS_IN_EACH]`. POST /replay starts the events.
"""

import asyncio
import random
import re
import sys
import time
from contextlib import suppress

import msgspec
from aiohttp import web

from benchmarks.what_if import POD
from tests.support.manifests import autoscaler, counter, fleet, server

EACH_FLEET = 100
encode = msgspec.json.encode


class Replay:
    def __init__(self, fleets, each_fleet=EACH_FLEET):
        self._version = 0
        self._chance = random.Random(1)
        self._streams = {}
        self._targets = {}
        for name in (f"fleet-{number}" for number in range(fleets)):
            policy = counter("10%", minCapacity=each_fleet * 10, maxCapacity=10**6)
            self._targets["agones.dev/v1", "fleets", name] = self._stamped(fleet(each_fleet, name, capacity=10))
            self._targets["fleetscale.dev/v1", "fleetautoscalers", name] = self._stamped(
                autoscaler(policy, name, fleetName=name)
            )
        self._fleets = fleets
        self._states = ["Ready" if index // fleets % 5 == 0 else "Allocated" for index in range(fleets * each_fleet)]
        self._counts = [0 if state == "Ready" else 5 for state in self._states]
        self._servers = [self._server(index) for index in range(len(self._states))]

    def _stamped(self, body):
        self._version += 1
        stamp = {"namespace": "default", "generation": 1, "creationTimestamp": "2026-01-01T00:00:00Z"}
        body["metadata"] |= stamp | {"uid": f"uid-{body['metadata']['name']}", "resourceVersion": str(self._version)}
        return body

    def _server(self, index):
        owner, node = f"fleet-{index % self._fleets}", f"node-{index // 25}"
        body = server(f"s-{index}", self._states[index], node, count=self._counts[index], capacity=10, owner=owner)
        return encode(self._stamped(body | {"spec": {"template": POD}}))

    def _event(self):
        """Return a watch event that changes one server. One in ten starts or ends a match; the rest are players."""
        index, flip = self._chance.randrange(len(self._states)), self._chance.random() < 0.1
        wanted = self._chance.choice(["Ready", "Allocated"]) if flip else "Allocated"
        for _ in range(1000):
            if self._states[index] == wanted:
                break
            index = self._chance.randrange(len(self._states))
        if flip:
            self._states[index] = "Ready" if self._states[index] == "Allocated" else "Allocated"
        others = [each for each in range(3, 9) if each != self._counts[index]]
        self._counts[index] = 0 if self._states[index] == "Ready" else self._chance.choice(others)
        self._servers[index] = self._server(index)
        return b'{"type":"MODIFIED","object":%s}\n' % self._servers[index]

    async def _replay(self, request):
        """Send events at `rate` a second, or with 0 as fast as they are read. They are built before timing starts."""
        events, rate = [self._event() for _ in range(int(request.query["events"]))], int(request.query["rate"])
        stream, started, step = self._streams["agones.dev/v1", "gameservers"], time.monotonic(), 10
        for sent in range(0, len(events), step):
            await stream.write(b"".join(events[sent : sent + step]))
            if rate:
                await asyncio.sleep(started + sent / rate - time.monotonic())
        return web.json_response({"started": started})

    async def handle(self, request):
        if request.path == "/replay":
            return await self._replay(request)
        parts = request.path.replace("/namespaces/default", "").split("/")
        version, plural, name = "/".join(parts[2:4]), *[*parts[4:], None, None][:2]
        if request.method != "GET":
            return web.json_response({})
        if name:
            return web.Response(body=encode(self._targets[version, plural, name]))
        if "watch" in request.query:
            stream = self._streams[version, plural] = web.StreamResponse()
            await stream.prepare(request)
            with suppress(asyncio.CancelledError):
                await asyncio.Event().wait()
            return stream
        items = [encode(body) for key, body in self._targets.items() if key[:2] == (version, plural)]
        if plural == "gameservers":
            chosen = map(int, re.findall(r"fleet-(\d+)", request.query["labelSelector"]))
            items = [each for number in chosen for each in self._servers[number :: self._fleets]] or self._servers
        start = int(request.query.get("continue", 0))
        end = start + int(request.query["limit"])
        metadata = {"resourceVersion": str(self._version), "continue": str(end) if end < len(items) else ""}
        return web.Response(body=b'{"metadata":%s,"items":[%s]}' % (encode(metadata), b",".join(items[start:end])))


if __name__ == "__main__":
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", Replay(*map(int, sys.argv[2:])).handle)
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), print=None, access_log=None)
