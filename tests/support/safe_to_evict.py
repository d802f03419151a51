"""The disruption budget that Agones's chart puts into each namespace of game servers."""

from autoscaler.kube.resources import PODS, Resource
from tests.support.cluster import eventually

_BUDGETS = Resource("policy/v1", "poddisruptionbudgets")
_NAME = "agones-gameserver-safe-to-evict-false"


async def add_agones_budget(space):
    """Also marks the pods as running, as a kubelet would: no budget protects a pod that is pending."""
    client = space.client
    running = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    for pod in await client.items(PODS.path(space.name)):
        await client.patch(PODS.path(space.name, pod["metadata"]["name"], "status"), {"status": running})
    spec = {"maxUnavailable": "0%", "selector": {"matchLabels": {"agones.dev/safe-to-evict": "false"}}}
    await client.create(_BUDGETS.path(space.name), {"metadata": {"name": _NAME}, "spec": spec})

    async def is_worked_out():
        status = (await client.get(_BUDGETS.path(space.name, _NAME)))["status"]
        return status["currentHealthy"] == status["expectedPods"] > 0

    await eventually(is_worked_out)
