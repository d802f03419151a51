"""Defines what the two ways of keeping headroom have in common."""

from collections.abc import Mapping
from typing import NamedTuple

from autoscaler.kube.client import Json
from autoscaler.state.pool_records import PoolRecord
from crds.base import API_VERSION
from crds.labels import POOL_LABEL, POOL_SHAPE_LABEL

# The chart goes by this reason to tell which pools already have their permission.
FORBIDDEN = "Forbidden"


class Room(NamedTuple):
    """The part of the headroom that has one shape."""

    spec: Json
    servers: int
    # The priority classes of the servers that it is for.
    classes: frozenset[str]
    # Those of its pods, besides the pool's.
    labels: Mapping[str, str]


# By the digest of the spec.
Rooms = Mapping[str, Room]


class Readiness(NamedTuple):
    """Says whether the pool's headroom is in place, and if not, why."""

    is_ready: bool
    reason: str
    message: str = ""


def forbidden(method: str, refusal: object) -> Readiness:
    """Says which of the chart's values lets the controller keep headroom by this method."""
    value = "placeholders" if method == "Placeholders" else "capacityBuffers"
    remedy = f"Set the chart's headroom.{value}: true, or the pool's headroom.servers to 0."
    return Readiness(False, FORBIDDEN, f"{remedy} The headroom is not kept: {refusal}")


def metadata_for(pool: PoolRecord, digest: str, room: Room) -> Json:
    """Returns the labels and the owner of an object that keeps this part of the pool's headroom."""
    owner = {"apiVersion": API_VERSION, "kind": "FleetPool", "name": pool.key.name, "uid": pool.uid, "controller": True}
    labels = {**room.labels, POOL_LABEL: pool.key.name, POOL_SHAPE_LABEL: digest}
    return {"labels": labels, "ownerReferences": [owner]}
