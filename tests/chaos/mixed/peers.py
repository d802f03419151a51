"""What fleetscale meets in the mixed run: a control plane, the garbage collector, and Agones or its stand-ins."""

import asyncio
import os
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from autoscaler.kube.background import in_background
from autoscaler.kube.client import connect
from autoscaler.kube.connection import Credentials
from autoscaler.kube.resources import NAMESPACES, NODES
from autoscaler.platforms.agones import FLEET_SETS
from autoscaler.platforms.fleet_sets import MOVING
from autoscaler.sandbox.control_plane import ControlPlane, control_plane
from autoscaler.sandbox.definitions import install_crds
from autoscaler.sandbox.process import Process
from tests.support.cluster import Space
from tests.support.manifests import node
from tests.support.peer.agones import Agones, real_agones
from tests.support.stand_ins import Kubelet
from tests.support.stand_ins.agones_autoscaler_stand_in import AgonesAutoscalerStandIn
from tests.support.stand_ins.fleet_stand_in import FleetStandIn, install_fleet_sets

NAMESPACE = "games"
_NODES = 30
# Agones panics if a Fleet or a set went while the API server's restart had broken its watch.
_MISSED_FLEET = "cache.DeletedFinalStateUnknown, not *v1.Fleet"
_MISSED_SET = "cache.DeletedFinalStateUnknown, not *v1.GameServerSet"


@dataclass
class Peers:
    plane: ControlPlane
    space: Space
    # The real Agones, or else the stand-ins.
    agones: Agones | None
    stand_ins: list
    collector: Process | None = None
    # The API server's process when fleetscale last let one of Agones's sets go.
    last_removal_under: Process | None = None

    def on_patched(self, request, body):
        metadata = body["metadata"]
        is_removed = "deletionTimestamp" in metadata and MOVING not in metadata.get("labels", {})
        if request.path == FLEET_SETS.path(NAMESPACE, metadata["name"]) and is_removed:
            self.last_removal_under = self.plane.api_server

    def _is_none_of_ours(self, panic):
        """Whether Agones missed a deletion that fleetscale had no part in: its own, or that of a user's Fleet."""
        has_removed_a_set = self.last_removal_under is self.plane.api_server
        return _MISSED_FLEET in panic or (_MISSED_SET in panic and not has_removed_a_set)

    async def watch(self, problem, counts):
        """Reports each peer that exits. Agones's controller is started again, so that the run can go on."""
        agones = self.agones
        others = [self.collector, *([agones.extensions] if agones else [])]
        lines_read = 0
        while True:
            await asyncio.sleep(0.2)
            for process in [process for process in others if process.has_exited()]:
                others.remove(process)
                problem(f"peer: {process.log.stem} exited")
            if agones and agones.controller.has_exited():
                lines = agones.controller.log.read_text(errors="replace").splitlines()
                panic = next((line for line in lines[lines_read:] if line.startswith("panic:")), "")
                lines_read = len(lines)
                if self._is_none_of_ours(panic):
                    counts["crashes of Agones at a deletion by others that its watch had missed"] += 1
                else:
                    problem(f"peer: Agones's controller exited. {panic}")
                agones.restart_controller()
            for stand_in in self.stand_ins:
                while getattr(stand_in, "panics", None):
                    problem(f"peer: Agones's controller would have exited: {stand_in.panics.pop(0)}")


@asynccontextmanager
async def running_peers(settings, real):
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        if real:
            binaries, crds = (Path(os.environ[name]).resolve() for name in ("AGONES", "AGONES_CRDS"))
            agones = await enter(real_agones(binaries, crds, nodes=_NODES, pods_per_node=8, pace=settings.pace))
            peers = Peers(agones.plane, Space(agones.client, NAMESPACE), agones, [])
        else:
            plane = await enter(control_plane())
            client = await enter(connect(Credentials(plane.kubeconfig), retry=False))
            await install_crds(client)  # Agones's own CRDs are far more work for the API server.
            await install_fleet_sets(client)
            for number in range(1, _NODES + 1):
                await client.create(NODES.path(), node(f"node-{number}"))
            space = Space(client, NAMESPACE)
            stand_ins = [
                kind(client, NAMESPACE, pace=settings.pace) for kind in (FleetStandIn, AgonesAutoscalerStandIn)
            ]
            for stand_in in (*stand_ins, Kubelet(space)):
                await enter(in_background(stand_in.run()))
            peers = Peers(plane, space, None, stand_ins)
        await peers.space.client.create(NAMESPACES.path(), {"metadata": {"name": NAMESPACE}})
        await settings.source.install_crds(peers.space.client)
        peers.collector = peers.plane.start_controller_manager("garbage-collector-controller")
        yield peers
