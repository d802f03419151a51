"""Names the servers that count as spare or in use but probably are not, and the setting that would deal with them."""

from collections.abc import Iterator
from typing import NamedTuple

from crds.fields.retire import Retire
from crds.fleetautoscaler import FleetAutoscalerSpec
from policies.retire.causes import empty_since
from policies.retire.exclusions import long_starting
from policies.retire.memory import RetireMemory
from policies.scale_down.protection import is_empty
from policies.scale_down.strategy import ScaleDownStrategy
from policies.servers import ALLOCATED, READY, Server
from policies.snapshot import Snapshot, Target
from policies.wording import lasted, listed

_EMPTY_SECONDS = 6 * 3600
_OLD_SECONDS = 7 * 86400
_NO_RULES = Retire()


class Finding(NamedTuple):
    """Holds a warning, and the reason of its Event."""

    reason: str
    message: str


def findings(spec: FleetAutoscalerSpec, strategy: ScaleDownStrategy[Target], now: float) -> list[Finding]:
    snapshot = strategy.snapshot
    servers = [each for each in snapshot.members.live() if each.is_open]
    found = list(_unreachable(spec, snapshot, servers))
    if strategy.writes_cordons:
        found += _neglected(spec.retire or _NO_RULES, strategy, servers, now)
    return found


def _named(servers: list[Server]) -> str:
    return listed(sorted(each.name for each in servers))


def _unreachable(spec: FleetAutoscalerSpec, snapshot: Snapshot, servers: list[Server]) -> Iterator[Finding]:
    target, selector = snapshot.target, spec.allocatable
    if selector:
        ready = [each for each in servers if each.state == READY and each.labels]
        if ready and not any(map(selector.matches, [target.server_labels(), *(each.labels for each in ready)])):
            message = "No Ready server matches allocatable, and nor does the template, so more servers would not help."
            yield Finding("NothingAllocatable", f"{message} Correct the selector or the template's labels.")


def _neglected(
    rules: Retire, strategy: ScaleDownStrategy[Target], servers: list[Server], now: float
) -> Iterator[Finding]:
    snapshot, target = strategy.snapshot, strategy.snapshot.target
    ready = [each for each in servers if each.state == READY]
    stuck = [server for server in long_starting(snapshot, now) if server.is_open]
    if stuck and not rules.start_timeout:
        yield Finding(
            "StuckStarting",
            f"Not Ready {_longest(stuck, now)} after creation: {_named(stuck)}. To remove such servers, set "
            "retire.startTimeout.",
        )
    no_memory = RetireMemory()
    unused = {
        each.name: since
        for each in servers
        if each.state == ALLOCATED and each.last_allocated and is_empty(each, target, target.template)
        if (since := empty_since(each, no_memory)) < now - _EMPTY_SECONDS
    }
    if unused and not rules.empty_timeout:
        yield Finding(
            "AllocatedButEmpty",
            f"Allocated but empty, and last allocated {lasted(now - min(unused.values()))} ago: "
            f"{listed(sorted(unused))}. To remove such servers, set retire.emptyTimeout.",
        )
    old = [each for each in ready if 0 < each.created < now - _OLD_SECONDS]
    if old and not rules.max_age:
        yield Finding(
            "OldSpares",
            f"Ready, and {_longest(old, now)} old: {_named(old)}. To renew such servers, set retire.maxAge.",
        )


def _longest(servers: list[Server], now: float) -> str:
    return lasted(now - min(each.created for each in servers))
