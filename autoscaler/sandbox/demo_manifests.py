"""Holds the GameServerSets and the autoscalers that the demo applies."""

from typing import Any

NAME = "arena"
BUFFER = 6
MAXIMUM = 30
SYNC_SECONDS = 2


def set_named(name: str) -> dict[str, Any]:
    return {
        "apiVersion": "fleetscale.dev/v1",
        "kind": "GameServerSet",
        "metadata": {"name": name},
        "spec": {"template": {"spec": {"template": {"spec": {"containers": [{"name": "game", "image": "game:1"}]}}}}},
    }


def autoscaler_of(name: str, buffer: int, maximum: int) -> dict[str, Any]:
    return {
        "apiVersion": "fleetscale.dev/v1",
        "kind": "FleetAutoscaler",
        "metadata": {"name": name},
        "spec": {
            "scaleTargetRef": {"apiVersion": "fleetscale.dev/v1", "kind": "GameServerSet", "name": name},
            "policy": {"type": "Buffer", "buffer": {"bufferSize": buffer, "maxReplicas": maximum}},
            "sync": {"fixedInterval": {"seconds": SYNC_SECONDS}},
        },
    }


SET = set_named(NAME)
AUTOSCALER = autoscaler_of(NAME, BUFFER, MAXIMUM)
