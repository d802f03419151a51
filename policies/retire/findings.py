"""Names the servers that count as spare or in use but probably are not, and the setting that would deal with them."""

from collections.abc import Iterator
from typing import NamedTuple

from crds.fleetautoscaler import FleetAutoscalerSpec
from crds.retire import Retire
from policies.retire.causes import empty_since
from policies.retire.memory import RetireMemory
from policies.rules.evaluation import keys_named
from policies.scale_down.protection import is_empty
from policies.scale_down.strategy import ScaleDownStrategy
from policies.servers import ABSENT, ALLOCATED, READY, Server
from policies.snapshot import Snapshot, Target
from policies.wording import counted, lasted, listed

_STUCK_SECONDS, _EMPTY_SECONDS, _OLD_SECONDS = 900, 6 * 3600, 7 * 86400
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
    elif marks := target.overflow_labels:
        marked = [each for each in servers if each.state == ALLOCATED and marks.items() <= each.labels.items()]
        for key in keys_named(spec.policy, target.template):
            if free := sum(each.usage.get(key, ABSENT).free for each in marked):
                yield Finding(
                    "OverflowCounted",
                    f"{free} free in the {key} count as spare, but are on servers that allocationOverflow has "
                    f"relabelled: {_named(marked)}. If the matchmaker passes over those, "
                    "give its selector in allocatable.",
                )


def _neglected(
    rules: Retire, strategy: ScaleDownStrategy[Target], servers: list[Server], now: float
) -> Iterator[Finding]:
    snapshot, target = strategy.snapshot, strategy.snapshot.target
    ready = [each for each in servers if each.state == READY]
    leaving = [each for each in ready if snapshot.leaving_taints(each) and not strategy.replaces_on_leaving_node(each)]
    if leaving and not rules.leaving_nodes:
        yield Finding(
            "SparesOnLeavingNode",
            f"{counted(len(leaving), 'spare server')} on a node that is cordoned, being removed or lost can still be "
            f"allocated: {_named(leaving)}. To replace such servers, set retire.leavingNodes.",
        )
    stuck = [each for each in servers if each.starting and each.node and 0 < each.created < now - _STUCK_SECONDS]
    if stuck and not rules.start_timeout:
        yield Finding(
            "StuckStarting",
            f"Counted as spare, but not Ready {_longest(stuck, now)} after creation: {_named(stuck)}. To replace such "
            "servers, set retire.startTimeout.",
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
