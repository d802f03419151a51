"""A Fleet in a virtual cluster, with a STAND-IN for Agones's GameServerSets and its rolling update.

It is simpler than the original: the old idle servers all go once a new one has been Ready. tests/agones has the real.
"""

import asyncio
import copy
from collections import Counter
from contextlib import asynccontextmanager
from itertools import count

from autoscaler.kube.resources import ApiError
from autoscaler.sandbox.agones_stand_in import state_of
from crds.conditions import to_timestamp
from crds.labels import AGONES_SET_LABEL
from tests.support.cordons import image_of
from tests.support.manifests import autoscaler, buffer, fleet, server, template
from tests.support.virtual_cluster import VirtualCluster, players_on
from tests.support.virtual_matches import VirtualMatches

FLEET_SETS = "fleetsets"
NEVER_READY = "never-ready"


class FleetCluster(VirtualCluster):
    def __init__(self):
        super().__init__(startup_seconds=3.0, answer=None)
        # The images that the controller has written into the Fleet.
        self.written = []
        # Raised in place of a write to the Fleet or a dry run of one.
        self.refusal = None
        # Runs just before such a write.
        self.before_write = lambda: None
        self.is_counting = True
        # The servers that Agones has removed with players on them.
        self.dropped = []
        self._set_numbers = count()
        self._plain_patch = self.api.patch
        self.api.patch = self._patch

    def set_template(self, new):
        body = copy.deepcopy(self.target())
        body["spec"]["template"] = new
        self.api.put("fleets", body)
        self._fill("game")

    async def _patch(self, path, patch):
        if not path.partition("?")[0].endswith("/fleets/game"):
            return await self._plain_patch(path, patch)
        if self.refusal:
            raise self.refusal
        if path.endswith("?dryRun=All"):
            return self.target()
        self.before_write()
        written = await self.api._write(path, lambda old: _json_patched(old, patch))
        self.written.append(image_of(written["spec"]["template"]))
        self._loop.call_soon(self._fill, "game")
        return written

    def _make_ready(self, name):
        body = self.api.objects["gameservers"].get(name)
        if body is None or image_of(body) == NEVER_READY:
            return False
        super()._make_ready(name)
        self._fill("game")
        return True

    def _fill(self, name):
        if name not in self.api.objects["fleets"]:
            return
        active = self._active_set()
        for body in self.servers("Unhealthy"):
            self.api.remove("gameservers", body["metadata"]["name"])
        new = [body for body in self.servers() if _set_of(body) == active]
        old = [body for body in self.servers() if _set_of(body) != active]
        wanted = max(0, self.replicas() - (len(old) - len(_idle(old))))
        for _ in range(wanted - len(new)):
            self._create_in(active)
        victims = _idle(new)[::-1][: max(0, len(new) - wanted)]
        if not wanted or any(state_of(body) != "Starting" for body in new):
            victims += _idle(old)
        self.dropped += [body["metadata"]["name"] for body in victims if players_on(body)]
        for body in victims:
            self.api.remove("gameservers", body["metadata"]["name"])
        sizes = Counter(map(_set_of, self.servers()))
        for set_name, body in list(self.api.objects[FLEET_SETS].items()):
            body["spec"]["replicas"] = wanted if set_name == active else 0
            body["status"] = {"replicas": sizes[set_name] if self.is_counting else 0}
            if set_name != active and not sizes[set_name]:
                del self.api.objects[FLEET_SETS][set_name]

    def _active_set(self):
        wanted = _as_go_writes_it(self.target()["spec"]["template"])
        for name, body in self.api.objects[FLEET_SETS].items():
            if body["spec"]["template"] == wanted:
                return name
        name = f"game-set{next(self._set_numbers)}"
        metadata = {
            "name": name,
            "labels": {"agones.dev/fleet": "game"},
            "ownerReferences": [
                {"apiVersion": "agones.dev/v1", "kind": "Fleet", "name": "game", "uid": "game", "controller": True}
            ],
            "creationTimestamp": to_timestamp(self.clock.now()),
        }
        self.api.put(FLEET_SETS, {"metadata": metadata, "spec": {"replicas": 0, "template": wanted}})
        return name

    def _create_in(self, set_name):
        body = server(f"server-{next(self._numbers):06}", "Starting", labels={AGONES_SET_LABEL: set_name})
        body["metadata"]["annotations"] = {"test/made-for": "game"}
        body["spec"] = self.api.objects[FLEET_SETS][set_name]["spec"]["template"]["spec"]
        self.api.put("gameservers", self._born(body))


class FleetMatches(VirtualMatches):
    @property
    def status(self):
        return self.cluster.status()

    @property
    def message(self):
        return self.status["release"]["message"]

    @property
    def image(self):
        return image_of(self.cluster.target()["spec"]["template"])

    def health(self, name="scaler"):
        found = self.cluster.condition("ReleaseHealthy", name)
        return found["status"], found["reason"]

    def warnings(self, name="scaler"):
        """Returns the reasons of the autoscaler's Warning Events about releases."""
        events = self.cluster.api.objects["events"].values()
        ours = [event for event in events if event["involvedObject"]["name"] == name and event["type"] == "Warning"]
        return [event["reason"] for event in ours if event["message"].startswith("Revision")]

    async def release(self, image, capacity=None):
        self.cluster.set_template(template(image, capacity))
        await asyncio.sleep(0.5)

    async def edit(self, patch):
        self.cluster.api.edit("fleetautoscalers", "scaler", patch)
        await asyncio.sleep(0.5)

    def _break(self, name):
        super()._break(name)
        self._loop.call_later(0.1, self.cluster._fill, "game")


def _set_of(body):
    return body["metadata"]["labels"].get(AGONES_SET_LABEL)


def _idle(servers):
    return [body for body in servers if state_of(body) in ("Ready", "Starting")]


def _as_go_writes_it(original):
    rewritten = copy.deepcopy(original)
    rewritten.setdefault("metadata", {})
    rewritten["spec"] = {"health": {}, "immutableReplicas": 1} | rewritten["spec"]
    rewritten["spec"]["template"]["spec"]["containers"][0].setdefault("resources", {})
    return rewritten


def _json_patched(body, operations):
    body = copy.deepcopy(body)
    for operation in operations:
        *parents, last = (part.replace("~1", "/") for part in operation["path"].split("/")[1:])
        holder = body
        for part in parents:
            holder = holder[part]
        if operation["op"] != "test":
            holder[last] = copy.deepcopy(operation["value"])
        elif holder.get(last) != operation["value"]:
            raise ApiError(422, "the server rejected our request due to an error in our request")
    return body


@asynccontextmanager
async def virtual_fleet(fate, *others, replicas=0, capacity=None, image="game:1", policy=None, start=True, **spec):
    """Yields the matches of a Fleet whose autoscaler has this spec, once its first servers are Ready."""
    cluster = FleetCluster()
    matches = FleetMatches(cluster, fate, seed=1)
    cluster.api.put("fleets", fleet(replicas, template=template(image, capacity)))
    cluster.add(autoscaler(policy or buffer(4), **spec), *others)
    cluster._fill("game")
    starts = asyncio.create_task(cluster.start_servers())
    try:
        if start:
            await cluster.start()
        await asyncio.sleep(5)
        yield matches
    finally:
        starts.cancel()
        await cluster.stop()
