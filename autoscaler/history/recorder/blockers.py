"""Looks up why the servers that were asked for do not come. It reads single objects, so no pod has to be watched."""

import re
from itertools import islice
from typing import NamedTuple
from urllib.parse import urlencode

from autoscaler.history.recorder.kubelet import (
    container_failure,
    is_being_set_up,
    last_exit,
    pull_failure,
    setup_failure,
)
from autoscaler.kube.client import Client, Json
from autoscaler.kube.resources import EVENTS, PODS, ApiError
from autoscaler.platforms.registry import platform_of
from autoscaler.reporting.conditions import Status, find_condition
from crds.conditions import from_timestamp
from crds.parsing.text import printable
from policies.shortages.causes import Finding
from policies.shortages.tracker import ShortageTracker
from policies.snapshot import Target, Workload
from policies.wording import counted, lasted

# Placing a pod, and creating a server, usually take less than these.
_PLACING_SECONDS, _CREATING_SECONDS = 1.5, 2.0
# After these, the wait itself is taken as proof, even if no object says why.
_SURELY_UNPLACED_SECONDS, _SURELY_MISSING_SECONDS = 30.0, 15.0
# A controller that is refused tries again less and less often, and Kubernetes thins out repeated Events.
_EVENT_SECONDS = 1200
_MAX_QUOTED = 400
_QUOTA = re.compile("(exceeded|failed) quota.*", re.DOTALL)
# Other refusals may quote the template, which the history routes must not give away.
_REFUSED = "The API server refused to create its servers or their pods; `kubectl get events` has its words."


class Creator(NamedTuple):
    """Names an object whose controller creates a target's servers, as an Event about it does."""

    group: str
    kind: str
    name: str
    # Empty where it is not known.
    uid: str = ""

    def is_subject_of(self, event: Json) -> bool:
        about = event["involvedObject"]
        group = about.get("apiVersion", "").rpartition("/")[0]
        is_same_name = (group, about.get("kind"), about.get("name")) == (self.group, self.kind, self.name)
        return is_same_name and (not self.uid or about.get("uid") == self.uid)


def creators_of(target: Target) -> list[Creator]:
    """Returns a workload's child sets, or else the workload itself. A Fleet's sets and ours send no such Events."""
    if not isinstance(target, Workload):
        return []
    kind = platform_of(target.id).child_sets
    if kind is None:
        return [Creator(target.id.group, target.id.kind, target.id.name, target.uid)]
    group = kind.resource.api_version.partition("/")[0]
    return [Creator(group, kind.kind, child.name) for child in target.child_sets if child.replicas]


def is_suspect(tracker: ShortageTracker, now: float) -> bool:
    """Whether some of the servers that were asked for are missing, have no pod on a node, or don't start there."""
    supply = tracker.supply
    return bool(supply.unplaced or supply.errored or tracker.missing or any(supply.overdue(now)))


def is_overdue(tracker: ShortageTracker, missing_for: float, now: float) -> bool:
    return (
        bool(tracker.supply.errored)
        or missing_for >= _CREATING_SECONDS
        or _unplaced_for(tracker, now) >= _PLACING_SECONDS
        or any(tracker.supply.overdue(now))
    )


def refusal_in(status: Status) -> Finding | None:
    """Returns what a set's own status says of its servers being refused."""
    able = find_condition(status, "AbleToCreate")
    if able.get("status") != "False" or able["reason"] == "ServersFailing":
        return None
    if quota := _QUOTA.search(able.get("message", "")):
        return _refused(quota[0])
    return Finding("CreationRefused", f"The set can't create servers, for {able['reason']}; see its AbleToCreate.")


async def find_blocker(
    client: Client, target: Target, tracker: ShortageTracker, missing_for: float, now: float
) -> Finding | None:
    """`missing_for` is how long servers have been missing with none created. Raises ClusterError."""
    supply, namespace = tracker.supply, target.id.namespace
    unplaced, unplaced_for = list(supply.unplaced), _unplaced_for(tracker, now)
    missing = tracker.missing
    errored = list(islice(reversed(supply.errored), 1))
    overdue = list(supply.overdue(now))
    for name in errored:  # Agones gives up on a server whose pod is refused, and says why in an Event.
        for event in await _warnings(client, namespace, f"involvedObject.kind=GameServer,involvedObject.name={name}"):
            if re.search("is forbidden|is invalid|denied the request", event.get("message", "")):
                return _refused(event["message"])
    if unplaced_for >= _PLACING_SECONDS and (
        finding := await _unschedulable(client, namespace, unplaced, unplaced_for)
    ):
        return finding
    if finding := await _not_starting(client, namespace, overdue):
        return finding
    if missing_for < _CREATING_SECONDS or missing <= 0:
        return None
    for creator in creators_of(target):
        for event in reversed(
            await _warnings(client, namespace, f"reason=FailedCreate,involvedObject.name={creator.name}")
        ):
            at = from_timestamp(event.get("lastTimestamp")) or now
            if creator.is_subject_of(event) and at > now - _EVENT_SECONDS:
                return _refused(event.get("message", ""))
    if missing_for >= _SURELY_MISSING_SECONDS and not supply.broken_since(now - 2 * missing_for - 60):
        why = f"It lacked {counted(missing, 'server')} that had been asked for, and none was being created."
        return Finding("CreationRefused", f"{why} Check that the {target.id.kind}'s controller runs, and read its log.")
    return None


def _unplaced_for(tracker: ShortageTracker, now: float) -> float:
    oldest = next(iter(tracker.supply.unplaced), "")
    return now - tracker.supply.starting.get(oldest, now)


async def _unschedulable(client: Client, namespace: str, unplaced: list[str], waited: float) -> Finding | None:
    """Reads the pod of the server that has waited longest. Every platform names the two alike."""
    had = f"{counted(len(unplaced), 'server')} had no node."
    try:
        pod = await client.get(PODS.path(namespace, unplaced[0]))
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        if error.status == 403 and waited >= _SURELY_UNPLACED_SECONDS:
            return Finding(
                "Unschedulable", f"{had} fleetscale may not read pods, so it can't say why after {lasted(waited)}."
            )
        return None
    for each in pod.get("status", {}).get("conditions", ()):
        if (each.get("type"), each.get("reason")) == ("PodScheduled", "Unschedulable"):
            words = _quoted(each.get("message", "").partition(" preemption: ")[0])
            return Finding("Unschedulable", f"{had} The scheduler said: {words} Add nodes, or keep room on them.")
    return None


async def _not_starting(client: Client, namespace: str, overdue: list[str]) -> Finding | None:
    """Reads the pods of the oldest and the newest of the overdue servers, since one may only be slow."""
    for name in dict.fromkeys([*overdue[:1], *overdue[-1:]]):
        try:
            pod = await client.get(PODS.path(namespace, name))
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            continue
        why = container_failure(pod)
        if why is None and is_being_set_up(pod):
            why = setup_failure(pod, await _warnings(client, namespace, f"involvedObject.name={name}"))
        elif ended_at := last_exit(pod):
            why = pull_failure(pod, await _warnings(client, namespace, f"involvedObject.name={name}"), ended_at) or why
        if why:
            return Finding("ServersFailing", f"The pod {name} can't start. {why}")
    return None


async def _warnings(client: Client, namespace: str, fields: str) -> list[Json]:
    query = urlencode({"fieldSelector": f"type=Warning,{fields}", "limit": 100})
    try:
        return (await client.get(f"{EVENTS.path(namespace)}?{query}")).get("items") or []
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return []


def _refused(message: str) -> Finding:
    quota = _QUOTA.search(message)
    if quota is None:
        return Finding("CreationRefused", _REFUSED)
    words = _quoted(quota[0].removesuffix(" (HTTP 403)"))
    return Finding("CreationRefused", f"A quota refused its servers: {words} Raise it, or shrink another fleet.")


def _quoted(text: str) -> str:
    return f'"{printable(text[:_MAX_QUOTED]).rstrip(". ")}."'
