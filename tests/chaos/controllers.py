"""A leader and a standby: two real `fleetscale run` processes, started as the chart starts them."""

import asyncio
import signal
from contextlib import asynccontextmanager

from tests.chaos.ledger import until_answered


class Controllers:
    def __init__(self, client, installation, proxy, settings, logs):
        self._client = client
        self._installation = installation
        self._proxy = proxy
        self._settings = settings
        self._logs = logs
        self.running, self._started = [], []
        self._exits = []

    def start_one(self):
        log = self._logs / f"fleetscale-{len(self._started) + 1}.log"
        lease = f"--lease-seconds={self._settings.lease_seconds}"
        controller = self._installation.start(log, lease, proxy=self._proxy, program=self._settings.source.program)
        self._started.append(controller)
        self.running.append(controller)

    async def leader(self):
        """Waits until one that is running leads, and returns it."""
        while True:
            leader = await until_answered(lambda: self._installation.leader(self._client))
            if leader in self.running:
                return leader
            await asyncio.sleep(0.2)

    async def kill_leader(self):
        """Kills the leader with SIGKILL, starts a new standby, and waits for the takeover."""
        self.kill(await self.leader())
        self.start_one()
        await self.leader()

    def kill(self, controller):
        self.running.remove(controller)
        if (status := controller.stop(signal.SIGKILL)) != -signal.SIGKILL:
            self._exits.append(f"the controller of {controller.log.name} exited by itself, with status {status}")

    def problems(self):
        """Complete only once all have been stopped."""
        logs = [each.log for each in self._started if "Traceback" in each.log.read_text(errors="replace")]
        return self._exits + [f"there is a traceback in {log.name}" for log in logs]


@asynccontextmanager
async def leader_and_standby(client, installation, proxy, settings, logs):
    controllers = Controllers(client, installation, proxy, settings, logs)
    try:
        for _ in range(2):
            controllers.start_one()
        for each in controllers.running:
            await each.wait_until(each.ready)
        yield controllers
    finally:
        for each in list(controllers.running):
            controllers.kill(each)
