"""The platforms' real controllers, where the environment names them. Each takes the place of its stand-ins.

A variable holds a program, with any flags of its own, which is started with `--kubeconfig=FILE`.
"""

import os
import shlex
from contextlib import ExitStack, asynccontextmanager

from autoscaler.sandbox.binaries import SandboxError
from autoscaler.sandbox.process import Process
from tests.support.peer.isolated import require_isolation

CARRIER, KRUISE, KRUISE_GAME, KRUISE_CRDS = map(os.environ.get, ("CARRIER", "KRUISE", "KRUISE_GAME", "KRUISE_CRDS"))
# In the order in which they start: OpenKruiseGame needs Kruise's webhooks.
PROGRAMS = {"carrier": CARRIER, "kruise": KRUISE, "kruise-game": KRUISE_GAME}


def check_settings(kruise_game_crds):
    if KRUISE and not KRUISE_CRDS:
        raise SandboxError("KRUISE needs KRUISE_CRDS, the folder with Kruise's CRDs")
    if KRUISE_GAME and not (KRUISE and kruise_game_crds.is_dir()):
        raise SandboxError(f"KRUISE_GAME needs KRUISE, and OpenKruiseGame's CRDs in {kruise_game_crds}")


async def _has_printed_ready(process):
    return "READY" in process.log.read_text(errors="replace")


@asynccontextmanager
async def real_controllers(plane, wanted):
    """Starts those of the wanted controllers that are at hand, once their CRDs exist. Yields their processes.

    The names are those of `PROGRAMS`, and `kubernetes` for the controllers of Deployments and ReplicaSets.
    """
    given = {name: program for name, program in PROGRAMS.items() if program and name in wanted}
    with ExitStack() as stack:
        processes = []
        for name, program in given.items():
            require_isolation()
            command = [*shlex.split(program), f"--kubeconfig={plane.kubeconfig}"]
            processes.append(process := stack.enter_context(Process(command, plane.folder / f"{name}.log")))
            if name != "carrier":  # An object that is created before Kruise's webhooks work gets no defaults.
                await process.wait_until(lambda process=process: _has_printed_ready(process))
        built_in = ["deployment", "replicaset"] if "kubernetes" in wanted else []
        if "kruise-game" in given:
            built_in.append("garbagecollector")  # It is what deletes a GameServer after its pod.
        if built_in:
            processes.append(stack.enter_context(plane.start_controller_manager(*built_in)))
        yield processes
