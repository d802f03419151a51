"""Models the parts of a Node that say whether servers have to leave it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from sys import intern

import msgspec

from crds.external.karpenter import DO_NOT_DISRUPT, POOL_LABEL

NO_SCHEDULE = "NoSchedule"
PREFER_NO_SCHEDULE = "PreferNoSchedule"
# Ours, on a node that Karpenter calls drifted. Only as NoSchedule does it mean that the node is leaving.
DRIFT_TAINT = "fleetscale.dev/drifted"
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


class Taint(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    key: str = ""
    value: str | int | bool | None = ""
    effect: str | None = ""
    time_added: object = None


class _Spec(msgspec.Struct):
    unschedulable: bool = False
    taints: list[Taint] | None = None


class _Annotations(msgspec.Struct):
    do_not_disrupt: str | bool | None = msgspec.field(default=None, name=DO_NOT_DISRUPT)


class _Metadata(msgspec.Struct, rename="camel"):
    name: str
    resource_version: object = ""
    deletion_timestamp: object = None
    labels: dict[str, object] | None = None
    annotations: _Annotations | None = None


class _Condition(msgspec.Struct):
    type: str = ""
    status: str | bool = ""


class _Status(msgspec.Struct):
    conditions: list[_Condition] | None = None


@dataclass(frozen=True)
class NodeState:
    """Holds what we keep of a node."""

    name: str
    taints: tuple[Taint, ...] = ()
    labels: Mapping[str, str] = field(default_factory=dict)
    # The keys of the taints that its state is about to bring.
    implied: tuple[str, ...] = ()
    do_not_disrupt: bool = False
    version: str = field(default="", compare=False)

    @cached_property
    def removal_taints(self) -> frozenset[str]:
        """The keys of the built-in taints that say that the node is going or gone."""
        keys = [taint.key for taint in self.taints if taint.key.startswith(_REMOVAL_TAINTS)]
        if self.is_closed_for_drift:
            keys.append(DRIFT_TAINT)
        return frozenset([*keys, *self.implied])

    @property
    def pool(self) -> str:
        """The name of its NodePool, or "" if it is not Karpenter's."""
        return self.labels.get(POOL_LABEL, "")

    @property
    def drift_taint(self) -> Taint | None:
        return next((taint for taint in self.taints if taint.key == DRIFT_TAINT), None)

    @property
    def is_closed_for_drift(self) -> bool:
        return self.drift_taint is not None and self.drift_taint.effect == NO_SCHEDULE

    def with_drift_taint(self, ours: Taint | None) -> "NodeState":
        others = tuple(taint for taint in self.taints if taint.key != DRIFT_TAINT)
        return replace(self, taints=(*others, ours) if ours else others)

    def shows(self, sign: str) -> bool:
        """Whether it has what a user has named: "taint" or "label", a space, and then KEY or KEY=VALUE."""
        kind, _, entry = sign.partition(" ")
        key, has_value, value = entry.partition("=")
        if kind == "label":
            found = [self.labels[key]] if key in self.labels else []
        else:
            found = [_as_text(taint.value) for taint in self.taints if taint.key == key]
        return value in found if has_value else bool(found)


class Node(msgspec.Struct):
    metadata: _Metadata
    spec: _Spec | None = None
    status: _Status | None = None

    def state(self) -> NodeState:
        metadata = self.metadata
        spec = self.spec or _Spec()
        conditions = (self.status or _Status()).conditions or ()
        implied = {
            CORDONED: spec.unschedulable,
            _NOT_READY: any(found.type == "Ready" and found.status not in ("True", True) for found in conditions),
            _DELETED: bool(metadata.deletion_timestamp),
        }
        return NodeState(
            name=metadata.name,
            taints=tuple(spec.taints or ()),
            # Most nodes have the same keys and values.
            labels={intern(key): intern(_as_text(value)) for key, value in (metadata.labels or {}).items()},
            implied=tuple(key for key, holds in implied.items() if holds),
            do_not_disrupt=_as_text((metadata.annotations or _Annotations()).do_not_disrupt) == "true",
            version=_as_text(metadata.resource_version),
        )


def _as_text(value: object) -> str:
    """Returns a value as the API server would hold it. A file may have a number or a boolean that lacks its quotes."""
    if isinstance(value, bool):
        return str(value).lower()
    return str(value) if isinstance(value, str | int | float) else ""
