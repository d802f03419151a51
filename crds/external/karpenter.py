"""Models the parts of Karpenter's resources that say which nodes have drifted, and how many may go at once."""

import msgspec

API_VERSION = "karpenter.sh/v1"
POOL_LABEL = "karpenter.sh/nodepool"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
DRIFTED = "Drifted"


class _Metadata(msgspec.Struct, rename="camel"):
    name: str
    creation_timestamp: object = None


class _Condition(msgspec.Struct, rename="camel"):
    type: str = ""
    status: str | bool = ""
    last_transition_time: object = None


class _ClaimStatus(msgspec.Struct, rename="camel"):
    node_name: str = ""
    conditions: list[_Condition] | None = None


class NodeClaim(msgspec.Struct):
    metadata: _Metadata
    status: _ClaimStatus | None = None


class Budget(msgspec.Struct, frozen=True):
    # A number, or a share of the pool's nodes.
    nodes: str | int = "10%"
    schedule: str | None = None
    duration: str | None = None
    # None means every reason.
    reasons: tuple[str, ...] | None = None


class _Disruption(msgspec.Struct):
    budgets: tuple[Budget, ...] | None = None


class _PoolSpec(msgspec.Struct):
    disruption: _Disruption | None = None


class NodePool(msgspec.Struct):
    metadata: _Metadata
    spec: _PoolSpec | None = None

    def budgets(self) -> tuple[Budget, ...]:
        """Returns its disruption budgets, or the one that Karpenter's CRD gives by default."""
        written = self.spec.disruption.budgets if self.spec and self.spec.disruption else None
        return (Budget(),) if written is None else written
