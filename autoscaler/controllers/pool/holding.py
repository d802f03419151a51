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


# By the digest of the spec.
Rooms = Mapping[str, Room]


class Held(NamedTuple):
    """Is the condition HeadroomReady."""

    is_ready: bool
    reason: str
    message: str = ""


def metadata_for(pool: PoolRecord, digest: str) -> Json:
    owner = {"apiVersion": API_VERSION, "kind": "FleetPool", "name": pool.key.name, "uid": pool.uid, "controller": True}
    return {"labels": {POOL_LABEL: pool.key.name, POOL_SHAPE_LABEL: digest}, "ownerReferences": [owner]}
