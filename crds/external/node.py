"""Models the parts of a Node that say whether it is being removed."""

import msgspec

CORDONED = "node.kubernetes.io/unschedulable"
_REMOVAL_TAINTS = (
    CORDONED,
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


class _Metadata(msgspec.Struct):
    name: str


class Node(msgspec.Struct):
    metadata: _Metadata
    spec: _Spec | None = None

    def removal_taints(self) -> frozenset[str]:
        spec = self.spec or _Spec()
        keys = [taint.key for taint in spec.taints or ()] + [CORDONED] * spec.unschedulable
        return frozenset(key for key in keys if key.startswith(_REMOVAL_TAINTS))
