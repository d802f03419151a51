"""Takes a Fleet's live servers over. Each round reads where things stand, so a crash between any two writes is safe.

1. The set becomes a second owner of the servers. From then on, deleting the Fleet ends no match.
2. Once no autoscaler sizes the Fleet, the set takes the idle servers. Agones would remove them in the next step.
3. It scales the Fleet to 0, which removes only what Agones has started in place of those.
4. It takes the servers in use, which Agones now does not replace.
"""

from autoscaler.controllers.gameserverset.moves.mover import (
    LiveFleet,
    Move,
    MoveMemory,
    Mover,
    fleet_of,
    replicas_of,
)
from autoscaler.controllers.gameserverset.revisions import store_earlier_revision
from autoscaler.kube.client import Json
from autoscaler.kube.resources import SETS
from autoscaler.platforms.agones import FLEET_SETS, FLEETS
from autoscaler.platforms.children import owner_reference
from autoscaler.platforms.fleet_templates import as_template, is_same_template
from autoscaler.platforms.owners import adoption_patch
from autoscaler.reporting.conditions import Status, condition, find_condition
from autoscaler.state.live_read import LiveReader
from crds.conditions import Condition
from crds.fleetautoscaler import TargetId
from policies.rollout.moving import fleet_servers
from policies.servers import UNKNOWN_REVISION, Server
from policies.snapshot import SetTarget, Target
from policies.wording import counted

# Between so many servers, the set has a pass to replace those that were allocated meanwhile.
_IN_ONE_ROUND = 200
_ROUND_SECONDS, _WAIT_SECONDS = 0.05, 1.0


def _adopted(holds: bool, reason: str, message: str) -> Condition:
    return condition("Adopted", holds, reason, message)


class Adoption:
    """Carries out one round. `templates` are the set's, by revision; those of adopted servers are added."""

    def __init__(
        self,
        mover: Mover,
        reader: LiveReader,
        target: SetTarget,
        status: Status,
        memory: MoveMemory,
        templates: dict[str, Json],
    ) -> None:
        self._mover, self._cluster, self._reader = mover, mover.cluster, reader
        self._target, self._fleet = target, fleet_of(target)
        self._status, self._memory, self._templates = status, memory, templates

    async def round(self) -> Move:
        cluster, fleet, before = self._cluster, self._fleet, find_condition(self._status, "Adopted")
        record, cached = cluster.target(fleet), fleet_servers(cluster.server_index.members(fleet).live())
        found = record.target if record else None
        is_empty = not (cached or (found and found.replicas))
        if (
            is_empty
            and before.get("status") == "True"
            and before["message"] == self._finished(before["reason"]).message
        ):
            return Move(self._finished(before["reason"]))
        namesake = TargetId.fleet(fleet.namespace, self._target.id.name)
        if not (record or cached or self._own_size()) and cluster.target(namesake):
            # It is probably a typing mistake, and a sync that saw success would go on to prune the real Fleet.
            message = f"There is no Fleet {fleet.name}, but there is a Fleet {namesake.name}. Correct adoptFrom."
            return Move(_adopted(False, "WaitingForFleet", message), waits=True)
        if found and not found.deleting:
            placed = [each for each in cached if each.node or each.serving]  # Agones is busy writing to the rest.
            await self._mover.protect(self._target, placed, owner_reference(self._target), self._memory)
            if claim := min(cluster.claims_on(fleet), default=None):
                if any(each.revision not in self._memory.revisions for each in cached):
                    await self._learn_revisions(await self._mover.read_fleet(fleet))  # They go with the Fleet.
                whose, remedy = ("our", "point that at this set") if claim.ours else ("Agones's", "delete that")
                message = f"Fleet {fleet.name} is still sized by {whose} autoscaler {claim.name}; {remedy}."
                return Move(_adopted(False, "WaitingForAutoscaler", message), waits=not self._own_size())
        return await self._take_over(before)

    async def _take_over(self, before: Status) -> Move:
        target, memory = self._target, self._memory
        live = await self._mover.read_fleet(self._fleet)
        await self._learn_revisions(live)
        servers = fleet_servers(await self._reader.members(Target(self._fleet, 0)))
        sized_sets = [each for each in live.sets if replicas_of(each)]
        again = _ROUND_SECONDS
        if live.replicas or sized_sets:
            if memory.inherited is None:
                await self._adopt([each for each in servers if not each.pinned])
                memory.inherited = {each.name for each in servers}
            if live.body and live.replicas:
                await self._mover.scale(FLEETS, live.body, 0)
            for each in sized_sets:  # Agones would do this itself, but later, and not for a set that was orphaned.
                await self._mover.scale(FLEET_SETS, each, 0)
        elif servers:
            wanted = self._without_refills(servers)[:_IN_ONE_ROUND] if live.body else servers
            await self._adopt(wanted)
            again = _ROUND_SECONDS if wanted else _WAIT_SECONDS
        elif not (await self._cover_servers() or fleet_servers(self._cluster.server_index.members(self._fleet).live())):
            memory.inherited = None
            never_seen = live.body is None and before.get("reason") in (None, "NoFleet") and not self._own_size()
            return Move(self._finished("NoFleet" if never_seen else "Adopted"))
        left = counted(len(fleet_servers(self._cluster.server_index.members(self._fleet).live())), "server")
        idle = len(self._cluster.snapshot(target).members.deletable)
        spare = max(idle, self._status.get("spareWhileMoving", 0))
        message = f"Taking over from Fleet {self._fleet.name}, which has {left} left."
        return Move(_adopted(False, "Adopting", message), spare, again=again)

    def _without_refills(self, servers: list[Server]) -> list[Server]:
        """Leaves out the idle servers that Agones is about to remove. With those, the set would outgrow the Fleet."""
        inherited = self._memory.inherited
        return [each for each in servers if inherited is None or each.pinned or each.name in inherited]

    def _finished(self, reason: str) -> Condition:
        name = self._fleet.name
        if reason == "NoFleet":
            return _adopted(True, reason, f"There is no Fleet {name}, so the set starts its own servers.")
        return _adopted(True, "Adopted", f"Fleet {name} has no servers left, and can be deleted.")

    def _own_size(self) -> int:
        return self._cluster.snapshot(self._target).members.size

    async def _cover_servers(self) -> bool:
        """Raises `replicas` to what the set now has, unless its owner has chosen a size. Returns whether it did."""
        target, size = self._target, self._own_size()
        if size <= target.replicas or (target.replicas and not self._cluster.acting_on(target.id)):
            return False
        body = await self._mover.client.get(SETS.path(target.id.namespace, target.id.name))
        if replicas_of(body) < size:
            await self._mover.scale(SETS, body, size)
        return True

    async def _adopt(self, servers: list[Server]) -> None:
        owner, revisions = owner_reference(self._target), self._memory.revisions

        def patch_for(server: Server, metadata: Json) -> Json | None:
            return adoption_patch(metadata, owner, revisions.get(server.revision, UNKNOWN_REVISION))

        await self._mover.hand_over(self._target, servers, patch_for)

    async def _learn_revisions(self, live: LiveFleet) -> None:
        """Finds the revision of each of the Fleet's sets. A template that is not ours is stored, to fall back on."""
        ours = self._target.spec.template
        for name, stored in live.templates.items():
            if name in self._memory.revisions:
                continue
            theirs = as_template(stored)
            if theirs and is_same_template(ours, theirs):
                theirs = ours
            elif theirs and theirs.revision not in self._templates:
                await store_earlier_revision(self._mover.client, self._target, theirs)
                self._templates[theirs.revision] = theirs.content
            self._memory.revisions[name] = theirs.revision if theirs else UNKNOWN_REVISION
