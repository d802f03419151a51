"""Builds the condition MissingPermission, for an object that works without a permission, but not fully."""

from autoscaler.platforms.permissions import is_not_authorized, setting_for, with_remedy
from autoscaler.platforms.registry import servers_of
from autoscaler.reporting.conditions import Status, condition
from autoscaler.state.cluster import ClusterState
from crds.fields.retire import Retire
from policies.snapshot import Target

MISSING_PERMISSION = "MissingPermission"
CANNOT_ROLL_BACK = "CannotRollBack"


def missing_permission(cluster: ClusterState, target: Target, retire: Retire | None = None) -> list[Status]:
    """Returns the condition in a list, which is empty if nothing is missing."""
    budgets = cluster.budget_refusals.get(target.id.namespace, "")
    if is_not_authorized(budgets) and servers_of(target).are_plain_pods:
        refusal = f"Its pods in use can be evicted: {budgets}"
        return [_missing("EvictionNotBlocked", with_remedy(refusal, setting_for(target.id, target)))]
    if retire and retire.leaving_nodes and cluster.nodes.refusal:
        refusal = f"retire.leavingNodes does nothing: {cluster.nodes.refusal}"
        return [_missing("NodesUnreadable", with_remedy(refusal, "readNodes: true"))]
    if unwatched := cluster.games.refusal(target.id):
        refusal = f"Its release is judged without the crashes and hangs that only pods show: {unwatched}"
        return [_missing("GamesUnwatched", with_remedy(refusal, setting_for(target.id, target)))]
    return []


def cannot_roll_back(refusal: str) -> Status:
    return _missing(CANNOT_ROLL_BACK, f"rollBack does nothing. {refusal}")


def _missing(reason: str, message: str) -> Status:
    return condition(MISSING_PERMISSION, True, reason, message).model_dump(exclude_none=True)
