"""Names the servers that count as spare or in use but probably are not, and the setting that would deal with them."""

from collections.abc import Iterator
from typing import NamedTuple

from crds.fields.retire import Retire
from crds.fleetautoscaler import FleetAutoscalerSpec
from policies.model.use import is_empty
from policies.retire.causes import empty_since
from policies.retire.exclusions import long_starting
from policies.retire.memory import RetireMemory
from policies.scale_down.strategy import ScaleDownStrategy
from policies.servers import ALLOCATED, READY, Server
from policies.snapshot import Snapshot
from policies.targets import Target
from policies.wording import lasted, listed

_EMPTY_SECONDS = 6 * 3600
_OLD_SECONDS = 7 * 86400
_NO_RULES = Retire()


class ServerWarning(NamedTuple):
    """Holds a warning, and the reason of its Event."""

    reason: str
    message: str


def findings(spec: FleetAutoscalerSpec, strategy: ScaleDownStrategy[Target], now: float) -> list[ServerWarning]:
    snapshot = strategy.snapshot
    servers = [server for server in snapshot.members.live() if server.is_open]
    found = list(_unreachable(spec, snapshot, servers))
    if strategy.writes_cordons:
        found += _neglected(spec.retire or _NO_RULES, strategy, servers, now)
    return found


def _named(servers: list[Server]) -> str:
    return listed(sorted(server.name for server in servers))


def _unreachable(spec: FleetAutoscalerSpec, snapshot: Snapshot, servers: list[Server]) -> Iterator[ServerWarning]:
    selector = spec.allocatable
    if selector is None:
        return
    labels = [server.labels for server in servers if server.state == READY and server.labels]
    if labels and not any(map(selector.matches, [snapshot.target.server_labels(), *labels])):
        message = "No Ready server matches allocatable, and nor does the template, so more servers would not help."
        yield ServerWarning("NothingAllocatable", f"{message} Correct the selector or the template's labels.")


def _neglected(
    rules: Retire, strategy: ScaleDownStrategy[Target], servers: list[Server], now: float
) -> Iterator[ServerWarning]:
    snapshot = strategy.snapshot
    stuck = [server for server in long_starting(snapshot, now) if server.is_open]
    if stuck and not rules.start_timeout:
        yield ServerWarning(
            "StuckStarting",
            f"Not Ready {_longest(stuck, now)} after creation: {_named(stuck)}. To remove such servers, set "
            "retire.startTimeout.",
        )
    unused = _long_empty(servers, snapshot.target, now)
    if unused and not rules.empty_timeout:
        yield ServerWarning(
            "AllocatedButEmpty",
            f"Allocated but empty, and last allocated {lasted(now - min(unused.values()))} ago: "
            f"{listed(sorted(unused))}. To remove such servers, set retire.emptyTimeout.",
        )
    old = [server for server in servers if server.state == READY and 0 < server.created < now - _OLD_SECONDS]
    if old and not rules.max_age:
        yield ServerWarning(
            "OldSpares",
            f"Ready, and {_longest(old, now)} old: {_named(old)}. To renew such servers, set retire.maxAge.",
        )


def _long_empty(servers: list[Server], target: Target, now: float) -> dict[str, float]:
    """Returns, by name, since when each Allocated server has been empty, if that is hours ago."""
    no_memory = RetireMemory()
    found = {}
    for server in servers:
        if server.state == ALLOCATED and server.last_allocated and is_empty(server, target, target.template):
            since = empty_since(server, no_memory)
            if since < now - _EMPTY_SECONDS:
                found[server.name] = since
    return found


def _longest(servers: list[Server], now: float) -> str:
    return lasted(now - min(server.created for server in servers))
