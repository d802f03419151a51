"""Reserves the servers that players join during a roll-back, and gives them back to Agones once they are empty."""

from autoscaler.context import Context
from autoscaler.kube.client import Json
from autoscaler.kube.conditional import failures, raise_worst
from autoscaler.state.autoscalers import AutoscalerState
from autoscaler.state.fleet_watch import FleetWatch
from autoscaler.state.records import server_record
from autoscaler.state.server_writer import ServerWriter, label_patch, place_of
from crds.labels import RESERVED_LABEL
from policies.fleet_release.reservations import Step, is_being_replaced, step_for
from policies.servers import READY, RESERVED, Server
from policies.targets import Target

_PATCHES = {
    Step.RESERVE: label_patch(RESERVED_LABEL, "RollBack") | {"status": {"state": RESERVED}},
    Step.MAKE_READY: label_patch(RESERVED_LABEL, None) | {"status": {"state": READY}},
    Step.UNLABEL: label_patch(RESERVED_LABEL, None),
}


class Reservations:
    def __init__(self, context: Context) -> None:
        self._cluster = context.cluster
        self._writer = ServerWriter(context.client, context.clock.now)

    async def sync(self, state: AutoscalerState, watch: FleetWatch, fleet: Target) -> bool:
        """Returns whether any server is, or has just been, reserved by us."""
        release = watch.release
        if release is None or self._cluster.states.acting_on(fleet.id) is not state:
            return False
        place = place_of(fleet)

        def step_of(server: Server) -> Step | None:
            is_replaced = is_being_replaced(server, release, watch.revisions)
            return step_for(server, fleet, state.record.protected, is_replaced=is_replaced)

        def patch_for(body: Json) -> Json | None:
            server = server_record(body, place.kind)
            step = step_of(server) if server and server.owner == fleet.id else None
            if step is Step.MAKE_READY and body["status"].get("reservedUntil"):  # The game has reserved it since.
                step = Step.UNLABEL
            return _PATCHES[step] if step else None

        members = self._cluster.server_index.members(fleet.id)
        labelled = [server for server in members.live() if RESERVED_LABEL in server.labels]
        due = list(filter(step_of, members.live() if release.phase == "RolledBack" else labelled))
        raise_worst(await failures(self._writer.patch_latest(place, server, patch_for) for server in due))
        return bool(labelled or due)
