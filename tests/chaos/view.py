"""Watches one target and its servers, directly and with no lag, and counts what really happens to them."""

import asyncio
import time

from autoscaler.sandbox.stand_in_cache import LaggingCache
from tests.chaos.ledger import MATCH, annotation, way_out
from tests.support.cluster import resource_of
from tests.support.platforms import is_free
from tests.support.workloads import DRAINING


def is_fenced(server):
    return DRAINING in server["metadata"].get("labels", {})


class View:
    def __init__(self, game, counts, note):
        client, namespace = game.space.client, game.space.name
        self._counts, self._note = counts, note
        self._targets = LaggingCache(client, resource_of(game.target).path(namespace), self._target_changed)
        self._servers = LaggingCache(client, game.platform.servers.path(namespace), self._server_changed)
        self.servers = self._servers.objects
        self.replicas = game.target["spec"]["replicas"]
        self.changed_at = time.monotonic()
        self.scaled_down = asyncio.Event()
        self.on_server = lambda server: None
        # The uids of servers that their own game ended, which are not counted as removed.
        self.finished = set()
        self._known = {}

    async def run(self):
        await asyncio.gather(self._targets.run(), self._servers.run())

    def free(self):
        return [each for each in self.servers.values() if is_free(each)]

    def unrest(self, buffer):
        """Why the target is not at rest with this many free servers, or None if it is."""
        servers = self.servers.values()
        in_use = sum(bool(annotation(each, MATCH)) and not way_out(each) for each in servers)
        free, fenced = len(self.free()), sum(map(is_fenced, servers))
        if (self.replicas, len(servers), free, fenced) == (in_use + buffer, in_use + buffer, buffer, 0):
            return None
        return (
            f"{self.replicas} replicas and {len(servers)} servers, of which {free} are free, {in_use} in use and "
            f"{fenced} labelled {DRAINING}, for a buffer of {buffer}"
        )

    def _target_changed(self, name):
        target = self._targets.objects.get(name)
        if target and (replicas := target["spec"]["replicas"]) != self.replicas:
            self._note(f"replicas go from {self.replicas} to {replicas}")
            if replicas < self.replicas:
                self._counts["scale-downs"] += 1
                self._counts["largest scale-down"] = max(self._counts["largest scale-down"], self.replicas - replicas)
                self.scaled_down.set()
            self.replicas, self.changed_at = replicas, time.monotonic()

    def _server_changed(self, name):
        server = self.servers.get(name)
        uid, story = (server["metadata"]["uid"], _story(server)) if server else (None, "gone")
        old_uid, old_story = self._known.get(name, (None, "gone"))
        self._known[name] = uid, story
        if old_uid not in (None, uid) and old_uid not in self.finished:
            self._counts["servers removed"] += 1
        if (uid, story) != (old_uid, old_story):
            self._note(f"{name} is {story}")
            self.changed_at = time.monotonic()
        if server:
            self._counts["most servers"] = max(self._counts["most servers"], len(self.servers))
            self.on_server(server)


def _story(server):
    match = annotation(server, MATCH)
    words = [way_out(server), match and f"in match {match}", is_fenced(server) and "fenced", is_free(server) and "free"]
    return ", ".join(filter(None, words)) or "starting"
