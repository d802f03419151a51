"""Makes the writes that a plan of cordons calls for, and reports each one."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from autoscaler.context import Context
from autoscaler.kube.clock import monotonic
from autoscaler.kube.conditional import failures, raise_worst
from autoscaler.kube.resources import ObjectKey
from autoscaler.platforms.registry import is_managed_by_us
from autoscaler.state.debug import debug
from autoscaler.state.server_writer import CORDONS_AT_ONCE, Place, ServerWriter
from autoscaler.state.validator import InvalidReason, NoLongerValid
from policies.retire.plan import Cordoning, RetirePlan
from policies.servers import Server

# What a plan has not written by then is planned again, so that an uncordon does not wait behind it.
_PLAN_SECONDS = 5.0


class RetirePlanWriter:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._writer = ServerWriter(context.client, context.clock.now)
        # The writes that have succeeded, by action.
        self.counts = {"Cordoned": 0, "Uncordoned": 0, "Removed": 0}

    async def uncordon_and_mark(self, place: Place, plan: RetirePlan) -> None:
        writes = [self.uncordon(place, server, why) for server, why in plan.uncordon]
        writes += [self._cordon(place, cordoning) for cordoning in plan.mark]
        raise_worst(await failures(writes))

    async def cordon_and_remove(self, place: Place, plan: RetirePlan, check: Callable[[], None]) -> list[BaseException]:
        """Makes the writes in turns, calling `check` before each. Returns their errors."""
        turns = asyncio.Semaphore(CORDONS_AT_ONCE)
        deadline = monotonic() + _PLAN_SECONDS

        async def in_turn(write: Callable[[], Awaitable[None]]) -> None:
            async with turns:
                if monotonic() > deadline:
                    raise NoLongerValid(InvalidReason.READ_TOO_OLD)
                check()
                await write()

        writes = [partial(self._cordon, place, cordoning) for cordoning in plan.cordon]
        for server, why in plan.remove:
            writes.append(partial(self._remove, place, server, why, is_overdue=server.name in plan.overdue))
        return await failures(map(in_turn, writes))

    async def uncordon(self, place: Place, server: Server, why: str) -> None:
        await self._writer.uncordon(place, server)
        self._report(server, "Uncordoned", f"Uncordoned {server.name}: {why}.")

    async def _cordon(self, place: Place, cordoning: Cordoning) -> None:
        server, reason, why, labels = cordoning
        await self._writer.cordon(place, server, reason, labels, by_user=server.cordon.by_user)
        self._report(server, "Cordoned", f"Cordoned {server.name} ({reason}): {why}.")

    async def _remove(self, place: Place, server: Server, why: str, *, is_overdue: bool) -> None:
        await self._writer.recheck_and_remove(place, server, even_in_use=is_overdue)
        self._report(server, "Removed", f"Removed {server.name}, {why}.", warning=is_overdue)

    def _report(self, server: Server, action: str, message: str, *, warning: bool = False) -> None:
        """Sends the Event to the autoscaler in charge, or else to the set. A Fleet with neither gets none."""
        target = server.owner
        assert target is not None
        self.counts[action] += 1
        key = ObjectKey(target.namespace, target.name)
        if autoscaler := self._context.cluster.acting_on(target):
            key = autoscaler.key
            reporter = self._context.autoscalers.reporter
        elif is_managed_by_us(target):
            reporter = self._context.sets.reporter
        else:
            debug(key, "%s", message, kind=target.kind)
            return
        reporter.event(key, action, message, warning=warning, limited=action != "Removed")
