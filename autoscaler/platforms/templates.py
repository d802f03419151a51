"""Reads parts of a server template that nothing has validated."""

from typing import Any


def part(holder: object, *path: str) -> Any:
    """Returns what lies at a path of keys, or None."""
    for key in path:
        holder = holder.get(key) if isinstance(holder, dict) else None
    return holder


def labels_in(holder: object, *path: str) -> dict[str, str]:
    labels = part(holder, *path, "labels")
    return {str(key): str(value) for key, value in labels.items()} if isinstance(labels, dict) else {}


def tolerated_taints(pod_spec: Any) -> frozenset[str]:
    """Returns the keys of the taints that such a pod would be scheduled onto regardless. "" stands for all."""
    try:
        tolerations = pod_spec.get("tolerations") or ()
        keys = [str(rule.get("key") or "") for rule in tolerations if rule.get("effect") in (None, "", "NoSchedule")]
        return frozenset([""] if pod_spec.get("nodeName") else keys)
    except (TypeError, AttributeError):  # No server can be made from this template.
        return frozenset()
