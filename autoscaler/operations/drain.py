"""Takes a node's servers out of service for an operator, without using up their target's buffer.

Agones's disruption budget lets no server be evicted, not even an idle one. So a server keeps the node until it has
gone, and the idle ones that no controller would remove are removed here.
"""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from enum import Enum

from autoscaler.kube.resources import Outdated
from autoscaler.operations.cordon import FoundServer, Operator
from autoscaler.platforms.registry import is_managed_by_us
from crds.fleetautoscaler import TargetId
from crds.labels import DRAIN_REQUESTED_LABEL
from policies.model.use import shows_players
from policies.scaler.recommendation import known_keys
from policies.servers import EVERY_KEY, LEAVING_NODE, MAINTAINING, Server
from policies.targets import Target
from policies.wording import counted

_BEING_REMOVED = "being removed"
_WAITS_FOR_TURN = "waits until its Fleet has started every server"


class Way(Enum):
    """Says how a server leaves service."""

    AS_IT_IS = "left as it is"
    REPLACED_FIRST = "replaced first, and then taken out of service"
    ONE_BY_ONE = "removed in its turn, and replaced before the next, as no autoscaler of ours can start one first"
    AT_ONCE = "cordoned at once, and removed when idle"
    WHEN_IDLE = "removed when idle"


class Drainer:
    """With `at_once`, every server is cordoned without waiting for its replacement."""

    def __init__(self, operator: Operator, *, at_once: bool) -> None:
        self._operator = operator
        self._at_once = at_once
        # Why no further idle server of a Fleet may be removed in this round. Empty if one may.
        self._turns: dict[TargetId, str] = {}

    def begin_round(self) -> None:
        self._operator.forget_reads()
        self._turns.clear()

    async def way_of(self, server: Server) -> Way:
        if server.cordon.reason == MAINTAINING:
            return Way.AS_IT_IS
        if server.broken:  # A Fleet or a set removes its own.
            is_owned = server.owner is not None and await self._operator.replicas_of(server.owner) is not None
            return Way.AS_IT_IS if is_owned else Way.WHEN_IDLE
        if server.cordon.by_user:
            return Way.WHEN_IDLE
        if self._at_once or server.owner is None:
            return Way.AT_ONCE
        autoscaler = await self._operator.autoscaler_of(server)
        if autoscaler and not autoscaler.paused_directions:
            return Way.REPLACED_FIRST
        must_stay = server.ops_state == MAINTAINING or await self._use_of(server)
        if must_stay or await self._operator.replicas_of(server.owner) is None:
            return Way.AT_ONCE
        return Way.REPLACED_FIRST if is_managed_by_us(server.owner) else Way.ONE_BY_ONE

    async def step(self, found: FoundServer) -> str | None:
        """Does what is due for a server on the node. Says why the node still has to wait for it, if it does."""
        server = found.server
        way = await self.way_of(server)
        if server.cordon.reason == MAINTAINING:
            return f"cordoned ({MAINTAINING}), and so kept"
        if way is Way.AS_IT_IS:
            return None
        if way is Way.ONE_BY_ONE:
            return await self._remove_in_turn(found)
        use = await self._use_of(server)
        if way is Way.REPLACED_FIRST:
            if DRAIN_REQUESTED_LABEL not in server.labels:
                await self._operator.request_drain(found)
            if not server.cordon.reason:
                return ", ".join([*use, "not cordoned until its replacement is Ready"])
            return ", ".join(use) or _BEING_REMOVED
        if way is Way.AT_ONCE or server.cordon.since is None:  # That is a label put on by hand, which hides nothing.
            reason = LEAVING_NODE if way is Way.AT_ONCE else server.cordon.reason or LEAVING_NODE
            await self._operator.cordon(found, reason)
            cordoned = await self._operator.again(found)
            return await self._remove_if_idle(cordoned) if cordoned else None
        return await self._remove_if_idle(found)

    async def _remove_if_idle(self, found: FoundServer) -> str | None:
        """Removes a cordoned server that is idle. Says why the node still has to wait for it, if it does."""
        server = found.server
        use = await self._use_of(server)
        if use and not server.broken:
            return ", ".join(use)
        if server.ops_state == MAINTAINING:
            return f"marked {MAINTAINING}, and so kept"
        if server.owner and await self._operator.has_drain_gates(server.owner):
            if not server.cordon.ends_when_idle:
                await self._operator.cordon(found, LEAVING_NODE)
            return "left to its set, which has drain gates"
        try:
            await self._operator.remove_idle(found)
        except Outdated:  # It may have been allocated. The next round judges it again.
            return _BEING_REMOVED
        return None

    async def preview(
        self, on_node: Sequence[FoundServer], everyone: Sequence[FoundServer]
    ) -> tuple[list[list[str]], list[str]]:
        """Returns a row for each server on the node, and a sentence on each target's spare servers. Writes nothing."""
        rows = []
        ways: dict[TargetId, Counter[Way]] = {}
        for found in on_node:
            server = found.server
            way = await self.way_of(server)
            use = ", ".join(await self._use_of(server)) or "idle"
            rows.append([str(found), server.state, use, way.value])
            if server.owner and server.is_spare:
                ways.setdefault(server.owner, Counter())[way] += 1
        spare = Counter(found.server.owner for found in everyone if found.server.is_spare)
        return rows, [_effect_on(target, spare[target], ways[target]) for target in sorted(ways)]

    async def _use_of(self, server: Server) -> list[str]:
        """Returns what shows a server to be in use. A counter and a list may share a name and a count."""
        autoscaler = await self._operator.autoscaler_of(server)
        keys = known_keys(autoscaler) if autoscaler else []
        # With no template to go by, a count starts where the server itself says, or else at 0.
        target = Target(server.owner or TargetId.fleet("", ""), replicas=0)
        counts = [
            f"{key.name} {usage.used}"
            for key, usage in server.usage.items()
            if shows_players(server, key, target, keys or EVERY_KEY)
        ]
        if counts:
            return list(dict.fromkeys(counts))
        return ["in use"] if server.pinned or server.has_tracked_players else []

    async def _remove_in_turn(self, found: FoundServer) -> str:
        """Removes a Fleet's idle server while the Fleet is whole, so that it lacks one spare server at most."""
        fleet = found.server.owner
        assert fleet is not None
        if found.server.is_spare:
            if fleet not in self._turns:
                self._turns[fleet] = await self._why_not_now(fleet)
            if self._turns[fleet]:
                return self._turns[fleet]
            self._turns[fleet] = _WAITS_FOR_TURN
        with suppress(Outdated):  # It may have been allocated. The next round judges it again.
            await self._operator.remove_idle(found)
        return "being replaced"

    async def _why_not_now(self, fleet: TargetId) -> str:
        everyone = await self._operator.everyone(fleet.namespace)
        servers = [found.server for found in everyone if found.server.owner == fleet]
        serving = sum(server.serving for server in servers)
        replicas = await self._operator.replicas_of(fleet) or 0
        return _WAITS_FOR_TURN if serving < replicas else ""


def _effect_on(target: TargetId, spare: int, ways: Counter[Way]) -> str:
    lacking = ways[Way.AT_ONCE] + min(ways[Way.ONE_BY_ONE], 1)
    has = f"{target.namespace}/{target.name} has {counted(spare, 'Ready server')}, {ways.total()} on this node"
    if lacking:
        return f"{has}, and would be left with {spare - lacking} until replacements are Ready."
    return f"{has}, and would keep as many. At its maximum, it would lack one at a time."
