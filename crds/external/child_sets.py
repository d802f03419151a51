"""Models the parts that we read of the object through which a workload runs its servers.

That is a Deployment's ReplicaSet, a Squad's or a Fleet's GameServerSet, or the StatefulSet of an OpenKruiseGame set.
One struct serves for all, since they give these fields the same names.
"""

from typing import Annotated, Any

import msgspec

from crds.external.gameserver import ServerMetadata, Struct

_Count = Annotated[int, msgspec.Meta(ge=0)]


class _Metadata(ServerMetadata):
    generation: int = 0


class _TemplateMetadata(Struct):
    annotations: dict[str, Any] | None = None


class ChildSetTemplate(Struct):
    metadata: _TemplateMetadata | None = None


class _Spec(Struct):
    template: ChildSetTemplate | None = None
    replicas: _Count = 0
    reserve_ordinals: list[int | str] | None = None
    exclude_constraints: bool | None = None


class _Status(Struct):
    replicas: _Count = 0
    observed_generation: int = 0


class ChildSetObject(Struct):
    metadata: _Metadata
    spec: _Spec = msgspec.field(default_factory=_Spec)
    status: _Status = msgspec.field(default_factory=_Status)


class _FleetSetSpec(_Spec):
    template: Any = None


class FleetSetObject(ChildSetObject):
    """Models one of Agones's GameServerSets, whose template tells whether it is its Fleet's current one."""

    spec: _FleetSetSpec = msgspec.field(default_factory=_FleetSetSpec)
