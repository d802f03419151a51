"""A leader and a standby: two real `fleetscale run` processes that share a Lease."""

import asyncio
import signal
from contextlib import asynccontextmanager

from autoscaler.kube.resources import LEASES
from autoscaler.sandbox.controller import Controller
from tests.chaos.ledger import until_answered

_LEASE = "chaos"
_ARGUMENTS = ("--leader-elect", "--lease-seconds=4", f"--lease-name={_LEASE}", "--lease-namespace=default")


class Controllers:
    def __init__(self, client, kubeconfig, program, logs):
        self._client, self._kubeconfig, self._program, self._logs = client, kubeconfig, program, logs
        self.running, self._started = [], []
        self._exits = []

    def start_one(self):
        log = self._logs / f"fleetscale-{len(self._started) + 1}.log"
        self._started.append(controller := Controller(self._kubeconfig, log, _ARGUMENTS, self._program))
        self.running.append(controller)

    async def kill_leader(self):
        """Waits until one leads, kills it with SIGKILL, and starts a new standby."""
        while True:
            lease = await until_answered(lambda: self._client.get(LEASES.path("default", _LEASE)))
            holder = (lease or {}).get("spec", {}).get("holderIdentity") or ""
            # An identity has the process id between underscores.
            if leader := next((each for each in self.running if f"_{each.pid}_" in holder), None):
                self.kill(leader)
                self.start_one()
                return
            await asyncio.sleep(0.2)

    def kill(self, controller):
        self.running.remove(controller)
        if (status := controller.stop(signal.SIGKILL)) != -signal.SIGKILL:
            self._exits.append(f"the controller of {controller.log.name} exited by itself, with status {status}")

    def problems(self):
        """Complete only once all have been stopped."""
        logs = [each.log for each in self._started if "Traceback" in each.log.read_text(errors="replace")]
        return self._exits + [f"there is a traceback in {log.name}" for log in logs]


@asynccontextmanager
async def leader_and_standby(client, kubeconfig, program, logs):
    controllers = Controllers(client, kubeconfig, program, logs)
    try:
        for _ in range(2):
            controllers.start_one()
        for each in controllers.running:
            await each.wait_until(each.ready)
        yield controllers
    finally:
        for each in list(controllers.running):
            controllers.kill(each)
