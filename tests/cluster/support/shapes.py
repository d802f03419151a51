"""The example game in templates that hide how it ends, or that show it only in an unusual way."""

from tests.cluster.harness.layout import REGISTRY
from tests.cluster.support.games import PORT, AgonesGame, FleetGame, PodGame

# A wrapper script, which exits with 0 when it is told to stop, whatever state the game is in.
_WRAPPER = """
import os, signal, subprocess
signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
subprocess.run(["python", "server.py"])
"""


class InPlaceGame(PodGame):
    def _spec(self, image):
        return super()._spec(image) | {"strategy": {"type": "InPlace"}}


class ReadinessOnlyGame(PodGame):
    """Nothing ends its pod when it hangs."""

    def _spec(self, image):
        spec = super()._spec(image)
        del spec["template"]["spec"]["containers"][0]["livenessProbe"]
        return spec


class WrappedGame(PodGame):
    """When it hangs, its pod shows only an exit with 0. Its readiness probe passes for as long as its port is open."""

    def _spec(self, image):
        spec = super()._spec(image)
        container = spec["template"]["spec"]["containers"][0]
        container["command"] = ["python", "-c", _WRAPPER]
        container["readinessProbe"] = {"tcpSocket": {"port": PORT}, "periodSeconds": 2}
        container["livenessProbe"]["terminationGracePeriodSeconds"] = 10
        return spec


class SidecarGame(AgonesGame):
    """Its GameServer stays Allocated when it exits: a second container keeps the pod running, and health is off."""

    def _spec(self, image):
        spec = super()._spec(image)
        server = spec["template"]["spec"]
        server |= {"container": "game", "health": {"disabled": True}}
        server["template"]["spec"]["containers"].append({"name": "logs", "image": f"{REGISTRY}/pause:3.10"})
        return spec


class SidecarFleet(SidecarGame, FleetGame):
    pass


class RestartedGame(AgonesGame):
    """The kubelet restarts it when it exits, and it then makes its GameServer Ready again."""

    def _spec(self, image):
        spec = super()._spec(image)
        spec["template"]["spec"]["template"]["spec"]["restartPolicy"] = "Always"
        return spec
