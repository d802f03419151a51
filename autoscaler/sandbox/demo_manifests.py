"""Holds the GameServerSet and the autoscaler that the demo applies."""

from typing import Any

NAME = "arena"
BUFFER = 6
MAXIMUM = 30
SYNC_SECONDS = 2

SET: dict[str, Any] = {
    "apiVersion": "fleetscale.dev/v1",
    "kind": "GameServerSet",
    "metadata": {"name": NAME},
    "spec": {"template": {"spec": {"template": {"spec": {"containers": [{"name": "game", "image": "game:1"}]}}}}},
}
AUTOSCALER: dict[str, Any] = {
    "apiVersion": "fleetscale.dev/v1",
    "kind": "FleetAutoscaler",
    "metadata": {"name": NAME},
    "spec": {
        "scaleTargetRef": {"apiVersion": "fleetscale.dev/v1", "kind": "GameServerSet", "name": NAME},
        "policy": {"type": "Buffer", "buffer": {"bufferSize": BUFFER, "maxReplicas": MAXIMUM}},
        "sync": {"fixedInterval": {"seconds": SYNC_SECONDS}},
    },
}
