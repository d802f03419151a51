"""One game: the manifests that its operator keeps, and the requests that apply them."""

import asyncio
from contextlib import suppress
from itertools import count

from autoscaler.kube.resources import AUTOSCALERS, SETS, ApiError
from autoscaler.sandbox.agones_stand_in import FLEET_LABEL, FLEETS
from tests.chaos.ledger import until_answered, way_out
from tests.chaos.mixed.cluster import OVERFLOW_LABEL, labels_of
from tests.chaos.waiting import within
from tests.support.cluster import resource_of
from tests.support.manifests import AGONES_KIND, autoscaler, buffer, every, fleet, game_set
from tests.support.platforms import PLATFORMS, is_free
from tests.support.stand_ins.agones_autoscaler_stand_in import AGONES_AUTOSCALERS
from tests.support.stand_ins.fleet_rollout import SetCounts
from tests.support.workloads import scaling

GAME_LABEL = "example.com/game"
# Servers of the first image never get Ready. Those of the second crash in every match.
NEVER_READY = "never-ready"
CRASHING = "crashing"
_COUNTING_SECONDS = 20
_OVERFLOW = {"allocationOverflow": {"labels": {OVERFLOW_LABEL: "true"}}}


def is_good(image):
    return image != NEVER_READY and not image.startswith(CRASHING)


class Game:
    """Its Fleet and its set both have the name `name`, which changes when it is handed back to another Fleet."""

    platform = PLATFORMS["Agones Fleet"]

    def __init__(self, title, space, cluster, random, note):
        self.title = title
        self.name = title
        self.space = space
        self.cluster = cluster
        self.note = lambda text: note(f"{title}: {text}")
        # The values of Agones's fleet label that the matchmaker selects.
        self.selected = [title]
        self.buffer = random.randint(4, 6)
        self.maximum = random.randint(11, 13)
        self.retire = None
        self._versions = count(1)
        # The latest good image, and every image that another has followed or that was bad.
        self.image = self.new_image()
        self.superseded = {NEVER_READY}
        # The move under way, in words, and the latest that has begun.
        self.move = None
        self.last_move = "its start"
        # The Fleet, the set or both, by resource, while they get each new image. And likewise the autoscalers.
        self.targets = {}
        self.autoscalers = {}
        self._fleet_overflows = False
        # Held while a manifest is applied, so that no edit falls between reading it and creating the object.
        self.applying = asyncio.Lock()

    def new_image(self, repository="game"):
        return f"{repository}:{next(self._versions)}"

    def servers(self):
        everyone = self.cluster.servers.values()
        return [server for server in everyone if labels_of(server)[GAME_LABEL] == self.title and not way_out(server)]

    def open_servers(self):
        """Those that the matchmaker can get."""
        free = filter(is_free, self.servers())
        return [server for server in free if labels_of(server).get(FLEET_LABEL) in self.selected]

    def seen(self, resource):
        """Its Fleet or its set as the watch has it, or None."""
        return self.cluster.objects(resource).get(self.targets.get(resource, self.name))

    async def create(self, manifest):
        try:
            await until_answered(
                lambda: self.space.client.create(resource_of(manifest).path(self.space.name), manifest)
            )
        except ApiError as error:
            if error.status != 409:  # Then an earlier try has worked, and its answer was lost.
                raise

    async def patch(self, resource, name, patch):
        return await until_answered(lambda: self.space.client.patch(resource.path(self.space.name, name), patch))

    async def delete(self, resource, name, cascade="Background"):
        self.note(f"deletes {resource} {name} in the {cascade.lower()}")
        path = resource.path(self.space.name, name)
        with suppress(ApiError):
            await until_answered(lambda: self.space.client.delete(path, {"propagationPolicy": cascade}))

    def template(self, image):
        container = {"name": "game", "image": image, "resources": {"requests": {"cpu": "100m"}}}
        pod = {"spec": {"containers": [container]}}
        return {"metadata": {"labels": {GAME_LABEL: self.title}}, "spec": {"template": pod}}

    def take_up(self, image):
        """Notes that the operator is about to apply this image."""
        if image != self.image:
            self.superseded.add(self.image)
        if is_good(image):
            self.image = image
        else:
            self.superseded.add(image)

    async def release(self, image):
        """Gives the Fleet and the set an image, and returns whether either got it.

        A Fleet with allocationOverflow gets none. Agones's controller can crash by itself when the old matches of such
        a Fleet end, and the run could not tell that from a crash that fleetscale has caused.
        """
        async with self.applying:
            targets = [target for target in self.targets.items() if not (target[0] == FLEETS and self._fleet_overflows)]
            if targets:
                self.note(f"releases {image}")
                self.take_up(image)
            for resource, name in targets:
                if resource == FLEETS:
                    await within(_COUNTING_SECONDS, self._fleet_counts_its_servers)
                await self.patch(resource, name, {"spec": {"template": self.template(image)}})
            return bool(targets)

    def _fleet_counts_its_servers(self):
        """Agones deletes an old set whose status has yet to count a server, with any match that has begun there."""
        body = self.seen(FLEETS)
        sets = [SetCounts.of(fleet_set) for fleet_set in self.cluster.sets_of(body)] if body else []
        is_sized = not body or sum(counts.wanted + counts.allocated for counts in sets) >= body["spec"].get(
            "replicas", 0
        )
        return is_sized and all(counts.replicas or not counts.wanted for counts in sets)

    async def apply_fleet(self, name, *, overflow):
        """Creates the Fleet, or gives the one that is there the latest image."""
        async with self.applying:
            self.targets[FLEETS] = name
            spec = {"template": self.template(self.image)}
            if not await self.patch(FLEETS, name, {"spec": spec}):
                self._fleet_overflows = overflow
                await self.create(fleet(0, name, **spec, **(_OVERFLOW if overflow else {})))

    async def create_set(self, *, overflow, **spec):
        async with self.applying:
            self.targets[SETS] = self.name
            manifest = game_set(name=self.name, strategy={"abortOn": {"trial": "3s"}}, **spec)
            manifest["spec"] |= {"template": self.template(self.image)} | (_OVERFLOW if overflow else {})
            await self.create(manifest)

    async def add_autoscaler(self, target, *, of_agones=False):
        """Gives the Fleet or the set an autoscaler, unless it has one."""
        async with self.applying:
            if target in self.autoscalers:
                return
            if of_agones:
                manifest = autoscaler(self._policy(), api_version=AGONES_KIND, fleetName=self.targets[target])
                manifest["spec"]["sync"] = {"type": "FixedInterval"} | every(1)
            else:
                manifest = (fleet if target == FLEETS else game_set)(name=self.targets[target])
                manifest = scaling(manifest, self._policy(), sync=every(1), retire=self.retire)
            name = f"{self.title}-{'fleet' if target == FLEETS else 'set'}"
            self.autoscalers[target] = (AGONES_AUTOSCALERS if of_agones else AUTOSCALERS), name
            await self.create(manifest | {"metadata": {"name": name}})

    async def delete_autoscaler(self, target):
        if target in self.autoscalers:
            await self.delete(*self.autoscalers.pop(target))

    def our_autoscalers(self):
        return [name for resource, name in self.autoscalers.values() if resource == AUTOSCALERS]

    async def apply_autoscalers(self):
        """Brings the autoscalers in line with `buffer`, `maximum` and `retire`."""
        async with self.applying:
            self.note(f"a buffer of {self.buffer}, a maximum of {self.maximum}, and the rules {self.retire}")
            for resource, name in list(self.autoscalers.values()):
                rules = {"retire": self.retire} if resource == AUTOSCALERS else {}
                await self.patch(resource, name, {"spec": {"policy": self._policy()} | rules})

    def _policy(self):
        return buffer(self.buffer, maxReplicas=self.maximum)
