"""STAND-INS for Carrier's controllers, and for a game that runs under them. There are no pods, and no rollouts."""

import asyncio
import re
from collections import Counter

from autoscaler.kube.resources import Resource
from autoscaler.sandbox.stand_in import StandIn, all_of, is_terminating, name_of
from tests.support.stand_ins.kubelet_stand_in import POD_IP, Placement
from tests.support.stand_ins.workload_stand_in import WorkloadStandIn, annotations_of, labels_of, owned

SQUADS, CARRIER_SETS, CARRIER_SERVERS = (
    Resource("carrier.ocgi.dev/v1alpha1", plural) for plural in ("squads", "gameserversets", "gameservers")
)
_SQUAD = "carrier.ocgi.dev/squad"
_HIGHEST_COST = 2**63 - 1
_BURST = 64


def _state(server):
    return server.get("status", {}).get("state", "")


def _is_starting(server):
    return _state(server) in ("", "Starting", "Unknown")


def is_out_of_service(server):
    constraints = server["spec"].get("constraints") or ()
    return any(each["type"] == "NotInService" and each.get("effective") for each in constraints)


def _closed_gates(server):
    met = {each["type"] for each in server.get("status", {}).get("conditions") or () if each["status"] == "True"}
    return [gate for gate in server["spec"].get("deletableGates") or () if gate not in met]


def _is_finished(server):
    """Whether it goes even without a scale-down."""
    released = _state(server) == "Running" and server["spec"].get("deletableGates") and not _closed_gates(server)
    return bool(released) or _state(server) in ("Exited", "Failed")


def _cost(server):
    """No cost is the highest, and one that can't be read is the lowest."""
    text = annotations_of(server).get("carrier.ocgi.dev/gs-deletion-cost", str(_HIGHEST_COST))
    return int(text) if re.fullmatch(r"0|-[0-9]+|[1-9][0-9]*", text) and int(text) <= _HIGHEST_COST else -(2**64)


def _by_cost(servers, everyone, scheduling):
    if any(_cost(each) != _HIGHEST_COST for each in servers):
        return sorted(servers, key=_cost)
    if scheduling == "MostAllocated":
        load = Counter(each.get("status", {}).get("nodeName") for each in everyone)
        return sorted(servers, key=lambda each: (load[each["status"].get("nodeName")], name_of(each)))
    return sorted(servers, key=lambda each: (each["metadata"]["creationTimestamp"], name_of(each)))


class SquadController(WorkloadStandIn):
    """Makes one GameServerSet for a Squad, and passes on its replicas. The rest of the spec is copied only once."""

    def __init__(self, space):
        super().__init__(space, SQUADS, CARRIER_SETS)

    async def sync(self, squad):
        spec, name = squad["spec"], name_of(squad)
        game_set = next(iter(self.children(CARRIER_SETS, squad)), None)
        if game_set is None:
            copied = {
                key: spec[key] for key in ("replicas", "template", "scheduling", "excludeConstraints") if key in spec
            }
            labels = {_SQUAD: name, "carrier.ocgi.dev/gameserver-template-hash": "abc"}
            new = owned(CARRIER_SETS, "GameServerSet", squad, {"spec": copied}, name=f"{name}-abc", labels=labels)
            await self.create(CARRIER_SETS, new)
            return
        if game_set["spec"]["replicas"] != spec["replicas"]:
            await self.update(CARRIER_SETS, game_set, {"spec": {"replicas": spec["replicas"]}})
        replicas, ready = (game_set.get("status", {}).get(field, 0) for field in ("replicas", "readyReplicas"))
        await self.report(squad, conditionally=True, replicas=replicas, updatedReplicas=replicas, readyReplicas=ready)


class CarrierController(WorkloadStandIn):
    """The controllers of GameServerSets and of GameServers, which share one cache.

    A set takes a surplus from four classes in turn: servers that are not Running yet, those without gates, those that
    are already out of service, and the rest by cost. It deletes the first two, and puts the last out of service.
    """

    def __init__(self, space, target=None):
        super().__init__(space, CARRIER_SETS, CARRIER_SERVERS)
        self._has_created, self._placement = False, Placement(space.name)

    def work_for(self, resource, name):
        return {(resource, name), *super().work_for(resource, name)}

    async def reconcile(self, resource, name):
        await (self._tend(name) if resource == CARRIER_SERVERS else super().reconcile(resource, name))

    async def before_pass(self):
        # The original doesn't wait, and overshoots by as much as its cache lags. With our lag, that would be hundreds.
        if self._has_created:
            await self.catch_up(CARRIER_SERVERS)
            self._has_created = False

    async def sync(self, game_set):
        spec = game_set["spec"]
        servers = [each for each in self.children(CARRIER_SERVERS, game_set) if not is_terminating(each)]
        seen = servers
        if spec.get("excludeConstraints"):
            seen = [each for each in servers if not (_state(each) == "Running" and is_out_of_service(each))]
        up = [each for each in seen if not _is_finished(each)]
        await self._add(game_set, min(spec["replicas"] - len(up), _BURST))
        victims = self._surplus(spec, up)
        unprotected = [each for each in victims if _is_starting(each) or not _closed_gates(each)]
        await all_of(self.delete(CARRIER_SERVERS, each) for each in [*filter(_is_finished, seen), *unprotected])
        constraint = {"spec": {"constraints": [{"type": "NotInService", "effective": True}]}}
        await all_of(
            self.update(CARRIER_SERVERS, each, constraint)
            for each in victims
            if not _is_starting(each) and _closed_gates(each) and not is_out_of_service(each)
        )
        replicas = sum(_state(each) not in ("Exited", "Failed") for each in servers)
        ready = sum(_state(each) == "Running" for each in up)
        await self.report(game_set, conditionally=True, replicas=replicas, readyReplicas=ready)

    async def _add(self, game_set, number):
        name = name_of(game_set)
        labels = {_SQUAD: ""} | labels_of(game_set) | {"carrier.ocgi.dev/gameserverset": name}
        template = game_set["spec"]["template"]
        new = owned(CARRIER_SERVERS, "GameServer", game_set, template, labels=labels, generateName=f"{name}-")
        self._has_created |= number > 0
        await all_of(self.create(CARRIER_SERVERS, new) for _ in range(number))

    def _surplus(self, spec, up):
        if len(up) <= spec["replicas"]:
            return []
        classes = starting, ungated, draining, rest = [], [], [], []
        for each in up:
            tests = _is_starting(each), not _closed_gates(each), is_out_of_service(each), True
            classes[tests.index(True)].append(each)
        rest = _by_cost(rest, self.cached(CARRIER_SERVERS).values(), spec.get("scheduling"))
        return [*starting, *ungated, *draining, *rest[:_BURST]][: len(up) - spec["replicas"]]

    async def _tend(self, name):
        """A server takes a while to run, gets its address back if that is cleared, and exits once it has drained."""
        server = self.cached(CARRIER_SERVERS).get(name)
        if server is None:
            self._placement.forget(name)
        elif _state(server) == "":
            await self._set_status(server, state="Starting", nodeName=self._placement.node_for(name))
        elif _state(server) == "Starting":
            await asyncio.sleep(self.pace.startup)
            if _state(server := self.cached(CARRIER_SERVERS).get(name, {})) == "Starting":
                await self._set_status(server, state="Running", address=POD_IP)
        elif _state(server) == "Running" and is_out_of_service(server) and not _closed_gates(server):
            await self._set_status(server, state="Exited")
        elif _state(server) == "Running" and not server["status"].get("address"):
            await self._set_status(server, address=POD_IP)

    def _set_status(self, server, **status):
        return self.update(CARRIER_SERVERS, server, {"status": status}, "status")


class CarrierGame(StandIn):
    """A game that opens its gates soon after it is put out of service, even in a match."""

    def __init__(self, space):
        super().__init__(space.client, space.name, CARRIER_SERVERS)

    async def reconcile(self, _, name):
        server = self.cached(CARRIER_SERVERS).get(name)
        if server and is_out_of_service(server) and _closed_gates(server):
            await asyncio.sleep(self.pace.termination)
            conditions = [{"type": gate, "status": "True"} for gate in server["spec"]["deletableGates"]]
            await all_of([self.patch(CARRIER_SERVERS, server, {"status": {"conditions": conditions}}, "status")])
