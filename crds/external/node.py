"""Models the parts of a Node that say whether it is being removed, or has been lost."""

import msgspec

CORDONED = "node.kubernetes.io/unschedulable"
_NOT_READY = "node.kubernetes.io/not-ready"
LOST_TAINTS = frozenset({_NOT_READY, "node.kubernetes.io/unreachable", "node.kubernetes.io/out-of-service"})
# Ours, for a node whose object is being deleted.
_DELETED = "fleetscale.dev/node-deleted"
_REMOVAL_TAINTS = (
    CORDONED,
    *LOST_TAINTS,
    _DELETED,
    "node.cloudprovider.kubernetes.io/shutdown",
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "cloud.google.com/impending-node-termination",
    "aws-node-termination-handler/",
)


class _Taint(msgspec.Struct):
    key: str = ""


class _Spec(msgspec.Struct):
    unschedulable: bool = False
    taints: list[_Taint] | None = None


class _Metadata(msgspec.Struct, rename="camel"):
    name: str
    deletion_timestamp: object = None


class _Condition(msgspec.Struct):
    type: str = ""
    status: str | bool = ""


class _Status(msgspec.Struct):
    conditions: list[_Condition] | None = None


class Node(msgspec.Struct):
    metadata: _Metadata
    spec: _Spec | None = None
    status: _Status | None = None

    def removal_taints(self) -> frozenset[str]:
        """Returns the taints that say that the node is going or gone, with those that its state is about to bring."""
        spec, conditions = self.spec or _Spec(), (self.status or _Status()).conditions or ()
        not_ready = any(each.type == "Ready" and each.status not in ("True", True) for each in conditions)
        keys = [taint.key for taint in spec.taints or ()] + [CORDONED] * spec.unschedulable
        keys += [_NOT_READY] * not_ready + [_DELETED] * bool(self.metadata.deletion_timestamp)
        return frozenset(key for key in keys if key.startswith(_REMOVAL_TAINTS))
