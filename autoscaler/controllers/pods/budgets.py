"""Makes and removes the PodDisruptionBudgets that refuse the eviction of a pod in use.

They select by label, so a claim protects its pod at once, with no controller. There is one pair for a namespace, and it
has no owner, so it outlasts a set whose matches play on.
"""

from contextlib import suppress

from autoscaler.kube.client import Client, Json
from autoscaler.kube.conditional import outdated_if_changed
from autoscaler.kube.resources import PODS, Outdated, Resource
from crds.labels import BUDGET_LABEL, IN_USE_LABEL, OUR_SET_LABEL, STATE_LABEL
from policies.model.pods_in_use import CLAIMS

BUDGETS = Resource("policy/v1", "poddisruptionbudgets")
# With the value "true", this lets a pod be evicted even in a match.
SAFE_TO_EVICT_LABEL = "fleetscale.dev/safe-to-evict"
# `maxUnavailable: 0` would not do. It is measured against the owner's `replicas`, so it allows evictions whenever a set
# has more matches than replicas, and it can't be worked out for pods whose set has gone.
_MORE_THAN_THERE_ARE = 2**31 - 1


def _budget(protects: str, *expressions: Json) -> Json:
    not_exempt = {"key": SAFE_TO_EVICT_LABEL, "operator": "NotIn", "values": ["true"]}
    return {
        "apiVersion": BUDGETS.api_version,
        "kind": "PodDisruptionBudget",
        "metadata": {"name": f"fleetscale-{protects}", "labels": {BUDGET_LABEL: protects}},
        "spec": {"minAvailable": _MORE_THAN_THERE_ARE, "selector": {"matchExpressions": [*expressions, not_exempt]}},
    }


# No pod is in both, or its eviction would be an error, and `kubectl drain` would give up rather than wait.
_WANTED = (
    _budget("claimed", {"key": STATE_LABEL, "operator": "In", "values": list(CLAIMS)}),
    _budget(
        "in-use",
        {"key": STATE_LABEL, "operator": "NotIn", "values": list(CLAIMS)},
        {"key": IN_USE_LABEL, "operator": "Exists"},
    ),
)
# Pods that keep the budgets in place. An idle pod of a set may yet be claimed.
_KEEPERS = (OUR_SET_LABEL, IN_USE_LABEL, f"{STATE_LABEL} in ({','.join(CLAIMS)})")


async def ensure_budgets(client: Client, namespace: str) -> None:
    """Creates the budgets, and mends one that somebody has changed."""
    found = {body["metadata"]["name"]: body for body in await client.items(BUDGETS.path(namespace))}
    for wanted in _WANTED:
        name = wanted["metadata"]["name"]
        with outdated_if_changed():
            if name not in found:
                await client.create(BUDGETS.path(namespace), wanted)
            elif found[name]["spec"] != wanted["spec"]:
                # A merge patch removes only the fields that it sets to null.
                spec = dict.fromkeys(found[name]["spec"]) | wanted["spec"]
                spec["selector"] = spec["selector"] | {"matchLabels": None}
                await client.patch(BUDGETS.path(namespace, name), wanted | {"spec": spec})


async def namespaces_with_budgets(client: Client, namespace: str | None) -> set[str]:
    found = await client.items(BUDGETS.path(namespace), selector=BUDGET_LABEL)
    return {body["metadata"]["namespace"] for body in found}


async def remove_budgets_if_unused(client: Client, namespace: str) -> bool:
    """Removes a namespace's budgets unless a pod still needs them. Returns whether they are gone."""
    budgets = await client.items(BUDGETS.path(namespace), selector=BUDGET_LABEL)
    if not budgets:
        return True
    for selector in _KEEPERS:
        pods = await client.items(PODS.path(namespace), selector=selector)
        if any(map(_may_be_running, pods)):
            return False
    for budget in budgets:
        with suppress(Outdated), outdated_if_changed():
            await client.delete(BUDGETS.path(namespace, budget["metadata"]["name"]))
    return True


def _may_be_running(pod: Json) -> bool:
    has_ended = pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
    return not has_ended and "deletionTimestamp" not in pod["metadata"]
