"""A STAND-IN for Agones's autoscaler. It knows only a Buffer of a fixed size, and goes by the Fleet's status."""

import asyncio

from autoscaler.kube.resources import Resource
from autoscaler.sandbox.agones_stand_in import FLEETS
from autoscaler.sandbox.stand_in import StandIn

AGONES_AUTOSCALERS = Resource("autoscaling.agones.dev/v1", "fleetautoscalers")


class AgonesAutoscalerStandIn(StandIn):
    def __init__(self, client, namespace, **settings):
        super().__init__(client, namespace, AGONES_AUTOSCALERS, FLEETS, **settings)

    def work_for(self, resource, name):
        return [(AGONES_AUTOSCALERS, scaler) for scaler in self.cached(AGONES_AUTOSCALERS)]

    async def reconcile(self, resource, name):
        await asyncio.sleep(1)  # Agones's shortest interval.
        scaler = self.cached(AGONES_AUTOSCALERS).get(name)
        fleet = scaler and self.cached(FLEETS).get(scaler["spec"]["fleetName"])
        if not fleet:
            return
        buffer = scaler["spec"]["policy"]["buffer"]
        wanted = fleet.get("status", {}).get("allocatedReplicas", 0) + buffer["bufferSize"]
        wanted = min(max(wanted, buffer.get("minReplicas", 0)), buffer["maxReplicas"])
        if wanted != fleet["spec"].get("replicas"):
            await self.update(FLEETS, fleet, {"spec": {"replicas": wanted}})
