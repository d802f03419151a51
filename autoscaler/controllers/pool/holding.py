"""Defines what the two ways of holding headroom have in common."""

from collections.abc import Mapping
from typing import NamedTuple

from autoscaler.kube.client import Json
from autoscaler.state.pool_records import PoolRecord
from crds.base import API_VERSION
from crds.labels import POOL_LABEL, POOL_SHAPE_LABEL


class Room(NamedTuple):
    """Holds the part of the headroom that has one shape."""

    spec: Json
    servers: int
    # The priority classes of the servers that it is for.
    classes: frozenset[str]
    # Those of its pods, besides the pool's.
    labels: Mapping[str, str]


# By the digest of the spec.
Rooms = Mapping[str, Room]


class Held(NamedTuple):
    """Says whether the pool's headroom is in place, and if not, why."""

    is_ready: bool
    reason: str
    message: str = ""


def metadata_for(pool: PoolRecord, digest: str, room: Room) -> Json:
    owner = {"apiVersion": API_VERSION, "kind": "FleetPool", "name": pool.key.name, "uid": pool.uid, "controller": True}
    labels = {**room.labels, POOL_LABEL: pool.key.name, POOL_SHAPE_LABEL: digest}
    return {"labels": labels, "ownerReferences": [owner]}
