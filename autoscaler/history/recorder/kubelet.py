"""Reads from a pod and its Events why the kubelet can't start it.

The kubelet's messages quote images, Secrets and volumes, which the history routes must not give away. So they get
only its reason, and a few known phrases of its message. The message itself is kept apart.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from autoscaler.kube.client import Json
from crds.conditions import from_timestamp

_PULL = "Check the image's name, and the right to pull it."
_LOGS = "Look at the pod's logs."
_COMMAND = "Check the container's command, mounts and hooks."
_VOLUMES = "Check the pod's volumes."
_NETWORK = "Check the node's network and container runtime."
# What to do, by the reason for which a container waits.
_CONTAINER_REASONS = {
    "ErrImagePull": _PULL,
    "ImagePullBackOff": _PULL,
    "ErrImageNeverPull": _PULL,
    "InvalidImageName": _PULL,
    "ImageInspectError": _PULL,
    "RegistryUnavailable": _PULL,
    "SignatureValidationFailed": _PULL,
    "CrashLoopBackOff": _LOGS,
    "CreateContainerConfigError": "Check the Secrets and ConfigMaps that the pod names, and its securityContext.",
    "CreateContainerError": _COMMAND,
    "RunContainerError": _COMMAND,
    "PreCreateHookError": _COMMAND,
    "PreStartHookError": _COMMAND,
    "PostStartHookError": _COMMAND,
}
# These come before any container is created, so only an Event has them.
_EVENT_REASONS = {
    "FailedMount": _VOLUMES,
    "FailedMapVolume": _VOLUMES,
    "FailedAttachVolume": _VOLUMES,
    "FailedCreatePodSandBox": _NETWORK,
    "NetworkNotReady": _NETWORK,
}
_PHRASES = re.compile(
    "no match for platform|manifest unknown|pull access denied|unauthorized|forbidden|too many requests|no such host"
    "|i/o timeout|connection refused|no space left on device|permission denied|failed to assign an IP|not found",
    re.IGNORECASE,
)
# These won't pass by themselves, unlike a registry that is slow or down.
_FINAL_REASONS = ("InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError")
_FINAL_PHRASES = re.compile("no match for platform|manifest unknown|pull access denied|not found", re.IGNORECASE)


class StartFailure(NamedTuple):
    # Its reason and what to do, which the record may have.
    why: str
    # The kubelet's whole message, which it may not.
    message: str


def needs_events(pod: Json) -> bool:
    """Whether `start_failure` needs the pod's Events, because its status may not have the cause."""
    if _container_failure(pod):
        return bool(_last_exit(pod))
    return _is_being_set_up(pod)


def start_failure(pod: Json, warnings: Iterable[Json]) -> StartFailure | None:
    """Says why the pod can't start.

    `warnings` are the Events about pods of its name, which may include an earlier pod's. They are empty unless it
    `needs_events`.
    """
    own = [event for event in warnings if event["involvedObject"].get("uid") == pod["metadata"]["uid"]]
    failure = _container_failure(pod)
    if failure:
        # After an update in place, the kubelet says CrashLoopBackOff of a container whose new image it can't pull.
        return _pull_failure(own, since=_last_exit(pod)) or failure
    for event in own:
        if advice := _EVENT_REASONS.get(event.get("reason", "")):
            return _in_words(event, advice)
    return None


def refusal(pod: Json) -> Json:
    """Returns the reason and message of a container that the kubelet has failed to pull or to create, or {}."""
    for container in _containers(pod):
        waiting: Json = container.get("state", {}).get("waiting", {})
        if waiting.get("reason") in _CONTAINER_REASONS.keys() - {"CrashLoopBackOff"}:
            return waiting
    return {}


def is_final(refusal: Json) -> bool:
    """Whether a `refusal` will last until somebody mends the template, or provides what it names."""
    return refusal["reason"] in _FINAL_REASONS or bool(_FINAL_PHRASES.search(refusal.get("message", "")))


def crashes(pod: Json) -> int:
    """Returns how often a container that is down now has been restarted. One that runs may have got over it."""
    down = (container for container in _containers(pod) if _is_down(container))
    return max((container.get("restartCount", 0) for container in down), default=0)


def running_since(pod: Json) -> float | None:
    """Returns since when all of the pod's containers have been running, if they are."""
    containers = pod.get("status", {}).get("containerStatuses", ())
    starts = [
        from_timestamp(container.get("state", {}).get("running", {}).get("startedAt")) for container in containers
    ]
    return max(filter(None, starts)) if starts and all(starts) else None


def _is_down(container: Json) -> bool:
    return bool(container.get("state", {}).get("waiting", {}).get("reason") == "CrashLoopBackOff")


def _containers(pod: Json) -> list[Json]:
    status = pod.get("status", {})
    return [*status.get("initContainerStatuses", ()), *status.get("containerStatuses", ())]


def _is_being_set_up(pod: Json) -> bool:
    """Whether the kubelet has taken the pod on, and has run none of its containers."""
    containers = _containers(pod)
    return bool(containers) and all("waiting" in container.get("state", {}) for container in containers)


def _container_failure(pod: Json) -> StartFailure | None:
    for container in _containers(pod):
        waiting = container.get("state", {}).get("waiting", {})
        if advice := _CONTAINER_REASONS.get(waiting.get("reason")):
            return _in_words(waiting, advice)
    return None


def _last_exit(pod: Json) -> str:
    """Returns when a container that waits to be restarted last ended, or an empty string."""
    for container in _containers(pod):
        if _is_down(container):
            return str(container.get("lastState", {}).get("terminated", {}).get("finishedAt") or "")
    return ""


def _pull_failure(events: Iterable[Json], since: str) -> StartFailure | None:
    for event in events:
        is_failed_pull = event.get("reason") == "Failed" and event.get("message", "").startswith("Failed to pull image")
        if is_failed_pull and (event.get("lastTimestamp") or "") >= since:
            return _in_words(event | {"reason": "ErrImagePull"}, _PULL)
    return None


def _in_words(report: Json, advice: str) -> StartFailure:
    phrase = _PHRASES.search(report.get("message", ""))
    detail = f" ({phrase[0]})" if phrase else ""
    # Of a crash it says only how long it backs off, which keeps changing.
    message = "" if advice == _LOGS else report.get("message", "")
    return StartFailure(f"The kubelet said: {report['reason']}{detail}. {advice}", message)
