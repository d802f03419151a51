"""The whole controller in virtual time, on STAND-INS for the API server, for Agones and for the callouts."""

import asyncio
from collections import Counter
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from itertools import count

from autoscaler.history.store import Store
from autoscaler.manager import Manager, Settings
from autoscaler.sandbox.agones_stand_in import state_of
from tests.support.api_stand_in import ApiStandIn
from tests.support.manifests import child, server, slots
from tests.support.virtual_time import START, VirtualClock, settle

_PLURALS = {
    "Fleet": "fleets",
    "GameServerSet": "gameserversets",
    "GameServer": "gameservers",
    "FleetPool": "fleetpools",
    "FleetDemand": "fleetdemands",
}
_SET_LABEL, _FLEET_LABEL = "fleetscale.dev/gameserverset", "agones.dev/fleet"
# Stands in for the owner reference, by which Agones counts a server whatever its labels.
_MADE_FOR = "test/made-for"


class CallerStandIn:
    """Answers each callout with `await answer(node, request)`, and each gate with `await answer(gate)`."""

    def __init__(self, answer):
        self.ask = self.query = answer

    def keep_plugins_of(self, policy):
        pass

    def close(self):
        pass


class VirtualCluster:
    """Its Agones acts at once: it keeps each Fleet at its size, newest idle server out first, and starts servers."""

    def __init__(self, startup_seconds, answer):
        self.api, self.clock = ApiStandIn(self._on_write), VirtualClock()
        self.manager = None
        # The record's file, if it is to outlast a restart.
        self.history = None
        # Each write of a replica count, as the seconds since the start, the target's name and the count.
        self.resizes = []
        # Gives the node of a server that becomes Ready.
        self.place = lambda: "n1"
        # Gives each new server's start-up time, if they are to vary.
        self.startups = None
        # Changes the manager's list of controllers in place, before it runs.
        self.arrange = None
        self._startup_seconds, self._answer = startup_seconds, answer
        self._loop, self._numbers, self._task = asyncio.get_running_loop(), count(), None
        self._starts = asyncio.Queue()
        self._restarts = Counter()

    def add(self, *manifests):
        """Stores manifests. A target gets as many Ready servers as it has replicas."""
        for manifest in manifests:
            body = self.api.put(_PLURALS.get(manifest["kind"], "fleetautoscalers"), manifest)
            if body["kind"] in ("Fleet", "GameServerSet"):
                for _ in range(body["spec"]["replicas"]):
                    self._create(body, "Ready")

    async def start(self, leadership=None):
        """Starts the controller, in place of any that is running."""
        await self.stop()
        store = Store(self.history, off_loop=_at_once)
        self.manager = Manager(
            self.api, Settings(), self.clock, lambda _: CallerStandIn(self._answer), leadership, store
        )
        if self.arrange:
            self.arrange(self.manager.controllers)
            self.manager.cluster.set_controllers(self.manager.controllers)
        self._task = asyncio.create_task(self.manager.run())
        await settle()

    async def stop(self):
        if self._task:
            self._task.cancel()
            with suppress(asyncio.CancelledError):
                await self._task
            await self.manager.recorder.journal.store.close()
            self.clock.clear_alarms()
            self._task = None

    def target(self, name="game"):
        return self.api.objects["fleets"].get(name) or self.api.objects["gameserversets"][name]

    def replicas(self, name="game"):
        return self.target(name)["spec"]["replicas"]

    def status(self, name="scaler"):
        return self.api.objects["fleetautoscalers"][name].get("status", {})

    def condition(self, kind, name="scaler"):
        return next(each for each in self.status(name)["conditions"] if each["type"] == kind)

    def servers(self, *states, owner="game"):
        """Returns a target's servers, oldest first."""
        everyone = self.api.objects["gameservers"].values()
        return [each for each in everyone if _owner(each) == owner and (not states or state_of(each) in states)]

    def join(self, owner="game"):
        """Seats a player on the fullest server in use with room, or else a Ready one. Returns its name, if any."""
        with_room = [each for each in self.servers("Allocated", owner=owner) if players_on(each) < _capacity(each)]
        with_room.sort(key=players_on, reverse=True)
        if not (found := with_room or self.servers("Ready", owner=owner)):
            return None
        self._seat(found[0], players_on(found[0]) + 1)
        return found[0]["metadata"]["name"]

    def leave(self, name):
        """Takes a player off a server, which ends with its last."""
        body = self.api.objects["gameservers"][name]
        if players_on(body) > 1:
            self._seat(body, players_on(body) - 1)
        else:
            self.shut_down(name)

    def shut_down(self, name):
        """Ends a server as a game does that calls the SDK's Shutdown."""
        self.api.edit("gameservers", name, {"status": {"state": "Shutdown"}})
        self._collect(name)

    def delete(self, name):
        """Deletes a server as kubectl does. Agones's finalizer keeps it for a moment, in the state that it had."""
        self.api.edit("gameservers", name, {"metadata": {"deletionTimestamp": self._timestamp()}})
        self._collect(name)

    def exit_game(self, name, code, *, restarts=False, container="game"):
        """Has a container exit where only the pod shows it. A game that is restarted calls Ready a second later."""
        ended = {"terminated": {"exitCode": code, "finishedAt": self._timestamp()}}
        exits = self._restarts[name, container]
        self._put_pod(name, container, {"state": ended, "restartCount": exits}, "Always" if restarts else "Never")
        if restarts:
            self._restarts[name, container] += 1
            status = {"state": {"running": {}}, "lastState": ended, "restartCount": exits + 1, "ready": True}
            self._put_pod(name, container, status, "Always")
            if container == "game":
                self._loop.call_later(1, self._ready_again, name)

    def set_readiness(self, name, is_ready):
        """Has a game pass or fail a readiness probe, which Agones does not heed."""
        self._put_pod(name, "game", {"state": {"running": {}}, "ready": is_ready}, "Never")

    def _put_pod(self, name, container, status, policy):
        """A server has a pod here only once that has something to show."""
        metadata = {
            "name": name,
            "namespace": self.api.objects["gameservers"][name]["metadata"]["namespace"],
            "labels": {"agones.dev/role": "gameserver"},
            "annotations": {"agones.dev/container": "game"},
            "managedFields": [{"subresource": "status", "time": self._timestamp()}],
        }
        status = {"phase": "Running", "containerStatuses": [{"name": container} | status]}
        self.api.put("pods", {"metadata": metadata, "spec": {"restartPolicy": policy}, "status": status})

    def _ready_again(self, name):
        if name in self.api.objects["gameservers"]:
            self.api.edit("gameservers", name, {"status": {"state": "Ready"}})

    def _collect(self, name):
        owner = _owner(self.api.objects["gameservers"][name])
        self.api.remove("gameservers", name)
        if name in self.api.objects["pods"]:
            self.api.remove("pods", name)
        self._fill(owner)

    def _timestamp(self):
        return datetime.fromtimestamp(int(self.clock.now()), UTC).isoformat()

    async def start_servers(self):
        """Makes each new server Ready after the start-up time, and lets the controller see them one by one."""
        while True:
            ready_at, name = await self._starts.get()
            await self.clock.until(ready_at)
            if self._make_ready(name):
                await settle()

    def _make_ready(self, name):
        if exists := name in self.api.objects["gameservers"]:
            self.api.edit("gameservers", name, {"status": {"state": "Ready", "nodeName": self.place()}})
        return exists

    def _seat(self, body, players):
        counts = slots(players, _capacity(body) or None)
        self.api.edit("gameservers", body["metadata"]["name"], {"status": {"state": "Allocated"} | counts})

    def _create(self, target, state):
        name, namespace = f"server-{next(self._numbers):06}", target["metadata"]["namespace"]
        settings = {"capacity": _template_capacity(target), "namespace": namespace}
        if target["kind"] == "Fleet":
            body = server(name, state, owner=target["metadata"]["name"], **settings)
            body["metadata"]["annotations"] = {_MADE_FOR: target["metadata"]["name"]}
        else:
            body = child(
                name,
                state,
                owner=target["metadata"]["name"],
                labels={_SET_LABEL: target["metadata"]["name"]},
                **settings,
            )
        self.api.put("gameservers", self._born(body))

    def _born(self, body):
        body["metadata"]["creationTimestamp"] = datetime.fromtimestamp(self.clock.now(), UTC).isoformat()
        if state_of(body) != "Ready":
            capacity = _template_capacity(self.target(_owner(body)))
            body["status"] = {"state": "Starting"} | slots(0, capacity)
            if self.startups:
                self._loop.call_later(self.startups(), self._make_ready, body["metadata"]["name"])
            else:
                self._starts.put_nowait((self._loop.time() + self._startup_seconds, body["metadata"]["name"]))
        return body

    def _fill(self, name):
        if fleet := self.api.objects["fleets"].get(name):
            missing = fleet["spec"]["replicas"] - len(self.servers(owner=name))
            for _ in range(missing):
                self._create(fleet, "Starting")
            for victim in self.servers("Ready", "Starting", owner=name)[::-1][: max(0, -missing)]:
                self.api.remove("gameservers", victim["metadata"]["name"])

    def _on_write(self, old, new):
        kind, name = new.get("kind"), new["metadata"]["name"]
        if kind == "GameServer" and old is None:
            self._born(new)
        elif kind == "GameServer" and state_of(new) == "Shutdown":
            self._loop.call_soon(self.api.remove, "gameservers", name)
            self._loop.call_soon(self._fill, _owner(new))
        elif kind in ("Fleet", "GameServerSet") and old["spec"].get("replicas") != new["spec"].get("replicas"):
            self.resizes.append((round(self.clock.now() - START, 3), name, new["spec"]["replicas"]))
            self._loop.call_soon(self._fill, name)


async def _at_once(work):
    """Virtual time would run ahead of a thread."""
    return work()


def _owner(body):
    labels = body["metadata"]["labels"]
    return labels.get(_SET_LABEL) or labels.get(_FLEET_LABEL) or body["metadata"]["annotations"][_MADE_FOR]


def players_on(body):
    return body["status"].get("counters", {}).get("players", {}).get("count", 0)


def _capacity(body):
    return body["status"].get("counters", {}).get("players", {}).get("capacity", 0)


def _template_capacity(target):
    return target["spec"]["template"]["spec"].get("counters", {}).get("players", {}).get("capacity")


@asynccontextmanager
async def virtual_cluster(*manifests, startup_seconds=10.0, answer=None, leadership=None, arrange=None):
    """Yields a cluster with these manifests, in which the controller has just started."""
    cluster = VirtualCluster(startup_seconds, answer)
    cluster.arrange = arrange
    cluster.add(*manifests)
    starts = asyncio.create_task(cluster.start_servers())
    try:
        await cluster.start(leadership)
        yield cluster
    finally:
        starts.cancel()
        await cluster.stop()
