"""Watches one target and its servers, directly and with no lag, and counts what really happens to them."""

import asyncio
import time

from autoscaler.sandbox.stand_in_cache import LaggingCache
from tests.chaos.ledger import MATCH, annotation, way_out
from tests.support.cluster import resource_of
from tests.support.cordons import MATCHMAKER_LABELS, cordon_of, image_of, traces_on
from tests.support.platforms import is_free
from tests.support.workloads import DRAINING


def is_fenced(server):
    """A cordoned pod has the label too."""
    return DRAINING in server["metadata"].get("labels", {}) and not cordon_of(server)


class View:
    def __init__(self, game, report, note):
        client, namespace = game.space.client, game.space.name
        self._report, self._counts, self._note = report, report.counts, note
        # On a platform with cordons, the label that its matchmaker selects by.
        self._label = MATCHMAKER_LABELS.get(report.platform)
        self._targets = LaggingCache(client, resource_of(game.target).path(namespace), self._target_changed)
        self._servers = LaggingCache(client, game.platform.servers.path(namespace), self._server_changed)
        self.servers = self._servers.objects
        self.replicas = game.target["spec"]["replicas"]
        self.changed_at = time.monotonic()
        self.scaled_down = asyncio.Event()
        self.on_server = lambda server: None
        # The uids of servers that their own game ended, which are not counted as removed.
        self.finished = set()
        self._known, self._cordons = {}, {}

    async def run(self):
        await asyncio.gather(self._targets.run(), self._servers.run())

    def free(self):
        return [each for each in self.servers.values() if is_free(each) and self._has_label(each)]

    def in_use(self):
        return [each for each in self.servers.values() if annotation(each, MATCH) and not way_out(each)]

    def unrest(self, buffer):
        """Why the target is not at rest with this many free servers, or None if it is."""
        servers = self.servers.values()
        if left := [f"{name} ({what})" for name, each in self.servers.items() if (what := self._leftover(each))]:
            return f"cordons have left their mark on {len(left)} servers, such as {', '.join(left[:3])}"
        in_use, free, fenced = len(self.in_use()), len(self.free()), sum(map(is_fenced, servers))
        if (self.replicas, len(servers), free, fenced) == (in_use + buffer, in_use + buffer, buffer, 0):
            return None
        return (
            f"{self.replicas} replicas and {len(servers)} servers, of which {free} are free, {in_use} in use and "
            f"{fenced} labelled {DRAINING}, for a buffer of {buffer}"
        )

    def _has_label(self, server):
        return self._label is None or self._label in server["metadata"].get("labels", {})

    def _leftover(self, server):
        """What a server must not show at rest. Only a match on the image that was rolled back stays cordoned."""
        if cordon_of(server) == "OldRevision" and annotation(server, MATCH) and image_of(server) != "game:1":
            return None
        lacks = not self._has_label(server) and f"no {self._label}"
        return ", ".join(filter(None, [cordon_of(server), *traces_on(server), lacks]))

    def _count_cordons(self, uid, cordon):
        if cordon != (before := self._cordons.get(uid)):
            self._cordons[uid] = cordon
            (self._report.cordons if cordon else self._report.uncordons)[cordon or before] += 1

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
            self._count_cordons(uid, cordon_of(server))
            if not (cordon_of(server) or self._has_label(server)):  # It may be gone before the look at rest.
                self._report.unlabelled.add(name)
            self.on_server(server)


def _story(server):
    match = annotation(server, MATCH)
    words = [way_out(server), match and f"in match {match}", is_fenced(server) and "fenced", is_free(server) and "free"]
    if cordon := cordon_of(server):
        words[-1] = f"cordoned ({cordon})"
    return ", ".join(filter(None, words)) or "starting"
