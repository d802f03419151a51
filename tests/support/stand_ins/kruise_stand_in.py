"""STAND-INS for Kruise's controllers of CloneSets and Advanced StatefulSets. Neither rolls out a new template."""

from collections import Counter
from itertools import count, islice
from math import ceil

from autoscaler.kube.resources import PODS, Resource
from autoscaler.sandbox.stand_in import all_of, is_terminating, name_of
from tests.support.stand_ins.workload_stand_in import WorkloadStandIn, annotations_of, is_ready, labels_of, owned

CLONE_SETS = Resource("apps.kruise.io/v1alpha1", "clonesets")
STATEFUL_SETS = Resource("apps.kruise.io/v1beta1", "statefulsets")
LIFECYCLE = "lifecycle.apps.kruise.io/state"
EXCLUDE_PREPARING_DELETE = "apps.kruise.io/cloneset-scaling-exclude-preparing-delete"


def ordinal_of(body):
    return int(name_of(body).rpartition("-")[2])


def expand(entries):
    """The ordinals in a list such as `[1, "3-5"]`, or in the text `1,3-5`."""
    found = set()
    for entry in filter(None, entries.split(",")) if isinstance(entries, str) else entries or ():
        first, _, last = str(entry).partition("-")
        found.update(range(int(first), int(last or first) + 1))
    return found


def lowest(number, taken):
    """That many of the lowest ordinals that are not taken."""
    return set(islice((each for each in count() if each not in taken), number))


def is_preparing_delete(pod):
    return labels_of(pod).get(LIFECYCLE) == "PreparingDelete"


def _has_ended(pod):
    return pod["status"].get("phase") in ("Succeeded", "Failed")


def _counts(pods):
    ready = sum(map(is_ready, pods))
    every = dict.fromkeys(("replicas", "updatedReplicas"), len(pods))
    return every | dict.fromkeys(("readyReplicas", "availableReplicas", "updatedReadyReplicas"), ready)


def _ranked(pods):
    """Kruise's own choice, which knows nothing of players: unready, cheap, crowded and new pods go first."""
    newest_first = sorted(pods, key=lambda pod: pod["metadata"]["creationTimestamp"], reverse=True)
    crowd, neighbours = Counter(), {}
    for pod in reversed(newest_first):
        crowd[pod["spec"].get("nodeName")] += 1
        neighbours[name_of(pod)] = crowd[pod["spec"].get("nodeName")]

    def rank(pod):
        cost = int(annotations_of(pod).get("controller.kubernetes.io/pod-deletion-cost", 0))
        running = pod["status"].get("phase") == "Running"
        return bool(pod["spec"].get("nodeName")), running, is_ready(pod), cost, -neighbours[name_of(pod)]

    return sorted(newest_first, key=rank)


def _is_hooked(clone_set, pod):
    """Whether a pre-delete hook still holds the pod."""
    hook = clone_set["spec"].get("lifecycle", {}).get("preDelete", {})
    finalizers = set(hook.get("finalizersHandler", ())) & set(pod["metadata"].get("finalizers", ()))
    return bool(finalizers or hook.get("labelsHandler", {}).items() & labels_of(pod).items())


def _within_budget(spec, pods, named, victims):
    """The victims that can go now without leaving more than `maxUnavailable` replicas unavailable."""
    most = spec.get("updateStrategy", {}).get("maxUnavailable", "20%")
    most = ceil(int(most[:-1]) * spec["replicas"] / 100) if isinstance(most, str) else most
    down = sum(is_preparing_delete(pod) or not (is_ready(pod) or name_of(pod) in named) for pod in pods)
    budget = max(0, most + len(pods) - spec["replicas"] - down)
    return [pod for pod in victims if not is_ready(pod)] + [pod for pod in victims if is_ready(pod)][:budget]


class CloneSetController(WorkloadStandIn):
    """Named pods go first, and their names are pruned once they have gone. Beyond them, it ranks pods itself."""

    def __init__(self, space, target=None):
        super().__init__(space, CLONE_SETS, PODS)

    async def before_pass(self):
        await self.catch_up(PODS)

    async def sync(self, clone_set):
        pods = [pod for pod in self.children(PODS, clone_set) if not is_terminating(pod) and not _has_ended(pod)]
        listed = clone_set["spec"].get("scaleStrategy", {}).get("podsToDelete", [])
        named = {name_of(pod) for pod in pods if "apps.kruise.io/specified-delete" in labels_of(pod)}
        still_there = set(listed) & set(map(name_of, pods))
        await self._scale(clone_set, pods, named | still_there)
        await self.report(clone_set, **_counts(pods))
        if len(still_there) < len(listed):
            pruned = [name for name in listed if name in still_there] or None
            await self.update(CLONE_SETS, clone_set, {"spec": {"scaleStrategy": {"podsToDelete": pruned}}})

    async def _scale(self, clone_set, pods, named):
        """Take the first step that is called for. The next pass takes the next one."""
        spec, preparing = clone_set["spec"], list(filter(is_preparing_delete, pods))
        leaving = named | set(map(name_of, preparing))
        excluded = labels_of(clone_set).get(EXCLUDE_PREPARING_DELETE) == "true"
        missing = spec["replicas"] - len(pods) + (len(preparing) if excluded else 0)
        wanted_back = max(0, spec["replicas"] - len(pods) + len(leaving))
        if revived := [pod for pod in preparing if name_of(pod) not in named][:wanted_back]:
            await all_of(self.patch(PODS, pod, {"metadata": {"labels": {LIFECYCLE: "Normal"}}}) for pod in revived)
        elif missing > 0:
            new = owned(PODS, "Pod", clone_set, spec["template"], generateName=f"{name_of(clone_set)}-")
            await all_of(self.create(PODS, new) for _ in range(missing))
        elif released := [pod for pod in preparing if not _is_hooked(clone_set, pod)]:
            await all_of(self.delete(PODS, pod) for pod in released)
        elif leaving or missing < 0:
            waiting = [pod for pod in pods if name_of(pod) in named and not is_preparing_delete(pod)]
            victims = waiting if leaving else _ranked(pods)[:-missing]
            await all_of(self._remove(clone_set, pod) for pod in _within_budget(spec, pods, named, victims))

    async def _remove(self, clone_set, pod):
        if _is_hooked(clone_set, pod):
            await self.patch(PODS, pod, {"metadata": {"labels": {LIFECYCLE: "PreparingDelete"}}})
        else:
            await self.delete(PODS, pod)


class StatefulSetController(WorkloadStandIn):
    """Keeps the first `replicas` ordinals that are not reserved, and deletes every other pod, whatever its state."""

    def __init__(self, space):
        super().__init__(space, STATEFUL_SETS, PODS)

    async def before_pass(self):
        await self.catch_up(PODS)

    async def sync(self, stateful_set):
        spec, pods = stateful_set["spec"], {ordinal_of(pod): pod for pod in self.children(PODS, stateful_set)}
        wanted = lowest(spec["replicas"], expand(spec.get("reserveOrdinals")))
        await all_of(
            self.create(PODS, owned(PODS, "Pod", stateful_set, spec["template"], name=f"{name_of(stateful_set)}-{n}"))
            for n in sorted(wanted - pods.keys())
        )
        condemned = [pods[n] for n in sorted(pods, reverse=True) if n not in wanted or _has_ended(pods[n])]
        await all_of(self.delete(PODS, pod) for pod in condemned if not is_terminating(pod))
        live = [pod for pod in pods.values() if not is_terminating(pod)]
        await self.report(stateful_set, **_counts(live) | {"replicas": len(pods), "currentReplicas": len(live)})
