"""STAND-INS for OpenKruiseGame's controllers. Its GameServerSet drives an Advanced StatefulSet of the same name."""

import asyncio
from itertools import groupby

from autoscaler.kube.resources import PODS, Resource
from autoscaler.sandbox.stand_in import StandIn, all_of, is_terminating, name_of
from tests.support.stand_ins.kruise_stand_in import STATEFUL_SETS, expand, is_preparing_delete, lowest, ordinal_of
from tests.support.stand_ins.workload_stand_in import (
    WorkloadStandIn,
    annotations_of,
    controller_of,
    is_ready,
    labels_of,
    owned,
)

KRUISE_SETS = Resource("game.kruise.io/v1alpha1", "gameserversets")
KRUISE_SERVERS = Resource("game.kruise.io/v1alpha1", "gameservers")
OWNER = "game.kruise.io/owner-gss"
OPS_STATE = "game.kruise.io/gs-opsState"
PRIORITY = "game.kruise.io/gs-delete-priority"
# The reserved ids that the controller has already passed on to the StatefulSet.
KNOWN_IDS = "game.kruise.io/reserve-ids"
_DELETING = "game.kruise.io/gs-deleting"
_NODE = "game.kruise.io/node-name"
_URGENCY = {"Kill": 2, "WaitToBeDeleted": 1, "Allocated": -1, "Maintaining": -2}


def _compact(ordinals):
    """Writes each run of three or more ordinals as a range."""
    entries = []
    for _, pairs in groupby(enumerate(sorted(ordinals)), lambda pair: pair[1] - pair[0]):
        run = [ordinal for _, ordinal in pairs]
        entries += [f"{run[0]}-{run[-1]}"] if len(run) > 2 else run
    return entries


def _urgency(pod):
    labels = labels_of(pod)
    priority = labels.get(PRIORITY, "")
    return _URGENCY.get(labels.get(OPS_STATE), 0), int(priority) if priority.isdecimal() else 0, ordinal_of(pod)


def choose_ordinals(explicit, known, reserved, replicas, pods):
    """Returns the ordinals that the controller means to run, and those that its StatefulSet is to reserve.

    `explicit` is in the set's spec, `known` is in its annotation, and `reserved` is in the StatefulSet. An id that
    leaves the spec stays reserved, implicitly, until growth needs it. The StatefulSet is never told the first result.
    """
    implicit = (reserved | known) - explicit
    present = [pod for pod in pods if not is_terminating(pod)]
    held = {ordinal_of(pod) for pod in present if is_preparing_delete(pod)}
    staying = sorted((pod for pod in present if ordinal_of(pod) not in explicit | held), key=_urgency)
    kept, dropped = set(map(ordinal_of, staying[:replicas])), set(map(ordinal_of, staying[replicas:]))
    added = lowest(replicas - len(kept), kept | explicit | held)
    return kept | added, explicit | (implicit - added) | dropped


def _keeps_servers(game_set):
    """Whether a GameServer outlives its pod."""
    return game_set["spec"]["gameServerTemplate"].get("reclaimPolicy") == "Delete"


class KruiseGameController(WorkloadStandIn):
    """The GameServerSet controller. It judges pods by their labels, which trail the GameServers' specs."""

    def __init__(self, space, target=None):
        super().__init__(space, KRUISE_SETS, STATEFUL_SETS, PODS)

    async def sync(self, game_set):
        spec, workload = game_set["spec"], self.cached(STATEFUL_SETS).get(name_of(game_set))
        if workload is None:
            await self._create_workload(game_set)
            return
        pods = [pod for pod in self.cached(PODS).values() if labels_of(pod).get(OWNER) == name_of(game_set)]
        explicit, known = expand(spec.get("reserveGameServerIds")), expand(annotations_of(game_set).get(KNOWN_IDS))
        passed_on = spec["replicas"] == workload["spec"]["replicas"]
        at_rest = passed_on and spec["replicas"] == len(pods) and not any(map(is_terminating, pods))
        if at_rest and (killed := sum(labels_of(pod).get(OPS_STATE) == "Kill" for pod in pods)):
            await self.update(KRUISE_SETS, game_set, {"spec": {"replicas": spec["replicas"] - killed}})
        elif not passed_on or explicit != known:
            await self._scale(game_set, workload, pods, explicit, known)
        else:
            fields = ("readyReplicas", "availableReplicas", "updatedReplicas", "updatedReadyReplicas")
            counts = {field: workload.get("status", {}).get(field, 0) for field in fields}
            await self.report(game_set, replicas=spec["replicas"], currentReplicas=len(pods), **counts)

    async def _create_workload(self, game_set):
        name, template = name_of(game_set), game_set["spec"]["gameServerTemplate"]
        metadata = template.get("metadata", {})
        metadata = metadata | {"labels": metadata.get("labels", {}) | {OWNER: name}}
        spec = {
            "replicas": game_set["spec"]["replicas"],
            "reserveOrdinals": game_set["spec"].get("reserveGameServerIds", []),
            "podManagementPolicy": "Parallel",
            "serviceName": name,
            "selector": {"matchLabels": {OWNER: name}},
            "template": {"metadata": metadata, "spec": template["spec"]},
        }
        await self.create(STATEFUL_SETS, owned(STATEFUL_SETS, "StatefulSet", game_set, {"spec": spec}, name=name))

    async def _scale(self, game_set, workload, pods, explicit, known):
        spec, before = game_set["spec"], expand(workload["spec"].get("reserveOrdinals"))
        running, reserved = choose_ordinals(explicit, known, before, spec["replicas"], pods)
        if _keeps_servers(game_set):
            await self._mark_servers(name_of(game_set), set(map(ordinal_of, pods)), running)
        scaled = {"replicas": spec["replicas"], "reserveOrdinals": _compact(reserved)}
        await self.update(STATEFUL_SETS, workload, {"spec": scaled})
        patch = {}
        if spec.get("scaleStrategy", {}).get("scaleDownStrategyType") == "ReserveIds" and reserved != explicit:
            explicit, patch = reserved, {"spec": {"reserveGameServerIds": _compact(reserved)}}
        if patch or explicit != known:
            annotations = {KNOWN_IDS: ",".join(map(str, _compact(explicit)))}
            await self.patch(KRUISE_SETS, game_set, patch | {"metadata": {"annotations": annotations}})

    async def _mark_servers(self, name, before, after):
        """Label the GameServers that are to go with their pods, and clear that label on those that come back."""
        servers = await self.client.items(KRUISE_SERVERS.path(self.namespace), selector=f"{OWNER}={name}")
        changing = before ^ after
        await all_of(
            self.patch(KRUISE_SERVERS, each, {"metadata": {"labels": {_DELETING: str(going).lower()}}})
            for each in servers
            if ordinal_of(each) in changing
            and (going := ordinal_of(each) in before) != (labels_of(each).get(_DELETING) == "true")
        )


def _state(pod):
    if pod["status"].get("phase") != "Running":
        return {"Pending": "Creating", "Failed": "Crash"}.get(pod["status"].get("phase"), "Unknown")
    if is_terminating(pod):
        return "Deleting"
    return "PreDelete" if is_preparing_delete(pod) else "Ready" if is_ready(pod) else "NotReady"


class KruiseGameServers(StandIn):
    """The GameServer controller, and the garbage collector that deletes a GameServer after the pod that owns it."""

    def __init__(self, space):
        super().__init__(space.client, space.name, KRUISE_SERVERS, PODS, KRUISE_SETS)

    def work_for(self, resource, name):
        if resource == KRUISE_SETS:
            return [(KRUISE_SERVERS, each) for each in self.cached(PODS).keys() - self.cached(KRUISE_SERVERS)]
        return [(KRUISE_SERVERS, name)]

    async def reconcile(self, _, name):
        server, pod = self.cached(KRUISE_SERVERS).get(name), self.cached(PODS).get(name)
        if server is None:
            if pod and (game_set := self.cached(KRUISE_SETS).get(labels_of(pod).get(OWNER))):
                await self._create(game_set, pod)
        elif self._is_garbage(server, pod):
            await all_of([self.delete(KRUISE_SERVERS, server, {"preconditions": {"uid": server["metadata"]["uid"]}})])
        elif pod:
            await self._copy_between(server, pod)
        await asyncio.sleep(self.pace.lag)  # Most events that come meanwhile are echoes of these writes.

    @staticmethod
    def _is_garbage(server, pod):
        if (owner := controller_of(server)).get("kind") == "Pod":
            return pod is None or pod["metadata"]["uid"] != owner["uid"]
        return pod is None and labels_of(server).get(_DELETING) == "true"

    async def _create(self, game_set, pod):
        owner, kind = (game_set, "GameServerSet") if _keeps_servers(game_set) else (pod, "Pod")
        template = game_set["spec"]["gameServerTemplate"] | {"spec": {"opsState": "None", "deletionPriority": 0}}
        metadata = {"name": name_of(pod), "labels": {OWNER: name_of(game_set)}}
        await self.create(
            KRUISE_SERVERS, owned(KRUISE_SERVERS, "GameServer", owner, template, owner_kind=kind, **metadata)
        )

    async def _copy_between(self, server, pod):
        spec, node = server["spec"], pod["spec"].get("nodeName")
        labels = {OPS_STATE: spec.get("opsState", ""), PRIORITY: str(spec.get("deletionPriority", ""))}
        if labels[PRIORITY].startswith("-"):
            return  # That is no valid label, so the original's pass fails before it has written anything.
        if not labels.items() <= labels_of(pod).items():
            await self.patch(PODS, pod, {"metadata": {"labels": labels}})
        if node and labels_of(server).get(_NODE) != node:
            # Like the original, this sends back every label and annotation that the cache shows.
            metadata = {"labels": labels_of(server) | {_NODE: node}, "annotations": annotations_of(server)}
            await self.patch(KRUISE_SERVERS, server, {"metadata": metadata})
        if server.get("status", {}).get("currentState") != _state(pod):
            await self.patch(KRUISE_SERVERS, server, {"status": {"currentState": _state(pod)}}, "status")
