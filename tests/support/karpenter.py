"""Karpenter's objects as Karpenter would write them, and minimal CRDs that STAND IN for its own."""

from contextlib import asynccontextmanager, suppress

from autoscaler.kube.resources import NODE_CLAIMS, NODE_POOLS, NODES, ApiError
from autoscaler.sandbox.definitions import create_crds, minimal_crd
from tests.support.manifests import node

DRIFTED = "fleetscale.dev/drifted"
POOL_LABEL = "karpenter.sh/nodepool"


def _object(kind, name, **fields):
    return {"apiVersion": "karpenter.sh/v1", "kind": kind, "metadata": {"name": name}} | fields


def node_pool(*budgets, name="games"):
    return _object("NodePool", name, spec={"disruption": {"budgets": list(budgets)}} if budgets else {})


def node_claim(node_name, drifted=True):
    conditions = [{"type": "Launched", "status": "True"}]
    if drifted:
        conditions.append({"type": "Drifted", "status": "True", "reason": "AMIDrift"})
    return _object("NodeClaim", f"claim-{node_name}", status={"nodeName": node_name, "conditions": conditions})


def labelled_node(name, labels, **spec):
    return node(name, **spec) | {"metadata": {"name": name, "labels": labels}}


def pooled_node(name, pool="games", **spec):
    return labelled_node(name, {POOL_LABEL: pool}, **spec)


def drift_effect(body):
    """Returns the effect of our taint on a node, if it has one."""
    return next((taint["effect"] for taint in body.get("spec", {}).get("taints", ()) if taint["key"] == DRIFTED), None)


@asynccontextmanager
async def drifting(client, pool, *node_names):
    """Puts nodes of a real API server into a NodePool, and marks them as drifted. Afterwards they are deleted."""
    for kind in ("NodeClaim", "NodePool"):
        crd = minimal_crd("karpenter.sh", kind, {})
        crd["spec"]["scope"] = "Cluster"
        with suppress(ApiError):  # An earlier test has made it.
            await create_crds(client, [crd])
    await client.create(NODE_POOLS.path(), pool)
    for name in node_names:
        await client.patch(NODES.path(None, name), {"metadata": {"labels": {POOL_LABEL: pool["metadata"]["name"]}}})
        await client.create(NODE_CLAIMS.path(), node_claim(name))
    try:
        yield
    finally:
        for name in node_names:
            for path in (NODES.path(None, name), NODE_CLAIMS.path(None, f"claim-{name}")):
                with suppress(ApiError):
                    await client.delete(path)
        await client.delete(NODE_POOLS.path(None, pool["metadata"]["name"]))
