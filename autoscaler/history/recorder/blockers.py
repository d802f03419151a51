"""Looks up why the servers that were asked for do not come. It reads single objects, so no pod has to be watched."""

import re
from typing import NamedTuple
from urllib.parse import urlencode

from autoscaler.history.recorder.kubelet import StartFailure, needs_events, start_failure
from autoscaler.kube.client import Client, Json
from autoscaler.kube.resources import EVENTS, PODS, ApiError
from autoscaler.platforms.registry import platform_of
from autoscaler.reporting.conditions import Status, find_condition
from crds.conditions import from_timestamp
from crds.parsing.text import printable
from policies.shortages.causes import Finding
from policies.shortages.tracker import ShortageTracker
from policies.snapshot import Target
from policies.wording import counted, lasted

# Placing a pod, and creating a server, usually take less than these.
_PLACING_SECONDS = 1.5
_CREATING_SECONDS = 2.0
# After these, the wait itself is taken as proof, even if no object says why.
_SURELY_UNPLACED_SECONDS = 30.0
_SURELY_MISSING_SECONDS = 15.0
# A controller that is refused tries again less and less often, and Kubernetes thins out repeated Events.
_EVENT_SECONDS = 1200
_MAX_QUOTED = 400
# The API server's refusals reach us only as the text of an Event or a condition.
_REFUSAL = re.compile("is forbidden|is invalid|denied the request")
_QUOTA = re.compile("(exceeded|failed) quota.*", re.DOTALL)
# Other refusals may quote the template, which the history routes must not give away.
_REFUSED = "The API server refused to create its servers or their pods."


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


def is_suspect(tracker: ShortageTracker, now: float) -> bool:
    """Whether some of the servers that were asked for are missing, have no pod on a node, or don't start there."""
    supply = tracker.supply
    return bool(supply.unplaced or supply.errored or tracker.missing or any(supply.overdue(now)))


def is_overdue(tracker: ShortageTracker, missing_for: float, now: float) -> bool:
    """Whether that has lasted long enough to be worth a lookup."""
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
    otherwise = f"The set can't create servers, for {able['reason']}; see its AbleToCreate."
    return _refused(able.get("message", ""), otherwise)


async def find_blocker(
    client: Client, target: Target, tracker: ShortageTracker, missing_for: float, now: float
) -> Finding | None:
    """Returns the first cause that it finds. Raises ClusterError.

    `missing_for` is how long servers have been missing with none created.
    """
    namespace = target.id.namespace
    # The tracker goes on changing during the requests, so it is read first.
    supply = tracker.supply
    last_errored = next(reversed(supply.errored), None)
    unplaced = list(supply.unplaced)
    unplaced_for = _unplaced_for(tracker, now)
    overdue = list(supply.overdue(now))
    missing = tracker.missing

    finding = (
        await _refused_pod(client, namespace, last_errored)
        or await _unschedulable(client, namespace, unplaced, unplaced_for)
        or await _not_starting(client, namespace, overdue)
    )
    if finding or missing_for < _CREATING_SECONDS or missing <= 0:
        return finding
    if finding := await _failed_creation(client, target, now):
        return finding
    if missing_for >= _SURELY_MISSING_SECONDS and not supply.broken.since(now - 2 * missing_for - 60):
        why = f"It lacked {counted(missing, 'server')} that had been asked for, and none was being created."
        return Finding("CreationRefused", f"{why} Check that the {target.id.kind}'s controller runs, and read its log.")
    return None


def _unplaced_for(tracker: ShortageTracker, now: float) -> float:
    oldest = next(iter(tracker.supply.unplaced), "")
    return now - tracker.supply.starting.get(oldest, now)


async def _refused_pod(client: Client, namespace: str, errored: str | None) -> Finding | None:
    """Reads the Events of a server in the state Error. Agones gives up so on a server whose pod is refused."""
    if errored is None:
        return None
    for event in await _warnings(client, namespace, f"involvedObject.kind=GameServer,involvedObject.name={errored}"):
        if _REFUSAL.search(event.get("message", "")):
            return _refused(event["message"])
    return None


async def _unschedulable(client: Client, namespace: str, unplaced: list[str], waited: float) -> Finding | None:
    """Reads the pod of the server that has waited longest for a node. Every platform names the two alike."""
    if waited < _PLACING_SECONDS:
        return None
    had = f"{counted(len(unplaced), 'server')} had no node."
    try:
        pod = await client.get(PODS.path(namespace, unplaced[0]))
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        if error.status == 403 and waited >= _SURELY_UNPLACED_SECONDS:
            unknown = f"fleetscale may not read pods, so it can't say why after {lasted(waited)}."
            return Finding("Unschedulable", f"{had} {unknown}")
        return None
    words = scheduler_words(pod)
    return Finding("Unschedulable", f"{had} {words}") if words else None


def scheduler_words(pod: Json) -> str | None:
    """Says why the scheduler finds no node for a pod, if it has found none."""
    for condition in pod.get("status", {}).get("conditions", ()):
        if (condition.get("type"), condition.get("reason")) == ("PodScheduled", "Unschedulable"):
            words = _quoted(condition.get("message", "").partition(" preemption: ")[0])
            return f"The scheduler said: {words} Add nodes, or keep room on them."
    return None


async def _not_starting(client: Client, namespace: str, overdue: list[str]) -> Finding | None:
    """Reads the pods of the oldest and the newest of the overdue servers, since one may only be slow."""
    for name in dict.fromkeys([*overdue[:1], *overdue[-1:]]):
        _, failure = await _read_start(client, namespace, name)
        if failure:
            quote = _quoted(failure.message) if failure.message else ""
            return Finding("ServersFailing", f"The pod {name} can't start. {failure.why}", quote=quote)
    return None


async def read_starting_pod(client: Client, namespace: str, name: str) -> tuple[Json, str | None]:
    """Returns a server's pod, which is empty if it can't be read, and why the kubelet can't start it, if so."""
    pod, failure = await _read_start(client, namespace, name)
    return pod, failure.why if failure else None


async def _read_start(client: Client, namespace: str, name: str) -> tuple[Json, StartFailure | None]:
    pod = await _get_if_allowed(client, PODS.path(namespace, name))
    warnings = await _warnings(client, namespace, f"involvedObject.name={name}") if needs_events(pod) else []
    return pod, start_failure(pod, warnings)


async def _failed_creation(client: Client, target: Target, now: float) -> Finding | None:
    """Reads the Events in which the target's controller says that it could not create a server."""
    for creator in map(Creator._make, platform_of(target.id).creators(target)):
        events = await _warnings(client, target.id.namespace, f"reason=FailedCreate,involvedObject.name={creator.name}")
        for event in reversed(events):
            at = from_timestamp(event.get("lastTimestamp")) or now
            if creator.is_subject_of(event) and at > now - _EVENT_SECONDS:
                return _refused(event.get("message", ""))
    return None


async def _warnings(client: Client, namespace: str, fields: str) -> list[Json]:
    query = urlencode({"fieldSelector": f"type=Warning,{fields}", "limit": 100})
    found = await _get_if_allowed(client, f"{EVENTS.path(namespace)}?{query}")
    return found.get("items") or []


async def _get_if_allowed(client: Client, path: str) -> Json:
    """Returns an empty object for one that is missing, or that we may not read."""
    try:
        return await client.get(path)
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return {}


def _refused(message: str, otherwise: str = "") -> Finding:
    """Only a quota's message is for the record. With `otherwise`, another condition has the message already."""
    quota = _QUOTA.search(message)
    if quota is None:
        quote = _quoted(message) if message and not otherwise else ""
        return Finding("CreationRefused", otherwise or _REFUSED, quote=quote)
    words = _quoted(ApiError.without_status(quota[0]))
    return Finding("CreationRefused", f"A quota refused its servers: {words} Raise it, or shrink another fleet.")


def _quoted(text: str) -> str:
    return f'"{printable(text[:_MAX_QUOTED]).rstrip(". ")}."'
