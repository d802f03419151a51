"""What the demo applies."""

from typing import Any

NAME = "arena"
BUFFER = 6
SYNC_SECONDS = 2

FLEET: dict[str, Any] = {
    "apiVersion": "agones.dev/v1",
    "kind": "Fleet",
    "metadata": {"name": NAME},
    "spec": {"template": {"spec": {"template": {"spec": {"containers": [{"name": "game", "image": "game:1"}]}}}}},
}
AUTOSCALER: dict[str, Any] = {
    "apiVersion": "fleetscale.dev/v1",
    "kind": "FleetAutoscaler",
    "metadata": {"name": NAME},
    "spec": {
        "fleetName": NAME,
        "policy": {"type": "Buffer", "buffer": {"bufferSize": BUFFER, "maxReplicas": 100}},
        "sync": {"fixedInterval": {"seconds": SYNC_SECONDS}},
    },
}
